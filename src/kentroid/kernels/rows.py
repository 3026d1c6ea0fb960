"""Exact float64 arithmetic on one row, dense or sparse. These distances decide every label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from kentroid.kernels.arrays import CACHE_LINE, Array
from kentroid.kernels.jit.decorators import by_type, inline
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import (
    absolute,
    bits,
    convert,
    count_bits,
    fma,
    largest,
    load,
    load_some,
    prefetch,
    splat,
    store,
    swap,
    total,
)

#: Rows in a task of the plain passes.
BLOCK = 256
#: Squared distances between these are clear of underflow and overflow.
SAFE_LOW, SAFE_HIGH = 1e-250, 1e270
#: A sparse distance under this share of the norm that it was subtracted from has lost too many digits.
CANCELLED = 1e-13
#: How many levels of `Centers.norms` are kept.
LEVELS = 5


class SparseRows(NamedTuple):
    """CSR arrays in which no row has a column twice."""

    starts: Array
    columns: Array
    values: Array


Rows = Any  # a C-ordered matrix or SparseRows


class Centers(NamedTuple):
    values: Array
    #: For sparse rows only: each squared norm as a sum of two floats, and the count of non-zeros. The same
    #: three follow for further LEVELS of ever smaller entries, NaN until a distance needs them.
    norms: Array


class L1Centers(Centers):
    """Distances from these, and their norms, add up absolute values in place of squares."""


def by_layout(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    """One name for two functions whose first argument is the rows."""
    return by_type(lambda rows, *_: dense if isinstance(rows, types.Array) else sparse)


@inline
def _two_sum(left: Any, right: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    rounded = left + right
    part = rounded - left
    return rounded, (left - (rounded - part)) + (right - part)


def _square(_: Any, diff: Any) -> Any:
    return diff * diff


def _magnitude(_: Any, diff: Any) -> Any:
    return absolute(diff)


#: What one column's difference adds to a distance from these centres.
_term = by_type(
    lambda centers, _: _magnitude if getattr(centers, "instance_class", 0) is L1Centers else _square
)


@inline
def _add_terms(kind: Any, rows: Array, i: int, others: Array, j: int) -> float:
    width = rows.shape[1]
    sums = splat(0.0, 8)
    for column in range(0, width - 7, 8):
        row, other = load(rows, (i, column), 8), load(others, (j, column), 8)
        sums += _term(kind, convert(row, np.float64) - convert(other, np.float64))
    result: float = total(sums)
    for last in range(np.uint64(width & ~7), np.uint64(width)):
        result += _term(kind, np.float64(rows[np.uint64(i), last]) - np.float64(others[np.uint64(j), last]))
    return result


@inline
def squared_distance(rows: Array, i: int, others: Array, j: int) -> float:
    """Squared distance between two dense rows. Under eight columns it adds them from left to right."""
    return _add_terms(None, rows, i, others, j)


def _dense_distance(rows: Array, i: int, centers: Centers, j: int) -> float:
    return _add_terms(centers, rows, i, centers.values, j)


@inline
def _small_terms(centers: Centers, j: int, level: int, limit: float) -> tuple[float, float, float]:
    """A level of `Centers.norms`: that of the entries whose terms are at most `limit`."""
    norms, at = centers.norms, 3 * min(level, LEVELS - 1)
    norm, correction, count = norms[j, at], norms[j, at + 1], norms[j, at + 2]
    # Threads that race here write the same values, and none trusts a level until all three are there.
    if level < LEVELS and not np.isnan(norm + correction + count):
        return norm, correction, count
    norm = correction = count = 0.0
    for column in range(centers.values.shape[1]):
        value = np.float64(centers.values[j, column])
        if value != 0 and _term(centers, value) <= limit:
            norm, lost = _two_sum(norm, _term(centers, value))
            correction += lost
            count += 1
    if level < LEVELS:
        norms[j, at], norms[j, at + 1], norms[j, at + 2] = norm, correction, count
    return norm, correction, count


def _sparse_distance(rows: SparseRows, i: int, centers: Centers, j: int) -> float:
    # The centre's squares outside the row's columns are its norm less those inside: a subtraction
    # that needs twice the precision to be as good as adding them up.
    values, columns = centers.values, rows.columns
    first, end = rows.starts[i], rows.starts[i + 1]
    outside, correction, uncovered = centers.norms[j, 0], centers.norms[j, 1], centers.norms[j, 2]
    inside = 0.0
    for entry in range(first, end):
        value = np.float64(values[j, columns[entry]])
        inside += _term(centers, rows.values[entry] - value)
        outside, lost = _two_sum(outside, -_term(centers, value))
        correction += lost
        uncovered -= value != 0
    if uncovered == 0:
        return inside
    result: float = inside + (outside + correction)
    norm, level = centers.norms[j, 0], 0
    # Far from the origin even that cancels. Then the row has all of the centre's large entries, and the
    # subtraction is repeated among the small ones. Each level's norm is a small share of the last one's.
    while norm != 0 and not result > CANCELLED * norm:
        level += 1
        limit = 2 * CANCELLED * norm if norm < np.inf else SAFE_HIGH
        norm, correction, left = _small_terms(centers, j, level, limit)
        outside = norm
        for entry in range(first, end):
            value = np.float64(values[j, columns[entry]])
            if _term(centers, value) <= limit:
                outside, lost = _two_sum(outside, -_term(centers, value))
                correction += lost
                left -= value != 0
        if left < uncovered:  # the norm overflowed, by an entry that the row lacks
            return np.inf
        result = inside + (outside + correction)
    return result


#: Squared distance from row i to centre j.
distance = by_layout(_dense_distance, _sparse_distance)


def _dense_rough_distance(rows: Array, i: int, centers: Centers, j: int, upcoming: int) -> float:
    width = rows.shape[1]
    sums = convert(splat(0.0, 32), rows.dtype)
    for column in range(0, width, 32):
        for line in range(32 * rows.itemsize // CACHE_LINE):
            prefetch(rows, (upcoming, min(column + line * CACHE_LINE // rows.itemsize, width - 1)))
        diffs = load_some(rows, (i, column), 32, width - column)
        diffs -= load_some(centers.values, (j, column), 32, width - column)
        sums = fma(diffs, diffs, sums)
    return np.float64(total(sums))


def _sparse_rough_distance(rows: SparseRows, i: int, centers: Centers, j: int, upcoming: int) -> float:
    return distance(rows, i, centers, j)


#: Like `distance`, but in the rows' own type: it rounds at most width / 32 + 9 times in a row, and may
#: overflow or underflow. The `upcoming` row is brought into the cache meanwhile.
rough_distance = by_layout(_dense_rough_distance, _sparse_rough_distance)


def _add_dense(
    rows: Array, i: int, weight: float, anchors: Array, j: int, sums: Array, slot: int, upcoming: int
) -> float:
    width = rows.shape[1]
    squares = splat(0.0, 8)
    for column in range(0, width - 7, 8):
        prefetch(rows, (upcoming, column))
        diffs = convert(load(rows, (i, column), 8), np.float64) - load(anchors, (j, column), 8)
        store(sums, (slot, column), load(sums, (slot, column), 8) + diffs * weight)
        squares += diffs * diffs
    result: float = total(squares)
    for column in range(width & ~7, width):
        diff = rows[i, column] - anchors[j, column]
        sums[slot, column] += diff * weight
        result += diff * diff
    return result


def _add_sparse(
    rows: SparseRows, i: int, weight: float, anchors: Array, j: int, sums: Array, slot: int, upcoming: int
) -> float:
    result = 0.0
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        value = np.float64(rows.values[entry])
        sums[slot, rows.columns[entry]] += value * weight
        result += value * value
    return result


#: Add weight * (row i - anchor j) to a sum; returns their squared distance. Sparse rows have zero anchors.
#: The `upcoming` row is brought into the cache meanwhile.
add_row = by_layout(_add_dense, _add_sparse)


def _prefetch_dense(rows: Array, i: int) -> None:
    # Beyond the first lines the processor's own prefetcher takes over.
    for column in range(0, min(rows.shape[1], 256), CACHE_LINE // rows.itemsize):
        prefetch(rows, (i, column))


def _prefetch_sparse(rows: SparseRows, i: int) -> None:
    pass


#: Announce that row i is about to be read.
prefetch_row = by_layout(_prefetch_dense, _prefetch_sparse)


@parallel
def measure_centers(j: int, thread: int, centers: Centers) -> None:
    """Fill in the first level of a centre's `norms`."""
    values = centers.values
    squares = corrections = splat(0.0, 8)
    nonzero = 0
    for column in range(0, values.shape[1], 8):
        chunk = convert(load_some(values, (j, column), 8, values.shape[1] - column), np.float64)
        squares, lost = _two_sum(squares, _term(centers, chunk))
        corrections += lost
        nonzero += count_bits(bits(chunk != 0))
    # Each fold leaves its loss in two lanes.
    squares, lost = _two_sum(squares, swap(squares, 4))
    corrections += lost * 0.5
    squares, lost = _two_sum(squares, swap(squares, 2))
    corrections += lost * 0.25
    squares, lost = _two_sum(squares, swap(squares, 1))
    corrections += lost * 0.125
    centers.norms[j, 0] = largest(squares)
    centers.norms[j, 1] = total(corrections)
    centers.norms[j, 2] = nonzero


@parallel
def own_distances(task: int, thread: int, rows: Rows, centers: Centers, labels: Array, out: Array) -> None:
    """Squared distance of each row to its centre; a negative label skips the row."""
    for i in range(task * BLOCK, min(len(out), (task + 1) * BLOCK)):
        if labels[i] >= 0:
            out[i] = distance(rows, i, centers, labels[i])


@parallel
def exact_distances(task: int, thread: int, rows: Rows, centers: Centers, out: Array) -> None:
    for i in range(task * BLOCK, min(len(out), (task + 1) * BLOCK)):
        for j in range(out.shape[1]):
            out[i, j] = distance(rows, i, centers, j)
