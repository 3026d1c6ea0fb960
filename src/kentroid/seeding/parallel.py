"""k-means|| (Bahmani et al., 2012): oversample in a few rounds, then cluster the candidates."""

import numpy as np

from kentroid.kernels.jit import Array
from kentroid.problem import Problem
from kentroid.seeding.plusplus import plusplus_rows
from kentroid.seeding.uniform import pad_rows


def parallel_rows(
    problem: Problem,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    oversampling: float = 2,
    rounds: int = 5,
) -> Array:
    """Indices of k given rows. A round draws about `oversampling` * k; rounds go on until there are k."""
    data, matrix, nearest = problem.data, problem.data.matrix, problem.metric.inner.nearest
    candidates = rng.choice(matrix.count, 1, p=data.weights / data.weights.sum())
    labels, costs = nearest(matrix, matrix.take(candidates))
    while (rounds > 0 or len(candidates) < k) and costs[data.weights > 0].any():
        masses = data.weights * (costs / costs.max())
        expected = max(oversampling * k, 1)
        fresh = np.flatnonzero(rng.random(matrix.count) * masses.sum() < expected * masses)
        if len(fresh):
            new_labels, new_costs = nearest(matrix, matrix.take(fresh))
            closer = new_costs < costs
            labels[closer], costs[closer] = new_labels[closer] + len(candidates), new_costs[closer]
            candidates = np.concatenate([candidates, fresh])
        # A custom distance need not be zero from a row to itself.
        costs[candidates], rounds = 0, rounds - 1
    served = np.bincount(labels, data.weights, len(candidates))
    summary = problem.on(matrix.subset(candidates), served)
    seeds = candidates[plusplus_rows(summary, min(k, int(np.count_nonzero(served))), rng, trials)]
    return pad_rows(data, data.given_rows(seeds).astype(np.intp), k)
