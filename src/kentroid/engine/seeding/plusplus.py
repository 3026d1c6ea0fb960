"""k-means++ (Arthur and Vassilvitskii, 2007), plain and greedy."""

import math

import numpy as np

from kentroid.engine.memory.problem import MemoryProblem, in_memory
from kentroid.engine.problem import ResidentProblem
from kentroid.kernels.arrays import Array


def _by_any_power(
    problem: MemoryProblem, k: int, rng: np.random.Generator, trials: int, power: float
) -> Array:
    """The algorithm as published, a pass for each seed, for the metrics and powers that have no screen."""
    matrix, weights, metric = problem.dataset.matrix, problem.dataset.weights, problem.metric.inner
    power /= metric.power  # as a power of the cost
    seeds = rng.choice(matrix.count, 1, p=weights / weights.sum())
    nearest = metric.costs_between(matrix, matrix.take(seeds))[:, 0] * (weights > 0)
    while len(seeds) < k and (farthest := nearest.max()) > 0:
        if power == math.inf:
            candidates = np.array([nearest.argmax()])
        else:  # dividing first keeps a high power in range
            running = np.cumsum(weights * (nearest / farthest) ** power)
            candidates = np.searchsorted(running, rng.random(trials) * running[-1], "right")
        offers = np.minimum(metric.costs_between(matrix, matrix.take(candidates)).T, nearest, order="C")
        best = np.einsum("ij,j->i", (offers / farthest) ** power, weights).argmin() if len(offers) > 1 else 0
        seeds, nearest = np.append(seeds, candidates[best]), offers[best]
    return seeds


def plusplus_rows(
    problem: ResidentProblem,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    power: float | None = None,
) -> Array:
    """Indices of k given rows. Each after the first is the best of `trials` draws by weight * D ** power.

    The default power makes that the row's cost.
    """
    trials = 2 + int(math.log(k)) if trials is None else int(trials)
    power = problem.metric.inner.power if power is None else power
    if problem.is_squared_euclidean and power == 2:
        state = problem.plusplus(rng, trials)
        return problem.seed_rows(np.concatenate([[state.first], state.add_seeds(k - 1)]), k)
    held = in_memory(problem, rng)  # only that back end takes other metrics and powers
    return held.seed_rows(_by_any_power(held, k, rng, trials, power), k)
