"""The highest scores in each column of a table."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.heap import replace_worst
from kentroid.kernels.jit.decorators import kernel


def best_rows(table: Array, count: int) -> tuple[Array, Array]:
    """Rows and their scores by column and rank. Of equal scores, the earlier row comes first."""
    rows = np.zeros((table.shape[1], count), np.int32)
    costs = np.full(rows.shape, np.inf, np.float32)
    thresholds = np.full(table.shape[1], -np.inf, np.float32)
    _fill_heaps(np.ascontiguousarray(table, np.float32), thresholds, costs, rows)
    order = np.lexsort((rows, costs))
    return np.take_along_axis(rows, order, axis=1), -np.take_along_axis(costs, order, axis=1)


@kernel
def _fill_heaps(table: Array, thresholds: Array, costs: Array, rows: Array) -> None:
    """Keep a heap for each column, whose costs are negated scores. np.argpartition is slow among ties.

    `thresholds` has the worst score of each heap, side by side so that they stay cached.
    """
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            score = table[row, column]
            if score > thresholds[column]:
                replace_worst(costs[column], rows[column], rows.shape[1], -score, row)
                thresholds[column] = -costs[column, 0]
