"""The rows of each cluster."""

from collections.abc import Iterator

import numpy as np

from kentroid.kernels.arrays import Array


def cluster_order(labels: Array) -> Array:
    """The stable order that sorts rows by their labels, which count from 0."""
    # NumPy sorts 16-bit keys in linear time.
    return np.argsort(labels.astype(np.min_scalar_type(labels.max(initial=0))), kind="stable")


def rows_by_cluster(labels: Array, k: int, *keys: Array) -> list[Array]:
    """For each of k clusters, its rows in rising order of the `keys`. The label -1 is in no cluster."""
    shifted = labels + 1
    order = np.lexsort((*reversed(keys), labels)) if keys else cluster_order(shifted)
    ends = np.cumsum(np.bincount(shifted, minlength=k + 1))
    return np.split(order, ends[:-1])[1:]


def members(labels: Array, wanted: Array) -> Iterator[tuple[int, Array]]:
    """Each wanted cluster that has rows, and those rows."""
    rows = np.flatnonzero(wanted[labels] & (labels >= 0))
    rows = rows[cluster_order(labels[rows])]
    ends = np.cumsum(np.bincount(labels[rows], minlength=len(wanted)))
    return ((j, some) for j, some in enumerate(np.split(rows, ends[:-1])) if len(some))
