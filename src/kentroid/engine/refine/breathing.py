"""Move several centres at once: split the clusters of highest cost, then merge those whose loss costs least.

The idea is Fritzke's breathing k-means. Far groups, which a split would pass by, get a centre of their own.
Only O(kd) numbers and a few rows are needed, under any metric.
"""

from collections.abc import Iterator

import numpy as np

from kentroid.engine.far_groups import find_far_groups, merge_losses
from kentroid.engine.lloyd import descend_towards
from kentroid.engine.merging import merge
from kentroid.engine.partition import AnyResidentPartition, ResidentPartition, State
from kentroid.engine.problem import Problem
from kentroid.kernels.arrays import Array

#: Centres moved in a breath: at first at least DEPTH, and after failures no fewer than LEAST_DEPTH.
DEPTH, LEAST_DEPTH = 8, 4
#: A breath that saves this share of the cost has found a missed cluster. Up to k such are not charged for.
LARGE_GAIN = 0.02
#: Lloyd's steps win back much of what a merge loses, so a far group is tried if it saves this share of that.
MERGE_DISCOUNT = 1 / 3
#: The halves of a split start this share of the way towards and away from one of the cluster's far rows.
SPREAD = 0.4
SPLIT_STEPS, SPLIT_TOL, MERGED_STEPS, MERGED_TOL = 8, 1e-3, 50, 1e-4
#: Setting up a partition costs about this many steps.
SETUP_STEPS = 3


def split(problem: Problem, state: State[ResidentPartition], depth: int, rng: np.random.Generator) -> Array:
    """The centres, with up to `depth` costly clusters cut in two. The second halves come last."""
    centers, costs, added = state.centers.copy(), state.stats.costs, []
    # The noise makes a try that follows a failed one pick other clusters.
    wanted = np.zeros(len(costs), bool)
    wanted[np.argsort(-costs * rng.lognormal(0, 0.4, len(costs)))[:depth]] = True
    for j, rows in state.partition.draw_members(wanted & (costs > 0), 8, rng):
        offsets = rows - centers[j].astype(np.float64)
        offset = SPREAD * offsets[np.abs(offsets).sum(axis=1).argmax()]
        added.append(centers[j] + offset)
        centers[j] = np.clip(centers[j] - offset, -problem.max_abs, problem.max_abs)
    return np.vstack([centers, *added]).astype(centers.dtype)


def shrink(problem: Problem, state: State, k: int) -> Array:
    """k centres in place of the state's."""
    return merge(problem, state.stats.means, state.stats.weights, state.partition.trim_threshold, k)


def breathe(
    problem: Problem[AnyResidentPartition],
    state: State[AnyResidentPartition],
    steps: float,
    rng: np.random.Generator,
) -> Iterator[State[AnyResidentPartition]]:
    """Yield the best state so far after each breath, for about this many Lloyd steps in all."""
    k = len(state.centers)
    depth, patience = min(max(DEPTH, k // 12), k - 1), max(2, int(steps // 50))
    free_breaths, searched_at = k, np.inf
    while steps > 0 and patience and state.stats.sse > 0:
        centers = split(problem, state, depth, rng)
        if state.stats.sse < searched_at * (1 - LARGE_GAIN):  # a smaller group shows as the other costs fall
            prices, searched_at = MERGE_DISCOUNT * merge_losses(problem, state)[:depth], state.stats.sse
            centers = np.vstack([centers, find_far_groups(problem, state, prices, rng).centers])
        grown, spent = descend_towards(problem, centers, SPLIT_STEPS, SPLIT_TOL)
        centers = shrink(problem, grown, k)
        del grown
        shrunk, taken = descend_towards(problem, centers, MERGED_STEPS, MERGED_TOL, state.stats.sse)
        if free_breaths and shrunk.stats.sse <= state.stats.sse * (1 - LARGE_GAIN):
            free_breaths -= 1
        else:
            steps -= spent + taken + 2 * SETUP_STEPS
        if shrunk.stats.sse > state.stats.sse * (1 - 10 * MERGED_TOL):
            if depth <= LEAST_DEPTH:
                patience -= 1
            depth = min(depth, max(LEAST_DEPTH, depth * 2 // 3))
        if shrunk.stats.sse < state.stats.sse:
            state = shrunk
        del shrunk
        yield state
