"""Read the centres that a fit starts from."""

from pathlib import Path

import numpy as np

from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.recipe import Recipe
from kentroid.storage.arrays import is_array_file, read_matrix
from kentroid.support.errors import InputError
from kentroid.tables import open_table


def centers_for_array(path: Path, k: int | None, width: int) -> np.ndarray:
    """Columns are matched by position."""
    centers = _bare_centers(path)
    if centers.shape[1] != width:
        raise InputError(f"{path} holds centres of {centers.shape[1]} column(s), but the data has {width}.")
    return _counted(centers, path, k)


def centers_for_table(path: Path, k: int | None, recipe: Recipe) -> np.ndarray:
    """The features of centres that are given in the table's own units, by name if the file has names."""
    if not is_array_file(path):
        with open_table(path, hints=recipe.hints) as table:
            if table.has_header:
                recipe.require_columns(table)
                usable, _, features = recipe.apply(table, slice(0, len(table)))
                if not usable.all():
                    raise InputError(f"{table.place(int(usable.argmin()))}: this centre has no usable value.")
                return _counted(features, path, k)
    if not all(isinstance(column, NumberFeature) for column in recipe.used):
        raise InputError(f"The data has categories, so {path} must be a table with the columns' names.")
    centers = centers_for_array(path, k, len(recipe.used)).astype(np.float64)
    return recipe.prepare(list(centers.T)).features


def _bare_centers(path: Path) -> np.ndarray:
    if is_array_file(path):
        return read_matrix(path, usual_name="centers", advice="Name the right one 'centers'.")
    with open_table(path) as table:
        columns = table.columns
        if table.names[:2] == ["cluster", "size"] and "share" in table.names:  # an earlier clusters.csv
            columns = columns[2 : table.names.index("share")]
        centers = np.column_stack([column.numbers() for column in columns])
        complete = np.isfinite(centers).all(axis=1)
        if not complete.all():
            raise InputError(
                f"{table.place(int(complete.argmin()))}: every cell of a centre must be a number."
            )
        return centers


def _counted(centers: np.ndarray, path: Path, k: int | None) -> np.ndarray:
    if k not in (None, len(centers)):
        raise InputError(f"{path} holds {len(centers)} centre(s), but -k is {k}.")
    return centers
