"""Nearest centres in a single pass: each block is rounded, scored and decided while it is in the cache.

A row is labelled -1 if its distances are not all safely within float64's range, as when it holds a NaN.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.encode import encode_row
from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.rows import SAFE_HIGH, SAFE_LOW, Centers, Rows, distance
from kentroid.kernels.screen import HUGE, Batch, Panels, Screen, at_most, highest_score, score
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import bits, count_bits, load, lowest_bit, minimum, smallest, splat, store


@kernel
def label_few(rows: Rows, centers: Centers, labels: Array) -> bool:
    """Label a few rows with no preparation. Returns whether their distances were safe."""
    safe = True
    for i in range(len(labels)):
        least = second = np.inf
        for j in range(len(centers.values)):
            squared = distance(rows, i, centers, j)
            if squared < least:
                least, second, labels[i] = squared, least, j
            elif squared < second:
                second = squared
            safe &= squared < np.inf
        safe &= least < SAFE_HIGH and second > SAFE_LOW
    return safe


class Staging(NamedTuple):
    """Where the blocks' screens are made."""

    origin: Array
    #: A writable view of the screen's rows: one block for each seat. Empty if rows are scored in place.
    target: Array
    #: False if the screen is complete as it is.
    needed: bool
    scores: Array  # [seat, panel, slot, lane]
    limits: Array  # [seat, slot]


@inline
def _contest(
    rows: Rows, i: int, centers: Centers, screen: Screen, panels: Panels, scores: Array, slot: int, at: int
) -> tuple[int, int]:
    """Measure the centre of lowest score, then those that may beat it. Returns the nearest, and how many."""
    best, lowest, measured = 0, HUGE, 1
    for panel in range(len(scores)):
        some = minimum(load(scores, (panel, slot, 0), PANEL), HUGE)
        if bits(some < lowest):
            lowest = smallest(some)
            best = panel * PANEL + lowest_bit(bits(some == lowest))
    favourite, least = best, distance(rows, i, centers, best)
    if not least < SAFE_HIGH:
        return -1, measured
    reach = np.float32(np.sqrt(least))
    for panel in range(len(scores)):
        radii = load(panels.radii, panel * PANEL, PANEL) + screen.radii[at]
        limits = highest_score(reach, screen.slacks[at], radii, screen.growth)
        close = bits(minimum(load(scores, (panel, slot, 0), PANEL), HUGE) <= limits)
        while close:
            j = panel * PANEL + lowest_bit(close)
            close &= close - 1
            if j != favourite and j < len(centers.values):
                squared = distance(rows, i, centers, j)
                measured += 1
                if squared < least or (squared == least and j < best):
                    best, least = j, squared
    return best, measured


@parallel
def label_blocks(
    block: int,
    seat: int,
    rows: Rows,
    centers: Centers,
    screen: Screen,
    panels: Panels,
    widest: np.float32,
    staging: Staging,
    slots: Array,
    labels: Array,
    work: Array,
) -> None:
    """`widest` is the largest radius of a centre."""
    scores, limits = staging.scores[seat], staging.limits[seat]
    first = block * len(limits)
    count, base = min(len(limits), len(labels) - first), seat * len(limits) if len(staging.target) else first
    for slot in range(count if staging.needed else 0):
        encode_row(screen, rows, first + slot, staging.origin, staging.target, base + slot)
    for panel in range(len(scores)):
        score(screen, panels, panel, Batch(base, slots, count, False), scores[panel])
    for slot in range(np.uint64(count)):
        lowest = splat(HUGE, PANEL)
        for panel in range(len(scores)):
            lowest = minimum(load(scores, (panel, slot, 0), PANEL), lowest)
        limits[slot] = smallest(lowest)
    for start in range(0, count, 8):
        slacks, radii = load(screen.slacks, base + start, 8), load(screen.radii, base + start, 8) + widest
        upper = at_most(load(limits, start, 8), slacks, radii, screen.growth)
        store(limits, start, highest_score(upper, slacks, radii, screen.growth))
    for slot in range(count):
        limit, rivals, best = limits[np.uint64(slot)], 0, 0
        for panel in range(len(scores)):
            close = bits(load(scores, (panel, slot, 0), PANEL) <= limit)
            rivals, best = rivals + count_bits(close), panel * PANEL + lowest_bit(close) if close else best
        if rivals != 1 or not limit < HUGE:
            best, measured = _contest(rows, first + slot, centers, screen, panels, scores, slot, base + slot)
            work[seat, 1] += measured
        labels[np.uint64(first + slot)] = best
    work[seat, 0] += count * len(centers.values)
