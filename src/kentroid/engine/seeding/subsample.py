"""k-means++ and Lloyd on a sample, as the start for all rows."""

import numpy as np

from kentroid.engine.far_groups import serve_far_groups
from kentroid.engine.lloyd import descend
from kentroid.engine.problem import Problem
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.engine.seeding.summary import summarize
from kentroid.kernels.arrays import Array

ROWS_PER_CENTER, FEWEST_ROWS = 64, 4096


def subsample_centers(
    problem: Problem, k: int, rng: np.random.Generator, trials: int | None, size: int | None = None
) -> Array:
    sample = summarize(problem, max(FEWEST_ROWS, ROWS_PER_CENTER * k) if size is None else size, rng)
    state = descend(sample, sample.take(plusplus_rows(sample, k, rng, trials)), 50, 1e-4)
    if sample.count < problem.count:
        state = serve_far_groups(sample, state, 0, rng)
    return state.centers
