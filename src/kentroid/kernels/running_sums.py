"""Running sums over each cluster's rows, updated by only the rows that change cluster.

Rows are split into parts by the data's shape alone, each part adds its rows in order, and parts are added
in order: the result has the same bits on any number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import (
    bits,
    convert,
    fma,
    load,
    load_some,
    lowest_bit,
    splat,
    store_some,
    total,
)
from kentroid.kernels.rows import Rows, add_row

# The columns of AnchoredSums.moments. A gross figure counts removals as additions: it scales the
# rounding error.
WEIGHT, SQUARES, GROSS_WEIGHT, GROSS_SQUARES, ARRIVALS = range(5)
#: A net figure below this share of its gross one has lost too many digits.
CANCELLATION_LIMIT = 1e-4


class AnchoredSums(NamedTuple):
    anchors: Array  # [cluster, column], float64: a point near the mean, which keeps the sums small
    offset_sums: Array  # [part * k + cluster, column]: the weighted sum of row - anchor
    moments: Array  # [part * k + cluster, 8]
    counted: Array  # the cluster that each row is counted in, or -1


@inline
def _move(
    rows: Rows, weights: Array, repeats: Array, sums: AnchoredSums, base: int, move: int, upcoming: int
) -> None:
    """`move` packs a row (from bit 32), a cluster (from bit 1), and whether the row arrives or leaves."""
    i = np.uint64(move >> 32)
    j = np.uint64((move >> 1) & 0x7FFFFFFF)
    arriving = move & 1
    slot, moments = np.uint64(base) + j, sums.moments
    weight = weights[i] if arriving else -weights[i]
    squares = weight * add_row(rows, i, weight, sums.anchors, j, sums.offset_sums, slot, upcoming)
    moments[slot, WEIGHT] += weight
    moments[slot, SQUARES] += squares
    moments[slot, GROSS_WEIGHT] += abs(weight)
    moments[slot, GROSS_SQUARES] += abs(squares)
    moments[slot, ARRIVALS] += repeats[i] * arriving


@parallel
def recount(
    task: int,
    thread: int,
    rows: Rows,
    weights: Array,
    repeats: Array,
    labels: Array,
    sums: AnchoredSums,
    shares: int,
) -> None:
    """Move rows from their counted cluster to their label's, for one part and one share of the clusters."""
    counted = sums.counted
    k, count = len(sums.anchors), len(labels)
    parts = len(sums.moments) // k
    part, share = task // shares, task % shares
    first, end = part * count // parts, (part + 1) * count // parts
    low, high = share * k // shares, (share + 1) * k // shares  # this task's clusters
    # Moves queue up, so that each row is prefetched well ahead.
    delayed = -1, -1, -1, -1, -1, -1
    for start in range(first, end, 32):
        new, old = load_some(labels, start, 32, end - start), load_some(counted, start, 32, end - start)
        changed = bits(new != old)
        leaving = changed & bits(old >= low) & bits(old < high)
        joining = changed & bits(new >= low) & bits(new < high)
        pending = leaving | (joining << 32)
        while pending:
            bit = lowest_bit(pending)
            pending &= pending - 1
            i = start + (bit & 31)
            arriving = bit >> 5
            if delayed[0] >= 0:
                _move(rows, weights, repeats, sums, part * k, delayed[0], i)
            j = np.intp(labels[np.uint64(i)] if arriving else counted[np.uint64(i)])
            delayed = delayed[1:] + ((i << 32) | (j << 1) | arriving,)
        if changed and shares == 1:  # otherwise the other shares still need the old labels
            store_some(counted, start, new, end - start)
    for move in delayed:
        if move >= 0:
            _move(rows, weights, repeats, sums, part * k, move, move >> 32)


@inline
def _sum_over_parts(offset_sums: Array, j: int, k: int, column: int) -> Any:
    result = load(offset_sums, (j, column), 8)
    for slot in range(j + k, len(offset_sums), k):
        result += load(offset_sums, (slot, column), 8)
    return result


# The rows of `summarize`'s result.
WEIGHTS, COSTS, SHIFTS, MOVED, IMPRECISE = range(5)


@parallel
def summarize(
    j: int, thread: int, sums: AnchoredSums, centers: Array, unit: bool, means: Array, out: Array
) -> None:
    """A cluster's mean (at unit length if `unit`), weight, cost at the given centre, and shift from there."""
    anchors, offset_sums, moments = sums.anchors, sums.offset_sums, sums.moments
    k, width = centers.shape
    weight = squares = gross_weight = gross_squares = moved = 0.0
    for slot in range(j, len(moments), k):
        weight += moments[slot, WEIGHT]
        squares += moments[slot, SQUARES]
        gross_weight += moments[slot, GROSS_WEIGHT]
        gross_squares += moments[slot, GROSS_SQUARES]
        moved += moments[slot, ARRIVALS]
        moments[slot, ARRIVALS] = 0
    scale = 1.0
    if unit and weight > 0:
        lengths = splat(0.0, 8)
        for column in range(0, width, 8):
            mean = load(anchors, (j, column), 8) + _sum_over_parts(offset_sums, j, k, column) * (1 / weight)
            lengths = fma(mean, mean, lengths)
        scale = 1 / np.sqrt(total(lengths))
    anchor_to_mean = center_to_mean = shifts = splat(0.0, 8)  # squared distances
    for column in range(0, width, 8):
        center = mean = convert(load_some(centers, (j, column), 8, width - column), np.float64)
        if weight > 0:
            offset = _sum_over_parts(offset_sums, j, k, column) / weight
            anchor = load(anchors, (j, column), 8)
            diff = (anchor - center) + offset
            anchor_to_mean = fma(offset, offset, anchor_to_mean)
            center_to_mean = fma(diff, diff, center_to_mean)
            if scale < 1e12:  # rows that cancel out have no direction
                mean = (anchor + offset) * scale
        store_some(means, (j, column), mean, width - column)
        shift = convert(convert(mean, means.dtype), np.float64) - center
        shifts = fma(shift, shift, shifts)
    scatter = squares - weight * total(anchor_to_mean)
    out[WEIGHTS, j] = weight
    out[COSTS, j] = max(scatter, 0.0) + weight * total(center_to_mean)
    out[SHIFTS, j] = total(shifts)
    out[MOVED, j] = moved
    out[IMPRECISE, j] = (
        weight < CANCELLATION_LIMIT * gross_weight or scatter < CANCELLATION_LIMIT * gross_squares
    )
