"""The nearest-centre search for short dense rows."""

import numpy as np

from kentroid.engine.matrix import Matrix, read_only
from kentroid.kernels import strips
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.strips import CENTERS_AT_ONCE, STRIP, TASK_ROWS, StripCenters, StripScratch

#: A strip of rows this wide stays in a core's first-level cache.
MOST_COLUMNS = 128
#: Searched again and again, more centres than FEW_CENTERS do better with a bound for each group of them,
#: unless they have at most FEW_VALUES in all and are no more than MANY_CENTERS.
FEW_CENTERS, FEW_VALUES, MANY_CENTERS = 32, 1536, 128


def is_short(matrix: Matrix) -> bool:
    return not matrix.is_sparse and matrix.width <= MOST_COLUMNS


def suits_lloyd(matrix: Matrix, k: int) -> bool:
    return is_short(matrix) and k <= max(FEW_CENTERS, min(FEW_VALUES // matrix.width, MANY_CENTERS))


class StripSearch:
    """Finds each row's nearest centre. If `bounded`, later calls skip rows by Hamerly's bounds."""

    def __init__(self, matrix: Matrix, labels: Array, centers: Array, bounded: bool, counters: Array) -> None:
        self._matrix, self._labels, self._counters = matrix, labels, counters
        k, width = centers.shape
        threads = matrix.team.size
        self._origin = np.zeros(8 * pieces(width, 8), matrix.dtype)
        if matrix.dtype == np.float64:
            sample = np.sort(centers[:: pieces(k, 32)], axis=0)
            self._origin[:width] = sample[len(sample) // 2]
        self._rounded = np.full((pieces(k, CENTERS_AT_ONCE), width, CENTERS_AT_ONCE), np.inf, np.float32)
        self._distances = np.empty((3, k), np.float32)
        self._unmoved = np.zeros(k)
        self._in_order = np.arange(k, dtype=np.int32)
        n_bounds = 8 * pieces(matrix.count, 8) if bounded else 0
        self._bounds = np.zeros((2, n_bounds), np.float32)
        upper = self._bounds[0]
        upper[: matrix.count], upper[matrix.count :] = np.inf, np.nan
        self._scratch = StripScratch(
            slots=np.empty((threads, TASK_ROWS + 2 * STRIP), np.int32),
            transposing=aligned((threads, 8, 8), np.float32),
            columns=aligned((threads, len(self._origin), STRIP), np.float32),
            two_least=aligned((threads, 2, STRIP), np.float32),
            nearest=aligned((threads, STRIP), np.int32),
        )

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> None:
        matrix = self._matrix
        shifts = self._unmoved if shifts is None else shifts
        ranks = self._in_order if ranks is None else ranks
        strip_centers = StripCenters(
            read_only(centers), shifts, ranks, self._origin, self._rounded, self._distances
        )
        arguments = matrix.rows, strip_centers, self._bounds, self._scratch, self._labels, self._counters
        cycles = matrix.count * (20 + self._rounded.size / 12)
        matrix.team.run(strips.assign_strips, pieces(matrix.count, TASK_ROWS), cycles, *arguments)

    def near_ties(self, margin: float) -> Array:
        upper, lower = self._bounds[:, : len(self._labels)]
        return lower <= upper + margin

    def reset_bounds(self, rows: Array) -> None:
        upper, lower = self._bounds
        upper[rows], lower[rows] = np.inf, 0
