"""Choosing k, judging a clustering, comparing seedings, and their plots and commands."""

from functools import partial
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure
from sklearn import cluster, decomposition, metrics

import kentroid
from benchmarks.width.case import Case, command, python
from benchmarks.width.engine import counts, groups, noise, repeated
from kentroid import plot

SIZES, PAIRED_SIZES, K = (300, 5_000, 50_000), (200, 1_000, 10_000), 10
LOOP = "scikit-learn sweep to k = 20"


def auto(X):
    kentroid.choose_k(X, k_max=20, random_state=0)


def loop(X):
    """The usual way, at its cheapest: one score, on a small sample."""
    for k in range(2, 21):
        labels = cluster.KMeans(k, random_state=0).fit_predict(X)
        metrics.silhouette_score(X, labels, sample_size=1000, random_state=0)


def choosing(name, make, sizes=SIZES):
    return Case(f"`choose_k`, {name}", sizes, make, auto, loop, LOOP)


def labelled(rows, _, make=groups, k=K):
    X = make(rows, None)
    return X, kentroid.KMeans(min(k, rows // 4), max_iter=3, random_state=0).fit(X).labels_


def silhouette(name, make=groups, k=K, **options):
    def call(module, given):
        module.silhouette_score(*given, **options)

    sides = partial(call, kentroid), partial(call, metrics)
    return Case(f"`silhouette_score`, {name}", PAIRED_SIZES, partial(labelled, make=make, k=k), *sides)


def distances(rows, _):
    return metrics.pairwise_distances(groups(rows, dtype=np.float32))


def bootstrap(given):
    X, labels = given
    for run in range(10):
        rows = np.random.default_rng(run).integers(len(X), size=len(X))
        metrics.cluster.contingency_matrix(
            labels, cluster.KMeans(K, random_state=run).fit(X[rows]).predict(X)
        )


def compare_by_hand(X):
    """As many fits and silhouettes, from the two starts that scikit-learn has."""
    for run in range(12):
        model = cluster.KMeans(K, init=("random", "k-means++")[run % 2], n_init=1, random_state=run).fit(X)
        metrics.silhouette_score(X, model.labels_, sample_size=4000, random_state=0)


def with_model(rows, _):
    X = groups(rows)
    model = kentroid.KMeans(K, random_state=0).fit(X)
    return X, model, np.random.default_rng(0).uniform(-0.2, 0.9, rows)


def drawing(name, ours, peer):
    def call(draw, given):
        draw(Figure().subplots(), *given).figure.savefig(BytesIO(), dpi=150)

    sides = partial(call, ours), partial(call, peer)
    return Case(f"`plot.{name}`", (300, 20_000, 200_000), with_model, *sides, "matplotlib by hand")


def scatter(ax, X, colors, centers):
    """With the numbered centres and the labels that ours has."""
    plane = decomposition.PCA(2)
    ax.scatter(*plane.fit_transform(X).T, s=4, c=colors, label="rows")
    ax.scatter(*(places := plane.transform(centers)).T, label="centres")
    for number, place in enumerate(places):
        ax.annotate(number, place, bbox={"boxstyle": "circle"})
    ax.set(title="Clusters", xlabel="principal component 1", ylabel="principal component 2")
    return ax


def shaded_scatter(ax, X, model, _):
    seeds = model.initial_centers_[:4]
    scatter(ax, X, metrics.pairwise_distances_argmin_min(X, seeds[:3])[1] ** 2, seeds)
    return ax.figure.colorbar(ax.collections[0]).ax


def sorted_bars(ax, _, model, values):
    for label, first in enumerate(np.cumsum(model.cluster_sizes_) - model.cluster_sizes_):
        own = np.sort(values[model.labels_ == label])
        ax.fill_betweenx(first + np.arange(len(own)), own)
    ax.axvline(values.mean())
    ax.set(title="Silhouettes", xlabel="silhouette", ylabel="cluster")
    return ax


def as_file(rows, folder):
    header = ",".join(f"x{j}" for j in range(8))
    np.savetxt(folder / "rows.csv", groups(rows, columns=8), "%.4f", ",", header=header, comments="")
    return folder / "rows.csv"


SCRIPT = """
import sys, pandas
from sklearn import cluster, metrics, preprocessing
X = preprocessing.scale(pandas.read_csv(sys.argv[1]))
for k, init in {}:
    labels = cluster.KMeans(k, init=init, n_init=1).fit_predict(X)
    print(metrics.silhouette_score(X, labels, sample_size=1000))
"""


def script(name, flags, fits):
    sides = lambda path: command(name, path, *flags), partial(python, "-c", SCRIPT.format(fits))
    return Case(f"`kentroid {name}`", SIZES, as_file, *sides, "pandas and scikit-learn script")


CASES = [
    choosing("d = 20", groups),
    choosing("d = 1", partial(groups, columns=1)),
    choosing("d = 768, float32", partial(groups, columns=768, dtype=np.float32), (300, 1_000, 10_000)),
    choosing("sparse", counts, (300, 1_000, 10_000)),
    choosing("heavy repeats", repeated),
    choosing("no structure", noise),
    Case('`KMeans("auto")`', SIZES, groups, kentroid.KMeans("auto", random_state=0).fit, loop, LOOP),
    silhouette("d = 20"),
    silhouette("d = 768, float32", partial(groups, columns=768, dtype=np.float32)),
    silhouette("k = 2,000", k=2000),
    silhouette("cosine", metric="cosine"),
    silhouette("Manhattan", metric="manhattan"),
    silhouette("sparse", counts),
    silhouette("precomputed", distances, metric="precomputed")._replace(sizes=(200, 600, 6_000)),
    Case(
        "`silhouette_estimate`",
        (300, 50_000, 500_000),
        labelled,
        lambda given: kentroid.silhouette_estimate(*given, random_state=0),
        lambda given: [metrics.silhouette_score(*given, sample_size=10_000, random_state=0)],
        "scikit-learn on 10,000 rows",
    ),
    Case(
        "`stability`",
        SIZES,
        labelled,
        lambda given: kentroid.stability(*given, random_state=0),
        bootstrap,
        "scikit-learn fits of resamples",
    ),
    Case(
        "`compare_inits`",
        SIZES,
        groups,
        lambda X: kentroid.compare_inits(X, K, runs=2, random_state=0),
        compare_by_hand,
        "as many scikit-learn fits",
    ),
    drawing(
        "clusters",
        lambda ax, X, model, _: plot.clusters(X, model, ax=ax),
        lambda ax, X, model, _: scatter(ax, X, model.labels_, model.cluster_centers_).legend(),
    ),
    drawing(
        "seeding",
        lambda ax, X, model, _: plot.seeding(X, model.initial_centers_, step=4, ax=ax),
        shaded_scatter,
    ),
    drawing(
        "silhouettes",
        lambda ax, _, model, values: plot.silhouettes(values, model.labels_, ax=ax),
        sorted_bars,
    ),
    script("choose-k", [], [(k, "k-means++") for k in range(2, 21)]),
    script("compare", ["-k", K], [(K, "random"), (K, "k-means++")] * 30),
]
