"""Each row's nearest centre: tensor cores screen all of them, and float64 decides among those left.

`_screen` keeps a row's two lowest scores, and `_list_ambiguous` lists the rows whose second may be the
nearer. For those alone, `_mark` sets a bit for each candidate centre, and `_rerank` measures these. The
list's length stays on the device, so the host waits for nothing.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from kentroid.backends.gpu import bounds
from kentroid.backends.gpu.bounds import limit_as_near_as, limit_within, margin_of, scores_of
from kentroid.backends.gpu.codes import PADDING, Codes, Quantizer, encode
from kentroid.backends.gpu.device import launch
from kentroid.backends.gpu.exact import Points, distances, row_tile
from kentroid.backends.gpu.tile import pointers, products, tiling
from kentroid.support.sizes import SIZES

#: A taller tile of marks would not fit the registers.
MARK_ROWS = 128
#: Enough programs to fill any card. Each takes its share of a list.
PROGRAMS = 2048
#: Rows for a program that does a few operations on each.
ELEMENTWISE_ROWS = 512
#: A key is a score whose last 7 bits are its column in the tile, which changes it by under this share.
KEY_ERROR = tl.constexpr(2.0**-16 * 1.05)
INFINITY = tl.constexpr(float("inf"))


@triton.jit(do_not_specialize=["k", "splits"])
def _screen(
    row_codes: tl.tensor,
    row_lengths: tl.tensor,
    row_radii: tl.tensor,
    codes: tl.tensor,
    lengths: tl.tensor,
    firsts: tl.tensor,
    seconds: tl.tensor,
    picks: tl.tensor,
    k: tl.tensor,
    splits: tl.tensor,
    DEPTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    split, rows = tl.program_id(0) % splits, tl.program_id(0) // splits * ROWS + tl.arange(0, ROWS)
    left = pointers(row_codes, rows, DEPTH, STEP)
    loaded = tl.load(left)
    margins = margin_of(tl.load(row_lengths + rows), tl.load(row_radii + rows), DEPTH)
    first, second = tl.full((ROWS,), INFINITY, tl.float32), tl.full((ROWS,), INFINITY, tl.float32)
    pick, lanes = tl.zeros((ROWS,), tl.int32), tl.arange(0, COLUMNS)
    for tile in range(split, tl.cdiv(k, COLUMNS), splits):
        columns = tile * COLUMNS + lanes
        sums = products(loaded, left, pointers(codes, columns, DEPTH, STEP), DEPTH, STEP)
        scores = scores_of(sums, margins, tl.load(lengths + columns))
        keys = (scores.to(tl.int32, bitcast=True) & -COLUMNS | lanes[None, :]).to(tl.float32, bitcast=True)
        least = tl.min(keys, 1)
        runner_up = tl.min(tl.where(keys == least[:, None], INFINITY, keys), 1)
        second = tl.minimum(tl.minimum(second, runner_up), tl.maximum(first, least))
        pick = tl.where(
            least < first, tile * COLUMNS + (least.to(tl.int32, bitcast=True) & (COLUMNS - 1)), pick
        )
        first = tl.minimum(first, least)
    places = rows * splits + split
    tl.store(firsts + places, first)
    tl.store(seconds + places, second)
    tl.store(picks + places, pick)


@triton.jit(do_not_specialize=["count", "splits"])
def _list_ambiguous(
    firsts: tl.tensor,
    seconds: tl.tensor,
    picks: tl.tensor,
    row_lengths: tl.tensor,
    row_radii: tl.tensor,
    lengths: tl.tensor,
    relative_error: tl.tensor,
    underflow: tl.tensor,
    labels: tl.tensor,
    listed: tl.tensor,
    limits: tl.tensor,
    total: tl.tensor,
    count: tl.tensor,
    splits: tl.tensor,
    DEPTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    live = rows < count
    first, second = tl.full((ROWS,), INFINITY, tl.float32), tl.full((ROWS,), INFINITY, tl.float32)
    pick = tl.zeros((ROWS,), tl.int32)
    for split in range(splits):
        places = rows * splits + split
        least, runner_up = tl.load(firsts + places, live, 0.0), tl.load(seconds + places, live, 0.0)
        second = tl.minimum(tl.minimum(second, runner_up), tl.maximum(first, least))
        pick = tl.where(least < first, tl.load(picks + places, live, 0), pick)
        first = tl.minimum(first, least)
    tl.store(labels + rows, pick, live)
    length, radius = tl.load(row_lengths + rows, live, 0.0), tl.load(row_radii + rows, live, 0.0)
    score, own = first + KEY_ERROR * tl.abs(first), tl.load(lengths + pick)
    limit = limit_as_near_as(score, own, length, radius, tl.load(relative_error), underflow, DEPTH)
    ambiguous = live & (second - KEY_ERROR * tl.abs(second) <= limit)
    # The order of the list depends on timing, and no result depends on that order.
    ones = ambiguous.to(tl.int32)
    slots = tl.atomic_add(total, tl.sum(ones), sem="relaxed") + tl.cumsum(ones, 0) - 1
    tl.store(listed + slots, rows, ambiguous)
    tl.store(limits + slots, limit, ambiguous)


@triton.jit(do_not_specialize=["count"])
def _list_all(
    nearest: tl.tensor,
    scale: tl.tensor,
    row_lengths: tl.tensor,
    row_radii: tl.tensor,
    relative_error: tl.tensor,
    underflow: tl.tensor,
    listed: tl.tensor,
    limits: tl.tensor,
    total: tl.tensor,
    count: tl.tensor,
    DEPTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    live = rows < count
    distance = tl.minimum(tl.sqrt(tl.load(nearest + rows, live, 0.0)) * tl.load(scale), 1e15).to(tl.float32)
    length, radius = tl.load(row_lengths + rows, live, 0.0), tl.load(row_radii + rows, live, 0.0)
    limit = limit_within(distance, length, radius, tl.load(relative_error), underflow, DEPTH)
    tl.store(limits + rows, limit, live)
    tl.store(listed + rows, rows, live)
    tl.store(total, count)


@triton.jit(do_not_specialize=["words", "splits"])
def _mark(
    row_codes: tl.tensor,
    row_lengths: tl.tensor,
    row_radii: tl.tensor,
    codes: tl.tensor,
    lengths: tl.tensor,
    listed: tl.tensor,
    limits: tl.tensor,
    total: tl.tensor,
    marks: tl.tensor,
    words: tl.tensor,
    splits: tl.tensor,
    DEPTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    WORDS: tl.constexpr = COLUMNS // 32
    count, lanes = tl.load(total), tl.arange(0, COLUMNS)
    for start in range(tl.program_id(0) // splits * ROWS, count, tl.num_programs(0) // splits * ROWS):
        slots = start + tl.arange(0, ROWS)
        live = slots < count
        rows, limit = tl.load(listed + slots, live, 0), tl.load(limits + slots, live, 0.0)
        left = pointers(row_codes, rows, DEPTH, STEP)
        loaded = tl.load(left)
        margins = margin_of(tl.load(row_lengths + rows), tl.load(row_radii + rows), DEPTH)
        for tile in range(tl.program_id(0) % splits, words // WORDS, splits):
            columns = tile * COLUMNS + lanes
            sums = products(loaded, left, pointers(codes, columns, DEPTH, STEP), DEPTH, STEP)
            scores = scores_of(sums, margins, tl.load(lengths + columns))
            bits = tl.where(scores <= limit[:, None], (1 << lanes % 32)[None, :], 0)
            places = slots.to(tl.int64)[:, None] * words + (tile * WORDS + tl.arange(0, WORDS))[None, :]
            tl.store(marks + places, tl.sum(tl.reshape(bits, (ROWS, WORDS, 32)), 2), live[:, None])


@triton.jit(do_not_specialize=["words"])
def _rerank(
    values: tl.tensor,
    row_scales: tl.tensor,
    centers: tl.tensor,
    listed: tl.tensor,
    total: tl.tensor,
    marks: tl.tensor,
    words: tl.tensor,
    labels: tl.tensor,
    nearest: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Given `labels`, store the first of the nearest marked centres. Given `nearest`, lower it."""
    count, lanes = tl.load(total), tl.arange(0, 16)[None, :]
    for start in range(tl.program_id(0) * ROWS, count, tl.num_programs(0) * ROWS):
        slots = start + tl.arange(0, ROWS)
        live = slots < count
        rows, line = tl.load(listed + slots, live, 0), marks + slots.to(tl.int64)[:, None] * words
        least, pick = tl.full((ROWS,), INFINITY, tl.float64), tl.zeros((ROWS,), tl.int32)
        for first in range(0, words, 16):
            bits = tl.load(line + first + lanes, live[:, None] & (first + lanes < words), 0)
            word = tl.min(tl.where(bits != 0, lanes, 16), 1)
            while tl.min(word) < 16:
                lowest = tl.where(lanes == word[:, None], bits & -bits, 0)
                # A bit's place is its exponent as a float.
                exponent = tl.sum(lowest, 1).to(tl.float32).to(tl.int32, bitcast=True) >> 23 & 255
                center = (first + word) * 32 + exponent - 127
                squared = distances(values, row_scales, rows, word < 16, centers, center, WIDTH, STEP)
                nearer = (word < 16) & (squared < least)
                least, pick = tl.where(nearer, squared, least), tl.where(nearer, center, pick)
                bits ^= lowest
                word = tl.min(tl.where(bits != 0, lanes, 16), 1)
        if labels is not None:
            tl.store(labels + rows, pick, live)
        else:
            tl.store(nearest + rows, least, live & (least < tl.load(nearest + rows, live, 0.0)))


class AmbiguousRows(NamedTuple):
    """The rows that need exact distances. Only the first `total` entries are in use."""

    rows: Tensor
    #: The highest score of a centre that is worth measuring, for each.
    limits: Tensor
    total: Tensor


class NearestCenterSearch:
    """Some float64 centres, ready to be searched by rows that the same quantizer has encoded."""

    def __init__(self, centers: Tensor, quantizer: Quantizer) -> None:
        self._centers, self._quantizer = centers, quantizer
        self._codes = encode(Points(centers), quantizer)
        self._depth = self._codes.values.shape[1]
        self._tiling = tiling(self._depth, centers.device)
        self._underflow = bounds.underflow_of(self._depth)
        tiles = triton.cdiv(len(centers), self._tiling["COLUMNS"])
        #: The 32-bit words of a row's mask, which has a bit for each centre.
        self._words = tiles * self._tiling["COLUMNS"] // 32
        # Long rows are read again for each tile. Programs that share them keep them in the cache.
        self._splits = min(tiles, 4) if self._depth > 256 else 1

    @cached_property
    def _relative_error(self) -> Tensor:
        return bounds.relative_error_of(self._codes)

    def _runs(self, count: int) -> Iterator[slice]:
        """Short enough that their masks stay within bounds, even if every row is ambiguous."""
        size = PADDING * max(1, SIZES.gpu_mask_bytes // (4 * self._words * PADDING))
        return (slice(first, first + size) for first in range(0, count, size))

    def _new(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self._centers.device)

    def _new_list(self, count: int) -> AmbiguousRows:
        return AmbiguousRows(
            rows=self._new(count, dtype=torch.int32),
            limits=self._new(count),
            total=self._new(1, dtype=torch.int32).zero_(),
        )

    def _measure(
        self,
        points: Points,
        rows: Codes,
        ambiguous: AmbiguousRows,
        labels: Tensor | None = None,
        nearest: Tensor | None = None,
    ) -> None:
        """Mark the listed rows' candidates, and update `labels` or `nearest` by exact distances to them."""
        count, width = points.values.shape
        marks = self._new(count, self._words, dtype=torch.int32)
        grid = (min(triton.cdiv(count, MARK_ROWS), PROGRAMS) * self._splits,)
        centers = self._codes.values, self._codes.lengths
        tile = self._tiling | {"ROWS": MARK_ROWS}
        launch(_mark, grid, *rows, *centers, *ambiguous, marks, self._words, self._splits, **tile)

        tile = row_tile(width)
        grid = (min(triton.cdiv(count, tile["ROWS"]), PROGRAMS),)
        marked = ambiguous.rows, ambiguous.total, marks, self._words
        launch(_rerank, grid, *points, self._centers, *marked, labels, nearest, **tile)

    def screen(self, rows: Codes, labels: Tensor) -> AmbiguousRows:
        """Label the rows by their lowest scores, and list those for which that may be wrong."""
        count, padded, splits = len(labels), len(rows.values), self._splits
        firsts, seconds = self._new(2, padded, splits)
        best = firsts, seconds, self._new(padded, splits, dtype=torch.int32)
        grid = (triton.cdiv(count, self._tiling["ROWS"]) * splits,)
        centers = self._codes.values, self._codes.lengths
        launch(_screen, grid, *rows, *centers, *best, len(self._centers), splits, **self._tiling)

        ambiguous = self._new_list(count)
        errors = rows.lengths, rows.radii, self._codes.lengths, self._relative_error, self._underflow
        grid = (triton.cdiv(count, ELEMENTWISE_ROWS),)
        tile = {"DEPTH": self._depth, "ROWS": ELEMENTWISE_ROWS}
        launch(_list_ambiguous, grid, *best, *errors, labels, *ambiguous, count, splits, **tile)
        return ambiguous

    def label(self, points: Points, rows: Codes, labels: Tensor) -> None:
        """Fill `labels` with each row's nearest centre; the lowest in an exact tie."""
        for run in self._runs(len(labels)):
            ambiguous = self.screen(rows.part(run), labels[run])
            self._measure(points.part(run), rows.part(run), ambiguous, labels=labels[run])

    def lower_distances(self, points: Points, rows: Codes, nearest: Tensor) -> None:
        """Lower each row's squared distance in `nearest` to that of any centre that is nearer."""
        for run in self._runs(len(nearest)):
            codes = rows.part(run)
            count = len(nearest[run])
            ambiguous = self._new_list(count)
            errors = codes.lengths, codes.radii, self._relative_error, self._underflow
            grid = (triton.cdiv(count, ELEMENTWISE_ROWS),)
            tile = {"DEPTH": self._depth, "ROWS": ELEMENTWISE_ROWS}
            launch(_list_all, grid, nearest[run], self._quantizer.scale, *errors, *ambiguous, count, **tile)
            self._measure(points.part(run), codes, ambiguous, nearest=nearest[run])
