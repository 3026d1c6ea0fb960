"""Kernels of k-means++: sampling by D², and a pool of candidates scored in one pass.

`nearest` holds each row's D², zero past the last row, and `masses` its weighted sum over each leaf. An
entry of the pool is a squared distance where it is positive, and otherwise minus a lower bound on one.
"""

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.leaves import LEAF
from kentroid.kernels.rows import BLOCK, Centers, Rows, distance, fetch
from kentroid.kernels.screen import HUGE, Panels, Screen, at_least, score
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import (
    absolute,
    bits,
    convert,
    fma,
    largest,
    load,
    load_some,
    lowest_bit,
    maximum,
    minimum,
    select,
    splat,
    store,
    total,
    transpose,
)

#: A score stands for its distance if it is within this share of it at worst (typically it is 1e-7).
PRECISION = 1e-4


@inline
def _leaf_mass(weights: Array, nearest: Array, leaf: int) -> float:
    sums = splat(0.0, 16)
    for start in range(leaf * LEAF, min(len(weights), (leaf + 1) * LEAF), 16):
        sums = fma(load_some(weights, start, 16, len(weights) - start), load(nearest, start, 16), sums)
    return total(sums)


@kernel
def measure_masses(weights: Array, nearest: Array, masses: Array) -> None:
    for leaf in range(len(masses)):
        masses[leaf] = _leaf_mass(weights, nearest, leaf)


@kernel
def draw_rows(weights: Array, nearest: Array, masses: Array, running: Array, uniforms: Array, out: Array) -> bool:
    """Draw rows with chances weight * D², by binary search over the leaves. False if all are zero."""
    whole, last = 0.0, 0
    for leaf in range(len(masses)):
        whole += masses[leaf]
        running[leaf], last = whole, leaf if masses[leaf] > 0 else last
    if not whole > 0:
        return False
    for draw in range(len(out)):
        target, low, high = uniforms[draw] * whole, 0, last
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if running[middle] > target else (middle + 1, high)
        target -= running[low - 1] if low else 0.0
        for i in range(low * LEAF, min(len(weights), (low + 1) * LEAF)):
            mass = weights[i] * nearest[i]
            if mass > 0:  # whatever the rounding, the row drawn has a chance
                out[draw], target = i, target - mass
                if target < 0:
                    break
    return True


@parallel
def fill_pool(task: int, seat: int, screen: Screen, panels: Panels, count: int, slots: Array, scratch: Array, pool: Array) -> None:
    """Score a block of rows against every candidate. The pool is indexed [block, candidate, slot]."""
    first, scores, out = task * BLOCK, scratch[seat], pool[task]
    size = min(BLOCK, count - first)
    for panel in range(len(panels.values)):
        score(screen, panels, panel, first, slots, size, scores)
        end = min(len(out), (panel + 1) * PANEL)
        for start in range(0, BLOCK, 8):
            slacks, radii = load(screen.slacks, first + start, 8), load(screen.radii, first + start, 8)
            for corner in range(panel * PANEL, end, 8):
                blur = (radii + largest(load(panels.radii, corner, 8))) * (4 / PRECISION)
                floors = fma(blur, blur, slacks * (2 / PRECISION))
                transpose(scores, (start, corner - panel * PANEL), out, (corner, start))
                least, most = splat(HUGE, 8), splat(np.float32(0), 8)
                for candidate in range(corner, corner + 8):
                    some = load(out, (candidate, start), 8)
                    least, most = minimum(some, least), most + some
                if bits(least > floors) & bits(most < HUGE) == 255:
                    continue
                for candidate in range(corner, corner + 8):
                    some = load(out, (candidate, start), 8)
                    bounds = maximum(at_least(some, slacks, radii + panels.radii[candidate], screen.growth), 0)
                    doubtful = bounds * bounds * -0.999999
                    store(out, (candidate, start), select(some > floors, select(some < HUGE, some, doubtful), doubtful))


@parallel
def weigh_candidates(task: int, seat: int, pool: Array, candidates: Array, weights: Array, nearest: Array, gains: Array) -> None:
    """The most that each candidate would save in a block, and how much of that rests on mere bounds."""
    first = task * BLOCK
    for at in range(len(candidates)):
        most = unsure = splat(0.0, 8)
        for start in range(0, min(BLOCK, len(weights) - first), 8):
            entries = convert(load(pool, (task, candidates[at], start), 8), np.float64)
            savings = maximum(load(nearest, first + start, 8) - absolute(entries), 0)
            savings *= load_some(weights, first + start, 8, len(weights) - first - start)
            most, unsure = most + savings, unsure + select(entries > 0, 0, savings)
        gains[0, at, task], gains[1, at, task] = total(most), total(unsure)


@parallel
def settle_candidate(
    task: int,
    seat: int,
    rows: Rows,
    centers: Centers,
    pool: Array,
    candidate: int,
    keep: bool,
    weights: Array,
    nearest: Array,
    masses: Array,
    gains: Array,
    work: Array,
) -> None:
    """What a candidate saves in a block, with exact distances where the pool is in doubt. With `keep`, it does so."""
    first, entries = task * BLOCK, pool[task, candidate]
    sure, rest = splat(0.0, 8), 0.0
    for leaf in range(first // LEAF, min(len(masses), (first + BLOCK) // LEAF)):
        base, doubtful = leaf * LEAF, 0
        for start in range(base, min(len(weights), base + LEAF), 8):
            some, old = convert(load(entries, start - first, 8), np.float64), load(nearest, start, 8)
            doubtful |= (bits(some <= 0) & bits(absolute(some) < old)) << start - base
            new = select(some > 0, minimum(some, old), old)
            sure = fma(old - new, load_some(weights, start, 8, len(weights) - start), sure)
            if keep:
                store(nearest, start, new)
        while doubtful:
            i = base + lowest_bit(doubtful)
            doubtful &= doubtful - 1
            if doubtful:
                fetch(rows, base + lowest_bit(doubtful))
            squared = distance(rows, i, centers, candidate)
            work[seat, 1] += 1
            rest += weights[i] * max(nearest[i] - squared, 0.0)
            if keep:
                nearest[i] = min(nearest[i], squared)
            elif 1e-30 < squared < 1e30:
                entries[i - first] = squared
        if keep:
            masses[leaf] = _leaf_mass(weights, nearest, leaf)
    gains[task] = total(sure) + rest
