"""How often choose_k is right, and how fast it and the silhouette are.

python -m benchmarks.choosing_k [accuracy] [speed]
"""

import sys
import time
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

import kentroid
from benchmarks.timing import table
from kentroid.selection.scores import METHODS

SEEDS = range(100, 112)


def spaced_centers(rng, k, d, gap):
    """Random centres, no two nearer than `gap`, in a box that is hardly larger than they need."""
    centers, side = np.zeros((1, d)), gap / 2
    while len(centers) < k:
        point, side = (rng.random(d) - 0.5) * side, side * 1.005
        if np.linalg.norm(centers - point, axis=1).min() > gap:
            centers = np.vstack([centers, point])
    return centers


def mixture(rng, k, d, size=150, gap=6, stretch=1, unbalance=1, shrink=1, tails=None):
    """Clusters of deviation about 1. The ratios are the most between two axes, two sizes and two spreads."""
    parts = []
    for center in spaced_centers(rng, k, d, gap):
        shape = int(size / unbalance ** rng.random()), d
        rows = rng.standard_t(tails, shape) if tails else rng.normal(size=shape)
        rows = rows * np.geomspace(stretch**-0.5, stretch**0.5, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
        parts.append(center + rows / shrink ** rng.random())
    return np.vstack(parts)


def with_noise_columns(rng, k, d):
    X = mixture(rng, k, d)
    return np.hstack([X, rng.normal(0, 1.5, (len(X), 20))])


def as_table(rng, k, d):
    """Whole numbers, and a one-hot column that has nothing to do with the clusters."""
    X = mixture(rng, k, d, gap=7).round()
    return np.hstack([X, 2.5 * np.eye(3)[rng.integers(3, size=len(X))]])


def correlated(rng, shape):
    return rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1])) / shape[1] ** 0.5


def categories(rng, shape):
    one_hot = (np.eye(levels)[rng.integers(levels, size=shape[0])] for levels in (2, 3, 5))
    return np.hstack([rng.normal(0, 0.5, shape), *one_hot])


CLUSTERS = {
    "round": mixture,
    "overlapping": partial(mixture, size=300, gap=3.6),
    "stretched": partial(mixture, gap=7, stretch=4),
    "unequal sizes": partial(mixture, size=900, gap=9, unbalance=25),
    "unequal spreads": partial(mixture, shrink=5),
    "heavy tails": partial(mixture, gap=9, tails=4),
    "15 rows a cluster": partial(mixture, size=15, gap=7),
    "noise columns": with_noise_columns,
    "counts and one-hot": as_table,
    "100 to 400 columns": lambda rng, k, d: mixture(rng, k, min(400, 50 * d), size=40, gap=11),
}
NOISE = {
    "uniform": lambda rng, shape: rng.random(shape),
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated": correlated,
    "skewed": lambda rng, shape: np.exp(correlated(rng, shape)),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "counts": lambda rng, shape: rng.poisson(2, shape).astype(float),
    "one-hot": categories,
    "ratings of one trait": lambda rng, shape: rng.normal(
        rng.normal(3, 1, (shape[0], 1)), 0.4, shape
    ).round(),
    "on a sphere": lambda rng, shape: normalize(rng.normal(size=shape)),
}


def cases(family):
    for seed in SEEDS:
        rng, d = np.random.default_rng([seed, *family.encode()]), (2, 3, 5, 10)[seed % 4]
        if family in NOISE:
            yield NOISE[family](rng, ((100, 500, 3000)[seed % 3], d)), 1
        else:
            k = int(rng.integers(2, 13))
            yield CLUSTERS[family](rng, k, d), k


def sets_right(family):
    picks = [(kentroid.choose_k(X, random_state=0).picks, k) for X, k in cases(family)]
    name = f"noise: {family}" if family in NOISE else family
    return [name, *(str(sum(found[method] == k for found, k in picks)) for method in ("auto", *METHODS))]


def accuracy():
    table([f"Sets right, of {len(SEEDS)}", "auto", *METHODS], map(sets_right, (*CLUSTERS, *NOISE)))


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def speed():
    rng = np.random.default_rng(0)
    for d in (2, 16, 128):
        X, labels = mixture(rng, 10, d, size=2000), np.arange(20_000) // 2000
        kentroid.silhouette_score(X[::10], labels[::10])
        (ours, fast), (theirs, slow) = (
            seconds(f, X, labels) for f in (kentroid.silhouette_score, silhouette_score)
        )
        print(
            f"silhouette, 20,000 x {d}: {fast:.2f} s, scikit-learn {slow:.2f} s, "
            f"{slow / fast:.1f}x, off by {abs(ours - theirs):.0e}"
        )
    X = mixture(rng, 12, 16, size=83_334)[:1_000_000]
    kentroid.choose_k(X[::50], random_state=0)
    choice, fast = seconds(kentroid.choose_k, X, k_max=20, random_state=0)
    slow = sum(seconds(KMeans(20, random_state=seed).fit, X)[1] for seed in range(3))
    print(
        f"choose_k, 1,000,000 x 16: k={choice.k} (12) in {fast:.2f} s; three scikit-learn fits {slow:.2f} s"
    )
    estimate, fast = seconds(kentroid.silhouette_estimate, X, np.arange(len(X)) // 83_334, random_state=0)
    print(f"silhouette_estimate, 1,000,000 x 16: {estimate} in {fast:.2f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("accuracy", "speed"):
        {"accuracy": accuracy, "speed": speed}[name]()
