"""Slow, plain answers to compare the engine with, and awkward data to ask about."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def squared_distances(X, centers):
    return cdist(dense(X), dense(centers), "sqeuclidean")


def nearest(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def sse(X, centers, weights=1.0):
    return float((squared_distances(X, centers).min(axis=1) * weights).sum())


def means(X, labels, k, weights=None):
    rows, weights = dense(X), np.ones(len(labels)) if weights is None else weights
    return np.array([np.average(rows[labels == j], 0, weights[labels == j]) for j in range(k)])


def plusplus(X, k, rng, trials=1):
    """k-means++ as Arthur and Vassilvitskii give it; with several trials, its greedy form."""
    seeds = [rng.integers(len(X))]
    closest = ((X - X[seeds[0]]) ** 2).sum(axis=1)
    while len(seeds) < k:
        candidates = rng.choice(len(X), trials, p=closest / closest.sum())
        outcomes = [np.minimum(closest, ((X - X[row]) ** 2).sum(axis=1)) for row in candidates]
        best = np.argmin([outcome.sum() for outcome in outcomes])
        seeds.append(candidates[best])
        closest = outcomes[best]
    return np.array(seeds)


def lloyd(X, centers):
    """Give each row to its nearest centre, move each centre to its rows' mean, and repeat."""
    labels = None
    while True:
        squared = ((X[:, None] - centers) ** 2).sum(axis=2)
        if np.array_equal(labels, squared.argmin(axis=1)):
            return centers, labels
        labels = squared.argmin(axis=1)
        centers = centers.copy()
        for j in np.unique(labels):
            centers[j] = X[labels == j].mean(axis=0)


def seeding_chances(X, weights, k, trials):
    """The chance of each sequence of k seeds, from every draw that k-means++ could make."""
    squared = squared_distances(X, X)
    chances = {(row,): weight / weights.sum() for row, weight in enumerate(weights)}
    for _ in range(k - 1):
        longer = Counter()
        for seeds, chance in chances.items():
            closest = squared[list(seeds)].min(axis=0)
            odds, costs = weights * closest / (weights @ closest), np.minimum(squared, closest) @ weights
            if trials > 1:
                ranked = np.sort(costs[odds > 0])
                assert (ranked[1:] > 1.001 * ranked[:-1]).all(), "rounding would choose between candidates"
            for draws in itertools.product(np.flatnonzero(odds).tolist(), repeat=trials):
                longer[*seeds, min(draws, key=costs.__getitem__)] += chance * odds[list(draws)].prod()
        chances = longer
    return chances


def optimum(X, k):
    """The least SSE over every way to divide the rows into at most k clusters."""
    labels = np.array(list(itertools.product(range(k), repeat=len(X))))
    members = (labels[:, None, :] == np.arange(k)[:, None]).astype(np.float64)
    explained = ((members @ X) ** 2).sum(axis=2) / np.maximum(members.sum(axis=2), 1)
    return (X**2).sum() - explained.sum(axis=1).max()


def _in_range(X, centers):
    """Squared distances in units of 4 ** exponent, chosen so that those of typical rows fit float64."""
    rows = dense(X)
    exponent = math.frexp(np.median(np.abs(rows).max(axis=1)))[1]
    exponent *= abs(exponent) > 200
    return squared_distances(np.ldexp(rows, -exponent), np.ldexp(dense(centers), -exponent)), exponent


def check_labels(X, centers, labels, claimed_sse=None, weights=None):
    squared, exponent = _in_range(X, centers)
    least = squared.min(axis=1)
    # The order in which float64 squares are added is free.
    wrong = np.flatnonzero(squared[np.arange(len(least)), labels] > least * (1 + 1e-13))
    assert not len(wrong), f"{len(wrong)} rows are not with their nearest centre, such as {wrong[:5]}"
    assert labels.min() >= 0
    if claimed_sse is not None:
        with np.errstate(over="ignore"):
            expected = np.ldexp((least if weights is None else least * weights).sum(), 2 * exponent)
        np.testing.assert_allclose(claimed_sse, expected, rtol=1e-9, atol=1e-320)


def check_distances(X, centers, distances):
    squared, exponent = _in_range(X, centers)
    rtol = 1e-5 if distances.dtype == np.float32 else 1e-10
    atol = np.finfo(distances.dtype).smallest_subnormal
    np.testing.assert_allclose(distances, np.ldexp(np.sqrt(squared), exponent), rtol=rtol, atol=atol)


def check_model(model, X, weights=None):
    """Everything that a fitted model says about X agrees with its centres."""
    centers = model.cluster_centers_
    assert np.isfinite(centers).all()
    check_labels(X, centers, model.labels_, model.inertia_, weights)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    check_labels(X, centers, model.labels_, -model.score(X, sample_weight=weights), weights)
    check_distances(X, centers, model.transform(X))
    np.testing.assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_, minlength=len(centers)))


def blobs(n, d, k, spread=0.05, seed=0, dtype=np.float64):
    """Row i belongs to blob i % k."""
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(k, d))[np.arange(n) % k] + spread * rng.normal(size=(n, d))).astype(dtype)


def shuffled_csr(X, seed=0):
    """X as a sparse matrix whose rows list their columns in no order."""
    matrix = sparse.csr_array(X)
    rows = np.repeat(np.arange(len(X)), np.diff(matrix.indptr))
    order = np.lexsort((np.random.default_rng(seed).random(matrix.nnz), rows))
    return sparse.csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), X.shape)


def _rows_scaled(X, rng, *scales):
    return X * rng.choice(scales, (len(X), 1))


#: Each takes overlapping blobs, a generator, and a number whose square overflows the rows' type.
HAZARDS = {
    "plain": lambda X, rng, big: X,
    "ties": lambda X, rng, big: np.rint(X),
    "duplicates": lambda X, rng, big: X[rng.integers(max(1, len(X) // 5), size=len(X))],
    "heavy tails": lambda X, rng, big: X * rng.standard_cauchy(X.shape) ** 2,
    "dominant column": lambda X, rng, big: X + np.eye(1, X.shape[1]) * rng.choice([0, 1e4], (len(X), 1)),
    "offset": lambda X, rng, big: X + (X != 0) * (1e12 if big > 1e40 else 1e5),
    "two far groups": lambda X, rng, big: X + (X != 0) * rng.choice([-1e5, 1e5], (len(X), 1)),
    "huge": lambda X, rng, big: X * big,
    "tiny": lambda X, rng, big: X / big,
    "near float32 overflow": lambda X, rng, big: _rows_scaled(X, rng, 1e16, 1e17, 1e18, 1e19),
    "near float32 underflow": lambda X, rng, big: _rows_scaled(X, rng, 1, 1e-16, 1e-18, 1e-20, 1e-23),
    "mixed magnitudes": lambda X, rng, big: _rows_scaled(X, rng, big**-0.5, 1, big**0.5),
}


def awkward(hazard, n, d, dtype, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = blobs(n, d, 7, spread=0.7, seed=seed) * (rng.random((n, d)) < density)
    return HAZARDS[hazard](X, rng, 1e30 if dtype == np.float32 else 1e200).astype(dtype)
