"""The plane in which rows spread most: their first two principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np

SPARE_DIRECTIONS = 14
ITERATIONS = 8


@dataclass(frozen=True)
class Plane:
    origin: np.ndarray
    #: One column for each of the two directions. With rows of one value, the second is zero.
    directions: np.ndarray
    #: The share of the rows' variance along each direction.
    shares: np.ndarray

    def project(self, rows: Any) -> np.ndarray:
        return rows @ self.directions - self.origin @ self.directions


def principal_plane(rows: Any) -> Plane:
    """By subspace iteration, which takes sparse rows and any number of columns."""
    count, width = rows.shape
    # Squares of the rows as given might overflow or vanish.
    unit = float(abs(rows).max()) or 1.0
    rows = rows.astype(np.float64) / unit
    origin = np.asarray(rows.mean(axis=0)).ravel()
    if isinstance(rows, np.ndarray):
        rows, offset = rows - origin, np.zeros(width)
        total = (rows**2).sum()
    else:
        offset, total = origin, rows.multiply(rows).sum() - count * (origin @ origin)

    basis = np.random.default_rng(0).normal(size=(width, min(width, 2 + SPARE_DIRECTIONS)))
    for _ in range(ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis - offset @ basis))[0]
    scores = rows @ basis - offset @ basis
    variances, turns = np.linalg.eigh(scores.T @ scores)

    directions, shares, found = np.zeros((width, 2)), np.zeros(2), min(width, 2)
    directions[:, :found] = (basis @ turns)[:, ::-1][:, :found]
    shares[:found] = variances[::-1][:found].clip(0) / total if total > 0 else 0
    # A direction's sign is arbitrary; this makes it rise with its main column.
    directions *= np.sign(directions[abs(directions).argmax(axis=0), [0, 1]])
    return Plane(origin * unit, directions, shares)
