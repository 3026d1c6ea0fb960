"""Each row's total distance to its own cluster and its least mean distance to another, in O(n) memory.

Throughout, rows are sorted by cluster, and cluster j stops before row ends[j].
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.data.matrix import Matrix
from kentroid.data.screens import EVERY_SLOT
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.silhouette import sum_distances
from kentroid.kernels.target import PANEL
from kentroid.metrics import BUILT_IN, geometry_of

ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
#: Values in a matrix of distances, or in a dense copy of sparse rows, held at a time.
CHUNK_VALUES = 1 << 22
#: Rows that one pass of the kernel scores.
PASS = 2 * BLOCK
#: Taking each distance once costs a pass for each cluster, which pays from this many rows in each.
ROWS_TO_MIRROR = 64

#: Gives, for some of the rows, a column each with its total distance to every cluster.
Summer = Callable[[Array], Array]


class _Tiles:
    """Sums of Euclidean distances, or of their squares, between dense rows."""

    def __init__(self, rows: Matrix, ends: Array, squared: bool) -> None:
        """`rows` is a copy, and is changed."""
        # A silhouette ignores scale, so this one leaves squares the most room on both sides.
        np.ldexp(rows.array, np.finfo(rows.dtype).maxexp // 3 - math.frexp(rows.peak())[1], out=rows.array)
        self._rows, self._squared, self._starts = rows, squared, np.r_[0, ends[:-1]]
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
        arguments = rows.rows, bounds, panels, present, self._squared, EVERY_SLOT, self._scratch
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


def _measurer(matrix: Matrix, order: Array, metric: Any, options: dict[str, Any]) -> Callable[[Array], Array]:
    """A function that gives, for some of the sorted rows, a column each with its distances to all."""
    if metric == "precomputed":
        return lambda some: matrix.take(order[some])[:, order].T
    rows = matrix.subset(order)
    if isinstance(metric, tuple) or metric in ("euclidean", "manhattan") and not options:
        return lambda some: geometry_of(metric).distances(rows, rows.take(some))
    if metric == "cosine":
        unit, norms = rows.normalized(np.float64)
        zero = norms == 0  # at distance 1 from everything
        return lambda some: np.where(
            zero[:, None] | zero[some], 1, BUILT_IN["euclidean"].distances(unit, unit.take(some)) ** 2 / 2
        )
    from sklearn.metrics import pairwise_distances

    # SciPy would otherwise estimate these from each chunk.
    if metric == "seuclidean" and "V" not in options:
        options["V"] = rows.array.var(axis=0, ddof=1)
    if metric == "mahalanobis" and "VI" not in options:
        options["VI"] = np.linalg.inv(np.cov(rows.array.T))
    return lambda some: pairwise_distances(rows.array, rows.array[some], metric, **options)


def own_and_other(
    matrix: Matrix, order: Array, ends: Array, scored: Array, metric: Any, options: dict[str, Any]
) -> tuple[Array, Array]:
    """For the places `scored` among the rows that `order` lists and sorts. Both may be off by one factor."""
    metric = ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    if metric in ("euclidean", "sqeuclidean", "cosine") and not matrix.is_sparse and not options:
        # Cosine distance is half the squared distance between unit vectors, where no row is zero.
        rows = matrix.subset(order)
        rows, norms = rows.normalized(np.float64) if metric == "cosine" else (rows, np.ones(1))
        if norms.all():
            tiles = _Tiles(rows, ends, metric != "euclidean")
            if 2 * len(scored) > len(order) >= ROWS_TO_MIRROR * len(ends):
                own, other = _of_all(tiles, ends)
                return own[scored], other[scored]
            return _of_some(
                tiles.sums, scored, ends, min(PASS, PANEL * pieces(CHUNK_VALUES, PANEL * len(ends)))
            )
    measure = _measurer(matrix, order, metric, options)

    def summer(some: Array) -> Array:
        distances = measure(some)
        distances[some, np.arange(len(some))] = 0
        return np.add.reduceat(distances, np.r_[0, ends[:-1]], dtype=np.float64)

    return _of_some(summer, scored, ends, pieces(CHUNK_VALUES, max(len(order), matrix.width)))
