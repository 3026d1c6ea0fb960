"""What a fit minimises: prepared rows, a metric, and the share of rows to disregard."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from kentroid.engine.data.coverage import HeldCoverage
from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.importance import Importance
from kentroid.engine.data.ledger import Tally, by_cluster, mean_variance
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.partition import BasePartition, Partition
from kentroid.engine.data.potential import start_potential
from kentroid.engine.data.units import Units
from kentroid.engine.metrics.base import Geometry, weighted_sum
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team

MERGE_PARTNERS = 16


class State(NamedTuple):
    """Centres, and the rows' partition among them. Only the newest state of a partition has its labels."""

    #: The kind of `BasePartition` that the problem makes.
    partition: Any
    centers: Array
    tally: Tally


class Outcome(NamedTuple):
    """The user's rows at the final centres."""

    #: Kept where the rows are.
    labels: Any
    #: Rows in each cluster, and how many clusters have any weight.
    sizes: Array
    live: int
    sse: float


class Seeds(Protocol):
    """A k-means++ seeding under way."""

    first: int

    def add_seeds(self, count: int) -> Array:
        """The rows of the next seeds: `count`, or fewer if no row is left to draw."""


class Coverage(Protocol):
    """A k-means|| seeding under way: each row's cost at the nearest candidate so far."""

    #: The first candidate, drawn by weight alone and already added.
    first: int

    def draw(self, expected: float) -> Array | None:
        """About this many rows, with chances weight * cost; None if no row has a chance."""

    def add(self, rows: Array) -> None:
        """Make these rows candidates."""

    def served(self) -> Array:
        """The weight of the rows that are nearest to each candidate."""


def draw_sample(
    count: int, weights: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array | None]:
    """At most `size` of `count` rows in rising order, and the weights with which they stand for all."""
    if weights is None:
        return np.sort(rng.choice(count, size, replace=False)) if count > size else np.arange(count), None
    rows = np.flatnonzero(weights)
    if len(rows) <= size:
        return rows, weights[rows]
    # Priority sampling (Duffield, Lund and Thorup): heavy rows are in, and sums stay unbiased.
    priorities = weights[rows] / (1 - rng.random(len(rows)))
    ranked = np.argpartition(-priorities, size)
    rows = np.sort(rows[ranked[:size]])
    return rows, np.maximum(weights[rows], priorities[ranked[size]])


class BaseProblem(ABC):
    """All that seeding, Lloyd and refinement know of the rows, wherever those are.

    Only O(kd) numbers and samples cross this line, as NumPy arrays.
    """

    metric: Geometry
    trim: float = 0
    #: The threads for work in this process.
    team: Team
    count: int
    width: int
    #: The largest absolute value, and the columns' mean variance whatever the rows' weights.
    peak: float
    variance: float
    #: How many times as quick as in memory a pass is.
    speed: float = 1
    #: Whether a pass costs so much that seeding and refinement should take as few as they can.
    passes_are_dear = False

    @abstractmethod
    def partition(self, centers: Array, passes: int) -> BasePartition:
        """A new partition, for about this many calls of `assign`."""

    @abstractmethod
    def take(self, rows: Array) -> Array:
        """Some rows, dense."""

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """As `draw_sample`."""

    @abstractmethod
    def coverage(self, rng: np.random.Generator) -> Coverage: ...

    @abstractmethod
    def outcome(self, state: State, order: Array, centers: Array, units: Units) -> Outcome:
        """End a fit. `centers` are the state's, in this order and in the user's units."""

    def potential(self, rng: np.random.Generator, trials: int) -> Seeds:
        raise NotImplementedError("where passes are dear, k-means|| takes the place of k-means++")

    def summary(self, state: State, rng: np.random.Generator) -> "Problem":
        """Weighted rows in memory on which centres near the state's cost about what they do here."""
        raise NotImplementedError("only a problem whose passes are dear has a summary")

    @property
    def is_squared_euclidean(self) -> bool:
        """Whether the prepared rows' costs are, so that the screens apply."""
        return isinstance(self.metric.inner, Euclidean)

    @property
    def operations(self) -> float:
        """Roughly how many it takes to compare all rows with one centre."""
        return self.count * self.width / self.speed

    def subset(self, rows: Array) -> Matrix:
        return Matrix(self.take(rows), self.team)

    def seed_rows(self, seeds: Array, k: int) -> Array:
        """k rows for `take`, from what a potential drew."""
        return self.pad(seeds, k)

    def pad(self, rows: Array, k: int) -> Array:
        """Make up k rows where too few were worth drawing, from rows of positive weight only."""
        return np.resize(rows, k)

    def on(self, matrix: Matrix, weights: Array | None, k: int = 0) -> "Problem":
        """The same problem on other prepared rows, in memory."""
        return Problem(Dataset(matrix, weights, k * self.is_squared_euclidean), self.metric, self.trim)

    def sample(self, size: int, rng: np.random.Generator) -> tuple["Problem", Array]:
        """A problem on at most `size` of the rows that stands for this one, and those rows."""
        rows, weights = self.draw(size, rng)
        return self.on(self.subset(rows), weights), rows

    def draw_around(self, centers: Array, size: int, rng: np.random.Generator) -> tuple[Matrix, Array | None]:
        """About `size` weighted rows that stand for all. Those far from these centres are favoured."""
        partition = self.partition(centers, 1)
        tally = partition.assign(centers)
        rows, weights = partition.draw(centers, Importance.for_summary(tally.weights, tally.sse, size), rng)
        return Matrix(rows, self.team), weights

    def cheapest_merges(self, centers: Array, weights: Array) -> tuple[Array, Array]:
        """For each cluster, the near one whose merging with it loses least by Ward's rule, and that loss."""
        metric, points, every = self.metric.inner, Matrix(centers, self.team), np.arange(len(centers))
        others, gaps = metric.nearest_few(points, points, min(len(centers), MERGE_PARTNERS))
        own = weights[:, None]
        losses = gaps**metric.power * (own * weights[others] / np.maximum(own + weights[others], 1e-300))
        losses[others == every[:, None]] = np.inf
        best = losses.argmin(axis=1)
        return others[every, best], losses[every, best]


@dataclass
class Problem(BaseProblem):
    """A problem on rows in this process's memory."""

    data: Dataset
    metric: Geometry
    trim: float = 0
    #: The user's rows and weights, before they were prepared.
    original: tuple[Matrix, Array | None] | None = None

    def __post_init__(self) -> None:
        self.team, self.count, self.width = self.data.team, self.data.given.count, self.data.given.width

    @cached_property
    def peak(self) -> float:  # type: ignore[override]
        return self.data.peak

    @cached_property
    def variance(self) -> float:  # type: ignore[override]
        return mean_variance(self.data) * self.width / (self.original[0] if self.original else self).width

    @property
    def operations(self) -> float:
        return len(self.data.matrix.values) * (16 if self.data.matrix.is_sparse else 1)

    def partition(self, centers: Array, passes: int) -> Partition:
        return Partition(self.data, self.metric, centers, passes, self.trim)

    def take(self, rows: Array) -> Array:
        return self.data.given.take(rows)

    def subset(self, rows: Array) -> Matrix:
        return self.data.given.subset(rows)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        return draw_sample(self.count, self.data.given_weights, size, rng)

    def draw_around(self, centers: Array, size: int, rng: np.random.Generator) -> tuple[Matrix, Array | None]:
        # A partition would apply the metric's rule for a centre to all rows, and a user's rule may be slow.
        matrix, weights = self.data.matrix, self.data.weights
        labels, costs = self.metric.inner.nearest(matrix, centers)
        totals = by_cluster(labels, weights, len(centers)), weighted_sum(costs, weights)
        rates = Importance.for_summary(*totals, size).rates(labels, costs)
        rows, masses = draw_sample(matrix.count, weights * rates, size, rng)
        return matrix.subset(rows), masses / rates[rows]

    def potential(self, rng: np.random.Generator, trials: int) -> Seeds:
        return start_potential(self.data, rng, trials)

    def coverage(self, rng: np.random.Generator) -> Coverage:
        return HeldCoverage(self.data, self.metric.inner.nearest, rng)

    def seed_rows(self, seeds: Array, k: int) -> Array:
        return self.pad(self.data.given_rows(seeds).astype(np.intp), k)

    def pad(self, rows: Array, k: int) -> Array:
        if len(rows) == k:
            return rows
        weights = self.data.given_weights
        usable = np.arange(self.count) if weights is None else np.flatnonzero(weights)
        return np.resize(np.r_[rows, np.setdiff1d(usable[:k], rows)], k)

    def outcome(self, state: State, order: Array, centers: Array, units: Units) -> Outcome:
        (partition, inner, tally), data, metric, k = state, self.data, self.metric, len(order)
        matrix, weights = self.original or (data.given, data.given_weights)
        labels = partition.labels
        if (order[1:] < order[:-1]).any():
            labels = np.argsort(order).astype(np.int32).take(labels)
        sizes = np.bincount(labels, data.repeats, k)
        live = sizes if data.given_weights is None else np.bincount(labels, data.weights)
        labels = data.in_given_order(labels)
        # Rows were rounded when they were prepared, or centres now, on their way back to subnormal numbers.
        rounded = units.values > 0 and (units.inward(centers) != inner[order]).any()
        if (rounded or metric.blur) and len(
            doubtful := partition.close_calls(np.inf if rounded else metric.blur)
        ):
            labels[doubtful] = metric.labels(matrix.subset(doubtful), centers)
            sizes = np.bincount(labels, minlength=k)
        # The rows' rounding shows in a cost only if they lie very near their centres.
        if rounded or tally.sse < 100 * metric.blur * tally.weights.sum():
            sse = metric.cost(matrix, centers, weights)
        else:
            sse = units.cost(partition.total_cost(inner, tally))
        return Outcome(labels, sizes.astype(np.int64), int(np.count_nonzero(live)), sse)


def pose(
    matrix: Matrix, weights: Array | None, k: int, metric: Geometry, trim: float = 0, reach: float = 0
) -> tuple[Problem, Units]:
    # Trimming counts rows one by one, so they cannot be merged.
    data, units = metric.prepare(matrix, weights, 0 if trim else k, reach)
    return Problem(data, metric, trim, (matrix, weights)), units
