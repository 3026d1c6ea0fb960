"""The user's rows, as an array or a CSR matrix."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.source import Goal, HostSource
from kentroid.engine.units import Units, WeightSurvey, scaled_weights
from kentroid.engine.validation import as_weights, first_not_finite
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team


class MemorySource(HostSource):
    def __init__(self, X: Any) -> None:
        """X is as `validation.canonical` returns it."""
        self.X, self.shape, self.dtype = X, X.shape, X.dtype

    def prepare(self, weights: Any, goal: Goal, team: Team) -> tuple[MemoryProblem, Units]:
        metric, given = goal.metric, Matrix(self.X, team)
        given_weights = as_weights(weights, given.count)
        rows, columns = given, None
        if goal.many_passes:
            rows, columns = metric.narrowed(given, goal.starts)
        counted = None
        if metric.unit:
            rows, norms = rows.normalized(rows.dtype)
            if np.isnan(norms).any():
                raise first_not_finite(given)
            counted = None if norms.all() else norms != 0
        survey = WeightSurvey.of(given_weights, counted)
        weights = scaled_weights(given_weights, counted, survey.exponent())
        # Trimming counts rows one by one, so they cannot be merged.
        is_arranged = goal.many_passes and not goal.trim and isinstance(metric.inner, Euclidean)
        k = goal.k if is_arranged else 0
        data, max_abs = Dataset(rows, weights, k), 1.0
        if not metric.unit:
            if math.isnan(data.max_abs):  # merged rows are quicker to check
                raise first_not_finite(given)
            start_max_abs = goal.start_max_abs(team)
            metric.require_span(given, data, start_max_abs)
            max_abs = max(data.max_abs, start_max_abs)
        units = metric.units(max_abs, survey)._replace(columns=columns)
        if units.values:
            data = Dataset(rows.scaled(units.values), weights, k)
        return MemoryProblem(data, metric, goal.trim, (given, given_weights)), units

    def shown_rows(self, weights: Any, goal: Goal, team: Team) -> Any:
        return self.X

    def labels(self, metric: Geometry, centers: Array, team: Team) -> Array:
        return metric.labels(Matrix(self.X, team), centers)

    def distances(self, metric: Geometry, centers: Array, team: Team) -> Array:
        return metric.distances(Matrix(self.X, team), centers)

    def cost(self, metric: Geometry, centers: Array, weights: Any, team: Team) -> float:
        weights = as_weights(weights, self.shape[0], may_all_be_zero=True)
        return metric.cost(Matrix(self.X, team), centers, weights)

    def apply(self, function: Callable[[Matrix], Array], team: Team) -> Array:
        return function(Matrix(self.X, team))
