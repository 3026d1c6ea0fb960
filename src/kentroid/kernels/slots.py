"""Lists of the rows in a block that pass a test. A row's position within its block is its slot."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.vector import count_bits, load, store

_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
#: The positions of the set bits of each byte, in order.
POSITIONS = np.argsort(1 - _BITS, kind="stable").astype(np.int32)


@inline
def append(slots: Array, count: int, start: int, mask: int) -> int:
    """Add to a list those of eight slots from `start` whose bits are set. Returns its new length."""
    store(slots, count, load(POSITIONS, (mask, 0), 8) + start)
    return count + count_bits(mask)
