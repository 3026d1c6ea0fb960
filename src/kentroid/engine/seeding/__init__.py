"""Ways to choose the first centres, one to a file."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.lloyd import start_from
from kentroid.engine.memory.problem import in_memory
from kentroid.engine.partition import AnyPartition, State
from kentroid.engine.problem import Problem
from kentroid.engine.seeding.density import density_rows, without_outliers
from kentroid.engine.seeding.hierarchical import hierarchical_start
from kentroid.engine.seeding.parallel import parallel_rows
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.engine.seeding.subsample import subsample_centers
from kentroid.engine.trace import note_count
from kentroid.kernels.arrays import Array

#: The rounds of k-means|| where it stands in for k-means++, whose k passes would cost too much.
FEW_ROUNDS = 3


def _default_rows(problem: Problem, k: int, rng: np.random.Generator, trials: int | None) -> Array:
    if problem.resident:
        return plusplus_rows(problem.resident, k, rng, trials)
    return parallel_rows(problem, k, rng, trials, rounds=FEW_ROUNDS)


#: Each takes the problem, k, a random generator and the number of local trials.
ROW_SEEDINGS: dict[str, Callable[[Problem, int, np.random.Generator, int | None], Array]] = {
    "k-means++": _default_rows,
    "random": lambda problem, k, rng, _: problem.random_rows(k, rng),
    "k-means||": parallel_rows,
    "density": density_rows,
}
SEEDINGS = (*ROW_SEEDINGS, "subsample", "hierarchical")


def seed(
    problem: Problem[AnyPartition],
    name: str,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    steps: int,
) -> State[AnyPartition]:
    """The state from which about this many Lloyd steps will follow."""
    note_count("seedings")
    inliers = without_outliers(in_memory(problem, rng), k, rng) if problem.trim else problem
    if name == "hierarchical":
        return hierarchical_start(problem, inliers, k, rng, trials, steps)
    if name == "subsample":
        centers = subsample_centers(inliers, k, rng, trials)
    else:
        centers = inliers.take(ROW_SEEDINGS[name](inliers, k, rng, trials))
    return start_from(problem, centers, steps)
