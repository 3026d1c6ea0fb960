"""Lloyd's algorithm."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kentroid.engine.problem import BaseProblem
from kentroid.engine.problem import State as State
from kentroid.kernels.jit import Array

#: A run with a target is dropped once it is this many steps' progress from it.
HOPE = 12


def start_from(problem: BaseProblem, centers: Array, steps: int) -> State:
    """Give each row to its nearest centre, ready for about this many steps."""
    centers = problem.metric.project(centers)
    partition = problem.partition(centers, steps + 1)
    return State(partition, centers, partition.assign(centers))


def lloyd_steps(problem: BaseProblem, state: State, tol: float, hasty: bool = False) -> Iterator[State]:
    """Yield the state after each step, until one changes no label or both of `tol`'s tests pass.

    The tests: the SSE fell by no more than `tol` of itself, and the centres' squared shifts add up to no
    more than `tol` times the columns' mean variance. A `hasty` run stops on the first alone.
    """
    partition, centers, tally = state
    while True:
        before, settled = tally.sse, tally.moved == 0 and not tally.shifts.any()
        if np.count_nonzero(tally.weights) < len(centers):
            filled = partition.fill_empty(centers, np.flatnonzero(tally.weights == 0))
            tally, settled = filled or tally, settled and not filled
        if settled:  # scikit-learn, too, counts the step that finds nothing to do
            yield State(partition, centers, tally)
            return
        centers, shifts, live = tally.means, tally.shifts, np.count_nonzero(tally.weights)
        tally = partition.assign(centers, shifts)
        yield State(partition, centers, tally)
        if before - tally.sse > tol * before or np.count_nonzero(tally.weights) < live:
            continue
        if not shifts.any() or tol and (hasty or shifts.sum() <= tol * problem.variance):
            return


def descend_towards(
    problem: BaseProblem, centers: Array, steps: int, tol: float, target: float = np.inf
) -> tuple[State, int]:
    """A hasty run from some centres, while its SSE may reach `target`; and the steps that it took."""
    state, taken = start_from(problem, centers, steps), 0
    for following in islice(lloyd_steps(problem, state, tol, hasty=True), steps):
        progress, state, taken = state.tally.sse - following.tally.sse, following, taken + 1
        if state.tally.sse - target > HOPE * progress:
            break
    return state, taken


def descend(problem: BaseProblem, centers: Array, steps: int, tol: float) -> State:
    """A hasty run from some centres."""
    return descend_towards(problem, centers, steps, tol)[0]
