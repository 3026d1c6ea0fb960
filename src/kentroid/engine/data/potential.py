"""The state of a k-means++ seeding: each row's squared distance D² to the nearest seed so far."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from kentroid.engine.data import leaves
from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.screens import EVERY_SLOT
from kentroid.kernels import columns, pool, sampling
from kentroid.kernels.columns import Columns
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.leaves import BRANCH, MOST_COLUMNS, Boxes
from kentroid.kernels.pool import LINE, Pool
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.sampling import LEAF, Distances
from kentroid.kernels.target import PANEL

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
        self._data, self._rng, self._trials, matrix = data, rng, trials, data.matrix
        weights, self.nearest = padded = aligned((2, matrix.blocks * BLOCK), np.float64)
        weights[: matrix.count], self.nearest[: matrix.count], padded[:, matrix.count :] = data.weights, 1, 0
        masses, running = np.empty((2, pieces(matrix.count, LEAF)))
        self._state = Distances(weights, self.nearest, masses, running, matrix.count)
        sampling.weigh_leaves(self._state)
        first = self.draw(1)
        self.first = int(first[0])
        matrix.own_distances(
            matrix.centers(matrix.take(first)), np.zeros(matrix.count, np.int32), self.nearest[: matrix.count]
        )
        sampling.weigh_leaves(self._state)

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
        if leaves.is_narrow(self._data.matrix):
            return self._seed(uniforms, np.float64, self._data.boxes, np.zeros(MOST_COLUMNS))
        before, first_sum = self.nearest.copy(), self._state.masses.sum()
        seeds = self._seed(uniforms, np.float32, NO_BOXES, self._data.matrix.rows[self.first])
        # Rounding the copy moves the chances by about 1e-7 * sqrt(first_sum / the last sum of D²).
        if max(1e-5 * first_sum, 1e-25 * len(before)) < self._state.masses.sum() and before.max() < 1e30:
            return seeds
        self.nearest[:] = before
        sampling.weigh_leaves(self._state)
        return self._seed(uniforms, np.float64, NO_BOXES, np.zeros(self._data.matrix.width))

    def _seed(self, uniforms: Array, dtype: type, boxes: Boxes, origin: Array) -> Array:
        data, matrix, (count, trials) = self._data, self._data.matrix, uniforms.shape
        leaf_count, branches = pieces(matrix.count, LEAF), pieces(matrix.count, LEAF * BRANCH)
        values = aligned((leaf_count, matrix.width, LEAF), dtype)
        arguments = matrix.rows, origin.astype(np.float64), values
        data.team.run(columns.copy_columns, branches, 2 * len(matrix.values), *arguments)
        copy = Columns(values, boxes, np.full(leaf_count, np.inf), np.full(branches, np.inf))
        candidates, points = (
            np.empty(trials, np.int64),
            np.zeros((trials, max(matrix.width, MOST_COLUMNS)), dtype),
        )
        scratch, gains = aligned((data.team.size, LEAF), dtype), aligned((branches, 8 * trials), np.float64)
        work = copy, self._state, candidates, points, scratch, gains, data.counters
        seeds, cycles = np.empty(count, np.int64), matrix.count * trials * (1 + matrix.width / 8)
        batch = data.team.per_call(cycles)
        for first in range(0, count, batch):
            some = seeds[first : first + batch]
            taken = data.team.lead(
                columns.seed_from_columns, cycles * len(some) * (branches > 2), *work, uniforms[first:], some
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
    seeds, taken, size, held = np.empty(count, np.int64), 0, POOL_STEP, np.empty(0, np.int64)
    while taken < count:
        size = min(max(size, smallest), int(1.15 * (count - taken) * trials), largest)
        size = POOL_STEP * pieces(max(size, trials), POOL_STEP)
        fresh = potential.draw(size - len(held))
        if not len(fresh):
            break
        thresholds = np.concatenate([np.zeros(len(held)), rng.random(len(fresh)) * potential.costs_of(fresh)])
        more, held = potential.use_pool(np.concatenate([held, fresh]), thresholds, seeds[taken:])
        taken += more
        # While D² falls fast, most of a large pool would be scored only to be rejected.
        accepted = (more * trials + len(held)) / size
        size = size * 2 if accepted > 0.7 else size // 2 if accepted < 0.5 else size
    return seeds[:taken]


class PooledPotential(Potential):
    def add_seeds(self, count: int) -> Array:
        data, trials, matrix = self._data, self._trials, self._data.matrix
        # Bytes cost exact distances for each row that a seed improves, so they pay later than in Lloyd.
        self._rows, self._taken = data.screened(count * trials / 4 if matrix.width >= 128 else 0), 0
        # The pool may take half the rows' memory or 4 MB, and its candidates as much again.
        room = max(matrix.values.nbytes // 2, 1 << 22)
        room = min(room // (4 * matrix.count), room // (8 * matrix.width), LARGEST_POOL, 2 * count * trials)
        largest = POOL_STEP * max(pieces(trials, POOL_STEP), room // POOL_STEP)
        self._memory = aligned((matrix.blocks * largest * LINE,), np.float32)
        self._scratch = [
            aligned((data.team.size, *shape), np.float32) for shape in ((BLOCK, PANEL), (PANEL + 2, LINE))
        ]
        return seed_from_pools(
            self, self._rng, count, trials, largest, POOL_VALUES // (len(matrix.values) + 1)
        )

    def costs_of(self, rows: Array) -> Array:
        return self.nearest[rows]

    def use_pool(self, candidates: Array, thresholds: Array, seeds: Array) -> tuple[int, Array]:
        data, trials, matrix, size = self._data, self._trials, self._data.matrix, len(candidates)
        entries = self._memory[: matrix.blocks * size * LINE].reshape(-1, size, LINE)
        filled = Pool(entries, np.empty((matrix.blocks, size, 2), np.uint32), candidates, thresholds)
        centers = matrix.centers(matrix.take(candidates))
        arguments = (
            self._rows.screen,
            self._rows.panels_of(centers),
            self._state,
            EVERY_SLOT,
            *self._scratch,
            filled,
        )
        data.team.run(
            pool.fill_pool, matrix.blocks, matrix.count * size * (0.5 + self._rows.score_cycles), *arguments
        )
        data.counters[0, 0] += matrix.count * size
        held, gains, totals = (
            np.empty(trials, np.int64),
            np.empty((matrix.blocks, 2 * trials)),
            np.empty(2 * trials),
        )
        work = matrix.rows, centers, filled, self._state, held, gains, totals, data.counters
        cycles = matrix.count * (trials + matrix.row_cycles * self._rows.in_bytes)
        taken, cursor, holding, before = 0, 0, 0, data.work.exact
        while taken < len(seeds) and cursor < size:
            some = seeds[taken : taken + data.team.per_call(cycles)]
            more, cursor, holding = data.team.lead(
                pool.seed_from_pool, cycles * (matrix.blocks > 12), *work, cursor, some
            )
            taken += more
        self._taken += taken
        # The first seeds improve many rows, whatever the screen.
        if self._taken > 32 and self._rows.bytes_lose(size * matrix.count, data.work.exact - before):
            self._rows = data.give_up_bytes()
        return taken, candidates[held[:holding]]


def start_potential(data: Dataset, rng: np.random.Generator, trials: int) -> Potential:
    matrix = data.matrix
    cached = (
        matrix.count >= CACHED_ROWS and matrix.width <= CACHED_COLUMNS and len(matrix.values) <= CACHED_VALUES
    )
    if leaves.is_narrow(matrix) or cached and not matrix.is_sparse:
        return ColumnPotential(data, rng, trials)
    return PooledPotential(data, rng, trials)
