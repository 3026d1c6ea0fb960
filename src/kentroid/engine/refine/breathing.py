"""Move several centres at once: split the clusters of highest cost, then merge those whose loss costs least.

The idea is Fritzke's breathing k-means. Only O(kd) numbers and a few rows are needed, under any metric.
"""

from collections.abc import Iterator

import numpy as np

from kentroid.engine.lloyd import State, descend_towards
from kentroid.engine.problem import BaseProblem
from kentroid.kernels.jit import Array

#: Centres moved in a breath: at first at least DEPTH, and after failures no fewer than SHALLOWEST.
DEPTH, SHALLOWEST = 8, 4
#: A breath that saves this share of the cost has found a missed cluster, and is not charged for.
WINDFALL = 0.02
#: A merge this many times as costly as those it stands in for waits: the next round may offer a cheaper one.
DEAR = 2
#: The halves of a split start this share of the way towards and away from one of the cluster's far rows.
SPREAD = 0.4
INHALE_STEPS, INHALE_TOL, EXHALE_STEPS, EXHALE_TOL = 8, 1e-3, 50, 1e-4
#: Setting up a partition costs about this many steps.
SETUP_STEPS = 3


def split(problem: BaseProblem, state: State, depth: int, rng: np.random.Generator) -> Array:
    """The centres, with up to `depth` costly clusters cut in two. The second halves come last."""
    centers, costs, added = state.centers.copy(), state.tally.costs, []
    # The noise makes a try that follows a failed one pick other clusters.
    wanted = np.zeros(len(costs), bool)
    wanted[np.argsort(-costs * rng.lognormal(0, 0.4, len(costs)))[:depth]] = True
    for j, rows in state.partition.draw_members(wanted & (costs > 0), 8, rng):
        offsets = rows - centers[j].astype(np.float64)
        offset = SPREAD * offsets[np.abs(offsets).sum(axis=1).argmax()]
        added.append(centers[j] + offset)
        centers[j] = np.clip(centers[j] - offset, -problem.peak, problem.peak)
    return np.vstack([centers, *added]).astype(centers.dtype)


def _merge_pairs(problem: BaseProblem, state: State, centers: Array, weights: Array, most: int) -> list[int]:
    """Merge up to `most` cheap pairs in place, no cluster twice. Returns the clusters dropped."""
    partners, losses = problem.cheapest_merges(centers, weights)
    # Under trimming, a small cluster's rows can be disregarded instead.
    alone = np.zeros(len(centers), bool)
    if problem.trim:
        alone = weights * state.partition.ceiling < losses
        losses[alone] = weights[alone] * state.partition.ceiling
    used, order = np.zeros(len(centers), bool), np.argsort(losses)
    dropped: list[int] = []
    for j in order:
        other = partners[j]
        if len(dropped) == most or losses[j] > DEAR * losses[order[most - 1]]:
            break
        if not used[j] and not used[other]:
            used[j] = used[other] = True
            if weights[j] > 0 and not alone[j]:
                weights[other] += weights[j]
                share = weights[j] / weights[other]
                centers[other] = centers[other] * (1 - share) + centers[j] * share
            dropped.append(j)
    return dropped


def merge(problem: BaseProblem, state: State, k: int) -> Array:
    """k centres, by rounds of the merges that are cheapest by Ward's rule."""
    centers, weights = state.tally.means.copy(), state.tally.weights.copy()
    while len(centers) > k:
        dropped = _merge_pairs(problem, state, centers, weights, len(centers) - k)
        # The last centres take the places of those dropped, so that the others keep their numbers.
        kept = np.arange(len(centers) - len(dropped))
        kept[[j for j in dropped if j < len(kept)]] = np.setdiff1d(
            np.arange(len(kept), len(centers)), dropped
        )
        centers, weights = centers[kept], weights[kept]
    return centers


def breathe(problem: BaseProblem, state: State, steps: float, rng: np.random.Generator) -> Iterator[State]:
    """Yield the best state so far after each breath, for about this many Lloyd steps in all."""
    k = len(state.centers)
    depth, patience = min(max(DEPTH, k // 12), k - 1), max(2, int(steps // 50))
    while steps > 0 and patience and state.tally.sse > 0:
        centers = split(problem, state, depth, rng)
        inhaled, spent = descend_towards(problem, centers, INHALE_STEPS, INHALE_TOL)
        centers = merge(problem, inhaled, k)
        del inhaled
        exhaled, taken = descend_towards(problem, centers, EXHALE_STEPS, EXHALE_TOL, state.tally.sse)
        if exhaled.tally.sse > state.tally.sse * (1 - WINDFALL):
            steps -= spent + taken + 2 * SETUP_STEPS
        if exhaled.tally.sse > state.tally.sse * (1 - 10 * EXHALE_TOL):
            patience -= depth <= SHALLOWEST
            depth = min(depth, max(SHALLOWEST, depth * 2 // 3))
        if exhaled.tally.sse < state.tally.sse:
            state = exhaled
        del exhaled
        yield state
