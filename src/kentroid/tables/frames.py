"""pandas and Polars frames, and plain arrays, as tables."""

from collections.abc import Iterator
from decimal import Decimal
from sys import maxsize
from typing import Any

import numpy as np

from kentroid.support.errors import InputError
from kentroid.tables.column import Column
from kentroid.tables.conventions import settle
from kentroid.tables.grid import ALL, Grid, Rows, as_indices, check_width, rows_per_grid
from kentroid.tables.options import Hints, ReadOptions
from kentroid.tables.reading import GUESS
from kentroid.tables.reduction import reduce_grids
from kentroid.tables.store import Store
from kentroid.tables.subtotals import mark_subtotals
from kentroid.tables.table import Table

_SOURCE = "The table"


def from_frame(frame: Any, options: ReadOptions = GUESS, *, hints: Hints | None = None) -> Table:
    """Columns of text are read as a file's would be."""
    columns = []
    for name, values in _series(frame):
        column = _ArrayColumn(values) if isinstance(values, np.ndarray) else _text_column(values, options)
        column.typed_name = name
        columns.append(column)
        check_width(len(columns), _SOURCE)
    if not columns or not columns[0].n_rows:
        raise InputError(f"{_SOURCE} has no {'rows' if columns else 'columns'}.")
    table = Table(_SOURCE, "frame", columns, [])
    settle(table, options, hints)
    if options.skip_footer is None:
        mark_subtotals(table)
    return table


def _series(frame: Any) -> Iterator[tuple[str | None, np.ndarray | list[Any]]]:
    """Each column's name, with an array of its numbers or dates, or else a list of its cells."""
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(frame):
        # narwhals takes no repeated names.
        names = list(frame.columns)
        frame = frame.set_axis(range(len(names)), axis=1)
    else:
        names = []
    wrapped = nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame):
        array = np.asarray(frame)
        if array.ndim != 2:
            raise InputError(f"Expected a data frame or a 2-D array, but got a {type(frame).__name__}.")
        yield from ((None, values if values.dtype.kind in "iufM" else values.tolist()) for values in array.T)
        return
    for name, series in zip(names or wrapped.columns, wrapped.iter_columns(), strict=True):
        yield str(name), _values(series)


def _values(series: Any) -> np.ndarray | list[Any]:
    import narwhals as nw

    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype == nw.Duration:
        return series.to_numpy().astype("timedelta64[us]") / np.timedelta64(1, "s")
    if dtype == nw.Datetime or dtype.is_integer() or dtype.is_float():
        values = series.to_numpy()
        # Integers with gaps come as floats, which would round long identifiers.
        rounded = dtype.is_integer() and values.dtype.kind == "f" and (np.abs(values) >= 2**53).any()
        if values.dtype.kind in "iufM" and not rounded:
            return values
    cells: list[Any] = series.to_list()
    for row in np.flatnonzero(series.is_null().to_numpy()).tolist():
        cells[row] = ""
    return cells


def _text_column(values: list[Any], options: ReadOptions) -> Column:
    kinds = set(map(type, values))
    cells = values if kinds == {str} else ["" if value is None else str(value) for value in values]
    step = rows_per_grid(1)
    grids = (Grid.of(cells[start : start + step], 1) for start in range(0, len(cells), step))
    (column,) = reduce_grids(grids, 1, Store(maxsize), options.missing)[1]
    column.native = any(issubclass(kind, float | Decimal) for kind in kinds)
    return column


class _ArrayColumn(Column):
    """Numbers or dates that the frame already holds as such."""

    def __init__(self, values: np.ndarray) -> None:
        self._values, self.n_rows = values, len(values)
        self._dated = values.dtype.kind == "M"
        filled = int(np.isfinite(values).sum())
        self.kind = "empty" if not filled else "date" if self._dated else "number"
        self.n_missing = self.n_rows - filled
        self.n_dates, self.n_numbers = (filled, 0) if self._dated else (0, filled)

    def cells(self, rows: Rows = ALL) -> list[str]:
        values = self._keys(rows)
        texts = (np.datetime_as_string(values, "auto") if self._dated else values.astype(str)).tolist()
        return ["" if text in ("nan", "NaT") else text.replace("T", " ").removesuffix(".0") for text in texts]

    def numbers(self, rows: Rows = ALL) -> np.ndarray:
        values = self._keys(rows)
        if self._dated:
            return np.full(len(values), np.nan)
        numbers = values.astype(np.float64)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def dates(self, rows: Rows = ALL) -> np.ndarray:
        values = self._keys(rows)
        if self._dated:
            return (values.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        return _text_column(self.cells(rows), GUESS).dates()

    def _keys(self, rows: Rows) -> np.ndarray:
        return self._values[rows if isinstance(rows, slice) else as_indices(rows, self.n_rows)]

    def _missing(self, rows: Rows) -> np.ndarray:
        return ~np.isfinite(self._keys(rows))
