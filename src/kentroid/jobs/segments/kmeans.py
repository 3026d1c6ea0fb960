"""Run k-means for a command or a Segmenter."""

from typing import Any, NamedTuple

import numpy as np

from kentroid.backends.inputs import as_source
from kentroid.engine.fit import fit
from kentroid.engine.options import KMeansOptions
from kentroid.storage.model_file import Stored
from kentroid.storage.stored_estimator import store_clustering
from kentroid.support.errors import InputError


class KMeansFit(NamedTuple):
    kmeans: Stored
    labels: Any
    initial_centers: np.ndarray


def run_kmeans(
    rows: Any, weights: Any, k: int, options: dict[str, Any], start: np.ndarray | None = None, count: int = 1
) -> KMeansFit:
    """Fit with `KMeans`'s options, from the centres `start`, or else by default from `count` seedings."""
    if not isinstance(options.get("metric", ""), str):
        raise InputError("Segments need a built-in metric, since their model is kept as plain data.")
    if start is not None:
        used: dict[str, Any] = options | {"init": start, "n_init": 1}
    else:
        used = options if "init" in options else {"n_init": count} | options
    result = fit(as_source(rows, options.get("device")), k, weights, KMeansOptions(**used), UserWarning)
    stored = store_clustering(result, {"n_clusters": k, "metric": "euclidean"} | options)
    return KMeansFit(stored, result.labels, result.initial_centers)
