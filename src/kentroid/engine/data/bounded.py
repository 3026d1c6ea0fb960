"""The nearest-centre search for wide or sparse rows: a screen, and bounds kept between calls."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.data.screens import TRIAL_BLOCKS, ScreenedRows, block_size
from kentroid.engine.data.work import count_work
from kentroid.kernels import bounded
from kentroid.kernels.bounded import Bounds, Groups, Scratch
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.rows import Centers
from kentroid.kernels.target import PANEL

#: A group must cost about this many cycles to score for its bound to be worth keeping.
GROUP_CYCLES = 40
#: The gaps between the centres are measured while that costs under this share of the last call's scores.
GAPS_SHARE = 0.1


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
        self,
        rows: ScreenedRows,
        in_floats: Callable[[], ScreenedRows],
        labels: Array,
        centers: Array,
        repeated: bool,
        work: Array,
    ) -> None:
        self._rows, self._in_floats, self._work = rows, in_floats, work
        matrix, k = rows.matrix, len(centers)
        panels = pieces(k, PANEL)
        most_groups = 4 + matrix.values.nbytes // matrix.count // 8  # bounds take half the rows' memory
        span = max(pieces(panels, most_groups), round(GROUP_CYCLES / (PANEL * rows.score_cycles)), 1)
        groups, size = pieces(panels, span), block_size(k)
        self._order = np.arange(k)
        if repeated and groups > 2 and not matrix.is_sparse and matrix.count > 8 * k:
            with np.errstate(all="ignore"):  # any order is right
                self._order = _neighbours_together(centers, span * PANEL)
        self._panels = rows.new_panels(self._order)
        places = np.argsort(self._order).astype(np.uint32)
        blocks, seats = pieces(matrix.count, size), matrix.team.size
        upper = np.full((blocks, size), np.inf, np.float32)
        upper.reshape(-1)[matrix.count :] = np.nan
        lower = np.zeros((blocks, groups, size), np.float32)
        tables = (np.zeros(shape, np.float32) for shape in (k, k, groups, groups, (0, k)))
        self._bounds, self._groups = (
            Bounds(upper, lower),
            Groups(span, places, places // (span * PANEL), *tables),
        )
        self._scratch = Scratch(
            scores=aligned((seats, panels, size + 1, PANEL), np.float32),
            least=aligned((seats, groups, size), np.float32),
            active=np.empty((seats, size + 32), np.int32),
            slots=np.empty((seats, size + 32), np.int32),
            limits=np.empty((seats, size + 32), np.float32),
            rivals=np.empty((seats, size + 32), np.int32),
            nearest=np.empty((seats, size + 32)),
            pairs=np.empty((seats, size * k + 32, 2), np.int32),
        )
        self._in_order, self._on_trial, self._last_scores = np.arange(k, dtype=np.int32), rows.in_bytes, 0
        self._done, self._may_retry = count_work(work), repeated
        self._retry: ScreenedRows | None = None
        # With one group, some centre is always too near for the gaps to rule it out.
        self._labels, self._uses_gaps = labels, groups > 1 and not matrix.is_sparse

    def _prepare(self, centers: Centers, shifts: Array) -> Groups:
        rows, groups, matrix = self._rows, self._groups, self._rows.matrix
        rows.encode(centers, self._panels)
        cycles = len(shifts) ** 2 * matrix.row_cycles
        if cycles < GAPS_SHARE * self._last_scores * rows.score_cycles and self._uses_gaps:
            groups = groups._replace(apart=np.empty((len(groups.drifts), len(shifts)), np.float32))
        arguments = centers.values, shifts, self._panels, groups
        matrix.team.run(bounded.prepare_group, len(groups.drifts), len(groups.apart) and cycles, *arguments)
        return groups

    def _search(self, centers: Centers, ranks: Array, groups: Groups, first: int, end: int) -> bool:
        """Label some blocks. Returns whether that showed floats to be the better screen, and switched."""
        rows, panels, matrix = self._rows, self._panels, self._rows.matrix
        cycles = (end - first) * self._bounds.upper.shape[1] * (60 + len(panels.order) * rows.score_cycles)
        state = self._bounds, self._scratch, self._labels, self._work
        arguments = matrix.rows, centers, ranks, rows.tightest(panels, len(ranks)), panels, groups, *state
        matrix.team.run(bounded.assign_bounded, end, cycles, *arguments, start=first)
        if not rows.in_bytes and not self._uses_gaps:
            return False
        before, self._done = self._done, count_work(self._work)
        self._last_scores = self._done.screened - before.screened
        if not rows.bytes_lose(self._last_scores, self._done.exact - before.exact):
            return False
        # The first centres are often rows, which bytes tell apart far worse than they do means.
        self._retry, self._may_retry = rows if self._may_retry else None, False
        self._use(ScreenedRows(matrix) if self._retry else self._in_floats())
        return True

    def _use(self, rows: ScreenedRows) -> None:
        self._rows, self._panels = rows, rows.new_panels(self._order)

    def assign(self, centers: Array, shifts: Array | None, ranks: Array | None) -> None:
        """After the first call, `shifts` has each centre's squared distance from where it was."""
        if self._retry:
            self._use(self._retry)
            self._retry, self._on_trial, self._done = None, True, count_work(self._work)
        exact, blocks, trial = self._rows.matrix.centers(centers), len(self._bounds.upper), 0
        shifts = np.zeros(len(centers)) if shifts is None else shifts
        ranks = self._in_order if ranks is None else ranks
        groups = self._prepare(exact, shifts)
        if self._on_trial:  # bytes get a few blocks before they are trusted with all
            trial, self._on_trial = min(blocks, TRIAL_BLOCKS), False
            if self._search(exact, ranks, groups, 0, trial):
                self._last_scores = 0
                groups = self._prepare(exact, shifts)
        self._search(exact, ranks, groups, trial, blocks)

    def close_calls(self, margin: float) -> Array:
        return (self._bounds.lower.min(axis=1) <= self._bounds.upper + margin).ravel()[: len(self._labels)]

    def forget(self, rows: Array) -> None:
        blocks, slots = np.divmod(rows, self._bounds.upper.shape[1])
        self._bounds.upper[blocks, slots], self._bounds.lower[blocks, :, slots] = np.inf, 0
