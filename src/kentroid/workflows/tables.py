"""Read a CSV table in which every cell is a number, or say where it is not."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from kentroid.errors import InputError
from kentroid.workflows.csv_source import CsvSource, open_csv
from kentroid.workflows.header import guess_header

HeaderRule = Callable[[Sequence[str], Sequence[str]], bool | None]


@dataclass(frozen=True)
class TableFormat:
    """What the user says about a file. None is left to be guessed."""

    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Table:
    source: CsvSource
    has_header: bool
    names: list[str]
    values: np.ndarray


@contextmanager
def open_table(path: Path, layout: TableFormat, header_rule: HeaderRule = guess_header) -> Iterator[Table]:
    """The table's numbers. Its cells as typed stay within reach until the block ends."""
    with open_csv(path, layout.encoding, layout.delimiter) as source:
        (line, first), *rest = islice(source.rows(), 2)
        second = rest[0][1] if rest else []
        has_header = header_rule(first, second) if layout.header is None else layout.header
        if rest and len(second) != len(first):
            _check_widths(source, len(first))
        if has_header is None:
            raise InputError(
                f"{path}, line {line}: {reprlib.repr(first)} could be column names or data. "
                "Say which with --header or --no-header."
            )
        if has_header and not rest:
            raise InputError(f"{path} has column names but no rows.")
        names = first if has_header else [f"column_{index + 1}" for index in range(len(first))]
        table = Table(source, has_header, names, _read_numbers(source, len(names), has_header))
        _check_finite(table)
        yield table


def _read_numbers(source: CsvSource, width: int, has_header: bool) -> np.ndarray:
    """NaN stands for each cell that is not a number."""
    casts = (f"coalesce(try_cast(c{index} AS DOUBLE), 'nan'::DOUBLE) AS c{index}" for index in range(width))
    try:
        columns = source.database.execute(f"SELECT {', '.join(casts)} FROM {source.scan(width)}").fetchnumpy()
    except duckdb.InvalidInputException as error:
        _check_widths(source, width)
        raise InputError(f"{source.path} is not valid CSV: {str(error).splitlines()[0]}") from error
    return np.column_stack([np.asarray(column)[int(has_header) :] for column in columns.values()])


def _check_widths(source: CsvSource, width: int) -> None:
    for line, cells in source.rows():
        # DuckDB passes over empty cells beyond the last column.
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{source.path}, line {line}: found {len(cells)} cell(s) separated by {source.delimiter!r}, "
                f"but the first row has {width}. Remove any title or note around the table, "
                "or name another separator with --delimiter."
            )


def _check_finite(table: Table) -> None:
    finite = np.isfinite(table.values)
    if finite.all():
        return
    row, column = divmod(int(finite.argmin()), len(table.names))
    line, cells = next(islice(table.source.rows(), row + table.has_header, None))
    cell = cells[column]
    problem = f"{reprlib.repr(cell)} is not a finite number" if cell.strip() else "the cell is empty"
    advice = "Every cell must be a plain number, such as -1234.5."
    if row == 0:
        advice += " Only one row of column names may come before the numbers, and no title."
    if len(table.names) == 1 and cell.strip():
        advice += " If there is more than one column, name the separator with --delimiter."
    place = f"{table.source.path}, line {line}, column {column + 1} ({table.names[column]!r})"
    raise InputError(f"{place}: {problem}. {advice}")
