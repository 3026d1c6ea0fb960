"""Turn a fitted k-means estimator into plain data and back."""

import math
from typing import Any

import numpy as np

from kentroid.engine.result import Clustering
from kentroid.storage.model_file import Stored, require_within

#: Fitted attributes that are kept where the estimator has them. Arrays have an entry for each cluster.
ARRAYS = {"cluster_sizes_": "sizes", "cluster_costs_": "mean_costs"}
NUMBERS = {"inertia_": "inertia", "n_iter_": "n_iter"}
#: These belong to the machine or the run, not to the model.
LOCAL_PARAMETERS = ("callback", "n_threads", "verbose", "device")
#: From about this size on, the squares of coordinates overflow.
HUGE = 1e150


def store_estimator(model: Any, kind: str) -> Stored:
    """The parameters and what predicting needs, but nothing about single rows, such as `labels_`."""
    if not isinstance(getattr(model, "metric", ""), str):
        raise ValueError("A model with a custom metric cannot be saved, because a model file holds no code.")
    return _store(kind, model.get_params(), vars(model))


def store_clustering(result: Clustering, parameters: dict[str, Any]) -> Stored:
    """As the `KMeans` with these parameters that had found this result would be stored."""
    fitted = {
        "cluster_centers_": result.centers,
        "cluster_sizes_": result.sizes,
        "cluster_costs_": result.mean_costs,
        "inertia_": result.sse,
        "n_iter_": result.lloyd_steps,
    }
    return _store("kmeans", parameters, fitted)


def _store(kind: str, given_parameters: dict[str, Any], fitted: dict[str, Any]) -> Stored:
    parameters = {}
    arrays = {"centers": np.asarray(fitted["cluster_centers_"])}
    arrays |= {
        name: np.asarray(fitted[attribute]) for attribute, name in ARRAYS.items() if attribute in fitted
    }
    for name, given in given_parameters.items():
        value = given.item() if isinstance(given, np.generic) else given
        if isinstance(value, str | int | float | None):
            if name not in LOCAL_PARAMETERS:
                parameters[name] = value
        elif name == "init" and not callable(value):
            arrays["init"] = np.asarray(value.toarray() if hasattr(value, "toarray") else value, np.float64)
    fields: dict[str, Any] = {"parameters": parameters}
    for attribute, name in NUMBERS.items():
        if math.isfinite(fitted.get(attribute, math.nan)):
            fields[name] = np.asarray(fitted[attribute]).item()
    if "feature_names_in_" in fitted:
        fields["feature_names"] = list(fitted["feature_names_in_"])
    return Stored(kind, fields, arrays)


def stored_centers(stored: Stored) -> np.ndarray:
    centers = stored.array("centers", None, None)
    if not centers.size:
        raise ValueError("it has no centres")
    return centers


def check_stored(stored: Stored) -> None:
    """Whatever is wrong with a k-means model must show when it is opened, not with someone's data."""
    centers = stored_centers(stored)
    k, width = centers.shape
    stored.value("parameters", dict[str, str | bool | int | float | None])
    for name, kind in (("inertia", float), ("n_iter", int)):
        if name in stored.fields:
            stored.amount(name, kind)
    if "init" in stored.arrays:
        stored.array("init", None, None)
    if "counts" in stored.arrays:
        stored.array("counts", k, least=0)
        stored.amount("n_steps", int)
    if "feature_names" in stored.fields and len(stored.value("feature_names", list[str])) != width:
        raise ValueError("it has more or fewer names than columns")
    if stored.arrays.keys() & {"sizes", "mean_costs"}:
        sizes = stored.arrays["sizes"]
        if sizes.shape != (k,) or not (sizes.min() >= 0 and 0 < float(sizes.max()) < 2**53):
            raise ValueError("its clusters' sizes are not counts of rows")
    if "mean_costs" in stored.arrays:
        costs = stored.arrays["mean_costs"]
        if costs.shape != (k,) or costs.dtype not in (np.float32, np.float64):
            raise ValueError("its clusters' costs are not a number for each")
        # An inertia that overflowed is not stored. One that did not may owe that to tiny weights.
        may_overflow = "inertia" not in stored.fields or float(np.abs(centers).max()) > HUGE
        require_within(
            "its clusters' costs", costs, 0, math.inf if may_overflow else np.finfo(costs.dtype).max
        )


def restore_estimator(cls: type, stored: Stored) -> Any:
    check_stored(stored)
    model, centers = cls(), stored_centers(stored)
    # A later release may add parameters without a new format version. They only matter to a new fit.
    known = model.get_params()
    model.set_params(**{name: value for name, value in stored.fields["parameters"].items() if name in known})
    if "init" in stored.arrays:
        model.init = stored.array("init", None, None)
    model.cluster_centers_, model.n_features_in_ = centers, centers.shape[1]
    for attribute, name in ARRAYS.items():
        if name in stored.arrays:
            setattr(model, attribute, stored.arrays[name].reshape(len(centers)))
    for attribute, name in NUMBERS.items():
        if name in stored.fields:
            setattr(model, attribute, stored.fields[name])
    if "feature_names" in stored.fields:
        model.feature_names_in_ = np.array(stored.fields["feature_names"], object)
    return model
