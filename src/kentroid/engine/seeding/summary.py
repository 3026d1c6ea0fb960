"""A sample that stands for all the rows, rare far groups included."""

import numpy as np

from kentroid.engine.memory.problem import MemoryProblem, sample_of, with_rows
from kentroid.engine.problem import Problem
from kentroid.engine.seeding.plusplus import plusplus_rows

#: How far out a row lies is measured from this many seeds, chosen among at most this many rows.
PILOT_CENTERS, PILOT_ROWS = 16, 1024


def summarize(problem: Problem, size: int, rng: np.random.Generator) -> MemoryProblem:
    """A problem on about `size` weighted rows. It takes a pass over all, since any might be a far one."""
    if problem.count <= size:
        return sample_of(problem, size, rng)[0]
    pilot = sample_of(problem, min(PILOT_ROWS, size), rng)[0]
    seeds = pilot.take(plusplus_rows(pilot, min(PILOT_CENTERS, pilot.count), rng, None))
    return with_rows(problem, *problem.draw_around(seeds, size, rng))
