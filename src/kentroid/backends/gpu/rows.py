"""The user's rows in blocks, which stay on the GPU as far as they fit and otherwise stream through it."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kentroid.backends.gpu.codes import PADDING, TOP_EXPONENT, Codes, Frame, depth_of, encode
from kentroid.backends.gpu.device import download, free_bytes, upload
from kentroid.backends.gpu.exact import Points, own_distances
from kentroid.backends.gpu.search import Search
from kentroid.engine.trace import note_count
from kentroid.engine.validation import not_finite
from kentroid.kernels.arrays import Array
from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES

#: Labels, weights, distances and the like, which stay on the GPU for all rows.
STATE_BYTES = 64
#: Room for this many blocks in passing, and for this many float64 copies of the centres.
SPARE_BLOCKS, SPARE_CENTERS = 4, 12
SAMPLE_ROWS = 1024


class DeviceRows:
    """Checks the rows, and never changes them. With `unit`, they are read at unit length."""

    def __init__(self, X: Tensor | Array, device: torch.device, unit: bool, k: int) -> None:
        self._X, self.device, self.unit, self.count, self.width = X, device, unit, len(X), int(X.shape[1])
        # Blocks depend on the data's shape alone, so a result does not depend on how many of them stay.
        size = PADDING * max(1, SIZES.gpu_block_values // (depth_of(self.width) * PADDING))
        self._spans = [slice(first, min(first + size, self.count)) for first in range(0, self.count, size)]
        self._room = free_bytes(device) - STATE_BYTES * self.count
        if self._room < 0:
            raise InputError(
                f"{self.count:,} rows need {STATE_BYTES * self.count / 1e9:.3g} GB of the GPU's memory even "
                f"when they stream, and {free_bytes(device) / 1e9:.3g} GB is free."
            )
        block_bytes = min(size, self.count) * depth_of(self.width) * X.itemsize
        self._room -= SPARE_BLOCKS * block_bytes + SPARE_CENTERS * 8 * k * self.width
        self._room -= min(SIZES.gpu_mask_bytes, self.count * k // 8)
        self._values: dict[int, Tensor] = {}
        self._codes: dict[int, Codes] = {}
        #: What brings each row to unit length, or 0 if it is zero.
        self.stretches = self.new(torch.float64) if unit else None
        #: Each column's least and greatest value.
        self.low, self.high = self._scan()

    def new(self, dtype: torch.dtype) -> Tensor:
        """Room for a value for each row."""
        return torch.empty(self.count, dtype=dtype, device=self.device)

    def _fits(self, size: int) -> bool:
        if fits := size <= self._room:
            self._room -= size
        return fits

    def _fetch(self, rows: slice | Array) -> Tensor:
        if isinstance(self._X, np.ndarray):
            return upload(self._X[rows], self.device)
        values = self._X[rows if isinstance(rows, slice) else upload(rows, self._X.device)]
        return values.to(
            self.device, values.dtype if values.is_floating_point() else torch.float64
        ).contiguous()

    def _load(self, span: slice) -> Tensor:
        if (values := self._values.get(span.start)) is None:
            note_count("blocks uploaded")
            values = self._fetch(span)
            in_place = isinstance(self._X, Tensor) and values.data_ptr() == self._X[span].data_ptr()
            if in_place or self._fits(values.nbytes):
                self._values[span.start] = values
        return values

    def _scan(self) -> tuple[Tensor, Tensor]:
        lows, highs = [], []
        for span in self._spans:
            values = self._load(span)
            low, high = torch.aminmax(values, dim=0)
            if not (low.isfinite() & high.isfinite()).all():
                row, column = divmod(int(values.isfinite().view(torch.uint8).argmin()), self.width)
                raise not_finite("X", float(values[row, column]), (span.start + row, column))
            if self.stretches is not None:
                self.stretches[span] = _unit_stretches(values)
            lows.append(low)
            highs.append(high)
        low, high = torch.stack(lows).amin(dim=0).double(), torch.stack(highs).amax(dim=0).double()
        return (torch.full_like(low, -1), torch.ones_like(high)) if self.unit else (low, high)

    @cached_property
    def max_abs(self) -> float:
        return float(torch.maximum(-self.low, self.high).max())

    @cached_property
    def frame(self) -> Frame:
        """Centred amid the rows whatever their outliers, and scaled to hold all from `low` to `high`."""
        sample = self.take(np.arange(0, self.count, math.ceil(self.count / SAMPLE_ROWS)))
        central = (sample - sample.mean(dim=0)).square().sum(dim=1).argsort(stable=True)
        origin = sample[central[: math.ceil(0.75 * len(sample))]].mean(dim=0)
        spread = float(torch.maximum(origin - self.low, self.high - origin).max())
        return Frame(origin, origin.new_full((1,), 2.0 ** min(TOP_EXPONENT - math.frexp(spread)[1], 500)))

    def take(self, rows: Array) -> Tensor:
        """Some rows in float64."""
        values = self._fetch(rows).double()
        return values if self.stretches is None else values * self.stretches[upload(rows, self.device), None]

    def as_centers(self, values: Tensor) -> Tensor:
        """In float64, and at unit length if the rows are."""
        values = values.double()
        return values * _unit_stretches(values)[:, None] if self.unit else values

    def points(self) -> Iterator[tuple[slice, Points]]:
        for span in self._spans:
            yield span, Points(self._load(span), None if self.stretches is None else self.stretches[span])

    def blocks(self) -> Iterator[tuple[slice, Points, Codes]]:
        for span, points in self.points():
            if (codes := self._codes.get(span.start)) is None:
                codes = encode(points, self.frame)
                if self._fits(sum(each.nbytes for each in codes)):
                    self._codes[span.start] = codes
            yield span, points, codes

    def label(self, centers: Tensor, labels: Tensor) -> Iterator[tuple[slice, Points]]:
        """Fill in each block's labels, and yield it while it is on the GPU."""
        search = Search(centers, self.frame)
        for span, points, codes in self.blocks():
            search.label(points, codes, labels[span])
            if points.stretches is not None:
                labels[span].masked_fill_(points.stretches == 0, 0)
            yield span, points

    def with_direction(self) -> Array | None:
        """A mask of the rows that are not zero, if any is and that matters."""
        return None if self.stretches is None or self.stretches.all() else download(self.stretches != 0)


def _unit_stretches(values: Tensor) -> Tensor:
    # Dividing by the largest value first keeps the squares in range.
    first = 1 / torch.linalg.vector_norm(values, math.inf, dim=1).double().clamp(min=1e-300)
    origin, labels = first.new_zeros((1, values.shape[1])), first.new_zeros(len(values), dtype=torch.int32)
    squares = own_distances(Points(values, first), origin, labels)
    return torch.where(squares > 0, first / squares.sqrt(), 0).clamp(max=1e308)
