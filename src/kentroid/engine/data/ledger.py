"""The sums behind each cluster's mean and cost."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.matrix import frozen
from kentroid.kernels import tally
from kentroid.kernels.jit import Array, pieces
from kentroid.kernels.tally import COSTS, DOUBTFUL, GROSS_WEIGHT, MOVED, SHIFTS, WEIGHT, WEIGHTS, WORN, Sums

MOST_PARTS, CACHED_BYTES = 32, 1 << 18
#: A recount brings an anchor many digits nearer its mean, so this many span all of float64.
MOST_RECOUNTS = 64


class Tally(NamedTuple):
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


def by_cluster(labels: Array, values: Array, k: int) -> Array:
    """The sum of the values in each cluster, without those labelled -1."""
    return np.bincount(labels + 1, values, k + 1)[1:]


class Ledger:
    """Keeps the clusters' sums in step with an array of labels, in which -1 leaves a row out."""

    def __init__(
        self, data: Dataset, labels: Array, centers: Array, weights: Array, unit: bool = False
    ) -> None:
        """With `unit`, means are scaled to unit length."""
        self._data, self._labels, self._weights, self._unit = data, labels, weights, unit
        matrix, (k, width) = data.matrix, centers.shape
        # A part's sums are read at every step, so it should hold far more values than they do.
        self._parts = max(1, min(MOST_PARTS, len(matrix.values) // max(1 << 14, 96 * centers.size)))
        # Each share of the clusters is a task, whose sums should stay cached while it scans the labels.
        cached = min(pieces(16 * centers.size, CACHED_BYTES), pieces(matrix.width, 8))
        shares = max(pieces(2 * data.team.size - 1, self._parts), 1 if matrix.is_sparse else cached)
        self._shares = min(k, shares) if len(matrix.values) > 1 << 13 else 1
        anchors = np.zeros((k, 8 * pieces(width, 8)))
        if not matrix.is_sparse:
            anchors[:, :width] = centers
        slots = self._parts * k
        counted = np.full(matrix.count, -1, np.int32)
        self._sums = Sums(anchors, np.zeros((slots, anchors.shape[1])), np.zeros((slots, 8)), counted)
        self._busy = matrix.count

    def _count(self, centers: Array, means: Array) -> Array:
        data, sums, matrix = self._data, self._sums, self._data.matrix
        arguments = matrix.rows, self._weights, data.repeats, self._labels, sums, self._shares
        cycles = matrix.count + 4 * min(matrix.count, self._busy) * matrix.row_cycles
        data.team.run(tally.recount, self._parts * self._shares, cycles, *arguments)
        if self._shares > 1:
            np.copyto(sums.counted, self._labels)
        summary = np.empty((5, len(centers)))
        data.team.run(
            tally.summarize, len(centers), sums.gaps.size, sums, frozen(centers), self._unit, means, summary
        )
        return summary

    def _forget(self, clusters: Array, centers: Array) -> None:
        """Drop the sums of some clusters, and anchor them as near their means as is known."""
        anchors, gaps, moments, counted = self._sums
        gaps, moments = (each.reshape(self._parts, len(centers), -1) for each in (gaps, moments))
        if not self._data.matrix.is_sparse:
            for j in np.flatnonzero(clusters):
                totals = moments[:, j].sum(axis=0)
                if totals[WEIGHT] < WORN * totals[GROSS_WEIGHT]:
                    anchors[j, : centers.shape[1]] = centers[j]
                else:
                    anchors[j] += gaps[:, j].sum(axis=0) / totals[WEIGHT]
        gaps[:, clusters], moments[:, clusters] = 0, 0
        counted[clusters.take(counted)] = -1

    def _recount(self, summary: Array, centers: Array, means: Array) -> Array:
        """Count the doubtful clusters afresh until none is."""
        matrix = self._data.matrix
        for _ in range(MOST_RECOUNTS):
            if not (doubtful := summary[DOUBTFUL] > 0).any():
                break
            self._forget(doubtful, centers)
            summary = self._count(centers, means)
            if matrix.is_sparse and (doubtful := summary[DOUBTFUL] > 0).any():
                # Sparse sums have no anchor to move, so a tight cluster's cost is measured row by row.
                labels = np.where(doubtful[self._labels], self._labels, -1)
                costs = matrix.own_distances(matrix.centers(centers), labels) * self._weights
                summary[COSTS, doubtful] = by_cluster(labels, costs, len(centers))[doubtful]
                break
        return summary

    def tally(self, centers: Array) -> Tally:
        means = np.empty_like(centers)
        summary = self._count(centers, means)
        totals = summary.sum(axis=1).tolist()
        sse, self._busy = totals[COSTS], int(totals[MOVED])
        if totals[DOUBTFUL]:
            summary = self._recount(summary, centers, means)
            sse = float(summary[COSTS].sum())
        return Tally(means, summary[WEIGHTS], summary[COSTS], sse, summary[SHIFTS], self._busy)


def mean_variance(data: Dataset) -> float:
    """The columns' mean variance over the given rows, whatever their weights."""
    labels, first = np.zeros(data.matrix.count, np.int32), data.matrix.take(np.zeros(1, np.intp))
    ledger = Ledger(data, labels, first, data.repeats)
    return ledger.tally(ledger.tally(first).means).sse / (data.given.count * data.given.width)
