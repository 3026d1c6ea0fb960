"""The course of a fit on prepared rows: seed and run Lloyd for each restart, then refine the best."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Generic

import numpy as np

from kentroid.engine.lloyd import lloyd_steps, start_from
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem, sample_of, with_rows
from kentroid.engine.partition import AnyPartition, ResidentPartition, State
from kentroid.engine.problem import Problem, ResidentProblem
from kentroid.engine.refine import refine
from kentroid.engine.result import Progress, Step
from kentroid.engine.sampling import Importance
from kentroid.engine.seeding import seed
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array
from kentroid.support.sizes import SIZES

#: A summary has this many rows for each centre, however little memory there is.
FEWEST_ROWS_PER_CENTER = 8


@dataclass(frozen=True)
class Plan:
    """A fit's options, with nothing left to decide."""

    k: int
    #: For each restart, a seeding's name or the centres to start from.
    starts: Sequence[str | Array]
    max_iter: int
    tol: float
    #: How hard to refine: 1 is the usual, 0 not at all.
    effort: float
    local_trials: int | None
    #: Called after each step; a true result ends the fit.
    callback: Callable[[Progress], object] | None


@dataclass
class Run(Generic[AnyPartition]):
    """One restart."""

    restart: int
    state: State[AnyPartition]
    initial_centers: Array
    history: list[Step] = field(default_factory=list)
    #: Whether the callback has ended the fit, in this restart or a later one.
    stopped: bool = False

    def follow(self, steps: Iterable[tuple[str, State[AnyPartition]]], plan: Plan, units: Units) -> None:
        for phase, state in steps:
            self.state = state
            number = self.history[-1].step + 1 if self.history and self.history[-1].phase == phase else 1
            self.history.append(Step(phase, number, units.cost(state.stats.sse), state.stats.moved))
            if plan.callback:
                progress = Progress(self.restart, *self.history[-1], units.restore(state.centers))
                self.stopped = bool(plan.callback(progress))
                if self.stopped:
                    return


def _lloyd(
    phase: str, problem: Problem[AnyPartition], state: State[AnyPartition], plan: Plan, cost_only: bool
) -> Iterator[tuple[str, State[AnyPartition]]]:
    steps = islice(lloyd_steps(problem, state, plan.tol, cost_only), plan.max_iter)
    return ((phase, each) for each in steps)


def _refine(
    problem: ResidentProblem,
    state: State[ResidentPartition],
    plan: Plan,
    rng: np.random.Generator,
) -> Iterator[tuple[str, State[ResidentPartition]]]:
    before = state.partition.copy_labels()
    for phase, state in refine(problem, state, plan.effort, rng):  # noqa: B020
        yield phase, state._replace(stats=state.stats._replace(moved=state.partition.moved_since(before)))
        before = state.partition.copy_labels()
    if state.stats.moved or state.stats.shifts.any():
        yield from _lloyd("finish", problem, state, plan, cost_only=False)


def _summary(problem: Problem, state: State, rng: np.random.Generator) -> MemoryProblem:
    """Weighted rows in memory on which centres near the state's cost about what they do on all."""
    partition, centers, stats = state
    k = len(centers)
    size = problem.affordable_summary(max(SIZES.summary_rows, SIZES.summary_rows_per_center * k))
    size = max(size, FEWEST_ROWS_PER_CENTER * k)
    if problem.count <= size:
        return sample_of(problem, size, rng)[0]
    rows, weights = partition.draw(centers, Importance.for_summary(stats.weights, stats.sse, size), rng)
    return with_rows(problem, Matrix(rows, problem.team), weights, k)


def _refined_on_summary(
    problem: Problem[AnyPartition], state: State[AnyPartition], plan: Plan, rng: np.random.Generator
) -> State[AnyPartition]:
    """Run Lloyd and refinement on a summary, where they cost no passes."""
    plan = replace(plan, starts=[state.centers], callback=None)
    centers = best_run(_summary(problem, state, rng), Units(), plan, rng).state.centers
    better = start_from(problem, centers, plan.max_iter)
    return better if better.stats.sse < state.stats.sse else state


def _best_restart(
    problem: Problem[AnyPartition], units: Units, plan: Plan, rng: np.random.Generator
) -> Run[AnyPartition]:
    best = None
    for restart, start in enumerate(plan.starts):
        if isinstance(start, str):
            state = seed(problem, start, plan.k, rng, plan.local_trials, plan.max_iter)
        else:
            state = start_from(problem, units.inward(start), plan.max_iter)
        run = Run(restart, state, state.centers)
        if plan.effort and not problem.resident:
            state = _refined_on_summary(problem, state, plan, rng)
        run.follow(_lloyd("lloyd", problem, state, plan, cost_only=plan.effort > 0), plan, units)
        if best is None or run.state.stats.sse < best.state.stats.sse * (1 - 1e-12):
            best = run
        if run.stopped:
            best.stopped = True
            break
        del run, state  # a partition takes memory for every row
    assert best is not None
    return best


def best_run(problem: Problem, units: Units, plan: Plan, rng: np.random.Generator) -> Run:
    """Resident rows are refined after the best restart; others on a summary, at the start of each."""
    if not (resident := problem.resident):
        return _best_restart(problem, units, plan, rng)
    best = _best_restart(resident, units, plan, rng)
    if plan.effort and not best.stopped:
        best.follow(_refine(resident, best.state, plan, rng), plan, units)
    return best
