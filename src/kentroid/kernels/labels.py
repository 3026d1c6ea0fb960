"""Nearest centres in a single pass: each block is rounded, scored and decided while it is in the cache.

A row is labelled -1 if its distances are not all safely within float64's range, as when it holds a NaN.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT, SCREENED
from kentroid.kernels.encode import encode_row
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import bits, count_bits, load, lowest_bit, minimum, smallest, splat, store
from kentroid.kernels.rows import SAFE_HIGH, SAFE_LOW, Centers, Rows, distance
from kentroid.kernels.screen import HUGE, Panels, RowSelection, Screen, highest_score, score, upper_bound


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


class LabelScratch(NamedTuple):
    """Where the blocks are rounded and scored."""

    origin: Array
    #: A writable view of the screen's rows: one block for each thread. Empty if rows are scored in place.
    target: Array
    #: False if the screen is complete as it is.
    needs_encoding: bool
    scores: Array  # [thread, panel, slot, lane]
    #: [thread, slot]: a row's least score, and then the highest that its nearest centre can have.
    limits: Array


@inline
def _label_by_distance(
    rows: Rows, i: int, centers: Centers, screen: Screen, panels: Panels, scores: Array, slot: int, at: int
) -> tuple[int, int]:
    """Measure the centre of lowest score, then those that may beat it. Returns the nearest, and how many.

    Row i has the `slot` of the scores and entry `at` of the screen.
    """
    best, lowest = 0, HUGE
    for panel in range(len(scores)):
        panel_scores = minimum(load(scores, (panel, slot, 0), PANEL), HUGE)
        if bits(panel_scores < lowest):
            lowest = smallest(panel_scores)
            best = panel * PANEL + lowest_bit(bits(panel_scores == lowest))
    measured_first = best
    least = distance(rows, i, centers, best)
    n_measured = 1
    if not least < SAFE_HIGH:
        return -1, n_measured
    best_distance = np.float32(np.sqrt(least))
    for panel in range(len(scores)):
        radii = load(panels.radii, panel * PANEL, PANEL) + screen.radii[at]
        limits = highest_score(best_distance, screen.slacks[at], radii, screen.growth)
        close = bits(minimum(load(scores, (panel, slot, 0), PANEL), HUGE) <= limits)
        while close:
            j = panel * PANEL + lowest_bit(close)
            close &= close - 1
            if j != measured_first and j < len(centers.values):
                squared = distance(rows, i, centers, j)
                n_measured += 1
                if squared < least or (squared == least and j < best):
                    best, least = j, squared
    return best, n_measured


@parallel
def label_blocks(
    block: int,
    thread: int,
    rows: Rows,
    centers: Centers,
    screen: Screen,
    panels: Panels,
    max_center_radius: np.float32,
    scratch: LabelScratch,
    slots: Array,
    labels: Array,
    counters: Array,
) -> None:
    scores, limits = scratch.scores[thread], scratch.limits[thread]
    first = block * len(limits)
    count = min(len(limits), len(labels) - first)
    base = thread * len(limits) if len(scratch.target) else first  # where the block lies in the screen
    if scratch.needs_encoding:
        for slot in range(count):
            encode_row(screen, rows, first + slot, scratch.origin, scratch.target, base + slot)
    for panel in range(len(scores)):
        score(screen, panels, panel, RowSelection(base, slots, count, False), scores[panel])
    for slot in range(np.uint64(count)):
        lowest = splat(HUGE, PANEL)
        for panel in range(len(scores)):
            lowest = minimum(load(scores, (panel, slot, 0), PANEL), lowest)
        limits[slot] = smallest(lowest)
    for start in range(0, count, 8):
        slacks = load(screen.slacks, base + start, 8)
        radii = load(screen.radii, base + start, 8) + max_center_radius
        upper = upper_bound(load(limits, start, 8), slacks, radii, screen.growth)
        store(limits, start, highest_score(upper, slacks, radii, screen.growth))
    for slot in range(count):
        limit = limits[np.uint64(slot)]
        n_candidates = best = 0
        for panel in range(len(scores)):
            close = bits(load(scores, (panel, slot, 0), PANEL) <= limit)
            n_candidates += count_bits(close)
            best = panel * PANEL + lowest_bit(close) if close else best
        if n_candidates != 1 or not limit < HUGE:
            best, n_measured = _label_by_distance(
                rows, first + slot, centers, screen, panels, scores, slot, base + slot
            )
            counters[thread, EXACT] += n_measured
        labels[np.uint64(first + slot)] = best
    counters[thread, SCREENED] += count * len(centers.values)
