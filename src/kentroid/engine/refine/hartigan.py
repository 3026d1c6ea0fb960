"""Hartigan's single-row moves on a problem of any size: a screen proposes, exact arithmetic decides."""

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.proposals import MoveProposer
from kentroid.engine.data.running_sums import ClusterStats
from kentroid.kernels.arrays import Array
from kentroid.kernels.hartigan import HartiganClusters, try_moves

#: Rows this close to moving are offered too, since other rows' moves may tip them.
NEAR_MISS = 1.02
SWEEPS = 3


def hartigan_moves(data: Dataset, labels: Array, stats: ClusterStats, rounds: int, tol: float) -> Array:
    """Centres that are at least as good, up to rounding. No cluster may be empty. Uses up `labels`."""
    matrix, k = data.matrix, len(stats.means)
    means, weights = stats.means, stats.weights.copy()
    points = means.astype(np.float64)
    if matrix.is_sparse:
        points *= weights[:, None]
    clusters = HartiganClusters(points, weights, norms=np.einsum("ij,ij->i", points, points))
    proposer = MoveProposer(data, data.screen.for_proposals(k * rounds, stats.sse / weights.sum()), [k])
    proposer.choose_rows([np.flatnonzero(data.weights)])
    batch = data.team.per_call(4 * matrix.row_cycles * data.team.size)
    for _ in range(rounds):
        others, ratios = proposer.propose(means, weights, labels)
        movers = proposer.listed[ratios[proposer.listed] < NEAR_MISS]
        movers = movers[(others[movers] >= 0) & (others[movers] != labels[movers])]
        saved = 0.0
        for _ in range(SWEEPS):
            before = saved
            for first in range(0, len(movers), batch):
                some = movers[first : first + batch]
                saved += try_moves(matrix.rows, data.weights, clusters, some, labels, others)
            if saved - before <= saved / 10:
                break
        means = (points / weights[:, None] if matrix.is_sparse else points).astype(matrix.dtype)
        if saved <= tol * stats.sse:
            break
    return means
