"""Each row's total distance to its own cluster and its least mean distance to another, in O(n) memory.

Throughout, rows are sorted by cluster, and cluster j stops before row ends[j].
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.engine.matrix import Matrix, sparse_rows
from kentroid.engine.metrics import BUILT_IN, geometry_of
from kentroid.engine.search.screens import EVERY_SLOT
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.silhouette import sum_distances, sum_sparse_distances
from kentroid.selection.means import membership
from kentroid.support.blas import one_blas_thread
from kentroid.support.sizes import SIZES

ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
#: Where a chunk costs nothing to set up, it is kept within the cache.
CACHED_VALUES = 1 << 16
#: Rows that one pass of the kernel scores.
PASS = 2 * BLOCK
#: Taking each distance once costs a pass for each cluster, which pays from this many rows in each.
ROWS_TO_MIRROR = 64
#: Sparse rows with this share of their values present are quicker dense.
NEARLY_DENSE = 0.2

#: Gives, for some of the rows, a column each with its total distance to every cluster.
Summer = Callable[[Array], Array]


class _Tiles:
    """Sums of Euclidean or Manhattan distances between dense rows."""

    def __init__(self, rows: Matrix, ends: Array, manhattan: bool) -> None:
        self._rows, self._manhattan, self._starts = rows, manhattan, np.r_[0, ends[:-1]]
        self._bounds = np.union1d(ends, np.arange(0, rows.count, BLOCK))
        self._scratch = aligned((rows.team.size, BLOCK, PANEL), rows.dtype)
        #: Each pass adds here each row's total distance to the rows that were scored.
        self.mirrored = np.zeros(rows.count)

    def sums(self, some: Array, first: int = 0) -> Array:
        """A `Summer` over the rows from `first` on, with a line for each cluster that has any of them."""
        rows, lanes = self._rows, np.arange(PANEL * pieces(len(some), PANEL))
        panels = aligned((len(lanes) // PANEL, rows.width, PANEL), rows.dtype)
        panels[:] = rows.rows[some.take(lanes, mode="clip").reshape(-1, PANEL)].transpose(0, 2, 1)
        bounds = np.r_[first, self._bounds[self._bounds > first]]
        by_run, present = np.empty((len(bounds) - 1, len(lanes))), (lanes < len(some)) * 1.0
        arguments = rows.rows, bounds, panels, present, self._manhattan, EVERY_SLOT, self._scratch
        cycles = len(lanes) * (rows.count - first) * (3 + rows.width / 4)
        rows.team.run(sum_distances, len(by_run), cycles, *arguments, by_run, self.mirrored)
        starts = np.searchsorted(bounds, np.r_[first, self._starts[self._starts > first]])
        return np.add.reduceat(by_run, starts)[:, : len(some)]


def _of_some(summer: Summer, scored: Array, ends: Array, step: int) -> tuple[Array, Array]:
    (own, other), sizes = np.empty((2, len(scored))), np.diff(ends, prepend=0)
    for first in range(0, len(scored), step):
        part = slice(first, first + step)
        sums = summer(scored[part])
        home = np.searchsorted(ends, scored[part], "right"), np.arange(sums.shape[1])
        own[part], sums[home] = sums[home], np.inf
        other[part] = (sums / sizes[:, None]).min(axis=0)
    return own, other


def _of_all(tiles: _Tiles, ends: Array) -> tuple[Array, Array]:
    """Rows meet only later rows, and each distance counts for both."""
    own, other, sizes = np.empty(ends[-1]), np.full(ends[-1], np.inf), np.diff(ends, prepend=0)
    for cluster, end in enumerate(ends):
        for first in range(end - sizes[cluster], end, PASS):
            part = np.arange(first, min(end, first + PASS))
            earlier, sums = tiles.mirrored[part], tiles.sums(part, first)
            own[part] = earlier + sums[0]
            other[part] = np.vstack([other[part], sums[1:] / sizes[cluster + 1 :, None]]).min(axis=0)
        np.minimum(other[end:], tiles.mirrored[end:] / sizes[cluster], out=other[end:])
        tiles.mirrored[end:] = 0
    return own, other


def _sparse_summer(rows: Matrix, ends: Array, manhattan: bool) -> Summer:
    rows = rows.widened()
    array, scratch = rows.array.sorted_indices(), np.zeros((rows.team.size, rows.count))
    columns = array.tocsc()
    norms = np.asarray((abs(array) if manhattan else array.power(2)).sum(axis=1)).ravel()
    known = sparse_rows(array), sparse_rows(columns), norms
    cycles = 6 * rows.count + 3 * np.square(np.diff(columns.indptr), dtype=np.float64).sum() / rows.count

    def summer(some: Array) -> Array:
        out = np.empty((len(some), len(ends)))
        arguments = *known, some, ends, manhattan, scratch, out
        rows.team.run(sum_sparse_distances, len(some), len(some) * cycles, *arguments)
        return out.T

    return summer


def _by_means(rows: Matrix, ends: Array, blank: Array) -> tuple[Array, Array]:
    """For squared distances, whose mean over a cluster is that to its centre plus the cluster's variance.

    Each `blank` row adds 1 to its distances to the others.
    """
    (own, other), sizes = np.full((2, rows.count), np.inf), np.diff(ends, prepend=0)
    step = max(PANEL, SIZES.chunk_values // 4 // max(rows.count, rows.width))
    for first in range(0, len(ends), step):
        counts = sizes[first : first + step]
        labels = np.repeat(np.arange(len(counts)), counts)
        members = ends[first] - counts[0] + np.arange(len(labels))
        averaging = membership(labels, 1 / counts[labels], len(counts))
        means = averaging @ rows.array[members[0] : members[-1] + 1]
        means = means.toarray(order="C") if rows.is_sparse else means
        costs = np.square(BUILT_IN["euclidean"].distances(rows, means))
        costs += blank[:, None]
        costs += averaging @ costs[members, labels]
        own[members] = costs[members, labels] * counts[labels] - 2 * blank[members]
        costs[members, labels] = np.inf
        np.minimum(other, costs.min(axis=1), out=other)
    # The mean of equal rows is off by its rounding.
    rounding = (1e-14 * rows.max_abs()) ** 2 * rows.width
    return own * (own > rounding * np.repeat(sizes, sizes)), other * (other > rounding)


def _at(scored: Array, own: Array, other: Array) -> tuple[Array, Array]:
    return own[scored], other[scored]


def _by_built_in(rows: Matrix, ends: Array, scored: Array, metric: str) -> tuple[Array, Array]:
    rows, _ = BUILT_IN["euclidean"].narrowed(rows)
    if rows.is_sparse and len(rows.values) > NEARLY_DENSE * rows.count * rows.width:
        rows = Matrix(rows.array.toarray(), rows.team)
    if metric == "cosine":
        # It is half the squared distance between unit vectors, and a zero row is at 1 from everything.
        rows, norms = rows.normalized(np.float64)
        return _at(scored, *_by_means(rows, ends, norms == 0))
    # A silhouette ignores scale, so this one leaves squares the most room on both sides.
    rows = rows.scaled(np.finfo(rows.dtype).maxexp // 3 - math.frexp(rows.max_abs())[1])
    if metric == "sqeuclidean":
        return _at(scored, *_by_means(rows.widened(), ends, np.zeros(rows.count)))
    step = min(PASS, PANEL * pieces(SIZES.chunk_values, PANEL * len(ends)))
    if rows.is_sparse:
        return _of_some(_sparse_summer(rows, ends, metric == "manhattan"), scored, ends, step)
    tiles = _Tiles(rows, ends, metric == "manhattan")
    if 2 * len(scored) > rows.count >= ROWS_TO_MIRROR * len(ends):
        return _at(scored, *_of_all(tiles, ends))
    return _of_some(tiles.sums, scored, ends, step)


@one_blas_thread()
def _measurer(matrix: Matrix, order: Array, metric: Any, options: dict[str, Any]) -> Callable[[Array], Array]:
    """A function that gives, for some of the sorted rows, a line each with its distances to all."""
    if metric == "precomputed":
        return lambda some: matrix.take(order[some]).take(order, axis=1)
    rows = matrix.subset(order)
    if isinstance(metric, tuple):
        return lambda some: geometry_of(metric).distances(rows, rows.take(some)).T
    from sklearn.metrics import pairwise_distances

    # SciPy would otherwise estimate these from each chunk.
    if metric == "seuclidean" and "V" not in options:
        options["V"] = rows.array.var(axis=0, ddof=1)
    if metric == "mahalanobis" and "VI" not in options:
        options["VI"] = np.linalg.inv(np.cov(rows.array.T))
    return one_blas_thread()(lambda some: pairwise_distances(rows.array[some], rows.array, metric, **options))


def own_and_other(
    matrix: Matrix, order: Array, ends: Array, scored: Array, metric: Any, options: dict[str, Any]
) -> tuple[Array, Array]:
    """For the places `scored` among the rows that `order` lists and sorts. Both may be off by one factor."""
    metric = ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    if metric in ("euclidean", "sqeuclidean", "manhattan", "cosine") and not options:
        return _by_built_in(matrix.subset(order), ends, scored, metric)
    measure = _measurer(matrix, order, metric, options)

    def summer(some: Array) -> Array:
        distances = measure(some)
        distances[np.arange(len(some)), some] = 0
        return np.add.reduceat(distances, np.r_[0, ends[:-1]], axis=1, dtype=np.float64).T

    values = CACHED_VALUES if metric == "precomputed" else SIZES.chunk_values
    return _of_some(summer, scored, ends, pieces(values, max(len(order), matrix.width)))
