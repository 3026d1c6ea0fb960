"""The clusters' means, weights and costs over some rows, in a form that can be added up."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.running_sums import ClusterStats, RunningSums
from kentroid.engine.matrix import Matrix
from kentroid.kernels.arrays import Array


class Moments(NamedTuple):
    #: In float64. A cluster of no weight has its centre.
    means: Array
    weights: Array
    #: The weighted sum of squared distances to the centre.
    costs: Array


def measure(matrix: Matrix, weights: Array | None, labels: Array, centers: Array) -> Moments:
    data = Dataset(matrix, weights)
    centers = centers.astype(np.float64, copy=False)
    stats = RunningSums(data, labels, centers, data.weights).stats(centers)
    return Moments(stats.means, stats.weights, stats.costs)


def combine(first: Moments, second: Moments) -> Moments:
    """The moments of both sets of rows. Means that agree stay exactly as they are."""
    weights = first.weights + second.weights
    means = second.means - first.means
    means *= (second.weights / np.where(weights > 0, weights, 1))[:, None]
    means += first.means
    means[first.weights == 0] = second.means[first.weights == 0]
    return Moments(means, weights, first.costs + second.costs)


def as_stats(moments: Moments, centers: Array, unit: bool, moved: int) -> ClusterStats:
    """With `unit`, means are scaled to unit length."""
    means, weights, costs = moments
    kept = weights == 0
    if unit:
        lengths = np.sqrt(np.einsum("ij,ij->i", means, means))
        kept |= lengths < 1e-12  # rows that cancel out have no direction
        means = means / np.where(kept, 1, lengths)[:, None]
    means = means.astype(centers.dtype)
    means[kept] = centers[kept]
    steps = np.subtract(means, centers, dtype=np.float64)
    return ClusterStats(means, weights, costs, float(costs.sum()), np.einsum("ij,ij->i", steps, steps), moved)
