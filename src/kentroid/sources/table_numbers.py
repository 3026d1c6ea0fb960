"""Parse a table of numbers into a .npy file, so that later passes need not."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.errors import InputError
from kentroid.sources.npy import NpyWriter
from kentroid.tables import ReadOptions, open_table


def copy_numbers(
    path: Path, copy: Path, names: Sequence[str] | None, dtype: Any, room: int, reading: dict[str, Any]
) -> list[str] | None:
    """Returns the columns' names, if the table has a header."""
    with open_table(path, ReadOptions(**reading), memory=room // 2, scratch=copy.parent) as table:
        columns = table.columns if names is None else [table[name] for name in names]
        if others := [column.name for column in columns if column.kind != "number"]:
            raise InputError(
                f"{path} has columns that are not numbers: {', '.join(others)}. Choose others with columns=, "
                "or let `kentroid fit` prepare the table."
            )
        with NpyWriter(copy, len(columns), dtype) as writer, np.errstate(over="ignore"):
            for batch in table.batches():
                rows = np.array([column.numbers(batch) for column in columns], dtype).T
                if not (finite := np.isfinite(rows)).all():
                    at, number = np.unravel_index(np.argmin(finite), rows.shape)
                    row, column = batch.start + int(at), columns[number]
                    raise InputError(
                        f"{table.place(row)}: {column.name} is {column.cells(slice(row, row + 1))[0]!r}, not "
                        f"a finite {np.dtype(dtype)} number. Fill it in or drop the row."
                    )
                writer.append(rows)
        return [column.name for column in columns] if table.has_header else None
