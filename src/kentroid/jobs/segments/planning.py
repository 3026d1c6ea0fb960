"""What a command settles before it reads a file that may be a table or an array."""

from functools import partial
from pathlib import Path

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.segments.preparation.learning import most_features
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.storage.arrays import is_array_file
from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions


def plan_fit(resources: Resources, data: Path, k: int | None, preparing: PrepareOptions) -> None:
    """Tell the memory budget, so that a refusal names all that is needed."""
    resources.budget.plan_fit(k, None if is_array_file(data) else partial(most_features, preparing))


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
