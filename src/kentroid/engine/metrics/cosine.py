"""Cosine distance, 1 - cos, which the mean direction minimises (spherical k-means).

Between unit vectors it is half the squared Euclidean distance, so a fit is a Euclidean one on rows and
centres of unit length. A zero row has no direction: it is at distance 1 from every centre, and gets label 0.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.running_sums import RunningSums
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry, NearestSearch
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.validation import first_not_finite
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

EUCLIDEAN = Euclidean()


def _directions(centers: Array, dtype: Any) -> Array:
    with Team(1) as team:
        matrix = Matrix(centers, team)
        unit, norms = matrix.normalized(dtype)
    if np.isnan(norms).any():
        raise first_not_finite(matrix, "cluster_centers_")
    if not norms.all():
        raise ValueError(
            f"Centre {np.argmin(norms)} is all zeros, so it has no direction for cosine distance."
        )
    return unit.array


def _unit_chunks(matrix: Matrix, centers: Array, dtype: Any) -> Iterator[tuple[slice, Matrix, Array]]:
    """Runs of rows at unit length, and which of them are zero."""
    # Each run prepares the centres anew, so it should be much larger than they are.
    bytes_per_row = 8 * (len(matrix.values) + 1) / matrix.count / max(1, centers.size / 20_000)
    for rows, chunk in matrix.chunks(bytes_per_row):
        unit, norms = chunk.normalized(dtype)
        if np.isnan(norms).any():
            raise first_not_finite(matrix)
        yield rows, unit, norms == 0


class Cosine(Geometry):
    # Rounding to float32 moves a unit row or centre by under 1e-7.
    rounding_margin = 1e-6
    unit = True

    def labels(self, matrix: Matrix, centers: Array) -> Array:
        labels, centers = np.empty(matrix.count, np.int32), _directions(centers, np.float64)
        for rows, unit, zero in _unit_chunks(matrix, centers, np.float64):
            labels[rows] = np.where(zero, 0, EUCLIDEAN.labels(unit, centers))
        return labels

    def distances(self, matrix: Matrix, centers: Array) -> Array:
        out = np.empty((matrix.count, len(centers)), np.result_type(matrix.dtype, centers.dtype))
        centers = _directions(centers, np.float64)
        for rows, unit, zero in _unit_chunks(matrix, centers, np.float64):
            chords = EUCLIDEAN.distances(unit, centers)
            np.multiply(chords, chords * 0.5, out=out[rows])
            out[rows][zero] = 1
        return out

    def own_distances(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        out, centers = np.empty(matrix.count), _directions(centers, np.float64)
        for rows, unit, zero in _unit_chunks(matrix, centers, np.float64):
            out[rows] = np.where(zero, 1, EUCLIDEAN.own_costs(unit, centers, labels[rows]) / 2)
        return out

    @property
    def inner(self) -> Geometry:
        return EUCLIDEAN

    def project(self, centers: Array) -> Array:
        return _directions(centers, centers.dtype)

    def search(self, data: Dataset, labels: Array, centers: Array, passes: int) -> NearestSearch:
        return data.search(labels, centers, passes)

    def center_update(self, data: Dataset, labels: Array, centers: Array, weights: Array) -> RunningSums:
        return RunningSums(data, labels, centers, weights, unit=True)

    def costs_between(self, points: Matrix, centers: Array) -> Array:
        return EUCLIDEAN.costs_between(points, centers)

    def own_costs(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        return EUCLIDEAN.own_costs(matrix, centers, labels)
