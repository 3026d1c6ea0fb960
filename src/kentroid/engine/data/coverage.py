"""The state of a k-means|| seeding on rows in memory."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.matrix import Matrix
from kentroid.kernels.jit import Array


class HeldCoverage:
    """Each row's nearest candidate, and its cost there. Candidates are named by their given rows."""

    def __init__(
        self,
        data: Dataset,
        nearest: Callable[[Matrix, Array], tuple[Array, Array]],
        rng: np.random.Generator,
    ) -> None:
        self._data, self._nearest, self._rng, count = data, nearest, rng, data.matrix.count
        self._labels, self._costs, self._candidates = np.zeros(count, np.int32), np.full(count, np.inf), 0
        first = data.given_rows(rng.choice(count, 1, p=data.weights / data.weights.sum()))
        self.first = int(first[0])
        self.add(first)

    def draw(self, expected: float) -> Array | None:
        data, costs = self._data, self._costs
        if not costs[data.weights > 0].any():
            return None
        masses = data.weights * (costs / costs.max())
        return data.given_rows(
            np.flatnonzero(self._rng.random(len(costs)) * masses.sum() < expected * masses)
        )

    def add(self, rows: Array) -> None:
        labels, costs = self._nearest(self._data.matrix, self._data.given.take(rows))
        closer = costs < self._costs
        self._labels[closer], self._costs[closer] = labels[closer] + self._candidates, costs[closer]
        self._candidates += len(rows)
        # A custom distance need not be zero from a row to itself.
        self._costs[self._data.held_rows(rows)] = 0

    def served(self) -> Array:
        return np.bincount(self._labels, self._data.weights, self._candidates)
