"""Number a fit's clusters so that one partition gets one numbering, whatever path led to it."""

import numpy as np

from kentroid.engine.lloyd import is_rounding, rounding_of
from kentroid.engine.partition import AnyPartition, State
from kentroid.engine.problem import Problem
from kentroid.kernels.arrays import Array

#: Sums in another order have other last digits, so weights and means are compared in steps of this share.
STEP = 2.0**-31
#: Keeps round numbers away from the borders between steps.
OFFSET = 1 / 3


def _by_columns(points: Array) -> Array:
    """The order of the points by their first column, then their second, and so on."""
    heights = points.astype(np.float64) - points.min(axis=0)
    steps = heights / (heights.max() or 1) / STEP + OFFSET
    # The bytes of big-endian numbers sort as the numbers do.
    keys = steps.astype(">u4", order="C").view(f"V{4 * points.shape[1]}")
    return np.argsort(keys[:, 0], kind="stable")


def heaviest_first(weights: Array, means: Array) -> Array:
    """The order of the clusters by falling weight, and where that is equal, by their means' columns."""
    order = np.argsort(-weights, kind="stable")
    falling = weights[order]
    is_lighter = falling[1:] < falling[:-1] * (1 - STEP)
    if is_lighter.all():
        return order
    for tied in np.split(order, np.flatnonzero(is_lighter) + 1):
        if len(tied) > 1:
            tied[:] = tied[_by_columns(means[tied])]
    return order


def number_clusters(state: State) -> Array:
    """The order of `heaviest_first`. Ties of distance are made to follow it, and so can change it."""
    partition, centers, stats = state
    order = np.arange(len(centers))
    for _ in range(len(order)):
        by_weight = order[heaviest_first(partition.total_weights(stats)[order], stats.means[order])]
        if (by_weight == order).all():
            break
        order = by_weight
        stats = partition.assign(centers, ranks=np.argsort(order).astype(np.int32))
    return order


def one_center_a_direction(problem: Problem, state: State[AnyPartition]) -> State[AnyPartition]:
    """Make centres equal where only rounding tells their directions apart, so that one gets all the rows."""
    partition, centers, stats = state
    if not is_rounding(problem, stats):
        return state
    scaled = centers / np.maximum(np.abs(centers).max(axis=0), np.finfo(centers.dtype).tiny)
    # Along a random line, centres that are all but equal are neighbours.
    order = np.argsort(np.einsum("ij,j->i", scaled, np.random.default_rng(0).normal(size=centers.shape[1])))
    is_new = np.r_[True, (np.abs(np.diff(scaled[order], axis=0)) > rounding_of(centers)).any(axis=1)]
    if is_new.all():
        return state
    equal = np.empty_like(centers)
    equal[order] = centers[order[is_new][np.cumsum(is_new) - 1]]
    return State(partition, equal, partition.jump(centers, equal))
