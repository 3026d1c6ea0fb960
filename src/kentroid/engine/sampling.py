"""Weighted samples that stand for all rows."""

from typing import NamedTuple, Self

import numpy as np

from kentroid.kernels.arrays import Array


class Importance(NamedTuple):
    """A row's chance is its weight times (its cluster's floor + its cost / `quantum`).

    It grows with the cost, so a few far rows are not lost among many near ones.
    """

    floors: Array | None
    quantum: float

    @classmethod
    def for_summary(cls, cluster_weights: Array, cost: float, size: int) -> Self:
        """Draws about `size` rows: a third by weight, a third by cost, and a third evenly by cluster."""
        evenly = 1 / (len(cluster_weights) * np.where(cluster_weights > 0, cluster_weights, np.inf))
        return cls(size / 3 * (1 / cluster_weights.sum() + evenly), 3 * cost / size or np.inf)

    def rates(self, labels: Array, costs: Array) -> Array:
        """Each row's chance for a unit of weight."""
        rates = costs / self.quantum
        return rates if self.floors is None else rates + self.floors[labels]

    def draw(
        self, weights: Array, labels: Array, costs: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Rows that are each drawn on their own, and the weights with which they stand for all."""
        chances = self.rates(labels, costs)
        chances *= weights
        rows = np.flatnonzero(rng.random(len(chances)) < chances)
        return rows, weights[rows] / np.minimum(chances[rows], 1)


def draw_sample(
    count: int, weights: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array | None]:
    """At most `size` of `count` rows in rising order, and the weights with which they stand for all."""
    if weights is None:
        return np.sort(rng.choice(count, size, replace=False)) if count > size else np.arange(count), None
    rows = np.flatnonzero(weights)
    if len(rows) <= size:
        return rows, weights[rows]
    # Priority sampling (Duffield, Lund and Thorup): heavy rows are in, and sums stay unbiased.
    priorities = weights[rows] / (1 - rng.random(len(rows)))
    ranked = np.argpartition(-priorities, size)
    rows = np.sort(rows[ranked[:size]])
    return rows, np.maximum(weights[rows], priorities[ranked[size]])
