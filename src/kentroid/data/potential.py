"""The state of a k-means++ seeding: each row's squared distance D² to the nearest seed so far."""

from abc import ABC, abstractmethod

import numpy as np

from kentroid.data import leaves
from kentroid.data.dataset import Dataset
from kentroid.data.screens import EVERY_SLOT
from kentroid.kernels import pool, sampling
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.leaves import MOST_COLUMNS, Offers, seed_by_leaves
from kentroid.kernels.pool import LINE, Pool
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.sampling import LEAF, Distances
from kentroid.kernels.target import PANEL

#: Pools come in multiples of this on every processor, so that a seed draws the same rows on each.
POOL_STEP = 16
LARGEST_POOL = 256


class Potential(ABC):
    def __init__(self, data: Dataset, rng: np.random.Generator, trials: int) -> None:
        """Draws the first seed, by weight alone. Each later one is the best of `trials` draws."""
        self._data, self._rng, self._trials, matrix = data, rng, trials, data.matrix
        self.nearest = aligned((matrix.blocks * BLOCK,), np.float64)
        self.nearest[: matrix.count], self.nearest[matrix.count :] = 1, 0
        self._state = Distances(data.weights, self.nearest, *np.empty((2, pieces(matrix.count, LEAF))))
        sampling.weigh_leaves(self._state)
        first = self.draw(1)
        self.first = int(first[0])
        matrix.own_distances(matrix.take(first), np.zeros(matrix.count, np.int32), self.nearest[: matrix.count])
        sampling.weigh_leaves(self._state)

    def draw(self, count: int) -> Array:
        """Independent rows with chances weight * D²; none if every row of positive weight is a seed's copy."""
        rows = np.empty(count, np.int64)
        return rows if sampling.draw_rows(self._state, self._rng.random(count), rows) else rows[:0]

    @abstractmethod
    def add_seeds(self, count: int) -> Array:
        """The rows of the next seeds: `count`, or fewer if no row is left to draw."""


class LeafPotential(Potential):
    """For narrow rows: a candidate visits only the leaves that it may improve."""

    def add_seeds(self, count: int) -> Array:
        data, trials, matrix, branches = self._data, self._trials, self._data.matrix, len(self._data.boxes.branches)
        offers = Offers(
            leaf_peaks=self.nearest.reshape(-1, LEAF).max(axis=1),
            branch_peaks=np.full(branches, np.inf),
            candidates=np.empty(trials, np.int64),
            points=np.empty((trials, MOST_COLUMNS)),
            gains=np.empty((branches, trials)),
            scratch=leaves.column_scratch(matrix),
            work=data.counters,
        )
        seeds, uniforms, cycles = np.empty(count, np.int64), self._rng.random((count, trials)), matrix.count * trials
        batch = data.team.per_call(cycles)
        for first in range(0, count, batch):
            some = seeds[first : first + batch]
            arguments = matrix.rows, data.boxes, self._state, offers, uniforms[first:], some
            taken = data.team.lead(seed_by_leaves, cycles * len(some) * (branches > 4), *arguments)
            if taken < len(some):
                return seeds[: first + taken]
        return seeds


class PooledPotential(Potential):
    """Scores a whole pool of candidates, enough for many seeds, in one pass over the rows.

    The pool is drawn by the D² of the moment. Later, a candidate is accepted with probability
    D²(now) / D²(then): this is rejection sampling, so those accepted are distributed as fresh draws are.
    """

    def add_seeds(self, count: int) -> Array:
        data, trials, matrix = self._data, self._trials, self._data.matrix
        # Bytes cost exact distances for each row that a seed improves, so they pay later than in Lloyd.
        self._rows = data.screened(count * trials / 4 if matrix.width >= 128 else 0)
        # The pool may take half the rows' memory or 4 MB, and its candidates as much again.
        room = max(matrix.values.nbytes // 2, 1 << 22)
        room = min(room // (4 * matrix.count), room // (8 * matrix.width), LARGEST_POOL, 2 * count * trials)
        smallest = POOL_STEP * pieces(trials, POOL_STEP)
        largest = max(smallest, room // POOL_STEP * POOL_STEP)
        self._memory = aligned((matrix.blocks * largest * LINE,), np.float32)
        self._scratch = [aligned((data.team.size, *shape), np.float32) for shape in ((BLOCK, PANEL), (PANEL + 2, LINE))]
        seeds, taken, size, held = np.empty(count, np.int64), 0, matrix.width // 16, np.empty(0, np.int64)
        while taken < count:
            size = min(size, int(1.15 * (count - taken) * trials))
            size = min(max(POOL_STEP * pieces(size, POOL_STEP), smallest), largest)
            fresh, before = self.draw(size - len(held)), data.work.exact
            if not len(fresh):
                break
            thresholds = np.concatenate([np.zeros(len(held)), self._rng.random(len(fresh)) * self.nearest[fresh]])
            more, held = self._use_pool(np.concatenate([held, fresh]), thresholds, seeds[taken:])
            taken += more
            # The first seeds improve many rows, whatever the screen.
            if taken > 32 and self._rows.bytes_lose(size * matrix.count, data.work.exact - before):
                self._rows = data.give_up_bytes()
            # While D² falls fast, most of a large pool would be scored only to be rejected.
            accepted = (more * trials + len(held)) / size
            size = size * 2 if accepted > 0.8 else size // 2 if accepted < 0.5 else size
        return seeds[:taken]

    def _use_pool(self, candidates: Array, thresholds: Array, seeds: Array) -> tuple[int, Array]:
        """Fill `seeds` until the pool ends. Returns how many, and the rows accepted for the next seed."""
        data, trials, matrix, size = self._data, self._trials, self._data.matrix, len(candidates)
        entries = self._memory[: matrix.blocks * size * LINE].reshape(-1, size, LINE)
        filled = Pool(entries, np.empty((matrix.blocks, size, 2), np.uint32), candidates, thresholds)
        centers = matrix.centers(matrix.take(candidates))
        arguments = self._rows.screen, self._rows.panels_of(centers), self._state, EVERY_SLOT, *self._scratch, filled
        data.team.run(pool.fill_pool, matrix.blocks, matrix.count * size * (0.5 + self._rows.score_cycles), *arguments)
        data.counters[0, 0] += matrix.count * size
        held, gains, totals = np.empty(trials, np.int64), np.empty((matrix.blocks, 2 * trials)), np.empty(2 * trials)
        work = matrix.rows, centers, filled, self._state, held, gains, totals, data.counters
        cycles = matrix.count * (trials + matrix.row_cycles * self._rows.in_bytes)
        taken = cursor = holding = 0
        while taken < len(seeds) and cursor < size:
            some = seeds[taken : taken + data.team.per_call(cycles)]
            more, cursor, holding = data.team.lead(pool.seed_from_pool, cycles * (matrix.blocks > 12), *work, cursor, some)
            taken += more
        return taken, candidates[held[:holding]]


def start_potential(data: Dataset, rng: np.random.Generator, trials: int) -> Potential:
    if leaves.is_narrow(data.matrix):
        return LeafPotential(data, rng, trials)
    return PooledPotential(data, rng, trials)
