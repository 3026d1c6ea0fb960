"""Euclidean distance, whose squares the mean minimises."""

import math

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.running_sums import RunningSums
from kentroid.engine.matrix import LARGEST, Matrix, safe_exponent
from kentroid.engine.metrics.base import Geometry, NearestSearch, weighted_sum
from kentroid.engine.search.distances import all_distances
from kentroid.engine.search.labels import label_all, label_few
from kentroid.engine.units import Units, weights_for_sums
from kentroid.engine.validation import describe_largest, finite_max_abs
from kentroid.kernels.arrays import Array


def _in_one_type(matrix: Matrix, centers: Array) -> tuple[Matrix, Array]:
    """Neither the rows nor the centres are rounded."""
    if centers.dtype == matrix.dtype:
        return matrix, centers
    with np.errstate(over="ignore"):
        converted = centers.astype(matrix.dtype)
    return (matrix, converted) if (converted == centers).all() else (matrix.widened(), centers)


def _reach(centers: Array, matrix: Matrix) -> float:
    return finite_max_abs(Matrix(centers, matrix.team), "cluster_centers_")


def _spans_too_much(matrix: Matrix, centers_max_abs: float, max_abs: float) -> bool:
    """Whether no one scale lets float64 square both the largest value and the smallest that matters."""
    exponent = safe_exponent(max(max_abs, centers_max_abs))
    least = np.abs(matrix.values[matrix.values != 0]).min(initial=np.inf) if exponent < 0 else max_abs
    return 0 < least < np.inf and math.frexp(least)[1] + exponent < -math.frexp(LARGEST)[1]


def _in_range(matrix: Matrix, centers: Array) -> tuple[Matrix, Array, Units]:
    matrix, centers = _in_one_type(matrix, centers)
    max_abs, reach = finite_max_abs(matrix), _reach(centers, matrix)
    exponent = safe_exponent(max(max_abs, reach))
    if exponent < 0 and (
        _spans_too_much(matrix, reach, max_abs)
        or _spans_too_much(Matrix(centers, matrix.team), max_abs, reach)
    ):
        exponent = 0  # the ordinary distances stay right, and the others are infinite
    units = Units(exponent, 2 * exponent)
    return matrix.scaled(exponent), units.inward(centers), units


def _label(matrix: Matrix, centers: Array) -> tuple[Array, Matrix, Array, Units]:
    """The labels, and the rows, centres and units in which they were found."""
    matrix, centers = _in_one_type(matrix, centers)
    # Checking the rows first would take a pass of its own; the labels show if there is any need.
    if not safe_exponent(_reach(centers, matrix)) and (labels := label_all(matrix, centers)).min() >= 0:
        return labels, matrix, centers, Units()
    matrix, centers, units = _in_range(matrix, centers)
    labels = label_all(matrix, centers)
    if len(far := np.flatnonzero(labels < 0)):
        rows = matrix.subset(far)
        shrunk = Units(safe_exponent(max(rows.max_abs(), _reach(centers, matrix))))
        labels[far] = label_all(rows.scaled(shrunk.values), shrunk.inward(centers))
    return labels, matrix, centers, units


class Euclidean(Geometry):
    power = 2

    def labels(self, matrix: Matrix, centers: Array) -> Array:
        labels = label_few(matrix, centers)
        return _label(matrix, centers)[0] if labels is None else labels

    def distances(self, matrix: Matrix, centers: Array) -> Array:
        dtype = np.result_type(matrix.dtype, centers.dtype)
        matrix, centers, units = _in_range(matrix, centers)
        return units.outward(all_distances(matrix, centers, dtype))

    def own_distances(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        matrix, centers, units = _in_range(matrix, centers)
        return units.outward(np.sqrt(self.own_costs(matrix, centers, labels)))

    def nearest(self, matrix: Matrix, centers: Array) -> tuple[Array, Array]:
        labels, matrix, centers, units = _label(matrix, centers)
        return labels, units.outward(units.outward(self.own_costs(matrix, centers, labels)))

    def cost(self, matrix: Matrix, centers: Array, weights: Array | None) -> float:
        labels, matrix, centers, units = _label(matrix, centers)
        weights, exponent = weights_for_sums(weights)
        total = weighted_sum(self.own_costs(matrix, centers, labels), weights)
        return units._replace(weights=exponent).cost(total)

    def require_span(self, given: Matrix, data: Dataset, start_max_abs: float) -> None:
        if _spans_too_much(data.matrix, start_max_abs, data.max_abs):
            largest = (
                f"init has {start_max_abs:g}" if start_max_abs > data.max_abs else describe_largest(given)
            )
            raise ValueError(
                f"{largest}, too far in size from the other values for float64 to hold all their squares. "
                "If it stands for a missing value, fill it in or drop the row."
            )

    def search(self, data: Dataset, labels: Array, centers: Array, passes: int) -> NearestSearch:
        return data.search(labels, centers, passes)

    def center_update(self, data: Dataset, labels: Array, centers: Array, weights: Array) -> RunningSums:
        return RunningSums(data, labels, centers, weights)

    def costs_between(self, points: Matrix, centers: Array) -> Array:
        return points.exact_distances(points.centers(centers))

    def own_costs(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        return matrix.own_distances(matrix.centers(centers), labels)
