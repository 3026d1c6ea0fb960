"""The user's own distance and centre rule."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.engine.matrix import Matrix, read_only
from kentroid.engine.metrics.pairwise import Pairwise
from kentroid.kernels.arrays import Array


class Metric(NamedTuple):
    """A distance, and the rule for the centre that minimises its weighted sum over some rows.

    Rows come as a read-only array, or as a CSR matrix if X is sparse.

    >>> import numpy as np
    >>> from scipy.spatial.distance import cdist
    >>> from kentroid import KMeans, Metric
    >>> def medoid(rows, weights):
    ...     return rows[np.argmin(cdist(rows, rows, "chebyshev") @ weights)]
    >>> metric = Metric(lambda rows, centers: cdist(rows, centers, "chebyshev"), medoid)
    >>> KMeans(2, metric=metric, random_state=0).fit([[0], [1], [5], [90]]).cluster_centers_.tolist()
    [[1.0], [90.0]]
    """

    #: distance(rows, centers) gives the matrix of distances, with a row for each row.
    distance: Callable[[Any, Array], Any]
    #: center(rows, weights) gives one point. Only the weights' ratios mean anything.
    center: Callable[[Any, Array], Any]


def _checked(result: Any, shape: tuple[int, ...], name: str) -> Array:
    array = np.asarray(result, np.float64)
    if array.shape != shape and (len(shape) > 1 or array.shape != (1, *shape)):
        raise ValueError(f"The metric's {name} function returned the shape {array.shape}; expected {shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"The metric's {name} function returned NaN or infinity.")
    return array.reshape(shape)


def _shown(matrix: Matrix) -> Any:
    return matrix.array.copy() if matrix.is_sparse else matrix.rows


class Custom(Pairwise):
    ignores_empty_columns = False

    def __init__(self, metric: Metric) -> None:
        self._metric = metric

    def measure(self, matrix: Matrix, centers: Array) -> Array:
        result = self._metric.distance(_shown(matrix), read_only(centers))
        distances = _checked(result, (matrix.count, len(centers)), "distance")
        # Formulas such as 1 - cos round to a little below zero.
        if distances.min() < -1e-6 * max(1, distances.max()):
            raise ValueError(
                f"The metric's distance function returned a negative value, {distances.min():g}."
            )
        return np.maximum(distances, 0)

    def sketch(self, matrix: Matrix) -> Matrix:
        return matrix

    def center(self, matrix: Matrix, weights: Array) -> Array:
        return _checked(self._metric.center(_shown(matrix), weights), (matrix.width,), "center")
