"""The rows of an array file: loaded if there is room, and otherwise read a stretch at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kentroid.backends.blocks.files import StreamedFile
from kentroid.backends.blocks.resources import Resources
from kentroid.backends.inputs import as_source
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.seeding.summary import summarize
from kentroid.engine.source import Goal
from kentroid.engine.validation import working_type
from kentroid.jobs.segments.preparation.learning import sample_size
from kentroid.kernels.jit.team import Team
from kentroid.selection.choose import MOST_ROWS
from kentroid.storage.arrays import (
    CHOOSING,
    archived_array,
    checked_matrix,
    member_header,
    open_member,
    read_matrix,
)
from kentroid.storage.npy import NpyFile, UnpackedFile
from kentroid.support.pass_progress import pass_progress

BATCH_VALUES = 1 << 22
#: In memory, or read from the file a stretch at a time.
ArrayRows = np.ndarray | NpyFile


def open_array(path: Path, name: str | None, resources: Resources, scratch: Path | None = None) -> ArrayRows:
    """The rows stay on disk, unless they are to be fitted and `resources` has room for that.

    A large array of a .npz file is unpacked in `scratch`.
    """
    if path.suffix.lower() == ".npy":
        file = NpyFile(path)
        if _is_streamed(file.shape, file.dtype, path, resources, bool(resources.budget.load.sample_rows)):
            return file
    else:
        with archived_array(path, name, "X", CHOOSING) as (archive, name):
            if _is_streamed(*member_header(archive, name), path, resources, True):
                with open_member(archive, name) as member:
                    return UnpackedFile(scratch, member, f"{path}, array {name!r}")
    matrix = read_matrix(path, name, usual_name="X", advice=CHOOSING)
    resources.budget.hold(matrix.nbytes)
    return matrix


def _is_streamed(
    shape: tuple[int, ...], dtype: np.dtype, path: Path, resources: Resources, is_worth_loading: bool
) -> bool:
    if len(shape) != 2 or 0 in shape or dtype.kind not in "biuf":
        return False  # reading it says what is wrong
    resources.budget.admit(str(path), features=shape[1])
    return not (is_worth_loading and resources.fits(shape[0], shape[1], working_type(dtype).itemsize))


def array_batches(
    rows: ArrayRows, path: Path, resources: Resources, verbose: object = False
) -> Iterator[tuple[int, np.ndarray]]:
    """Each batch of checked rows, after the index of its first."""
    width = rows.shape[1] + 8
    size = resources.budget.batch_rows(max(1, BATCH_VALUES // width), width)
    with pass_progress("labelling", verbose) as advance:
        for start in range(0, len(rows), size):
            advance(start, len(rows))
            batch, numbers = rows[start : start + size], range(start, len(rows))
            yield start, batch if isinstance(rows, np.ndarray) else checked_matrix(batch, str(path), numbers)


def _sample_size(rows: ArrayRows, resources: Resources, wanted: int) -> int:
    return resources.budget.sample_rows(min(len(rows), wanted), rows.shape[1])


def array_sample(rows: ArrayRows, resources: Resources) -> np.ndarray:
    """The indices of some rows, in rising order."""
    count = _sample_size(rows, resources, sample_size(rows.shape[1]))
    return np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))


def held_rows(rows: ArrayRows, resources: Resources) -> tuple[np.ndarray, np.ndarray | None]:
    """What k is chosen on: all the rows if they are in memory with room to spare, or a weighted summary."""
    is_loaded = isinstance(rows, np.ndarray)
    size = _sample_size(rows, resources, MOST_ROWS if is_loaded else sample_size(rows.shape[1]))
    if size == min(len(rows), MOST_ROWS):
        return rows if isinstance(rows, np.ndarray) else take_rows(rows, np.arange(size)), None
    source = as_source(
        rows if isinstance(rows, np.ndarray) else StreamedFile(rows, rows.name, resources.budget)
    )
    with Team(None) as team:
        problem, units = source.prepare(None, Goal(Euclidean()), team)
        summary = summarize(problem, size, np.random.default_rng(0)).dataset
    return units.outward(summary.given.array), summary.given_weights


def take_rows(rows: ArrayRows, indices: np.ndarray) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return rows[indices]
    return checked_matrix(rows.take(indices), rows.name, indices)
