"""A dense or sparse matrix of rows, in the form that the kernels read."""

import math
from typing import Any

import numpy as np

from kentroid.kernels import repeats
from kentroid.kernels import rows as row_kernels
from kentroid.kernels.jit import Array, pieces
from kentroid.kernels.rows import BLOCK, STRETCH, Centers, SparseRows
from kentroid.kernels.team import Team

NO_NORMS = np.empty((0, 3))
#: Values up to this can be squared and summed in float64.
LARGEST = 2.0**400
#: Where every value is under this, float32 scores would underflow.
SMALLEST = 2.0**-33


def frozen(array: Array) -> Array:
    """A read-only view. Numba compiles anew for each mix of writable and read-only arguments."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view


def sparse_rows(array: Any) -> SparseRows:
    starts, columns = np.require(array.indptr, np.int64, "CA"), np.require(array.indices, np.int32, "CA")
    return SparseRows(
        frozen(starts), frozen(columns.view(np.uint32)), frozen(np.require(array.data, None, "CA"))
    )


def take_rows(array: Array, indices: Array, team: Team) -> Array:
    """array[indices] for int32 indices, on all threads."""
    out = np.empty((len(indices), *array.shape[1:]), array.dtype)
    words, out_words = (each.reshape(len(each), -1).view(np.uint32) for each in (array, out))
    team.run(
        repeats.gather, pieces(len(out), BLOCK), out.nbytes + 8 * len(out), frozen(words), indices, out_words
    )
    return out


def safe_exponent(peak: float) -> int:
    """The power of two that brings values up to `peak` into a safe range. It is 0 for ordinary data."""
    if peak > LARGEST:
        return math.frexp(LARGEST)[1] - math.frexp(peak)[1]
    return -math.frexp(peak)[1] if peak < SMALLEST else 0


class Matrix:
    """Wraps a C-ordered array or a CSR matrix without repeated entries, of float32 or float64, and never changes it."""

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
            self.rows = frozen(array)
            self.values = self.rows.reshape(-1)
        self.blocks = pieces(self.count, BLOCK)
        #: Rough cycles of one exact distance.
        self.row_cycles = 15 + len(self.values) / self.count * (6 if self.is_sparse else 0.6)

    def peak(self) -> float:
        """The largest absolute value, or NaN if any is not finite."""
        peaks = np.empty(pieces(len(self.values), STRETCH))
        self.team.run(row_kernels.magnitudes, len(peaks), self.values.nbytes / 8, self.values, peaks)
        return float(peaks.max(initial=0))

    def scaled(self, exponent: int) -> "Matrix":
        """This matrix times 2 ** exponent."""
        if not exponent:
            return self
        if not self.is_sparse:
            return Matrix(np.ldexp(self.array, exponent), self.team)
        array = self.array.copy()
        np.ldexp(array.data, exponent, out=array.data)
        return Matrix(array, self.team)

    def subset(self, indices: Array) -> "Matrix":
        if self.is_sparse:
            return Matrix(self.array[indices], self.team)
        return Matrix(take_rows(self.rows, indices.astype(np.int32, copy=False), self.team), self.team)

    def take(self, indices: Array) -> Array:
        """Some rows, dense."""
        return self.array[indices].toarray() if self.is_sparse else self.rows[indices]

    def copies_among(self, indices: Array) -> Array:
        """Those of some rows that equal the first of them."""
        if len(indices) == 1:
            return indices
        differences = self.array[indices] != self.array[np.full(len(indices), indices[0])]
        return indices[np.asarray(differences.sum(axis=1)).ravel() == 0]

    def centers(self, values: Array) -> Centers:
        """Centres of this matrix's type, ready for exact distances."""
        if not self.is_sparse:
            return Centers(frozen(values), NO_NORMS)
        centers = Centers(frozen(values), np.empty((len(values), 3)))
        self.team.run(row_kernels.measure_centers, len(values), values.size, centers)
        return centers

    def own_distances(self, centers: Array, labels: Array, out: Array | None = None) -> Array:
        """Each row's exact squared distance to its centre, or 0 where its label is negative."""
        out = np.zeros(self.count) if out is None else out
        arguments = self.rows, self.centers(centers), labels, out
        self.team.run(row_kernels.own_distances, self.blocks, self.count * self.row_cycles, *arguments)
        return out
