"""A CUDA tensor, or an array that is to be worked on by a GPU, as the estimators see it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kentroid.backends.gpu.device import download, find_device, upload
from kentroid.backends.gpu.exact import all_distances, own_distances
from kentroid.backends.gpu.problem import PAIRS, DeviceProblem
from kentroid.backends.gpu.rows import DeviceRows
from kentroid.engine import validation
from kentroid.engine.matrix import LARGEST, Matrix
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.cosine import Cosine
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.source import Goal, Source
from kentroid.engine.units import Units, WeightSurvey, scaled_weights, weights_for_sums
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError


def on_device(X: Any, device: Any) -> "DeviceSource":
    """X is a checked array, or a tensor on a GPU, where it stays unless `device` numbers another."""
    if not isinstance(X, Tensor):
        if not isinstance(X, np.ndarray):
            raise InputError("A GPU takes only dense rows. Leave out the device for a sparse matrix.")
        return DeviceSource(X, find_device(device), X.dtype)
    is_float8 = X.is_floating_point() and X.itemsize < 2
    if X.layout != torch.strided or X.is_complex() or is_float8:
        raise InputError(f"X must be a dense tensor of real numbers, not {X.layout} and {X.dtype}.")
    if X.ndim != 2 or not X.numel() or max(X.shape) > validation.MOST_ROWS:
        limit = f"{validation.MOST_ROWS:,}"
        raise InputError(f"X must have 1 to {limit} rows and columns, not the shape {tuple(X.shape)}.")
    dtype = validation.working_type(X.dtype)
    stays = device is None or str(device) == X.device.type
    return DeviceSource(X.detach(), find_device(X.device if stays else device), dtype)


def _require_range(name: str, max_abs: float) -> None:
    if max_abs > LARGEST or 0 < max_abs < 1 / LARGEST:
        raise InputError(
            f"The largest value of {name} is {max_abs:g}, but a GPU needs one from {1 / LARGEST:.0e} to "
            f"{LARGEST:.0e}. Rescale the data, or leave out the device."
        )


class DeviceSource(Source):
    def __init__(self, X: Tensor | Array, device: torch.device, dtype: np.dtype) -> None:
        self._X, self._device, self.dtype = X, device, dtype
        self.shape = X.shape[0], X.shape[1]

    def _deliver(self, values: Tensor) -> Any:
        return values.to(self._X.device) if isinstance(self._X, Tensor) else download(values)

    def _rows(self, metric: Geometry, k: int) -> DeviceRows:
        if not isinstance(metric, Euclidean | Cosine):
            raise InputError("On a GPU, the metric must be 'euclidean' or 'cosine'.")
        return DeviceRows(self._X, self._device, isinstance(metric, Cosine), k)

    def prepare(self, weights: Any, goal: Goal, team: Team) -> tuple[DeviceProblem, Units]:
        if goal.trim:
            raise InputError("Trimming runs on the CPU only: leave out either trim or the device.")
        weights = validation.as_weights(weights, self.shape[0])
        rows = self._rows(goal.metric, goal.k)
        _require_range("X", rows.max_abs)
        if not rows.unit:
            _require_range("init", max(goal.start_max_abs(team), rows.max_abs))
        counted = rows.nonzero_rows()
        # The kernels scale the rows as they read them, so the values stay as they are.
        units = goal.metric.units(1, WeightSurvey.of(weights, counted))
        weights = scaled_weights(weights, counted, units.weights)
        return DeviceProblem(rows, weights, goal.metric, self.dtype, team, self._deliver), units

    def _with_centers(self, metric: Geometry, centers: Array, team: Team) -> tuple[DeviceRows, Tensor]:
        validation.finite_max_abs(Matrix(centers, team), "cluster_centers_")
        metric.project(centers)  # refuses what cannot be a centre
        rows = self._rows(metric, len(centers))
        exact = rows.as_centers(upload(centers, self._device))
        rows.low, rows.high = rows.low.minimum(exact.amin(dim=0)), rows.high.maximum(exact.amax(dim=0))
        _require_range("X and cluster_centers_", rows.max_abs)
        return rows, exact

    def labels(self, metric: Geometry, centers: Array, team: Team) -> Any:
        rows, exact = self._with_centers(metric, centers, team)
        labels = rows.new(torch.int32)
        for _ in rows.label(exact, labels):
            pass
        return self._deliver(labels)

    def distances(self, metric: Geometry, centers: Array, team: Team) -> Any:
        rows, exact = self._with_centers(metric, centers, team)
        dtype = torch.float32 if self.dtype == centers.dtype == np.float32 else torch.float64
        home = self._X.device if isinstance(self._X, Tensor) else "cpu"
        out = torch.empty((rows.count, len(exact)), dtype=dtype, device=home)
        size = max(1, PAIRS // len(exact))
        for span, points in rows.points():
            for first in range(0, len(points.values), size):
                run = slice(first, first + size)
                costs = _costs(all_distances(points.part(run), exact), points.part(run).row_scales)
                out[span][run].copy_((costs if rows.unit else costs.sqrt_()).to(dtype))
        return self._deliver(out)

    def cost(self, metric: Geometry, centers: Array, weights: Any, team: Team) -> float:
        weights, exponent = weights_for_sums(
            validation.as_weights(weights, self.shape[0], may_all_be_zero=True)
        )
        rows, exact = self._with_centers(metric, centers, team)
        labels, costs = rows.new(torch.int32), rows.new(torch.float64)
        for span, points in rows.label(exact, labels):
            costs[span] = _costs(own_distances(points, exact, labels[span])[:, None], points.row_scales)[:, 0]
        total = (costs if weights is None else costs * upload(weights, self._device)).sum()
        return Units(weights=exponent).cost(float(total))


def _costs(squares: Tensor, row_scales: Tensor | None) -> Tensor:
    """Between unit rows, the cosine distance is half the squared one. A zero row's is 1."""
    return squares if row_scales is None else torch.where(row_scales[:, None] > 0, squares / 2, 1)
