"""How unusual a row is: its distance to the nearest real cluster, in units of that cluster's own spread."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.kernels.arrays import Array

#: A cluster's spread is averaged with that of all clusters, as if it had this many more rows.
PRIOR_ROWS = 5
#: No cluster counts as tighter than this share of the usual, or a cluster of equal rows would flag any other.
LEAST_SPREAD = 0.25


def are_outlier_clusters(sizes: Array) -> Array:
    """Which clusters are just a few rows that captured a centre: small beside the others and the data."""
    rows = float(sizes.sum())
    clusters = max(int(np.count_nonzero(sizes)), 1)
    return sizes <= min(0.1 * rows / clusters, 0.5 * math.sqrt(rows))


def shrunk_spreads(spreads: Array, sizes: Array) -> Array:
    """Shrunk towards the pooled spread, so that even those of few or equal rows can be divided by."""
    pooled = float((spreads * sizes).sum() / sizes.sum())
    shrunk = (sizes * spreads + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS)
    return np.maximum(shrunk, LEAST_SPREAD * pooled) if pooled > 0 else np.ones(len(spreads))


@dataclass(frozen=True)
class AnomalyScorer:
    """The real clusters of a model, each with the distance at which its rows typically lie."""

    centers: Array
    spreads: Array
    metric: Any

    @classmethod
    def from_costs(cls, centers: Array, mean_costs: Array, sizes: Array, metric: Any) -> Self:
        """`mean_costs` is the weighted mean cost of each cluster's rows, and `sizes` their number."""
        real = ~are_outlier_clusters(sizes)
        spreads = mean_costs[real] ** (1 / geometry_of(metric).power)
        return cls(centers[real], shrunk_spreads(spreads, sizes[real]), metric)

    def scores(self, matrix: Matrix) -> Array:
        """About 1 for a typical row."""
        geometry = geometry_of(self.metric)
        labels = geometry.labels(matrix, self.centers)
        return geometry.own_distances(matrix, self.centers, labels) / self.spreads[labels]
