"""Kernels for rows of a few columns, ordered so that each leaf (a run of rows) fills a small box.

Most centres are ruled out for a whole box at once. The rest get exact float64 distances, with rows along
the vector lanes, added in the same order as `rows.between` adds them.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.board import parallel, tasks
from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.sampling import LEAF, Distances, column_total, draw
from kentroid.kernels.vector import convert, largest, load, load_some, maximum, minimum, select, splat, store, store_some, total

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
def _leaves(branch: int, count: int) -> range:
    return range(branch * BRANCH, min((count + LEAF - 1) // LEAF, (branch + 1) * BRANCH))


@inline
def point(rows: Array, i: int) -> Any:
    """A row as a float64 vector, padded with zeros."""
    return convert(load_some(rows, (i, 0), MOST_COLUMNS, rows.shape[1]), np.float64)


@parallel
def measure_boxes(branch: int, seat: int, rows: Array, boxes: Boxes) -> None:
    lowest = highest = point(rows, branch * BRANCH * LEAF)
    for leaf in _leaves(branch, len(rows)):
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
def _corners(boxes: Array, box: int) -> tuple[Any, Any]:
    return load(boxes, (box, LOW, 0), MOST_COLUMNS), load(boxes, (box, HIGH, 0), MOST_COLUMNS)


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
    for column in range(np.uint64(1), np.uint64(len(columns))):
        gaps = load(columns, (column, start), STRIP) - centers[j, column]
        squares += gaps * gaps
    return squares


@inline
def _contenders(boxes: Array, box: int, centers: Array, given: Array, count: int, kept: Array) -> int:
    """Keep, in order, the centres that may be nearest somewhere in a box (Kanungo et al.'s filter)."""
    low, high = _corners(boxes, box)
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
    for leaf in _leaves(branch, len(rows)):
        few = _contenders(boxes.leaves, leaf, centers, near_branch, many, near_leaf)
        first = leaf * LEAF
        if few > 1:
            work[seat, 1] += few * _unpack(rows, leaf, columns)
        for start in range(0, min(LEAF, len(rows) - first), STRIP):
            least, nearest = splat(np.inf, STRIP), splat(np.float64(near_leaf[0]), STRIP)
            for at in range(np.uint64(few if few > 1 else 0)):
                squares = _strip_distances(columns, start, centers, np.uint32(near_leaf[at]))
                nearest, least = select(squares < least, near_leaf[at], nearest), minimum(squares, least)
            store_some(labels, first + start, nearest, len(rows) - first - start)


@inline
def _reaches(boxes: Array, box: int, points: Array, at: int, limit: float) -> bool:
    """Whether a point is within a squared distance of a box."""
    low, high = _corners(boxes, box)
    values = load(points, (at, 0), MOST_COLUMNS)
    gaps = values - minimum(maximum(values, low), high)
    return total(gaps * gaps) * (1 - MARGIN) < limit


class Offers(NamedTuple):
    """What seeding by leaves keeps besides the distances."""

    #: The highest D² in each box.
    leaf_peaks: Array
    branch_peaks: Array
    candidates: Array
    points: Array
    gains: Array  # [branch, candidate]
    scratch: Array
    work: Array


@inline
@tasks
def _offer(
    branch: int, seat: int, rows: Array, boxes: Boxes, state: Distances, offers: Offers, points: Array, keep: bool
) -> None:
    """What each point would save of a branch's weighted D² as a seed. With `keep`, it becomes one."""
    leaf_peaks, branch_peaks, _, _, gains, scratch, work = offers
    weights, nearest, masses, _ = state
    columns, reached = scratch[seat], False
    for at in range(len(points)):
        gains[branch, at] = 0
        reached |= _reaches(boxes.branches, branch, points, at, branch_peaks[branch])
    if not reached:
        return
    peak = 0.0
    for leaf in _leaves(branch, len(rows)):
        first, count = leaf * LEAF, 0
        for at in range(np.uint64(len(points))):
            if not _reaches(boxes.leaves, leaf, points, at, leaf_peaks[leaf]):
                continue
            count = count or _unpack(rows, leaf, columns)
            work[seat, 1] += count
            sums = peaks = splat(0.0, STRIP)
            for start in range(0, count, STRIP):
                old = load(nearest, first + start, STRIP)
                new = minimum(_strip_distances(columns, start, points, at), old)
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


@kernel
def seed_by_leaves(
    board: Array, shared: bool, rows: Array, boxes: Boxes, state: Distances, offers: Offers, uniforms: Array, seeds: Array
) -> int:
    """Choose seeds, each the best of as many draws as a row of `uniforms` has. Returns how many it could."""
    candidates, points, gains = offers.candidates, offers.points, offers.gains
    for step in range(len(seeds)):
        if not draw(state, uniforms[step], candidates):
            return step
        for at in range(len(points)):
            store(points, (at, 0), point(rows, candidates[at]))
        best, most = 0, -1.0
        if len(points) > 1:
            _offer(board, shared, 0, len(gains), (rows, boxes, state, offers, points, False))
            for at in range(len(points)):
                gain = column_total(gains, at)
                if gain > most:
                    best, most = at, gain
        _offer(board, shared, 0, len(gains), (rows, boxes, state, offers, points[best : best + 1], True))
        seeds[step] = candidates[best]
    return len(seeds)
