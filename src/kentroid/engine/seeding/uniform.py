"""Seeds drawn at random, by weight alone."""

import numpy as np

from kentroid.engine.problem import BaseProblem, Problem
from kentroid.kernels.jit import Array


def random_rows(problem: BaseProblem, k: int, rng: np.random.Generator, trials: int | None = None) -> Array:
    """Indices of k given rows, drawn without replacement."""
    if not isinstance(problem, Problem):
        return problem.pad(problem.draw(k, rng)[0], k)
    weights = problem.data.given_weights
    if weights is None or weights.min() == weights.max():
        return rng.choice(problem.count, k, replace=False)
    chances = weights / weights.sum()
    return problem.pad(rng.choice(len(weights), min(k, int(np.count_nonzero(chances))), False, chances), k)
