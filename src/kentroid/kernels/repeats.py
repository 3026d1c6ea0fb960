"""Find rows that are bit for bit the same. Rows come as 32-bit words."""

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, kernel
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.vector import bits, load, prefetch, store

MIXER = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)


@parallel
def hash_rows(task: int, seat: int, words: Array, keys: Array, hashes: Array) -> None:
    """Sums of products of keyed words (the NH family): no chain of dependent steps, so it vectorises."""
    pairs = np.uint64(words.shape[1] // 2)
    last = np.uint64(words.shape[1] - 1)
    for i in range(np.uint64(task * BLOCK), np.uint64(min(len(words), (task + 1) * BLOCK))):
        mixed = np.uint64(words[i, last]) * MIXER
        for left in range(pairs):
            right = left + pairs
            mixed += np.uint64(np.uint32(words[i, left] + keys[left])) * np.uint32(
                words[i, right] + keys[right]
            )
        hashes[i] = (mixed ^ mixed >> HALF) * MIXER


@kernel
def group_hashes(
    hashes: Array,
    first: int,
    end: int,
    table: Array,
    sources: Array,
    counts: Array,
    found: int,
    places: Array,
) -> int:
    """Number the distinct hashes of rows `first` to `end` as they appear; stop when `sources` is full.

    The hash of group g moves to hashes[g], which keeps the look-ups within a small range of memory.
    """
    size = np.uint64(len(table))
    for i in range(np.uint64(first), np.uint64(end)):
        prefetch(table, (hashes[min(i + np.uint64(16), np.uint64(end - 1))] >> HALF) * size >> HALF)
        value = hashes[i]
        cell = (value >> HALF) * size >> HALF
        while table[cell] and hashes[table[cell] - np.uint32(1)] != value:
            cell = cell + np.uint64(1) if cell + np.uint64(1) < size else np.uint64(0)
        if not table[cell]:
            if found == len(sources):
                return found + 1
            hashes[found], sources[found] = value, i
            found += 1
            table[cell] = found
        places[i] = table[cell] - 1
        counts[np.uint32(places[i])] += 1
    return found


@parallel
def find_collisions(
    task: int, seat: int, words: Array, distinct: Array, places: Array, collided: Array
) -> None:
    """Set `collided` if a row differs from the one that stands for it."""
    differences, width = 0, words.shape[1]
    for i in range(np.uint64(task * BLOCK), np.uint64(min(len(words), (task + 1) * BLOCK))):
        place = np.uint32(places[i])
        for column in range(0, width - 7, 8):
            differences |= bits(load(words, (i, column), 8) != load(distinct, (place, column), 8))
        for column in range(np.uint64(width & ~7), np.uint64(width)):
            differences |= words[i, column] != distinct[place, column]
    if differences:
        collided[0] = True


@parallel
def gather(task: int, seat: int, words: Array, sources: Array, out: Array) -> None:
    """out = words[sources], on all threads."""
    for i in range(np.uint64(task * BLOCK), np.uint64(min(len(out), (task + 1) * BLOCK))):
        source, width = np.uint32(sources[i]), out.shape[1]
        for column in range(0, width - 7, 8):
            store(out, (i, column), load(words, (source, column), 8))
        for column in range(np.uint64(width & ~7), np.uint64(width)):
            out[i, column] = words[source, column]
