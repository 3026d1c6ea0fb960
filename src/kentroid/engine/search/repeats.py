"""Merge repeated rows (pixels, log records) where a sample says that it pays."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.matrix import Matrix, read_only
from kentroid.engine.trace import note_path
from kentroid.kernels import repeats
from kentroid.kernels.arrays import Array

FEWEST_ROWS = 30_000
#: Merging is given up beyond this share of distinct rows.
MOST_DISTINCT = 0.6
ROWS_BETWEEN_INTERRUPTS = 1 << 21


class RowMapping(NamedTuple):
    """A matrix whose rows stand for those of another."""

    matrix: Matrix
    #: For each of its rows, an original row; and for each original row, its row (as from np.unique).
    representatives: Array
    inverse: Array
    #: How many original rows each stands for, if not one.
    counts: Array | None


def _words(matrix: Matrix) -> Array:
    return read_only(matrix.rows.view(np.uint32))


def _hashes(matrix: Matrix) -> Array:
    words, hashes = _words(matrix), np.empty(matrix.count, np.uint64)
    keys = np.random.default_rng(0).integers(1 << 32, size=words.shape[1], dtype=np.uint32)
    matrix.team.run(repeats.hash_rows, matrix.blocks, words.size + 4 * matrix.count, words, keys, hashes)
    return hashes


def _seems_repetitive(matrix: Matrix) -> bool:
    size = int(8 * matrix.count**0.5)
    sample = np.sort(np.random.default_rng(0).choice(matrix.count, size, replace=False))
    column_sets = [slice(None)]
    if matrix.width > 32:  # a few columns tell most long rows apart, so try those first
        middle = matrix.width // 2
        column_sets.insert(0, slice(middle, middle + 8))
    for columns in column_sets:
        some = Matrix(np.ascontiguousarray(matrix.rows[sample, columns]), matrix.team)
        counts = np.unique(_hashes(some), return_counts=True)[1]
        # Were every row there twice, about 32 of them would be in the sample twice.
        if np.count_nonzero(counts > 1) < 20 and len(counts) >= MOST_DISTINCT * size:
            return False
    return True


def merge_repeats(matrix: Matrix) -> RowMapping | None:
    if matrix.is_sparse or matrix.count < FEWEST_ROWS or not _seems_repetitive(matrix):
        return None
    hashes = _hashes(matrix)
    inverse = np.empty(matrix.count, np.int32)
    representatives = np.empty(int(MOST_DISTINCT * matrix.count), np.int32)
    counts = np.zeros(len(representatives), np.int32)
    table = np.zeros(matrix.count, np.uint32)
    found = 0
    for first in range(0, matrix.count, ROWS_BETWEEN_INTERRUPTS):
        end = min(matrix.count, first + ROWS_BETWEEN_INTERRUPTS)
        found = repeats.group_hashes(hashes, first, end, table, representatives, counts, found, inverse)
        if found > len(representatives):
            return None
    del hashes, table
    distinct = matrix.subset(representatives[:found])
    collided = np.zeros(1, np.bool_)
    arguments = _words(matrix), _words(distinct), inverse, collided
    matrix.team.run(repeats.find_collisions, matrix.blocks, matrix.values.nbytes / 2, *arguments)
    if collided[0]:
        return None
    note_path("merged")
    return RowMapping(distinct, representatives[:found], inverse, counts[:found])
