"""From a table or an array on disk to the rows that `kentroid fit` would search for clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kentroid.kernels.team import Team
from kentroid.preparation.learning import learn_recipe, sample_rows
from kentroid.preparation.options import PrepareOptions
from kentroid.preparation.recipe import Decision
from kentroid.segments.sample import affordable, draw_sample, without_outliers
from kentroid.sources.scale import Scale
from kentroid.support.errors import InputError
from kentroid.tables import Fact, ReadOptions
from kentroid.workflows.arrays import held_rows, is_array_file, open_array
from kentroid.workflows.planning import plan_fit
from kentroid.workflows.table_passes import open_within


@dataclass(frozen=True)
class Features:
    #: All of an array, if it fits in memory. Of a table, a sample of prepared rows without its outliers.
    matrix: np.ndarray
    #: The same rows with the gaps between counts and categories smoothed over: what k is chosen on.
    blurred: np.ndarray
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
    plan_fit(scale := Scale(), path, None, preparing)
    if is_array_file(path):
        array = open_array(path, array_name, scale)
        matrix, weights = held_rows(array, scale)
        return Features(matrix, matrix, weights, len(array), [], {})
    with open_within(path, reading, scale) as table, Team(None) as team:
        rows = sample_rows(table)
        recipe = learn_recipe(table, rows, preparing)
        sample = without_outliers(draw_sample(table, recipe, affordable(table, rows, recipe)), 1, team)
        blurred = sample.blurred(recipe)
        return Features(sample.features, blurred, sample.weights, len(table), table.facts, recipe.decisions)


def refuse_misplaced_flags(
    path: Path, reading: ReadOptions, preparing: PrepareOptions, array_name: str | None
) -> None:
    if array_name is not None and path.suffix.lower() != ".npz":
        raise InputError(f"--array is for .npz files, which {path} is not.")
    flags = reading.flags() + preparing.flags()
    if is_array_file(path) and flags and flags != ["--scale", "none"]:
        raise InputError(
            f"{flags[0]} is for tables, but {path} is an array, whose columns are used as they are."
        )
