"""k-means++ on a copy of the rows that is laid out leaf by leaf and column by column.

With rows along the vector lanes a candidate costs no set-up, which beats a pool where a pass is cheap:
when the copy fits the cache, or when boxes let a candidate skip most leaves.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.task_queue import parallel, tasks
from kentroid.kernels.jit.vector import convert, fma, largest, load, maximum, minimum, splat, store, total
from kentroid.kernels.kd_leaves import MARGIN, MOST_COLUMNS, Boxes, corners, leaves_of
from kentroid.kernels.sampling import LEAF, SeedDistances, draw, sum_leaf

HALF = LEAF // 2


class ColumnMajorRows(NamedTuple):
    values: Array  # [leaf, column, slot]
    #: Empty if the rows are too wide for boxes.
    boxes: Boxes
    #: The highest D² in each box.
    leaf_peaks: Array
    branch_peaks: Array


@parallel
def copy_columns(branch: int, thread: int, rows: Array, origin: Array, out: Array) -> None:
    """Copy the rows less `origin`."""
    for leaf in leaves_of(branch, len(rows)):
        count = min(LEAF, len(rows) - leaf * LEAF)
        for column in range(np.uint64(rows.shape[1])):
            line, shift = out[leaf, column], origin[column]
            for slot in range(np.uint64(count)):
                line[slot] = rows[np.uint64(leaf * LEAF) + slot, column] - shift
            for slot in range(np.uint64(count), np.uint64(LEAF)):
                line[slot] = 0


@inline
def _is_near_box(boxes: Array, box: int, points: Array, at: int, limit: float) -> bool:
    """Whether a point may be within a squared distance of a box."""
    if len(boxes) == 0:
        return True
    low, high = corners(boxes, box)
    values = convert(load(points, (at, 0), MOST_COLUMNS), np.float64)
    diffs = values - minimum(maximum(values, low), high)
    return total(diffs * diffs) * (1 - MARGIN) < limit


@inline
def _leaf_distances(values: Array, leaf: int, points: Array, at: int, out: Array) -> None:
    # In two halves, so that the differences need few registers besides the sums.
    front = back = convert(splat(0.0, HALF), values.dtype)
    for column in range(np.uint64(values.shape[1])):
        diffs = load(values, (leaf, column, 0), HALF) - points[at, column]
        front = fma(diffs, diffs, front)
        diffs = load(values, (leaf, column, HALF), HALF) - points[at, column]
        back = fma(diffs, diffs, back)
    store(out, 0, front)
    store(out, HALF, back)


@inline
@tasks
def _try_candidates(
    branch: int,
    thread: int,
    columns: ColumnMajorRows,
    state: SeedDistances,
    points: Array,
    commit: bool,
    scratch: Array,
    gains: Array,
    counters: Array,
) -> None:
    """What each point would save of a branch's weighted D² as a seed. With `commit`, it becomes one."""
    values, boxes, leaf_peaks, branch_peaks = columns
    weights, closest_dist_sq, row_count = state.weights, state.closest_dist_sq, state.row_count
    squares = scratch[thread]
    is_near = False
    for at in range(len(points)):
        store(gains, (branch, 8 * at), splat(0.0, 8))
        is_near |= _is_near_box(boxes.branches, branch, points, at, branch_peaks[branch])
    if not is_near:
        return
    peak = 0.0
    for leaf in leaves_of(branch, row_count):
        first = leaf * LEAF
        count = min(LEAF, row_count - leaf * LEAF)
        for at in range(np.uint64(len(points))):
            if not _is_near_box(boxes.leaves, leaf, points, at, leaf_peaks[leaf]):
                continue
            _leaf_distances(values, leaf, points, at, squares)
            counters[thread, EXACT] += count
            if commit:
                peaks = splat(0.0, 8)
                for start in range(0, count, 8):
                    to_point = convert(load(squares, start, 8), np.float64)
                    new = minimum(to_point, load(closest_dist_sq, first + start, 8))
                    store(closest_dist_sq, first + start, new)
                    peaks = maximum(new, peaks)
                leaf_peaks[leaf] = largest(peaks)
                sum_leaf(state, leaf)
            else:
                sums = load(gains, (branch, 8 * at), 8)
                for start in range(0, count, 8):
                    to_point = convert(load(squares, start, 8), np.float64)
                    saved = maximum(load(closest_dist_sq, first + start, 8) - to_point, 0)
                    sums = fma(load(weights, first + start, 8), saved, sums)
                store(gains, (branch, 8 * at), sums)
        peak = max(peak, leaf_peaks[leaf])
    branch_peaks[branch] = peak


@kernel
def seed_from_columns(
    queue: Array,
    shared: bool,
    columns: ColumnMajorRows,
    state: SeedDistances,
    candidates: Array,
    points: Array,
    scratch: Array,
    gains: Array,
    counters: Array,
    uniforms: Array,
    seeds: Array,
) -> int:
    """Choose seeds, each the best of as many draws as a row of `uniforms` has. Returns how many it could."""
    for step in range(len(seeds)):
        if not draw(state, uniforms[step], candidates):
            return step
        for at in range(len(points)):
            for column in range(columns.values.shape[1]):
                points[at, column] = columns.values[candidates[at] // LEAF, column, candidates[at] % LEAF]
        best, best_gain = 0, -1.0
        if len(points) > 1:
            _try_candidates(
                queue, shared, 0, len(gains), (columns, state, points, False, scratch, gains, counters)
            )
            for at in range(len(points)):
                sums = splat(0.0, 8)
                for branch in range(len(gains)):
                    sums += load(gains, (branch, 8 * at), 8)
                gain = total(sums)
                if gain > best_gain:
                    best, best_gain = at, gain
        winner = points[best : best + 1]
        _try_candidates(
            queue, shared, 0, len(gains), (columns, state, winner, True, scratch, gains, counters)
        )
        seeds[step] = candidates[best]
    return len(seeds)
