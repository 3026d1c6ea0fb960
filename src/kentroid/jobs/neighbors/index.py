"""Nearest neighbours through an inverted index: a query searches only the rows of the clusters near it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kentroid.backends.inputs import as_matrix
from kentroid.engine import validation
from kentroid.engine.matrix import Matrix, safe_exponent
from kentroid.engine.metrics import geometry_of
from kentroid.engine.metrics.cosine import Cosine
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.metrics.manhattan import Manhattan
from kentroid.engine.search.inverted_lists import CustomScanner, ScreenedScanner, UnscreenedScanner, list_rows
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.kernels.neighbors import Heaps, Probes
from kentroid.kernels.rows import Centers, L1Centers
from kentroid.support.sizes import SIZES

NO_ROW = np.iinfo(np.int64).max


class Neighbors(NamedTuple):
    """One line for each query, nearest first. Of rows at the same distance, the earlier comes first."""

    distances: Array
    #: Rows of the indexed X, counted from 0.
    indices: Array


def neighbors(model: Any, X: Any) -> "NeighborIndex | ItemIndex":
    """Index the rows of X by a fitted model's clusters, to find the nearest of them to any row.

    Parameters
    ----------
    model : a fitted KMeans or MiniBatchKMeans (kentroid's or scikit-learn's), Segmenter, or text model
        It gives the centres, the metric and the threads. About sqrt(len(X)) clusters search fastest.
    X : array, data frame or SciPy sparse matrix; for a text model, texts
        The rows to search among, which need not be those that the model was fitted on. They are copied.

    Examples
    --------
    >>> from kentroid import KMeans
    >>> X = [[0, 0], [0, 1], [0, 3], [9, 0], [9, 2]]
    >>> distances, indices = neighbors(KMeans(2, random_state=0).fit(X), X).query([[0, 4]], 2)
    >>> indices.tolist(), distances.tolist()
    ([[2, 1]], [[1.0, 3.0]])
    """
    if hasattr(model, "segments"):
        return ItemIndex(model.segments.centers, X, model.segments.metric, partial(_segment_features, model))
    if hasattr(texts := getattr(model, "model", model), "encoder"):
        return ItemIndex(
            texts.kmeans.cluster_centers_, X, texts.kmeans.metric, partial(_text_features, texts)
        )
    if not hasattr(model, "cluster_centers_"):
        raise ValueError(f"This {type(model).__name__} has no cluster_centers_. Give a fitted k-means model.")
    names = getattr(model, "feature_names_in_", None)
    metric, threads = getattr(model, "metric", "euclidean"), getattr(model, "n_threads", None)
    return NeighborIndex(model.cluster_centers_, X, metric, None if names is None else list(names), threads)


class NeighborIndex:
    """The rows of X, listed by the nearest of some centres. `neighbors` makes one from a model."""

    def __init__(
        self,
        centers: Any,
        X: Any,
        metric: Any = "euclidean",
        columns: list[str] | None = None,
        n_threads: int | None = None,
    ) -> None:
        centers = validation.as_centers(centers, "cluster_centers_", np.float64)
        geometry = geometry_of(metric)
        self.n_clusters, self.n_features = centers.shape
        self._columns, self._threads = columns, n_threads
        # Cosine distances are found as Euclidean ones between rows of unit length.
        self._metric, self._by_direction = geometry.inner, isinstance(geometry, Cosine)
        with Team(n_threads) as team:
            given = Matrix(self._checked(X, "X"), team)
            peak = validation.finite_max_abs(given)
            self.n_rows, self._is_sparse = given.count, given.is_sparse
            is_plain_euclidean = isinstance(geometry, Euclidean)
            self._exponent = safe_exponent(max(peak, np.abs(centers).max())) if is_plain_euclidean else 0
            self._centers = self._prepared(Matrix(centers, team))[0].array
            matrix = self._prepared(given)[0]
            self._rows = given.array.copy() if matrix is given else matrix.array
        # Centres of the rows' type spare a float64 copy of the rows.
        if matrix.dtype == np.float32 and np.abs(self._centers).max() <= np.finfo(np.float32).max:
            self._centers = self._centers.astype(np.float32).astype(np.float64)
        self._search = self._new_search()

    def _new_search(self) -> ScreenedScanner | UnscreenedScanner | CustomScanner:
        with Team(self._threads) as team:
            matrix = Matrix(self._rows, team)
            labels, costs = self._metric.nearest(matrix, self._centers)
            lists = list_rows(labels, costs ** (1 / self._metric.power), self.n_clusters)
            if isinstance(self._metric, Manhattan):
                return UnscreenedScanner(matrix, lists, L1Centers)
            if not isinstance(self._metric, Euclidean):
                return CustomScanner(matrix, lists, self._metric.distances)
            if matrix.is_sparse:
                return UnscreenedScanner(matrix, lists, Centers)
            return ScreenedScanner(matrix, lists, self._centers)

    def __getstate__(self) -> dict[str, Any]:
        # The search is laid out for this processor, and a pickle may be opened on another.
        return vars(self) | {"_search": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._search = self._new_search()

    def __repr__(self) -> str:
        return f"<NeighborIndex of {self.n_rows:,} rows in {self.n_clusters:,} clusters>"

    def query(self, rows: Any, n: int = 10, n_probe: int | None = None) -> Neighbors:
        """The `n` nearest indexed rows to each of `rows`, with their distances in float64.

        Only the `n_probe` clusters nearest to a query are searched, or more if they hold fewer than `n` rows.
        With None, or as many as there are clusters, the answer is exact. A query that is in the index finds
        itself.
        """
        validation.require_count("n", n)
        validation.require_count("n_probe", n_probe, None)
        validation.require(n <= self.n_rows, "n", n, f"at most the {self.n_rows:,} rows of the index")
        with Team(self._threads) as team:
            given = Matrix(self._checked(rows, "rows"), team)
            validation.finite_max_abs(given, "rows")
            found = Neighbors(np.empty((given.count, n)), np.empty((given.count, n), np.int64))
            size = max(1, SIZES.chunk_values // (self.n_clusters + self.n_features + n))
            for first in range(0, given.count, size):
                some = slice(first, first + size)
                queries, aimless = self._prepared(Matrix(given.array[some], team).widened())
                if queries.is_sparse and not self._is_sparse:
                    queries = Matrix(queries.array.toarray(), team)
                costs, found.indices[some] = self._nearest(queries, int(n), n_probe or self.n_clusters)
                if self._by_direction:
                    found.distances[some] = costs / 2
                    found.distances[some][aimless], found.indices[some][aimless] = 1, np.arange(n)
                else:
                    found.distances[some] = np.ldexp(costs ** (1 / self._metric.power), -self._exponent)
        return found

    def _nearest(self, queries: Matrix, n: int, n_probe: int) -> Heaps:
        if queries.count * self._centers.size < 1 << 20 and isinstance(self._metric, Euclidean):
            gaps = np.sqrt(self._metric.costs_between(queries, self._centers))
        else:
            gaps = self._metric.distances(queries, self._centers)
        probes_all = n_probe >= self.n_clusters
        cutoffs = (
            np.full(len(gaps), np.inf) if probes_all else np.partition(gaps, n_probe - 1)[:, n_probe - 1]
        )
        heaps = Heaps(np.full((queries.count, n), np.inf), np.full((queries.count, n), NO_ROW))
        self._search.fill(queries, Probes(gaps, gaps.argmin(axis=1), cutoffs.copy()), heaps)
        if len(short := np.flatnonzero(heaps.rows[:, -1] == NO_ROW)):
            heaps.costs[short], heaps.rows[short] = self._nearest(queries.subset(short), n, 2 * n_probe)
        return heaps

    def _checked(self, rows: Any, name: str) -> Any:
        names = list(getattr(rows, "columns", ()))
        if self._columns and names and names != self._columns:
            raise ValueError(f"{name} has the columns {names}, but the model was fitted on {self._columns}.")
        if not names and not sparse.issparse(rows) and np.ndim(rows) == 1 and len(rows) == self.n_features:
            rows = np.asanyarray(rows)[None]
        rows = as_matrix(rows)
        if rows.shape[1] != self.n_features:
            raise ValueError(f"{name} has {rows.shape[1]} features, but the model has {self.n_features}.")
        return rows

    def _prepared(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """The rows as they are measured, and those that have no direction."""
        if not self._by_direction:
            return matrix.scaled(self._exponent), np.empty(0, np.intp)
        # A zero row is at distance 1 from all others, as is a row along an axis of its own.
        unit, distributions = matrix.normalized(np.float64)
        parts = unit.array, (distributions == 0)[:, None].astype(np.float64)
        rows = sparse.hstack(parts, "csr") if matrix.is_sparse else np.hstack(parts)
        return Matrix(rows, matrix.team), np.flatnonzero(distributions == 0)


class ItemIndex:
    """Customers or texts, indexed by the features that a model gives them, if it gives any."""

    def __init__(
        self, centers: Array, items: Any, metric: Any, features: Callable[[Any], tuple[Array, Array]]
    ) -> None:
        rows, usable = features(items)
        if not usable.any():
            raise ValueError("No item of X has anything that the model can use.")
        self._features, self._items = features, np.flatnonzero(usable)
        self._index = NeighborIndex(centers, rows, metric)

    def query(self, rows: Any, n: int = 10, n_probe: int | None = None) -> Neighbors:
        """As `NeighborIndex.query`, for items of the same kind as X's."""
        features, usable = self._features(rows)
        if not usable.all():
            raise ValueError(f"Query {usable.argmin()} (counted from 0) has nothing that the model can use.")
        distances, indices = self._index.query(features, n, n_probe)
        return Neighbors(distances, self._items[indices])


def _segment_features(model: Any, frame: Any) -> tuple[Array, Array]:
    features = np.asarray(model.transform(frame))
    usable = ~np.isnan(features[:, 0])
    return features[usable], usable


def _text_features(model: Any, texts: Any) -> tuple[Array, Array]:
    return model.features([texts] if isinstance(texts, str) else texts)
