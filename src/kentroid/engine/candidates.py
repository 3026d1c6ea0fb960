"""The state of a k-means|| seeding: the candidates so far, and each row's cost at the nearest of them."""

from abc import ABC, abstractmethod

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry, weighted_sum
from kentroid.kernels.arrays import Array

#: A row's nearest candidate, and its cost there.
NEAREST = np.dtype([("cost", np.float64), ("label", np.int32)])


class Candidates(ABC):
    def __init__(self, first: Array) -> None:
        """`first` is one row, drawn by weight alone."""
        self.rows, self._cost = np.empty(0, np.intp), 0.0
        self._add(first)

    def draw_more(self, expected: float) -> bool:
        """Add about this many rows, with chances weight * cost. False if no row has a chance."""
        if not (quantum := self._cost / expected):
            return False
        if len(drawn := self._draw(quantum)):
            self._add(drawn)
        return True

    def _add(self, rows: Array) -> None:
        self._cost = self._measure(rows)
        self.rows = np.concatenate([self.rows, rows])

    @abstractmethod
    def _measure(self, rows: Array) -> float:
        """Take in some rows that are about to become candidates. Returns the total cost with them."""

    @abstractmethod
    def _draw(self, quantum: float) -> Array:
        """Rows whose chance is their weighted cost over `quantum`."""

    @abstractmethod
    def weights(self) -> Array:
        """The weight of the rows that are nearest to each candidate."""


# For rows on the host: all at once, or one block.


def nearest_candidates(
    matrix: Matrix, metric: Geometry, before: Array | None, points: Array, first_label: int
) -> Array:
    """Each row's NEAREST, now that there are these new points too."""
    labels, costs = metric.nearest(matrix, points)
    nearest = np.empty(matrix.count, NEAREST) if before is None else before.copy()
    is_closer = True if before is None else costs < before["cost"]
    np.copyto(nearest["label"], labels + first_label, where=is_closer)
    np.copyto(nearest["cost"], costs, where=is_closer)
    return nearest


def candidate_totals(nearest: Array, weights: Array | None, candidates: int) -> tuple[Array, float]:
    """The weight that is nearest each candidate, and the total cost."""
    totals = np.bincount(nearest["label"], weights, candidates).astype(np.float64, copy=False)
    return totals, weighted_sum(nearest["cost"], weights)


def draw_by_cost(nearest: Array, weights: Array | None, quantum: float, rng: np.random.Generator) -> Array:
    masses = nearest["cost"] if weights is None else nearest["cost"] * weights
    return np.flatnonzero(rng.random(len(masses)) * quantum < masses)
