"""Hartigan's moves: one row changes cluster if that lowers the SSE once both means have followed it."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.vector import convert, fma, load, store
from kentroid.kernels.rows import Rows, SparseRows, by_layout, prefetch_row, squared_distance

#: A move must cost under this share of its gain, so that rounding cannot send a row back and forth.
MOVE_FACTOR = 1 - 1e-9


class HartiganClusters(NamedTuple):
    #: float64 means; for sparse rows, sums, which a move changes in the row's columns only.
    points: Array
    weights: Array
    #: For sparse rows, each sum's squared norm.
    norms: Array


@inline
def leaving_gain(squared: float, cluster_weight: float, weight: float) -> float:
    """The fall in SSE, per unit of its weight, when a row leaves a cluster. The last row stays."""
    rest = cluster_weight - weight
    return squared * cluster_weight / rest if rest > 1e-9 * cluster_weight else 0.0


@inline
def joining_cost(squared: float, cluster_weight: float, weight: float) -> float:
    return squared * cluster_weight / (cluster_weight + weight)


def _dense_distance(rows: Array, i: int, clusters: HartiganClusters, j: int) -> float:
    return squared_distance(rows, i, clusters.points, j)


def _sparse_distance(rows: SparseRows, i: int, clusters: HartiganClusters, j: int) -> float:
    inverse = 1 / clusters.weights[j]
    squared = clusters.norms[j] * inverse * inverse
    for entry in range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1])):
        value = np.float64(rows.values[entry])
        squared += value * (value - 2 * inverse * clusters.points[j, rows.columns[entry]])
    return squared


#: Squared distance from row i to the mean of cluster j.
distance_to_mean = by_layout(_dense_distance, _sparse_distance)


def _join_dense(rows: Array, i: int, clusters: HartiganClusters, j: int, weight: float) -> None:
    means, width = clusters.points, rows.shape[1]
    clusters.weights[j] += weight
    share = weight / clusters.weights[j]
    for column in range(0, width - 7, 8):
        mean = load(means, (j, column), 8)
        store(means, (j, column), fma(convert(load(rows, (i, column), 8), np.float64) - mean, share, mean))
    for column in range(np.uint64(width & ~7), np.uint64(width)):
        means[j, column] += (rows[i, column] - means[j, column]) * share


def _join_sparse(rows: SparseRows, i: int, clusters: HartiganClusters, j: int, weight: float) -> None:
    clusters.weights[j] += weight
    for entry in range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1])):
        old = clusters.points[j, rows.columns[entry]]
        change = weight * rows.values[entry]
        clusters.points[j, rows.columns[entry]] = old + change
        clusters.norms[j] += change * (2 * old + change)


#: Add row i to cluster j; a negative weight takes it out.
join = by_layout(_join_dense, _join_sparse)


@kernel
def try_moves(
    rows: Rows, weights: Array, clusters: HartiganClusters, movers: Array, labels: Array, others: Array
) -> float:
    """Offer each mover its other cluster, in turn. Returns the fall in SSE."""
    saved = 0.0
    for at in range(len(movers)):
        prefetch_row(rows, movers[min(at + 2, len(movers) - 1)])
        i = np.intp(movers[at])
        own, other = np.uint32(labels[i]), np.uint32(others[i])
        weight = weights[i]
        gain = leaving_gain(distance_to_mean(rows, i, clusters, own), clusters.weights[own], weight)
        cost = joining_cost(distance_to_mean(rows, i, clusters, other), clusters.weights[other], weight)
        if cost < gain * MOVE_FACTOR:
            join(rows, i, clusters, own, -weight)
            join(rows, i, clusters, other, weight)
            labels[i], others[i] = other, own
            saved += weight * (gain - cost)
    return saved
