"""What the drivers ask of a problem, answered by passes over blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kentroid.engine.data.importance import Importance
from kentroid.engine.data.ledger import Tally
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.moments import Moments, as_tally
from kentroid.engine.data.partition import BasePartition, refills
from kentroid.engine.data.units import Units
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.problem import BaseProblem, Outcome, Problem, State, draw_sample
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team
from kentroid.sources import passes
from kentroid.sources.blocks import SPAN, Blocks, Combine, PerBlock, Result
from kentroid.sources.memory import FIT_BYTES_PER_ROW, FIT_COPIES

#: A summary has this many rows for each centre, and no fewer than SUMMARY_ROWS, if memory allows.
SUMMARY_ROWS_PER_CENTER, SUMMARY_ROWS, FEWEST_ROWS_PER_CENTER = 512, 1 << 16, 8


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 62))


@dataclass
class BlockProblem(BaseProblem):
    blocks: Blocks
    #: `Blocks.reduce`, or a checkpoint that stands before it.
    reduce: Callable[[PerBlock, Combine, str], Result]
    name: str
    count: int
    width: int
    dtype: np.dtype
    metric: Geometry
    team: Team
    peak: float
    #: The user's weights, and the prepared rows and weights.
    given_weights: PerBlock | None
    rows: PerBlock
    weights: PerBlock | None
    prepare: Callable[[Array], Array]
    #: Refuses to hold this many rows at once, if they would pass the memory limit.
    admit_rows: Callable[[int], None]
    #: The bytes that a fit on the summary may take.
    room: int
    passes_are_dear = True

    @cached_property
    def variance(self) -> float:  # type: ignore[override]
        squares = self.reduce(PerBlock(passes.scatter, self.rows), passes.add_scatters, "measuring spread")[2]
        return float(squares) / (self.count * self.width)

    def partition(self, centers: Array, passes: int) -> "BlockPartition":
        return BlockPartition(self)

    def take(self, rows: Array) -> Array:
        self.admit_rows(len(rows))
        return self.prepare(self.blocks.take(rows))

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        if self.weights is None:
            return draw_sample(self.count, None, size, rng)
        race = PerBlock(passes.race, self.weights, SPAN, size + 1, _seed(rng))
        keys, rows, weights = self.reduce(race, partial(passes.join_highest, size + 1), "sampling")
        if len(rows) <= size:
            return rows, weights
        # Dividing by its chance of beating the first row left out keeps sums unbiased.
        drawn = np.arange(len(rows)) != keys.argmin()
        return rows[drawn], weights[drawn] / -np.expm1(-weights[drawn] / keys.min())

    def coverage(self, rng: np.random.Generator) -> "BlockCoverage":
        return BlockCoverage(self, rng)

    def summary(self, state: State, rng: np.random.Generator) -> Problem:
        partition, centers, tally = state
        k, row_bytes = len(centers), FIT_COPIES * self.width * self.dtype.itemsize + FIT_BYTES_PER_ROW
        size = min(max(SUMMARY_ROWS, SUMMARY_ROWS_PER_CENTER * k), self.room // row_bytes)
        size = max(size, FEWEST_ROWS_PER_CENTER * k)
        if self.count <= size:
            return self.sample(size, rng)[0]
        rows, weights = partition.draw(centers, Importance.for_summary(tally.weights, tally.sse, size), rng)
        return self.on(Matrix(rows, self.team), weights, k)

    def outcome(self, state: State, order: Array, centers: Array, units: Units) -> Outcome:
        rows, sse = self.blocks.rows, units.cost(state.tally.sse)
        if self.rows is rows:
            labels = PerBlock(passes.renumber, state.partition.labels, np.argsort(order).astype(np.int32))
        else:  # preparing rounded the rows, so the last word goes to the user's own
            labels = PerBlock(
                passes.on_rows, self.metric.labels, rows, SPAN, self.name, centers, kept=np.int32
            )
            if units.values or state.tally.sse < 100 * self.metric.blur * state.tally.weights.sum():
                arguments = rows, self.given_weights, SPAN, self.name, self.metric, centers
                sse = float(self.reduce(PerBlock(passes.total_cost, *arguments), passes.add, "measuring")[0])
        members = PerBlock(passes.count_members, labels, self.weights, len(order))
        sizes, weighted = self.reduce(members, passes.add, "counting")
        return Outcome(self.blocks.collect(labels, np.int32), sizes, int(np.count_nonzero(weighted)), sse)


class BlockPartition(BasePartition):
    def __init__(self, problem: BlockProblem) -> None:
        self._problem = problem
        self.labels: PerBlock | None = None
        self._means: Array | None = None

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> Tally:
        return self._tally(PerBlock(passes.label, self._problem.rows, centers, ranks, kept=np.int32), centers)

    def _tally(self, labels: PerBlock, centers: Array) -> Tally:
        problem = self._problem
        each = PerBlock(passes.tally, problem.rows, problem.weights, labels, self.labels, centers)
        means, weights, costs, (moved, changed) = problem.reduce(each, passes.add_tallies, "assigning")
        # Sums are taken around the centres, so the same rows would give a mean with other last digits.
        self.labels, self._means = labels, means if changed or self._means is None else self._means
        return as_tally(Moments(self._means, weights, costs), centers, problem.metric.unit, int(moved))

    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Array, Array]:
        problem, arguments = self._problem, (self.labels, SPAN, centers, *importance, _seed(rng))
        drawn = PerBlock(passes.draw_summary, problem.rows, problem.weights, *arguments)
        rows, weights = problem.reduce(drawn, passes.join, "summarising")
        return rows, weights

    def fill_empty(self, centers: Array, empty: Array) -> Tally | None:
        problem, k = self._problem, len(centers)
        # Each cluster may withhold one distinct row.
        labelled, count = (problem.rows, problem.weights, self.labels), len(empty) + k
        each = PerBlock(passes.far_rows, *labelled, SPAN, centers, count)
        far = passes.FarRows(*problem.reduce(each, partial(passes.join_far_rows, count), "finding far rows"))
        if not len(far.costs):
            return None
        members = PerBlock(passes.count_members, self.labels, problem.weights, k)
        # A far row and its copies count as one row.
        sizes = problem.reduce(members, passes.add, "counting")[1] - np.bincount(
            far.labels, far.copies - 1, k
        )
        moves = list(
            refills(far.costs.copy(), far.labels, sizes, empty, far.places.take, lambda rows: rows[:1])
        )
        if not moves:
            return None
        points, clusters = (
            far.points[[rows[0] for rows, _ in moves]],
            np.array([j for _, j in moves], np.int32),
        )
        return self._tally(PerBlock(passes.refill, *labelled, points, clusters, kept=np.int32), centers)


class BlockCoverage:
    def __init__(self, problem: BlockProblem, rng: np.random.Generator) -> None:
        self._problem, self._rng, self._served = problem, rng, np.empty(0)
        self._covered: PerBlock | None = None
        first = problem.draw(1, rng)[0]
        self.first = int(first[0])
        self.add(first)

    def draw(self, expected: float) -> Array | None:
        if not self._cost:
            return None
        arguments = self._covered, self._problem.weights, SPAN, self._cost / expected, _seed(self._rng)
        return self._problem.reduce(PerBlock(passes.draw_by_cost, *arguments), passes.join, "seeding")[0]

    def add(self, rows: Array) -> None:
        problem, known = self._problem, len(self._served)
        self._covered = PerBlock(
            passes.cover, problem.rows, self._covered, problem.take(rows), known, kept=passes.COVER
        )
        served = PerBlock(passes.served, self._covered, problem.weights, known + len(rows))
        self._served, self._cost = problem.reduce(served, passes.add, "seeding")

    def served(self) -> Array:
        return self._served
