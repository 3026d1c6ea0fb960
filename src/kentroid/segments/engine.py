"""Run k-means for a command or a Segmenter."""

from typing import Any, NamedTuple

import numpy as np

import kentroid
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.fit import Plan, fit
from kentroid.engine.metrics import geometry_of
from kentroid.engine.validation import as_generator
from kentroid.kernels.team import Team
from kentroid.models.model_file import Stored
from kentroid.models.stored_estimator import store_clustering
from kentroid.support.errors import InputError

#: As in `KMeans`.
MAX_ITER, TOL = 300, 1e-4


class Clusters(NamedTuple):
    kmeans: Stored
    labels: Any
    initial_centers: np.ndarray


def run_kmeans(
    rows: Any, weights: Any, k: int, options: dict[str, Any], start: np.ndarray | None = None, count: int = 1
) -> Clusters:
    """What `KMeans(k, **options)` gives, from the centres `start`, or else by default `count` seedings.

    A fit with the usual options goes around the estimator. Importing scikit-learn would double its time.
    """
    if not isinstance(options.get("metric", ""), str):
        raise InputError("Segments need a built-in metric, since their model is kept as plain data.")
    if isinstance(rows, np.ndarray) and options.keys() <= {"random_state", "n_threads"}:
        starts: list[Any] = ["k-means++"] * count if start is None else [start]
        plan = Plan(k, starts, MAX_ITER, TOL, geometry_of("euclidean"), effort=float(start is None))
        with Team(options.get("n_threads")) as team:
            result = fit(Matrix(rows, team), weights, plan, as_generator(options.get("random_state")))
        if result.live == k:  # The estimator has the words for too few different rows.
            stored = store_clustering(result, {"n_clusters": k, "metric": "euclidean"} | options)
            return Clusters(stored, result.labels, result.initial_centers)
    if start is not None:
        options = options | {"init": start, "n_init": 1}
    elif "init" not in options:
        options = {"n_init": count} | options
    model = kentroid.KMeans(k, **options).fit(rows, sample_weight=weights)
    return Clusters(model.to_stored(), model.labels_, model.initial_centers_)
