"""The sums behind each cluster's mean and cost."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.matrix import read_only
from kentroid.kernels import running_sums
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.running_sums import (
    CANCELLATION_LIMIT,
    COSTS,
    GROSS_WEIGHT,
    IMPRECISE,
    MOVED,
    SHIFTS,
    WEIGHT,
    WEIGHTS,
    AnchoredSums,
)

MOST_PARTS, CACHED_BYTES = 32, 1 << 18
#: A recount brings an anchor many digits nearer its mean, so this many span all of float64.
MOST_RECOUNTS = 64


class ClusterStats(NamedTuple):
    """The clusters that some centres define."""

    #: Their means, in the data's type. A cluster of no weight keeps its centre.
    means: Array
    weights: Array
    #: Each one's weighted sum of squared distances to its centre, and the total.
    costs: Array
    sse: float
    #: The squared distance from each centre to its mean.
    shifts: Array
    #: Rows that changed cluster.
    moved: int


def sum_by_cluster(labels: Array, values: Array, k: int) -> Array:
    """The sum of the values in each cluster, without those labelled -1."""
    return np.bincount(labels + 1, values, k + 1)[1:]


class RunningSums:
    """Keeps the clusters' sums in step with an array of labels, in which -1 leaves a row out."""

    def __init__(
        self, data: Dataset, labels: Array, centers: Array, weights: Array, unit: bool = False
    ) -> None:
        """With `unit`, means are scaled to unit length."""
        self._data, self._labels, self._weights, self._unit = data, labels, weights, unit
        matrix = data.matrix
        k, width = centers.shape
        # A part's sums are read at every step, so it should hold far more values than they do.
        self._parts = max(1, min(MOST_PARTS, len(matrix.values) // max(1 << 14, 96 * centers.size)))
        # Each share of the clusters is a task, whose sums should stay cached while it scans the labels.
        to_stay_cached = min(pieces(16 * centers.size, CACHED_BYTES), pieces(matrix.width, 8))
        to_fill_threads = pieces(2 * data.team.size - 1, self._parts)
        shares = max(to_fill_threads, 1 if matrix.is_sparse else to_stay_cached)
        self._shares = min(k, shares) if len(matrix.values) > 1 << 13 else 1
        anchors = np.zeros((k, 8 * pieces(width, 8)))
        if not matrix.is_sparse:
            anchors[:, :width] = centers
        slots = self._parts * k
        counted = np.full(matrix.count, -1, np.int32)
        self._sums = AnchoredSums(anchors, np.zeros((slots, anchors.shape[1])), np.zeros((slots, 8)), counted)
        self._last_moved = matrix.count

    def _count(self, centers: Array, means: Array) -> Array:
        """Update the sums and fill in `means`. Returns the summary, indexed [figure, cluster]."""
        data, sums, matrix = self._data, self._sums, self._data.matrix
        arguments = matrix.rows, self._weights, data.repeats, self._labels, sums, self._shares
        cycles = matrix.count + 4 * min(matrix.count, self._last_moved) * matrix.row_cycles
        data.team.run(running_sums.recount, self._parts * self._shares, cycles, *arguments)
        if self._shares > 1:
            np.copyto(sums.counted, self._labels)
        summary = np.empty((5, len(centers)))
        summarized = sums, read_only(centers), self._unit, means, summary
        data.team.run(running_sums.summarize, len(centers), sums.offset_sums.size, *summarized)
        return summary

    def _forget(self, clusters: Array, centers: Array) -> None:
        """Drop the sums of some clusters, and anchor them as near their means as is known."""
        anchors, offset_sums, moments, counted = self._sums
        by_part = self._parts, len(centers), -1
        offset_sums, moments = offset_sums.reshape(by_part), moments.reshape(by_part)
        if not self._data.matrix.is_sparse:
            for j in np.flatnonzero(clusters):
                totals = moments[:, j].sum(axis=0)
                if totals[WEIGHT] < CANCELLATION_LIMIT * totals[GROSS_WEIGHT]:
                    anchors[j, : centers.shape[1]] = centers[j]
                else:
                    anchors[j] += offset_sums[:, j].sum(axis=0) / totals[WEIGHT]
        offset_sums[:, clusters], moments[:, clusters] = 0, 0
        counted[clusters.take(counted)] = -1

    def _recount(self, summary: Array, centers: Array, means: Array) -> Array:
        """Count the imprecise clusters afresh until none is."""
        matrix = self._data.matrix
        for _ in range(MOST_RECOUNTS):
            imprecise = summary[IMPRECISE] > 0
            if not imprecise.any():
                break
            self._forget(imprecise, centers)
            summary = self._count(centers, means)
            imprecise = summary[IMPRECISE] > 0
            if matrix.is_sparse and imprecise.any():
                # Sparse sums have no anchor to move, so a tight cluster's cost is measured row by row.
                labels = np.where(imprecise[self._labels], self._labels, -1)
                costs = matrix.own_distances(matrix.centers(centers), labels) * self._weights
                summary[COSTS, imprecise] = sum_by_cluster(labels, costs, len(centers))[imprecise]
                break
        return summary

    def stats(self, centers: Array) -> ClusterStats:
        means = np.empty_like(centers)
        summary = self._count(centers, means)
        totals = summary.sum(axis=1).tolist()
        sse = totals[COSTS]
        self._last_moved = int(totals[MOVED])
        if totals[IMPRECISE]:
            summary = self._recount(summary, centers, means)
            sse = float(summary[COSTS].sum())
        return ClusterStats(means, summary[WEIGHTS], summary[COSTS], sse, summary[SHIFTS], self._last_moved)


def mean_variance(data: Dataset) -> float:
    """The columns' mean variance over the given rows, whatever their weights."""
    labels = np.zeros(data.matrix.count, np.int32)
    first = data.matrix.take(np.zeros(1, np.intp))
    center_update = RunningSums(data, labels, first, data.repeats)
    mean = center_update.stats(first).means
    return center_update.stats(mean).sse / (data.given.count * data.given.width)
