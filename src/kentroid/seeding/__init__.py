"""Ways to choose the first centres, one to a file."""

from collections.abc import Callable

import numpy as np

from kentroid.kernels.jit import Array
from kentroid.lloyd import State, start_from
from kentroid.problem import Problem
from kentroid.seeding.density import density_rows, without_outliers
from kentroid.seeding.hierarchical import hierarchical_start
from kentroid.seeding.parallel import parallel_rows
from kentroid.seeding.plusplus import plusplus_rows
from kentroid.seeding.subsample import subsample_centers
from kentroid.seeding.uniform import random_rows

#: Each takes the problem, k, a random generator and the number of local trials.
ROW_SEEDINGS: dict[str, Callable[[Problem, int, np.random.Generator, int | None], Array]] = {
    "k-means++": plusplus_rows,
    "random": lambda problem, k, rng, _: random_rows(problem.data, k, rng),
    "k-means||": parallel_rows,
    "density": density_rows,
}
SEEDINGS = (*ROW_SEEDINGS, "subsample", "hierarchical")


def seed(
    problem: Problem, name: str, k: int, rng: np.random.Generator, trials: int | None, steps: int
) -> State:
    """The state from which about this many Lloyd steps will follow."""
    source = without_outliers(problem, k, rng) if problem.trim else problem
    if name in ROW_SEEDINGS:
        centers = source.data.given.take(ROW_SEEDINGS[name](source, k, rng, trials))
    elif name == "subsample":
        centers = subsample_centers(source, k, rng, trials)
    else:
        state = hierarchical_start(source, k, rng, trials, steps)
        if source is problem:
            return state
        centers = state.centers
    return start_from(problem, centers, steps)
