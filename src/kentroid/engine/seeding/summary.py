"""A sample that stands for all the rows, rare far groups included."""

import numpy as np

from kentroid.engine.problem import BaseProblem, Problem
from kentroid.engine.seeding.plusplus import plusplus_rows

#: How far out a row lies is measured from this many seeds, chosen among at most this many rows.
PILOT_CENTERS, PILOT_ROWS = 16, 1024


def summarize(problem: BaseProblem, size: int, rng: np.random.Generator) -> Problem:
    """A problem on about `size` weighted rows. It takes a pass over all, since any might be a far one."""
    if problem.count <= size:
        return problem.sample(size, rng)[0]
    pilot = problem.sample(min(PILOT_ROWS, size), rng)[0]
    seeds = pilot.take(plusplus_rows(pilot, min(PILOT_CENTERS, pilot.count), rng, None))
    return problem.on(*problem.draw_around(seeds, size, rng))
