"""Leave the farthest share of the weight out of a tally."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kentroid.engine.data.ledger import Tally
from kentroid.kernels.jit import Array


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
    rows, quota = rows[np.argsort(-costs[rows])], share * weights.sum()
    gone = min(len(rows) - 1, int(np.searchsorted(np.cumsum(weights[rows]), quota, "right")))
    trimmed, whole = np.sort(rows[:gone]), weights[rows[gone]]
    return Cut(
        trimmed, int(rows[gone]), float(np.clip(whole + weights[trimmed].sum() - quota, 1e-9 * whole, whole))
    )


class Trimmer:
    """Keeps the labels and weights that a ledger reads."""

    def __init__(self, weights: Array, share: float) -> None:
        self._whole, self._share, self._edge = weights, share, 0
        self.labels, self.weights = np.full(len(weights), -1, np.int32), weights.copy()
        #: The highest cost of a row that counts.
        self.ceiling = np.inf

    def update(self, labels: Array, costs: Array, tally: Callable[[], Tally]) -> Tally:
        cut, before = farthest_share(costs, self._whole, self._share), self.labels.copy()
        wanted = {self._edge: self._whole[self._edge], cut.edge: cut.edge_weight}
        if changed := [row for row, weight in wanted.items() if self.weights[row] != weight]:
            self.labels[changed] = -1
            tally()  # a row must leave the sums with the weight that it came with
            self.weights[list(wanted)] = list(wanted.values())
        self.labels[:], self._edge, self.ceiling = labels, cut.edge, float(costs[cut.edge])
        self.labels[cut.trimmed] = -1
        return tally()._replace(moved=int(np.count_nonzero((self.labels != before) & (self.labels >= 0))))
