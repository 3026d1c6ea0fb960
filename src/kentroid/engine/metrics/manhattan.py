"""Manhattan distance, which the columns' medians minimise (k-medians)."""

import math

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.pairwise import Pairwise
from kentroid.kernels.arrays import Array
from kentroid.kernels.rows import L1Centers


def _medians(columns: Array, weights: Array) -> Array:
    """The weighted median of each row of `columns`: the same as if values were repeated by their weights."""
    if weights.min() == weights.max():
        columns.sort(axis=1)
        low, high = columns[:, (len(weights) - 1) // 2], columns[:, len(weights) // 2]
    else:
        order, every = columns.argsort(axis=1), np.arange(len(columns))
        running = weights[order].cumsum(axis=1)
        half = running[:, -1:] / 2
        low = columns[every, order[every, (running >= half).argmax(axis=1)]]
        high = columns[every, order[every, (running > half).argmax(axis=1)]]
    return np.where(low == high, low, low / 2 + high / 2)


class Manhattan(Pairwise):
    def exponent(self, max_abs: float) -> int:
        return min(0, 900 - math.frexp(max_abs)[1])

    def measure(self, matrix: Matrix, centers: Array) -> Array:
        return matrix.exact_distances(matrix.centers(centers, L1Centers))

    def own_costs(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        return matrix.own_distances(matrix.centers(centers, L1Centers), labels)

    def center(self, matrix: Matrix, weights: Array) -> Array:
        if not matrix.is_sparse:
            return _medians(matrix.rows.T.copy(), weights)
        # Only a column whose entries carry half the weight can have a median other than zero.
        entry_weights = np.repeat(weights, np.diff(matrix.rows.starts))
        carried = np.bincount(matrix.rows.columns, entry_weights, matrix.width)
        full, center = np.flatnonzero(carried >= 0.499 * weights.sum()), np.zeros(matrix.width)
        center[full] = _medians(matrix.array[:, full].T.toarray(), weights)
        return center
