"""Kernels for rows of a few columns, ordered so that each leaf (a run of rows) fills a small box.

Most centres are ruled out for a whole box at once. The rest get exact float64 distances, with rows along
the vector lanes, added in the same order as `rows.squared_distance` adds them.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import (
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
from kentroid.kernels.sampling import LEAF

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
def measure_boxes(branch: int, thread: int, rows: Array, boxes: Boxes) -> None:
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
def _transpose_leaf(rows: Array, leaf: int, columns: Array) -> int:
    """Lay a leaf out column by column. Returns its number of rows."""
    first = np.uint64(leaf * LEAF)
    count = min(LEAF, len(rows) - leaf * LEAF)
    for column in range(np.uint64(rows.shape[1])):
        for slot in range(np.uint64(count)):
            columns[column, slot] = rows[first + slot, column]
    return count


@inline
def _strip_distances(columns: Array, start: int, centers: Array, j: int) -> Any:
    diffs = load(columns, (0, start), STRIP) - centers[j, 0]
    squares = diffs * diffs
    for column in range(np.uint64(1), np.uint64(len(columns))):
        diffs = load(columns, (column, start), STRIP) - centers[j, column]
        squares += diffs * diffs
    return squares


@inline
def _filter_centers(boxes: Array, box: int, centers: Array, given: Array, count: int, kept: Array) -> int:
    """Keep, in order, the centres that may be nearest somewhere in a box (Kanungo et al.'s filter)."""
    low, high = corners(boxes, box)
    middle = (low + high) * 0.5
    best, least = given[0], np.inf
    for at in range(np.uint64(count)):
        diffs = load(centers, (given[at], 0), MOST_COLUMNS) - middle
        squared = total(diffs * diffs)
        best = given[at] if squared < least else best
        least = squared if squared < least else least
    best_center = load(centers, (best, 0), MOST_COLUMNS)
    n_kept = np.uint64(0)
    margin = MARGIN * total((high - low) * (high - low)) + 1e-300
    for at in range(np.uint64(count)):
        center = load(centers, (given[at], 0), MOST_COLUMNS)
        corner = select(center > best_center, high, low)  # where it does best against that centre
        to_center, to_best = corner - center, corner - best_center
        kept[n_kept] = given[at]
        n_kept += np.uint64(total(to_center * to_center * (1 - MARGIN) - to_best * to_best) <= margin)
    return np.intp(n_kept)


@parallel
def assign_leaves(
    branch: int,
    thread: int,
    rows: Array,
    boxes: Boxes,
    centers: Array,
    by_rank: Array,
    lists: Array,
    scratch: Array,
    labels: Array,
    counters: Array,
) -> None:
    """Label a branch's rows. An exact tie goes to the centre that comes first in `by_rank`."""
    near_branch, near_leaf, columns = lists[thread, 0], lists[thread, 1], scratch[thread]
    n_near_branch = _filter_centers(boxes.branches, branch, centers, by_rank, len(by_rank), near_branch)
    for leaf in leaves_of(branch, len(rows)):
        n_near_leaf = _filter_centers(boxes.leaves, leaf, centers, near_branch, n_near_branch, near_leaf)
        first = leaf * LEAF
        if n_near_leaf > 1:
            counters[thread, EXACT] += n_near_leaf * _transpose_leaf(rows, leaf, columns)
        for start in range(0, min(LEAF, len(rows) - first), STRIP):
            least, nearest = splat(np.inf, STRIP), splat(np.float64(near_leaf[0]), STRIP)
            n_to_measure = n_near_leaf if n_near_leaf > 1 else 0  # a lone centre needs no distances
            for at in range(np.uint64(n_to_measure)):
                squares = _strip_distances(columns, start, centers, np.uint32(near_leaf[at]))
                nearest = select(squares < least, near_leaf[at], nearest)
                least = minimum(squares, least)
            store_some(labels, first + start, nearest, len(rows) - first - start)
