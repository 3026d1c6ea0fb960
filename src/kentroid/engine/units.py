"""The scale on which a fit works, and the way back to the user's numbers. All back ends share it."""

import math
from typing import NamedTuple, Self

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.support.errors import InputError


class Units(NamedTuple):
    #: Powers of two by which a value, a row's cost and a weight were multiplied, to keep sums in range.
    values: int = 0
    costs: int = 0
    weights: int = 0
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
        """A weighted sum of costs."""
        if not self.costs + self.weights:
            return cost + self.offset
        with np.errstate(over="ignore"):
            return float(np.ldexp(cost, -self.costs - self.weights)) + self.offset

    def mean_costs(self, costs: Array, weights: Array) -> Array:
        """Each cluster's, from its total cost and weight; 0 where it has no weight."""
        return Units(self.costs).outward(costs / np.where(weights > 0, weights, np.inf))


class WeightSurvey(NamedTuple):
    #: The highest weight of a row that counts, and the total weight of those that do not.
    heaviest: float
    left_out: float

    @classmethod
    def of(cls, weights: Array | None, counted: Array | None = None) -> Self:
        """`counted` is a mask of the rows that count. Under cosine distance, a row of zeros does not."""
        if counted is None:
            return cls(1.0 if weights is None else float(weights.max()), 0.0)
        weights = np.ones(len(counted)) if weights is None else weights
        with np.errstate(over="ignore"):
            return cls(float((weights * counted).max()), float((weights * ~counted).sum()))

    def exponent(self) -> int:
        """The power of two that brings the highest weight between 1 and 2."""
        if not self.heaviest:
            raise InputError(
                "Every row of positive weight is all zeros, so cosine distance finds no direction."
                if self.left_out
                else "sample_weight is zero for every row; at least one weight must be non-zero."
            )
        return 1 - math.frexp(self.heaviest)[1]


def scaled_weights(weights: Array | None, counted: Array | None, exponent: int) -> Array | None:
    """The weights that a fit works with. A positive one stays large enough to compute with."""
    if counted is not None:
        weights = counted * (1.0 if weights is None else weights)
    if weights is None:
        return None
    return np.maximum(np.ldexp(weights, exponent), (weights > 0) * 2.0**-900)


def weights_for_sums(weights: Array | None) -> tuple[Array | None, int]:
    """Scaled weights, all of which may be zero, and their exponent."""
    exponent = WeightSurvey.of(weights).exponent() if weights is not None and weights.any() else 0
    return scaled_weights(weights, None, exponent), exponent
