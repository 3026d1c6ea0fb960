"""Find the few far rows that would otherwise take a segment for themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kentroid.engine.anomalies import AnomalyScorer, are_outlier_clusters, shrunk_spreads
from kentroid.engine.data.groups import rows_by_cluster
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.jobs.segments.median import median
from kentroid.kernels.jit.team import Team
from kentroid.selection.valleys import TIGHT

#: Rows that differ from the rest mostly in one column are more likely errors than a segment.
MOST_OF_ONE_COLUMN = 0.8
#: Fewer rows than this cannot show that they lie close together.
FEWEST_SAMPLED = 10


@dataclass(frozen=True)
class OutlierLimit:
    """A limit on the distance from the real clusters, each measured by its median radius."""

    scorer: AnomalyScorer
    limit: float

    @classmethod
    def around(cls, features: np.ndarray, labels: np.ndarray, real: np.ndarray, team: Team) -> Self:
        groups = rows_by_cluster(labels, len(real))
        centers = np.array([median(features[groups[label]]) for label in np.flatnonzero(real)])
        matrix, geometry = Matrix(features, team), geometry_of("euclidean")
        nearest = geometry.labels(matrix, centers)
        distances = geometry.own_distances(matrix, centers, nearest)
        sizes = np.bincount(nearest, minlength=len(centers))
        radii = [
            median(distances[rows]) if len(rows) else 0.0 for rows in rows_by_cluster(nearest, len(centers))
        ]
        spreads = shrunk_spreads(np.array(radii), sizes)
        middle, high = np.quantile(distances / spreads[nearest], [0.5, 0.9])
        return cls(AnomalyScorer(centers, spreads, "euclidean"), max(2.0, middle + 4 * (high - middle)))

    def scores(self, features: np.ndarray, team: Team) -> np.ndarray:
        return self.scorer.scores(Matrix(features, team))


def _is_a_group(rows: np.ndarray, others: np.ndarray) -> bool:
    """Whether some rows lie close together, and differ from the nearest other row in more than one column."""
    center = median(rows)
    squares = np.square(others - center)
    gaps = squares[squares.sum(axis=1).argmin()]
    radius = median(np.square(rows - center).sum(axis=1))
    return bool(gaps.sum() > TIGHT**2 * radius and gaps.max() < MOST_OF_ONE_COLUMN * gaps.sum())


def find_outliers(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, sampling_weight: float, team: Team
) -> np.ndarray:
    """Which rows of a sample lie far out. None do unless some of them have captured a cluster."""
    sizes = np.bincount(labels)
    captured = are_outlier_clusters(sizes)
    # A sample shows only a few rows of a group that is large enough in the table.
    may_be_groups = captured & ~are_outlier_clusters(sizes * sampling_weight) & (sizes >= FEWEST_SAMPLED)
    is_real = ~captured
    for label in np.flatnonzero(may_be_groups):
        captured[label] = not _is_a_group(features[labels == label], features[is_real[labels]])
    if weights is not None:  # a single row may stand for thousands
        captured &= np.bincount(labels, weights) / weights.sum() <= 2 * sizes / len(labels)
    if not captured[labels].any():
        return np.zeros(len(labels), bool)
    outlier_limit = OutlierLimit.around(features, labels, ~captured & (sizes > 0), team)
    far = outlier_limit.scores(features, team) > outlier_limit.limit
    return far & captured[labels]
