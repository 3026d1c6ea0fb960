"""Lloyd's algorithm."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kentroid.engine.data.running_sums import ClusterStats
from kentroid.engine.partition import AnyPartition, State
from kentroid.engine.problem import Problem
from kentroid.kernels.arrays import Array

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


def is_rounding(problem: Problem, stats: ClusterStats) -> bool:
    """Whether the cost is no more than scaling the rows to unit length could have caused."""
    return problem.metric.unit and stats.sse <= rounding_of(stats.means) ** 2 * stats.weights.sum()


def lloyd_steps(
    problem: Problem, state: State[AnyPartition], tol: float, cost_only: bool = False
) -> Iterator[State[AnyPartition]]:
    """Yield the state after each step, until one changes no label or both of `tol`'s tests pass.

    The tests: the SSE fell by no more than `tol` of itself, and the centres' squared shifts add up to no
    more than `tol` times the columns' mean variance. With `cost_only`, the first is enough. The caller bounds
    the steps.
    """
    partition, centers, stats = state
    while True:
        cost_before = stats.sse
        has_converged = stats.moved == 0 and not stats.shifts.any()
        if np.count_nonzero(stats.weights) < len(centers):
            refilled = partition.fill_empty(centers, np.flatnonzero(stats.weights == 0))
            if refilled:
                stats, has_converged = refilled, False
        if has_converged:  # scikit-learn, too, counts the step that finds nothing to do
            yield State(partition, centers, stats)
            return
        centers, shifts, nonempty = stats.means, stats.shifts, np.count_nonzero(stats.weights)
        stats = partition.assign(centers, shifts)
        yield State(partition, centers, stats)
        if cost_before - stats.sse > tol * cost_before:
            continue
        if is_rounding(problem, stats):  # rows of one direction would change places for ever
            return
        if np.count_nonzero(stats.weights) < nonempty:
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
        progress = state.stats.sse - following.stats.sse
        state, taken = following, taken + 1
        if state.stats.sse - target > MOST_STEPS_TO_TARGET * progress:
            break
    return state, taken


def descend(problem: Problem[AnyPartition], centers: Array, steps: int, tol: float) -> State[AnyPartition]:
    """Lloyd from some centres, until the SSE settles."""
    return descend_towards(problem, centers, steps, tol)[0]
