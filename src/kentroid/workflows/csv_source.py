"""A CSV file as rows of text cells, with the line that each row came from."""

import csv
import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import chardet
import duckdb

from kentroid.errors import InputError

# A header is too little text to tell every encoding from every other.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
# Left to guess these, DuckDB may skip rows as titles or comments.
FIXED_DIALECT = """header=false, skip=0, comment='', quote='"', escape='"'"""
ROW = re.compile(r'(?:"[^"]*"|[^\n])++')


@dataclass(frozen=True)
class CsvSource:
    path: Path
    copy: Path
    """The text as UTF-8, under a name that DuckDB will not take for a pattern, a URL or an archive."""
    delimiter: str
    database: duckdb.DuckDBPyConnection

    def scan(self, width: int) -> str:
        """SQL for every row, the header too, as text columns c0, c1, ... A malformed row fails the query."""
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
        return (
            f"read_csv({_pattern(self.copy)}, {FIXED_DIALECT}, delim={sql_text(self.delimiter)}, "
            f"columns={{{columns}}}, auto_detect=false, strict_mode=true, hive_partitioning=false)"
        )

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of `scan`, each with its first line. Slow, but DuckDB does not keep line numbers."""
        width, line = 0, 1
        with self.copy.open(encoding="utf-8", newline="") as file:
            reader = csv.reader(file, delimiter=self.delimiter, strict=True)
            try:
                for cells in reader:
                    width = width or len(cells)
                    # In a table of one column, an empty line is an empty cell.
                    if cells or width == 1:
                        yield line, cells or [""]
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self.path}, line {line}: a quote is misplaced or never closed ({error})."
                ) from error


@contextmanager
def open_csv(path: Path, encoding: str | None, delimiter: str | None) -> Iterator[CsvSource]:
    with TemporaryDirectory(prefix="kentroid-") as scratch:
        copy, sample = Path(scratch, "input.csv"), Path(scratch, "sample.csv")
        _transcode(path, encoding, copy, sample)
        with _connect(scratch) as database:
            yield CsvSource(path, copy, delimiter or _sniff_delimiter(database, path, sample), database)


@contextmanager
def _connect(scratch: str) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": scratch}
    ) as database:
        try:
            database.execute("SET enable_progress_bar = false")
            yield database
        except RuntimeError as error:
            # DuckDB swallows Ctrl-C and raises this in its place.
            if str(error) == "Query interrupted":
                database.interrupt()
                raise KeyboardInterrupt from error
            raise


def sql_text(text: str) -> str:
    # Bound parameters would make DuckDB import pandas, which takes longer than a small fit.
    return "'" + text.replace("'", "''") + "'"


def _pattern(path: Path) -> str:
    return sql_text(glob.escape(str(path)))


def _transcode(path: Path, encoding: str | None, copy: Path, sample: Path) -> None:
    text = _read_text(path, encoding)
    copy.write_bytes(text.encode())
    # Shown a malformed row, the sniffer picks a wrong separator, which hides the row's line number.
    sample.write_bytes(b"\n".join(row[0].encode() for row in islice(ROW.finditer(text), 2)) + b"\n")


def _read_text(path: Path, encoding: str | None) -> str:
    raw = path.read_bytes()
    encoding = encoding or chardet.detect(raw, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file. The formats read are CSV, .npy and .npz.")
    try:
        text = raw.decode(encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known text encoding. Try utf-8, gbk or cp1252.") from error
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding} text. Name the encoding with --encoding."
        ) from error
    # DuckDB refuses mixed line ends.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    return text


def _sniff_delimiter(database: duckdb.DuckDBPyConnection, path: Path, sample: Path) -> str:
    options = f"{FIXED_DIALECT}, all_varchar=true, null_padding=true, parallel=false"
    try:
        found = database.execute(f"SELECT Delimiter FROM sniff_csv({_pattern(sample)}, {options})")
    except duckdb.InvalidInputException as error:
        raise InputError(
            f"{path}: cannot tell from the first two rows what separates the cells. Remove any title "
            "above the table, close every quote, or name the separator with --delimiter."
        ) from error
    return found.fetchall()[0][0]
