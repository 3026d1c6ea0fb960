"""Pieces of CSV text, as grids."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from kentroid.support.errors import InputError
from kentroid.tables.grid import Grid, rows_per_grid
from kentroid.tables.scanning import NO_BYTE, QUOTE, split_rows

MAX_ROW_BYTES = 32 << 20


@dataclass(frozen=True)
class Split:
    grid: Grid
    counts: np.ndarray
    """How many cells each row had, before it was padded or cut."""
    extents: np.ndarray
    """How many of those reach to its last filled cell."""
    cut_short: bool
    """Whether the last row ends the text, with no line break."""


@dataclass(frozen=True)
class Splitter:
    source: str
    delimiter: str
    quotes: bool = True
    keep_blank: bool = False

    def split(self, pieces: Iterable[bytes], width: int, line: int = 1, limit: int = 0) -> Iterator[Split]:
        """Grids of at most `limit` rows, where `line` is the number of the first line."""
        dialect = ord(self.delimiter) if self.delimiter else NO_BYTE, QUOTE if self.quotes else NO_BYTE
        limit = limit or rows_per_grid(width)
        rest = b""
        for piece in chain(filter(None, pieces), [b""]):
            data, final = np.frombuffer(rest + piece, np.uint8), not piece
            while len(data):
                room = min(limit, len(data))
                text, offsets = np.empty(len(data), np.uint8), np.empty(room * width + 1, np.uint32)
                lines, counts = np.empty(room, np.int64), np.empty((room, 2), np.int64)
                rows, used, line, unclosed = split_rows(
                    data, final, *dialect, self.keep_blank, line, width, text, offsets, lines, counts
                )
                data = data[used:]
                if rows:
                    grid = Grid(text, offsets, width, lines).part(0, rows)
                    yield Split(grid, counts[:rows, 0], counts[:rows, 1], final and not rest.endswith(b"\r"))
                if unclosed:
                    raise InputError(
                        f"{self.source}, line {line}: a quote is misplaced or never closed. "
                        'Inside a quoted cell, a quote is written twice: "5"" disk".'
                    )
                if rows < room:
                    break
            rest = data.tobytes()
            if len(rest) > MAX_ROW_BYTES:
                raise InputError(
                    f"{self.source}, line {line}: the row is longer than the limit of "
                    f"{MAX_ROW_BYTES >> 20} MB. Is a quote never closed?"
                )
