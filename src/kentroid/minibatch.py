"""Mini-batch k-means (Sculley, 2010): each centre is the running mean of the rows that it has drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kentroid.data.matrix import Matrix
from kentroid.data.moments import Moments, as_tally, combine, measure
from kentroid.data.partition import refills
from kentroid.data.units import Units
from kentroid.fit import Plan, mean_costs, solve
from kentroid.kernels.jit import Array
from kentroid.lloyd import State, lloyd_steps, start_from
from kentroid.problem import BaseProblem, Outcome, Problem
from kentroid.result import Progress

#: Late batches hardly move the centres, so this share of those so far is labelled at once, up to this size.
GROWTH, MOST_VALUES_AT_ONCE = 0.5, 1 << 22
#: The share of the counts that outlasts a round: old rows were labelled by worse centres.
KEPT = 0.5
#: A round is an improvement if its mean cost is lower than the last one's by this share.
IMPROVEMENT = 1e-3
#: A fit does not stop for lack of improvement before it has drawn this many rows for each centre.
FEWEST_ROWS_PER_CENTER = 256


class Learned(NamedTuple):
    centers: Array
    #: The weight behind each centre.
    counts: Array
    #: The batch's labels and moments at the centres before, and the squared distance that each then went.
    labels: Array
    moments: Moments
    shifts: Array


def _relocate(batch: Problem, centers: Array, counts: Array, labels: Array, starved: Array) -> list[int]:
    """Relabel far rows for those starved clusters that are worth less than such a row. Returns them."""
    data, metric = batch.data, batch.metric.inner
    costs = metric.own_costs(data.matrix, centers, labels) * (data.weights > 0)
    if len(used := starved[counts[starved] > 0]):
        gaps = metric.costs_between(Matrix(centers[used], data.team), centers)
        gaps[np.arange(len(used)), used] = np.inf
        worth_keeping = counts[used] * gaps.min(axis=1) > (costs * data.weights).max()
        starved = np.setdiff1d(starved, used[worth_keeping])
    sizes, moved = np.bincount(labels[data.weights > 0], minlength=len(centers)) + (counts > 0), []
    for rows, cluster in refills(costs, labels, sizes, starved, data.given_rows, data.matrix.copies_among):
        labels[rows] = cluster
        moved.append(cluster)
    return moved


def learn(batch: Problem, centers: Array, counts: Array, ratio: float) -> Learned:
    """Move the centres towards a batch. One that it misses is starved at `ratio` of the highest count."""
    matrix, weights, unit = batch.data.matrix, batch.data.given_weights, batch.metric.unit
    labels = batch.metric.inner.labels(matrix, centers)
    found = used = measure(matrix, weights, labels, centers)
    if len(starved := np.flatnonzero((found.weights == 0) & (counts <= ratio * counts.max()))):
        changed, counts = labels.copy(), counts.copy()
        if moved := _relocate(batch, centers, counts, changed, starved):
            counts[moved], used = 0, measure(matrix, weights, changed, centers)
    merged = combine(Moments(centers, counts, 0 * counts), used)
    tally, counts = as_tally(merged, centers, unit, 0), merged.weights
    if unit:  # the sum of the rows is this long
        counts = counts * np.sqrt(np.einsum("ij,ij->i", merged.means, merged.means))
    return Learned(tally.means, counts, labels, found, tally.shifts)


class _Sampler:
    """Draws batches whose rows have a mean weight of 1."""

    def __init__(self, problem: BaseProblem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        weights = problem.data.given_weights if isinstance(problem, Problem) else None
        #: The weight of all rows; outside memory, as the latest batch suggests.
        self.total = problem.count if weights is None else float(weights.sum())
        self._weights = None if weights is None or weights.min() == weights.max() else weights
        self._running = None if self._weights is None else np.cumsum(self._weights)

    def draw(self, size: int) -> Problem:
        problem, weights = self._problem, None
        if not isinstance(problem, Problem):
            rows, weights = problem.draw(size, self._rng)
            self.total = problem.count if weights is None else float(weights.sum())
        elif size >= problem.count:
            weights = None if self._weights is None else self._weights / self._weights.mean()
            return problem.on(problem.data.given, weights)
        else:  # one row from each of `size` equal shares of the weight
            places = (np.arange(size) + self._rng.random(size)) * ((1 - 1e-15) / size)
            if self._running is None:
                rows = (places * problem.count).astype(np.intp)
            else:
                rows = np.searchsorted(self._running, places * self._running[-1], "right")
        return problem.on(problem.subset(rows), None if weights is None else weights / weights.mean())


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    #: The most batches, and how many in a row may bring no improvement.
    steps: int
    patience: int | None
    #: Stop once the centres' squared shifts add up to no more than this share of the columns' mean variance.
    tol: float
    init_size: int
    ratio: float
    #: Whether to end with a pass over all rows.
    labelled: bool
    callback: Callable[[Progress], object] | None = None


class Fitted(NamedTuple):
    centers: Array
    counts: Array
    mean_costs: Array
    steps: int
    #: Without labels, it is estimated from a sample.
    outcome: Outcome


def weight_exponent(problem: BaseProblem, units: Units) -> int:
    """The power of two by which the user's weights were multiplied."""
    return units.costs - problem.metric.cost_exponent(units.values)


def _start(sample: Problem, units: Units, plan: Plan, rng: np.random.Generator) -> tuple[Array, Array]:
    """Centres, and the sample's rows at each: seeded and fitted there, or the best of those given."""
    if not plan.given:
        found = solve(sample, Units(), plan, rng)
        return found.centers, np.bincount(found.labels, sample.data.given_weights, plan.k).astype(float)
    best = min((start_from(sample, units.inward(each), 0) for each in plan.given), key=lambda s: s.tally.sse)
    return best.centers, best.tally.weights


def first_centers(
    problem: Problem, units: Units, plan: Plan, init_size: int, rng: np.random.Generator
) -> Array:
    return _start(_Sampler(problem, rng).draw(init_size), units, plan, rng)[0]


def _with_all_clusters(problem: BaseProblem, centers: Array) -> State:
    """The state at the centres, after as many Lloyd steps as give every cluster a row, if any can."""
    state = start_from(problem, centers, 0)
    steps = lloyd_steps(problem, state, 0)
    while not state.tally.weights.all() and (following := next(steps, None)):
        state = following
    return state


def fit_in_batches(
    problem: BaseProblem, units: Units, plan: Plan, schedule: Schedule, rng: np.random.Generator
) -> Fitted:
    """`plan` is for the fit on a sample that gives the first centres."""
    sampler, k, count = _Sampler(problem, rng), plan.k, problem.count
    sample = sampler.draw(schedule.init_size)
    centers, counts = _start(sample, units, plan, rng)
    # A sample that misses a given centre does not show it to be useless.
    counts, size = np.maximum(counts, 1), schedule.batch_size
    stored = len(sample.data.given.values) / sample.count + 1
    most = max(1, int(min(count, max(MOST_VALUES_AT_ONCE, 4 * centers.size) / stored)) // size)
    steps, stale, cost = 0, 0, np.inf
    while steps < schedule.steps:
        batches = min(max(1, int(GROWTH * (steps + sample.count / size))), most, schedule.steps - steps)
        batch = sampler.draw(count if (batches + 1) * size > count else batches * size)
        learned = learn(batch, centers, counts * KEPT * (1 - batch.count / count), schedule.ratio)
        centers, counts, steps = learned.centers, learned.counts, steps + batches
        before, cost = cost, float(learned.moments.costs.sum()) / batch.count
        stale = 0 if cost < before * (1 - IMPROVEMENT) else stale + batches
        if schedule.callback:
            schedule.callback(
                Progress(0, "batch", steps, units.cost(cost * sampler.total), batch.count, centers)
            )
        enough = steps * size >= min(FEWEST_ROWS_PER_CENTER * k, 3 * count)
        if schedule.patience is not None and stale >= max(1, schedule.patience) and enough:
            break
        if schedule.tol and learned.shifts.sum() <= schedule.tol * sample.variance:
            break
    return _conclude(problem, units, centers, steps, None if schedule.labelled else sampler)


def _conclude(
    problem: BaseProblem, units: Units, centers: Array, steps: int, sampler: _Sampler | None
) -> Fitted:
    """With a sampler, no pass is made if a sample shows that every cluster has rows."""
    k, tally = len(centers), None
    if sampler:
        sample = sampler.draw(max(4096, 16 * k))
        tally, scale = start_from(sample, centers, 0).tally, sampler.total / sample.count
        sizes = np.ceil(tally.weights * problem.count / sample.count).astype(np.int64)
        outcome = Outcome(None, sizes, k, units.cost(tally.sse * scale))
    if tally is None or not tally.weights.all():
        state = _with_all_clusters(problem, centers)
        centers, tally, scale = state.centers, state.tally, 1
        outcome = problem.outcome(state, np.arange(k), units.outward(centers), units)
    counts = np.ldexp(tally.weights * scale, -weight_exponent(problem, units))
    return Fitted(units.outward(centers), counts, mean_costs(tally, problem.metric, units), steps, outcome)
