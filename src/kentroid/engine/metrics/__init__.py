"""Distances, each together with the centre that minimises it."""

from typing import Any

from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.cosine import Cosine
from kentroid.engine.metrics.custom import Custom, Metric
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.metrics.manhattan import Manhattan
from kentroid.engine.validation import require

BUILT_IN: dict[str, Geometry] = {"euclidean": Euclidean(), "cosine": Cosine(), "manhattan": Manhattan()}


def geometry_of(metric: Any) -> Geometry:
    if isinstance(metric, str) and metric in BUILT_IN:
        return BUILT_IN[metric]
    is_pair = isinstance(metric, tuple | list) and len(metric) == 2 and all(map(callable, metric))
    require(is_pair, "metric", metric, f"one of {tuple(BUILT_IN)} or a kentroid.Metric(distance, center)")
    return Custom(Metric(*metric))
