"""A whole fit: seed, run Lloyd, keep the best restart, and number its clusters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from kentroid.data.dataset import Dataset
from kentroid.data.matrix import Matrix, safe_exponent
from kentroid.data.partition import Partition, mean_variance
from kentroid.kernels.jit import Array
from kentroid.lloyd import State, lloyd_steps
from kentroid.result import Clustering, Progress, Step
from kentroid.seeding.plusplus import plusplus_rows
from kentroid.seeding.uniform import random_rows
from kentroid.validation import first_not_finite

SEEDINGS = ("k-means++", "random")


@dataclass(frozen=True)
class Plan:
    k: int
    #: For each restart, a seeding's name or the centres to start from.
    starts: Sequence[str | Array]
    max_iter: int
    tol: float
    trials: int | None = None
    #: Called after each step; a true result ends the fit.
    callback: Callable[[Progress], object] | None = None


class Units(NamedTuple):
    """Powers of two by which extreme values and weights are multiplied, so that their sums fit float64."""

    values: int
    weights: int

    def centers(self, centers: Array) -> Array:
        return np.ldexp(centers, -self.values) if self.values else centers

    def sse(self, sse: float) -> float:
        if not any(self):
            return sse
        with np.errstate(over="ignore"):
            return float(np.ldexp(sse, -2 * self.values - self.weights))


def prepare(matrix: Matrix, weights: Array | None, k: int, reach: float = 0) -> tuple[Dataset, Units]:
    """Check the values and lay them out. `reach` is the largest value of any centre that the user gave."""
    weight_exponent = 0
    if weights is not None:
        weight_exponent = 1 - math.frexp(weights.max())[1]
        weights = np.ldexp(weights, weight_exponent)
    data = Dataset(matrix, weights, k)
    peak = data.matrix.peak()  # merged rows are quicker to check
    if math.isnan(peak):
        raise first_not_finite(matrix)
    units = Units(safe_exponent(max(peak, reach)), weight_exponent)
    return Dataset(matrix.scaled(units.values), weights, k) if units.values else data, units


class _Run(NamedTuple):
    partition: Partition
    state: State
    start: Array
    history: list[Step]


def _seed(data: Dataset, name: str, plan: Plan, rng: np.random.Generator) -> Array:
    if name == "random":
        return data.given.take(random_rows(data, plan.k, rng))
    return data.given.take(plusplus_rows(data, plan.k, rng, plan.trials))


def _number_by_weight(partition: Partition, state: State) -> tuple[State, Array]:
    """Rank the clusters by falling weight. Ties of distance follow the ranks, and so can change them."""
    order = np.arange(len(state.centers))
    for _ in range(len(order)):
        by_weight = order[np.argsort(-state.tally.weights[order], kind="stable")]
        if (by_weight == order).all():
            break
        order = by_weight
        state = State(
            state.centers, partition.assign(state.centers, ranks=np.argsort(order).astype(np.int32))
        )
    return state, order


def _conclude(run: _Run, units: Units, renumber: bool) -> Clustering:
    data, state, order = run.partition.data, run.state, np.arange(len(run.start))
    labels = run.partition.labels
    if renumber:
        state, order = _number_by_weight(run.partition, state)
        labels = np.argsort(order).astype(np.int32).take(labels)
    return Clustering(
        centers=units.centers(state.centers[order]),
        labels=data.in_given_order(labels),
        sse=units.sse(run.state.tally.sse),
        sizes=np.bincount(labels, data.repeats, len(order)).astype(np.int64),
        weights=state.tally.weights[order],
        initial_centers=units.centers(run.start[order]),
        history=tuple(run.history),
    )


def fit(matrix: Matrix, weights: Array | None, plan: Plan, rng: np.random.Generator) -> Clustering:
    given = [start for start in plan.starts if not isinstance(start, str)]
    data, units = prepare(
        matrix, weights, plan.k, max((Matrix(start, matrix.team).peak() for start in given), default=0)
    )
    variance = cache(partial(mean_variance, data))
    best, stopped = None, False
    for restart, start in enumerate(plan.starts):
        centers = (
            _seed(data, start, plan, rng)
            if isinstance(start, str)
            else Units(-units.values, 0).centers(start)
        )
        partition = Partition(data, centers, plan.max_iter + 1)
        state, history = State(centers, partition.assign(centers)), []
        for state in islice(lloyd_steps(partition, state, plan.tol, variance), plan.max_iter):  # noqa: B020
            history.append(Step("lloyd", len(history) + 1, units.sse(state.tally.sse), state.tally.moved))
            if plan.callback and plan.callback(
                Progress(restart, *history[-1], units.centers(state.centers.copy()))
            ):
                stopped = True
                break
        if best is None or state.tally.sse < best.state.tally.sse * (1 - 1e-12):
            best = _Run(partition, state, centers, history)
        if stopped:
            break
    assert best is not None
    return _conclude(best, units, renumber=not given)
