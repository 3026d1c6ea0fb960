"""Rows assigned to centres: their clusters, their distances and what sets them apart."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.kernels.jit.team import Team


@dataclass(frozen=True)
class Assignment:
    """The columns that are added to rows. One with no usable value has the cluster -1, and NaN."""

    cluster: np.ndarray
    distance: np.ndarray
    anomaly_score: np.ndarray
    is_anomaly: np.ndarray

    def expanded_to(self, usable: np.ndarray) -> "Assignment":
        """From the results for the usable rows, those for all."""
        if usable.all():
            return self
        count = len(usable)
        whole = Assignment(
            cluster=np.full(count, -1, np.int32),
            distance=np.full(count, np.nan),
            anomaly_score=np.full(count, np.nan),
            is_anomaly=np.zeros(count, bool),
        )
        for name, values in vars(self).items():
            getattr(whole, name)[usable] = values
        return whole

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


def nearest(
    features: np.ndarray, centers: np.ndarray, metric: str, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre, and the distance to it."""
    if not features.shape[0]:
        return np.empty(0, np.int32), np.empty(0)
    matrix, geometry = Matrix(features, team), geometry_of(metric)
    labels = geometry.labels(matrix, centers)
    return labels, geometry.own_distances(matrix, centers, labels)


@dataclass(frozen=True)
class Trait:
    """How a segment, or one row, stands on a column or on one of a column's categories."""

    column: str
    #: A number in its original units, a date as days since 1970, or the share that is of `category`.
    #: For a segment, numbers and dates are medians. NaN where nothing is known.
    value: float
    #: The same for what it is compared with: all rows for a segment, and its segment for a row.
    usual: float
    #: The signed difference, in standard deviations of the prepared column.
    effect: float
    category: str | None = None
