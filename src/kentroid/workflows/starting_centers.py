"""Read the centres that a fit starts from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kentroid.errors import InputError
from kentroid.workflows.arrays import is_array_file, read_matrix
from kentroid.workflows.header import as_number
from kentroid.workflows.table_output import escape_formula
from kentroid.workflows.tables import TableFormat, open_table


def read_centers(path: Path, shape: tuple[int, int], names: Sequence[str] | None) -> np.ndarray:
    """Centres of the given shape, in the order of the data's column `names` where both files have names."""
    if is_array_file(path):
        centers = read_matrix(path, usual_name="centers", advice="Name the right one 'centers'.")
    else:
        centers = _read_table(path, names)
    if centers.shape != shape:
        raise InputError(
            f"{path} holds {centers.shape[0]} centre(s) of {centers.shape[1]} column(s), "
            f"but -k is {shape[0]} and the data has {shape[1]} column(s)."
        )
    return centers


def _read_table(path: Path, names: Sequence[str] | None) -> np.ndarray:
    # A wrong guess cannot pass unnoticed here: the number of rows must come to k.
    def has_header(first: Sequence[str], _second: Sequence[str]) -> bool:
        return first == names or any(as_number(cell) is None for cell in first)

    with open_table(path, TableFormat(), has_header) as table:
        if not table.has_header:
            return table.values
        found = [escape_formula(name) for name in table.names]
        if names is None:
            is_clusters_csv = found[:2] == ["cluster", "size"]
            return table.values[:, 2:] if is_clusters_csv else table.values
        wanted = [escape_formula(name) for name in names]
        # This covers clusters.csv even when names repeat.
        if found[-len(wanted) :] == wanted:
            return table.values[:, -len(wanted) :]
        for name in wanted:
            if found.count(name) != 1 or wanted.count(name) != 1:
                raise InputError(f"{path}: the data's column {name!r} matches no single column here.")
        return table.values[:, [found.index(name) for name in wanted]]
