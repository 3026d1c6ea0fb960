"""Sums and means by cluster."""

import numpy as np
from scipy import sparse

from kentroid.engine.data.running_sums import sum_by_cluster
from kentroid.kernels.arrays import Array


def membership(labels: Array, weights: Array, k: int) -> sparse.csc_array:
    """[cluster, row]: each row's weight in its own cluster. One labelled -1 is in none."""
    entries = weights * (labels >= 0), np.maximum(labels, 0), np.arange(len(labels) + 1)
    return sparse.csc_array(entries, (k, len(labels)))


def cluster_means(points: Array, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """Each cluster's mean and weight, without the rows labelled -1."""
    totals = sum_by_cluster(labels, weights, k)
    return membership(labels, weights, k) @ points / np.where(totals > 0, totals, 1)[:, None], totals
