"""A sample of the rows, laid flat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kentroid.backends.inputs import as_matrix
from kentroid.engine import validation
from kentroid.engine.matrix import Matrix
from kentroid.kernels.jit.team import Team
from kentroid.plot.projection import principal_plane
from kentroid.support.wording import Wording

#: More dots than this only hide each other.
MOST_DOTS = 10_000
#: A cluster too small to be sampled still shows this many of its rows.
FEWEST_DOTS = 10
LONGEST_NAME = 50


class View:
    """Two columns are shown as they are, more by their principal components, and one as a strip."""

    def __init__(self, X: Any, names: Sequence[str] | None, labels: np.ndarray | None = None) -> None:
        given = getattr(X, "columns", None) if names is None else names
        self.X = as_matrix(X)
        self.count, self.width = self.X.shape
        with Team(None) as team:
            validation.finite_max_abs(Matrix(self.X, team))
        self._names = None if given is None else [str(name)[:LONGEST_NAME] for name in given]
        if self._names is not None and len(self._names) != self.width:
            raise ValueError(f"There are {len(self._names)} names, but X has {self.width} columns.")
        if labels is not None and labels.shape != (self.count,):
            raise ValueError(f"labels has the shape {labels.shape}, but X has {self.count} rows.")

        rng = np.random.default_rng(0)
        self.rows = rng.choice(self.count, min(self.count, MOST_DOTS), replace=False)
        self._plane = principal_plane(self.X[self.rows]) if self.width > 2 else None
        if labels is not None and self.count > MOST_DOTS:
            self.rows = np.r_[self.rows, _overlooked(labels, self.rows)]
        self.points = self.project(self.X[self.rows])
        if self.width == 1:
            self.points[:, 1] = rng.uniform(-1, 1, len(self.rows))
        self.dot_size = float(np.clip(20_000 / len(self.rows), 3, 22))

    def checked(self, centers: Any, name: str) -> np.ndarray:
        centers = validation.as_centers(centers, name, np.float64)
        if centers.shape[1] != self.width:
            raise ValueError(f"{name} has {centers.shape[1]} columns, but X has {self.width}.")
        return centers

    def project(self, rows: Any) -> np.ndarray:
        return rows @ np.eye(self.width, 2) if self._plane is None else self._plane.project(rows)

    def axis_names(self, t: Wording) -> list[str]:
        if self._plane is not None:
            return [t("component", number=i + 1, share=share) for i, share in enumerate(self._plane.shares)]
        names = self._names or [t("column", number=i) for i in range(self.width)]
        return names if self.width == 2 else [names[0], ""]


def _overlooked(labels: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """A few rows of each cluster that the sample all but missed."""
    seen, counts = np.unique(labels[sampled], return_counts=True)
    rare = ~np.isin(labels, seen[counts >= FEWEST_DOTS])
    rare[sampled] = False
    rows = np.flatnonzero(rare)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    ranks = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return rows[ranks < FEWEST_DOTS]
