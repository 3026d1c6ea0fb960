"""What each library is asked to do. A contender takes X and k, and returns a function of the seed."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from scipy.sparse import issparse

STEPS = 20
OURS, SKLEARN, ONEDAL = "kentroid", "sklearn.cluster", "sklearnex.cluster"


def common_start(X, k):
    rows = X[np.random.default_rng(0).choice(X.shape[0], 8 * k, replace=False)]
    rows = rows.toarray() if issparse(rows) else rows
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])[:k]]


def fit(module, X, k, **options):
    estimator = import_module(module).KMeans
    return lambda seed: estimator(k, random_state=seed, **options).fit(X).cluster_centers_


def lloyd(module, X, k, **options):
    return fit(module, X, k, init=common_start(X, k), n_init=1, max_iter=STEPS, tol=0, **options)


def seeds(module, X, k):
    return lambda seed: import_module(module).kmeans_plusplus(X, k, random_state=seed)[0]


def onedal_seeds(X, k):
    import daal4py

    options = {"fptype": "float" if X.dtype == np.float32 else "double", "nTrials": 2 + int(np.log(k))}
    start = partial(daal4py.kmeans_init, k, method="plusPlusDense", **options)
    return lambda seed: start(engine=daal4py.engines_mt19937(seed=seed)).compute(X).centroids


def faiss_fit(X, k, start=None, **options):
    import faiss

    def run(seed):
        model = faiss.Kmeans(X.shape[1], k, seed=seed, min_points_per_centroid=1, **options)
        model.train(X, init_centroids=start)
        return model.centroids

    return run


def faiss_lloyd(X, k):
    return faiss_fit(X, k, common_start(X, k), niter=STEPS, max_points_per_centroid=10**6)


def superkmeans_fit(X, k, **options):
    from superkmeans import SuperKMeans

    options |= {"sampling_fraction": 1.0, "full_precision_final_centroids": True}
    return lambda seed: SuperKMeans(k, X.shape[1], seed=seed, **options).train(X)


def use(method, rows, module, X, k):
    """A method of a fitted model, on the first `rows` rows."""
    model = import_module(module).KMeans(k, init=common_start(X, k), n_init=1, max_iter=2).fit(X)
    call, some = getattr(model, method), X[:rows]

    def run(_):
        call(some)

    return run


def lineup(task, X, k):
    """Our contenders and the peers', for one task on one workload."""
    dense, onedal = not issparse(X), find_spec("sklearnex") is not None
    if task in ("predict", "one row", "transform"):
        run = partial(use, "predict", 1) if task == "one row" else partial(use, task, None)
        return {"kentroid": partial(run, OURS)}, {"scikit-learn": partial(run, SKLEARN)}
    if task == "index":
        if k < 256:
            return {}, {}
        ours = {steps: partial(fit, OURS, init="hierarchical", max_iter=steps) for steps in (1, 2, 5, 10)}
        return ours, {
            "faiss": faiss_fit,
            "SuperKMeans": partial(superkmeans_fit, hierarchical=False),
            "SuperKMeans RaBitQ": partial(superkmeans_fit, hierarchical=False, quantizer="rabitq"),
            "SuperKMeans tree": partial(superkmeans_fit, hierarchical=True),
        }
    run = {"lloyd": lloyd, "seed": seeds, "fit": fit}[task]
    peers = {"scikit-learn": partial(run, SKLEARN)}
    if onedal and dense:
        # For seeding at large k scikit-learn takes several times as long as oneDAL.
        peers = {} if k >= 256 and task != "lloyd" else peers
        peers["oneDAL"] = onedal_seeds if task == "seed" else partial(run, ONEDAL)
    if task == "lloyd" and dense and X.dtype == np.float32:
        peers["faiss"] = faiss_lloyd
    return {"kentroid": partial(run, OURS)}, peers
