"""Weighted points that stand for a picture's colours: first all of them, then a few cells of similar ones."""

from typing import NamedTuple

import numpy as np

from kentroid.jobs.images.spaces import points_of
from kentroid.kernels.arrays import Array
from kentroid.kernels.colors import OPAQUE, Space, pool_colors
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.team import Team
from kentroid.kernels.jit.vector import bits, convert, largest, load, lowest_bit, maximum, splat, store
from kentroid.support.sizes import SIZES

#: Opaque colours are put this many ranges away from the others, so that no cluster holds both.
OPAQUE_GAP = 1e4


class Cells(NamedTuple):
    #: Each cell's first row, and the one after its last.
    rows: Array
    weights: Array
    #: [cell, axis]
    means: Array
    costs: Array


def weighted_points(colors: Array, counts: Array, space: Space, team: Team) -> tuple[Array, Array]:
    """A point and a weight for each colour, or for each pool of them. Opaque pictures need only 3 columns."""
    most = SIZES.unpooled_colors
    if len(colors) <= most:
        points, weights, opaque = points_of(colors, space, team), counts.astype(np.float64), colors >= OPAQUE
    else:
        pools, table = np.empty(most, np.int64), np.empty(2 << most.bit_length(), np.int32)
        for dropped in range(1, 8):
            table[:], sums = -1, np.zeros((most, 5))
            if (used := pool_colors(space, colors, counts, dropped, table, pools, sums)) > 0:
                break
        weights, opaque = sums[:used, 4].copy(), pools[:used] % 2 == 1
        points = (sums[:used, :4] / weights[:, None]).astype(np.float32)
    if opaque.all():
        return np.ascontiguousarray(points[:, :3]), weights
    points[opaque, 3] = OPAQUE_GAP * space.half_range
    return points, weights


def coarsened(points: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """The means and weights of at most `most` cells, which are small where the points are heavy.

    On a fixed grid, a sky or a wall would fill a few cells and yet deserve many entries of the palette.
    """
    if len(points) <= most:
        return points, weights
    padded = np.zeros((len(points), 4), np.float32)
    padded[:, : points.shape[1]] = points
    cells = Cells(np.empty((most, 2), np.int64), np.empty(most), *np.empty((2, most, 4)))
    used = _split_cells(padded, weights.copy(), cells)
    return cells.means[:used, : points.shape[1]].astype(np.float32), cells.weights[:used]


@inline
def _measure(points: Array, weights: Array, cells: Cells, cell: int, first: int, end: int) -> None:
    # Offsets from a member are exactly zero along an axis on which all members agree.
    origin = convert(load(points, (first, 0), 4), np.float64)
    weight, sums, squares = 0.0, splat(0.0, 4), splat(0.0, 4)
    for row in range(first, end):
        offsets = convert(load(points, (row, 0), 4), np.float64) - origin
        weight += weights[row]
        sums = sums + offsets * weights[row]
        squares = squares + offsets * offsets * weights[row]
    cells.rows[cell, 0], cells.rows[cell, 1], cells.weights[cell] = first, end, weight
    store(cells.means, (cell, 0), origin + sums / weight)
    store(cells.costs, (cell, 0), squares - sums * sums / weight)


@inline
def _partition(points: Array, weights: Array, first: int, end: int, axis: int, cut: float) -> int:
    """Move the rows that lie up to the cut to the front, without a branch. Returns where the others begin."""
    middle = first
    for row in range(first, end):
        is_low, point = points[row, axis] <= cut, load(points, (row, 0), 4)
        store(points, (row, 0), load(points, (middle, 0), 4))
        store(points, (middle, 0), point)
        weights[row], weights[middle] = weights[middle], weights[row]
        middle += is_low
    return middle


@kernel
def _split_cells(points: Array, weights: Array, cells: Cells) -> int:
    """Cut the costliest cells at their means, a round at a time. Returns how many cells there then are."""
    _measure(points, weights, cells, 0, 0, len(points))
    used, bar = 1, np.inf
    while used < len(cells.rows) and bar > 0:
        highest = splat(0.0, 4)
        for cell in range(used):
            highest = maximum(highest, load(cells.costs, (cell, 0), 4))
        bar = largest(highest) / 2
        for cell in range(used):
            axes = bits(load(cells.costs, (cell, 0), 4) > bar)
            if axes and used < len(cells.rows):
                first, end, axis = cells.rows[cell, 0], cells.rows[cell, 1], lowest_bit(axes)
                middle = _partition(points, weights, first, end, axis, cells.means[cell, axis])
                cells.costs[cell, axis] = 0  # lest rounding leave one side empty, round after round
                if first < middle < end:
                    _measure(points, weights, cells, cell, first, middle)
                    _measure(points, weights, cells, used, middle, end)
                    used += 1
    return used
