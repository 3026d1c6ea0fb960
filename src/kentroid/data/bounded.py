"""The nearest-centre search for wide or sparse rows: a screen, and bounds kept between calls."""

from collections.abc import Callable

import numpy as np

from kentroid.data.screens import ScreenedRows
from kentroid.kernels import bounded
from kentroid.kernels.bounded import Bounds, Scratch
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.target import PANEL

#: Scores that a thread holds at once; they should stay in its second-level cache.
SCORES_AT_ONCE = 1 << 17
#: A group must cost about this many cycles to score for its bound to be worth keeping.
GROUP_CYCLES = 40
#: From here on, the distances between the centres cost little beside those to the rows.
ROWS_PER_CENTER_FOR_GAPS = 200


def _neighbours_together(centers: Array, size: int) -> Array:
    """An order of the centres in which each run of `size` lies close together."""
    if len(centers) <= size:
        return np.arange(len(centers))
    # einsum, unlike BLAS, gives the same bits on any number of threads.
    spread = centers - centers.mean(axis=0)
    along = np.einsum("ij,ij->i", spread, spread)
    along = np.einsum("ij,j->i", spread, spread[np.argsort(along)[len(along) * 3 // 4]])
    along = np.einsum("ij,j->i", spread, np.einsum("ij,i->j", spread, np.sign(along)))
    halves = np.split(np.argsort(along), [pieces(len(centers), size) // 2 * size])
    return np.concatenate([half[_neighbours_together(centers[half], size)] for half in halves])


class BoundedSearch:
    """Finds each row's nearest centre, and skips the rows and centres that bounds rule out."""

    def __init__(
        self, rows: ScreenedRows, in_floats: Callable[[], ScreenedRows], centers: Array, repeated: bool, work: Array
    ) -> None:
        self._rows, self._in_floats, self._work = rows, in_floats, work
        matrix, k = rows.matrix, len(centers)
        panels = pieces(k, PANEL)
        most_groups = 4 + matrix.values.nbytes // matrix.count // 8  # bounds take half the rows' memory
        span = max(pieces(panels, most_groups), round(GROUP_CYCLES / (PANEL * rows.score_cycles)), 1)
        groups, size = pieces(panels, span), BLOCK
        while size > 32 and size * k > SCORES_AT_ONCE:
            size //= 2
        self._order = np.arange(k)
        if repeated and groups > 2 and not matrix.is_sparse and matrix.count > 8 * k:
            with np.errstate(all="ignore"):  # any order is right
                self._order = _neighbours_together(centers, span * PANEL)
        self._panels = rows.new_panels(self._order)
        group_of = np.empty(k, np.int32)
        group_of[self._order] = np.arange(k) // (span * PANEL)
        blocks, seats = pieces(matrix.count, size), matrix.team.size
        upper = np.full((blocks, size), np.inf, np.float32)
        upper.reshape(-1)[matrix.count :] = np.nan
        lower = np.zeros((blocks, groups, size), np.float32)
        worth_it = repeated and not matrix.is_sparse and matrix.count >= ROWS_PER_CENTER_FOR_GAPS * k
        shapes = k, groups, groups, (groups * worth_it, k)
        self._bounds = Bounds(upper, lower, group_of, span, *(np.zeros(shape, np.float32) for shape in shapes))
        self._scratch = Scratch(
            scores=aligned((seats, panels, size + 1, PANEL), np.float32),
            least=aligned((seats, groups, size), np.float32),
            slots=np.empty((seats, size + 32), np.int32),
            limits=np.empty((seats, size + 32), np.float32),
            rivals=np.empty((seats, size + 32), np.int32),
            nearest=np.empty((seats, size + 32)),
            pairs=np.empty((seats, size * k + 32, 2), np.int32),
            work=work,
        )
        self._in_order, self._tried = np.arange(k, dtype=np.int32), False
        self.labels = np.zeros(matrix.count, np.int32)

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> None:
        """After the first call, `shifts` has each centre's squared distance from where it was."""
        shifts = np.zeros(len(centers)) if shifts is None else shifts
        matrix, blocks = self._rows.matrix, len(self._bounds.upper)
        exact = matrix.centers(centers)
        ranks = self._in_order if ranks is None else ranks
        # Bytes get a short trial before they are trusted with all the rows.
        trial = min(blocks, 2 * matrix.team.size) if self._rows.in_bytes and not self._tried else 0
        self._tried, encoded = True, None
        for first, end in ((0, trial), (trial, blocks)) if trial else ((0, blocks),):
            rows, panels, bounds = self._rows, self._panels, self._bounds
            if rows is not encoded:
                rows.encode(exact, panels)
                cycles = len(bounds.apart) and len(centers) ** 2 * matrix.row_cycles
                matrix.team.run(bounded.prepare_group, len(bounds.group_drifts), cycles, exact.values, shifts, panels, bounds)
                encoded = rows
            cycles = (end - first) * bounds.upper.shape[1] * (60 + len(panels.order) * rows.score_cycles)
            before = self._work.sum(axis=0) if rows.in_bytes else None
            work = matrix.rows, exact, ranks, rows.screen, panels, bounds, self._scratch, self.labels
            matrix.team.run(bounded.assign_bounded, end, cycles, *work, start=first)
            if before is not None and rows.bytes_lose(*(self._work.sum(axis=0) - before)[:2]):
                self._rows = self._in_floats()
                self._panels = self._rows.new_panels(self._order)

    def move(self, rows: Array, cluster: int) -> None:
        self.labels[rows] = cluster
        blocks, slots = np.divmod(rows, self._bounds.upper.shape[1])
        self._bounds.upper[blocks, slots], self._bounds.lower[blocks, :, slots] = np.inf, 0
