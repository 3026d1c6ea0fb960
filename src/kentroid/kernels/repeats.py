"""Find rows that are bit for bit the same. Rows come as 32-bit words."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import kernel
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import bits, load, prefetch, store
from kentroid.kernels.rows import BLOCK

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
HALF_BITS = np.uint64(32)


@parallel
def hash_rows(task: int, thread: int, words: Array, keys: Array, hashes: Array) -> None:
    """Sums of products of keyed words (the NH family): no chain of dependent steps, so it vectorises."""
    pairs = np.uint64(words.shape[1] // 2)
    last = np.uint64(words.shape[1] - 1)
    for i in range(np.uint64(task * BLOCK), np.uint64(min(len(words), (task + 1) * BLOCK))):
        mixed = np.uint64(words[i, last]) * GOLDEN_RATIO
        for left in range(pairs):
            right = left + pairs
            keyed_left = np.uint32(words[i, left] + keys[left])
            keyed_right = np.uint32(words[i, right] + keys[right])
            mixed += np.uint64(keyed_left) * keyed_right
        hashes[i] = (mixed ^ (mixed >> HALF_BITS)) * GOLDEN_RATIO


@kernel
def group_hashes(
    hashes: Array,
    first: int,
    end: int,
    table: Array,
    representatives: Array,
    counts: Array,
    n_groups: int,
    inverse: Array,
) -> int:
    """Number the distinct hashes of rows `first` to `end` as they appear, while there is room for them.

    The hash of group g moves to hashes[g], which keeps the look-ups within a small range of memory.
    """
    size = np.uint64(len(table))
    for i in range(np.uint64(first), np.uint64(end)):
        prefetch(table, (hashes[min(i + np.uint64(16), np.uint64(end - 1))] >> HALF_BITS) * size >> HALF_BITS)
        value = hashes[i]
        cell = (value >> HALF_BITS) * size >> HALF_BITS
        while table[cell] and hashes[table[cell] - np.uint32(1)] != value:
            cell = cell + np.uint64(1) if cell + np.uint64(1) < size else np.uint64(0)
        if not table[cell]:
            if n_groups == len(representatives):
                return n_groups + 1
            hashes[n_groups], representatives[n_groups] = value, i
            n_groups += 1
            table[cell] = n_groups
        inverse[i] = table[cell] - 1
        counts[np.uint32(inverse[i])] += 1
    return n_groups


@parallel
def find_collisions(
    task: int, thread: int, words: Array, distinct: Array, inverse: Array, collided: Array
) -> None:
    """Set `collided` if a row differs from the one that stands for it."""
    width = words.shape[1]
    differences = 0
    for i in range(np.uint64(task * BLOCK), np.uint64(min(len(words), (task + 1) * BLOCK))):
        group = np.uint32(inverse[i])
        for column in range(0, width - 7, 8):
            differences |= bits(load(words, (i, column), 8) != load(distinct, (group, column), 8))
        for column in range(np.uint64(width & ~7), np.uint64(width)):
            differences |= words[i, column] != distinct[group, column]
    if differences:
        collided[0] = True


@parallel
def gather(task: int, thread: int, words: Array, indices: Array, out: Array) -> None:
    """out = words[indices], on all threads."""
    for i in range(np.uint64(task * BLOCK), np.uint64(min(len(out), (task + 1) * BLOCK))):
        source, width = np.uint32(indices[i]), out.shape[1]
        for column in range(0, width - 7, 8):
            store(out, (i, column), load(words, (source, column), 8))
        for column in range(np.uint64(width & ~7), np.uint64(width)):
            out[i, column] = words[source, column]
