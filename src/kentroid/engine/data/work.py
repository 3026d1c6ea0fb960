"""Counts of the distances computed, by which the engine picks its paths and tests show work saved."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.counters import EXACT, SCREENED
from kentroid.kernels.jit import Array


class Work(NamedTuple):
    screened: int
    exact: int

    def since(self, earlier: "Work") -> "Work":
        return Work(self.screened - earlier.screened, self.exact - earlier.exact)


def new_counters(threads: int) -> Array:
    """A row for each thread, on a cache line of its own, that starts with the fields of `Work`."""
    return np.zeros((threads, 16), np.int64)


def count_work(counters: Array) -> Work:
    return Work(sum(counters[:, SCREENED].tolist()), sum(counters[:, EXACT].tolist()))
