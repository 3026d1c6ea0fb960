"""Parse a table of numbers into a .npy file, so that later passes need not."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.backends.blocks.budget import Budget
from kentroid.engine.validation import working_type
from kentroid.kernels.arrays import Array
from kentroid.storage.npy import NpyWriter
from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions, open_table
from kentroid.tables.parquet import SUFFIXES, open_numbers


def copy_numbers(
    path: Path, copy: Path, names: Sequence[str] | None, dtype: Any, budget: Budget, reading: dict[str, Any]
) -> list[str] | None:
    """Returns the columns' names, if the table has a header."""
    if not reading and (path.is_dir() or path.suffix.lower() in SUFFIXES):
        with open_numbers(path, names, budget) as found:
            if found:
                held, batches = found.names, found.batches
                _write(
                    copy,
                    batches,
                    len(held),
                    dtype or working_type(*found.types),
                    lambda row, at: f"{path}, row {row + 1}: {held[at]} is",
                )
                return held
    with open_table(path, ReadOptions(**reading), memory=budget, scratch=copy.parent) as table:
        if names is None:  # pandas and R write their row numbers in a column without a name
            names = [column.name for column in table.columns if column.typed_name != ""] or table.names
        columns = [table[name] for name in names]
        others = [column.name for column in columns if column.kind != "number"]
        if others:
            raise InputError(
                f"{path} has columns that are not numbers: {', '.join(others)}. Choose others with columns=, "
                "or let `kentroid fit` prepare the table."
            )

        def cell(row: int, at: int) -> str:
            return f"{table.place(row)}: {columns[at].name} is {columns[at].cells(slice(row, row + 1))[0]!r},"

        parts = (np.array([column.numbers(rows) for column in columns]).T for rows in table.batches())
        _write(copy, parts, len(columns), dtype or np.float64, cell)
        return [column.name for column in columns] if table.has_header else None


def _write(
    copy: Path, batches: Iterable[Array], width: int, dtype: Any, cell: Callable[[int, int], str]
) -> None:
    """`cell` starts a sentence about the value in a row and a column."""
    with NpyWriter(copy, width, dtype) as writer, np.errstate(over="ignore"):
        for batch in batches:
            rows = batch.astype(dtype, copy=False)
            finite = np.isfinite(rows)
            if not finite.all():
                row, column = map(int, np.unravel_index(np.argmin(finite), rows.shape))
                raise InputError(
                    f"{cell(writer.count + row, column)} not a finite {np.dtype(dtype)} number. "
                    "Fill it in or drop the row."
                )
            writer.append(rows)
