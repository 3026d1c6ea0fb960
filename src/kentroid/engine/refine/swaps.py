"""Refinement of a small problem by single swaps."""

import math

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.matrix import read_only
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.hartigan import HartiganClusters
from kentroid.kernels.swaps import FIRST_ROW, PENDING, RANDOM_STATE, SwapState, try_swaps

#: The search suits problems up to these sizes; beyond them a trial costs as much as a Lloyd step of all rows.
MOST_ROWS_PER_CLUSTER, MOST_VALUES, MOST_PRODUCT, MOST_CLUSTERS = 400, 1 << 19, 1 << 25, 1024
#: Operations (roughly cycles) that any problem may spend: about 3 ms' worth.
BASE_OPERATIONS = 10_000_000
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
    budget = effort * (BASE_OPERATIONS + OPERATIONS_PER_PASS * len(rows) * k * (1 + data.matrix.width / 8))
    trials = math.ceil(effort * max(min(TRIALS_PER_PAIR * k * (k - 1), USUAL_TRIALS), TRIALS_PER_CLUSTER * k))
    calls = math.ceil(budget / OPERATIONS_PER_CALL)
    for call in range(1, calls + 1):
        search.run(pieces(trials, calls), budget * call / calls)
    return search.means.astype(centers.dtype)


def _in_one_buffer(shapes: dict[str, tuple[int, ...]]) -> tuple[Array, dict[str, Array]]:
    """A float64 buffer of zeros, and a view of it for each shape, each starting a cache line."""
    sizes = [8 * pieces(math.prod(shape), 8) for shape in shapes.values()]
    buffer = aligned((sum(sizes),), np.float64)
    buffer[:] = 0
    views, start = {}, 0
    for (name, shape), size in zip(shapes.items(), sizes, strict=True):
        views[name] = buffer[start : start + math.prod(shape)].reshape(shape)
        start += size
    return buffer, views


def _empty_state(count: int, width: int, k: int) -> tuple[Array, SwapState]:
    padded = 8 * pieces(k, 8)
    buffer, views = _in_one_buffer(
        {
            "means": (k, width),
            "weights": (padded,),
            "columns": (width, padded),
            "costs": (k,),
            "neighbor_limits": (padded,),
            "utilities": (k,),
            # These two are int32, of which each float64 holds two.
            "status": (k, 2),
            "next_row": (pieces(count, 2),),
        }
    )
    return buffer, SwapState(
        clusters=HartiganClusters(views["means"], views["weights"], norms=np.empty(0)),
        columns=views["columns"],
        costs=views["costs"],
        neighbor_limits=views["neighbor_limits"],
        utilities=views["utilities"],
        status=views["status"].view(np.int32),
        next_row=views["next_row"].view(np.int32)[:count],
        scalars=np.zeros(4),
        gaps=np.empty(padded),
        neighbors=np.empty(padded + 1, np.uint32),
    )


class SwapSearch:
    """Holds a clustering of dense rows of positive weight, none of whose clusters is empty."""

    def __init__(self, rows: Array, weights: Array, labels: Array, k: int, rng: np.random.Generator) -> None:
        count, width = rows.shape
        # Cluster by cluster, the rows are read in the order in which they lie.
        order = np.argsort(labels, kind="stable")
        rows, weights, labels = rows[order].astype(np.float64, copy=False), weights[order], labels[order]
        starts = np.searchsorted(labels, np.arange(k))

        buffer, state = _empty_state(count, width, k)
        means, cluster_weights = state.clusters.points, state.clusters.weights[:k]
        cluster_weights[:] = np.add.reduceat(weights, starts)
        anchors = rows[starts]
        offset_sums = np.add.reduceat((rows - anchors[labels]) * weights[:, None], starts)
        means[:] = anchors + offset_sums / cluster_weights[:, None]
        state.costs[:] = np.add.reduceat(np.square(rows - means[labels]).sum(axis=1) * weights, starts)
        state.columns[:, :k], state.columns[:, k:] = means.T, np.inf
        state.status[:, FIRST_ROW] = starts
        state.status[:, PENDING] = 1
        state.next_row[:] = np.arange(1, count + 1)
        state.next_row[starts - 1] = -1
        state.scalars[RANDOM_STATE] = rng.integers(1, 2**31 - 1)

        saved = aligned(buffer.shape, np.float64)
        saved[:] = buffer
        self._state = state
        self._arguments = read_only(rows), weights, state, buffer, saved

    @property
    def means(self) -> Array:
        return self._state.clusters.points

    def run(self, trials: int, budget: float) -> None:
        """Try swaps, until the operations of all calls so far reach the budget."""
        try_swaps(*self._arguments, trials, budget)
