"""Write a labelled table, or any table of results, as CSV or as a workbook."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.tables.csv_output import write_csv
from kentroid.tables.grid import rows_per_grid
from kentroid.tables.output_batch import Batch
from kentroid.tables.table import Table, unused_name
from kentroid.tables.workbook_output import check_fits_excel, write_workbook

Columns = Mapping[str, Any]


def write_labels(path: Path, table: Table, added: Columns | Callable[[slice], Columns]) -> list[str]:
    """Write every row as typed, followed by the `added` columns, and return the names that those got.

    `added` maps names to whole columns, or is a function that gives such a map for each batch in turn.
    """

    def added_to(rows: slice) -> Columns:
        return added(rows) if callable(added) else {name: values[rows] for name, values in added.items()}

    if not callable(added):
        _check_lengths(added.items(), table.n_rows)
    parts = ((rows, grid, positions, added_to(rows)) for rows, grid, positions in table.texts())
    first = next(parts)
    names = [column.name if column.typed_name is None else column.typed_name for column in table.columns]
    for name in first[-1]:
        names.append(unused_name(name, chain(names, table.names)))
    if _is_workbook(path):
        check_fits_excel(table, len(first[-1]))
    batches = (
        Batch(list(columns.values()), grid, positions, table, rows)
        for rows, grid, positions, columns in chain([first], parts)
    )
    _write(path, names, batches, table.allowance)
    return names[len(table.columns) :]


def write_table(path: Path, columns: Columns | Iterable[tuple[str, Any]]) -> None:
    """Each column is an array or a list. NaN and None are blank."""
    pairs = list(columns.items() if isinstance(columns, Mapping) else columns)
    n_rows, step = len(pairs[0][1]), rows_per_grid(len(pairs))
    _check_lengths(pairs, n_rows)
    batches = (
        Batch([values[start : start + step] for _, values in pairs]) for start in range(0, n_rows, step)
    )
    _write(path, [name for name, _ in pairs], batches, Allowance())


def write_batches(path: Path, batches: Iterator[Columns], allowance: Allowance) -> None:
    """Write a table that comes as one or more runs of rows."""
    first = next(batches)
    _write(path, list(first), (Batch(list(each.values())) for each in chain([first], batches)), allowance)


def _check_lengths(columns: Iterable[tuple[str, Any]], n_rows: int) -> None:
    for name, values in columns:
        if len(values) != n_rows:
            raise ValueError(f"The column {name!r} has {len(values)} values for {n_rows} rows.")


def _is_workbook(path: Path) -> bool:
    return Path(path).suffix.lower() == ".xlsx"


def _write(path: Path, names: list[str], batches: Iterator[Batch], allowance: Allowance) -> None:
    try:
        if _is_workbook(path):
            write_workbook(Path(path), names, batches)
        else:
            write_csv(Path(path), names, batches, allowance)
    except OSError as error:
        raise InputError(f"Cannot write {Path(path).name}: {error.strerror or error}.") from error
