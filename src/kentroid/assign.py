"""Use fitted centres on new rows: labels, distances and cost.

X is a matrix as `validation` returns it, and the centres are a C-ordered array of float32 or float64.
"""

from typing import Any

import numpy as np

from kentroid.data.labels import label_all, label_few
from kentroid.data.matrix import Matrix, safe_exponent
from kentroid.data.screens import EVERY_SLOT, ScreenedRows
from kentroid.fit import Units
from kentroid.kernels import transform
from kentroid.kernels.jit import Array, aligned
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.target import PANEL
from kentroid.kernels.team import Team
from kentroid.validation import as_matrix, first_not_finite


def _in_one_type(X: Any, centers: Array, team: Team) -> tuple[Matrix, Array]:
    """Neither the rows nor the centres are rounded."""
    if centers.dtype != X.dtype:
        with np.errstate(over="ignore"):
            converted = centers.astype(X.dtype)
        if not (converted == centers).all():
            return Matrix(X.astype(np.float64), team), centers
        centers = converted
    return Matrix(X, team), centers


def _in_range(matrix: Matrix, centers: Array) -> tuple[Matrix, Array, Units]:
    peak = matrix.peak()
    if np.isnan(peak):
        raise first_not_finite(matrix)
    exponent = safe_exponent(max(peak, _peak_of(centers, matrix.team)))
    return matrix.scaled(exponent), Units(-exponent, 0).centers(centers), Units(exponent, 0)


def _peak_of(centers: Array, team: Team) -> float:
    matrix = Matrix(centers, team)
    peak = matrix.peak()
    if np.isnan(peak):
        raise first_not_finite(matrix, "cluster_centers_")
    return peak


def _label(X: Any, centers: Array, team: Team) -> tuple[Array, Matrix, Array, Units]:
    """The labels, and the rows, centres and units in which they were found."""
    matrix, centers = _in_one_type(X, centers, team)
    # Checking the rows first would take a pass of its own; the labels show if there is any need.
    if not safe_exponent(_peak_of(centers, team)) and (labels := label_all(matrix, centers)).min() >= 0:
        return labels, matrix, centers, Units(0, 0)
    matrix, centers, units = _in_range(matrix, centers)
    return label_all(matrix, centers), matrix, centers, units


def nearest_centers(X: Any, centers: Array, threads: int | None = None) -> Array:
    """The number of each row's nearest centre; the lowest in an exact tie."""
    with Team(threads) as team:
        labels = label_few(Matrix(X, team), centers)
        return _label(X, centers, team)[0] if labels is None else labels


def cost(X: Any, centers: Array, weights: Array | None, threads: int | None = None) -> float:
    """The weighted sum of squared distances from each row to its nearest centre."""
    with Team(threads) as team:
        labels, matrix, centers, units = _label(X, centers, team)
        squares = matrix.own_distances(centers, labels)
    return units.sse(float((squares if weights is None else squares * weights).sum()))


def own_distances(X: Any, centers: Array, labels: Array, threads: int | None = None) -> Array:
    """Each row's distance to the centre that its label names."""
    with Team(threads) as team:
        matrix, centers, units = _in_range(*_in_one_type(as_matrix(X), np.ascontiguousarray(centers), team))
        return units.centers(np.sqrt(matrix.own_distances(centers, labels.astype(np.int32))))


def all_distances(X: Any, centers: Array, threads: int | None = None) -> Array:
    """The distance from each row to each centre, in the wider of their two types."""
    dtype = np.result_type(X.dtype, centers.dtype)
    with Team(threads) as team:
        matrix, centers, units = _in_range(*_in_one_type(X, centers, team))
        # A sparse score is a difference of large terms. In float64 its error is 2**-29 slacks, so this
        # floor keeps 11 digits. A dense score need only be clear of underflow.
        precision, floor = (np.float64, 256.0) if matrix.is_sparse else (dtype, 1e4)
        if precision == np.float64 and matrix.dtype != precision and not matrix.is_sparse:
            matrix, centers = Matrix(matrix.array.astype(precision), team), centers.astype(precision)
        rows, exact = ScreenedRows(matrix, precision=precision), matrix.centers(centers)
        out, scratch = (
            np.empty((matrix.count, len(centers)), dtype),
            aligned((team.size, BLOCK, PANEL), precision),
        )
        arguments = (
            matrix.rows,
            exact,
            rows.screen,
            rows.panels_of(exact),
            floor,
            EVERY_SLOT,
            scratch,
            out.reshape(-1),
        )
        team.run(transform.all_distances, matrix.blocks, out.size * (2 + 2 * rows.score_cycles), *arguments)
    return units.centers(out) if units.values else out
