"""Draw rows with chances weight * D², where D² is the squared distance to the nearest seed so far."""

from typing import NamedTuple

from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.vector import fma, load, splat, total

#: Rows in a leaf: a run of rows whose chances are added up.
LEAF = 64


class Distances(NamedTuple):
    #: Each row's weight and D², both padded with zeros to whole blocks.
    weights: Array
    nearest: Array
    #: The weighted sum of D² over each leaf, and scratch space for their running total.
    masses: Array
    running: Array
    row_count: int


@inline
def weigh_leaf(state: Distances, leaf: int) -> None:
    weights, nearest, masses, _, _ = state
    sums = splat(0.0, 16)
    for start in range(leaf * LEAF, (leaf + 1) * LEAF, 16):
        sums = fma(load(weights, start, 16), load(nearest, start, 16), sums)
    masses[leaf] = total(sums)


@kernel
def weigh_leaves(state: Distances) -> None:
    for leaf in range(len(state.masses)):
        weigh_leaf(state, leaf)


@inline
def draw(state: Distances, uniforms: Array, out: Array) -> bool:
    """Draw a row for each uniform number, by binary search over the leaves. False if no row has a chance."""
    weights, nearest, masses, running, _ = state
    whole, last = 0.0, 0
    for leaf in range(len(masses)):
        whole += masses[leaf]
        running[leaf], last = whole, leaf if masses[leaf] > 0 else last
    if not whole > 0:
        return False
    for at in range(len(out)):
        target, low, high = uniforms[at] * whole, 0, last
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if running[middle] > target else (middle + 1, high)
        target -= running[low - 1] if low else 0.0
        for i in range(low * LEAF, (low + 1) * LEAF):
            mass = weights[i] * nearest[i]
            if mass > 0:  # whatever the rounding, the row drawn has a chance
                out[at], target = i, target - mass
                if target < 0:
                    break
    return True


@kernel
def draw_rows(state: Distances, uniforms: Array, out: Array) -> bool:
    return draw(state, uniforms, out)
