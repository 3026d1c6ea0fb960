"""What a fit minimises: prepared rows, a metric, and the share of rows to disregard."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kentroid.data.dataset import Dataset
from kentroid.data.ledger import mean_variance
from kentroid.data.matrix import Matrix
from kentroid.data.partition import Partition
from kentroid.data.units import Units
from kentroid.kernels.jit import Array
from kentroid.metrics.base import Geometry
from kentroid.metrics.euclidean import Euclidean


@dataclass
class Problem:
    data: Dataset
    metric: Geometry
    trim: float = 0

    @property
    def is_squared_euclidean(self) -> bool:
        """Whether the prepared rows' costs are, so that the screens apply."""
        return isinstance(self.metric.inner, Euclidean)

    @cached_property
    def variance(self) -> float:
        return mean_variance(self.data)

    def partition(self, centers: Array, passes: int) -> Partition:
        return Partition(self.data, self.metric, centers, passes, self.trim)

    def on(self, matrix: Matrix, weights: Array | None, k: int = 0) -> "Problem":
        """The same problem on other prepared rows."""
        return replace(self, data=Dataset(matrix, weights, k * self.is_squared_euclidean))

    def sample(self, size: int, rng: np.random.Generator) -> tuple["Problem", Array]:
        """A problem on at most `size` of the given rows that stands for this one, and those rows."""
        given, weights = self.data.given, self.data.given_weights
        rows = np.arange(given.count) if weights is None else np.flatnonzero(weights)
        if len(rows) > size and weights is None:
            rows = np.sort(rng.choice(len(rows), size, replace=False))
        elif len(rows) > size and weights is not None:
            # Priority sampling (Duffield, Lund and Thorup): heavy rows are in, and sums stay unbiased.
            priorities = weights[rows] / (1 - rng.random(len(rows)))
            ranked = np.argpartition(-priorities, size)
            rows, weights = np.sort(rows[ranked[:size]]), np.maximum(weights, priorities[ranked[size]])
        return self.on(given.subset(rows), None if weights is None else weights[rows]), rows


def pose(
    matrix: Matrix, weights: Array | None, k: int, metric: Geometry, trim: float = 0, reach: float = 0
) -> tuple[Problem, Units]:
    # Trimming counts rows one by one, so they cannot be merged.
    data, units = metric.prepare(matrix, weights, 0 if trim else k, reach)
    return Problem(data, metric, trim), units
