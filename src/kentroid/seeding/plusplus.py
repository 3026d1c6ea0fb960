"""k-means++ (Arthur and Vassilvitskii, 2007), plain and greedy."""

import math

import numpy as np

from kentroid.data.dataset import Dataset
from kentroid.data.potential import start_potential
from kentroid.kernels.jit import Array
from kentroid.seeding.uniform import pad_rows


def plusplus_rows(data: Dataset, k: int, rng: np.random.Generator, trials: int | None = None) -> Array:
    """Indices of k given rows. Each after the first is the best of `trials` draws by weight * D²."""
    trials = 2 + int(math.log(k)) if trials is None else int(trials)
    potential = start_potential(data, rng, trials)
    seeds = np.concatenate([[potential.first], potential.add_seeds(k - 1)])
    return pad_rows(data, data.given_rows(seeds).astype(np.intp), k)
