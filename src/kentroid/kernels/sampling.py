"""Draw rows with chances weight * D², where D² is the squared distance to the nearest seed so far."""

from typing import NamedTuple

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.vector import fma, load, splat, total

#: Rows in a leaf: a run of rows whose chances are added up.
LEAF = 64


class SeedDistances(NamedTuple):
    #: Each row's weight and D², both padded with zeros to whole blocks.
    weights: Array
    closest_dist_sq: Array
    #: The weighted sum of D² over each leaf, and scratch space for their running total.
    leaf_sums: Array
    cumulative: Array
    row_count: int


@inline
def sum_leaf(state: SeedDistances, leaf: int) -> None:
    weights, closest_dist_sq = state.weights, state.closest_dist_sq
    sums = splat(0.0, 16)
    for start in range(leaf * LEAF, (leaf + 1) * LEAF, 16):
        sums = fma(load(weights, start, 16), load(closest_dist_sq, start, 16), sums)
    state.leaf_sums[leaf] = total(sums)


@kernel
def sum_leaves(state: SeedDistances) -> None:
    for leaf in range(len(state.leaf_sums)):
        sum_leaf(state, leaf)


@inline
def draw(state: SeedDistances, uniforms: Array, out: Array) -> bool:
    """Draw a row for each uniform number, by binary search over the leaves. False if no row has a chance."""
    weights, closest_dist_sq, leaf_sums, cumulative, _ = state
    potential = 0.0
    last = 0  # the last leaf that has a chance
    for leaf in range(len(leaf_sums)):
        potential += leaf_sums[leaf]
        cumulative[leaf] = potential
        last = leaf if leaf_sums[leaf] > 0 else last
    if not potential > 0:
        return False
    for at in range(len(out)):
        target = uniforms[at] * potential
        low, high = 0, last
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if cumulative[middle] > target else (middle + 1, high)
        target -= cumulative[low - 1] if low else 0.0
        for i in range(low * LEAF, (low + 1) * LEAF):
            mass = weights[i] * closest_dist_sq[i]
            if mass > 0:  # whatever the rounding, the row drawn has a chance
                out[at] = i
                target -= mass
                if target < 0:
                    break
    return True


@kernel
def draw_rows(state: SeedDistances, uniforms: Array, out: Array) -> bool:
    return draw(state, uniforms, out)
