"""Nearest centres for short dense rows, with a strip of rows along the vector lanes.

The two least scores then need no work across lanes, and no lane is wasted on a few centres. Scores and
their error are those of the float screen. Between calls a row keeps an upper bound on the distance to its
centre, and a lower bound on that to any other (Hamerly).
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.board import tasks
from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.rows import SAFE_HIGH, between, fetch
from kentroid.kernels.screen import CACHED_WORDS, DOWN, HUGE, SLIVER, TINY, UNIT, UP, at_least, at_most
from kentroid.kernels.slots import append
from kentroid.kernels.target import PANEL as STRIP
from kentroid.kernels.vector import (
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

#: Rows in a task, and centres that are scored together.
TASK, TOGETHER = 1024, 4
# The rows of Targets.facts: how far a centre has moved, and lies from the origin and from the nearest other.
DRIFT, LENGTH, GAP = range(3)


class Targets(NamedTuple):
    centers: Array
    #: Each one's squared distance from where it was, and its priority in an exact tie (the lowest wins).
    shifts: Array
    ranks: Array
    #: A point amid float64 rows, from which they are measured in float32. Zero for float32 rows.
    origin: Array
    #: The rounded centres, [centre // TOGETHER, column, centre % TOGETHER]; infinite past the last.
    points: Array
    facts: Array


class Scratch(NamedTuple):
    """Each array has a first axis for the seat."""

    slots: Array
    square: Array  # 8 x 8 values on their way to `columns`
    columns: Array  # [column, lane]
    two: Array  # [2, lane]: the two least scores, and then the bounds
    nearest: Array  # [lane]


@inline
def _age(facts: Array, labels: Array, upper: Array, lower: Array, slots: Array) -> int:
    """Loosen the bounds by the centres' drift. Lists the rows that now need a look, and returns how many."""
    count, farthest = 0, np.float32(0)
    for drift in facts[DRIFT]:
        farthest = max(farthest, drift)
    for start in range(0, len(labels), 8):
        own = load_some(labels, start, 8, len(labels) - start)
        above = fma(load(upper, start, 8), UP, gather(facts[DRIFT], own))
        below = fma(load(lower, start, 8), DOWN, -farthest)
        below = maximum((gather(facts[GAP], own) - above) * DOWN, below)
        store(upper, start, above)
        store(lower, start, below)
        count = append(slots, count, start, bits(below <= above))
    return count


@inline
def _turn(rows: Array, origin: Array, slots: Array, square: Array, columns: Array) -> None:
    """Lay a strip of the listed rows out column by column."""
    width = rows.shape[1]
    for corner in range(0, STRIP, 8):
        for column in range(0, width, 8):
            shift = load(origin, column, 8)
            for lane in range(8):
                some = load_some(rows, (slots[corner + lane], column), 8, width - column)
                store(square, (lane, 0), some - shift if rows.itemsize == 8 else some)
            transpose(square, (0, 0), columns, (column, corner))


@inline
def _add_square(gaps: Any, sums: Any) -> Any:
    return fma(gaps, gaps, sums)


@inline
def _rank(scores: Any, j: int, standing: Any) -> Any:
    least, second, nearest = standing
    return (
        minimum(scores, least),
        minimum(maximum(scores, least), second),
        select(scores < least, j, nearest),
    )


@inline
def _two_least(columns: Array, points: Array, two: Array, nearest: Array) -> None:
    """For each lane: the two least scores, and the centre with the least."""
    zero = splat(np.float32(0), STRIP)
    store(two, (0, 0), zero + HUGE)
    store(two, (1, 0), zero + HUGE)
    store(nearest, 0, zero)
    for group in range(np.uint64(len(points))):
        first = second = third = fourth = zero
        for column in range(np.uint64(points.shape[1])):
            values, four = load(columns, (column, 0), STRIP), points[group, column]
            first = _add_square(values - four[0], first)
            second = _add_square(values - four[1], second)
            third = _add_square(values - four[2], third)
            fourth = _add_square(values - four[3], fourth)
        # The standing waits in memory, or it would push the sums out of their registers.
        standing = load(two, (0, 0), STRIP), load(two, (1, 0), STRIP), load(nearest, 0, STRIP)
        j = np.intp(group) * TOGETHER
        standing = _rank(second, j + 1, _rank(first, j, standing))
        standing = _rank(fourth, j + 3, _rank(third, j + 2, standing))
        store(two, (0, 0), standing[0])
        store(two, (1, 0), standing[1])
        store(nearest, 0, standing[2])


@inline
def _settle(rows: Array, i: int, targets: Targets) -> tuple[int, float, float]:
    """The label and bounds by exact distances. The label is -1 if none is safely within float64's range."""
    best, least, second = 0, np.inf, np.inf
    for j in range(len(targets.centers)):
        squared = between(rows, i, targets.centers, j)
        if squared < least or (squared == least and targets.ranks[j] < targets.ranks[best]):
            best, least, second = j, squared, least
        else:
            second = min(second, squared)
    upper, lower = np.sqrt(least) * UP + SLIVER, np.sqrt(min(second, HUGE)) * DOWN - SLIVER
    return best if least < SAFE_HIGH else -1, upper, lower


@inline
@tasks
def _assign(
    task: int,
    seat: int,
    all_rows: Array,
    targets: Targets,
    bounds: Array,
    seats: Scratch,
    out: Array,
    work: Array,
) -> None:
    first, end = task * TASK, (task + 1) * TASK
    rows, labels, upper, lower = (
        all_rows[first:end],
        out[first:end],
        bounds[0, first:end],
        bounds[1, first:end],
    )
    slots, two, nearest, count = seats.slots[seat], seats.two[seat], seats.nearest[seat], len(labels)
    if len(upper):
        count = _age(targets.facts, labels, upper, lower, slots)
    else:
        for start in range(0, count, 8):
            append(slots, start, start, 255)
    for at in range(np.uint64(count), np.uint64(count + 2 * STRIP)):
        slots[at] = len(labels) - 1
    growth = np.float32(1 + 2 * (rows.shape[1] + 64) * UNIT)
    for start in range(0, count, STRIP):
        for ahead in range(start + STRIP, start + 2 * STRIP if all_rows.size > CACHED_WORDS else 0):
            fetch(rows, slots[np.uint64(ahead)])
        _turn(rows, targets.origin, slots[start:], seats.square[seat], seats.columns[seat])
        _two_least(seats.columns[seat], targets.points, two, nearest)
        least, second, radii = load(two, (0, 0), STRIP), load(two, (1, 0), STRIP), splat(np.float32(0), STRIP)
        if rows.itemsize == 8:  # a row is no farther from the origin than by way of its centre
            radii = (sqrt(least) + gather(targets.facts[LENGTH], load(nearest, 0, STRIP))) * (3 * UNIT)
        above, below = at_most(least, TINY, radii, growth), at_least(second, TINY, radii, growth)
        store(two, (0, 0), above)
        store(two, (1, 0), below)
        lanes = min(STRIP, count - start)
        close = ~bits(below > above) & (1 << lanes) - 1
        while close:
            at, close = lowest_bit(close), close & close - 1
            nearest[at], two[0, at], two[1, at] = _settle(rows, np.intp(slots[start + at]), targets)
            work[seat, 1] += len(targets.centers)
        for lane in range(np.uint64(lanes if len(upper) else 0)):
            slot = np.uint32(slots[np.uint64(start) + lane])
            labels[slot], upper[slot], lower[slot] = nearest[lane], two[0, lane], two[1, lane]
        if not len(upper):
            store_some(labels, start, load(nearest, 0, STRIP), lanes)
    work[seat, 0] += count * len(targets.centers)


@kernel
def assign_strips(board: Array, shared: bool, first: int, end: int, arguments: Any) -> None:
    """Bring some tasks' labels up to date. The bounds are [upper or lower, row], or empty to keep none."""
    (centers, shifts, _, origin, points, facts), bounded = arguments[1], arguments[2].size
    for j in range(len(centers)):
        squared, gap = TINY, np.float64(HUGE)
        for column in range(centers.shape[1]):
            value = np.float64(centers[j, column]) - origin[column]
            points[j // TOGETHER, column, j % TOGETHER] = value
            squared += value * value
        for other in range(len(centers) if bounded > 16 * len(centers) ** 2 else 0):
            gap = min(gap, between(centers, j, centers, other)) if other != j else gap
        facts[DRIFT, j], facts[LENGTH, j] = np.sqrt(shifts[j]) * UP + SLIVER, np.sqrt(squared)
        facts[GAP, j] = np.sqrt(gap) * DOWN - SLIVER if gap < HUGE else 0
    _assign(board, shared, first, end, arguments)
