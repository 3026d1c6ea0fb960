"""One step: move the centres towards a batch."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.data.moments import Moments, as_stats, combine, measure
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.partition import refills
from kentroid.kernels.arrays import Array


class BatchStep(NamedTuple):
    centers: Array
    #: The weight behind each centre.
    counts: Array
    #: The batch's labels and moments at the centres before, and the squared distance that each then went.
    labels: Array
    moments: Moments
    shifts: Array


def _reassign(
    batch: MemoryProblem, centers: Array, counts: Array, labels: Array, starved: Array
) -> list[int]:
    """Relabel far rows for those starved clusters that are worth less than such a row. Returns them."""
    data, metric = batch.dataset, batch.metric.inner
    costs = metric.own_costs(data.matrix, centers, labels) * (data.weights > 0)
    if len(used := starved[counts[starved] > 0]):
        gaps = metric.costs_between(Matrix(centers[used], data.team), centers)
        gaps[np.arange(len(used)), used] = np.inf
        worth_keeping = counts[used] * gaps.min(axis=1) > (costs * data.weights).max()
        starved = np.setdiff1d(starved, used[worth_keeping])
    sizes = np.bincount(labels[data.weights > 0], minlength=len(centers)) + (counts > 0)
    moved = []
    for rows, cluster in refills(costs, labels, sizes, starved, data.given_rows, data.matrix.copies_among):
        labels[rows] = cluster
        moved.append(cluster)
    return moved


def step_towards(batch: MemoryProblem, centers: Array, counts: Array, reassignment_ratio: float) -> BatchStep:
    """A centre that the batch misses is starved if its count is under that ratio of the highest."""
    matrix, weights, unit = batch.dataset.matrix, batch.dataset.given_weights, batch.metric.unit
    labels = batch.metric.inner.labels(matrix, centers)
    found = used = measure(matrix, weights, labels, centers)
    starved = np.flatnonzero((found.weights == 0) & (counts <= reassignment_ratio * counts.max()))
    if len(starved):
        changed, counts = labels.copy(), counts.copy()
        if moved := _reassign(batch, centers, counts, changed, starved):
            counts[moved] = 0
            used = measure(matrix, weights, changed, centers)
    merged = combine(Moments(centers, counts, np.zeros_like(counts)), used)
    stats, counts = as_stats(merged, centers, unit, 0), merged.weights
    if unit:  # the sum of the rows is this long
        counts = counts * np.sqrt(np.einsum("ij,ij->i", merged.means, merged.means))
    return BatchStep(stats.means, counts, labels, found, stats.shifts)
