"""The plane in which rows spread most: their first two principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.support.blas import one_blas_thread
from kentroid.support.decomposition import principal_components

ITERATIONS = 8


@dataclass(frozen=True)
class Plane:
    origin: np.ndarray
    #: One column for each of the two directions. With rows of one value, the second is zero.
    directions: np.ndarray
    #: The share of the rows' variance along each direction.
    shares: np.ndarray

    @one_blas_thread()
    def project(self, rows: Any) -> np.ndarray:
        return rows @ self.directions - self.origin @ self.directions


@one_blas_thread()
def principal_plane(rows: Any) -> Plane:
    count, width = rows.shape
    # Squares of the rows as given might overflow or vanish.
    unit = float(abs(rows).max()) or 1.0
    rows = rows.astype(np.float64) / unit
    origin, axes, points = principal_components(rows, np.ones(count), 2, np.random.default_rng(0), ITERATIONS)
    is_dense = isinstance(rows, np.ndarray)
    total = rows.var(axis=0).sum() if is_dense else rows.multiply(rows).sum() / count - origin @ origin
    directions, shares = np.zeros((width, 2)), np.zeros(2)
    directions[:, :width] = axes
    if total > 0:
        shares[:width] = points.var(axis=0) / total
    # A direction's sign is arbitrary; this makes it rise with its main column.
    directions *= np.sign(directions[abs(directions).argmax(axis=0), [0, 1]])
    return Plane(origin * unit, directions, shares)
