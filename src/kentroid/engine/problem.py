"""What a fit minimises: prepared rows, a metric, and the share of rows to disregard."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol

import numpy as np

from kentroid.engine.candidates import Candidates
from kentroid.engine.data.dataset import Dataset
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.partition import AnyPartition, AnyResidentPartition
from kentroid.engine.sampling import Importance
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

MERGE_PARTNERS = 16


class PlusPlusState(Protocol):
    """A k-means++ seeding under way."""

    first: int

    def add_seeds(self, count: int) -> Array:
        """The rows of the next seeds: `count`, or fewer if no row is left to draw."""


class Problem(ABC, Generic[AnyPartition]):
    """All that seeding, Lloyd and refinement know of the rows, wherever those are.

    Only O(kd) numbers and samples cross this line, as NumPy arrays. What not every back end can offer is
    behind `resident` and `dataset`.
    """

    metric: Geometry
    trim: float = 0
    #: The threads for work in this process.
    team: Team
    count: int
    width: int
    #: The largest absolute value, and the columns' mean variance whatever the rows' weights.
    max_abs: float
    variance: float
    #: For the methods that read rows one by one: the rows themselves, if this process holds them.
    dataset: Dataset | None = None

    @property
    def resident(self) -> "ResidentProblem | None":
        """This problem, if a pass over its rows is quick enough for k-means++ and refinement."""
        return None

    @abstractmethod
    def partition(self, centers: Array, passes: int) -> AnyPartition:
        """A new partition, for about this many calls of `assign`."""

    @abstractmethod
    def take(self, rows: Array) -> Array:
        """Some rows, dense."""

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """As `draw_sample`."""

    @abstractmethod
    def candidates(self, rng: np.random.Generator) -> Candidates:
        """Begin a k-means|| seeding."""

    @property
    def is_squared_euclidean(self) -> bool:
        """Whether the prepared rows' costs are, so that the screens apply."""
        return isinstance(self.metric.inner, Euclidean)

    def subset(self, rows: Array) -> Matrix:
        return Matrix(self.take(rows), self.team)

    def pad(self, rows: Array, k: int) -> Array:
        """Make up k rows where too few were worth drawing, from rows of positive weight only."""
        return np.resize(rows, k)

    def random_rows(self, k: int, rng: np.random.Generator) -> Array:
        """k rows, drawn by weight without replacement."""
        return self.pad(self.draw(k, rng)[0], k)

    def batches(self, rng: np.random.Generator) -> "Batches":
        return Batches(self, rng)

    def draw_around(self, centers: Array, size: int, rng: np.random.Generator) -> tuple[Matrix, Array | None]:
        """About `size` weighted rows that stand for all. Those far from these centres are favoured."""
        partition = self.partition(centers, 1)
        stats = partition.assign(centers)
        rows, weights = partition.draw(centers, Importance.for_summary(stats.weights, stats.sse, size), rng)
        return Matrix(rows, self.team), weights

    def affordable_summary(self, rows: int) -> int:
        """How many of these rows this process has the memory to fit."""
        return rows

    def cheapest_merges(self, centers: Array, weights: Array) -> tuple[Array, Array]:
        """For each cluster, the near one whose merging with it loses least by Ward's rule, and that loss."""
        metric, points, every = self.metric.inner, Matrix(centers, self.team), np.arange(len(centers))
        others, gaps = metric.nearest_few(points, points, min(len(centers), MERGE_PARTNERS))
        own = weights[:, None]
        losses = gaps**metric.power * (own * weights[others] / np.maximum(own + weights[others], 1e-300))
        losses[others == every[:, None]] = np.inf
        best = losses.argmin(axis=1)
        return others[every, best], losses[every, best]


class ResidentProblem(Problem[AnyResidentPartition]):
    """Rows that lie beside the processor that works on them, so that hundreds of passes are affordable."""

    @property
    def resident(self) -> "ResidentProblem":
        return self

    @abstractmethod
    def plusplus(self, rng: np.random.Generator, trials: int) -> PlusPlusState:
        """Begin a k-means++ seeding."""

    def seed_rows(self, seeds: Array, k: int) -> Array:
        """k rows for `take`, from what a `PlusPlusState` drew."""
        return self.pad(seeds, k)

    @property
    def operations(self) -> float:
        """Roughly how many it takes to compare all rows with one centre."""
        return self.count * self.width


class Batches:
    """Draws mini-batches, whose rows have a mean weight of 1."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        #: The weight of all rows, as far as the latest batch tells.
        self.total_weight: float = problem.count

    def draw(self, size: int) -> tuple[Matrix, Array | None]:
        rows, weights = self._problem.draw(size, self._rng)
        if weights is not None:
            self.total_weight, weights = float(weights.sum()), weights / weights.mean()
        return self._problem.subset(rows), weights
