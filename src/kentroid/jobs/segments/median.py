"""The median, for the many small groups of rows that segments are."""

from typing import Any

import numpy as np


def median(values: np.ndarray) -> Any:
    """Along the first axis, and NaN if that is empty."""
    # Sorting is vectorised, and several times faster than np.median at any size.
    ordered, count = np.sort(values, axis=0), len(values)
    return ordered[(count - 1) // 2] / 2 + ordered[count // 2] / 2 if count else np.nan
