"""A whole fit: seed, run Lloyd, refine the best restart, and number its clusters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from kentroid.data.matrix import Matrix
from kentroid.data.units import Units
from kentroid.kernels.jit import Array
from kentroid.lloyd import State, lloyd_steps, start_from
from kentroid.metrics.base import Geometry
from kentroid.problem import Problem, pose
from kentroid.refine import refine
from kentroid.result import Clustering, Progress, Step
from kentroid.seeding import seed


@dataclass(frozen=True)
class Plan:
    k: int
    #: For each restart, a seeding's name or the centres to start from.
    starts: Sequence[str | Array]
    max_iter: int
    tol: float
    metric: Geometry
    trim: float = 0
    #: How hard to refine: 1 is the usual, 0 not at all.
    effort: float = 0
    trials: int | None = None
    #: Called after each step; a true result ends the fit.
    callback: Callable[[Progress], object] | None = None


@dataclass
class _Run:
    restart: int
    state: State
    start: Array
    history: list[Step] = field(default_factory=list)
    stopped: bool = False

    def follow(self, steps: Iterable[tuple[str, State]], plan: Plan, units: Units) -> None:
        for phase, self.state in steps:
            number = self.history[-1].step + 1 if self.history and self.history[-1].phase == phase else 1
            self.history.append(Step(phase, number, units.cost(self.state.tally.sse), self.state.tally.moved))
            if plan.callback:
                centers = units.outward(self.state.centers.copy())
                self.stopped = bool(plan.callback(Progress(self.restart, *self.history[-1], centers)))
                if self.stopped:
                    return


def _lloyd(
    phase: str, problem: Problem, state: State, plan: Plan, hasty: bool
) -> Iterator[tuple[str, State]]:
    return ((phase, each) for each in islice(lloyd_steps(problem, state, plan.tol, hasty), plan.max_iter))


def _refine(
    problem: Problem, state: State, plan: Plan, rng: np.random.Generator
) -> Iterator[tuple[str, State]]:
    before = state.partition.labels.copy()
    for phase, state in refine(problem, state, plan.effort, rng):  # noqa: B020
        labels = state.partition.labels
        yield (
            phase,
            state._replace(
                tally=state.tally._replace(moved=int(problem.data.repeats[labels != before].sum()))
            ),
        )
        before[:] = labels
    if state.tally.moved or state.tally.shifts.any():
        yield from _lloyd("finish", problem, state, plan, hasty=False)


def _number_by_weight(state: State) -> Array:
    """Rank the clusters by falling weight. Ties of distance follow the ranks, and so can change them."""
    partition, centers, tally = state
    order = np.arange(len(centers))
    for _ in range(len(order)):
        by_weight = order[np.argsort(-partition.total_weights(tally)[order], kind="stable")]
        if (by_weight == order).all():
            break
        order = by_weight
        tally = partition.assign(centers, ranks=np.argsort(order).astype(np.int32))
    return order


def _conclude(
    run: _Run, matrix: Matrix, weights: Array | None, metric: Geometry, units: Units, renumber: bool
) -> Clustering:
    (partition, centers, tally), data = run.state, run.state.partition.data
    order = _number_by_weight(run.state) if renumber else np.arange(len(centers))
    labels = np.argsort(order).astype(np.int32).take(partition.labels) if renumber else partition.labels
    sizes = np.bincount(labels, data.repeats, len(order))
    live = sizes if data.given_weights is None else np.bincount(labels, data.weights)
    labels, final = data.in_given_order(labels), units.outward(centers[order])
    # Rows were rounded when they were prepared, or centres now, on their way back to subnormal numbers.
    rounded = units.values > 0 and (units.inward(final) != centers[order]).any()
    if (rounded or metric.blur) and len(
        doubtful := partition.close_calls(np.inf if rounded else metric.blur)
    ):
        labels[doubtful] = metric.labels(matrix.subset(doubtful), final)
        sizes = np.bincount(labels, minlength=len(order))
    # The rows' rounding shows in a cost only if they lie very near their centres.
    remeasure = rounded or tally.sse < 100 * metric.blur * tally.weights.sum()
    return Clustering(
        centers=final,
        labels=labels,
        sse=metric.cost(matrix, final, weights)
        if remeasure
        else units.cost(partition.total_cost(centers, tally)),
        sizes=sizes.astype(np.int64),
        live=int(np.count_nonzero(live)),
        initial_centers=units.outward(run.start[order]),
        history=tuple(run.history),
    )


def fit(matrix: Matrix, weights: Array | None, plan: Plan, rng: np.random.Generator) -> Clustering:
    given = [start for start in plan.starts if not isinstance(start, str)]
    reach = max((Matrix(start, matrix.team).peak() for start in given), default=0)
    problem, units = pose(matrix, weights, plan.k, plan.metric, plan.trim, reach)
    best = None
    for restart, start in enumerate(plan.starts):
        if isinstance(start, str):
            state = seed(problem, start, plan.k, rng, plan.trials, plan.max_iter)
        else:
            state = start_from(problem, units.inward(start), plan.max_iter)
        run = _Run(restart, state, state.centers)
        run.follow(_lloyd("lloyd", problem, state, plan, hasty=plan.effort > 0), plan, units)
        if best is None or run.state.tally.sse < best.state.tally.sse * (1 - 1e-12):
            best = run
        if stopped := run.stopped:
            break
        del run, state
    assert best is not None
    if plan.effort and not stopped:
        best.follow(_refine(problem, best.state, plan, rng), plan, units)
    return _conclude(best, matrix, weights, plan.metric, units, renumber=not given)
