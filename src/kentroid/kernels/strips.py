"""Nearest centres for short dense rows, with a strip of rows along the vector lanes.

The two least scores then need no work across lanes, and no lane is wasted on a few centres. Scores and
their error are those of the float screen. Between calls a row keeps an upper bound on the distance to its
centre, and a lower bound on that to any other (Hamerly).
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT, SCREENED
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.target import PANEL as STRIP
from kentroid.kernels.jit.task_queue import tasks
from kentroid.kernels.jit.vector import (
    bits,
    fma,
    gather,
    load,
    load_some,
    lowest_bit,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    store,
    store_some,
    transpose,
)
from kentroid.kernels.rows import SAFE_HIGH, prefetch_row, squared_distance
from kentroid.kernels.screen import (
    CACHED_WORDS,
    HUGE,
    ROUND_DOWN,
    ROUND_UP,
    ROUNDOFF,
    TINY,
    UNDERFLOW_MARGIN,
    lower_bound,
    upper_bound,
)
from kentroid.kernels.slots import append

#: Rows in a task, and centres that are scored together.
TASK_ROWS, CENTERS_AT_ONCE = 1024, 4
# The rows of StripCenters.distances: how far a centre has moved, and lies from the origin and from the
# nearest other.
DRIFT, NORM, GAP = range(3)


class StripCenters(NamedTuple):
    values: Array
    #: Each one's squared distance from where it was, and its priority in an exact tie (the lowest wins).
    shifts: Array
    ranks: Array
    #: A point amid float64 rows, from which they are measured in float32. Zero for float32 rows.
    origin: Array
    #: In float32, [group of CENTERS_AT_ONCE, column, centre within it]; infinite past the last.
    rounded: Array
    distances: Array


class StripScratch(NamedTuple):
    """Each array has a first axis for the thread."""

    slots: Array
    transposing: Array  # 8 x 8 values on their way to `columns`
    columns: Array  # [column, lane]
    two_least: Array  # [2, lane]: the two least scores, and then the bounds
    nearest: Array  # [lane]


@inline
def _loosen_bounds(distances: Array, labels: Array, upper: Array, lower: Array, slots: Array) -> int:
    """Allow for the centres' drift. Lists the rows whose bounds now overlap, and returns how many."""
    count = 0
    max_drift = np.float32(0)
    for drift in distances[DRIFT]:
        max_drift = max(max_drift, drift)
    for start in range(0, len(labels), 8):
        own = load_some(labels, start, 8, len(labels) - start)
        uppers = fma(load(upper, start, 8), ROUND_UP, gather(distances[DRIFT], own))
        lowers = fma(load(lower, start, 8), ROUND_DOWN, -max_drift)
        lowers = maximum((gather(distances[GAP], own) - uppers) * ROUND_DOWN, lowers)
        store(upper, start, uppers)
        store(lower, start, lowers)
        count = append(slots, count, start, bits(lowers <= uppers))
    return count


@inline
def _transpose_strip(rows: Array, origin: Array, slots: Array, transposing: Array, columns: Array) -> None:
    """Lay a strip of the listed rows out column by column."""
    width = rows.shape[1]
    for corner in range(0, STRIP, 8):
        for column in range(0, width, 8):
            shift = load(origin, column, 8)
            for lane in range(8):
                chunk = load_some(rows, (slots[corner + lane], column), 8, width - column)
                store(transposing, (lane, 0), chunk - shift if rows.itemsize == 8 else chunk)
            transpose(transposing, (0, 0), columns, (column, corner))


@inline
def _add_square(diffs: Any, sums: Any) -> Any:
    return fma(diffs, diffs, sums)


@inline
def _update_two_least(scores: Any, j: int, so_far: Any) -> Any:
    least, second, nearest = so_far
    return (
        minimum(scores, least),
        minimum(maximum(scores, least), second),
        select(scores < least, j, nearest),
    )


@inline
def _score_strip(columns: Array, rounded: Array, two_least: Array, nearest: Array) -> None:
    """For each lane: the two least scores, and the centre with the least."""
    zero = splat(np.float32(0), STRIP)
    store(two_least, (0, 0), zero + HUGE)
    store(two_least, (1, 0), zero + HUGE)
    store(nearest, 0, zero)
    for group in range(np.uint64(len(rounded))):
        first = second = third = fourth = zero
        for column in range(np.uint64(rounded.shape[1])):
            values, four = load(columns, (column, 0), STRIP), rounded[group, column]
            first = _add_square(values - four[0], first)
            second = _add_square(values - four[1], second)
            third = _add_square(values - four[2], third)
            fourth = _add_square(values - four[3], fourth)
        # The result so far waits in memory, or it would push the sums out of their registers.
        so_far = load(two_least, (0, 0), STRIP), load(two_least, (1, 0), STRIP), load(nearest, 0, STRIP)
        j = np.intp(group) * CENTERS_AT_ONCE
        so_far = _update_two_least(second, j + 1, _update_two_least(first, j, so_far))
        so_far = _update_two_least(fourth, j + 3, _update_two_least(third, j + 2, so_far))
        store(two_least, (0, 0), so_far[0])
        store(two_least, (1, 0), so_far[1])
        store(nearest, 0, so_far[2])


@inline
def _label_by_distance(rows: Array, i: int, centers: StripCenters) -> tuple[int, float, float]:
    """The label and bounds by exact distances. The label is -1 if none is safely within float64's range."""
    best, least, second = 0, np.inf, np.inf
    for j in range(len(centers.values)):
        squared = squared_distance(rows, i, centers.values, j)
        if squared < least or (squared == least and centers.ranks[j] < centers.ranks[best]):
            best, least, second = j, squared, least
        else:
            second = min(second, squared)
    upper = np.sqrt(least) * ROUND_UP + UNDERFLOW_MARGIN
    lower = np.sqrt(min(second, HUGE)) * ROUND_DOWN - UNDERFLOW_MARGIN
    label = best if least < SAFE_HIGH else -1
    return label, upper, lower


@inline
@tasks
def _assign(
    task: int,
    thread: int,
    all_rows: Array,
    centers: StripCenters,
    bounds: Array,
    scratch: StripScratch,
    out: Array,
    counters: Array,
) -> None:
    first, end = task * TASK_ROWS, (task + 1) * TASK_ROWS
    rows, labels = all_rows[first:end], out[first:end]
    upper, lower = bounds[0, first:end], bounds[1, first:end]
    slots, two_least, nearest = scratch.slots[thread], scratch.two_least[thread], scratch.nearest[thread]
    has_bounds = len(upper) > 0
    count = len(labels)
    if has_bounds:
        count = _loosen_bounds(centers.distances, labels, upper, lower, slots)
    else:
        for start in range(0, count, 8):
            append(slots, start, start, 0xFF)
    for at in range(np.uint64(count), np.uint64(count + 2 * STRIP)):  # the last strip reads past the list
        slots[at] = len(labels) - 1
    growth = np.float32(1 + 2 * (rows.shape[1] + 64) * ROUNDOFF)
    for start in range(0, count, STRIP):
        if all_rows.size > CACHED_WORDS:
            for ahead in range(start + STRIP, start + 2 * STRIP):
                prefetch_row(rows, slots[np.uint64(ahead)])
        _transpose_strip(
            rows, centers.origin, slots[start:], scratch.transposing[thread], scratch.columns[thread]
        )
        _score_strip(scratch.columns[thread], centers.rounded, two_least, nearest)
        least, second = load(two_least, (0, 0), STRIP), load(two_least, (1, 0), STRIP)
        radii = splat(np.float32(0), STRIP)
        if rows.itemsize == 8:  # a row is no farther from the origin than by way of its centre
            center_norms = gather(centers.distances[NORM], load(nearest, 0, STRIP))
            radii = (sqrt(least) + center_norms) * (3 * ROUNDOFF)
        uppers = upper_bound(least, TINY, radii, growth)
        lowers = lower_bound(second, TINY, radii, growth)
        store(two_least, (0, 0), uppers)
        store(two_least, (1, 0), lowers)
        lanes = min(STRIP, count - start)
        undecided = ~bits(lowers > uppers) & ((1 << lanes) - 1)
        while undecided:
            at = lowest_bit(undecided)
            undecided &= undecided - 1
            i = np.intp(slots[start + at])
            nearest[at], two_least[0, at], two_least[1, at] = _label_by_distance(rows, i, centers)
            counters[thread, EXACT] += len(centers.values)
        if has_bounds:
            for lane in range(np.uint64(lanes)):
                slot = np.uint32(slots[np.uint64(start) + lane])
                labels[slot], upper[slot], lower[slot] = nearest[lane], two_least[0, lane], two_least[1, lane]
        else:
            store_some(labels, start, load(nearest, 0, STRIP), lanes)
    counters[thread, SCREENED] += count * len(centers.values)


@inline
def _prepare_centers(centers: StripCenters, with_gaps: bool) -> None:
    """Fill in `rounded` and `distances`."""
    values, shifts, _, origin, rounded, distances = centers
    for j in range(len(values)):
        norm_sq = TINY
        for column in range(values.shape[1]):
            value = np.float64(values[j, column]) - origin[column]
            rounded[j // CENTERS_AT_ONCE, column, j % CENTERS_AT_ONCE] = value
            norm_sq += value * value
        gap_sq = np.float64(HUGE)
        if with_gaps:
            for other in range(len(values)):
                if other != j:
                    gap_sq = min(gap_sq, squared_distance(values, j, values, other))
        distances[DRIFT, j] = np.sqrt(shifts[j]) * ROUND_UP + UNDERFLOW_MARGIN
        distances[NORM, j] = np.sqrt(norm_sq)
        distances[GAP, j] = np.sqrt(gap_sq) * ROUND_DOWN - UNDERFLOW_MARGIN if gap_sq < HUGE else 0


@kernel
def assign_strips(queue: Array, shared: bool, first: int, end: int, arguments: Any) -> None:
    """Bring some tasks' labels up to date, given the arguments of `_assign`.

    The bounds are [upper or lower, row], or empty to keep none.
    """
    centers, bounds = arguments[1], arguments[2]
    gaps_pay = bounds.size > 16 * len(centers.values) ** 2
    _prepare_centers(centers, gaps_pay)
    _assign(queue, shared, first, end, arguments)
