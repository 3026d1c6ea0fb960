"""From a table or an array on disk to the rows that `kentroid fit` would search for clusters."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.errors import InputError
from kentroid.kernels.team import Team
from kentroid.preparation.learning import learn_recipe, sample_rows
from kentroid.preparation.options import PrepareOptions
from kentroid.preparation.recipe import Decision
from kentroid.segments.sample import draw_sample, without_outliers
from kentroid.sources.scale import Scale
from kentroid.tables import Fact, ReadOptions, Table, open_table
from kentroid.workflows.arrays import is_array_file, read_matrix


@dataclass(frozen=True)
class Features:
    #: All of an array. Of a table, a sample of prepared rows without its outliers.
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
    if is_array_file(path):
        matrix = read_matrix(path, array_name, usual_name="X", advice="Choose with --array NAME.")
        return Features(matrix, matrix, None, len(matrix), [], {})
    with open_table(path, reading) as table, Team(None) as team:
        rows = sample_rows(table)
        recipe = learn_recipe(table, rows, preparing)
        sample = without_outliers(draw_sample(table, recipe, rows), 1, team)
        blurred = sample.blurred(recipe)
        return Features(sample.features, blurred, sample.weights, len(table), table.facts, recipe.decisions)


def open_within(
    path: Path,
    reading: ReadOptions,
    scale: Scale,
    hints: dict[str, Any] | None = None,
    work: Path | None = None,
) -> AbstractContextManager[Table]:
    """Open a table so that it leaves most of the memory for its features."""
    return open_table(path, reading, memory=scale.memory // 4, scratch=work, hints=hints)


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
