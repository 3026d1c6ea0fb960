"""The way back from the numbers that a fit works on to the user's."""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.jit import Array


class Units(NamedTuple):
    #: Powers of two by which the values, and so the costs, were multiplied to keep their sums in range.
    values: int = 0
    costs: int = 0
    #: The cost of rows that were left out.
    offset: float = 0
    #: A mask of the columns that were kept, if the others were all zero.
    columns: Array | None = None

    def inward(self, centers: Array) -> Array:
        if self.columns is not None:
            centers = centers.compress(self.columns, axis=1)
        return np.ldexp(centers, self.values) if self.values else centers

    def outward(self, lengths: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.ldexp(lengths, -self.values) if self.values else lengths

    def restore(self, centers: Array) -> Array:
        """The inverse of `inward`, as a new array."""
        if self.columns is None:
            return self.outward(centers.copy())
        whole = np.zeros((len(centers), len(self.columns)), centers.dtype)
        whole[:, self.columns] = self.outward(centers)
        return whole

    def cost(self, cost: float) -> float:
        if not self.costs:
            return cost + self.offset
        with np.errstate(over="ignore"):
            return float(np.ldexp(cost, -self.costs)) + self.offset


def scale_weights(weights: Array | None) -> tuple[Array | None, int]:
    """Weights of which the largest is between 1 and 2, and the power of two that made them so.

    A positive weight stays large enough to compute with.
    """
    if weights is None:
        return None, 0
    exponent = 1 - math.frexp(weights.max())[1]
    return np.maximum(np.ldexp(weights, exponent), (weights > 0) * 2.0**-900), exponent
