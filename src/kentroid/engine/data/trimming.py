"""Leave the farthest share of the weight out of the clusters' stats."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kentroid.engine.data.running_sums import ClusterStats
from kentroid.kernels.arrays import Array


class Cut(NamedTuple):
    trimmed: Array
    #: The farthest row that still counts, and how much of its weight does.
    edge: int
    edge_weight: float


def farthest_share(costs: Array, weights: Array, share: float) -> Cut:
    """With equal weights, whole rows go. Otherwise the edge row is split, as if weights were repeats."""
    rows = np.flatnonzero(weights)
    if weights[rows].min() == weights.max():
        kept = max(1, len(rows) - round(share * len(rows)))
        rows = rows[np.argpartition(costs[rows], kept - 1)]
        return Cut(rows[kept:], int(rows[kept - 1]), float(weights.max()))
    rows = rows[np.argsort(-costs[rows])]
    quota = share * weights.sum()
    n_trimmed = min(len(rows) - 1, int(np.searchsorted(np.cumsum(weights[rows]), quota, "right")))
    trimmed, edge = np.sort(rows[:n_trimmed]), int(rows[n_trimmed])
    whole = weights[edge]
    remaining = whole + weights[trimmed].sum() - quota
    return Cut(trimmed, edge, float(np.clip(remaining, 1e-9 * whole, whole)))


class Trimmer:
    """Keeps the labels and weights that the running sums read."""

    def __init__(self, weights: Array, share: float) -> None:
        self._whole, self._share, self._edge = weights, share, 0
        self.labels, self.weights = np.full(len(weights), -1, np.int32), weights.copy()
        #: The highest cost of a row that counts.
        self.threshold = np.inf

    def update(self, labels: Array, costs: Array, stats: Callable[[], ClusterStats]) -> ClusterStats:
        cut = farthest_share(costs, self._whole, self._share)
        before = self.labels.copy()
        # The last edge row gets its weight back, unless it is the new one too.
        wanted = {self._edge: self._whole[self._edge], cut.edge: cut.edge_weight}
        changed = [row for row, weight in wanted.items() if self.weights[row] != weight]
        if changed:
            self.labels[changed] = -1
            stats()  # a row must leave the sums with the weight that it came with
            self.weights[list(wanted)] = list(wanted.values())
        self._edge, self.threshold = cut.edge, float(costs[cut.edge])
        self.labels[:] = labels
        self.labels[cut.trimmed] = -1
        moved = (self.labels != before) & (self.labels >= 0)
        return stats()._replace(moved=int(np.count_nonzero(moved)))
