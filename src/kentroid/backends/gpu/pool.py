"""The two kernels of pooled k-means++: what each candidate would save, and which become seeds."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kentroid.backends.gpu.codes import Codes
from kentroid.backends.gpu.device import launch
from kentroid.backends.gpu.tile import pointers, products, tiling

LARGEST_POOL = 2048
#: Each candidate's savings are added up in this many parts.
PARTS = 512
SEED, PENDING = 1, 2


@triton.jit(do_not_specialize=["tiles", "size"])
def _savings(
    pool_codes: tl.tensor,
    pool_lengths: tl.tensor,
    codes: tl.tensor,
    offsets: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    tiles: tl.tensor,
    size: tl.tensor,
    DEPTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    candidates, part = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1)
    left = pointers(pool_codes, candidates, DEPTH, STEP)
    loaded, lengths = tl.load(left), tl.load(pool_lengths + candidates)
    total = tl.zeros((ROWS,), tl.float32)
    for tile in range(part, tiles, tl.num_programs(1)):
        rows = tile * COLUMNS + tl.arange(0, COLUMNS)
        sums = products(loaded, left, pointers(codes, rows, DEPTH, STEP), DEPTH, STEP)
        saved = tl.maximum(2 * sums + tl.load(offsets + rows)[None, :] - (lengths * lengths)[:, None], 0.0)
        if weights is not None:
            saved *= tl.load(weights + rows)[None, :]
        total += tl.sum(saved, 1)
    tl.store(out + part * size + candidates, total, candidates < size)


def savings(pool: Codes, size: int, rows: Codes, nearest: Tensor, weights: Tensor | None) -> Tensor:
    """About how much each of `size` candidates would lower these rows' D². All is in the copies' units."""
    tile = tiling(rows.values.shape[1], nearest.device)
    padding = 0, len(rows.values) - len(nearest)
    offsets = torch.nn.functional.pad(nearest.float(), padding) - rows.lengths.square()
    weights = None if weights is None else torch.nn.functional.pad(weights.float(), padding)
    tiles = triton.cdiv(len(nearest), tile["COLUMNS"])
    out = offsets.new_empty((min(tiles, PARTS), size))
    grid = (triton.cdiv(size, tile["ROWS"]), len(out))
    launch(_savings, grid, pool.values, pool.lengths, rows.values, offsets, weights, out, tiles, size, **tile)
    return out.sum(dim=0, dtype=torch.float64)


@triton.jit(do_not_specialize=["size", "trials", "wanted"])
def _choose(
    costs: tl.tensor,
    thresholds: tl.tensor,
    gains: tl.tensor,
    between: tl.tensor,
    outcomes: tl.tensor,
    size: tl.tensor,
    trials: tl.tensor,
    wanted: tl.tensor,
    SEED: tl.constexpr,
    PENDING: tl.constexpr,
    POOL: tl.constexpr,
) -> None:
    at = tl.arange(0, POOL)
    live = at < size
    now, threshold = tl.load(costs + at, live, 1.0), tl.load(thresholds + at, live, 2.0)
    then, gain = now, tl.load(gains + at, live, 0.0)
    accepted, outcome = now > threshold, tl.zeros((POOL,), tl.int32)
    while (wanted > 0) & (tl.sum(accepted.to(tl.int32)) >= trials):
        group = accepted & (tl.cumsum(accepted.to(tl.int32), 0) <= trials)
        best = tl.argmax(tl.where(group, gain * (now / then) * (now / then), -1.0), 0)
        outcome = tl.where(at == best, SEED, outcome)
        now = tl.minimum(now, tl.load(between + best * size + at, live, 0.0))
        accepted = accepted & ~group & (now > threshold)
        wanted -= 1
    tl.store(outcomes + at, tl.where(accepted, PENDING, outcome), live)


def choose(
    costs: Tensor, thresholds: Tensor, gains: Tensor, between: Tensor, trials: int, wanted: int
) -> Tensor:
    """Take the candidates in turn, and mark each SEED, and as PENDING those accepted towards the next.

    A candidate is accepted if its D², lowered by the seeds before it, is above its threshold. The gains were
    measured before those seeds, so each is discounted by the square of the share of its D² that is left.
    """
    size = len(costs)
    outcomes = costs.new_empty(size, dtype=torch.int32)
    arguments = costs, thresholds, gains, between, outcomes, size, trials, wanted
    launch(_choose, (1,), *arguments, SEED=SEED, PENDING=PENDING, POOL=LARGEST_POOL, num_warps=8)
    return outcomes
