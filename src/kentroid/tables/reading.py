"""Open a file of any format as a table."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path

from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.tables.conventions import settle
from kentroid.tables.decoding import Progress, utf8_pieces
from kentroid.tables.delimited import read_delimited
from kentroid.tables.facts import Fact
from kentroid.tables.grid import Grid
from kentroid.tables.json_lines import read_json
from kentroid.tables.options import Hints, ReadOptions
from kentroid.tables.reduction import reduce_grids
from kentroid.tables.sheet import Sheet
from kentroid.tables.splitting import Splitter
from kentroid.tables.store import Store
from kentroid.tables.subtotals import mark_subtotals
from kentroid.tables.table import Table

GUESS = ReadOptions()
_WORKBOOK_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_LAYOUT_FLAGS = {"--header", "--no-header", "--skip-rows", "--skip-footer"}
_CSV_FLAGS = {"--delimiter", "--pad-rows", "--no-pad-rows"}
_UNUSABLE_FLAGS = {
    "a CSV file": {"--sheet"},
    "a workbook": {"--encoding", *_CSV_FLAGS},
    "JSON": {"--sheet", *_CSV_FLAGS, *_LAYOUT_FLAGS},
    "Parquet": {"--sheet", "--encoding", *_CSV_FLAGS, *_LAYOUT_FLAGS},
}


@contextmanager
def open_table(
    path: str | PathLike[str],
    options: ReadOptions = GUESS,
    *,
    memory: int | Allowance | None = None,
    scratch: Path | None = None,
    hints: Hints | None = None,
    progress: Progress | None = None,
) -> Iterator[Table]:
    """Read a file once. Its content tells its format, whatever its name.

    Cells beyond `memory` are kept in a temporary file in `scratch`, until the block ends. `hints` are
    those of an earlier table. `progress` is called with the bytes read and the bytes in all.
    """
    facts: list[Fact] = []
    with closing(Store(memory, scratch)) as store:
        with _open_sheet(Path(path), options, store, facts, progress) as sheet:
            table = _tabulate(sheet, options, store, facts, hints)
        yield table


@contextmanager
def open_lines(
    path: str | PathLike[str],
    options: ReadOptions = GUESS,
    *,
    memory: int | Allowance | None = None,
    scratch: Path | None = None,
) -> Iterator[Table]:
    """A file of lines, as a table whose one column is called text. Blank lines are rows too."""
    facts: list[Fact] = []
    with closing(Store(memory, scratch)) as store:
        with open(path, "rb") as file:
            pieces = utf8_pieces(file, str(path), options.encoding, facts, None)
            grids = (
                split.grid
                for split in Splitter(str(path), "", quotes=False, keep_blank=True).split(pieces, 1)
            )
            table = _tabulate(Sheet(str(path), "lines", ["text"], 1, grids), options, store, facts, None)
        yield table


@contextmanager
def _open_sheet(
    path: Path, options: ReadOptions, store: Store, facts: list[Fact], progress: Progress | None
) -> Iterator[Sheet]:
    source = str(path)
    if not path.is_dir():
        with path.open("rb") as file:
            magic = file.peek(8)
            if magic.startswith(_WORKBOOK_MAGIC):
                from kentroid.tables.workbook import read_workbook

                _check_flags(source, "a workbook", options)
                yield read_workbook(file, source, options, facts, store.allowance)
                return
            if not magic.startswith(b"PAR1\x15") and not (
                magic.startswith(b"PAR1") and path.suffix == ".parquet"
            ):
                pieces = utf8_pieces(file, source, options.encoding, facts, progress)
                start = next(pieces, b"")
                is_json = _JSON_START.match(start) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
                _check_flags(source, "JSON" if is_json else "a CSV file", options)
                pieces = chain([start], pieces)
                yield (
                    read_json(pieces, source, store)
                    if is_json
                    else read_delimited(pieces, source, options, facts)
                )
                return
    from kentroid.tables.parquet import open_parquet  # DuckDB takes a fifth of a second to import.

    _check_flags(source, "Parquet", options)
    with open_parquet(path, progress, store.allowance) as sheet:
        yield sheet


def _check_flags(source: str, format: str, options: ReadOptions) -> None:
    if unusable := _UNUSABLE_FLAGS[format].intersection(options.flags()):
        raise InputError(f"{min(unusable)} does not apply to {source}, which is {format}.")


def _admitted(sheet: Sheet, allowance: Allowance) -> Iterator[Grid]:
    size = rows = 0
    for grid in filter(len, sheet.grids):
        size, rows = size + len(grid.text), rows + len(grid)
        allowance.admit(sheet.source, columns=sheet.width, row_bytes=size // rows)
        yield grid


def _tabulate(
    sheet: Sheet, options: ReadOptions, store: Store, facts: list[Fact], hints: Hints | None
) -> Table:
    grids, columns = reduce_grids(_admitted(sheet, store.allowance), sheet.width, store, options.missing)
    if not grids.n_rows and sheet.uncalculated:
        raise InputError(
            f"{sheet.source} has only formulas with no saved result. Open it in a spreadsheet and save it."
        )
    if not grids.n_rows:
        named = sheet.header and sheet.format != "lines"
        raise InputError(
            f"{sheet.source} has column names but no rows." if named else f"{sheet.source} is empty."
        )
    for column, name in zip(columns, sheet.header or [], strict=False):
        column.typed_name = name
    for column in columns:
        column.uncalculated = column.index in sheet.uncalculated
    # Margins, and separators at the ends of lines, make columns with neither name nor content.
    while len(columns) > 1 and columns[-1].is_margin:
        columns.pop()
    while len(columns) > 1 and sheet.header and columns[0].is_margin:
        columns.pop(0)
    table = Table(sheet.source, sheet.format, columns, facts, grids, store.allowance)
    settle(table, options, hints, sheet.delimiter)
    if options.skip_footer is None:
        mark_subtotals(table)
    return table
