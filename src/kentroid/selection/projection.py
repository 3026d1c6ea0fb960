"""A dense picture of the rows in a few dimensions."""

import numpy as np
from scipy import sparse

from kentroid.data.matrix import Matrix
from kentroid.kernels.jit import Array

MOST_AXES = 32
#: With more columns than this, the axes are found by subspace iteration.
MOST_COLUMNS_TO_SOLVE = 256


def principal_components(matrix: Matrix, weights: Array, rng: np.random.Generator) -> Array:
    """The centred rows along their widest axes, the widest first."""
    shares, rows = weights / weights.sum(), matrix.array
    if not matrix.is_sparse or matrix.width <= MOST_COLUMNS_TO_SOLVE:
        rows = (rows.toarray() if matrix.is_sparse else rows).astype(np.float64)
        rows -= np.einsum("i,ij->j", shares, rows)
    if matrix.width > MOST_COLUMNS_TO_SOLVE:
        axes = rng.normal(size=(matrix.width, MOST_AXES + 16))
        for _ in range(4):
            along = rows @ axes
            axes = np.linalg.qr(rows.T @ ((along - shares @ along) * shares[:, None]))[0]
        rows = rows @ axes
        rows -= shares @ rows
    axes = np.linalg.eigh((rows.T * shares) @ rows)[1]
    return rows @ axes[:, ::-1][:, :MOST_AXES]


def membership(labels: Array, weights: Array, k: int) -> sparse.csc_array:
    """[cluster, row]: each row's weight in its own cluster. One labelled -1 is in none."""
    entries = weights * (labels >= 0), np.maximum(labels, 0), np.arange(len(labels) + 1)
    return sparse.csc_array(entries, (k, len(labels)))


def cluster_means(points: Array, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """Each cluster's mean and weight, without the rows labelled -1."""
    totals = np.bincount(labels + 1, weights, k + 1)[1:]
    return membership(labels, weights, k) @ points / np.where(totals > 0, totals, 1)[:, None], totals
