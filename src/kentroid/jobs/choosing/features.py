"""From a table or an array on disk to the rows that `kentroid fit` would search for clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.arrays.rows import held_rows, open_array
from kentroid.jobs.common.table_passes import open_within
from kentroid.jobs.segments.planning import plan_fit, refuse_misplaced_flags
from kentroid.jobs.segments.preparation.learning import learn_recipe, sample_rows
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.preparation.recipe import Decision
from kentroid.jobs.segments.sample import affordable_rows, draw_sample, without_outliers
from kentroid.kernels.jit.team import Team
from kentroid.storage.arrays import is_array_file
from kentroid.tables import Fact, ReadOptions


@dataclass(frozen=True)
class Features:
    #: All of an array, if it fits in memory. Of a table, a sample of prepared rows without its outliers.
    matrix: np.ndarray
    #: The same rows with the gaps between counts and categories smoothed over: what k is chosen on.
    jittered: np.ndarray
    weights: np.ndarray | None
    #: How many rows the file has.
    rows: int
    #: How a table was read, and what was done to each column.
    facts: Sequence[Fact]
    decisions: dict[str, Decision]


def read_features(
    path: Path, reading: ReadOptions, preparing: PrepareOptions, array_name: str | None
) -> Features:
    refuse_misplaced_flags(path, reading, preparing, array_name)
    plan_fit(resources := Resources(), path, None, preparing)
    if is_array_file(path):
        array = open_array(path, array_name, resources)
        matrix, weights = held_rows(array, resources)
        return Features(matrix, matrix, weights, len(array), [], {})
    with open_within(path, reading, resources) as table, Team(None) as team:
        rows = sample_rows(table)
        recipe = learn_recipe(table, rows, preparing)
        sample = without_outliers(draw_sample(table, recipe, affordable_rows(table, rows, recipe)), 1, team)
        jittered = sample.jittered(recipe)
        return Features(sample.features, jittered, sample.weights, len(table), table.facts, recipe.decisions)
