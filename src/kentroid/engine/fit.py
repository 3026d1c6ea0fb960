"""A whole fit: seed, run Lloyd, refine the best restart, and number its clusters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from kentroid.engine.data.ledger import Tally
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.moments import Moments
from kentroid.engine.data.units import Units
from kentroid.engine.lloyd import State, lloyd_steps, start_from
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.numbering import number_clusters, one_center_a_direction
from kentroid.engine.problem import BaseProblem, pose
from kentroid.engine.refine import refine
from kentroid.engine.result import Clustering, Progress, Step
from kentroid.engine.seeding import seed
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team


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

    @property
    def given(self) -> list[Array]:
        return [start for start in self.starts if not isinstance(start, str)]

    def reach(self, team: Team) -> float:
        """The largest value in any given start."""
        return max((Matrix(start, team).peak() for start in self.given), default=0)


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
                centers = units.restore(self.state.centers)
                self.stopped = bool(plan.callback(Progress(self.restart, *self.history[-1], centers)))
                if self.stopped:
                    return


def _lloyd(
    phase: str, problem: BaseProblem, state: State, plan: Plan, hasty: bool
) -> Iterator[tuple[str, State]]:
    return ((phase, each) for each in islice(lloyd_steps(problem, state, plan.tol, hasty), plan.max_iter))


def _refine(
    problem: BaseProblem, state: State, plan: Plan, rng: np.random.Generator
) -> Iterator[tuple[str, State]]:
    before = state.partition.snapshot()
    for phase, state in refine(problem, state, plan.effort, rng):  # noqa: B020
        yield phase, state._replace(tally=state.tally._replace(moved=state.partition.moved_since(before)))
        before = state.partition.snapshot()
    if state.tally.moved or state.tally.shifts.any():
        yield from _lloyd("finish", problem, state, plan, hasty=False)


def _from_summary(problem: BaseProblem, state: State, plan: Plan, rng: np.random.Generator) -> State:
    """Run Lloyd and refinement on a summary, where they cost no passes."""
    plan = replace(plan, starts=[state.centers], callback=None)
    centers = _search(problem.summary(state, rng), Units(), plan, rng).state.centers
    better = start_from(problem, centers, plan.max_iter)
    return better if better.tally.sse < state.tally.sse else state


def _search(problem: BaseProblem, units: Units, plan: Plan, rng: np.random.Generator) -> _Run:
    best = None
    for restart, start in enumerate(plan.starts):
        if isinstance(start, str):
            state = seed(problem, start, plan.k, rng, plan.trials, plan.max_iter)
        else:
            state = start_from(problem, units.inward(start), plan.max_iter)
        run = _Run(restart, state, state.centers)
        if plan.effort and problem.passes_are_dear:
            state = _from_summary(problem, state, plan, rng)
        run.follow(_lloyd("lloyd", problem, state, plan, hasty=plan.effort > 0), plan, units)
        if best is None or run.state.tally.sse < best.state.tally.sse * (1 - 1e-12):
            best = run
        if stopped := run.stopped:
            break
        del run, state
    assert best is not None
    if plan.effort and not stopped and not problem.passes_are_dear:
        best.follow(_refine(problem, best.state, plan, rng), plan, units)
    return best


def mean_costs(tally: Tally | Moments, metric: Geometry, units: Units) -> Array:
    """Each cluster's weighted mean cost in the user's units."""
    means = tally.costs / np.where(tally.weights > 0, tally.weights, np.inf)
    return Units(metric.cost_exponent(units.values)).outward(means)


def solve(problem: BaseProblem, units: Units, plan: Plan, rng: np.random.Generator) -> Clustering:
    """A whole fit, wherever the rows are."""
    run = _search(problem, units, plan, rng)
    run.state = one_center_a_direction(problem, run.state)
    order = np.arange(plan.k) if plan.given else number_clusters(run.state)
    centers = units.restore(run.state.centers[order])
    return Clustering(
        centers=centers,
        mean_costs=mean_costs(run.state.tally, plan.metric, units)[order],
        initial_centers=units.restore(run.start[order]),
        history=tuple(run.history),
        **problem.outcome(run.state, order, centers, units)._asdict(),
    )


def fit(matrix: Matrix, weights: Array | None, plan: Plan, rng: np.random.Generator) -> Clustering:
    """A whole fit of rows in memory."""
    held, columns = plan.metric.narrowed(matrix, plan.given)
    problem, units = pose(held, weights, plan.k, plan.metric, plan.trim, plan.reach(matrix.team))
    problem.original = matrix, weights
    return solve(problem, units._replace(columns=columns), plan, rng)
