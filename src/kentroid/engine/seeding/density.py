"""Seeds in dense regions far from each other, and never at outliers. All work is on a sample."""

import math

import numpy as np

from kentroid.engine.data.trimming import farthest_share
from kentroid.engine.memory.problem import MemoryProblem, sample_of, with_rows
from kentroid.engine.problem import Problem
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.arrays import Array

ROWS_PER_CENTER, FEWEST_ROWS = 64, 4096
LANDMARKS_PER_CENTER, FEWEST_LANDMARKS, MOST_LANDMARKS = 144, 1536, 4096
#: A row is an outlier if its neighbourhood is this many times as wide as its neighbours' are,
LONELIER_THAN_NEIGHBOURS = 2.0
#: or this many times as wide as nine in ten are.
LONELIER_THAN_MOST = 4.0


def _neighbourhoods(sample: MemoryProblem, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each row's distance within which it has some neighbours, and the same for a typical one of them."""
    matrix = sample.metric.sketch(sample.dataset.given)
    wanted = min(max(FEWEST_LANDMARKS, LANDMARKS_PER_CENTER * k), MOST_LANDMARKS)
    landmarks = sample.draw(min(wanted, max(512, (1 << 27) // matrix.width)), rng)[0]
    count = min(max(4, len(landmarks) // (24 * k)), 16, len(landmarks))
    nearest, gaps = sample.metric.inner.nearest_few(matrix, matrix.subset(landmarks), count)
    return gaps[:, -1], np.median(gaps[landmarks[nearest], -1], axis=1)


def density_rows(problem: Problem, k: int, rng: np.random.Generator, trials: int | None) -> Array:
    """Indices of k given rows: greedy k-means++ on a sample whose weights fall with its rows' loneliness."""
    sample, rows = sample_of(problem, max(FEWEST_ROWS, ROWS_PER_CENTER * k), rng)
    radii, around = _neighbourhoods(sample, k, rng)
    # Repeated rows have a radius of zero, which says nothing of how far apart the others should be.
    usual, wide = np.quantile(radii[radii > 0], [0.5, 0.9]) if radii.any() else (1, 1)
    loneliness = np.maximum(
        radii / np.maximum(around, usual) / LONELIER_THAN_NEIGHBOURS, radii / wide / LONELIER_THAN_MOST
    )
    inliers = loneliness <= max(1, np.sort(loneliness)[min(k, len(radii)) - 1])
    weights = sample.dataset.weights * inliers * (usual / np.maximum(radii, usual))
    trials = 4 * (2 + int(math.log(k))) if trials is None else trials
    weighted = with_rows(sample, sample.dataset.given, weights)
    seeds = plusplus_rows(weighted, min(k, int(np.count_nonzero(weights))), rng, trials)
    return problem.pad(rows[seeds], k)


def without_outliers(problem: MemoryProblem, k: int, rng: np.random.Generator) -> MemoryProblem:
    """The problem with no weight on the `trim` share of rows farthest from its dense regions."""
    data = problem.dataset
    costs = problem.metric.inner.nearest(data.given, data.given.take(density_rows(problem, k, rng, None)))[1]
    weights = data.weights.copy()
    weights[farthest_share(costs, weights, problem.trim).trimmed] = 0
    return with_rows(MemoryProblem(data, problem.metric), data.given, weights, k)
