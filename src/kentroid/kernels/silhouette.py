"""Sums of distances between rows, from a matrix of them that is never stored.

They are Euclidean, or with `manhattan`, sums of absolute differences.
"""

import math

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import absolute, convert, load, splat, sqrt, store, total
from kentroid.kernels.rows import SparseRows
from kentroid.kernels.tile import tile

#: A difference under this share of its terms has lost too many digits.
CANCELLED = 1e-4


@inline
def _manhattan_tile(rows: Array, panel: Array, out: Array, first: int, count: int) -> None:
    for slot in range(count):
        i = np.uint64(first + slot)
        sums = absolute(load(panel, (0, 0), PANEL) - rows[i, 0])
        for column in range(np.uint64(1), np.uint64(rows.shape[1])):
            sums += absolute(load(panel, (column, 0), PANEL) - rows[i, column])
        store(out, (slot, 0), sums)


@parallel
def sum_distances(
    run: int,
    thread: int,
    rows: Array,
    bounds: Array,
    panels: Array,
    present: Array,
    manhattan: bool,
    slots: Array,
    scratch: Array,
    by_run: Array,
    by_row: Array,
) -> None:
    """Between the points in `panels` and a run of at most BLOCK rows, from bounds[run] up to the next.

    Sets by_run[run] to each point's sum over the run, and adds to by_row each row's sum over the points.
    `present` is 1 for a lane that has a point, else 0.
    """
    first, count = bounds[run], bounds[run + 1] - bounds[run]
    scores = scratch[thread]
    for panel in range(len(panels)):
        if manhattan:
            _manhattan_tile(rows, panels[panel], scores, first, count)
        else:
            tile(rows, panels[panel], slots, slots, scores, first, count, False, False, False)
        sums, lanes = splat(0.0, PANEL), load(present, panel * PANEL, PANEL)
        for slot in range(count):
            costs = load(scores, (slot, 0), PANEL)
            distances = convert(costs if manhattan else sqrt(costs), np.float64)
            sums += distances
            by_row[np.uint64(first + slot)] += total(distances * lanes)
        store(by_run, (run, panel * PANEL), sums)


@inline
def _direct_cost(rows: SparseRows, i: int, j: int, manhattan: bool) -> float:
    """Of two rows whose columns rise."""
    cost = 0.0
    left, right = rows.starts[i], rows.starts[j]
    left_end, right_end = rows.starts[i + 1], rows.starts[j + 1]
    while left < left_end or right < right_end:
        in_left = left < left_end and (right == right_end or rows.columns[left] <= rows.columns[right])
        in_right = right < right_end and (left == left_end or rows.columns[right] <= rows.columns[left])
        diff = (rows.values[left] if in_left else 0.0) - (rows.values[right] if in_right else 0.0)
        cost += abs(diff) if manhattan else diff * diff
        left += in_left
        right += in_right
    return cost


@parallel
def sum_sparse_distances(
    task: int,
    thread: int,
    rows: SparseRows,
    columns: SparseRows,
    norms: Array,
    scored: Array,
    ends: Array,
    manhattan: bool,
    scratch: Array,
    out: Array,
) -> None:
    """Set out[task] to the sums from the row scored[task] to the runs of rows that stop before `ends`.

    `columns` is the transpose, `norms` are the rows' costs from zero, and `scratch` is left as zeros.
    """
    i, shared = scored[task], scratch[thread]
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        column, own = rows.columns[entry], rows.values[entry]
        for at in range(np.uint64(columns.starts[column]), np.uint64(columns.starts[column + 1])):
            other = columns.values[at]
            saved = abs(own) + abs(other) - abs(own - other) if manhattan else 2 * own * other
            shared[columns.columns[at]] += saved
    first, norm = 0, norms[i]
    for run in range(len(ends)):
        result = 0.0
        for j in range(np.uint64(first), np.uint64(ends[run])):
            cost = norm + norms[j] - shared[j]
            shared[j] = 0
            if cost < CANCELLED * norm:
                cost = _direct_cost(rows, i, np.intp(j), manhattan)  # type: ignore[arg-type]
            result += cost if manhattan else math.sqrt(cost)
        out[task, run] = result
        first = ends[run]
