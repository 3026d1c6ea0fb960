"""k-means|| (Bahmani et al., 2012): oversample in a few rounds, then cluster the candidates."""

import numpy as np

from kentroid.engine.problem import BaseProblem
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.jit import Array


def parallel_rows(
    problem: BaseProblem,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    oversampling: float = 2,
    rounds: int = 5,
) -> Array:
    """Indices of k given rows. A round draws about `oversampling` * k; rounds go on until there are k."""
    coverage = problem.coverage(rng)
    candidates = np.array([coverage.first])
    while (rounds > 0 or len(candidates) < k) and (
        fresh := coverage.draw(max(oversampling * k, 1))
    ) is not None:
        if len(fresh):
            coverage.add(fresh)
        candidates, rounds = np.concatenate([candidates, fresh]), rounds - 1
    served = coverage.served()
    summary = problem.on(problem.subset(candidates), served)
    seeds = candidates[plusplus_rows(summary, min(k, int(np.count_nonzero(served))), rng, trials)]
    return problem.pad(seeds.astype(np.intp), k)
