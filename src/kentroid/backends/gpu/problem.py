"""What the seeding, Lloyd and refinement drivers see of rows on a GPU."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kentroid.backends.gpu.device import download, upload
from kentroid.backends.gpu.exact import Points, all_distances
from kentroid.backends.gpu.partition import DevicePartition
from kentroid.backends.gpu.potential import DeviceCandidates, DevicePotential
from kentroid.backends.gpu.rows import DeviceRows
from kentroid.backends.gpu.sums import ClusterSums
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.problem import ResidentProblem
from kentroid.engine.sampling import draw_sample
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

#: Distances between centres are held this many at a time.
PAIRS = 1 << 24


class DeviceProblem(ResidentProblem[DevicePartition]):
    def __init__(
        self,
        rows: DeviceRows,
        weights: Array | None,
        metric: Geometry,
        dtype: np.dtype,
        team: Team,
        deliver: Callable[[Tensor], Any],
    ) -> None:
        """`dtype` is that of the centres, and `deliver` puts the labels where the user's rows are."""
        self._rows, self._host_weights, self._dtype, self._deliver = rows, weights, dtype, deliver
        self._weights = None if weights is None else upload(weights, rows.device)
        self.metric, self.team = metric, team
        self.count, self.width, self.max_abs = rows.count, rows.width, rows.max_abs

    @cached_property
    def variance(self) -> float:  # type: ignore[override]
        rows, origin = self._rows, self._rows.quantizer.origin[None]
        sums = ClusterSums(origin, rows.low, rows.high)
        labels = rows.new(torch.int32).zero_()
        for span, points in rows.points():
            sums.add(points, labels[span], None)
        return float(sums.costs / self.count - (sums.means - origin).square().sum()) / self.width

    def partition(self, centers: Array, passes: int) -> DevicePartition:
        return DevicePartition(self._rows, self._weights, self._deliver)

    def take(self, rows: Array) -> Array:
        return download(self._rows.take(rows)).astype(self._dtype)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array | None]:
        return draw_sample(self.count, self._host_weights, size, rng)

    def plusplus(self, rng: np.random.Generator, trials: int) -> DevicePotential:
        return DevicePotential(self._rows, self._weights, rng, trials)

    def candidates(self, rng: np.random.Generator) -> DeviceCandidates:
        return DeviceCandidates(self._rows, self._weights, rng)

    def cheapest_merges(self, centers: Array, weights: Array) -> tuple[Array, Array]:
        points = upload(centers, self._rows.device).double()
        masses = upload(weights, self._rows.device)
        size = max(1, PAIRS // len(centers))
        best = []
        for first in range(0, len(centers), size):
            own = masses[first : first + size, None]
            pairs = all_distances(Points(points[first : first + size]), points)
            pairs *= own * masses / (own + masses).clamp(min=1e-300)
            pairs.diagonal(first).fill_(np.inf)
            best.append(pairs.min(dim=1))
        losses, partners = (download(torch.cat(parts)) for parts in zip(*best, strict=True))
        return partners, losses
