"""Run k-means for a table's fit."""

from typing import Any, NamedTuple

import numpy as np

import kentroid
from kentroid.data.matrix import Matrix
from kentroid.errors import InputError
from kentroid.fit import Plan, fit
from kentroid.kernels.team import Team
from kentroid.metrics import geometry_of
from kentroid.model_file import Stored
from kentroid.stored_estimator import store_clustering
from kentroid.validation import as_generator

#: A sample is small enough to afford several starts. With many segments, all starts end much alike.
STARTS, MANY_SEGMENTS = 3, 100
#: As in `KMeans`.
MAX_ITER, TOL = 300, 1e-4


class Clusters(NamedTuple):
    kmeans: Stored
    labels: Any


def run_kmeans(
    rows: Any, weights: Any, k: int, options: dict[str, Any], start: np.ndarray | None = None
) -> Clusters:
    """What `KMeans(k, **options)` gives, from the centres `start` if there are any.

    A fit with the usual options goes around the estimator. Importing scikit-learn would double its time.
    """
    if not isinstance(options.get("metric", ""), str):
        raise InputError("Segments need a built-in metric, since their model is kept as plain data.")
    count = STARTS if k <= MANY_SEGMENTS else 1
    if isinstance(rows, np.ndarray) and options.keys() <= {"random_state", "n_threads"}:
        starts: list[Any] = ["k-means++"] * count if start is None else [start]
        plan = Plan(k, starts, MAX_ITER, TOL, geometry_of("euclidean"), effort=float(start is None))
        with Team(options.get("n_threads")) as team:
            result = fit(Matrix(rows, team), weights, plan, as_generator(options.get("random_state")))
        return Clusters(
            store_clustering(result, {"n_clusters": k, "metric": "euclidean"} | options), result.labels
        )
    if start is not None:
        options = options | {"init": start, "n_init": 1}
    elif "init" not in options:
        options = {"n_init": count} | options
    model = kentroid.KMeans(k, **options).fit(rows, sample_weight=weights)
    return Clusters(model.to_stored(), model.labels_)
