"""Kernels for rows of a few columns, ordered so that each leaf (a run of rows) fills a small box.

Most centres are ruled out for a whole box at once. The rest get exact float64 distances, with rows along
the vector lanes, added in the same order as `rows.between` adds them.
"""

from typing import Any

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, inline
from kentroid.kernels.vector import largest, load, load_some, maximum, minimum, select, splat, store, store_some, total

#: Rows in a leaf, and leaves in a branch. A task is one branch.
LEAF, BRANCH = 64, 16
LOW, HIGH = 0, 1
#: Rows that are scored together.
STRIP = 16


@inline
def _leaves(branch: int, count: int) -> range:
    return range(branch * BRANCH, min((count + LEAF - 1) // LEAF, (branch + 1) * BRANCH))


@parallel
def measure_boxes(branch: int, seat: int, rows: Array, leaf_boxes: Array, branch_boxes: Array) -> None:
    for column in range(np.uint64(rows.shape[1])):
        lowest, highest = np.inf, -np.inf
        for leaf in _leaves(branch, len(rows)):
            low = high = rows[leaf * LEAF, column]
            for i in range(np.uint64(leaf * LEAF), np.uint64(min(len(rows), (leaf + 1) * LEAF))):
                value = rows[i, column]
                low, high = value if value < low else low, value if value > high else high
            leaf_boxes[leaf, column, LOW], leaf_boxes[leaf, column, HIGH] = low, high
            lowest, highest = min(lowest, low), max(highest, high)
        branch_boxes[branch, column, LOW], branch_boxes[branch, column, HIGH] = lowest, highest


@inline
def _unpack(rows: Array, leaf: int, columns: Array) -> int:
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
    for column in range(np.uint64(1), np.uint64(centers.shape[1])):
        gaps = load(columns, (column, start), STRIP) - centers[j, column]
        squares += gaps * gaps
    return squares


@inline
def _contenders(box: Array, centers: Array, given: Array, count: int, kept: Array) -> int:
    """Keep, in order, the centres that may be nearest somewhere in a box (Kanungo et al.'s filter)."""
    width = np.uint64(len(box))
    best, least, diagonal = np.uint32(0), np.inf, 0.0
    for at in range(np.uint64(count)):
        j, squared = np.uint32(given[at]), 0.0
        for column in range(width):
            squared += (centers[j, column] - (box[column, LOW] + box[column, HIGH]) * 0.5) ** 2
        best, least = j if squared <= least else best, squared if squared <= least else least
    for column in range(width):
        diagonal += (box[column, HIGH] - box[column, LOW]) ** 2
    found = np.uint64(0)
    for at in range(np.uint64(count)):
        j, own, rival = np.uint32(given[at]), 0.0, 0.0
        for column in range(width):  # the corner where centre j does best against the best one
            corner = box[column, np.uint64(centers[j, column] > centers[best, column])]
            own += (corner - centers[j, column]) ** 2
            rival += (corner - centers[best, column]) ** 2
        kept[found] = j
        found += np.uint64(not own - rival > 1e-12 * (own + diagonal) + 1e-300)
    return np.intp(found)


@parallel
def assign_leaves(
    branch: int,
    seat: int,
    rows: Array,
    leaf_boxes: Array,
    branch_boxes: Array,
    centers: Array,
    by_rank: Array,
    lists: Array,
    scratch: Array,
    labels: Array,
    work: Array,
) -> None:
    """Label a branch's rows. An exact tie goes to the centre that comes first in `by_rank`."""
    near_branch, near_leaf, columns = lists[seat, 0], lists[seat, 1], scratch[seat]
    many = _contenders(branch_boxes[branch], centers, by_rank, len(by_rank), near_branch)
    for leaf in _leaves(branch, len(rows)):
        few = _contenders(leaf_boxes[leaf], centers, near_branch, many, near_leaf)
        first = leaf * LEAF
        if few > 1:
            work[seat, 1] += few * _unpack(rows, leaf, columns)
        for start in range(0, min(LEAF, len(rows) - first), STRIP):
            least, nearest = splat(np.inf, STRIP), splat(np.float64(near_leaf[0]), STRIP)
            for at in range(np.uint64(few if few > 1 else 0)):
                j = np.uint32(near_leaf[at])
                squares = _strip_distances(columns, start, centers, j)
                nearest, least = select(squares < least, j, nearest), minimum(squares, least)
            store_some(labels, first + start, nearest, len(rows) - first - start)


@inline
def _reaches(box: Array, rows: Array, i: int, limit: float) -> bool:
    """Whether row i may be within a squared distance of some point in the box."""
    squared = 0.0
    for column in range(np.uint64(len(box))):
        value = np.float64(rows[i, column])
        squared += (value - min(max(value, box[column, LOW]), box[column, HIGH])) ** 2
    return squared < limit


@parallel
def offer_to_leaves(
    branch: int,
    seat: int,
    rows: Array,
    leaf_boxes: Array,
    branch_boxes: Array,
    weights: Array,
    nearest: Array,
    masses: Array,
    leaf_peaks: Array,
    branch_peaks: Array,
    candidates: Array,
    keep: bool,
    scratch: Array,
    gains: Array,
    work: Array,
) -> None:
    """What each candidate row would save of the weighted `nearest` distances. With `keep`, it does so."""
    columns, reached = scratch[seat], False
    for at in range(len(candidates)):
        gains[branch, at] = 0
        reached |= _reaches(branch_boxes[branch], rows, candidates[at], branch_peaks[branch])
    if not reached:
        return
    peak = 0.0
    for leaf in _leaves(branch, len(rows)):
        first, count = leaf * LEAF, 0
        for at in range(len(candidates)):
            i = np.uint64(candidates[at])
            if not _reaches(leaf_boxes[leaf], rows, i, leaf_peaks[leaf]):
                continue
            count = count or _unpack(rows, leaf, columns)
            work[seat, 1] += count
            sums = peaks = splat(0.0, STRIP)
            for start in range(0, count, STRIP):
                old = load(nearest, first + start, STRIP)
                new = minimum(_strip_distances(columns, start, rows, i), old)
                sums += load_some(weights, first + start, STRIP, count - start) * (new if keep else old - new)
                if keep:
                    store(nearest, first + start, new)
                    peaks = maximum(new, peaks)
            if keep:
                masses[leaf], leaf_peaks[leaf] = total(sums), largest(peaks)
            else:
                gains[branch, at] += total(sums)
        peak = max(peak, leaf_peaks[leaf])
    branch_peaks[branch] = peak
