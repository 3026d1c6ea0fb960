"""Mini-batch k-means (Sculley, 2010): each centre is the running mean of the rows that it has drawn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.moments import Moments, as_tally, combine, measure
from kentroid.engine.data.partition import refills
from kentroid.engine.data.units import Units
from kentroid.engine.far_groups import serve_far_groups
from kentroid.engine.fit import Plan, fit, mean_costs
from kentroid.engine.lloyd import State, lloyd_steps, start_from
from kentroid.engine.numbering import number_clusters, one_center_a_direction
from kentroid.engine.problem import BaseProblem, Outcome, Problem
from kentroid.engine.refine import swaps
from kentroid.engine.result import Progress
from kentroid.kernels.jit import Array, pieces

#: Late batches hardly move the centres, so this share of those so far is labelled at once, up to this size.
GROWTH, MOST_VALUES_AT_ONCE = 0.5, 1 << 22
#: Once a round would hold this share of the rows, a step on all of them, with its bounds, costs no more.
LLOYD_SHARE = 0.15
#: The share of the counts that outlasts a round: old rows were labelled by worse centres.
KEPT = 0.5
#: A round is an improvement if its mean cost is lower than the last one's by this share.
IMPROVEMENT = 2e-3
#: A lack of improvement is taken for noise until this share of the rows is drawn, within these a centre.
FEWEST_SHARE, FEWEST_ROWS_PER_CENTER = 0.3, (256, 8192)
#: The fit on the first sample is refined if that is quick, and the sample is this small a share.
REFINED_SHARE = 0.05
#: A step fills every empty cluster, but may empty others.
MOST_REFILLING_STEPS = 64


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
    callback: Callable[[Progress], object] | None = None


class Fitted(NamedTuple):
    centers: Array
    counts: Array
    mean_costs: Array
    steps: int
    outcome: Outcome


def weight_exponent(problem: BaseProblem, units: Units) -> int:
    """The power of two by which the user's weights were multiplied."""
    return units.costs - problem.metric.cost_exponent(units.values)


def _start(sample: Problem, units: Units, plan: Plan, rng: np.random.Generator) -> tuple[Array, Array]:
    """Centres, and the sample's rows at each: seeded and fitted there, or the best of those given."""
    if not plan.given:
        found = fit(sample.data.given, sample.data.given_weights, plan, rng)
        return found.centers, np.bincount(found.labels, sample.data.given_weights, plan.k).astype(float)
    best = min((start_from(sample, units.inward(each), 0) for each in plan.given), key=lambda s: s.tally.sse)
    return best.centers, best.tally.weights


def first_centers(
    problem: Problem, units: Units, plan: Plan, init_size: int, rng: np.random.Generator
) -> Array:
    return _start(_Sampler(problem, rng).draw(init_size), units, plan, rng)[0]


@dataclass
class _Course:
    """Counts the batches, and says when to stop."""

    schedule: Schedule
    #: The batches before which a lack of improvement is taken for noise.
    fewest: int
    sample: Problem
    #: Turns a mean cost into the user's total.
    total: Callable[[float], float]
    steps: int = 0
    stale: int = 0
    cost: float = np.inf
    over: bool = False

    def note(self, batches: int, cost: float, shifts: Array, centers: Array, noisy: bool) -> None:
        """`cost` is the mean over these batches."""
        schedule, self.steps = self.schedule, min(self.steps + batches, self.schedule.steps)
        self.stale, self.cost = 0 if cost < self.cost * (1 - IMPROVEMENT) else self.stale + batches, cost
        if schedule.callback:
            schedule.callback(Progress(0, "batch", self.steps, self.total(cost), 0, centers))
        tired = schedule.patience is not None and self.stale >= max(1, schedule.patience)
        still = schedule.tol > 0 and shifts.sum() <= schedule.tol * self.sample.variance
        self.over = (
            self.steps == schedule.steps or still or tired and (self.steps >= self.fewest or not noisy)
        )


def _on_all_rows(problem: BaseProblem, centers: Array, course: _Course) -> State:
    """Lloyd's steps, while the course lasts and then until every cluster has a row, if any can."""
    state, batches = (
        start_from(problem, centers, 0 if course.over else 8),
        problem.count // course.schedule.batch_size,
    )
    steps, course.cost = lloyd_steps(problem, state, 0), state.tally.sse / state.tally.weights.sum()
    while not course.over:
        shifts, state = state.tally.shifts, next(steps, state)
        course.note(batches, state.tally.sse / state.tally.weights.sum(), shifts, state.centers, noisy=False)
    for _ in range(MOST_REFILLING_STEPS):
        if state.tally.weights.all() or not (following := next(steps, None)):
            break
        state = following
    return state


def fit_in_batches(
    problem: BaseProblem, units: Units, plan: Plan, schedule: Schedule, rng: np.random.Generator
) -> Fitted:
    """`plan` is for the fit on a sample that gives the first centres."""
    sampler, size = _Sampler(problem, rng), schedule.batch_size
    sample = sampler.draw(schedule.init_size)
    if swaps.suits(sample.count, sample.width, plan.k) and sample.count < REFINED_SHARE * problem.count:
        plan = replace(plan, effort=1)
    centers, counts = _start(sample, units, plan, rng)
    counts = np.maximum(counts, 1)  # a sample that misses a given centre does not show it to be useless
    stored = len(sample.data.given.values) / sample.count + 1
    most = max(1, int(max(MOST_VALUES_AT_ONCE, 4 * centers.size) / stored) // size)
    fewest = int(np.clip(FEWEST_SHARE * problem.count / plan.k, *FEWEST_ROWS_PER_CENTER)) * plan.k // size
    course = _Course(schedule, fewest, sample, lambda cost: units.cost(cost * sampler.total))
    while not course.over:
        batches = max(1, int(GROWTH * (course.steps + sample.count / size)))
        if batches * size > LLOYD_SHARE * problem.count:
            break
        batch = sampler.draw(size * min(batches, most, schedule.steps - course.steps))
        centers, counts, _, found, shifts = learn(batch, centers, KEPT * counts, schedule.ratio)
        course.note(pieces(batch.count, size), found.costs.sum() / batch.count, shifts, centers, noisy=True)
    state = _on_all_rows(problem, centers, course)
    if schedule.ratio:
        state = serve_far_groups(problem, state, 0, rng)
    state = one_center_a_direction(problem, state)
    order = np.arange(plan.k) if plan.given else number_clusters(state)
    centers, tally = units.outward(state.centers[order]), state.tally
    counts = np.ldexp(tally.weights[order], -weight_exponent(problem, units))
    outcome = problem.outcome(state, order, centers, units)
    return Fitted(centers, counts, mean_costs(tally, problem.metric, units)[order], course.steps, outcome)
