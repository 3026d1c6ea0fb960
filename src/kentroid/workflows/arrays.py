"""Read a matrix from a NumPy .npy or .npz file, without ever unpickling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, read_array
from numpy.lib.npyio import NpzFile

from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.seeding.summary import summarize
from kentroid.engine.source import Goal
from kentroid.engine.validation import working_type
from kentroid.inputs import as_source
from kentroid.kernels.team import Team
from kentroid.preparation.learning import sample_size
from kentroid.selection.choose import MOST_ROWS
from kentroid.sources.files import StreamedFile
from kentroid.sources.npy import NpyFile, UnpackedFile, read_header
from kentroid.sources.scale import Scale
from kentroid.support.errors import InputError
from kentroid.support.pass_progress import pass_progress

CHOOSING = "Choose with --array NAME."
BATCH_VALUES = 1 << 22
#: In memory, or read from the file a stretch at a time.
ArrayRows = np.ndarray | NpyFile


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def open_array(path: Path, name: str | None, scale: Scale, scratch: Path | None = None) -> ArrayRows:
    """The rows stay on disk, unless they are to be fitted and `scale` has room for that.

    A large array of a .npz file is unpacked in `scratch`.
    """
    if path.suffix.lower() == ".npy":
        file = NpyFile(path)
        if _is_streamed(file.shape, file.dtype, path, scale, bool(scale.budget.load.sample_rows)):
            return file
    else:
        with _archived(path, name, "X", CHOOSING) as (archive, name):
            if _is_streamed(*_header(archive, name), path, scale, True):
                with _member(archive, name) as member:
                    return UnpackedFile(scratch, member, f"{path}, array {name!r}")
    matrix = read_matrix(path, name, usual_name="X", advice=CHOOSING)
    scale.budget.hold(matrix.nbytes)
    return matrix


def _is_streamed(
    shape: tuple[int, ...], dtype: np.dtype, path: Path, scale: Scale, is_worth_loading: bool
) -> bool:
    if len(shape) != 2 or 0 in shape or dtype.kind not in "biuf":
        return False  # reading it says what is wrong
    scale.budget.admit(str(path), features=shape[1])
    return not (is_worth_loading and scale.fits(shape[0], shape[1], working_type(dtype).itemsize))


def array_batches(
    rows: ArrayRows, path: Path, scale: Scale, verbose: object = False
) -> Iterator[tuple[int, np.ndarray]]:
    """Each batch of checked rows, after the index of its first."""
    size = scale.budget.batch_rows(max(1, BATCH_VALUES // (width := rows.shape[1] + 8)), width)
    with pass_progress("labelling", verbose) as advance:
        for start in range(0, len(rows), size):
            advance(start, len(rows))
            batch, numbers = rows[start : start + size], range(start, len(rows))
            yield start, batch if isinstance(rows, np.ndarray) else _as_matrix(batch, str(path), numbers)


def _sample_size(rows: ArrayRows, scale: Scale, wanted: int) -> int:
    return scale.budget.sample_rows(min(len(rows), wanted), rows.shape[1])


def array_sample(rows: ArrayRows, scale: Scale) -> np.ndarray:
    """The indices of some rows, in rising order."""
    count = _sample_size(rows, scale, sample_size(rows.shape[1]))
    return np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))


def held_rows(rows: ArrayRows, scale: Scale) -> tuple[np.ndarray, np.ndarray | None]:
    """What k is chosen on: all the rows if they are in memory with room to spare, or a weighted summary."""
    is_loaded = isinstance(rows, np.ndarray)
    size = _sample_size(rows, scale, MOST_ROWS if is_loaded else sample_size(rows.shape[1]))
    if size == min(len(rows), MOST_ROWS):
        return rows if isinstance(rows, np.ndarray) else take_rows(rows, np.arange(size)), None
    source = as_source(rows if isinstance(rows, np.ndarray) else StreamedFile(rows, rows.name, scale.budget))
    with Team(None) as team:
        problem, units = source.prepare(None, Goal(Euclidean()), team)
        summary = summarize(problem, size, np.random.default_rng(0)).dataset
    return units.outward(summary.given.array), summary.given_weights


def take_rows(rows: ArrayRows, indices: np.ndarray) -> np.ndarray:
    return (
        rows[indices] if isinstance(rows, np.ndarray) else _as_matrix(rows.take(indices), rows.name, indices)
    )


def read_matrix(path: Path, name: str | None = None, *, usual_name: str, advice: str) -> np.ndarray:
    """The file's matrix, as float32 or float64.

    Of several arrays it takes `name`, else `usual_name`, else the only 2-D one. `advice` ends the error
    when that leaves no single choice.
    """
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file, _explained(path):
            return _as_matrix(read_array(file, allow_pickle=False), str(path))
    with _archived(path, name, usual_name, advice) as (archive, name):
        return _as_matrix(np.asarray(archive[name]), f"{path}, array {name!r}")


@contextmanager
def _archived(path: Path, name: str | None, usual_name: str, advice: str) -> Iterator[tuple[NpzFile, str]]:
    # np.load would answer any file it does not recognise with advice to unpickle it.
    with path.open("rb") as file, _explained(path), NpzFile(file, allow_pickle=False) as archive:
        if name is None and usual_name in archive:
            name = usual_name
        if name is None and "header" in archive and {"centers", "kmeans/centers"} & set(archive):
            raise InputError(f"{path} is a model, where a file of rows was expected.")
        if name is None or name not in archive:
            name = _only_matrix(archive, path, name, advice)
        yield archive, name


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damage surfaces as errors of zipfile, zlib, tokenize and NumPy alike.
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds Python objects, which are never loaded because they can run code. "
                "Save an array of numbers instead."
            ) from error
        raise InputError(f"{path} is damaged or is not a {path.suffix} file: {error}") from error


def _only_matrix(archive: NpzFile, path: Path, missing_name: str | None, advice: str) -> str:
    shapes = {name: _shape(archive, name) for name in archive}
    matrices = [name for name, shape in shapes.items() if shape is not None and len(shape) == 2]
    if missing_name is None and len(matrices) == 1:
        return matrices[0]
    if missing_name is not None:
        problem = f"no array named {missing_name!r}"
    else:
        problem = "several 2-D arrays" if matrices else "no 2-D array of numbers"
    contents = (f"{name!r} {'(Python objects)' if s is None else s}" for name, s in shapes.items())
    message = f"{path} has {problem}. It holds: {', '.join(contents) or 'nothing'}."
    raise InputError(f"{message} {advice}" if matrices else message)


def _member(archive: NpzFile, name: str) -> IO[bytes]:
    assert archive.zip
    return archive.zip.open(name if name in archive.zip.namelist() else f"{name}.npy")


def _header(archive: NpzFile, name: str) -> tuple[tuple[int, ...], np.dtype]:
    with _member(archive, name) as member:
        if member.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:  # NumPy gives such a member as bytes
            return (), np.dtype(bytes)
        member.seek(0)
        shape, _, dtype = read_header(member)
    return shape, dtype


def _shape(archive: NpzFile, name: str) -> tuple[int, ...] | None:
    """None for a pickled array, such as a list of names stored beside the data."""
    shape, dtype = _header(archive, name)
    return None if dtype.hasobject else shape


def _as_matrix(array: np.ndarray, place: str, numbers: range | np.ndarray | None = None) -> np.ndarray:
    """`numbers` are the rows' places in the file, if they are only some of its rows."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place}: expected real numbers, found values of type {array.dtype}.")
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"{place}: expected a 2-D array of rows and columns, found shape {array.shape}.")
    matrix = np.ascontiguousarray(array, working_type(array.dtype))
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), matrix.shape[1])
        value, row = matrix[row, column], row if numbers is None else numbers[row]
        raise InputError(f"{place}, index [{row}, {column}]: {value} is not a finite number.")
    return matrix
