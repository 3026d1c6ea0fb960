"""The rows of each segment, at a cost that does not grow with the number of segments."""

from typing import Any

import numpy as np


def members(labels: np.ndarray, k: int, *by: np.ndarray) -> list[np.ndarray]:
    """For each segment, the indices of its rows, in rising order of the keys `by`, or else of the indices."""
    order = np.lexsort((*reversed(by), labels))
    return np.split(order, np.searchsorted(labels[order], np.arange(1, k)))


def median(values: np.ndarray) -> Any:
    """Along the first axis, and NaN if that is empty."""
    # Sorting is vectorised, and several times faster than np.median at any size.
    ordered, count = np.sort(values, axis=0), len(values)
    return ordered[(count - 1) // 2] / 2 + ordered[count // 2] / 2 if count else np.nan
