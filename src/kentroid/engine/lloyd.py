"""Lloyd's algorithm."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kentroid.engine.data.ledger import Tally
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


def rounding_of(centers: Array) -> float:
    """How far apart rounding may put two unit vectors of one direction: that of the type, or of the sums."""
    return max(4 * float(np.finfo(centers.dtype).eps), 1e-13)


def is_rounding(problem: BaseProblem, tally: Tally) -> bool:
    """Whether the cost is no more than scaling the rows to unit length could have caused."""
    return problem.metric.unit and tally.sse <= rounding_of(tally.means) ** 2 * tally.weights.sum()


def lloyd_steps(problem: BaseProblem, state: State, tol: float, hasty: bool = False) -> Iterator[State]:
    """Yield the state after each step, until one changes no label or both of `tol`'s tests pass.

    The tests: the SSE fell by no more than `tol` of itself, and the centres' squared shifts add up to no
    more than `tol` times the columns' mean variance. A `hasty` run stops on the first alone.
    The caller bounds the steps.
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
        if before - tally.sse > tol * before:
            continue
        if is_rounding(problem, tally):  # rows of one direction would change places for ever
            return
        if np.count_nonzero(tally.weights) < live:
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
