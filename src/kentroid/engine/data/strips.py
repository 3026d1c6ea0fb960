"""The nearest-centre search for short dense rows."""

import numpy as np

from kentroid.engine.data.matrix import Matrix, frozen
from kentroid.kernels import strips
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.strips import STRIP, TASK, TOGETHER, Scratch, Targets

#: A strip of rows this wide stays in a core's first-level cache.
MOST_COLUMNS = 128
#: Searched again and again, more centres than FEW do better with a bound for each group of them,
#: unless they have at most FEW_VALUES in all and are no more than MANY.
FEW, FEW_VALUES, MANY = 32, 1536, 128


def is_short(matrix: Matrix) -> bool:
    return not matrix.is_sparse and matrix.width <= MOST_COLUMNS


def suits_steps(matrix: Matrix, k: int) -> bool:
    return is_short(matrix) and k <= max(FEW, min(FEW_VALUES // matrix.width, MANY))


class StripSearch:
    """Finds each row's nearest centre. If `bounded`, later calls skip the rows that cannot have changed."""

    def __init__(self, matrix: Matrix, labels: Array, centers: Array, bounded: bool, work: Array) -> None:
        self._matrix, self._labels, self._work = matrix, labels, work
        (k, width), seats = centers.shape, matrix.team.size
        self._origin = np.zeros(8 * pieces(width, 8), matrix.dtype)
        if matrix.dtype == np.float64:
            sample = np.sort(centers[:: pieces(k, 32)], axis=0)
            self._origin[:width] = sample[len(sample) // 2]
        self._points = np.full((pieces(k, TOGETHER), width, TOGETHER), np.inf, np.float32)
        self._facts = np.empty((3, k), np.float32)
        self._unmoved, self._in_order = np.zeros(k), np.arange(k, dtype=np.int32)
        self._bounds = np.zeros((2, 8 * pieces(matrix.count, 8) * bounded), np.float32)
        self._bounds[0], self._bounds[0, matrix.count :] = np.inf, np.nan
        self._scratch = Scratch(
            np.empty((seats, TASK + 2 * STRIP), np.int32),
            aligned((seats, 8, 8), np.float32),
            aligned((seats, len(self._origin), STRIP), np.float32),
            aligned((seats, 2, STRIP), np.float32),
            aligned((seats, STRIP), np.int32),
        )

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> None:
        matrix = self._matrix
        shifts, ranks = (
            self._unmoved if shifts is None else shifts,
            self._in_order if ranks is None else ranks,
        )
        targets = Targets(frozen(centers), shifts, ranks, self._origin, self._points, self._facts)
        arguments = matrix.rows, targets, self._bounds, self._scratch, self._labels, self._work
        cycles = matrix.count * (20 + self._points.size / 12)
        matrix.team.run(strips.assign_strips, pieces(matrix.count, TASK), cycles, *arguments)

    def close_calls(self, margin: float) -> Array:
        upper, lower = self._bounds[:, : len(self._labels)]
        return lower <= upper + margin

    def forget(self, rows: Array) -> None:
        self._bounds[0, rows], self._bounds[1, rows] = np.inf, 0
