"""Lists of the rows in a block that pass a test."""

import numpy as np

from kentroid.kernels.jit import Array, inline
from kentroid.kernels.vector import count_bits, load, store

#: The positions of the set bits of each byte, in order.
POSITIONS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)


@inline
def append(slots: Array, count: int, start: int, chosen: int) -> int:
    """Add to a list those of eight slots whose bits are set."""
    store(slots, count, load(POSITIONS, (chosen, 0), 8) + start)
    return count + count_bits(chosen)
