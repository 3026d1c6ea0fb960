"""The state of a k-means|| seeding on rows in memory."""

import numpy as np

from kentroid.engine.candidates import Candidates, candidate_totals, draw_by_cost, nearest_candidates
from kentroid.engine.data.dataset import Dataset
from kentroid.engine.metrics.base import Geometry, weighted_sum
from kentroid.kernels.arrays import Array


class MemoryCandidates(Candidates):
    """Candidates are named by their given rows."""

    _nearest: Array

    def __init__(self, data: Dataset, metric: Geometry, rng: np.random.Generator) -> None:
        self._data, self._metric, self._rng = data, metric, rng
        first = rng.choice(data.matrix.count, 1, p=data.weights / data.weights.sum())
        super().__init__(data.given_rows(first))

    def _measure(self, rows: Array) -> float:
        data, known = self._data, len(self.rows)
        before = self._nearest if known else None
        self._nearest = nearest_candidates(data.matrix, self._metric, before, data.given.take(rows), known)
        # A custom distance need not be zero from a row to itself.
        self._nearest["cost"][data.held_rows(rows)] = 0
        return weighted_sum(self._nearest["cost"], data.weights)

    def _draw(self, quantum: float) -> Array:
        return self._data.given_rows(draw_by_cost(self._nearest, self._data.weights, quantum, self._rng))

    def weights(self) -> Array:
        return candidate_totals(self._nearest, self._data.weights, len(self.rows))[0]
