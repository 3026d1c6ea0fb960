"""Refinement of a small problem by single swaps."""

import math

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.matrix import frozen
from kentroid.kernels.hartigan import Clusters
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.swaps import DUE, HEAD, RANDOM, Search, try_swaps

#: The search suits problems up to these sizes; beyond them a trial costs as much as a Lloyd step of all rows.
MOST_ROWS_PER_CLUSTER, MOST_VALUES, MOST_PRODUCT, MOST_CLUSTERS = 400, 1 << 19, 1 << 25, 1024
#: Operations (roughly cycles) that any problem may spend: about 3 ms' worth.
FLOOR = 10_000_000
#: A few clusters have few optima, so their trials go by the pairs of a centre and its new home.
TRIALS_PER_PAIR, USUAL_TRIALS, TRIALS_PER_CLUSTER = 16, 600, 2
OPERATIONS_PER_PASS, OPERATIONS_PER_CALL = 16, 200_000_000


def suits(count: int, width: int, k: int) -> bool:
    few = count <= MOST_ROWS_PER_CLUSTER * k and k <= MOST_CLUSTERS
    return few and count * width <= min(MOST_VALUES, MOST_PRODUCT // k)


def search_swaps(
    data: Dataset, labels: Array, centers: Array, effort: float, rng: np.random.Generator
) -> Array:
    """Centres that are at least as good, up to rounding. No cluster may be empty."""
    k = len(centers)
    rows = np.flatnonzero(data.weights)
    search = SwapSearch(data.matrix.take(rows), data.weights[rows], labels[rows], k, rng)
    budget = effort * (FLOOR + OPERATIONS_PER_PASS * len(rows) * k * (1 + data.matrix.width / 8))
    trials = math.ceil(effort * max(min(TRIALS_PER_PAIR * k * (k - 1), USUAL_TRIALS), TRIALS_PER_CLUSTER * k))
    calls = math.ceil(budget / OPERATIONS_PER_CALL)
    for call in range(1, calls + 1):
        search.run(pieces(trials, calls), budget * call / calls)
    return search.means.astype(centers.dtype)


class SwapSearch:
    """Holds a clustering of dense rows of positive weight, none of whose clusters is empty."""

    def __init__(self, rows: Array, weights: Array, labels: Array, k: int, rng: np.random.Generator) -> None:
        (count, width), padded = rows.shape, 8 * pieces(k, 8)
        shapes = (k, width), (padded,), (width, padded), (k,), (padded,), (k,), (k, 2), (pieces(count, 2),)
        ends = np.cumsum([8 * pieces(math.prod(shape), 8) for shape in shapes]).tolist()
        buffer, saved = aligned((2, ends[-1]), np.float64)
        buffer[:] = 0
        means, masses, columns, costs, reaches, losses, marks, links = (
            buffer[start : start + math.prod(shape)].reshape(shape)
            for start, shape in zip([0, *ends], shapes, strict=False)
        )
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], np.arange(k))
        # Cluster by cluster, the rows are read in the order in which they lie.
        rows, weights, labels = rows[order].astype(np.float64, copy=False), weights[order], labels[order]
        masses[:k] = np.add.reduceat(weights, starts)
        anchors = rows[starts]
        means[:] = (
            anchors + np.add.reduceat((rows - anchors[labels]) * weights[:, None], starts) / masses[:k, None]
        )
        costs[:] = np.add.reduceat(np.square(rows - means[labels]).sum(axis=1) * weights, starts)
        columns[:, :k], columns[:, k:] = means.T, np.inf
        marks, links = marks.view(np.int32), links.view(np.int32)[:count]
        marks[:, HEAD], marks[:, DUE], links[:] = starts, 1, np.arange(1, count + 1)
        links[starts - 1] = -1
        totals = np.zeros(4)
        totals[RANDOM] = rng.integers(1, 2**31 - 1)
        clusters = Clusters(means, masses, np.empty(0))
        scratch = np.empty(padded), np.empty(padded + 1, np.uint32)
        self._search = Search(clusters, columns, costs, reaches, losses, marks, links, totals, *scratch)
        saved[:] = buffer
        self._arguments = frozen(rows), weights, self._search, buffer, saved

    @property
    def means(self) -> Array:
        return self._search.clusters.points

    def run(self, trials: int, budget: float) -> None:
        """Try swaps, until the operations of all calls so far reach the budget."""
        try_swaps(*self._arguments, trials, budget)
