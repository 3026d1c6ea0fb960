"""A run of rows as text: one buffer of UTF-8, and where each cell begins in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES
from kentroid.tables.store import Kept, Store

Rows = slice | np.ndarray | Sequence[int]
Lines = Sequence[int] | np.ndarray | None
ALL = slice(None)
MAX_COLUMNS = 50_000


def rows_per_grid(width: int) -> int:
    # Each column costs some work for each grid, which too few rows would not repay.
    return max(128, SIZES.table_grid_cells // max(width, 8))


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


@dataclass(frozen=True)
class Grid:
    text: Kept
    offsets: Kept
    """Cell i, counted along the rows, is text[offsets[i] : offsets[i + 1]]."""
    width: int
    lines: Kept
    native: Kept | None = None
    """Which cells the file stored as numbers or dates, if its format has types."""

    @classmethod
    def of(cls, cells: Sequence[str], width: int, lines: Lines = None) -> "Grid":
        # Encoding all cells at once is many times faster, and a NUL between them shows where each ends.
        text = "\0".join([*cells, ""]).encode(errors="replace")
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)
        if len(ends) > len(cells):
            return cls.of_bytes([cell.encode(errors="replace") for cell in cells], width, lines)
        return cls._cut(text.translate(None, b"\0"), ends - np.arange(len(ends)), width, lines)

    @classmethod
    def of_bytes(cls, cells: Sequence[bytes], width: int, lines: Lines) -> "Grid":
        return cls._cut(
            b"".join(cells), np.fromiter(map(len, cells), np.int64, len(cells)).cumsum(), width, lines
        )

    @classmethod
    def _cut(cls, text: bytes, ends: np.ndarray, width: int, lines: Lines) -> "Grid":
        numbers = np.arange(len(ends) // width) if lines is None else np.asarray(lines, np.int64)
        return cls(
            np.frombuffer(bytearray(text), np.uint8), np.append(0, ends).astype(np.uint32), width, numbers
        )

    @classmethod
    def joined(cls, grids: Sequence["Grid"]) -> "Grid":
        if len(grids) == 1:
            return grids[0]
        shifts = np.cumsum([0, *(len(grid.text) for grid in grids)], dtype=np.uint32)
        offsets = [grid.offsets[:-1] + shift for grid, shift in zip(grids, shifts, strict=False)]
        natives = [grid.native[:] for grid in grids if grid.native is not None]
        return cls(
            np.concatenate([grid.text[:] for grid in grids]),
            np.concatenate([*offsets, shifts[-1:]]),
            grids[0].width,
            np.concatenate([grid.lines[:] for grid in grids]),
            np.concatenate(natives) if natives else None,
        )

    def __len__(self) -> int:
        return len(self.lines)

    def part(self, start: int = 0, stop: int | None = None) -> "Grid":
        """These rows, in memory."""
        stop = len(self) if stop is None else min(stop, len(self))
        offsets = self.offsets[start * self.width : stop * self.width + 1]
        native = None if self.native is None else self.native[start * self.width : stop * self.width]
        text = self.text[int(offsets[0]) : int(offsets[-1])]
        return Grid(
            text, offsets - offsets[0] if start else offsets, self.width, self.lines[start:stop], native
        )

    def without(self, rows: Sequence[int]) -> "Grid":
        return Grid.joined([self.part(gap + 1, stop) for gap, stop in pairwise([-1, *rows, len(self)])])

    def widened(self, width: int) -> "Grid":
        padding = (0, 0), (0, width - self.width)
        ends = np.pad(self.offsets[1:].reshape(-1, self.width), padding, mode="edge")
        native = (
            None if self.native is None else np.pad(self.native[:].reshape(-1, self.width), padding).ravel()
        )
        return Grid(self.text[:], np.append(np.uint32(0), ends), width, self.lines[:], native)

    def kept_in(self, store: Store) -> "Grid":
        text, offsets, lines = (store.keep(array[:]) for array in (self.text, self.offsets, self.lines))
        return Grid(
            text, offsets, self.width, lines, None if self.native is None else store.keep(self.native[:])
        )

    def row(self, row: int) -> list[str]:
        return self.part(row, row + 1).strings(np.arange(self.width))

    def strings(self, cells: np.ndarray) -> list[str]:
        if len(cells) < 32:  # not worth loading the whole grid
            bounds = (self.offsets[cell : cell + 2].tolist() for cell in cells.tolist())
            return [self.text[begin:end].tobytes().decode() for begin, end in bounds]
        text, offsets = self.text[:].data, self.offsets[:]
        spans = zip(offsets[cells].tolist(), offsets[cells + 1].tolist(), strict=True)
        return [str(text[begin:end], "utf-8") for begin, end in spans]


class Grids:
    """A table's rows, as grids one after another."""

    def __init__(self, grids: list[Grid]) -> None:
        self.grids = grids
        self.starts = np.cumsum([0, *map(len, grids)])
        self.n_rows = int(self.starts[-1])

    def locate(self, rows: Rows) -> Iterator[tuple[int, slice | np.ndarray, slice | np.ndarray]]:
        """For each grid with some of `rows`: its number, its rows, and their places among `rows`."""
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(self.n_rows)
            while start < stop:
                index = int(self.starts.searchsorted(start, "right")) - 1
                base, end = int(self.starts[index]), min(stop, int(self.starts[index + 1]))
                origin = rows.indices(self.n_rows)[0]
                yield index, slice(start - base, end - base), slice(start - origin, end - origin)
                start = end
            return
        wanted = as_indices(rows, self.n_rows)
        order = wanted.argsort(kind="stable")
        for index, (low, high) in enumerate(pairwise(wanted[order].searchsorted(self.starts))):
            if low < high:
                yield index, wanted[order[low:high]] - self.starts[index], order[low:high]

    def strings(self, rows: Rows, columns: Sequence[int]) -> np.ndarray:
        """An array of str, with a row for each of `rows`."""
        found = np.empty((count_of(rows, self.n_rows), len(columns)), object)
        for index, local, places in self.locate(rows):
            grid = self.grids[index]
            cells = as_indices(local, len(grid))[:, None] * grid.width + columns
            found[places] = np.array(grid.strings(cells.ravel()), object).reshape(cells.shape)
        return found

    def lines(self, rows: Rows) -> np.ndarray:
        found = np.empty(count_of(rows, self.n_rows), np.int64)
        for index, local, places in self.locate(rows):
            found[places] = self.grids[index].lines[:][local]
        return found


def as_indices(rows: Rows, n_rows: int) -> np.ndarray:
    if isinstance(rows, slice):
        return np.arange(*rows.indices(n_rows))
    indices = np.asarray(rows)
    if indices.dtype == bool:
        return np.flatnonzero(indices)
    if indices.size and not 0 <= indices.min() <= indices.max() < n_rows:
        raise IndexError(f"rows must lie between 0 and {n_rows - 1}")
    return indices.astype(np.int64, copy=False)


def count_of(rows: Rows, n_rows: int) -> int:
    return len(range(n_rows)[rows] if isinstance(rows, slice) else as_indices(rows, n_rows))
