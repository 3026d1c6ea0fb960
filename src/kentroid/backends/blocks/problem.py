"""What the drivers ask of a problem, answered by passes over blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kentroid.backends.blocks import passes
from kentroid.backends.blocks.budget import FIT_BYTES_PER_ROW, FIT_COPIES
from kentroid.backends.blocks.per_block import SPAN, Blocks, Combine, PerBlock, Result
from kentroid.engine.candidates import NEAREST, Candidates, candidate_totals
from kentroid.engine.data.moments import Moments, as_stats
from kentroid.engine.data.running_sums import ClusterStats
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.partition import Labelling, Partition, refills
from kentroid.engine.problem import Problem
from kentroid.engine.sampling import Importance, draw_sample
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 62))


@dataclass
class BlockProblem(Problem["BlockPartition"]):
    blocks: Blocks
    #: `Blocks.reduce`, or a checkpoint that stands before it.
    reduce: Callable[[PerBlock, Combine, str], Result]
    name: str
    count: int
    width: int
    dtype: np.dtype
    metric: Geometry
    team: Team
    max_abs: float
    #: The user's weights, and the prepared rows and weights.
    given_weights: PerBlock | None
    rows: PerBlock
    weights: PerBlock | None
    prepare: Callable[[Array], Array]
    #: Refuses to hold this many rows at once, if they would pass the memory limit.
    require_room_for_rows: Callable[[int], None]
    #: The bytes that a fit on the summary may take.
    summary_bytes: int

    @cached_property
    def variance(self) -> float:  # type: ignore[override]
        squares = self.reduce(PerBlock(passes.scatter, self.rows), passes.add_scatters, "measuring spread")[2]
        return float(squares) / (self.count * self.width)

    def partition(self, centers: Array, passes: int) -> "BlockPartition":
        return BlockPartition(self)

    def take(self, rows: Array) -> Array:
        self.require_room_for_rows(len(rows))
        return self.prepare(self.blocks.take(rows))

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        if self.weights is None:
            return draw_sample(self.count, None, size, rng)
        reservoir = PerBlock(passes.weighted_reservoir, self.weights, SPAN, size + 1, _seed(rng))
        keys, rows, weights = self.reduce(reservoir, partial(passes.join_highest, size + 1), "sampling")
        if len(rows) <= size:
            return rows, weights
        # Dividing by its chance of beating the first row left out keeps sums unbiased.
        drawn = np.arange(len(rows)) != keys.argmin()
        chances = -np.expm1(-weights[drawn] / keys.min())
        return rows[drawn], weights[drawn] / chances

    def candidates(self, rng: np.random.Generator) -> "BlockCandidates":
        return BlockCandidates(self, rng)

    def affordable_summary(self, rows: int) -> int:
        row_bytes = FIT_COPIES * self.width * self.dtype.itemsize + FIT_BYTES_PER_ROW
        return min(rows, self.summary_bytes // row_bytes)


class BlockPartition(Partition):
    def __init__(self, problem: BlockProblem) -> None:
        self._problem = problem
        self.labels: PerBlock | None = None
        self._means: Array | None = None

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> ClusterStats:
        return self._stats(PerBlock(passes.label, self._problem.rows, centers, ranks, kept=np.int32), centers)

    def _stats(self, labels: PerBlock, centers: Array) -> ClusterStats:
        problem = self._problem
        each = PerBlock(passes.stats, problem.rows, problem.weights, labels, self.labels, centers)
        means, weights, costs, (moved, changed) = problem.reduce(each, passes.add_stats, "assigning")
        self.labels = labels
        # Sums are taken around the centres, so the same rows would give a mean with other last digits.
        if changed or self._means is None:
            self._means = means
        return as_stats(Moments(self._means, weights, costs), centers, problem.metric.unit, int(moved))

    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Array, Array]:
        problem = self._problem
        arguments = self.labels, SPAN, centers, *importance, _seed(rng)
        drawn = PerBlock(passes.draw_summary, problem.rows, problem.weights, *arguments)
        rows, weights = problem.reduce(drawn, passes.join, "summarising")
        return rows, weights

    def fill_empty(self, centers: Array, empty: Array) -> ClusterStats | None:
        problem, k = self._problem, len(centers)
        labelled = problem.rows, problem.weights, self.labels
        count = len(empty) + k  # each cluster may withhold one distinct row
        each = PerBlock(passes.far_rows, *labelled, SPAN, centers, count)
        far = passes.FarRows(*problem.reduce(each, partial(passes.join_far_rows, count), "finding far rows"))
        if not len(far.costs):
            return None
        members = PerBlock(passes.count_members, self.labels, problem.weights, k)
        _, weighted_sizes = problem.reduce(members, passes.add, "counting")
        # A far row and its copies count as one row.
        sizes = weighted_sizes - np.bincount(far.labels, far.copies - 1, k)
        moves = list(
            refills(far.costs.copy(), far.labels, sizes, empty, far.places.take, lambda rows: rows[:1])
        )
        if not moves:
            return None
        points = far.points[[rows[0] for rows, _ in moves]]
        clusters = np.array([j for _, j in moves], np.int32)
        return self._stats(PerBlock(passes.refill, *labelled, points, clusters, kept=np.int32), centers)

    def finish(self, centers: Array, stats: ClusterStats, order: Array, units: Units) -> Labelling:
        problem = self._problem
        rows, metric = problem.blocks.rows, problem.metric
        centers = units.restore(centers[order])
        sse = units.cost(stats.sse)
        if problem.rows is rows:
            labels = PerBlock(passes.renumber, self.labels, np.argsort(order).astype(np.int32))
        else:  # preparing rounded the rows, so the last word goes to the user's own
            labels = PerBlock(passes.on_rows, metric.labels, rows, SPAN, problem.name, centers, kept=np.int32)
            if units.values or metric.rounding_shows(stats):
                costs = PerBlock(
                    passes.total_cost, rows, problem.given_weights, SPAN, problem.name, metric, centers
                )
                sse = float(problem.reduce(costs, passes.add, "measuring")[0])
        members = PerBlock(passes.count_members, labels, problem.weights, len(order))
        sizes, weighted = problem.reduce(members, passes.add, "counting")
        return Labelling(
            problem.blocks.collect(labels, np.int32), sizes, int(np.count_nonzero(weighted)), sse
        )


class BlockCandidates(Candidates):
    def __init__(self, problem: BlockProblem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        self._weights = np.empty(0)
        self._nearest: PerBlock | None = None
        super().__init__(problem.draw(1, rng)[0])

    def _measure(self, rows: Array) -> float:
        problem, known = self._problem, len(self.rows)
        arguments = problem.rows, self._nearest, problem.take(rows), known
        self._nearest = PerBlock(passes.nearest_candidates, *arguments, kept=NEAREST)
        totals = PerBlock(candidate_totals, self._nearest, problem.weights, known + len(rows))
        self._weights, cost = problem.reduce(totals, passes.add, "seeding")
        return cost

    def _draw(self, quantum: float) -> Array:
        arguments = self._nearest, self._problem.weights, SPAN, quantum, _seed(self._rng)
        return self._problem.reduce(PerBlock(passes.draw_candidates, *arguments), passes.join, "seeding")[0]

    def weights(self) -> Array:
        return self._weights
