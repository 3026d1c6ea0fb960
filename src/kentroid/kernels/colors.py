"""Colours as points, and error diffusion. A colour is a word with the bytes red (lowest), green, blue, alpha.

A point is (alpha * (colour - grey), alpha * half the distance from black to white), with grey midway between
those. The squared distance of two points is then the mean of the squared errors over black and over white.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import fma, load, minimum, select, smallest, splat, store
from kentroid.kernels.rows import BLOCK

#: Colours from this one up are opaque, and those below VISIBLE are clear.
OPAQUE, VISIBLE = 0xFF000000, 0x01000000
#: Rows that one task dithers. It starts LEAD_IN rows early, so that no seam shows.
BAND, LEAD_IN = 256, 32
#: Palette entries that are measured together.
STRIP = 8

Triple = tuple[float, float, float]
Square = tuple[Triple, Triple, Triple]


class Space(NamedTuple):
    is_oklab: bool
    #: The value of each byte: for OKLab, its linear light.
    levels: Array
    grey: Triple
    half_range: float
    #: For OKLab: from linear light to the cones' responses, and from their cube roots to a point.
    to_cones: Square
    to_point: Square


@inline
def _times(matrix: Square, x: float, y: float, z: float) -> Triple:
    a, b, c = matrix
    return a[0] * x + a[1] * y + a[2] * z, b[0] * x + b[1] * y + b[2] * z, c[0] * x + c[1] * y + c[2] * z


@inline
def _cube_root(value: float) -> float:
    """Good to float32 from 1e-5 to 1, and several times quicker than the C library's."""
    fourth = np.sqrt(np.sqrt(value))
    root = fourth * np.sqrt(np.sqrt(fourth))
    for _ in range(2):  # Halley's method
        cube = root * root * root
        root *= (cube + 2 * value) / (2 * cube + value + 1e-300)
    return root


@inline
def _point(space: Space, color: int) -> tuple[float, float, float, float]:
    x, y, z = space.levels[color & 255], space.levels[color >> 8 & 255], space.levels[color >> 16 & 255]
    if space.is_oklab:
        x, y, z = _times(space.to_cones, x, y, z)
        x, y, z = _times(space.to_point, _cube_root(x), _cube_root(y), _cube_root(z))
    alpha, grey = (color >> 24) / 255, space.grey
    return alpha * (x - grey[0]), alpha * (y - grey[1]), alpha * (z - grey[2]), alpha * space.half_range


@parallel
def place_colors(task: int, thread: int, space: Space, colors: Array, points: Array) -> None:
    for i in range(task * BLOCK, min(len(colors), (task + 1) * BLOCK)):
        points[i, 0], points[i, 1], points[i, 2], points[i, 3] = _point(space, colors[i])


@kernel
def pool_colors(
    space: Space, colors: Array, counts: Array, dropped: int, table: Array, cells: Array, sums: Array
) -> int:
    """Add up the points and counts of the colours that agree but for their `dropped` low bits.

    Returns how many `cells` that fills, or -1 if there are too few. The lowest bit of a cell says whether it
    is opaque. `table` is a hash table of -1s, and its length a power of two.
    """
    mask = (255 >> dropped << dropped) * 0x01010101  # the high bits of each byte
    used = 0
    for i in range(len(colors)):
        cell = (colors[i] & mask) << 1 | (colors[i] >= OPAQUE)
        slot = (cell * 0x61C8864680B583EB) >> 40 & (len(table) - 1)
        while table[slot] >= 0 and cells[table[slot]] != cell:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            if used == len(cells):
                return -1
            table[slot], cells[used] = used, cell
            used += 1
        row, point = table[slot], _point(space, colors[i])
        for column in range(4):
            sums[row, column] += counts[i] * point[column]
        sums[row, 4] += counts[i]
    return used


class Choices(NamedTuple):
    """The palette entries that a pixel may take, indexed first by whether it is opaque."""

    #: [opaque, column, entry]: a point, infinite if barred or past the last, and then the entry's number.
    points: Array
    lows: Array  # [opaque, column]
    highs: Array
    #: The entry for clear pixels.
    clear: int


@inline
def _nearest(points: Array, wanted: Array) -> int:
    least, entries = splat(np.float32(np.inf), STRIP), splat(np.float32(0), STRIP)
    for first in range(0, points.shape[1], STRIP):
        squares = splat(np.float32(0), STRIP)
        for column in range(4):
            diffs = load(points, (column, first), STRIP) - wanted[column]
            squares = fma(diffs, diffs, squares)
        entries = select(squares < least, load(points, (4, first), STRIP), entries)
        least = minimum(squares, least)
    return int(smallest(select(least == smallest(least), entries, np.inf)))


@parallel
def dither_bands(
    band: int, thread: int, space: Space, pixels: Array, choices: Choices, scratch: Array, out: Array
) -> None:
    """Floyd and Steinberg's error diffusion, along the rows in alternating directions.

    `scratch` is [thread, row's parity, 1 + x, column]: the errors passed on, and last the point to match.
    """
    width, top = pixels.shape[1], band * BAND
    for y in range(max(0, top - LEAD_IN), min(len(pixels), top + BAND)):
        parity = y & 1
        here, below = scratch[thread, parity], scratch[thread, 1 - parity]
        step = 1 - 2 * parity
        for x in range(width + 2):
            store(below, (x, 0), splat(np.float32(0), 4))
            if y == max(0, top - LEAD_IN):
                store(here, (x, 0), splat(np.float32(0), 4))
        wanted = here[width + 2]
        for turn in range(width):
            x = turn if step > 0 else width - 1 - turn
            color, entry = pixels[y, x], choices.clear
            if color >= VISIBLE:
                opaque, point = np.intp(color >= OPAQUE), _point(space, color)
                # An error that no entry can repay would grow without end, and smear into other areas.
                for column in range(4):
                    value = max(np.float32(point[column]) + here[x + 1, column], choices.lows[opaque, column])
                    wanted[column] = min(value, choices.highs[opaque, column])
                entry = _nearest(choices.points[opaque], wanted)
                for column in range(4):
                    error = (wanted[column] - choices.points[opaque, column, entry]) * np.float32(1 / 16)
                    here[x + 1 + step, column] += np.float32(7) * error
                    below[x + 1 - step, column] += np.float32(3) * error
                    below[x + 1, column] += np.float32(5) * error
                    below[x + 1 + step, column] += error
            if y >= top:
                out[y, x] = entry
