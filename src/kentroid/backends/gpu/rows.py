"""The user's rows in blocks, which stay on the GPU as far as they fit and otherwise stream through it."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kentroid.backends.gpu.codes import PADDING, TOP_EXPONENT, Codes, Quantizer, depth_of, encode
from kentroid.backends.gpu.device import download, free_bytes, upload
from kentroid.backends.gpu.exact import Points, own_distances
from kentroid.backends.gpu.search import NearestCenterSearch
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
        self._X, self.device, self.unit = X, device, unit
        self.count, self.width = len(X), int(X.shape[1])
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
        self.row_scales = self.new(torch.float64) if unit else None
        #: Each column's least and greatest value.
        self.low, self.high = self._scan()

    def new(self, dtype: torch.dtype) -> Tensor:
        """Room for a value for each row."""
        return torch.empty(self.count, dtype=dtype, device=self.device)

    def _reserve(self, size: int) -> bool:
        """Count these bytes as taken, if there is room for them."""
        if size > self._room:
            return False
        self._room -= size
        return True

    def _fetch(self, rows: slice | Array) -> Tensor:
        if isinstance(self._X, np.ndarray):
            return upload(self._X[rows], self.device)
        values = self._X[rows if isinstance(rows, slice) else upload(rows, self._X.device)]
        dtype = values.dtype if values.is_floating_point() else torch.float64
        return values.to(self.device, dtype).contiguous()

    def _load(self, span: slice) -> Tensor:
        values = self._values.get(span.start)
        if values is None:
            note_count("blocks uploaded")
            values = self._fetch(span)
            in_place = isinstance(self._X, Tensor) and values.data_ptr() == self._X[span].data_ptr()
            if in_place or self._reserve(values.nbytes):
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
            if self.row_scales is not None:
                self.row_scales[span] = _inverse_norms(values)
            lows.append(low)
            highs.append(high)
        low, high = torch.stack(lows).amin(dim=0).double(), torch.stack(highs).amax(dim=0).double()
        return (torch.full_like(low, -1), torch.ones_like(high)) if self.unit else (low, high)

    @cached_property
    def max_abs(self) -> float:
        return float(torch.maximum(-self.low, self.high).max())

    @cached_property
    def quantizer(self) -> Quantizer:
        """Centred amid the rows whatever their outliers, and scaled to hold all from `low` to `high`."""
        sample = self.take(np.arange(0, self.count, math.ceil(self.count / SAMPLE_ROWS)))
        central = (sample - sample.mean(dim=0)).square().sum(dim=1).argsort(stable=True)
        origin = sample[central[: math.ceil(0.75 * len(sample))]].mean(dim=0)
        spread = float(torch.maximum(origin - self.low, self.high - origin).max())
        exponent = min(TOP_EXPONENT - math.frexp(spread)[1], 500)
        return Quantizer(origin, origin.new_full((1,), 2.0**exponent))

    def take(self, rows: Array) -> Tensor:
        """Some rows in float64."""
        values = self._fetch(rows).double()
        if self.row_scales is None:
            return values
        return values * self.row_scales[upload(rows, self.device), None]

    def as_centers(self, values: Tensor) -> Tensor:
        """In float64, and at unit length if the rows are."""
        values = values.double()
        return values * _inverse_norms(values)[:, None] if self.unit else values

    def points(self) -> Iterator[tuple[slice, Points]]:
        for span in self._spans:
            yield span, Points(self._load(span), None if self.row_scales is None else self.row_scales[span])

    def blocks(self) -> Iterator[tuple[slice, Points, Codes]]:
        for span, points in self.points():
            codes = self._codes.get(span.start)
            if codes is None:
                codes = encode(points, self.quantizer)
                if self._reserve(sum(each.nbytes for each in codes)):
                    self._codes[span.start] = codes
            yield span, points, codes

    def label(self, centers: Tensor, labels: Tensor) -> Iterator[tuple[slice, Points]]:
        """Fill in each block's labels, and yield it while it is on the GPU."""
        search = NearestCenterSearch(centers, self.quantizer)
        for span, points, codes in self.blocks():
            search.label(points, codes, labels[span])
            if points.row_scales is not None:
                labels[span].masked_fill_(points.row_scales == 0, 0)
            yield span, points

    def nonzero_rows(self) -> Array | None:
        """A mask of the rows that are not zero, if any is and that matters."""
        return None if self.row_scales is None or self.row_scales.all() else download(self.row_scales != 0)


def _inverse_norms(values: Tensor) -> Tensor:
    # Dividing by the largest value first keeps the squares in range.
    inverse_max = 1 / torch.linalg.vector_norm(values, math.inf, dim=1).double().clamp(min=1e-300)
    origin = inverse_max.new_zeros((1, values.shape[1]))
    labels = inverse_max.new_zeros(len(values), dtype=torch.int32)
    squares = own_distances(Points(values, inverse_max), origin, labels)
    return torch.where(squares > 0, inverse_max / squares.sqrt(), 0).clamp(max=1e308)
