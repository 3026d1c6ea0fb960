"""A problem on rows in memory, and the ways to bring some of any problem's rows there."""

from functools import cached_property
from typing import cast

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.potential import start_potential
from kentroid.engine.data.running_sums import mean_variance, sum_by_cluster
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.candidates import MemoryCandidates
from kentroid.engine.memory.partition import MemoryPartition, Original
from kentroid.engine.metrics.base import Geometry, weighted_sum
from kentroid.engine.problem import Batches, PlusPlusState, Problem, ResidentProblem
from kentroid.engine.sampling import Importance, draw_sample
from kentroid.kernels.arrays import Array

#: A stored value of a sparse row costs about as much as this many dense ones.
SPARSE_OPERATIONS = 16


class MemoryProblem(ResidentProblem[MemoryPartition]):
    dataset: Dataset

    def __init__(
        self, dataset: Dataset, metric: Geometry, trim: float = 0, original: Original | None = None
    ) -> None:
        self.dataset, self.metric, self.trim = dataset, metric, trim
        self.team, self.count, self.width = dataset.team, dataset.given.count, dataset.given.width
        self._original = original or (dataset.given, dataset.given_weights)

    @cached_property
    def max_abs(self) -> float:  # type: ignore[override]
        return self.dataset.max_abs

    @cached_property
    def variance(self) -> float:  # type: ignore[override]
        # Columns that were dropped as empty count too.
        return mean_variance(self.dataset) * self.width / self._original[0].width

    @property
    def operations(self) -> float:
        matrix = self.dataset.matrix
        return len(matrix.values) * (SPARSE_OPERATIONS if matrix.is_sparse else 1)

    def partition(self, centers: Array, passes: int) -> MemoryPartition:
        return MemoryPartition(self.dataset, self._original, self.metric, centers, passes, self.trim)

    def take(self, rows: Array) -> Array:
        return self.dataset.given.take(rows)

    def subset(self, rows: Array) -> Matrix:
        return self.dataset.given.subset(rows)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        return draw_sample(self.count, self.dataset.given_weights, size, rng)

    def draw_around(self, centers: Array, size: int, rng: np.random.Generator) -> tuple[Matrix, Array | None]:
        # A partition would apply the metric's rule for a centre to all rows, and a user's rule may be slow.
        matrix, weights = self.dataset.matrix, self.dataset.weights
        labels, costs = self.metric.inner.nearest(matrix, centers)
        totals = sum_by_cluster(labels, weights, len(centers)), weighted_sum(costs, weights)
        rates = Importance.for_summary(*totals, size).rates(labels, costs)
        rows, masses = draw_sample(matrix.count, weights * rates, size, rng)
        return matrix.subset(rows), masses / rates[rows]

    def random_rows(self, k: int, rng: np.random.Generator) -> Array:
        if (weights := _unequal_weights(self.dataset)) is None:
            return rng.choice(self.count, k, replace=False)
        chances = weights / weights.sum()
        drawn = rng.choice(self.count, min(k, int(np.count_nonzero(chances))), replace=False, p=chances)
        return self.pad(drawn, k)

    def batches(self, rng: np.random.Generator) -> Batches:
        return StratifiedBatches(self, rng)

    def plusplus(self, rng: np.random.Generator, trials: int) -> PlusPlusState:
        return start_potential(self.dataset, rng, trials)

    def candidates(self, rng: np.random.Generator) -> MemoryCandidates:
        return MemoryCandidates(self.dataset, self.metric.inner, rng)

    def seed_rows(self, seeds: Array, k: int) -> Array:
        return self.pad(self.dataset.given_rows(seeds).astype(np.intp), k)

    def pad(self, rows: Array, k: int) -> Array:
        if len(rows) == k:
            return rows
        weights = self.dataset.given_weights
        usable = np.arange(self.count) if weights is None else np.flatnonzero(weights)
        return np.resize(np.r_[rows, np.setdiff1d(usable[:k], rows)], k)


def _unequal_weights(dataset: Dataset) -> Array | None:
    weights = dataset.given_weights
    return None if weights is None or weights.min() == weights.max() else weights


class StratifiedBatches(Batches):
    """A batch has one row from each of as many equal shares of the weight."""

    def __init__(self, problem: MemoryProblem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._matrix, self._weights = problem.dataset.given, _unequal_weights(problem.dataset)
        self._running = None if self._weights is None else np.cumsum(self._weights)
        if problem.dataset.given_weights is not None:
            self.total_weight = float(problem.dataset.given_weights.sum())

    def draw(self, size: int) -> tuple[Matrix, Array | None]:
        if size >= self._matrix.count:
            return self._matrix, None if self._weights is None else self._weights / self._weights.mean()
        places = (np.arange(size) + self._rng.random(size)) * ((1 - 1e-15) / size)
        if self._running is None:
            rows = (places * self._matrix.count).astype(np.intp)
        else:
            rows = np.searchsorted(self._running, places * self._running[-1], "right")
        return self._matrix.subset(rows), None


def with_rows(problem: Problem, matrix: Matrix, weights: Array | None, k: int = 0) -> MemoryProblem:
    """The same problem on other prepared rows. Give `k` if they will be searched many times."""
    dataset = Dataset(matrix, weights, k if problem.is_squared_euclidean else 0)
    return MemoryProblem(dataset, problem.metric, problem.trim)


def sample_of(problem: Problem, size: int, rng: np.random.Generator) -> tuple[MemoryProblem, Array]:
    """A problem on at most `size` of the rows that stands for this one, and those rows."""
    rows, weights = problem.draw(size, rng)
    return with_rows(problem, problem.subset(rows), weights), rows


def in_memory(problem: Problem, rng: np.random.Generator, most: int | None = None) -> MemoryProblem:
    """The problem itself if its rows are there. Otherwise they are fetched: all, or a sample of `most`."""
    if problem.dataset:
        return cast(MemoryProblem, problem)
    return sample_of(problem, most or problem.count, rng)[0]
