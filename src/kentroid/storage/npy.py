"""Read and write .npy files a piece at a time. A memory map would keep all that it touched resident."""

import math
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import gettempdir, mkstemp
from typing import IO, Any, BinaryIO, Self

import numpy as np
from numpy.lib import format as npy

from kentroid.engine.trace import note_count
from kentroid.kernels.arrays import Array
from kentroid.storage.atomic import errors_naming, remove_drafts_of_killed_runs, replacing
from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES

PathLike = str | os.PathLike[str]

#: Reading this much costs about as much as asking for one row.
BYTES_PER_REQUEST = 1 << 14


def block_spans(count: int, row_bytes: int) -> list[slice]:
    size = min(max(1, SIZES.block_bytes // row_bytes), SIZES.block_rows)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def _write_header(file: BinaryIO, shape: tuple[int, ...], dtype: Any) -> None:
    # NumPy pads the header, so that its length does not depend on the number of rows.
    header = {"descr": npy.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the values lie by column, and their type."""
    first = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)


class NpyFile:
    """An array on disk. It can be sliced by rows, and `numpy.asarray` reads all of it."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.name = Path(path).absolute(), os.fspath(path)
        with self.path.open("rb") as file:
            try:
                header = read_header(file)
            except Exception as error:  # NumPy's parser lets through the errors of Python's
                raise InputError(f"{path} is damaged or is not a .npy file: {error}") from error
            self._offset, self._stamp = file.tell(), self._stamp_of(file)
        self.shape, self._by_column, self.dtype = header
        if (
            self.dtype.hasobject
            or not self.shape
            or not all(type(n) is int and 0 <= n < 1 << 63 for n in self.shape)
        ):
            raise InputError(f"{path} does not hold rows of numbers.")
        self.ndim = len(self.shape)
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        found = self._stamp[0] - self._offset
        needed = len(self) * self._row_bytes
        if found < needed:
            raise InputError(
                f"{path} is truncated: its {len(self):,} rows take {needed:,} bytes, but it has {found:,}."
            )

    @staticmethod
    def _stamp_of(file: BinaryIO) -> tuple[int, ...]:
        status = os.fstat(file.fileno())
        return status.st_size, status.st_mtime_ns

    @contextmanager
    def _reading(self) -> Iterator[BinaryIO]:
        # Each read opens the file, so that threads and other processes can read at once.
        with self.path.open("rb", buffering=0) as file:
            yield file
            if self._stamp_of(file) != self._stamp:
                raise InputError(f"{self.name} was changed while it was being read.")

    def _fill(self, file: Any, at: int, out: Array) -> None:
        file.seek(self._offset + at)
        rest = out.reshape(-1).view(np.uint8).data
        while rest:
            if not (count := file.readinto(rest)):
                raise InputError(f"{self.name} was truncated while it was being read.")
            rest = rest[count:]

    def read(self, first: int, end: int) -> Array:
        count = max(0, end - first)
        note_count("rows read", count)
        with self._reading() as file:
            if not self._by_column:
                out = np.empty((count, *self.shape[1:]), self.dtype)
                self._fill(file, first * self._row_bytes, out)
                return out
            out = np.empty((math.prod(self.shape[1:]), count), self.dtype)
            for number, column in enumerate(out):
                self._fill(file, (number * len(self) + first) * self.dtype.itemsize, column)
            return np.ascontiguousarray(out.T.reshape((count, *self.shape[1:]), order="F"))

    def take(self, rows: Any) -> Array:
        """Some rows, in the order given."""
        rows = np.asarray(rows, np.int64)
        if len(rows) and not -len(self) <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"{self.name} has only {len(self):,} rows.")
        rows = rows % max(1, len(self))
        out = np.empty((len(rows), *self.shape[1:]), self.dtype)
        order, spans = np.argsort(rows), block_spans(len(self), self._row_bytes)
        for places in np.split(order, np.searchsorted(rows[order], [span.start for span in spans[1:]])):
            if not len(places):
                continue
            first, end = int(rows[places[0]]), int(rows[places[-1]]) + 1
            if self._by_column or (end - first) * self._row_bytes <= len(places) * BYTES_PER_REQUEST:
                out[places] = self.read(first, end)[rows[places] - first]
                continue
            with self._reading() as file:
                for place, row in zip(places.tolist(), rows[places].tolist(), strict=True):
                    self._fill(file, row * self._row_bytes, out[place : place + 1])
        return out

    def batches(self) -> Iterator[tuple[int, Array]]:
        """Runs of rows in order, each with the number of its first."""
        return ((span.start, self[span]) for span in block_spans(len(self), self._row_bytes))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Array:
        if isinstance(rows, slice):
            first, end, step = rows.indices(len(self))
            return self.read(first, end) if step == 1 else self.take(np.arange(first, end, step))
        if isinstance(rows, tuple) or np.asarray(rows).dtype.kind not in "iu":
            raise TypeError("An array on disk takes a row's number, a slice or an array of row numbers.")
        return self.take(rows) if np.ndim(rows) else self.take([rows])[0]

    def __iter__(self) -> Iterator[Any]:
        return (row for _, batch in self.batches() for row in batch)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __eq__(self, other: object) -> Any:
        return self[:] == other

    def __ne__(self, other: object) -> Any:
        return self[:] != other

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} in {self.name}>"


@contextmanager
def _temporary(owner: NpyFile, folder: PathLike | None) -> Iterator[tuple[BinaryIO, str]]:
    with errors_naming(folder or gettempdir()):
        handle, path = mkstemp(".npy", "kentroid-", folder)
        weakref.finalize(owner, Path(path).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as file:
            yield file, path


class ScratchFile(NpyFile):
    """An array that is written in any order, in a file that goes when this object does."""

    def __init__(self, folder: PathLike | None, shape: tuple[int, ...], dtype: Any) -> None:
        with _temporary(self, folder) as (file, path):
            _write_header(file, shape, dtype)
            file.truncate(file.tell() + math.prod(shape) * np.dtype(dtype).itemsize)
        super().__init__(path)

    @staticmethod
    def _stamp_of(file: BinaryIO) -> tuple[int, ...]:
        return (os.fstat(file.fileno()).st_size,)

    def __setitem__(self, rows: slice, values: Array) -> None:
        with errors_naming(self.path.parent), self.path.open("r+b") as file:
            file.seek(self._offset + rows.start * self._row_bytes)
            file.write(np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8).data)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)  # a pickle outlives the file


class UnpackedFile(NpyFile):
    """A copy of an archive's member, in a file that goes when this object does."""

    def __init__(self, folder: PathLike | None, member: IO[bytes], name: str) -> None:
        with _temporary(self, folder) as (file, path):
            copyfileobj(member, file)
        super().__init__(path)
        self.name = name


class NpyWriter:
    """Writes rows as they come. The file appears once the `with` block has ended well, and only then."""

    def __init__(self, path: PathLike, width: int | None, dtype: Any) -> None:
        """With a `width` of None, each row is one number."""
        self._path, self._dtype = Path(path), np.dtype(dtype)
        self._tail = () if width is None else (width,)
        self.count = 0

    def __enter__(self) -> Self:
        with errors_naming(self._path), ExitStack() as stack:
            # They may be as large as the data, and a resumed run would add another each time.
            remove_drafts_of_killed_runs(self._path.parent)
            draft = stack.enter_context(replacing(self._path))
            self._file = stack.enter_context(draft.open("wb"))
            _write_header(self._file, (0, *self._tail), self._dtype)
            self._closing = stack.pop_all()
        return self

    def append(self, rows: Array) -> None:
        if rows.shape[1:] != self._tail:
            raise ValueError(f"Rows of shape {rows.shape[1:]} do not fit in {self._path}.")
        with errors_naming(self._path):
            self._file.write(np.ascontiguousarray(rows, self._dtype).reshape(-1).view(np.uint8).data)
        self.count += len(rows)

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        with errors_naming(self._path):
            if kind is not None:
                self._closing.__exit__(kind, *details)
                return
            with self._closing:
                self._file.seek(0)
                _write_header(self._file, (self.count, *self._tail), self._dtype)
