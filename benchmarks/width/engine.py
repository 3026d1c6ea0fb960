"""The estimator and the seedings, over everything that changes their path."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, preprocessing
from sklearn.neighbors import LocalOutlierFactor

import kentroid
from benchmarks.width.case import Case

SIZES = 300, 20_000, 200_000


def groups(rows, _folder=None, columns=20, count=12, dtype=np.float64):
    """Overlapping clusters of unequal sizes and spreads, in correlated columns."""
    rng = np.random.default_rng(7)
    inner = min(columns, 24)
    which = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 2.0)))
    X = rng.normal(size=(count, inner))[which] * 1.5
    X += rng.normal(size=X.shape) * rng.uniform(0.5, 1.5, count)[which, None]
    X = X.astype(dtype) @ (rng.normal(size=(inner, columns)) / inner**0.5).astype(dtype)
    return X + 0.2 * rng.standard_normal(X.shape, dtype)


def as_bytes(rows, _):
    return np.clip(groups(rows, columns=64) * 25 + 128, 0, 255).astype(np.uint8)


def in_order(rows, _):
    X = groups(rows, columns=8)
    return X[np.argsort(X[:, 0])]


def repeated(rows, _):
    return groups(200, columns=10)[np.random.default_rng(7).integers(200, size=rows)]


def noise(rows, _):
    return np.random.default_rng(7).normal(size=(rows, 12))


def counts(rows, _):
    rng, words, length = np.random.default_rng(7), 30_000, 25
    columns = (words ** rng.random((rows, length))).astype(int)
    columns += 997 * rng.integers(15, size=(rows, 1)) * (rng.random((rows, length)) < 0.4)
    return sparse.csr_matrix(
        (np.ones(columns.size), (np.arange(rows).repeat(length), columns.ravel() % words))
    )


def fitted(module, X, k, weighted=False, **options):
    weights = np.random.default_rng(7).exponential(size=X.shape[0]) if weighted else None
    return module.KMeans(k, random_state=0, **options).fit(X, sample_weight=weights)


def sse(module, X, **options):
    return float(fitted(module, X, **options).inertia_)


def fit(name, make, k=10, sizes=SIZES, ours=None, **options):
    both = partial(sse, k=k, **options)
    return Case(f"fit, {name}", sizes, make, partial(both, kentroid, **(ours or {})), partial(both, cluster))


def shape(columns, k, dtype=np.float64, sizes=SIZES, **options):
    name = f"d = {columns:,}, k = {k:,}, {np.dtype(dtype)}" + "".join(
        f", {a}={b}" for a, b in options.items()
    )
    return fit(
        name, partial(groups, columns=columns, count=min(k + 2, 500), dtype=dtype), k, sizes, **options
    )


def with_models(rows, _):
    X = groups(rows)
    return X, {module: fitted(module, X[:300], 10) for module in (kentroid, cluster)}


def method(name):
    def call(module, given):
        getattr(given[1][module], name)(given[0])

    return Case(f"`{name}`", SIZES, with_models, partial(call, kentroid), partial(call, cluster))


def seeding(name):
    def call(function, X):
        function(X, 30, random_state=0)

    ours, peer = partial(call, getattr(kentroid, name)), partial(call, cluster.kmeans_plusplus)
    return Case(f"`{name}`", SIZES, groups, ours, peer, "scikit-learn's k-means++")


def numpy_lloyd(X, distance, center, trim=0):
    """The loop that a user writes where scikit-learn has no such option."""
    centers, labels = X[np.random.default_rng(0).choice(len(X), 10, replace=False)], None
    for _ in range(300):
        distances = cdist(X, centers, distance)
        if np.array_equal(labels, labels := distances.argmin(axis=1)):
            break
        kept = distances.min(axis=1) <= np.quantile(distances.min(axis=1), 1 - trim) if trim else labels >= 0
        centers = np.array([center(X[kept & (labels == j)], axis=0) for j in np.unique(labels[kept])])
    return float(distances.min(axis=1).sum())


def unit_rows_fit(X):
    cluster.KMeans(10, random_state=0).fit(preprocessing.normalize(X))


def seeds_among_inliers(X):
    sample = X[:: -(-len(X) // 4096)]
    cluster.kmeans_plusplus(sample[LocalOutlierFactor().fit_predict(sample) > 0], 30, random_state=0)


def anomaly_baseline(given):
    distances = given[1][cluster].transform(given[0])
    nearest, labels = distances.min(axis=1), distances.argmin(axis=1)
    return nearest / np.sqrt(np.bincount(labels, nearest**2) / np.bincount(labels))[labels]


CASES = [
    shape(1, 8),
    shape(2, 2),
    shape(3, 200, np.float32),
    shape(6, 5),
    shape(20, 10),
    shape(50, 100, np.float32),
    shape(300, 3),
    shape(1024, 20, np.float32, (300, 5_000, 50_000)),
    shape(4096, 8, np.float32, (100, 2_000, 20_000)),
    shape(16, 2000, np.float32, (4_000, 10_000, 100_000), max_iter=20),
    shape(8, 20_000, np.float32, (21_000, 30_000, 300_000), max_iter=5, init="random", n_init=1),
    fit("uint8", as_bytes),
    fit("sparse", counts, 15, (300, 10_000, 100_000)),
    fit("weights", groups, weighted=True),
    fit("sorted rows", in_order),
    fit("heavy repeats", repeated),
    fit("no structure", noise),
    fit("`refine=False`", groups, ours={"refine": False}),
    fit("`n_init=10`", groups, n_init=10),
    fit('`init="random"`', groups, init="random"),
    *(
        fit(f'`init="{init}"`', groups, 30, ours={"init": init})
        for init in ("k-means||", "hierarchical", "density", "subsample")
    ),
    Case(
        "fit, `trim=0.05`",
        SIZES,
        groups,
        lambda X: fitted(kentroid, X, 10, trim=0.05),
        partial(numpy_lloyd, distance="sqeuclidean", center=np.mean, trim=0.05),
        "SciPy loop",
    ),
    Case(
        "fit, cosine",
        SIZES,
        groups,
        partial(sse, kentroid, k=10, metric="cosine"),
        unit_rows_fit,
        "scikit-learn on unit rows",
    ),
    Case(
        "fit, Manhattan",
        SIZES,
        groups,
        partial(sse, kentroid, k=10, metric="manhattan"),
        partial(numpy_lloyd, distance="cityblock", center=np.median),
        "SciPy loop",
    ),
    Case(
        "`k_means`",
        SIZES,
        groups,
        lambda X: kentroid.k_means(X, 10, random_state=0)[2],
        lambda X: cluster.k_means(X, 10, random_state=0)[2],
    ),
    *map(method, ("predict", "transform", "score")),
    Case(
        "`anomaly_score`",
        SIZES,
        with_models,
        lambda given: given[1][kentroid].anomaly_score(given[0]),
        anomaly_baseline,
    ),
    *map(
        seeding,
        ("kmeans_plusplus", "kmeans_parallel", "hierarchical_centers", "subsample_centers"),
    ),
    Case(
        "`density_seeds`",
        SIZES,
        groups,
        partial(kentroid.density_seeds, n_clusters=30, random_state=0),
        seeds_among_inliers,
        "k-means++ after local outlier factor",
    ),
]
