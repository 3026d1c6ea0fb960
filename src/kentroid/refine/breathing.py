"""Move several centres at once: split the clusters of highest cost, then merge those whose loss costs least.

The idea is Fritzke's breathing k-means. Only O(kd) numbers and a few rows are needed, under any metric.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kentroid.data.matrix import Matrix
from kentroid.data.partition import members
from kentroid.kernels.jit import Array
from kentroid.lloyd import State, lloyd_steps, start_from
from kentroid.problem import Problem

#: Centres moved in a breath: at first at least DEPTH, and after failures no fewer than SHALLOWEST.
DEPTH, SHALLOWEST = 8, 4
#: A breath that saves this share of the cost has found a missed cluster, and is not charged for.
WINDFALL = 0.02
#: The halves of a split start this share of the way towards and away from one of the cluster's far rows.
SPREAD = 0.4
INHALE_STEPS, INHALE_TOL, EXHALE_TOL = 8, 1e-3, 1e-4
#: A breath is dropped once it is this many steps' progress from breaking even.
HOPE = 12
#: Setting up a partition costs about this many steps.
SETUP_STEPS = 3


def _split(problem: Problem, state: State, depth: int, rng: np.random.Generator) -> Array:
    """The centres, with up to `depth` more."""
    data, centers, costs = problem.data, state.centers.copy(), state.tally.costs
    # The noise makes a breath that follows a failed one try other clusters.
    wanted = np.zeros(len(costs), bool)
    wanted[np.argsort(-costs * rng.lognormal(0, 0.4, len(costs)))[:depth]] = True
    added = []
    for j, rows in members(np.where(data.weights > 0, state.partition.counted, -1), wanted & (costs > 0)):
        rows = rng.choice(rows, 8)
        offsets = data.matrix.take(rows) - centers[j].astype(np.float64)
        offset = SPREAD * offsets[np.abs(offsets).sum(axis=1).argmax()]
        added.append(centers[j] + offset)
        centers[j] = np.clip(centers[j] - offset, -data.peak, data.peak)
    return np.vstack([centers, *added]).astype(centers.dtype)


def _merge(problem: Problem, state: State, k: int) -> Array:
    """k centres: the cheapest pairs by Ward's rule are merged, and no cluster takes part twice."""
    centers, weights, metric = state.tally.means.copy(), state.tally.weights, problem.metric.inner
    partners, losses = np.empty(len(centers), np.intp), np.empty(len(centers))
    for rows, chunk in Matrix(centers, problem.data.team).chunks(8 * len(centers)):
        own = weights[rows, None]
        pairs = metric.costs_between(chunk, centers) * (own * weights / np.maximum(own + weights, 1e-300))
        np.fill_diagonal(pairs[:, rows], np.inf)
        partners[rows], losses[rows] = pairs.argmin(axis=1), pairs.min(axis=1)
    # Under trimming, a small cluster's rows can be disregarded instead.
    alone = np.zeros(len(centers), bool)
    if trimmer := state.partition.trimmer:
        alone = weights * trimmer.ceiling < losses
        losses[alone] = weights[alone] * trimmer.ceiling
    used = np.zeros(len(centers), bool)
    dropped: list[int] = []
    for j in np.argsort(losses):
        other = partners[j]
        if len(dropped) < len(centers) - k and not used[j] and not used[other]:
            used[j] = used[other] = True
            if weights[j] > 0 and not alone[j]:
                share = weights[j] / (weights[j] + weights[other])
                centers[other] = centers[other] * (1 - share) + centers[j] * share
            dropped.append(j)
    spare = [j for j in np.argsort(losses) if j not in dropped]
    dropped += spare[: len(centers) - k - len(dropped)]
    # The new centres take the places of those dropped, so that the others keep their numbers.
    places = [j for j in dropped if j < k]
    centers[places] = centers[[j for j in range(k, len(centers)) if j not in dropped]]
    return centers[:k]


def _exhale(problem: Problem, centers: Array, target: float, steps: int) -> tuple[State, int]:
    state, taken = start_from(problem, centers, steps), 0
    for following in islice(lloyd_steps(problem, state, EXHALE_TOL, hasty=True), steps):
        progress, state, taken = state.tally.sse - following.tally.sse, following, taken + 1
        if state.tally.sse - target > HOPE * progress:
            break
    return state, taken


def breathe(problem: Problem, state: State, steps: float, rng: np.random.Generator) -> Iterator[State]:
    """Yield the best state so far after each breath, for about this many Lloyd steps in all."""
    k = len(state.centers)
    depth, patience = max(DEPTH, k // 12), max(2, int(steps // 50))
    while steps > 0 and patience and state.tally.sse > 0:
        inhaled, spent = start_from(problem, _split(problem, state, min(depth, k - 1), rng), INHALE_STEPS), 0
        for inhaled in islice(lloyd_steps(problem, inhaled, INHALE_TOL, hasty=True), INHALE_STEPS):  # noqa: B007, B020
            spent += 1
        centers = _merge(problem, inhaled, k)
        del inhaled
        exhaled, taken = _exhale(problem, centers, state.tally.sse, 50)
        if exhaled.tally.sse > state.tally.sse * (1 - WINDFALL):
            steps -= spent + taken + 2 * SETUP_STEPS
        if exhaled.tally.sse > state.tally.sse * (1 - 10 * EXHALE_TOL):
            depth, patience = max(SHALLOWEST, depth * 2 // 3), patience - (depth <= SHALLOWEST)
        if exhaled.tally.sse < state.tally.sse:
            state = exhaled
        del exhaled
        yield state
