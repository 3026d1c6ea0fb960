"""Use fitted centres on new rows: labels, distances and cost.

X is a matrix as `validation` returns it, and the centres are float32 or float64.
"""

from typing import Any

import numpy as np

from kentroid.data.dataset import Dataset
from kentroid.data.matrix import Matrix, frozen, safe_exponent
from kentroid.data.screens import EVERY_SLOT, ScreenedRows
from kentroid.fit import Units
from kentroid.kernels import transform
from kentroid.kernels.jit import Array, aligned
from kentroid.kernels.rows import BLOCK, nearest_of_few
from kentroid.kernels.target import PANEL
from kentroid.kernels.team import Team
from kentroid.validation import as_matrix, first_not_finite

#: Up to this many rows, or this many values compared, no preparation earns its cost back.
FEW_ROWS, FEW_VALUES = 4, 200_000


def _prepare(X: Any, centers: Array, team: Team) -> tuple[Matrix, Array, Units]:
    """Rows and centres of one type, and in a safe range. Neither is rounded."""
    narrowed = centers
    if centers.dtype != X.dtype:
        with np.errstate(over="ignore"):
            narrowed = centers.astype(X.dtype)
        if not (narrowed == centers).all():
            X, narrowed = X.astype(np.float64), centers
    matrix, narrowed = Matrix(X, team), np.ascontiguousarray(narrowed)
    peak = matrix.peak()
    if np.isnan(peak):
        raise first_not_finite(matrix)
    exponent = safe_exponent(max(peak, Matrix(narrowed, team).peak()))
    return matrix.scaled(exponent), np.ldexp(narrowed, exponent) if exponent else narrowed, Units(exponent, 0)


def _labels(matrix: Matrix, centers: Array) -> Array:
    search = Dataset(matrix).search(centers, passes=1)
    search.assign(centers)
    return search.labels


def nearest_centers(X: Any, centers: Array, threads: int | None = None) -> Array:
    """The number of each row's nearest centre; the lowest in an exact tie."""
    if type(X) is np.ndarray and (len(X) <= FEW_ROWS or len(X) * (centers.size + 16 * len(centers)) <= FEW_VALUES):
        labels = np.empty(len(X), np.int32)
        if nearest_of_few(frozen(X), frozen(np.ascontiguousarray(centers)), labels):
            return labels
    with Team(threads) as team:
        return _labels(*_prepare(X, centers, team)[:2])


def cost(X: Any, centers: Array, weights: Array | None, threads: int | None = None) -> float:
    """The weighted sum of squared distances from each row to its nearest centre."""
    with Team(threads) as team:
        matrix, centers, units = _prepare(X, centers, team)
        squares = matrix.own_distances(centers, _labels(matrix, centers))
    return units.sse(float((squares if weights is None else squares * weights).sum()))


def own_distances(X: Any, centers: Array, labels: Array, threads: int | None = None) -> Array:
    """Each row's distance to the centre that its label names."""
    with Team(threads) as team:
        matrix, centers, units = _prepare(as_matrix(X), centers, team)
        return units.centers(np.sqrt(matrix.own_distances(centers, labels.astype(np.int32))))


def all_distances(X: Any, centers: Array, threads: int | None = None) -> Array:
    """The distance from each row to each centre, in the wider of their two types."""
    dtype = np.result_type(X.dtype, centers.dtype)
    with Team(threads) as team:
        matrix, centers, units = _prepare(X, centers, team)
        # A sparse score is a difference of large terms. In float64 its error is 2**-29 slacks, so this
        # floor keeps 11 digits. A dense score need only be clear of underflow.
        precision, floor = (np.float64, 256.0) if matrix.is_sparse else (dtype, 1e4)
        if precision == np.float64 and matrix.dtype != precision and not matrix.is_sparse:
            matrix, centers = Matrix(matrix.array.astype(precision), team), centers.astype(precision)
        rows, exact = ScreenedRows(matrix, precision=precision), matrix.centers(centers)
        out, scratch = np.empty((matrix.count, len(centers)), dtype), aligned((team.size, BLOCK, PANEL), precision)
        arguments = matrix.rows, exact, rows.screen, rows.panels_of(exact), floor, EVERY_SLOT, scratch, out.reshape(-1)
        team.run(transform.all_distances, matrix.blocks, out.size * (2 + 2 * rows.score_cycles), *arguments)
    return units.centers(out) if units.values else out
