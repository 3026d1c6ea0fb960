"""The one pass over a table's text, which turns grids into columns."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from kentroid.engine.trace import note_count
from kentroid.kernels.jit.team import default_threads
from kentroid.tables.grid import ALL, Grid, Grids
from kentroid.tables.scanning import FIRST_SHAPE, MAX_SHAPES, MIX, SHAPE_SLOTS, reduce_cells
from kentroid.tables.shapes import shape_of
from kentroid.tables.store import CellBundle, Store
from kentroid.tables.text_column import Reduced, TextColumn

_MAX_THREADS = 4
"""More would only wait for the thread that splits rows."""


def reduce_grids(
    grids: Iterable[Grid], width: int, store: Store, missing: Sequence[str]
) -> tuple[Grids, list[TextColumn]]:
    threads = min(width, default_threads(), _MAX_THREADS)
    shares = list(pairwise(np.linspace(0, width, threads + 1, dtype=int).tolist()))
    reducer = _Reducer(shares, store, _fingerprints(missing))
    kept, n_rows = [], 0
    running: list[Future[None]] = []
    with ThreadPoolExecutor(threads) as pool:
        # The next grid is split while the helpers work on this one.
        for grid in filter(len, grids):
            note_count("cells read", len(grid) * width)
            kept.append(grid.kept_in(store))
            for task in running:
                task.result()
            reducer.make_room(len(grid))
            running = [pool.submit(reducer.reduce, grid, n_rows, *share) for share in shares]
            n_rows += len(grid)
        for task in running:
            task.result()
    rows = Grids(kept)
    return rows, [TextColumn(rows, index, reduced) for index, reduced in enumerate(reducer.columns)]


class _Reducer:
    def __init__(self, shares: list[tuple[int, int]], store: Store, missing: np.ndarray) -> None:
        self.columns: list[Reduced] = []
        for first, last in shares:
            bundles: list[CellBundle] = []
            self.columns += (Reduced(bundles, place) for place in range(last - first))
        width = len(self.columns)
        self._store, self._missing = store, missing
        self._slots = np.zeros((width, SHAPE_SLOTS), np.uint16)
        self._hashes = np.zeros((width, MAX_SHAPES), np.uint64)
        self._examples = np.zeros((width, MAX_SHAPES), np.uint32)
        self._known = np.full(width, FIRST_SHAPE)
        self._space = np.empty((3, 0), np.uint64)

    def make_room(self, rows: int) -> None:
        cells = len(self.columns) * rows
        if self._space.shape[1] < cells:
            self._space = np.empty((3, cells), np.uint64)
        self._cells = [part[:cells].reshape(-1, rows) for part in self._space]

    def reduce(self, grid: Grid, first_row: int, first: int, last: int) -> None:
        tables = self._slots, self._hashes, self._examples, self._known
        reduce_cells(grid.text[:], grid.offsets[:], first, last, self._missing, *tables, *self._cells)
        parts: list[np.ndarray] = []
        for index in range(first, last):
            column, known = self.columns[index], self._known[index]
            codes, high, low = (part[index] for part in self._cells)
            if known > len(column.shapes):
                rows = self._examples[index, len(column.shapes) : known].astype(np.int64)
                cells = grid.strings(rows * grid.width + index)
                column.shapes += map(shape_of, cells)
                column.examples += zip((first_row + rows).tolist(), cells, strict=True)
                column.hashes = self._hashes[index, :known].copy()
                column.counts = np.append(column.counts, np.zeros(len(cells), np.int64))
            column.counts += np.bincount(codes.view(np.int64), minlength=known)
            codes, high = codes.astype(np.min_scalar_type(known)), high.astype(np.min_scalar_type(high.max()))
            parts += codes, high, low if low.any() else low[:0]
            column.native |= grid.native is not None and bool(grid.native[:][index :: grid.width].any())
        self.columns[first].bundles.append(CellBundle(parts, self._store))


def _fingerprints(cells: Sequence[str]) -> np.ndarray:
    if not cells:
        return np.empty(0, np.uint64)
    reducer = _Reducer([(0, 1)], Store(), _fingerprints(()))
    reducer.make_room(len(cells))
    reducer.reduce(Grid.of(cells, 1), 0, 0, 1)
    (column,) = reducer.columns
    codes, high, low = column.load(0, ALL)
    return column.hashes[codes] + high + low * MIX
