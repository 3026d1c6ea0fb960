"""Mini-batch fits, streamed files and Dask rows. The peers of a streamed file load all of it."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import cluster

import kentroid
from benchmarks.width.case import Case, python
from benchmarks.width.engine import SIZES, counts, groups, repeated

FILE_SIZES = 2_000, 100_000, 1_000_000
LOADED = "scikit-learn, in memory"
#: The command, made to stream a file that would fit in memory.
STREAMED = """
from kentroid.__main__ import main
from kentroid.backends.blocks.budget import Budget
Budget.fits = lambda *_: False
main()
"""
SCRIPT = """
import sys, numpy as np
from sklearn.cluster import KMeans
np.save(sys.argv[2], KMeans(10, random_state=0).fit_predict(np.load(sys.argv[1])))
"""


def mini_batch(name, make, k=10, sizes=SIZES, weighted=False):
    def fit(module, X):
        weights = np.random.default_rng(7).exponential(size=X.shape[0]) if weighted else None
        return float(module.MiniBatchKMeans(k, random_state=0).fit(X, sample_weight=weights).inertia_)

    return Case(f"`MiniBatchKMeans`, {name}", sizes, make, partial(fit, kentroid), partial(fit, cluster))


def in_batches(size, make=groups, k=10, sizes=(2_000, 20_000, 200_000)):
    def learn(module, X):
        model = module.MiniBatchKMeans(k, random_state=0)
        for first in range(0, len(X), size):
            model.partial_fit(X[first : first + size])
        return -float(model.score(X))

    name = f"`partial_fit`, batches of {size:,}, k = {k}"
    return Case(name, sizes, make, partial(learn, kentroid), partial(learn, cluster))


def saved(rows, folder, name="rows.npy", **shape):
    X, path = groups(rows, **shape), folder / name
    if path.suffix == ".npy":
        np.save(path, X)
    else:
        frame = pd.DataFrame(X.round(5)).add_prefix("x")
        (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path


def load(path):
    return {".npy": np.load, ".csv": pd.read_csv, ".parquet": pd.read_parquet}[path.suffix](path)


def streamed(title, k=10, sizes=FILE_SIZES, **file):
    def ours(path):
        with kentroid.open(path, memory="700MB") as rows:
            return float(kentroid.KMeans(k, random_state=0).fit(rows).inertia_)

    def peer(path):
        return float(cluster.KMeans(k, random_state=0).fit(load(path)).inertia_)

    return Case(f"streamed fit, {title}", sizes, partial(saved, **file), ours, peer, LOADED)


def with_models(rows, folder):
    models = {module: module.KMeans(10, random_state=0).fit(groups(300)) for module in (kentroid, cluster)}
    return saved(rows, folder), models


def use(method):
    def call(module, read, given):
        getattr(given[1][module], method)(read(given[0]))

    ours, peer = partial(call, kentroid, kentroid.open), partial(call, cluster, np.load)
    return Case(f"streamed `{method}`", FILE_SIZES, with_models, ours, peer, LOADED)


def chunked(rows, _):
    import dask.array as da

    return da.from_array(groups(rows), (-(-rows // 4), -1))


def dask_ml_fit(X):
    from dask_ml.cluster import KMeans

    KMeans(10, random_state=0).fit(X)


CASES = [
    mini_batch("d = 20, k = 10", groups),
    mini_batch("d = 2, k = 3", partial(groups, columns=2), 3),
    mini_batch("d = 512, k = 5", partial(groups, columns=512, dtype=np.float32), 5, (300, 5_000, 50_000)),
    mini_batch("d = 32, k = 500", partial(groups, columns=32, count=300), 500, (2_000, 20_000, 200_000)),
    mini_batch("sparse", counts, 15, (300, 10_000, 100_000)),
    mini_batch("weights", groups, weighted=True),
    mini_batch("heavy repeats", repeated),
    in_batches(32, sizes=(320, 3_200, 32_000)),
    in_batches(1024, partial(groups, columns=100, count=80), 100),
    streamed(".npy, d = 20, k = 10"),
    streamed(".npy, d = 2, k = 30", 30, columns=2),
    streamed(".npy, d = 256, k = 50", 50, (2_000, 20_000, 200_000), columns=256, dtype=np.float32),
    streamed("CSV", sizes=(2_000, 30_000, 300_000), name="rows.csv"),
    streamed("Parquet", sizes=(2_000, 30_000, 300_000), name="rows.parquet"),
    *map(use, ("predict", "transform", "score")),
    Case(
        "Dask array, on threads",
        (2_000, 20_000, 200_000),
        chunked,
        lambda X: kentroid.KMeans(10, random_state=0).fit(X),
        dask_ml_fit,
        "dask-ml",
    ),
    Case(
        "`kentroid fit` of a streamed .npy, with the report",
        FILE_SIZES,
        saved,
        lambda path: python("-c", STREAMED, "fit", path, "-k", 10, "--out", path.parent, "--force"),
        lambda path: python("-c", SCRIPT, path, path.with_name("theirs.npy")),
        "a script that only labels",
    ),
]
