"""The nearest-centre search for wide or sparse rows: a screen, and bounds kept between calls."""

import numpy as np

from kentroid.engine.search.screen_choice import LloydScreen
from kentroid.engine.search.screens import ScreenedRows, block_size
from kentroid.engine.trace import count_work, note_path
from kentroid.kernels import yinyang
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.rows import Centers
from kentroid.kernels.yinyang import CenterGroups, YinyangBounds, YinyangScratch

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
    # From a fairly distant centre, one power iteration comes near enough to the principal axis.
    by_length = np.argsort(np.einsum("ij,ij->i", spread, spread))
    axis = spread[by_length[len(centers) * 3 // 4]]
    sides = np.sign(np.einsum("ij,j->i", spread, axis))
    axis = np.einsum("ij,i->j", spread, sides)
    along_axis = np.argsort(np.einsum("ij,j->i", spread, axis))
    halves = np.split(along_axis, [pieces(len(centers), size) // 2 * size])
    return np.concatenate([half[_neighbours_together(centers[half], size)] for half in halves])


def _panels_per_group(rows: ScreenedRows, k: int) -> int:
    matrix = rows.matrix
    most_groups = 4 + matrix.values.nbytes // matrix.count // 8  # bounds take half the rows' memory
    to_fit = pieces(pieces(k, PANEL), most_groups)
    to_pay = round(GROUP_CYCLES / (PANEL * rows.score_cycles))
    return max(to_fit, to_pay, 1)


def _new_groups(order: Array, panels_per_group: int) -> CenterGroups:
    k, group_size = len(order), panels_per_group * PANEL
    positions = np.argsort(order).astype(np.uint32)
    return CenterGroups(
        panels_per_group,
        positions,
        of_center=positions // group_size,
        center_drifts=np.zeros(k, np.float32),
        center_radii=np.zeros(k, np.float32),
        drifts=np.zeros(pieces(k, group_size), np.float32),
        radii=np.zeros(pieces(k, group_size), np.float32),
        center_gaps=np.zeros((0, k), np.float32),
    )


def _new_bounds(count: int, size: int, n_groups: int) -> YinyangBounds:
    """Bounds that rule nothing out, for `count` rows in blocks of `size`."""
    blocks = pieces(count, size)
    upper = np.full((blocks, size), np.inf, np.float32)
    upper.reshape(-1)[count:] = np.nan
    return YinyangBounds(upper, np.zeros((blocks, n_groups, size), np.float32))


def _new_scratch(threads: int, size: int, k: int, n_groups: int) -> YinyangScratch:
    by_slot = threads, size + 32
    return YinyangScratch(
        scores=aligned((threads, pieces(k, PANEL), size + 1, PANEL), np.float32),
        group_minima=aligned((threads, n_groups, size), np.float32),
        active=np.empty(by_slot, np.int32),
        candidates=np.empty((threads, size * k + 32, 2), np.int32),
        candidate_counts=np.empty(by_slot, np.int32),
        best_dist_sq=np.empty(by_slot),
        temp_ints=np.empty(by_slot, np.int32),
        temp_floats=np.empty(by_slot, np.float32),
    )


class YinyangSearch:
    """Finds each row's nearest centre, and skips the rows and centres that bounds rule out."""

    def __init__(
        self, screen: LloydScreen, labels: Array, centers: Array, repeated: bool, counters: Array
    ) -> None:
        """`repeated` says that enough calls will follow to repay grouping the centres by nearness."""
        self._screen, self._labels, self._counters = screen, labels, counters
        rows = self._rows = screen.rows
        matrix, k = rows.matrix, len(centers)
        panels_per_group = _panels_per_group(rows, k)
        n_groups = pieces(k, panels_per_group * PANEL)
        self._order = np.arange(k)
        if repeated and n_groups > 2 and not matrix.is_sparse and matrix.count > 8 * k:
            with np.errstate(all="ignore"):  # any order is right
                self._order = _neighbours_together(centers, panels_per_group * PANEL)
        self._panels = rows.new_panels(self._order)
        self._groups = _new_groups(self._order, panels_per_group)
        self._bounds = _new_bounds(matrix.count, block_size(k), n_groups)
        self._scratch = _new_scratch(matrix.team.size, block_size(k), k, n_groups)
        self._in_order = np.arange(k, dtype=np.int32)
        # With one group, some centre is always too near for the gaps to rule it out.
        self._uses_gaps = n_groups > 1 and not matrix.is_sparse
        self._work_so_far = count_work(counters)
        self._last_scores = 0

    def _follow_screen(self) -> bool:
        """Make panels to match the screen if it has changed. Returns whether it has."""
        if self._screen.rows is self._rows:
            return False
        self._rows = self._screen.rows
        self._panels = self._rows.new_panels(self._order)
        self._work_so_far = count_work(self._counters)
        return True

    def _prepare(self, centers: Centers, shifts: Array) -> CenterGroups:
        rows, groups, matrix = self._rows, self._groups, self._rows.matrix
        k, n_groups = len(shifts), len(groups.drifts)
        rows.encode(centers, self._panels)
        gap_cycles = k**2 * matrix.row_cycles
        with_gaps = self._uses_gaps and gap_cycles < GAPS_SHARE * self._last_scores * rows.score_cycles
        if with_gaps:
            note_path("centre gaps")
            groups = groups._replace(center_gaps=np.empty((n_groups, k), np.float32))
        arguments = centers.values, shifts, self._panels, groups
        matrix.team.run(yinyang.prepare_group, n_groups, gap_cycles if with_gaps else 0, *arguments)
        return groups

    def _label_blocks(
        self, centers: Centers, ranks: Array, groups: CenterGroups, first: int, end: int
    ) -> None:
        rows, panels, matrix = self._rows, self._panels, self._rows.matrix
        cycles = (end - first) * self._bounds.upper.shape[1] * (60 + len(panels.order) * rows.score_cycles)
        state = self._bounds, self._scratch, self._labels, self._counters
        arguments = matrix.rows, centers, ranks, rows.tightest(panels, len(ranks)), panels, groups, *state
        matrix.team.run(yinyang.assign_bounded, end, cycles, *arguments, start=first)
        if rows.in_bytes or self._uses_gaps:  # nothing else depends on the counts
            before, self._work_so_far = self._work_so_far, count_work(self._counters)
            work = self._work_so_far.since(before)
            self._last_scores = work.screened
            self._screen.review(work)

    def assign(self, centers: Array, shifts: Array | None, ranks: Array | None) -> None:
        """After the first call, `shifts` has each centre's squared distance from where it was."""
        shifts = np.zeros(len(centers)) if shifts is None else shifts
        ranks = self._in_order if ranks is None else ranks
        exact = self._rows.matrix.centers(centers)
        blocks = len(self._bounds.upper)
        trial_blocks = min(blocks, self._screen.start_pass())
        self._follow_screen()
        groups = self._prepare(exact, shifts)
        if trial_blocks:
            self._label_blocks(exact, ranks, groups, 0, trial_blocks)
            if self._follow_screen():
                self._last_scores = 0
                groups = self._prepare(exact, shifts)
        self._label_blocks(exact, ranks, groups, trial_blocks, blocks)
        self._follow_screen()

    def near_ties(self, margin: float) -> Array:
        return (self._bounds.lower.min(axis=1) <= self._bounds.upper + margin).ravel()[: len(self._labels)]

    def reset_bounds(self, rows: Array) -> None:
        blocks, slots = np.divmod(rows, self._bounds.upper.shape[1])
        self._bounds.upper[blocks, slots] = np.inf
        self._bounds.lower[blocks, :, slots] = 0
