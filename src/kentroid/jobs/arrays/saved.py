"""Apply a saved `KMeans` or `MiniBatchKMeans` to the rows of a file."""

from pathlib import Path

import numpy as np

from kentroid.jobs.common.saved_model import SavedModel
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError
from kentroid.tables import Table


class SavedCenters(SavedModel):
    """A `KMeans` or `MiniBatchKMeans`, whose features are a file's numbers as they are."""

    def check_array(self, path: Path, shape: tuple[int, ...]) -> None:
        if shape[1] != self.centers.shape[1]:
            raise InputError(f"{path} has {shape[1]} column(s), but {self.path} has {self.centers.shape[1]}.")

    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        names, width = self._kmeans.fields.get("feature_names"), self.centers.shape[1]
        if names is None and len(table.names) != width:
            raise InputError(
                f"{table.source} has {len(table.names)} column(s). {self.path} was fitted on {width} "
                "without names, so the table must have just those, in the same order."
            )
        columns = [table[name] for name in names or table.names]
        features = np.column_stack([column.numbers(rows) for column in columns])
        finite = np.isfinite(features)
        if not finite.all():
            at, column = divmod(int(finite.argmin()), width)
            row = (rows.start or 0) + at
            (cell,) = columns[column].cells(np.array([row]))
            raise InputError(
                f"{table.place(row)}: {columns[column].name!r} is {cell!r}, not a number. "
                f"{self.path} is a plain k-means model, which cannot fill gaps."
            )
        return features, np.ones(len(features), bool)

    def odd_columns(self, table: Table, rows: np.ndarray, team: Team) -> list[str]:
        names = self._kmeans.fields.get("feature_names") or table.names
        features = np.column_stack([table[name].numbers(rows) for name in names])
        return [names[at] for at in self.odd_features(features, team)]
