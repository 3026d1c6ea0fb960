"""Read a matrix from a NumPy .npy or .npz file, without ever unpickling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.format import read_array
from numpy.lib.npyio import NpzFile

from kentroid.preparation.learning import sample_size
from kentroid.sources.npy import NpyFile
from kentroid.sources.scale import Scale
from kentroid.support.errors import InputError
from kentroid.support.pass_progress import pass_progress

#: In memory, or read from the file a stretch at a time.
ArrayRows = np.ndarray | NpyFile


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def open_array(path: Path, name: str | None, scale: Scale | None = None) -> ArrayRows:
    """A .npy file stays on disk, unless it is to be fitted and `scale` has room for that."""
    if path.suffix.lower() == ".npy":
        file = NpyFile(path)
        itemsize = 4 if file.dtype == np.float32 else 8
        if (
            file.ndim == 2
            and 0 not in file.shape
            and not (scale and scale.fits(len(file), file.shape[1], itemsize))
        ):
            _as_matrix(file[:1], str(path))  # refuses values of the wrong type
            return file
    return read_matrix(path, name, usual_name="X", advice="Choose with --array NAME.")


def array_batches(
    rows: ArrayRows, path: Path, scale: Scale, verbose: object = False
) -> Iterator[tuple[int, np.ndarray]]:
    """Each batch of checked rows, after the index of its first."""
    size = scale.batch_rows(8 * rows.shape[1] + 64)
    with pass_progress("labelling", verbose) as advance:
        for start in range(0, len(rows), size):
            advance(start, len(rows))
            batch, numbers = rows[start : start + size], range(start, len(rows))
            yield start, batch if isinstance(rows, np.ndarray) else _as_matrix(batch, str(path), numbers)


def array_sample(rows: ArrayRows) -> np.ndarray:
    """The indices of some rows, in rising order."""
    count = min(len(rows), sample_size(rows.shape[1]))
    return np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))


def held_rows(rows: ArrayRows) -> np.ndarray:
    """All the rows if they are in memory, and otherwise a sample."""
    return rows if isinstance(rows, np.ndarray) else take_rows(rows, array_sample(rows))


def take_rows(rows: ArrayRows, indices: np.ndarray) -> np.ndarray:
    return (
        rows[indices] if isinstance(rows, np.ndarray) else _as_matrix(rows.take(indices), rows.name, indices)
    )


def read_matrix(path: Path, name: str | None = None, *, usual_name: str, advice: str) -> np.ndarray:
    """The file's matrix, as float32 or float64.

    Of several arrays it takes `name`, else `usual_name`, else the only 2-D one. `advice` ends the error
    when that leaves no single choice.
    """
    # np.load would answer any file it does not recognise with advice to unpickle it.
    with path.open("rb") as file, _explained(path):
        if path.suffix.lower() == ".npy":
            return _as_matrix(read_array(file, allow_pickle=False), str(path))
        with NpzFile(file, allow_pickle=False) as archive:
            if name is None and usual_name in archive:
                name = usual_name
            if name is None and "header" in archive and {"centers", "kmeans/centers"} & set(archive):
                raise InputError(f"{path} is a model, where a file of rows was expected.")
            if name is None or name not in archive:
                name = _only_matrix(archive, path, name, advice)
            return _as_matrix(np.asarray(archive[name]), f"{path}, array {name!r}")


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


def _shape(archive: NpzFile, name: str) -> tuple[int, ...] | None:
    """None for a pickled array, such as a list of names stored beside the data."""
    try:
        return np.shape(archive[name])
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise


def _as_matrix(array: np.ndarray, place: str, numbers: range | np.ndarray | None = None) -> np.ndarray:
    """`numbers` are the rows' places in the file, if they are only some of its rows."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place}: expected real numbers, found values of type {array.dtype}.")
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"{place}: expected a 2-D array of rows and columns, found shape {array.shape}.")
    matrix = _as_floats(array)
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), matrix.shape[1])
        value, row = matrix[row, column], row if numbers is None else numbers[row]
        raise InputError(f"{place}, index [{row}, {column}]: {value} is not a finite number.")
    return matrix


def _as_floats(array: np.ndarray) -> np.ndarray:
    single = array.dtype.kind == "f" and array.dtype.itemsize == 4
    return np.ascontiguousarray(array, np.float32 if single else np.float64)
