"""A Parquet file, or a folder of them, through DuckDB."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from kentroid.kernels.jit.team import default_threads
from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES
from kentroid.tables.decoding import Progress
from kentroid.tables.grid import Grid, check_width
from kentroid.tables.reader_sizes import LARGEST_CHUNKS, VECTOR_ROWS, parquet_bytes
from kentroid.tables.sheet import Sheet
from kentroid.tables.splitting import Splitter

SUFFIXES = ".parquet", ".parq", ".pq"
_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")
_NATIVE = re.compile(rf"{_NUMBER.pattern}|BOOLEAN|DATE|TIMESTAMP(_.S)?")
_NARROW = {
    "FLOAT": "float32",
    "TINYINT": "int8",
    "UTINYINT": "uint8",
    "SMALLINT": "int16",
    "USMALLINT": "uint16",
}
_HALF_COLUMNS = "SELECT DISTINCT name FROM parquet_schema({}) WHERE logical_type LIKE 'Float16%'"
#: This is how pandas stores an index that has no name.
_INDEX = re.compile(r"^__index_level_\d+__$")
_NUMBERS_AT_ONCE = 1 << 15
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}


class Numbers(NamedTuple):
    names: list[str]
    #: Of the columns, by NumPy's names.
    types: list[str]
    #: Runs of rows in float64, with NaN for a missing value.
    batches: Iterator[np.ndarray]


@contextmanager
def open_parquet(path: Path, progress: Progress | None, allowance: Allowance) -> Iterator[Sheet]:
    files = _files(path)
    with _scanned(path, files, allowance) as (database, scan, kinds):
        grids = _grids(database, scan, kinds, path, sum(file.stat().st_size for file in files), progress)
        yield Sheet(str(path), "parquet", [_INDEX.sub("", name) for name in kinds], len(kinds), grids)


@contextmanager
def open_numbers(path: Path, names: Sequence[str] | None, allowance: Allowance) -> Iterator[Numbers | None]:
    """Some columns, or all but an index, without turning them into text. None unless they are all numbers."""
    files = _files(path)
    with _scanned(path, files, allowance) as (database, scan, kinds):
        names = [name for name in kinds if not _INDEX.match(name)] if names is None else list(names)
        if not names or not all(_NUMBER.fullmatch(kinds.get(name, "")) for name in names):
            yield None
            return
        # DuckDB reads half precision as FLOAT.
        halves = database.execute(_HALF_COLUMNS.format(_patterns(files))).fetchall()
        types = ["float16" if (name,) in halves else _NARROW.get(kinds[name], "float64") for name in names]
        cells = ", ".join(f"""coalesce({_quoted(name, '"')}::DOUBLE, 'nan')""" for name in names)
        result, size = database.execute(f"SELECT {cells} FROM {scan}"), _NUMBERS_AT_ONCE // len(names) + 1
        batches = (np.array(rows, np.float64) for rows in iter(lambda: result.fetchmany(size), []))
        yield Numbers(names, types, batches)


def _patterns(files: list[Path]) -> str:
    return "[" + ", ".join(_quoted(glob.escape(str(file.absolute())), "'") for file in files) + "]"


@contextmanager
def _scanned(
    path: Path, files: list[Path], allowance: Allowance
) -> Iterator[tuple[duckdb.DuckDBPyConnection, str, dict[str, str]]]:
    """A connection, the files as a table in a query, and each column's type."""
    with duckdb.connect(config=_OFFLINE) as database:
        try:
            database.execute("SET enable_progress_bar = false")
            # It would load whole row groups, which may be most of the file.
            database.execute("SET disable_parquet_prefetching = true")
            patterns = _patterns(files)
            # Folders named like year=2024 are columns, but only those inside the one that was given.
            keyed = path.is_dir() and any("=" in part for part in files[0].relative_to(path).parent.parts)
            scan = f"read_parquet({patterns}, union_by_name=true, hive_partitioning={keyed})"
            described = database.execute(f"DESCRIBE FROM {scan}").fetchall()
            kinds = {name: kind for name, kind, *_ in described}
            check_width(len(kinds), str(path))
            held = parquet_bytes(database.execute(LARGEST_CHUNKS.format(patterns)).fetchall())
            allowance.admit(str(path), columns=len(kinds), reader_bytes=held)
            database.execute(f"SET threads = {1 + allowance.helpers(default_threads() - 1, held // 8)}")
            yield database, scan, kinds
        except duckdb.Error as error:
            raise InputError(f"{path} is damaged or cut short: {str(error).splitlines()[0]}") from error
        except RuntimeError as error:
            # DuckDB swallows Ctrl-C and raises this in its place.
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from error
            raise


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"{path} is a folder with no .parquet files in it.")
    # part.2 comes before part.10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _grids(
    database: duckdb.DuckDBPyConnection,
    scan: str,
    kinds: dict[str, str],
    path: Path,
    size: int,
    progress: Progress | None,
) -> Iterator[Grid]:
    """The output needs every cell as text, so the rows pass through the same loops as a CSV file's."""
    native = [bool(_NATIVE.fullmatch(kind)) for kind in kinds.values()]
    texts = [f"""{_quoted(name, '"')}::VARCHAR""" for name in kinds]
    cells = [
        f"{text}, ','" if plain else f"""'"', replace({text}, '"', '""'), '",'"""
        for text, plain in zip(texts, native, strict=True)
    ]
    total = database.execute(f"SELECT count(*) FROM {scan}").fetchall()[0][0]
    result = database.execute(f"SELECT encode(concat({', '.join(cells)}, chr(10))) FROM {scan}")

    def pieces() -> Iterator[bytes]:
        parts: list[bytes] = []
        size, wanted = 0, 64
        while rows := result.fetchmany(wanted):
            parts.append(b"".join(row[0] for row in rows))
            size += len(parts[-1])
            # The next rows may be far longer, and the memory limit allows for a vector of the longest.
            wanted = min(VECTOR_ROWS, max(1, len(rows) * SIZES.table_piece_bytes // len(parts[-1])))
            if size >= SIZES.table_piece_bytes:
                yield b"".join(parts)
                parts, size = [], 0
        if parts:
            yield b"".join(parts)

    done = 0
    for split in Splitter(str(path), ",", keep_blank=True).split(pieces(), len(kinds)):
        rows = len(split.grid)
        yield replace(split.grid, lines=done + 1 + np.arange(rows), native=np.tile(native, rows))
        done += rows
        if progress:
            progress(size * done // total, size)


def _quoted(text: str, quote: str) -> str:
    # Bound parameters would make DuckDB import pandas, which takes longer than a small fit.
    return quote + text.replace(quote, quote * 2) + quote
