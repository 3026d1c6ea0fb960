"""The classical scores of each solution in a sweep, and the k that each one favours."""

import math
from collections.abc import Sequence

import numpy as np

from kentroid.engine.data.running_sums import sum_by_cluster
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.metrics.cosine import Cosine
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.arrays import Array
from kentroid.selection.means import membership
from kentroid.selection.silhouette import from_sums
from kentroid.selection.sweep import Solution
from kentroid.support.sizes import SIZES

METHODS = ("elbow", "seeding", "silhouette", "calinski_harabasz", "davies_bouldin", "bic", "gap")
LOWER_IS_BETTER = ("davies_bouldin", "bic")


def _distances(problem: MemoryProblem, costs: Array) -> Array:
    """In proportion to the metric's distances. Cosine distance is itself a square."""
    return np.sqrt(costs) if problem.metric.power == 2 else costs


def elbow(costs: Array) -> Array:
    """How far the cost lies below the straight line between its ends, with both axes scaled to 1."""
    return np.linspace(1, 0, len(costs)) - (costs - costs[-1]) / (costs[0] - costs[-1])


def seeding_rate(
    problem: MemoryProblem, weights: Array, ks: Array, runs: int, rng: np.random.Generator
) -> Array:
    """How fast k-means++'s total D² falls with the k-th seed: the slope of its logarithm against log k."""
    matrix, falls = problem.dataset.given, []
    for _ in range(runs):
        seeds = matrix.take(plusplus_rows(problem, int(ks[-1]), rng, 16))
        totals = np.zeros(len(seeds))
        for rows, chunk in matrix.chunks(8 * len(seeds)):
            costs = np.minimum.accumulate(problem.metric.inner.costs_between(chunk, seeds), axis=1)
            totals += np.einsum("i,ij->j", weights[rows], costs)
        falls.append(-np.diff(np.log(totals), prepend=np.nan)[ks - 1])
    return np.median(falls, axis=0) / np.log(ks / (ks - 1))


def silhouettes(
    problem: MemoryProblem, weights: Array, solutions: Sequence[Solution], size: int, rng: np.random.Generator
) -> Array:
    """The mean silhouettes of one sample, whose distances are measured once."""
    rows = rng.permutation(len(weights))[:size]
    sample, weights, every = problem.dataset.given.subset(rows), weights[rows], np.arange(len(rows))
    inner = problem.metric.inner
    parts = np.array_split(every, min(len(rows), 1 + len(rows) * sample.width // SIZES.chunk_values))
    distances = np.empty((len(rows), len(rows)))
    for part in parts:
        distances[:, part[0] : part[-1] + 1] = inner.distances(sample, sample.take(part))
    if isinstance(problem.metric, Cosine):
        distances **= 2
    means = np.full(len(solutions), np.nan)
    for at, solution in enumerate(solutions):
        labels, k = solution.labels[rows], len(solution.centers)
        counted = weights * (labels >= 0)
        totals = sum_by_cluster(labels, counted, k)
        if np.count_nonzero(totals) > 1:
            sums = membership(labels, weights, k) @ distances
            own, sums[labels, every], sums[totals == 0] = sums[labels, every] / weights, np.inf, np.inf
            values = from_sums(own, (sums / totals[:, None]).min(axis=0), totals[labels] / weights)
            means[at] = np.average(values, weights=counted)
    return means


def calinski_harabasz(costs: Array, ks: Array, total: float, rows: int) -> Array:
    return np.where(ks > 1, (total - costs) / (ks - 1) / (costs / (rows - ks)), np.nan)


def davies_bouldin(problem: MemoryProblem, weights: Array, solution: Solution) -> float:
    centers, labels, sizes, _ = solution
    live, matrix = sizes > 0, problem.dataset.given
    if live.sum() < 2:
        return math.nan
    distances = _distances(problem, problem.metric.own_costs(matrix, centers, labels))
    spreads = sum_by_cluster(labels, weights * distances, len(centers))[live] / sizes[live]
    gaps = _distances(
        problem, problem.metric.inner.costs_between(Matrix(centers[live], matrix.team), centers[live])
    )
    np.fill_diagonal(gaps, np.inf)
    return float(((spreads + spreads[:, None]) / gaps).max(axis=1).mean())


def bic(solution: Solution, rows: int, width: int, power: int) -> float:
    """For round Gaussian clusters of one variance, or under a metric that is not squared, Laplace ones."""
    weight = solution.weights.sum()
    shares, cost = solution.weights[solution.weights > 0] / weight, solution.cost / weight / width
    spread = np.log(2 * math.pi * math.e * cost) / 2 if power == 2 else np.log(2 * math.e * cost)
    misfit = width * spread - (shares * np.log(shares)).sum()
    return float(2 * rows * misfit + len(solution.centers) * (width + 1) * math.log(rows))


def ranking(method: str, ks: Array, scores: dict[str, Array]) -> list[int]:
    """Every k that has a score, from the best."""
    values = scores[method] * (1 if method in LOWER_IS_BETTER else -1)
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))].tolist()
    if method == "gap" and order:
        # The least k within a standard error of the best (Dudoit and Fridlyand). The best of many beats the
        # least k by chance, so that one gets more room.
        room = scores["gap_error"][order[0]] + np.where(ks == ks[0], 3 * scores["gap_error"].mean(), 0)
        first = int(np.argmax(values <= values[order[0]] + room))
        order = [first, *(at for at in order if at != first)]
    return ks[order].tolist()
