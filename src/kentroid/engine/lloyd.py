"""Lloyd's algorithm."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kentroid.engine.data.ledger import Tally
from kentroid.engine.partition import AnyPartition, State
from kentroid.engine.problem import Problem
from kentroid.kernels.jit import Array

#: A run is abandoned once it would take over this many steps like the last to reach its target.
MOST_STEPS_TO_TARGET = 12


def start_from(problem: Problem[AnyPartition], centers: Array, steps: int) -> State[AnyPartition]:
    """Give each row to its nearest centre, ready for about this many steps."""
    centers = problem.metric.project(centers)
    partition = problem.partition(centers, steps + 1)
    return State(partition, centers, partition.assign(centers))


def rounding_of(centers: Array) -> float:
    """How far apart rounding may put two unit vectors of one direction: that of the type, or of the sums."""
    return max(4 * float(np.finfo(centers.dtype).eps), 1e-13)


def is_rounding(problem: Problem, tally: Tally) -> bool:
    """Whether the cost is no more than scaling the rows to unit length could have caused."""
    return problem.metric.unit and tally.sse <= rounding_of(tally.means) ** 2 * tally.weights.sum()


def lloyd_steps(
    problem: Problem, state: State[AnyPartition], tol: float, cost_only: bool = False
) -> Iterator[State[AnyPartition]]:
    """Yield the state after each step, until one changes no label or both of `tol`'s tests pass.

    The tests: the SSE fell by no more than `tol` of itself, and the centres' squared shifts add up to no
    more than `tol` times the columns' mean variance. With `cost_only`, the first is enough. The caller bounds
    the steps.
    """
    partition, centers, tally = state
    while True:
        cost_before = tally.sse
        has_converged = tally.moved == 0 and not tally.shifts.any()
        if np.count_nonzero(tally.weights) < len(centers):
            refilled = partition.fill_empty(centers, np.flatnonzero(tally.weights == 0))
            if refilled:
                tally, has_converged = refilled, False
        if has_converged:  # scikit-learn, too, counts the step that finds nothing to do
            yield State(partition, centers, tally)
            return
        centers, shifts, nonempty = tally.means, tally.shifts, np.count_nonzero(tally.weights)
        tally = partition.assign(centers, shifts)
        yield State(partition, centers, tally)
        if cost_before - tally.sse > tol * cost_before:
            continue
        if is_rounding(problem, tally):  # rows of one direction would change places for ever
            return
        if np.count_nonzero(tally.weights) < nonempty:
            continue
        if not shifts.any():
            return
        if tol and (cost_only or shifts.sum() <= tol * problem.variance):
            return


def descend_towards(
    problem: Problem[AnyPartition], centers: Array, steps: int, tol: float, target: float = np.inf
) -> tuple[State[AnyPartition], int]:
    """Like `descend`, but only while the SSE may reach `target`; and the steps that it took."""
    state, taken = start_from(problem, centers, steps), 0
    for following in islice(lloyd_steps(problem, state, tol, cost_only=True), steps):
        progress = state.tally.sse - following.tally.sse
        state, taken = following, taken + 1
        if state.tally.sse - target > MOST_STEPS_TO_TARGET * progress:
            break
    return state, taken


def descend(problem: Problem[AnyPartition], centers: Array, steps: int, tol: float) -> State[AnyPartition]:
    """Lloyd from some centres, until the SSE settles."""
    return descend_towards(problem, centers, steps, tol)[0]
