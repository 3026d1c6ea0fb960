"""The state of a k-means++ seeding: each row's squared distance D² to the nearest seed so far."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.search import kd_leaves
from kentroid.engine.search.screens import EVERY_SLOT
from kentroid.engine.trace import note_path
from kentroid.kernels import plusplus_columns, plusplus_pool, sampling
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.counters import SCREENED
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.kd_leaves import BRANCH, MOST_COLUMNS, Boxes
from kentroid.kernels.plusplus_columns import ColumnMajorRows
from kentroid.kernels.plusplus_pool import LINE, Pool
from kentroid.kernels.rows import BLOCK, Centers
from kentroid.kernels.sampling import LEAF, SeedDistances

#: Pools come in multiples of this on every processor, so that a seed draws the same rows on each.
POOL_STEP = 16
LARGEST_POOL = 256
#: Setting up a pool takes as long as comparing this many values, so a few rows get large ones.
POOL_VALUES = 1 << 22
#: Rows this few and this short stay in the cache from one pass to the next.
CACHED_ROWS, CACHED_COLUMNS, CACHED_VALUES = 2048, 64, 1 << 21
NO_BOXES = Boxes(*np.empty((2, 0, 2, MOST_COLUMNS)))


class Potential(ABC):
    def __init__(self, data: Dataset, rng: np.random.Generator, trials: int) -> None:
        """Draws the first seed, by weight alone. Each later one is the best of `trials` draws."""
        self._data, self._rng, self._trials = data, rng, trials
        matrix = data.matrix
        padded = aligned((2, matrix.blocks * BLOCK), np.float64)
        padded[:, matrix.count :] = 0
        weights, self._closest_dist_sq = padded
        weights[: matrix.count] = data.weights
        self._closest_dist_sq[: matrix.count] = 1
        leaf_sums, cumulative = np.empty((2, pieces(matrix.count, LEAF)))
        self._state = SeedDistances(weights, self._closest_dist_sq, leaf_sums, cumulative, matrix.count)
        sampling.sum_leaves(self._state)
        first = self.draw(1)
        self.first = int(first[0])
        labels = np.zeros(matrix.count, np.int32)
        matrix.own_distances(
            matrix.centers(matrix.take(first)), labels, self._closest_dist_sq[: matrix.count]
        )
        sampling.sum_leaves(self._state)

    def draw(self, count: int) -> Array:
        """Independent rows with chances weight * D²; none if no row has a chance."""
        rows = np.empty(count, np.int64)
        return rows if sampling.draw_rows(self._state, self._rng.random(count), rows) else rows[:0]

    @abstractmethod
    def add_seeds(self, count: int) -> Array:
        """The rows of the next seeds: `count`, or fewer if no row is left to draw."""


class ColumnPotential(Potential):
    """Scores each seed's candidates in a pass of their own, over a copy that makes passes cheap."""

    def add_seeds(self, count: int) -> Array:
        uniforms = self._rng.random((count, self._trials))
        if kd_leaves.is_narrow(self._data.matrix):
            note_path("boxes")
            return self._seed(uniforms, np.float64, self._data.boxes, np.zeros(MOST_COLUMNS))
        note_path("float32 columns")
        before = self._closest_dist_sq.copy()
        first_sum = self._state.leaf_sums.sum()
        seeds = self._seed(uniforms, np.float32, NO_BOXES, self._data.matrix.rows[self.first])
        last_sum = self._state.leaf_sums.sum()
        # Rounding the copy moves the chances by about 1e-7 * sqrt(first_sum / last_sum).
        is_precise = last_sum > 1e-5 * first_sum
        fits_float32 = last_sum > 1e-25 * len(before) and before.max() < 1e30
        if is_precise and fits_float32:
            return seeds
        note_path("float64 columns")
        self._closest_dist_sq[:] = before
        sampling.sum_leaves(self._state)
        return self._seed(uniforms, np.float64, NO_BOXES, np.zeros(self._data.matrix.width))

    def _seed(self, uniforms: Array, dtype: type, boxes: Boxes, origin: Array) -> Array:
        data, matrix = self._data, self._data.matrix
        count, trials = uniforms.shape
        leaf_count, branches = pieces(matrix.count, LEAF), pieces(matrix.count, LEAF * BRANCH)
        values = aligned((leaf_count, matrix.width, LEAF), dtype)
        arguments = matrix.rows, origin.astype(np.float64), values
        data.team.run(plusplus_columns.copy_columns, branches, 2 * len(matrix.values), *arguments)
        copy = ColumnMajorRows(values, boxes, np.full(leaf_count, np.inf), np.full(branches, np.inf))
        candidates = np.empty(trials, np.int64)
        points = np.zeros((trials, max(matrix.width, MOST_COLUMNS)), dtype)
        scratch = aligned((data.team.size, LEAF), dtype)
        gains = aligned((branches, 8 * trials), np.float64)
        state = copy, self._state, candidates, points, scratch, gains, data.counters
        seeds = np.empty(count, np.int64)
        cycles_per_seed = matrix.count * trials * (1 + matrix.width / 8)
        seeds_per_call = data.team.per_call(cycles_per_seed)
        for first in range(0, count, seeds_per_call):
            some = seeds[first : first + seeds_per_call]
            cycles_to_share = cycles_per_seed * len(some) if branches > 2 else 0
            taken = data.team.lead(
                plusplus_columns.seed_from_columns, cycles_to_share, *state, uniforms[first:], some
            )
            if taken < len(some):
                return seeds[: first + taken]
        return seeds


class Pooling(Protocol):
    """A potential that scores a pool of candidates, enough for many seeds, in one pass over the rows."""

    def draw(self, count: int) -> Array: ...

    def costs_of(self, rows: Array) -> Array:
        """These rows' D²."""

    def use_pool(self, candidates: Array, thresholds: Array, seeds: Array) -> tuple[int, Array]:
        """Fill `seeds` until the pool ends. Returns how many, and the rows accepted for the next seed."""


def seed_from_pools(
    potential: Pooling, rng: np.random.Generator, count: int, trials: int, largest: int, smallest: int = 0
) -> Array:
    """The rows of up to `count` seeds, from pools of `smallest` to `largest`, which always hold `trials`.

    A pool is drawn by the D² of the moment. Later, a candidate is accepted with probability
    D²(now) / D²(then): this is rejection sampling, so those accepted are distributed as fresh draws are.
    """
    seeds = np.empty(count, np.int64)
    accepted = np.empty(0, np.int64)  # for the next seed, and carried over to the next pool
    taken, size = 0, POOL_STEP
    while taken < count:
        size = min(max(size, smallest), int(1.15 * (count - taken) * trials), largest)
        size = POOL_STEP * pieces(max(size, trials), POOL_STEP)
        fresh = potential.draw(size - len(accepted))
        if not len(fresh):
            break
        thresholds = np.concatenate(
            [np.zeros(len(accepted)), rng.random(len(fresh)) * potential.costs_of(fresh)]
        )
        more, accepted = potential.use_pool(np.concatenate([accepted, fresh]), thresholds, seeds[taken:])
        taken += more
        # While D² falls fast, most of a large pool would be scored only to be rejected.
        acceptance_rate = (more * trials + len(accepted)) / size
        if acceptance_rate > 0.7:
            size *= 2
        elif acceptance_rate < 0.5:
            size //= 2
    return seeds[:taken]


class PooledPotential(Potential):
    def add_seeds(self, count: int) -> Array:
        data, trials, matrix = self._data, self._trials, self._data.matrix
        note_path("pool")
        self._rows = data.screen.for_seeding(count * trials)
        self._n_seeds = 0
        # The pool may take half the rows' memory or 4 MB, and its candidates as much again.
        budget = max(matrix.values.nbytes // 2, 1 << 22)
        room = min(
            budget // (4 * matrix.count), budget // (8 * matrix.width), LARGEST_POOL, 2 * count * trials
        )
        largest = POOL_STEP * max(pieces(trials, POOL_STEP), room // POOL_STEP)
        self._memory = aligned((matrix.blocks * largest * LINE,), np.float32)
        self._scores = aligned((data.team.size, BLOCK, PANEL), np.float32)
        self._scratch = aligned((data.team.size, PANEL + 2, LINE), np.float32)
        smallest = POOL_VALUES // (len(matrix.values) + 1)
        return seed_from_pools(self, self._rng, count, trials, largest, smallest)

    def costs_of(self, rows: Array) -> Array:
        return self._closest_dist_sq[rows]

    def _score_pool(self, candidates: Array, centers: Centers, thresholds: Array) -> Pool:
        data, matrix, rows = self._data, self._data.matrix, self._rows
        size = len(candidates)
        entries = self._memory[: matrix.blocks * size * LINE].reshape(-1, size, LINE)
        scored = Pool(entries, np.empty((matrix.blocks, size, 2), np.uint32), candidates, thresholds)
        arguments = rows.screen, rows.panels_of(centers), self._state, EVERY_SLOT, self._scores, self._scratch
        cycles = matrix.count * size * (0.5 + rows.score_cycles)
        data.team.run(plusplus_pool.fill_pool, matrix.blocks, cycles, *arguments, scored)
        data.counters[0, SCREENED] += matrix.count * size
        return scored

    def use_pool(self, candidates: Array, thresholds: Array, seeds: Array) -> tuple[int, Array]:
        data, matrix, trials = self._data, self._data.matrix, self._trials
        size = len(candidates)
        before = data.work
        centers = matrix.centers(matrix.take(candidates))
        scored = self._score_pool(candidates, centers, thresholds)
        accepted = np.empty(trials, np.int64)
        gains, totals = np.empty((matrix.blocks, 2 * trials)), np.empty(2 * trials)
        state = matrix.rows, centers, scored, self._state, accepted, gains, totals, data.counters
        cycles_per_seed = matrix.count * (trials + (matrix.row_cycles if self._rows.in_bytes else 0))
        cycles_to_share = cycles_per_seed if matrix.blocks > 12 else 0
        taken = cursor = n_accepted = 0
        while taken < len(seeds) and cursor < size:
            some = seeds[taken : taken + data.team.per_call(cycles_per_seed)]
            more, cursor, n_accepted = data.team.lead(
                plusplus_pool.seed_from_pool, cycles_to_share, *state, cursor, some
            )
            taken += more
        self._n_seeds += taken
        self._rows = data.screen.for_next_pool(self._rows, data.work.since(before), self._n_seeds)
        return taken, candidates[accepted[:n_accepted]]


def start_potential(data: Dataset, rng: np.random.Generator, trials: int) -> Potential:
    matrix = data.matrix
    is_small = matrix.width <= CACHED_COLUMNS and len(matrix.values) <= CACHED_VALUES
    suits_columns = is_small and matrix.count >= CACHED_ROWS and not matrix.is_sparse
    if kd_leaves.is_narrow(matrix) or suits_columns:
        return ColumnPotential(data, rng, trials)
    return PooledPotential(data, rng, trials)
