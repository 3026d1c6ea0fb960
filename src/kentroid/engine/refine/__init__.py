"""Improve on the local optimum that Lloyd ends in. No step raises the cost."""

import math
from collections.abc import Iterator

import numpy as np

from kentroid.engine.lloyd import start_from
from kentroid.engine.memory.problem import in_memory
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.partition import AnyResidentPartition, State
from kentroid.engine.problem import ResidentProblem
from kentroid.engine.refine import one_column, swaps
from kentroid.engine.refine.breathing import breathe
from kentroid.engine.refine.hartigan import hartigan_moves
from kentroid.kernels.arrays import Array

#: Breathing gets this many operations (about one for each value compared), within these many steps.
BREATHING_OPERATIONS, FEWEST_STEPS, MOST_STEPS = 5e9, 15, 160
#: In larger clusters than this, single swaps settle too slowly to do the work alone.
ROWS_PER_CLUSTER_TO_BREATHE = 128
HARTIGAN_ROUNDS, HARTIGAN_TOL = 8, 1e-4
#: With more rows than this for each value of the centres, a row hardly moves a mean, so Lloyd does as well.
ROWS_PER_VALUE = 200


def _adopt(state: State[AnyResidentPartition], centers: Array) -> State[AnyResidentPartition]:
    """The state at other centres if it is better. Their own arithmetic is not trusted to say so."""
    partition = state.partition
    if np.isfinite(centers).all():
        stats = partition.jump(state.centers, centers)
        if stats.sse < state.stats.sse:
            return State(partition, centers, stats)
        partition.jump(centers, state.centers)
    return state


def _swapped(
    problem: ResidentProblem[AnyResidentPartition],
    state: State[AnyResidentPartition],
    effort: float,
    rng: np.random.Generator,
) -> Array:
    held = in_memory(problem, rng)  # it is small enough to fetch
    partition = state.partition if problem.dataset else start_from(held, state.centers, 0).partition
    return swaps.search_swaps(held.dataset, partition.copy_labels(), state.centers, effort, rng)


def refine(
    problem: ResidentProblem[AnyResidentPartition],
    state: State[AnyResidentPartition],
    effort: float,
    rng: np.random.Generator,
) -> Iterator[tuple[str, State[AnyResidentPartition]]]:
    """Yield each phase's name and the best state so far. Every row is with its nearest centre in each."""
    k, data = len(state.centers), problem.dataset
    count = data.matrix.count if data else problem.count
    if k == 1 or state.stats.sse == 0 or not state.stats.weights.all():
        return
    # Hartigan's rule is about the means of all rows.
    by_means = isinstance(problem.metric, Euclidean) and not problem.trim
    if by_means and data and one_column.suits(problem.width, k):
        yield (
            "cut",
            _adopt(state, one_column.best_centers(data, state.partition.copy_labels(), state.centers)),
        )
        return
    small = by_means and swaps.suits(count, problem.width, k)
    if not small or count > ROWS_PER_CLUSTER_TO_BREATHE * k:
        operations = problem.operations * (k + 16) + 100 * state.centers.size
        steps = effort * min(max(BREATHING_OPERATIONS / operations, FEWEST_STEPS), MOST_STEPS)
        for state in breathe(problem, state, steps, rng):  # noqa: B020
            yield "breathe", state
    if not by_means or not state.stats.weights.all():
        return
    if small:
        yield "swap", _adopt(state, _swapped(problem, state, effort, rng))
    elif data and problem.count < ROWS_PER_VALUE * state.centers.size:
        rounds, labels = math.ceil(effort * HARTIGAN_ROUNDS), state.partition.copy_labels()
        yield (
            "hartigan",
            _adopt(state, hartigan_moves(data, labels, state.stats, rounds, HARTIGAN_TOL / effort)),
        )
