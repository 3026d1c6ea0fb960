"""Plain passes over values: checking them, scaling rows to unit length, and finding a row's least."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import kernel
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import (
    absolute,
    bits,
    convert,
    fma,
    largest,
    load_some,
    lowest_bit,
    maximum,
    splat,
    store_some,
    total,
)
from kentroid.kernels.rows import BLOCK, SparseRows

#: Values in a task of `magnitudes`.
STRETCH = 16384


@kernel
def check_entries(rows: SparseRows, last_seen: Array) -> int:
    """0 if no row has a column twice, 1 if one has, and -1 if an index is out of range."""
    starts, columns, values = rows
    verdict = 0
    for i in range(len(starts) - 1):
        if not 0 <= starts[i] <= starts[i + 1] <= min(len(columns), len(values)):
            return -1
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            if columns[entry] >= len(last_seen):
                return -1
            verdict |= last_seen[columns[entry]] == i + 1
            last_seen[columns[entry]] = i + 1
    return verdict


@parallel
def magnitudes(task: int, thread: int, values: Array, out: Array) -> None:
    """The largest absolute value of each stretch, or NaN if one is not finite."""
    first, end = task * STRETCH, min(len(values), (task + 1) * STRETCH)
    peak = nan_unless_finite = load_some(values, first, 32, end - first) * 0
    for at in range(first, end, 32):
        chunk = load_some(values, at, 32, end - at)
        peak = maximum(absolute(chunk), peak)
        nan_unless_finite += chunk - chunk
    out[task] = largest(peak) + total(nan_unless_finite)


@parallel
def normalize(task: int, thread: int, values: Array, starts: Array, out: Array, norms: Array) -> None:
    """Scale each row to unit length. Its entry of `norms` is 0 if it is zero, and NaN if it is not finite."""
    for i in range(task * BLOCK, min(len(norms), (task + 1) * BLOCK)):
        first, end = starts[i], starts[i + 1]
        scale, squared = 1.0, 0.0
        for _ in range(2):  # a second try at another scale, if the squares left float64's range
            squares = splat(0.0, 8)
            for at in range(first, end, 8):
                chunk = convert(load_some(values, at, 8, end - at), np.float64) * scale
                squares = fma(chunk, chunk, squares)
            squared = total(squares)
            if 1e-280 < squared < 1e280 or scale != 1:
                break
            scale = 2.0**600 if squared < 1 else 2.0**-600
        norms[i] = np.sqrt(squared) if squared < np.inf else np.nan
        inverse = 1 / norms[i] if squared > 0 else 0.0
        for at in range(first, end, 8):
            chunk = convert(load_some(values, at, 8, end - at), np.float64) * scale * inverse
            # Lanes past the row's end are overwritten by the next row of the same task.
            store_some(out, at, chunk, starts[min(len(norms), (task + 1) * BLOCK)] - at)


@parallel
def least_columns(i: int, thread: int, values: Array, out: Array) -> None:
    """The columns of a row's least values, in rising order of those, by insertion sort."""
    row, kept = values[i], out[i]
    n_kept, threshold = 0, np.inf
    for start in range(0, len(row), 8):
        present = (1 << min(8, len(row) - start)) - 1
        close = ~bits(load_some(row, start, 8, len(row) - start) > threshold) & present
        while close:
            column = start + lowest_bit(close)
            close &= close - 1
            if n_kept < len(kept) or row[column] < threshold:
                place = min(n_kept, len(kept) - 1)
                n_kept = min(n_kept + 1, len(kept))
                while place and row[kept[place - 1]] > row[column]:
                    kept[place] = kept[place - 1]
                    place -= 1
                kept[place] = column
                threshold = row[kept[-1]] if n_kept == len(kept) else np.inf
