"""Metrics that are given as a matrix of distances and a rule for a centre, with no shortcut known."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.groups import members
from kentroid.engine.data.running_sums import ClusterStats, sum_by_cluster
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.validation import finite_max_abs
from kentroid.kernels.arrays import Array


class Pairwise(Geometry):
    @abstractmethod
    def measure(self, matrix: Matrix, centers: Array) -> Array:
        """float64 distances from each of a few rows to each centre."""

    @abstractmethod
    def center(self, matrix: Matrix, weights: Array) -> Array:
        """The best centre for some rows of positive weight."""

    def exponent(self, max_abs: float) -> int:
        return 0

    def in_chunks(self, matrix: Matrix, centers: Array) -> Iterator[tuple[slice, Array]]:
        for rows, chunk in matrix.chunks(8 * len(centers)):
            yield rows, self.measure(chunk, centers)

    def labels(self, matrix: Matrix, centers: Array) -> Array:
        return self.nearest(matrix, centers)[0]

    def nearest(self, matrix: Matrix, centers: Array) -> tuple[Array, Array]:
        finite_max_abs(matrix)
        labels, costs = np.empty(matrix.count, np.int32), np.empty(matrix.count)
        for rows, distances in self.in_chunks(matrix, centers):
            labels[rows] = distances.argmin(axis=1)
            costs[rows] = distances[np.arange(len(distances)), labels[rows]]
        return labels, costs

    def distances(self, matrix: Matrix, centers: Array) -> Array:
        finite_max_abs(matrix)
        out = np.empty((matrix.count, len(centers)), np.result_type(matrix.dtype, centers.dtype))
        for rows, distances in self.in_chunks(matrix, centers):
            with np.errstate(over="ignore"):
                out[rows] = distances
        return out

    def own_distances(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        finite_max_abs(matrix)
        return self.own_costs(matrix, centers, labels)

    def costs_between(self, points: Matrix, centers: Array) -> Array:
        return self.measure(points, centers)

    def own_costs(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        costs = np.zeros(matrix.count)
        for j, rows in members(labels, np.ones(len(centers), bool)):
            costs[rows] = self.measure(matrix.subset(rows), centers[j : j + 1])[:, 0]
        return costs

    def search(self, data: Dataset, labels: Array, centers: Array, passes: int) -> "BruteForceSearch":
        return BruteForceSearch(self, data, labels)

    def center_update(self, data: Dataset, labels: Array, centers: Array, weights: Array) -> "RuleUpdate":
        return RuleUpdate(self, data, labels, centers, weights)


class BruteForceSearch:
    def __init__(self, metric: Pairwise, data: Dataset, labels: Array) -> None:
        self._metric, self._matrix, self._labels = metric, data.matrix, labels

    def assign(self, centers: Array, shifts: Array | None, ranks: Array | None) -> None:
        order = np.arange(len(centers)) if ranks is None else np.argsort(ranks)
        for rows, distances in self._metric.in_chunks(self._matrix, centers[order]):
            self._labels[rows] = order[distances.argmin(axis=1)]

    def near_ties(self, margin: float) -> Array:
        return np.ones(len(self._labels), bool)

    def reset_bounds(self, rows: Array) -> None:
        """Nothing is remembered between calls."""


class RuleUpdate:
    """Applies the centre rule to the clusters whose rows changed."""

    def __init__(
        self, metric: Pairwise, data: Dataset, labels: Array, centers: Array, weights: Array
    ) -> None:
        self._metric, self._data, self._labels, self._weights = metric, data, labels, weights
        self._counted, self._best = np.full(len(labels), -1, np.int32), centers.copy()

    def stats(self, centers: Array) -> ClusterStats:
        data, labels, k = self._data, self._labels, len(centers)
        moved, changed = np.flatnonzero(labels != self._counted), np.zeros(k + 1, bool)
        changed[labels[moved]] = changed[self._counted[moved]] = True  # -1 lands in the spare place
        self._counted[moved] = labels[moved]
        for j, rows in members(np.where(self._weights > 0, labels, -1), changed[:k]):
            self._best[j] = self._metric.center(data.matrix.subset(rows), self._weights[rows])
        weights = sum_by_cluster(labels, self._weights, k)
        costs = sum_by_cluster(
            labels, self._metric.own_costs(data.matrix, centers, labels) * self._weights, k
        )
        best = np.where(weights[:, None] > 0, self._best, centers)
        with np.errstate(over="ignore"):
            shifts = np.square(np.subtract(best, centers, dtype=np.float64)).sum(axis=1)
        return ClusterStats(best, weights, costs, float(costs.sum()), shifts, int((labels[moved] >= 0).sum()))
