"""Keeps arrays in memory up to a budget, and the rest in a temporary file."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Store:
    def __init__(self, memory: int | Allowance | None = None, folder: Path | None = None) -> None:
        self.allowance = memory if isinstance(memory, Allowance) else Allowance(memory)
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._size = 0
        self._lock = threading.Lock()

    def keep(self, array: np.ndarray) -> "Kept":
        """Something that gives the one-dimensional `array` back when sliced."""
        with self._lock:
            if self.allowance.may_keep(array.nbytes):
                return array.copy()  # It may be a view of something larger.
            try:
                # The file has no name, so not even a killed process leaves it behind.
                self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                self._file.seek(self._size)
                self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot keep a working copy of the table in {self._folder or tempfile.gettempdir()}: "
                    f"{error.strerror}. It needs about three times the size of the table as CSV."
                ) from error
            self._size += array.nbytes
            return _Spilled(self, self._size - array.nbytes, array.dtype, len(array))

    def read_into(self, array: np.ndarray, position: int) -> None:
        # Unlike a memory map, this adds nothing to the resident size.
        with self._lock:
            assert self._file is not None
            self._file.seek(position)
            self._file.readinto(array.data)  # type: ignore[attr-defined]

    def close(self) -> None:
        if self._file is not None:
            self._file.raw.close()  # type: ignore[attr-defined]  # A full disk would fail a flush again.


@dataclass(frozen=True, slots=True)
class _Spilled:
    store: Store
    position: int
    dtype: np.dtype
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> np.ndarray:
        start, stop, _ = part.indices(self.length)
        array = np.empty(max(0, stop - start), self.dtype)
        self.store.read_into(array, self.position + start * self.dtype.itemsize)
        return array


Kept = np.ndarray | _Spilled


class CellBundle:
    """Arrays of unsigned integers, kept as one. A record of each would fill the memory for a wide table."""

    def __init__(self, arrays: list[np.ndarray], store: Store) -> None:
        index, end = [], 0
        for array in arrays:
            start = end + -end % 8
            index.append((start, end := start + array.nbytes, array.itemsize))
        data = np.zeros(end, np.uint8)
        for array, (start, end, _) in zip(arrays, index, strict=True):
            data[start:end] = array.view(np.uint8)
        self._index, self._data = store.keep(np.array(index, np.uint32).ravel()), store.keep(data)

    def arrays(self, first: int, count: int) -> list[np.ndarray]:
        index = self._index[3 * first : 3 * (first + count)].reshape(-1, 3).tolist()
        data = self._data[(origin := index[0][0]) : index[-1][1]]
        return [data[start - origin : end - origin].view(_UNSIGNED[size]) for start, end, size in index]
