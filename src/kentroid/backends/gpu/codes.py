"""float16 copies of rows and centres for the tensor cores, and how far each copy is from its original."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from kentroid.backends.gpu.device import launch
from kentroid.backends.gpu.exact import Points, read, row_tile

#: Copies come in multiples of this many rows, so that a tile needs no mask.
PADDING = 256
#: The length given to padding, which makes it farther than any point.
PADDED_LENGTH = tl.constexpr(1e15)
#: float16's normal range. Smaller values become zero, so nothing rests on how subnormals are multiplied.
SMALLEST, LARGEST = tl.constexpr(2.0**-14), tl.constexpr(65504.0)
#: Rows are scaled to stay under 2 ** this, which leaves room for centres eight times as far out.
TOP_EXPONENT = 13


class Quantizer(NamedTuple):
    """A point x is copied as (x - origin) * scale. Both are float64 tensors, and the scale a power of two."""

    origin: Tensor
    scale: Tensor


class Codes(NamedTuple):
    values: Tensor
    #: In the quantizer's units: each copy's length, and an upper bound on its distance from the original.
    lengths: Tensor
    radii: Tensor

    def part(self, span: slice) -> "Codes":
        return Codes(*(each[span] for each in self))


def depth_of(width: int) -> int:
    """The columns of a copy: what tensor cores take at once, or a multiple of that."""
    return max(16, triton.next_power_of_2(width)) if width <= 128 else 64 * triton.cdiv(width, 64)


@triton.jit(do_not_specialize=["count"])
def _encode(
    values: tl.tensor,
    row_scales: tl.tensor,
    origin: tl.tensor,
    scale: tl.tensor,
    codes: tl.tensor,
    lengths: tl.tensor,
    radii: tl.tensor,
    count: tl.tensor,
    DEPTH: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)).to(tl.int64)
    live = rows < count
    squares = tl.zeros((ROWS, STEP), tl.float64)
    errors = tl.zeros((ROWS, STEP), tl.float64)
    for first in range(0, DEPTH, STEP):
        columns = first + tl.arange(0, STEP)
        wanted = read(values, row_scales, rows, live, columns, WIDTH)
        wanted -= tl.load(origin + columns, columns < WIDTH, 0.0)[None, :]
        wanted = tl.where(live[:, None], wanted * tl.load(scale), 0.0)
        narrow = tl.minimum(tl.maximum(wanted, -LARGEST), LARGEST).to(tl.float32)
        code = tl.where(tl.abs(narrow) < SMALLEST, 0.0, narrow).to(tl.float16)
        tl.store(codes + rows[:, None] * DEPTH + columns[None, :], code, (columns < DEPTH)[None, :])
        kept = code.to(tl.float32).to(tl.float64)
        squares += kept * kept
        errors += (wanted - kept) * (wanted - kept)
    tl.store(lengths + rows, tl.where(live, tl.sqrt(tl.sum(squares, 1)).to(tl.float32), PADDED_LENGTH))
    tl.store(radii + rows, tl.sqrt(tl.sum(errors, 1)).to(tl.float32) * 1.001)


def encode(points: Points, quantizer: Quantizer) -> Codes:
    count, width = points.values.shape
    padded = PADDING * triton.cdiv(count, PADDING)
    depth = depth_of(width)
    device = points.values.device
    lengths, radii = torch.empty((2, padded), dtype=torch.float32, device=device)
    codes = Codes(torch.empty((padded, depth), dtype=torch.float16, device=device), lengths, radii)
    tile = row_tile(depth) | {"WIDTH": width}
    launch(_encode, (padded // tile["ROWS"],), *points, *quantizer, *codes, count, DEPTH=depth, **tile)
    return codes
