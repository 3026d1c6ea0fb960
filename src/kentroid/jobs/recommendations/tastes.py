"""Clusters of users with like histories."""

from math import isqrt

import numpy as np
from scipy import sparse

from kentroid.engine.fit import fit
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.options import KMeansOptions
from kentroid.jobs.common.cooccurrence import MOST_ROWS, scale_columns, spectral_axes, unit_rows
from kentroid.kernels.jit.team import Team

USUAL_CLUSTERS = 1024
#: More users can show more tastes, each of which needs about an axis.
MOST_AXES = 128
#: Blending hides what a better k-means would gain.
KMEANS_STEPS = 10


def cluster_users(
    liking: sparse.csr_array, k: int | None, rng: np.random.Generator, n_threads: int | None
) -> np.ndarray:
    """Each user's cluster, or -1 if no one else likes any of the user's items. No cluster is empty."""
    users, threads = liking.shape[0], Team(n_threads).size
    labels = np.full(users, -1, np.int32)
    fans = np.bincount(liking.indices[liking.data > 0], minlength=liking.shape[1])
    shared = np.flatnonzero(fans > 1)
    if not len(shared):
        return labels
    rows = scale_columns(liking[:, shared], np.log((2 + users) / (1 + fans[shared])).astype(np.float32))
    placed = np.flatnonzero(rows.sum(axis=1) > 0)
    rows = rows[placed]
    places = unit_rows(rows @ spectral_axes(rows, rng, threads, min(isqrt(len(placed)), MOST_AXES)))
    sample = places[rng.permutation(len(placed))[:MOST_ROWS]]
    # Many small clusters, because blending them does better than a few large ones.
    k = min(k or max(min(len(placed) // 2, USUAL_CLUSTERS), 2), len(sample))
    options = KMeansOptions(max_iter=KMEANS_STEPS, random_state=rng, n_threads=threads)
    centers = fit(sample, k, None, options).centers
    with Team(threads) as team:
        nearest = Euclidean().labels(Matrix(places, team), centers)
    labels[placed] = np.unique(nearest, return_inverse=True)[1]
    return labels
