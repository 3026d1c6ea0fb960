"""A dense or sparse matrix of rows, in the form that the kernels read."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kentroid.engine.trace import note_path
from kentroid.kernels import repeats, scans
from kentroid.kernels import rows as row_kernels
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.jit.team import Team
from kentroid.kernels.rows import BLOCK, LEVELS, Centers, SparseRows
from kentroid.kernels.scans import STRETCH

CHUNK_BYTES = 1 << 22
NO_NORMS = np.empty((0, 3))
#: Values up to this can be squared and summed in float64.
LARGEST = 2.0**400
#: Where every value is under this, float32 scores would underflow.
SMALLEST = 2.0**-33
SKETCH_COLUMNS = 512


def read_only(array: Array) -> Array:
    """A read-only view. Numba compiles anew for each mix of writable and read-only arguments."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view


def sparse_rows(array: Any) -> SparseRows:
    starts = np.require(array.indptr, np.int64, ["C", "A"])
    columns = np.require(array.indices, np.int32, ["C", "A"]).view(np.uint32)
    values = np.require(array.data, None, ["C", "A"])
    return SparseRows(read_only(starts), read_only(columns), read_only(values))


def take_rows(array: Array, indices: Array, team: Team) -> Array:
    """array[indices] for int32 indices, on all threads."""
    out = np.empty((len(indices), *array.shape[1:]), array.dtype)
    words, out_words = (each.reshape(len(each), -1).view(np.uint32) for each in (array, out))
    cycles = out.nbytes + 8 * len(out)
    team.run(repeats.gather, pieces(len(out), BLOCK), cycles, read_only(words), indices, out_words)
    return out


def safe_exponent(max_abs: float) -> int:
    """The power of two that brings values up to `max_abs` into a safe range. It is 0 for ordinary data."""
    if max_abs > LARGEST:
        return math.frexp(LARGEST)[1] - math.frexp(max_abs)[1]
    return -math.frexp(max_abs)[1] if max_abs < SMALLEST else 0


class Matrix:
    """Wraps a C-ordered float array, or a CSR matrix without repeated entries, and never changes it."""

    def __init__(self, array: Any, team: Team) -> None:
        self.array, self.team = array, team
        self.count, self.width = array.shape
        self.dtype = array.dtype
        self.is_sparse = not isinstance(array, np.ndarray)
        self.rows: Any
        if self.is_sparse:
            self.rows = sparse_rows(array)
            self.values = self.rows.values
        else:
            self.rows = read_only(array)
            self.values = self.rows.reshape(-1)
        self.blocks = pieces(self.count, BLOCK)
        #: Rough cycles of one exact distance.
        self.row_cycles = 15 + len(self.values) / self.count * (6 if self.is_sparse else 0.6)

    def max_abs(self) -> float:
        """The largest absolute value, or NaN if any is not finite."""
        max_abs_values = np.empty(pieces(len(self.values), STRETCH))
        self.team.run(
            scans.magnitudes, len(max_abs_values), self.values.nbytes / 8, self.values, max_abs_values
        )
        return float(max_abs_values.max(initial=0))

    def scaled(self, exponent: int) -> "Matrix":
        """This matrix times 2 ** exponent."""
        return self._with_values(np.ldexp(self.values, exponent)) if exponent else self

    def widened(self) -> "Matrix":
        """This matrix in float64."""
        return self if self.dtype == np.float64 else self._with_values(self.values.astype(np.float64))

    def _with_values(self, values: Array) -> "Matrix":
        array = self.array
        if self.is_sparse:
            return Matrix(type(array)((values, array.indices, array.indptr), array.shape), self.team)
        return Matrix(values.reshape(array.shape), self.team)

    def subset(self, indices: Array) -> "Matrix":
        if self.is_sparse:
            return Matrix(self.array[indices], self.team)
        return Matrix(take_rows(self.rows, indices.astype(np.int32, copy=False), self.team), self.team)

    def take(self, indices: Array) -> Array:
        """Some rows, dense."""
        return self.array[indices].toarray() if self.is_sparse else self.rows[indices]

    def sketch(self) -> "Matrix":
        """Rows whose distances to each other are within a few percent of these rows', and quick to find.

        Wide sparse rows become dense by adding their columns into a few, with random signs (a count sketch).
        """
        if not self.is_sparse or self.width <= SKETCH_COLUMNS:
            return self
        note_path("sketch")
        starts, columns, values = self.rows
        cells = self.count * SKETCH_COLUMNS
        used, inverse = np.unique(columns, return_inverse=True)
        rng = np.random.default_rng(0)
        buckets = rng.permutation(len(used)) % SKETCH_COLUMNS
        signs = rng.choice([-1.0, 1.0], len(used))
        firsts = np.repeat(np.arange(0, cells, SKETCH_COLUMNS), np.diff(starts))
        sums = np.bincount(firsts + buckets[inverse], values * signs[inverse], cells)
        return Matrix(sums.astype(np.float64, copy=False).reshape(self.count, -1), self.team)

    def copies_among(self, indices: Array) -> Array:
        """Those of some rows that equal the first of them."""
        if len(indices) == 1:
            return indices
        differences = self.array[indices] != self.array[np.full(len(indices), indices[0])]
        return indices[np.asarray(differences.sum(axis=1)).ravel() == 0]

    def centers(self, values: Array, kind: type[Centers] = Centers) -> Centers:
        """Centres of this matrix's type, ready for exact distances."""
        if not self.is_sparse:
            return kind(read_only(values), NO_NORMS)
        centers = kind(read_only(values), np.full((len(values), 3 * LEVELS), np.nan))
        self.team.run(row_kernels.measure_centers, len(values), values.size, centers)
        return centers

    def own_distances(self, centers: Centers, labels: Array, out: Array | None = None) -> Array:
        """Each row's exact squared distance to its centre, or 0 where its label is negative."""
        out = np.zeros(self.count) if out is None else out
        arguments = self.rows, centers, labels, out
        self.team.run(row_kernels.own_distances, self.blocks, self.count * self.row_cycles, *arguments)
        return out

    def exact_distances(self, centers: Centers) -> Array:
        """Like `own_distances`, to every centre."""
        out = np.empty((self.count, len(centers.values)))
        cycles = out.size * self.row_cycles
        self.team.run(row_kernels.exact_distances, self.blocks, cycles, self.rows, centers, out)
        return out

    def chunks(self, bytes_per_row: float) -> Iterator[tuple[slice, "Matrix"]]:
        """Runs of rows, sized so that work which needs this much for each stays in the cache."""
        size = BLOCK * pieces(int(CHUNK_BYTES / bytes_per_row) + 1, BLOCK)
        for first in range(0, self.count, size):
            rows = slice(first, first + size)
            yield rows, self if size >= self.count else Matrix(self.array[rows], self.team)

    def normalized(self, dtype: Any) -> tuple["Matrix", Array]:
        """The rows at unit length, and a number for each that is 0 if it is zero and NaN if not finite."""
        starts = self.rows.starts if self.is_sparse else read_only(np.arange(self.count + 1) * self.width)
        values, norms = np.empty(len(self.values), dtype), np.empty(self.count)
        cycles = 2 * self.count * self.row_cycles
        self.team.run(scans.normalize, self.blocks, cycles, self.values, starts, values, norms)
        return self._with_values(values), norms
