"""Squared distances by direct differences in float64."""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from kentroid.backends.gpu.device import launch

#: In `all_distances`, a thread then holds 8 rows by 4 centres.
PAIR_TILE = {"ROWS": 8, "CENTERS": 256, "num_warps": 2}


class Points(NamedTuple):
    """A C-ordered matrix of any float type. Each row is read in float64, times its scale if it has one."""

    values: Tensor
    row_scales: Tensor | None = None

    def part(self, span: slice) -> "Points":
        return Points(self.values[span], None if self.row_scales is None else self.row_scales[span])


def row_tile(width: int) -> dict[str, int]:
    """How many rows, and how many of their columns, a program holds in float64 at a time."""
    step = min(triton.next_power_of_2(width), 128)
    return {"WIDTH": width, "ROWS": min(1024 // step, 128), "STEP": step}


@triton.jit
def read(
    values: tl.tensor,
    row_scales: tl.tensor,
    rows: tl.tensor,
    live: tl.tensor,
    columns: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """A tile of points, with zeros for rows that are not live and columns past the end."""
    inside = live[:, None] & (columns < WIDTH)[None, :]
    tile = tl.load(values + rows.to(tl.int64)[:, None] * WIDTH + columns[None, :], inside, 0.0)
    if tile.dtype != tl.float64:
        tile = tile.to(tl.float32).to(tl.float64)
    if row_scales is not None:
        tile *= tl.load(row_scales + rows, live, 0.0)[:, None]
    return tile


@triton.jit
def distances(
    values: tl.tensor,
    row_scales: tl.tensor,
    rows: tl.tensor,
    live: tl.tensor,
    centers: tl.tensor,
    labels: tl.tensor,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
) -> tl.tensor:
    """From each of some rows to the centre that its label names."""
    squares = tl.zeros((rows.shape[0], STEP), tl.float64)
    for first in range(0, WIDTH, STEP):
        columns = first + tl.arange(0, STEP)
        gaps = read(values, row_scales, rows, live, columns, WIDTH)
        gaps -= read(centers, None, labels, live, columns, WIDTH)
        squares += gaps * gaps
    return tl.sum(squares, 1)


@triton.jit(do_not_specialize=["count"])
def _own_distances(
    values: tl.tensor,
    row_scales: tl.tensor,
    centers: tl.tensor,
    labels: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    live = rows < count
    own = tl.load(labels + rows, live, 0)
    tl.store(out + rows, distances(values, row_scales, rows, live, centers, own, WIDTH, STEP), live)


def own_distances(points: Points, centers: Tensor, labels: Tensor) -> Tensor:
    count, width = points.values.shape
    out, tile = centers.new_empty(count), row_tile(width)
    launch(_own_distances, (triton.cdiv(count, tile["ROWS"]),), *points, centers, labels, out, count, **tile)
    return out


@triton.jit(do_not_specialize=["count", "k"])
def _all_distances(
    values: tl.tensor,
    row_scales: tl.tensor,
    by_column: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    k: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CENTERS: tl.constexpr,
) -> None:
    down = tl.cdiv(count, ROWS)
    rows = (tl.program_id(0) % down * ROWS + tl.arange(0, ROWS)).to(tl.int64)
    centers = tl.program_id(0) // down * CENTERS + tl.arange(0, CENTERS)
    squares = tl.zeros((ROWS, CENTERS), tl.float64)
    coordinates = by_column + centers
    for column in range(WIDTH):
        gaps = read(values, row_scales, rows, rows < count, column + tl.arange(0, 1), WIDTH)
        gaps -= tl.load(coordinates, centers < k, 0.0)[None, :]
        squares += gaps * gaps
        coordinates += k
    inside = (rows < count)[:, None] & (centers < k)[None, :]
    tl.store(out + rows[:, None] * k + centers[None, :], squares, inside)


def all_distances(points: Points, centers: Tensor) -> Tensor:
    (count, width), k = points.values.shape, len(centers)
    out = centers.new_empty((count, k))
    grid = (triton.cdiv(count, PAIR_TILE["ROWS"]) * triton.cdiv(k, PAIR_TILE["CENTERS"]),)
    launch(_all_distances, grid, *points, centers.T.contiguous(), out, count, k, WIDTH=width, **PAIR_TILE)
    return out
