"""The rows of each cluster."""

from collections.abc import Iterator

import numpy as np

from kentroid.kernels.arrays import Array


def members(labels: Array, wanted: Array) -> Iterator[tuple[int, Array]]:
    """Each wanted cluster that has rows, and those rows."""
    rows = np.flatnonzero(wanted[labels] & (labels >= 0))
    # NumPy sorts 16-bit keys in linear time.
    rows = rows[np.argsort(labels[rows].astype(np.min_scalar_type(len(wanted))), kind="stable")]
    ends = np.cumsum(np.bincount(labels[rows], minlength=len(wanted)))
    return ((j, some) for j, some in enumerate(np.split(rows, ends[:-1])) if len(some))
