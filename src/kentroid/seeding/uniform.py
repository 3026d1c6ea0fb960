"""Seeds drawn at random, by weight alone."""

import numpy as np

from kentroid.data.dataset import Dataset
from kentroid.kernels.jit import Array


def pad_rows(data: Dataset, rows: Array, k: int) -> Array:
    """Make up k rows where too few were worth drawing, from rows of positive weight only."""
    if len(rows) == k:
        return rows
    usable = np.arange(data.given.count) if data.given_weights is None else np.flatnonzero(data.given_weights)
    return np.resize(np.r_[rows, np.setdiff1d(usable[:k], rows)], k)


def random_rows(data: Dataset, k: int, rng: np.random.Generator) -> Array:
    """Indices of k given rows, drawn without replacement."""
    weights = data.given_weights
    if weights is None or weights.min() == weights.max():
        return rng.choice(data.given.count, k, replace=False)
    chances = weights / weights.sum()
    return pad_rows(data, rng.choice(len(weights), min(k, int(np.count_nonzero(chances))), False, chances), k)
