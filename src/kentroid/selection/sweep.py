"""Good clusterings for every k, each grown from the last."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.lloyd import descend, descend_towards, is_rounding
from kentroid.engine.memory.partition import MemoryPartition
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.numbering import one_center_a_direction
from kentroid.engine.partition import State
from kentroid.engine.refine import refine
from kentroid.engine.refine.breathing import shrink, split
from kentroid.engine.seeding import seed
from kentroid.kernels.arrays import Array

STEPS, TOL = 30, 5e-4
#: Solutions get a little refinement up to this k, and from there at every few.
ALWAYS_REFINED, EVERY, EFFORT = 7, 4, 0.15


class Solution(NamedTuple):
    centers: Array
    #: For the given rows; -1 where trimmed.
    labels: Array
    #: Each cluster's.
    weights: Array
    cost: float


def _refined(
    problem: MemoryProblem, state: State[MemoryPartition], effort: float, rng: np.random.Generator
) -> State[MemoryPartition]:
    for _, state in refine(problem, state, effort, rng):  # noqa: B007, B020
        pass
    return state


def solve(
    problem: MemoryProblem, k: int, rng: np.random.Generator, effort: float = 0.5
) -> State[MemoryPartition]:
    """A refined clustering from scratch."""
    start = seed(problem, "k-means++", k, rng, None, 0).centers
    return _refined(problem, descend(problem, start, 100, 1e-4), effort, rng)


def _solution(state: State[MemoryPartition]) -> Solution:
    labels = state.partition.data.in_given_order(state.partition.counted).copy()
    return Solution(state.centers, labels, state.stats.weights, state.stats.sse)


def sweep(problem: MemoryProblem, low: int, high: int, rng: np.random.Generator) -> dict[int, Solution]:
    """Solutions from `low` clusters to `high`, or until each distinct row (or direction) has a centre.

    On the way up, a cluster is split at each step. On the way back down two are merged, which mends the
    solutions that an early split led astray.
    """
    state = solve(problem, low, rng)
    solutions, tallies = {low: _solution(state)}, {low: state.stats}
    for k in range(low + 1, high + 1):
        if state.stats.sse == 0:
            break
        finer = one_center_a_direction(problem, descend(problem, split(problem, state, 1, rng), STEPS, TOL))
        if is_rounding(problem, state.stats) and not finer.stats.weights.all():
            solutions[k - 1] = solutions[k - 1]._replace(cost=0)
            break
        state = finer
        if k % max(EVERY, high // 10) == 0 or k <= ALWAYS_REFINED or k == high:
            state = _refined(problem, state, EFFORT, rng)
        solutions[k], tallies[k] = _solution(state), state.stats
    for k in range(max(solutions) - 1, max(low, 2) - 1, -1):
        state, _ = descend_towards(problem, shrink(problem, state, k), STEPS, TOL, solutions[k].cost)
        if state.stats.sse < solutions[k].cost:
            solutions[k] = _solution(state)
        else:  # a merge reads no labels
            state = state._replace(stats=tallies[k])
    return solutions
