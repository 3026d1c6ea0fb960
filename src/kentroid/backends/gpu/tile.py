"""The one tensor-core tile: inner products of float16 copies, summed in float32."""

from functools import cache

import torch
import triton
import triton.language as tl

#: This generation has the shared memory and the free registers for a tile twice as tall.
HOPPER = 9


def tiling_for(depth: int, generation: int) -> dict[str, int]:
    """A program multiplies ROWS copies by COLUMNS others, STEP of their DEPTH values at a time."""
    if depth <= 128:  # two programs fit a core, so that one's ending overlaps the other's products
        rows, step, stages = 128, depth, 2
    else:
        rows = 256 if generation == HOPPER else 128
        step, stages = 64, 3
    return {"DEPTH": depth, "ROWS": rows, "COLUMNS": 128, "STEP": step, "num_warps": 8, "num_stages": stages}


@cache
def tiling(depth: int, device: torch.device) -> dict[str, int]:
    return tiling_for(depth, torch.cuda.get_device_properties(device).major)


@triton.jit
def pointers(codes: tl.tensor, rows: tl.tensor, DEPTH: tl.constexpr, STEP: tl.constexpr) -> tl.tensor:
    return codes + rows.to(tl.int64)[:, None] * DEPTH + tl.arange(0, STEP)[None, :]


@triton.jit
def products(
    loaded: tl.tensor, left: tl.tensor, right: tl.tensor, DEPTH: tl.constexpr, STEP: tl.constexpr
) -> tl.tensor:
    """Between the copies at two tiles of `pointers`. `loaded` is `left` loaded, which serves short copies."""
    if DEPTH == STEP:
        sums = tl.dot(loaded, tl.trans(tl.load(right)))
    else:
        sums = tl.zeros((left.shape[0], right.shape[0]), tl.float32)
        for first in range(0, DEPTH, STEP):
            sums = tl.dot(tl.load(left + first), tl.trans(tl.load(right + first)), sums)
    return sums
