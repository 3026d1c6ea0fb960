"""Read a matrix from a NumPy .npy or .npz file, without ever unpickling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, read_array
from numpy.lib.npyio import NpzFile

from kentroid.engine.validation import working_type
from kentroid.storage.npy import read_header
from kentroid.support.errors import InputError

CHOOSING = "Choose with --array NAME."


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read_matrix(path: Path, name: str | None = None, *, usual_name: str, advice: str) -> np.ndarray:
    """The file's matrix, as float32 or float64.

    Of several arrays it takes `name`, else `usual_name`, else the only 2-D one. `advice` ends the error
    when that leaves no single choice.
    """
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file, _explained(path):
            return checked_matrix(read_array(file, allow_pickle=False), str(path))
    with archived_array(path, name, usual_name, advice) as (archive, name):
        return checked_matrix(np.asarray(archive[name]), f"{path}, array {name!r}")


@contextmanager
def archived_array(
    path: Path, name: str | None, usual_name: str, advice: str
) -> Iterator[tuple[NpzFile, str]]:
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


def open_member(archive: NpzFile, name: str) -> IO[bytes]:
    assert archive.zip
    return archive.zip.open(name if name in archive.zip.namelist() else f"{name}.npy")


def member_header(archive: NpzFile, name: str) -> tuple[tuple[int, ...], np.dtype]:
    with open_member(archive, name) as member:
        if member.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:  # NumPy gives such a member as bytes
            return (), np.dtype(bytes)
        member.seek(0)
        shape, _, dtype = read_header(member)
    return shape, dtype


def _shape(archive: NpzFile, name: str) -> tuple[int, ...] | None:
    """None for a pickled array, such as a list of names stored beside the data."""
    shape, dtype = member_header(archive, name)
    return None if dtype.hasobject else shape


def checked_matrix(array: np.ndarray, place: str, numbers: range | np.ndarray | None = None) -> np.ndarray:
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
