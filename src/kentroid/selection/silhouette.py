"""Silhouettes (Rousseeuw, 1987): how much nearer a row is to its own cluster than to the next."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kentroid.backends.inputs import as_matrix
from kentroid.engine import validation
from kentroid.engine.data.groups import cluster_order
from kentroid.engine.matrix import Matrix
from kentroid.engine.validation import Seed, require_count
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.selection.cluster_distances import own_and_other
from kentroid.selection.inputs import numbered, stratified

#: An estimate is exact up to this many rows. Past it, rows are compared with at most about MOST_COMPARED.
MOST_EXACT, MOST_COMPARED = 10_000, 50_000


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A mean silhouette, exact or estimated."""

    value: float
    #: Half the width of a 95% interval; 0 if exact.
    error: float
    exact: bool
    #: The rows scored, their silhouettes and their labels. Small clusters get more than their share.
    rows: Array = field(repr=False)
    samples: Array = field(repr=False)
    labels: Array = field(repr=False)
    #: The distinct labels in order, and each one's mean silhouette.
    clusters: Array = field(repr=False)
    by_cluster: Array = field(repr=False)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if self.exact:
            return f"{self.value:.3f}"
        return f"{self.value:.3f} ± {self.error:.3f} (estimated from {len(self.rows):,} rows)"


def from_sums(own: Array, other: Array, sizes: Array) -> Array:
    """Given each row's total distance within its cluster, of that size, and its least mean to another."""
    with np.errstate(all="ignore"):
        within = own / (sizes - 1)
        return np.where(sizes > 1, np.nan_to_num((other - within) / np.maximum(within, other)), 0)


def _silhouettes(
    matrix: Matrix, labels: Array, compared: Array, scored: Array, metric: Any, options: dict[str, Any]
) -> Array:
    """Of the rows compared[scored], among the rows `compared`. Labels count from 0, and all are used."""
    labels = labels[compared]
    order, sizes = cluster_order(labels), np.bincount(labels)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    sums = own_and_other(matrix, compared[order], np.cumsum(sizes), places[scored], metric, options)
    return from_sums(*sums, sizes[labels[scored]])


def _checked(X: Any, metric: Any, team: Team) -> Matrix:
    matrix = Matrix(as_matrix(X), team)
    validation.finite_max_abs(matrix)
    if metric == "precomputed":
        if matrix.count != matrix.width:
            raise ValueError(f"Precomputed distances must be a square matrix, not {matrix.array.shape}.")
        if np.abs(matrix.array.diagonal()).max() > 100 * np.finfo(matrix.dtype).eps:
            raise ValueError("The precomputed distance matrix contains non-zero elements on the diagonal.")
        if matrix.values.min(initial=0) < 0:
            raise ValueError("The precomputed distance matrix contains negative values.")
    return matrix


def _clusters(labels: Any, rows: int) -> tuple[Array, Array]:
    names, numbers = numbered(labels, rows)
    if not 1 < len(names) < rows:
        raise ValueError(f"Number of labels is {len(names)}. Valid values are 2 to n_samples - 1 (inclusive)")
    return names, numbers


def silhouette_samples(
    X: Any, labels: Any, *, metric: Any = "euclidean", n_threads: int | None = None, **kwds: Any
) -> Array:
    """Each row's exact silhouette, from -1 to 1, in memory proportional to X.

    `metric` is a `kentroid.Metric`, "precomputed", or anything that `sklearn.metrics.pairwise_distances`
    takes, which also gets `kwds`. The only row of a cluster scores 0.
    """
    with Team(n_threads) as team:
        matrix = _checked(X, metric, team)
        every = np.arange(matrix.count)
        values = _silhouettes(matrix, _clusters(labels, matrix.count)[1], every, every, metric, kwds)
    return values.astype(matrix.dtype, copy=False)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Seed = None,
    **kwds: Any,
) -> float:
    """The exact mean of `silhouette_samples`. The time grows with the square of the rows.

    Under "cosine" and "sqeuclidean", it grows only with the rows times the clusters.

    With `sample_size`, it is that of a sample, the same one that scikit-learn draws. `silhouette_estimate`
    is more accurate for the time, and gives an error bar.

    >>> from kentroid import silhouette_score
    >>> round(silhouette_score([[0.0], [1.0], [10.0], [11.0]], [0, 0, 1, 1]), 3)
    0.9
    """
    require_count("sample_size", sample_size, None)
    if sample_size is not None:
        X = as_matrix(X)
        drawer: Any = np.random if random_state is None else random_state
        drawer = drawer if hasattr(drawer, "permutation") else np.random.RandomState(drawer)
        rows = drawer.permutation(X.shape[0])[:sample_size]
        labels = numbered(labels, X.shape[0])[1][rows]
        X = X[rows][:, rows] if metric == "precomputed" else X[rows]
    return float(silhouette_samples(X, labels, metric=metric, **kwds).mean(dtype=np.float64))


def silhouette_estimate(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Seed = None,
    n_threads: int | None = None,
    **kwds: Any,
) -> Silhouette:
    """The mean silhouette with an error bar, overall and for each cluster, quickly at any size.

    It scores about `sample_size` rows, drawn from every cluster: by default all of up to 10,000 rows,
    which is exact, and otherwise 4,000.
    """
    require_count("sample_size", sample_size, None)
    rng = validation.as_generator(random_state)
    with Team(n_threads) as team:
        matrix = _checked(X, metric, team)
        (names, numbers), count = _clusters(labels, matrix.count), matrix.count
        size = min(count, sample_size or (count if count <= MOST_EXACT else 4000))
        compared, _ = stratified(numbers, max(MOST_COMPARED, 10 * size), 200, rng)
        scored, _ = stratified(numbers[compared], size, min(30, 2 + size // len(names)), rng)
        values = _silhouettes(matrix, numbers, compared, scored, metric, kwds)
    rows, drawn = compared[scored], numbers[compared[scored]]
    sizes, counts = np.bincount(numbers), np.bincount(drawn)
    means, shares = np.bincount(drawn, values) / counts, sizes / count
    variances = np.bincount(drawn, (values - means[drawn]) ** 2) / np.maximum(counts - 1, 1)
    # Sampling the rows compared moves a cluster's silhouettes together, by about as much again per row.
    shortfall = 1 / counts + 3 / np.bincount(numbers[compared]) - 4 / sizes
    error = 1.96 * math.sqrt(max(0, (shares**2 * variances * shortfall).sum()))
    exact = len(rows) == count
    value = float((shares * means).sum())
    return Silhouette(value, 0.0 if exact else error, exact, rows, values, names[drawn], names, means)
