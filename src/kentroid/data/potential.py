"""The state of a k-means++ seeding: each row's squared distance D² to the nearest seed so far."""

from abc import ABC, abstractmethod

import numpy as np

from kentroid.data import leaves
from kentroid.data.dataset import Dataset
from kentroid.data.screens import EVERY_SLOT
from kentroid.kernels import leaves as leaf_kernels
from kentroid.kernels import potential
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.leaves import LEAF
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.target import PANEL

#: Pools come in multiples of this on every processor, so that a seed draws the same rows on each.
POOL_STEP = 16
LARGEST_POOL = 256


class Potential(ABC):
    def __init__(self, data: Dataset, rng: np.random.Generator) -> None:
        """Draws the first seed, by weight alone."""
        self._data, self._rng, matrix = data, rng, data.matrix
        self.nearest = aligned((matrix.blocks * BLOCK,), np.float64)
        self.nearest[: matrix.count], self.nearest[matrix.count :] = 1, 0
        self._masses, self._running = np.empty((2, pieces(matrix.count, LEAF)))
        potential.measure_masses(data.weights, self.nearest, self._masses)
        first = self.draw(1)
        self.first = int(first[0])
        matrix.own_distances(matrix.take(first), np.zeros(matrix.count, np.int32), self.nearest[: matrix.count])
        potential.measure_masses(data.weights, self.nearest, self._masses)

    def draw(self, count: int) -> Array:
        """Independent rows with chances weight * D²; none if every row of positive weight is a seed's copy."""
        rows, uniforms = np.empty(count, np.int64), self._rng.random(count)
        drawn = potential.draw_rows(self._data.weights, self.nearest, self._masses, self._running, uniforms, rows)
        return rows if drawn else rows[:0]

    @abstractmethod
    def add_best_of(self, trials: int) -> int | None:
        """Draw rows, make a seed of the one that lowers the weighted sum of D² most, and return it."""


class LeafPotential(Potential):
    """For narrow rows: a candidate visits only the leaves that it may improve."""

    def __init__(self, data: Dataset, rng: np.random.Generator, trials: int) -> None:
        super().__init__(data, rng)
        leaf_peaks = self.nearest.reshape(-1, LEAF)[: len(self._masses)].max(axis=1)
        branch_peaks = np.full(len(data.boxes.branches), np.inf)
        self._state = data.matrix.rows, *data.boxes, data.weights, self.nearest, self._masses, leaf_peaks, branch_peaks
        self._gains, self._scratch = np.empty((len(branch_peaks), trials)), leaves.column_scratch(data.matrix)

    def _offer(self, candidates: Array, keep: bool) -> None:
        data = self._data
        arguments = *self._state, candidates, keep, self._scratch, self._gains, data.counters
        data.team.run(leaf_kernels.offer_to_leaves, len(self._gains), data.matrix.count * len(candidates) / 2, *arguments)

    def add_best_of(self, trials: int) -> int | None:
        candidates, best = self.draw(trials), 0
        if not len(candidates):
            return None
        if trials > 1:
            self._offer(candidates, keep=False)
            best = int(self._gains.sum(axis=0).argmax())
        self._offer(candidates[best : best + 1], keep=True)
        return int(candidates[best])


class PooledPotential(Potential):
    """Scores a whole pool of candidates, enough for many seeds, in one pass over the rows.

    The pool is drawn by the D² of the moment. Later, a candidate is accepted with probability
    D²(now) / D²(then): this is rejection sampling, so those accepted are distributed as fresh draws are.
    """

    def __init__(self, data: Dataset, rng: np.random.Generator, trials: int, k: int) -> None:
        super().__init__(data, rng)
        matrix, self._needed = data.matrix, (k - 1) * trials
        self._rows = data.screened(self._needed / 4 if matrix.width >= 128 else 0)
        # The pool may take half the rows' memory or 4 MB, and its candidates as much again.
        room = max(matrix.values.nbytes // 2, 1 << 22)
        room = min(room // (4 * matrix.count), room // (8 * matrix.width), LARGEST_POOL, 2 * self._needed)
        self._smallest = POOL_STEP * pieces(trials, POOL_STEP)
        self._largest = max(self._smallest, room // POOL_STEP * POOL_STEP)
        self._memory = aligned((matrix.blocks * self._largest * BLOCK,), np.float32)
        self._scratch = aligned((data.team.size, BLOCK, PANEL), np.float32)
        self._gains, self._gain = np.empty((2, trials, matrix.blocks)), np.empty(matrix.blocks)
        self._candidates: list[int] = []
        self._thresholds: list[float] = []
        self._next = self._accepted = self._scores = self._exact_before = 0

    def _refill(self, kept: list[int]) -> bool:
        """Start a new pool with the candidates already accepted for the present seed."""
        data, matrix, old_size = self._data, self._data.matrix, len(self._candidates)
        # While D² falls fast, most of a large pool would be scored only to be rejected.
        size = max(POOL_STEP, matrix.width // 16) if not old_size else old_size
        size = size * 2 if self._accepted > 0.75 * old_size > 0 else size // 2 if self._accepted < 0.4 * old_size else size
        size = POOL_STEP * pieces(min(size, int(1.15 * self._needed)), POOL_STEP)
        size = min(max(size, self._smallest), self._largest)
        fresh = self.draw(size - len(kept))
        if not len(fresh):
            return False
        self._candidates = [self._candidates[slot] for slot in kept] + fresh.tolist()
        self._thresholds = [0.0] * len(kept) + (self._rng.random(len(fresh)) * self.nearest[fresh]).tolist()
        self._next = self._accepted = len(kept)
        exact = data.work.exact if self._rows.in_bytes else 0
        if self._scores > 2 * self._largest * matrix.count and self._rows.bytes_lose(old_size * matrix.count, exact - self._exact_before):
            self._rows = data.give_up_bytes()
        self._scores, self._exact_before = self._scores + size * matrix.count, exact
        self._centers = matrix.centers(matrix.take(np.array(self._candidates)))
        self._pool = self._memory[: matrix.blocks * size * BLOCK].reshape(-1, size, BLOCK)
        arguments = self._rows.screen, self._rows.panels_of(self._centers), matrix.count, EVERY_SLOT, self._scratch
        cycles = matrix.count * size * (0.5 + self._rows.score_cycles)
        data.team.run(potential.fill_pool, matrix.blocks, cycles, *arguments, self._pool)
        data.counters[0, 0] += matrix.count * size
        return True

    def _accept(self, count: int) -> list[int]:
        slots: list[int] = []
        while len(slots) < count:
            if self._next == len(self._candidates):
                if not self._refill(slots):
                    return []
                slots = list(range(len(slots)))
            if self.nearest[self._candidates[self._next]] > self._thresholds[self._next]:
                slots.append(self._next)
                self._accepted += 1
            self._next += 1
        self._needed -= count
        return slots

    def _settle(self, slot: int, keep: bool) -> None:
        data, matrix = self._data, self._data.matrix
        state = data.weights, self.nearest, self._masses, self._gain, data.counters
        cycles = matrix.count * (2 + self._rows.in_bytes * matrix.row_cycles / 8)
        data.team.run(
            potential.settle_candidate, matrix.blocks, cycles, matrix.rows, self._centers, self._pool, slot, keep, *state
        )

    def _best(self, slots: list[int]) -> int:
        """Go by upper bounds on the savings, and make one exact only when the choice hangs on it."""
        data = self._data
        arguments = self._pool, np.array(slots), data.weights, self.nearest, self._gains
        data.team.run(potential.weigh_candidates, data.matrix.blocks, data.matrix.count * len(slots), *arguments)
        most, unsure = self._gains.sum(axis=2).tolist()
        while True:
            best, second = sorted(range(len(slots)), key=most.__getitem__, reverse=True)[:2]
            if most[best] - unsure[best] >= most[second] or not unsure[best]:
                return slots[best]
            self._settle(slots[best], keep=False)
            most[best], unsure[best] = float(self._gain.sum()), 0

    def add_best_of(self, trials: int) -> int | None:
        slots = self._accept(trials)
        if not slots:
            return None
        best = self._best(slots) if trials > 1 else slots[0]
        self._settle(best, keep=True)
        return self._candidates[best]


def start_potential(data: Dataset, rng: np.random.Generator, trials: int, k: int) -> Potential:
    if leaves.is_narrow(data.matrix):
        return LeafPotential(data, rng, trials)
    return PooledPotential(data, rng, trials, k)
