"""k-means|| (Bahmani et al., 2012): oversample in a few rounds, then cluster the candidates."""

import numpy as np

from kentroid.engine.memory.problem import with_rows
from kentroid.engine.problem import Problem
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.arrays import Array

#: Where a few rows have nearly all the cost, a round draws only those. Any seeds still missing are padded.
MOST_EXTRA_ROUNDS = 64


def parallel_rows(
    problem: Problem,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    oversampling: float = 2,
    rounds: int = 5,
) -> Array:
    """Indices of k given rows. A round draws about `oversampling` * k; more follow if that is too few."""
    candidates = problem.candidates(rng)
    for done in range(rounds + MOST_EXTRA_ROUNDS):
        if done >= rounds and len(candidates.rows) >= k:
            break
        # An extra round draws what is missing, however small the oversampling.
        if not candidates.draw_more(max(oversampling * k, 1) if done < rounds else 2 * k):
            break
    weights = candidates.weights()
    summary = with_rows(problem, problem.subset(candidates.rows), weights)
    seeds = candidates.rows[plusplus_rows(summary, min(k, int(np.count_nonzero(weights))), rng, trials)]
    return problem.pad(seeds.astype(np.intp), k)
