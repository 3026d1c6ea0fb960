"""Ways to choose the first centres, one to a file."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.far_groups import serve_far_groups
from kentroid.engine.lloyd import State, start_from
from kentroid.engine.problem import BaseProblem, Problem
from kentroid.engine.seeding.density import density_rows, without_outliers
from kentroid.engine.seeding.hierarchical import TRAINING_ROWS, hierarchical_start
from kentroid.engine.seeding.parallel import parallel_rows
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.engine.seeding.subsample import subsample_centers
from kentroid.engine.seeding.uniform import random_rows
from kentroid.kernels.jit import Array

#: Each takes the problem, k, a random generator and the number of local trials.
ROW_SEEDINGS: dict[str, Callable[[BaseProblem, int, np.random.Generator, int | None], Array]] = {
    "k-means++": plusplus_rows,
    "random": random_rows,
    "k-means||": parallel_rows,
    "density": density_rows,
}
SEEDINGS = (*ROW_SEEDINGS, "subsample", "hierarchical")
#: The rounds of k-means|| where it stands in for k-means++, whose k passes would cost too much.
FEW_ROUNDS = 3


def seed(
    problem: BaseProblem, name: str, k: int, rng: np.random.Generator, trials: int | None, steps: int
) -> State:
    """The state from which about this many Lloyd steps will follow."""
    source = without_outliers(problem, k, rng) if problem.trim and isinstance(problem, Problem) else problem
    if name == "k-means++" and problem.passes_are_dear:
        centers = source.take(parallel_rows(source, k, rng, trials, rounds=FEW_ROUNDS))
    elif name in ROW_SEEDINGS:
        centers = source.take(ROW_SEEDINGS[name](source, k, rng, trials))
    elif name == "subsample":
        centers = subsample_centers(source, k, rng, trials)
    else:
        held = source if isinstance(source, Problem) else source.sample(TRAINING_ROWS * k, rng)[0]
        state = hierarchical_start(held, k, rng, trials, steps)
        if held is not problem:
            state = start_from(problem, state.centers, steps)
        return serve_far_groups(problem, state, steps, rng)
    return start_from(problem, centers, steps)
