"""k-means++ from a pool of candidates, all scored against the rows in one pass.

For each candidate and block the pool keeps only the strips (eight rows) that the candidate may improve,
packed to the front. An entry is a squared distance where it is positive, and otherwise minus a lower bound.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.board import parallel, tasks
from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.rows import BLOCK, Centers, Rows, distance
from kentroid.kernels.sampling import LEAF, Distances, weigh_leaf
from kentroid.kernels.screen import HUGE, Batch, Panels, Screen, at_least, highest_score, score
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import (
    absolute,
    any_in_eights,
    bits,
    convert,
    fma,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    store,
    total,
    transpose,
)

#: A score stands for its distance if rounding the rows can change it by at most this share.
PRECISION = 1e-4
#: A little more than a block, so that the candidates' entries fall into different cache sets.
LINE = BLOCK + 16
KEPT, DOUBTFUL = 0, 1
# The lines of a thread's scratch space, after one for each lane of a panel.
LIMITS, FLOORS = PANEL, PANEL + 1


class Pool(NamedTuple):
    entries: Array  # [block, candidate, LINE]
    strips: Array  # [block, candidate, KEPT or DOUBTFUL]: a bit for each strip
    rows: Array  # each candidate's row
    #: A candidate is accepted if its D² is still above this.
    thresholds: Array


@inline
def _keep_strips(
    screen: Screen, radius: float, task: int, count: int, lines: Array, lane: int, pool: Pool, candidate: int
) -> None:
    kept = doubtful = filled = 0
    for strip in range(0, BLOCK // 8, 4):
        some = minimum(load(lines, (lane, 8 * strip), 32), HUGE)
        kept |= any_in_eights(some <= load(lines, (LIMITS, 8 * strip), 32)) << strip
    kept &= (1 << (count + 7) // 8) - 1
    pool.strips[task, candidate, KEPT] = kept
    while kept:
        strip = lowest_bit(kept)
        kept &= kept - 1
        scores, floors = load(lines, (lane, 8 * strip), 8), load(lines, (FLOORS, 8 * strip), 8)
        if bits(scores > floors) & bits(scores < HUGE) != 255:
            first = task * BLOCK + 8 * strip
            radii = load(screen.radii, first, 8) + radius
            bounds = maximum(at_least(scores, load(screen.slacks, first, 8), radii, screen.growth), 0)
            bounds *= bounds * -0.999999
            scores = select(scores > floors, select(scores < HUGE, scores, bounds), bounds)
            doubtful |= 1 << strip
        store(pool.entries, (task, candidate, filled), scores)
        filled += 8
    pool.strips[task, candidate, DOUBTFUL] = doubtful


@parallel
def fill_pool(
    task: int,
    seat: int,
    screen: Screen,
    panels: Panels,
    state: Distances,
    slots: Array,
    scores: Array,
    scratch: Array,
    pool: Pool,
) -> None:
    """Score a block of rows against every candidate."""
    first, lines = task * BLOCK, scratch[seat]
    count = min(BLOCK, state.row_count - first)
    for panel in range(len(panels.values)):
        score(screen, panels, panel, Batch(first, slots, count, False), scores[seat])
        lanes, widest = (
            min(PANEL, len(pool.rows) - panel * PANEL),
            largest(load(panels.radii, panel * PANEL, PANEL)),
        )
        for start in range(0, BLOCK, 8):
            for corner in range(0, lanes, 8):
                transpose(scores, (seat, start, corner), lines, (corner, start))
            if panel == 0 or widest > 0:
                slacks, radii = (
                    load(screen.slacks, first + start, 8),
                    load(screen.radii, first + start, 8) + widest,
                )
                nearest = sqrt(convert(load(state.nearest, first + start, 8), np.float32))
                store(lines, (LIMITS, start), highest_score(nearest, slacks, radii, screen.growth))
                store(
                    lines,
                    (FLOORS, start),
                    fma(radii * (16 / PRECISION / PRECISION), radii, slacks * (2 / PRECISION)),
                )
        for lane in range(lanes):
            candidate = panel * PANEL + lane
            _keep_strips(screen, panels.radii[candidate], task, count, lines, lane, pool, candidate)


@inline
@tasks
def _weigh(task: int, seat: int, pool: Pool, held: Array, state: Distances, gains: Array) -> None:
    """The most that each candidate would save in a block, and how much of that rests on mere bounds."""
    weights, nearest = state.weights, state.nearest
    for at in range(len(held)):
        candidate = np.uint32(held[at])
        kept, doubtful = (
            np.intp(pool.strips[task, candidate, KEPT]),
            np.intp(pool.strips[task, candidate, DOUBTFUL]),
        )
        most = unsure = splat(0.0, 8)
        filled = 0
        while kept:
            first, strip = task * BLOCK + 8 * lowest_bit(kept), kept & -kept
            entries = convert(absolute(load(pool.entries, (task, candidate, filled), 8)), np.float64)
            savings = maximum(load(nearest, first, 8) - entries, 0) * load(weights, first, 8)
            most += savings
            if doubtful & strip:
                unsure += savings
            kept, filled = kept ^ strip, filled + 8
        gains[task, 2 * at], gains[task, 2 * at + 1] = total(most), total(unsure)


@inline
@tasks
def _settle(
    task: int,
    seat: int,
    rows: Rows,
    centers: Centers,
    pool: Pool,
    candidate: int,
    keep: bool,
    state: Distances,
    gains: Array,
    work: Array,
) -> None:
    """What a candidate saves in a block, exactly where in doubt. With `keep`, it becomes a seed."""
    weights, nearest = state.weights, state.nearest
    kept, entries = np.intp(pool.strips[task, candidate, KEPT]), pool.entries[task, candidate]
    left, filled, sure, rest = kept, 0, splat(0.0, 8), 0.0
    while left:
        first = task * BLOCK + 8 * lowest_bit(left)
        left &= left - 1
        some, old = convert(load(entries, filled, 8), np.float64), load(nearest, first, 8)
        new = minimum(select(some > 0, some, np.inf), old)
        sure = fma(old - new, load(weights, first, 8), sure)
        if keep:
            store(nearest, first, new)
        doubtful = bits(select(some > 0, np.inf, absolute(some)) < old)
        while doubtful:
            lane = lowest_bit(doubtful)
            doubtful &= doubtful - 1
            i, squared = first + lane, distance(rows, first + lane, centers, candidate)
            work[seat, 1] += 1
            rest += weights[i] * max(nearest[i] - squared, 0.0)
            if keep:
                nearest[i] = min(nearest[i], squared)
            elif 1e-30 < squared < 1e30:
                entries[filled + lane] = squared
        filled += 8
    gains[task, 0] = total(sure) + rest
    for leaf in range(BLOCK // LEAF if keep else 0):
        if kept >> 8 * leaf & 255:
            weigh_leaf(state, task * (BLOCK // LEAF) + leaf)


@inline
def _column_total(parts: Array, column: int) -> float:
    result = 0.0
    for task in range(len(parts)):
        result += parts[task, column]
    return result


@kernel
def seed_from_pool(
    board: Array,
    shared: bool,
    rows: Rows,
    centers: Centers,
    pool: Pool,
    state: Distances,
    held: Array,
    gains: Array,
    totals: Array,
    work: Array,
    cursor: int,
    seeds: Array,
) -> tuple[int, int, int]:
    """Choose seeds, each the best of len(held) accepted candidates, from `cursor` on until the pool ends.

    Returns how many, the new cursor, and how many candidates are held for the next seed.
    """
    blocks = len(gains)
    for step in range(len(seeds)):
        count = 0
        while count < len(held) and cursor < len(pool.rows):
            held[count] = cursor
            count += state.nearest[pool.rows[cursor]] > pool.thresholds[cursor]
            cursor += 1
        if count < len(held):
            return step, cursor, count
        if count > 1:
            _weigh(board, shared, 0, blocks, (pool, held, state, gains))
            for column in range(2 * count):
                totals[column] = _column_total(gains, column)
        # Go by the upper bounds, and make one exact only when the choice hangs on it.
        while True:
            best, second = 0, -1.0
            for at in range(1, count):
                better = totals[2 * at] > totals[2 * best]
                best, second = at if better else best, max(second, totals[2 * (best if better else at)])
            keep = count == 1 or totals[2 * best] - totals[2 * best + 1] >= second
            _settle(board, shared, 0, blocks, (rows, centers, pool, held[best], keep, state, gains, work))
            if keep:
                break
            totals[2 * best], totals[2 * best + 1] = _column_total(gains, 0), 0
        seeds[step] = pool.rows[held[best]]
    return len(seeds), cursor, 0
