"""Fewer centres, by the merges that are cheapest by Ward's rule."""

import numpy as np

from kentroid.engine.problem import Problem
from kentroid.kernels.arrays import Array

#: A merge this many times as costly as those it stands in for waits: the next round may offer a cheaper one.
MOST_LOSS_RATIO = 2


def _merge_pairs(
    problem: Problem, centers: Array, weights: Array, trim_threshold: float, most: int
) -> list[int]:
    """Merge up to `most` cheap pairs in place, and at least one; no cluster twice. Returns those dropped."""
    partners, losses = problem.cheapest_merges(centers, weights)
    # Under trimming, a small cluster's rows can be disregarded instead.
    alone = np.zeros(len(centers), bool)
    if problem.trim:
        alone = weights * trim_threshold < losses
        losses[alone] = weights[alone] * trim_threshold
    used, order = np.zeros(len(centers), bool), np.argsort(losses)
    dropped: list[int] = []
    for j in order:
        other = partners[j]
        if len(dropped) == most or losses[j] > MOST_LOSS_RATIO * losses[order[most - 1]]:
            break
        if not used[j] and not used[other]:
            used[j] = used[other] = True
            if weights[j] > 0 and not alone[j]:
                weights[other] += weights[j]
                share = weights[j] / weights[other]
                centers[other] = centers[other] * (1 - share) + centers[j] * share
            dropped.append(j)
    return dropped


def merge(problem: Problem, means: Array, weights: Array, trim_threshold: float, k: int) -> Array:
    """k centres for the clusters that have these means and weights."""
    centers, weights = means.copy(), weights.copy()
    while len(centers) > k:
        dropped = _merge_pairs(problem, centers, weights, trim_threshold, len(centers) - k)
        # The last centres take the places of those dropped, so that the others keep their numbers.
        kept = np.arange(len(centers) - len(dropped))
        kept[[j for j in dropped if j < len(kept)]] = np.setdiff1d(
            np.arange(len(kept), len(centers)), dropped
        )
        centers, weights = centers[kept], weights[kept]
    return centers
