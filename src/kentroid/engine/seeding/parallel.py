"""k-means|| (Bahmani et al., 2012): oversample in a few rounds, then cluster the candidates."""

import numpy as np

from kentroid.engine.problem import BaseProblem
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.jit import Array

#: Where a few rows have nearly all the cost, a round draws only those. Any seeds still missing are padded.
MOST_EXTRA_ROUNDS = 64


def parallel_rows(
    problem: BaseProblem,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    oversampling: float = 2,
    rounds: int = 5,
) -> Array:
    """Indices of k given rows. A round draws about `oversampling` * k; more follow if that is too few."""
    coverage = problem.coverage(rng)
    candidates = np.array([coverage.first])
    for done in range(rounds + MOST_EXTRA_ROUNDS):
        if done >= rounds and len(candidates) >= k:
            break
        # An extra round draws what is missing, however small the oversampling.
        expected = max(oversampling * k, 1) if done < rounds else 2 * k
        if (fresh := coverage.draw(expected)) is None:
            break
        if len(fresh):
            coverage.add(fresh)
        candidates = np.concatenate([candidates, fresh])
    served = coverage.served()
    summary = problem.on(problem.subset(candidates), served)
    seeds = candidates[plusplus_rows(summary, min(k, int(np.count_nonzero(served))), rng, trials)]
    return problem.pad(seeds.astype(np.intp), k)
