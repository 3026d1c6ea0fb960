"""Texts from a table, a file of lines or a folder of files, each opened as a table."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from kentroid.jobs.texts.terms import is_unspaced, tokens
from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.tables import Column, ReadOptions, Table, from_frame, open_lines, open_table
from kentroid.tables.decoding import utf8_pieces

TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst")
#: The values of `Table.format` whose texts are in a column "text" that the user did not name.
PLAIN_FORMATS = ("lines", "folder")
SAMPLED_ROWS = 500
NAMED_FILES = 5
#: A lone column's first cell with this many tokens is a text, unless it asks a question as surveys do.
SENTENCE_TOKENS, CHINESE_SENTENCE_TOKENS = 4, 13


@contextmanager
def open_texts(
    path: Path,
    names: Sequence[str],
    reading: ReadOptions,
    lines: bool = False,
    memory: Allowance | None = None,
) -> Iterator[Table]:
    """A .txt file has a text on each line, unless a delimiter is given or its first line has `names`."""
    if path.is_dir():
        if any(path.rglob("*.txt")) or not any(path.rglob("*.parquet")):
            yield _read_folder(path, reading.encoding)
            return
    elif lines or _is_named_as_text(path.name.lower().removesuffix(".gz")) and reading.delimiter is None:
        with open_lines(path, reading, memory=memory) as table:
            first = table["text"].cells(slice(1))[0].casefold()
            header = {cell.strip('" ') for cell in re.split(r"[,;|\t]", first)}
            if lines or not names or not header.issuperset(name.casefold() for name in names):
                yield table
                return
    with open_table(path, reading, memory=memory) as table:
        whole = reading
        # A last text is easily taken for a note under the table, and a real note does no harm as a text.
        if reading.skip_footer is None and any(fact.key == "footer" for fact in table.facts):
            whole = replace(whole, skip_footer=0)
        if reading.header is None and table.columns[0].name not in names and _is_headed_by_a_text(table):
            whole = replace(whole, header=False)
        if whole is reading:
            yield table
            return
    with open_table(path, whole, memory=memory) as table:
        yield table


def _is_headed_by_a_text(table: Table) -> bool:
    """The table reader wants a longer sentence, since its lone column may as well hold categories."""
    name = table.columns[0].name
    if len(table.columns) > 1 or table.format not in ("csv", "excel") or name.endswith(tuple("?？:：")):
        return False
    return len(tokens(name)) >= (CHINESE_SENTENCE_TOKENS if is_unspaced(name) else SENTENCE_TOKENS)


def text_columns(table: Table, names: Sequence[str]) -> list[Column]:
    """The columns of these names, or with none the wordiest."""
    if table.format in PLAIN_FORMATS:
        return [table["text"]]
    return [table[name] for name in names] or [_wordiest(table)]


def joined_texts(columns: Sequence[Column], rows: slice = slice(None)) -> list[str]:
    return ["\n".join(cells) for cells in zip(*(column.cells(rows) for column in columns), strict=True)]


def _wordiest(table: Table) -> Column:
    rows = table.sample(SAMPLED_ROWS)

    def wealth(column: Column) -> tuple[int, int]:
        # Ids share no words, and categories share few.
        uses = Counter(word for cell in set(column.cells(rows)) for word in set(tokens(cell)))
        return sum(count > 1 and not word.isdigit() for word, count in uses.items()), uses.total()

    candidates = [column for column in table.columns if column.kind == "text"]
    if not candidates:
        raise InputError(f"{table.source} has no column of text. To cluster numbers, use `kentroid fit`.")
    return max(candidates, key=wealth)


def _is_named_as_text(name: str) -> bool:
    return Path(name).suffix.lower() in TEXT_SUFFIXES


def _read_folder(folder: Path, encoding: str | None) -> Table:
    rows, skipped = [], []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_dir() or any(part.startswith(".") for part in name.parts):
            continue
        try:
            rows.append((name.as_posix(), _read_file(path, str(name), encoding)))
        except InputError as error:
            skipped.append(str(error))
    if skipped:
        listed = " ".join(skipped[:NAMED_FILES]) + (" ..." if len(skipped) > NAMED_FILES else "")
        warnings.warn(f"Skipped {len(skipped):,} file(s) in {folder}. {listed}", stacklevel=2)
    if not rows:
        raise InputError(f"{folder} has no text files, whose names end in {', '.join(TEXT_SUFFIXES[1:])}.")
    files, texts = from_frame(np.array(rows, object)).columns
    files.typed_name, texts.typed_name = "file", "text"
    return Table(str(folder), "folder", [files, texts], [])


def _read_file(path: Path, name: str, encoding: str | None) -> str:
    try:
        if not _is_named_as_text(name) or not path.is_file():
            raise InputError(f"{name} is not a text file.")
        with path.open("rb") as file:
            return b"".join(utf8_pieces(file, name, encoding, [], None)).decode()
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from error
