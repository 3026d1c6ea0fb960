"""Running sums over each cluster's rows, updated by only the rows that change cluster.

Rows are split into parts by the data's shape alone, each part adds its rows in order, and parts are added
in order: the result has the same bits on any number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, inline
from kentroid.kernels.rows import Rows, add_row
from kentroid.kernels.vector import bits, convert, fma, load, load_some, lowest_bit, splat, store_some, total

# The columns of Sums.moments. A gross figure counts removals as additions: it scales the rounding error.
WEIGHT, SQUARES, GROSS_WEIGHT, GROSS_SQUARES, ARRIVALS = range(5)
#: A net figure below this share of its gross one has lost too many digits.
WORN = 1e-4


class Sums(NamedTuple):
    anchors: Array  # [cluster, column], float64: a point near the mean, which keeps the sums small
    gaps: Array  # [part * k + cluster, column]: the weighted sum of row - anchor
    moments: Array  # [part * k + cluster, 8]
    counted: Array  # the cluster that each row is counted in, or -1


@inline
def _move(
    rows: Rows, weights: Array, repeats: Array, sums: Sums, base: int, move: int, upcoming: int
) -> None:
    i, j, arriving = np.uint64(move >> 32), np.uint64(move >> 1 & 0x7FFFFFFF), move & 1
    slot, weight, moments = np.uint64(base) + j, weights[i] if arriving else -weights[i], sums.moments
    squares = weight * add_row(rows, i, weight, sums.anchors, j, sums.gaps, slot, upcoming)
    moments[slot, WEIGHT] += weight
    moments[slot, SQUARES] += squares
    moments[slot, GROSS_WEIGHT] += abs(weight)
    moments[slot, GROSS_SQUARES] += abs(squares)
    moments[slot, ARRIVALS] += repeats[i] * arriving


@parallel
def recount(
    task: int, seat: int, rows: Rows, weights: Array, repeats: Array, labels: Array, sums: Sums, shares: int
) -> None:
    """Move rows from their counted cluster to their label's, for one part and one share of the clusters."""
    anchors, _, moments, counted = sums
    k, count = len(anchors), len(labels)
    part, share, parts = task // shares, task % shares, len(moments) // k
    low, high, end = share * k // shares, (share + 1) * k // shares, (part + 1) * count // parts
    # Moves (row, cluster and direction in one number) queue up, so that each row is fetched well ahead.
    waiting = -1, -1, -1, -1, -1, -1
    for start in range(part * count // parts, end, 32):
        new, old = load_some(labels, start, 32, end - start), load_some(counted, start, 32, end - start)
        changed = bits(new != old)
        leaving = changed & bits(old >= low) & bits(old < high)
        pending = leaving | (changed & bits(new >= low) & bits(new < high)) << 32
        while pending:
            bit = lowest_bit(pending)
            pending &= pending - 1
            i, arriving = start + (bit & 31), bit >> 5
            if waiting[0] >= 0:
                _move(rows, weights, repeats, sums, part * k, waiting[0], i)
            j = np.intp(labels[np.uint64(i)] if arriving else counted[np.uint64(i)])
            waiting = waiting[1:] + (i << 32 | j << 1 | arriving,)
        if changed and shares == 1:  # otherwise the other shares still need the old labels
            store_some(counted, start, new, end - start)
    for move in waiting:
        if move >= 0:
            _move(rows, weights, repeats, sums, part * k, move, move >> 32)


@inline
def _total_gap(gaps: Array, j: int, k: int, column: int) -> Any:
    gap = load(gaps, (j, column), 8)
    for slot in range(j + k, len(gaps), k):
        gap += load(gaps, (slot, column), 8)
    return gap


# The rows of `summarize`'s result.
WEIGHTS, COSTS, SHIFTS, MOVED, DOUBTFUL = range(5)


@parallel
def summarize(j: int, seat: int, sums: Sums, centers: Array, unit: bool, means: Array, out: Array) -> None:
    """A cluster's mean (at unit length if `unit`), weight, cost at the given centre, and shift from there."""
    anchors, gaps, moments, _ = sums
    k, width = centers.shape
    weight = squares = gross_weight = gross_squares = moved = 0.0
    for slot in range(j, len(moments), k):
        weight += moments[slot, WEIGHT]
        squares += moments[slot, SQUARES]
        gross_weight += moments[slot, GROSS_WEIGHT]
        gross_squares += moments[slot, GROSS_SQUARES]
        moved += moments[slot, ARRIVALS]
        moments[slot, ARRIVALS] = 0
    stretch, lengths = 1.0, splat(0.0, 8)
    if unit and weight > 0:
        for column in range(0, width, 8):
            mean = load(anchors, (j, column), 8) + _total_gap(gaps, j, k, column) * (1 / weight)
            lengths = fma(mean, mean, lengths)
        stretch = 1 / np.sqrt(total(lengths))
    offsets = misses = shifts = splat(0.0, 8)
    for column in range(0, width, 8):
        center = mean = convert(load_some(centers, (j, column), 8, width - column), np.float64)
        if weight > 0:
            gap, anchor = _total_gap(gaps, j, k, column) / weight, load(anchors, (j, column), 8)
            miss = (anchor - center) + gap
            offsets, misses = fma(gap, gap, offsets), fma(miss, miss, misses)
            if stretch < 1e12:  # rows that cancel out have no direction
                mean = (anchor + gap) * stretch
        store_some(means, (j, column), mean, width - column)
        shift = convert(convert(mean, means.dtype), np.float64) - center
        shifts = fma(shift, shift, shifts)
    scatter = squares - weight * total(offsets)
    out[WEIGHTS, j], out[COSTS, j] = weight, max(scatter, 0.0) + weight * total(misses)
    out[SHIFTS, j], out[MOVED, j] = total(shifts), moved
    out[DOUBTFUL, j] = weight < WORN * gross_weight or scatter < WORN * gross_squares
