"""What every metric provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.running_sums import ClusterStats
from kentroid.engine.matrix import LARGEST, Matrix, safe_exponent
from kentroid.engine.units import Units, WeightSurvey
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.scans import least_columns


class NearestSearch(Protocol):
    """Keeps an array of labels at each row's nearest centre."""

    def assign(self, centers: Array, shifts: Array | None, ranks: Array | None) -> None: ...

    def reset_bounds(self, rows: Array) -> None:
        """These rows' labels were changed from outside."""

    def near_ties(self, margin: float) -> Array:
        """A mask of at least the rows whose two nearest centres are within this much of each other."""


class CenterUpdate(Protocol):
    """Keeps the best centres and the costs of the clusters in step with an array of labels."""

    def stats(self, centers: Array) -> ClusterStats: ...


class Geometry(ABC):
    """A row's cost is its distance to the power `power`. Centres are C-ordered float32 or float64."""

    power = 1
    #: How much preparing the rows may change the gap between two distances.
    rounding_margin = 0.0
    #: Whether prepared rows and centres have unit length.
    unit = False
    #: Whether a column of zeros changes no distance, and is zero in every centre.
    ignores_empty_columns = True

    # On the user's rows, which these check.

    @abstractmethod
    def labels(self, matrix: Matrix, centers: Array) -> Array:
        """The number of each row's nearest centre; the lowest in an exact tie."""

    @abstractmethod
    def distances(self, matrix: Matrix, centers: Array) -> Array:
        """From each row to each centre, in the wider of their two types."""

    @abstractmethod
    def own_distances(self, matrix: Matrix, centers: Array, labels: Array) -> Array:
        """From each row to the centre that its label names, in float64."""

    def nearest(self, matrix: Matrix, centers: Array) -> tuple[Array, Array]:
        """Each row's label and cost."""
        labels = self.labels(matrix, centers)
        return labels, self.own_distances(matrix, centers, labels)

    def nearest_few(self, matrix: Matrix, points: Matrix, count: int) -> tuple[Array, Array]:
        """For each row, its `count` nearest points by `distances`, nearest first, and how far they are."""
        places, gaps = np.empty((matrix.count, count), np.intp), np.empty((matrix.count, count))
        # Sparse points are made dense a few at a time.
        parts = np.array_split(
            np.arange(points.count), min(points.count, pieces(points.count * points.width, 1 << 22))
        )
        for rows, chunk in matrix.chunks(2 * points.count):
            found = [self.distances(chunk, points.take(part)) for part in parts]
            distances = np.hstack(found) if len(found) > 1 else found[0]
            matrix.team.run(least_columns, chunk.count, distances.size, distances, places[rows])
            gaps[rows] = np.take_along_axis(distances, places[rows], axis=1)
        return places, np.minimum(gaps, np.finfo(distances.dtype).max)

    def cost(self, matrix: Matrix, centers: Array, weights: Array | None) -> float:
        return weighted_sum(self.nearest(matrix, centers)[1], weights)

    def exponent(self, max_abs: float) -> int:
        """The power of two by which values this large are to be multiplied, so that costs can be summed."""
        return safe_exponent(max_abs)

    def units(self, max_abs: float, survey: WeightSurvey) -> Units:
        """For a fit on rows and starts whose values are at most this large."""
        values = 0 if self.unit else self.exponent(max_abs)
        # Between unit vectors, the squared distance is twice the cosine distance.
        return Units(values, self.power * values + self.unit, survey.exponent(), survey.left_out)

    def require_span(self, given: Matrix, data: Dataset, start_max_abs: float) -> None:  # noqa: B027
        """Refuse rows that no one scale suits. `data` holds the given rows."""

    def narrowed(self, matrix: Matrix, starts: Sequence[Array] = ()) -> tuple[Matrix, Array | None]:
        """Sparse rows without their empty columns, which cost in a dense centre; and a mask of the rest."""
        # Values that will be refused must keep their place, for the message.
        if not (matrix.is_sparse and self.ignores_empty_columns and matrix.max_abs() <= LARGEST):
            return matrix, None
        used = np.zeros(matrix.width, bool)
        used[matrix.rows.columns] = True
        for start in starts:
            used |= start.any(axis=0)
        if not 0 < np.count_nonzero(used) < 0.8 * matrix.width:
            return matrix, None
        return Matrix(matrix.array[:, np.flatnonzero(used)], matrix.team), used

    # Within a fit, on prepared rows.

    @property
    def inner(self) -> "Geometry":
        """The geometry in which the prepared rows are measured."""
        return self

    def rounding_shows(self, stats: ClusterStats) -> bool:
        """Whether the rows lie so near their centres that preparing them may have changed the cost."""
        return stats.sse < 100 * self.rounding_margin * stats.weights.sum()

    def sketch(self, matrix: Matrix) -> Matrix:
        """Rows at about the same distances from each other, for heuristics that compare many pairs."""
        return matrix.sketch()

    def project(self, centers: Array) -> Array:
        """The nearest points that may be centres."""
        return centers

    @abstractmethod
    def search(self, data: Dataset, labels: Array, centers: Array, passes: int) -> NearestSearch: ...

    @abstractmethod
    def center_update(self, data: Dataset, labels: Array, centers: Array, weights: Array) -> CenterUpdate: ...

    @abstractmethod
    def costs_between(self, points: Matrix, centers: Array) -> Array:
        """The float64 cost of each point at each of a few centres."""

    @abstractmethod
    def own_costs(self, matrix: Matrix, centers: Array, labels: Array) -> Array: ...


def weighted_sum(costs: Array, weights: Array | None) -> float:
    with np.errstate(over="ignore"):
        return float((costs if weights is None else costs * weights).sum())
