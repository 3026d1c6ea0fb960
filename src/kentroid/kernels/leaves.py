"""Kernels for rows of a few columns, ordered so that each leaf (a run of rows) fills a small box.

Most centres are ruled out for a whole box at once. The rest get exact float64 distances, with rows along
the vector lanes, added in the same order as `rows.between` adds them.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, inline
from kentroid.kernels.sampling import LEAF
from kentroid.kernels.vector import (
    convert,
    load,
    load_some,
    maximum,
    minimum,
    select,
    splat,
    store,
    store_some,
    total,
)

#: Leaves in a branch. A task is one branch.
BRANCH = 16
LOW, HIGH = 0, 1
#: Far more than the relative rounding error of a test on a box.
MARGIN = 1e-12
#: Rows that are scored together.
STRIP = 16
#: Boxes prune well up to this many columns, and then a point fits one vector.
MOST_COLUMNS = 4


class Boxes(NamedTuple):
    """Indexed [box, LOW or HIGH, column]."""

    leaves: Array
    branches: Array


@inline
def leaves_of(branch: int, count: int) -> range:
    return range(branch * BRANCH, min((count + LEAF - 1) // LEAF, (branch + 1) * BRANCH))


@inline
def point(rows: Array, i: int) -> Any:
    """A row as a float64 vector, padded with zeros."""
    return convert(load_some(rows, (i, 0), MOST_COLUMNS, rows.shape[1]), np.float64)


@parallel
def measure_boxes(branch: int, seat: int, rows: Array, boxes: Boxes) -> None:
    lowest = highest = point(rows, branch * BRANCH * LEAF)
    for leaf in leaves_of(branch, len(rows)):
        low = high = point(rows, leaf * LEAF)
        for i in range(leaf * LEAF, min(len(rows), (leaf + 1) * LEAF)):
            values = point(rows, i)
            low, high = minimum(values, low), maximum(values, high)
        store(boxes.leaves, (leaf, LOW, 0), low)
        store(boxes.leaves, (leaf, HIGH, 0), high)
        lowest, highest = minimum(low, lowest), maximum(high, highest)
    store(boxes.branches, (branch, LOW, 0), lowest)
    store(boxes.branches, (branch, HIGH, 0), highest)


@inline
def corners(boxes: Array, box: int) -> tuple[Any, Any]:
    return load(boxes, (box, LOW, 0), MOST_COLUMNS), load(boxes, (box, HIGH, 0), MOST_COLUMNS)


@inline
def unpack(rows: Array, leaf: int, columns: Array) -> int:
    """Lay a leaf out column by column. Returns its number of rows."""
    first = np.uint64(leaf * LEAF)
    count = min(LEAF, len(rows) - leaf * LEAF)
    for column in range(np.uint64(rows.shape[1])):
        for slot in range(np.uint64(count)):
            columns[column, slot] = rows[first + slot, column]
    return count


@inline
def _strip_distances(columns: Array, start: int, centers: Array, j: int) -> Any:
    gaps = load(columns, (0, start), STRIP) - centers[j, 0]
    squares = gaps * gaps
    for column in range(np.uint64(1), np.uint64(len(columns))):
        gaps = load(columns, (column, start), STRIP) - centers[j, column]
        squares += gaps * gaps
    return squares


@inline
def _contenders(boxes: Array, box: int, centers: Array, given: Array, count: int, kept: Array) -> int:
    """Keep, in order, the centres that may be nearest somewhere in a box (Kanungo et al.'s filter)."""
    low, high = corners(boxes, box)
    middle, best, least = (low + high) * 0.5, given[0], np.inf
    for at in range(np.uint64(count)):
        gaps = load(centers, (given[at], 0), MOST_COLUMNS) - middle
        squared = total(gaps * gaps)
        best, least = given[at] if squared < least else best, squared if squared < least else least
    leader, found = load(centers, (best, 0), MOST_COLUMNS), np.uint64(0)
    margin = MARGIN * total((high - low) * (high - low)) + 1e-300
    for at in range(np.uint64(count)):
        center = load(centers, (given[at], 0), MOST_COLUMNS)
        corner = select(center > leader, high, low)  # where it does best against the leader
        own, rival = corner - center, corner - leader
        kept[found] = given[at]
        found += np.uint64(total(own * own * (1 - MARGIN) - rival * rival) <= margin)
    return np.intp(found)


@parallel
def assign_leaves(
    branch: int,
    seat: int,
    rows: Array,
    boxes: Boxes,
    centers: Array,
    by_rank: Array,
    lists: Array,
    scratch: Array,
    labels: Array,
    work: Array,
) -> None:
    """Label a branch's rows. An exact tie goes to the centre that comes first in `by_rank`."""
    near_branch, near_leaf, columns = lists[seat, 0], lists[seat, 1], scratch[seat]
    many = _contenders(boxes.branches, branch, centers, by_rank, len(by_rank), near_branch)
    for leaf in leaves_of(branch, len(rows)):
        few = _contenders(boxes.leaves, leaf, centers, near_branch, many, near_leaf)
        first = leaf * LEAF
        if few > 1:
            work[seat, 1] += few * unpack(rows, leaf, columns)
        for start in range(0, min(LEAF, len(rows) - first), STRIP):
            least, nearest = splat(np.inf, STRIP), splat(np.float64(near_leaf[0]), STRIP)
            for at in range(np.uint64(few if few > 1 else 0)):
                squares = _strip_distances(columns, start, centers, np.uint32(near_leaf[at]))
                nearest, least = select(squares < least, near_leaf[at], nearest), minimum(squares, least)
            store_some(labels, first + start, nearest, len(rows) - first - start)
