"""The gap statistic (Tibshirani, Walther and Hastie, 2001), on the rows' principal components."""

from collections.abc import Sequence

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.lloyd import descend
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.metrics import BUILT_IN
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.selection.means import cluster_means
from kentroid.selection.sweep import Solution

#: A uniform box's cost is smooth in k, so it is fitted at steps of this ratio and interpolated.
STRIDE = 1.5


def _uniform_curve(sides: Array, rows: int, ks: Array, team: Team, rng: np.random.Generator) -> Array:
    """The logarithm of a row's mean cost at each k, in a box of uniform noise."""
    fitted = [int(ks[0])]
    while fitted[-1] < ks[-1]:
        fitted.append(min(int(ks[-1]), max(fitted[-1] + 1, int(fitted[-1] * STRIDE))))
    noise = rng.random((rows, len(sides))) * sides
    problem = MemoryProblem(Dataset(Matrix(noise, team), None, fitted[-1]), BUILT_IN["euclidean"])
    seeds = noise[plusplus_rows(problem, fitted[-1], rng, None)]
    costs = [descend(problem, seeds[:k], 12, 2e-3).stats.sse / rows for k in fitted]
    return np.interp(np.log(ks), np.log(fitted), np.log(costs))


def _mean_cost(points: Array, weights: Array, solution: Solution, team: Team) -> float:
    matrix = Matrix(points, team)
    means, totals = cluster_means(points, weights, solution.labels, len(solution.centers))
    return (matrix.own_distances(matrix.centers(means), solution.labels) * weights).sum() / totals.sum()


def gap_statistic(
    points: Array,
    weights: Array,
    solutions: Sequence[Solution],
    boxes: int,
    rows: int,
    team: Team,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each solution's gap from `boxes` of uniform noise of this many rows, and its standard error."""
    ks, sides = np.array([len(each.centers) for each in solutions]), np.ptp(points, axis=0)
    curves = np.array([_uniform_curve(sides, rows, ks, team, rng) for _ in range(boxes)])
    own = np.log([_mean_cost(points, weights, each, team) for each in solutions])
    return curves.mean(axis=0) - own, curves.std(axis=0, ddof=1) * np.sqrt(1 + 1 / boxes)
