"""The highest scores in each column of a table."""

import numpy as np

from kentroid.kernels.jit import Array, inline, kernel


def best_rows(table: Array, count: int) -> tuple[Array, Array]:
    """Rows and their scores by column and rank. Of equal scores, the earlier row comes first."""
    rows = np.zeros((table.shape[1], count), np.int32)
    scores = np.full(rows.shape, -np.inf, np.float32)
    _fill_heaps(np.ascontiguousarray(table, np.float32), scores[:, 0].copy(), rows, scores)
    order = np.lexsort((rows, -scores))
    return np.take_along_axis(rows, order, axis=1), np.take_along_axis(scores, order, axis=1)


@inline
def _is_worse(rows: Array, scores: Array, heap: int, one: int, other: int) -> bool:
    if scores[heap, one] == scores[heap, other]:
        return rows[heap, one] > rows[heap, other]
    return scores[heap, one] < scores[heap, other]


@kernel
def _fill_heaps(table: Array, bars: Array, rows: Array, scores: Array) -> None:
    """Each column's heap has its worst entry on top. np.argpartition is slow among ties."""
    size = rows.shape[1]
    for row in range(table.shape[0]):
        for heap in range(table.shape[1]):
            score = table[row, heap]
            if score > bars[heap]:
                at, child = 0, 1
                while child < size:
                    if child + 1 < size and _is_worse(rows, scores, heap, child + 1, child):
                        child += 1
                    if scores[heap, child] >= score:
                        break
                    rows[heap, at], scores[heap, at] = rows[heap, child], scores[heap, child]
                    at, child = child, 2 * child + 1
                rows[heap, at], scores[heap, at] = row, score
                bars[heap] = scores[heap, 0]
