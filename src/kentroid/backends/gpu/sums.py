"""Each cluster's sums, added in float64 and in an order that the labels alone decide.

The rows are sorted by label and cut into equal pieces, so no cluster's size unbalances the work. Piece p
keeps its part of cluster j in slot p + j, which no other uses.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kentroid.backends.gpu.device import launch
from kentroid.backends.gpu.exact import Points, read, row_tile
from kentroid.support.sizes import SIZES


@triton.jit(do_not_specialize=["count"])
def _sum_pieces(
    values: tl.tensor,
    row_scales: tl.tensor,
    weights: tl.tensor,
    labels: tl.tensor,
    order: tl.tensor,
    ends: tl.tensor,
    centers: tl.tensor,
    anchors: tl.tensor,
    slots: tl.tensor,
    count: tl.tensor,
    LINE: tl.constexpr,
    PIECE: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    piece, band = tl.program_id(0), tl.program_id(1)
    columns = band * STEP + tl.arange(0, STEP)
    first, last = piece * PIECE, tl.minimum(piece * PIECE + PIECE, count)
    while first < last:
        j = tl.load(labels + tl.load(order + first)).to(tl.int64)
        end = tl.minimum(tl.load(ends + j), last)
        center = tl.load(centers + j * WIDTH + columns, columns < WIDTH, 0.0)[None, :]
        anchor = tl.load(anchors + j * WIDTH + columns, columns < WIDTH, 0.0)[None, :]
        gaps, squares = tl.zeros((ROWS, STEP), tl.float64), tl.zeros((ROWS, STEP), tl.float64)
        masses = tl.zeros((ROWS,), tl.float64)
        for start in range(first, end, ROWS):
            places = start + tl.arange(0, ROWS)
            live = places < end
            rows = tl.load(order + places, live, 0)
            weight = live.to(tl.float64) if weights is None else tl.load(weights + rows, live, 0.0)
            tile = read(values, row_scales, rows, live, columns, WIDTH)
            gaps += weight[:, None] * (tile - anchor)
            squares += weight[:, None] * (tile - center) * (tile - center)
            masses += weight
        slot = slots + (piece + j) * LINE
        tl.store(slot + columns, tl.sum(gaps, 0), columns < WIDTH)
        tl.store(slot + WIDTH, tl.sum(masses), band == 0)
        tl.store(slot + WIDTH + 1 + band, tl.sum(tl.sum(squares, 0)))
        first = end


@triton.jit
def _add_slots(
    slots: tl.tensor,
    ends: tl.tensor,
    totals: tl.tensor,
    PIECE: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    j, columns = tl.program_id(0), tl.program_id(1) * STEP + tl.arange(0, STEP)
    first, end = tl.load(ends + j - 1, j > 0, 0), tl.load(ends + j)
    if first < end:
        sums, last = tl.zeros((ROWS, STEP), tl.float64), tl.cdiv(end, PIECE)
        for start in range(first // PIECE, last, ROWS):
            pieces = start + tl.arange(0, ROWS)
            sums += read(slots, None, pieces + j, pieces < last, columns, WIDTH)
        places = totals + j.to(tl.int64) * WIDTH + columns
        tl.store(places, tl.load(places, columns < WIDTH, 0.0) + tl.sum(sums, 0), columns < WIDTH)


class ClusterSums:
    """For each cluster: its weight, its cost at its centre, and its rows' weighted gaps from its anchor."""

    def __init__(self, centers: Tensor, low: Tensor, high: Tensor) -> None:
        """The anchors are the centres, held within the rows' range so that the gaps keep their digits."""
        self._centers = centers
        self._anchors = centers.clamp(low, high)
        k, self._width = centers.shape
        self._tile = row_tile(self._width)
        self._bands = triton.cdiv(self._width, self._tile["STEP"])
        self._totals = centers.new_zeros((k, self._width + 1 + self._bands))

    def add(self, points: Points, labels: Tensor, weights: Tensor | None) -> None:
        k, line = self._totals.shape
        count = len(labels)
        # A radix sort takes a pass for each byte of its keys.
        kind = torch.uint8 if k < 1 << 8 else torch.int16 if k < 1 << 15 else torch.int32
        keys, order = torch.sort(labels.to(kind), stable=True)
        clusters = torch.arange(k, dtype=kind, device=labels.device)
        ends = torch.searchsorted(keys, clusters, right=True, out_int32=True)
        piece_rows = SIZES.gpu_sum_rows
        pieces = triton.cdiv(count, piece_rows)
        slots = self._totals.new_empty((pieces + k, line))
        arguments = *points, weights, labels, order, ends, self._centers, self._anchors, slots, count
        launch(_sum_pieces, (pieces, self._bands), *arguments, LINE=line, PIECE=piece_rows, **self._tile)
        tile = row_tile(line)
        grid = k, triton.cdiv(line, tile["STEP"])
        launch(_add_slots, grid, slots, ends, self._totals, PIECE=piece_rows, **tile)

    @property
    def weights(self) -> Tensor:
        return self._totals[:, self._width]

    @property
    def costs(self) -> Tensor:
        return self._totals[:, self._width + 1 :].sum(dim=1)

    @property
    def means(self) -> Tensor:
        """NaN for a cluster of no weight."""
        return torch.addcdiv(self._anchors, self._totals[:, : self._width], self.weights[:, None])
