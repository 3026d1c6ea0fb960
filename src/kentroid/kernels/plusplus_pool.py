"""k-means++ from a pool of candidates, all scored against the rows in one pass.

For each candidate and block the pool keeps only the strips (eight rows) that the candidate may improve,
packed to the front. An entry is a squared distance where it is positive, and otherwise minus a lower bound.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel, tasks
from kentroid.kernels.jit.vector import (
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
from kentroid.kernels.rows import BLOCK, Centers, Rows, distance
from kentroid.kernels.sampling import LEAF, SeedDistances, sum_leaf
from kentroid.kernels.screen import HUGE, Panels, RowSelection, Screen, highest_score, lower_bound, score

#: A score stands for its distance if rounding the rows can change it by at most this share.
PRECISION = 1e-4
#: A little more than a block, so that the candidates' entries fall into different cache sets.
LINE = BLOCK + 16
# The strips that are kept, and those of them in which some entry is a mere bound.
KEPT, INEXACT = 0, 1
# The lines of a thread's scratch space, after one for each lane of a panel: for each row, the highest score
# that may improve on its D², and the lowest that meets PRECISION.
LIMITS, FLOORS = PANEL, PANEL + 1


class Pool(NamedTuple):
    entries: Array  # [block, candidate, LINE]
    strips: Array  # [block, candidate, KEPT or INEXACT]: a bit for each strip
    rows: Array  # each candidate's row
    #: A candidate is accepted if its D² is still above this.
    thresholds: Array


@inline
def _keep_strips(
    screen: Screen, radius: float, task: int, count: int, lines: Array, lane: int, pool: Pool, candidate: int
) -> None:
    kept = inexact = filled = 0
    for strip in range(0, BLOCK // 8, 4):
        four_strips = minimum(load(lines, (lane, 8 * strip), 32), HUGE)
        kept |= any_in_eights(four_strips <= load(lines, (LIMITS, 8 * strip), 32)) << strip
    n_strips = (count + 7) // 8
    kept &= (1 << n_strips) - 1
    pool.strips[task, candidate, KEPT] = kept
    while kept:
        strip = lowest_bit(kept)
        kept &= kept - 1
        scores, floors = load(lines, (lane, 8 * strip), 8), load(lines, (FLOORS, 8 * strip), 8)
        precise = bits(scores > floors) & bits(scores < HUGE)
        if precise != 0xFF:
            first = task * BLOCK + 8 * strip
            radii = load(screen.radii, first, 8) + radius
            bounds = maximum(lower_bound(scores, load(screen.slacks, first, 8), radii, screen.growth), 0)
            bounds *= bounds * -0.999999
            scores = select(scores > floors, select(scores < HUGE, scores, bounds), bounds)
            inexact |= 1 << strip
        store(pool.entries, (task, candidate, filled), scores)
        filled += 8
    pool.strips[task, candidate, INEXACT] = inexact


@parallel
def fill_pool(
    task: int,
    thread: int,
    screen: Screen,
    panels: Panels,
    state: SeedDistances,
    slots: Array,
    scores: Array,
    scratch: Array,
    pool: Pool,
) -> None:
    """Score a block of rows against every candidate."""
    lines = scratch[thread]
    first = task * BLOCK
    count = min(BLOCK, state.row_count - first)
    for panel in range(len(panels.values)):
        score(screen, panels, panel, RowSelection(first, slots, count, False), scores[thread])
        lanes = min(PANEL, len(pool.rows) - panel * PANEL)
        max_radius = largest(load(panels.radii, panel * PANEL, PANEL))
        for start in range(0, BLOCK, 8):
            for corner in range(0, lanes, 8):
                transpose(scores, (thread, start, corner), lines, (corner, start))
            if panel == 0 or max_radius > 0:
                slacks = load(screen.slacks, first + start, 8)
                radii = load(screen.radii, first + start, 8) + max_radius
                closest = sqrt(convert(load(state.closest_dist_sq, first + start, 8), np.float32))
                store(lines, (LIMITS, start), highest_score(closest, slacks, radii, screen.growth))
                floors = fma(radii * (16 / PRECISION / PRECISION), radii, slacks * (2 / PRECISION))
                store(lines, (FLOORS, start), floors)
        for lane in range(lanes):
            candidate = panel * PANEL + lane
            _keep_strips(screen, panels.radii[candidate], task, count, lines, lane, pool, candidate)


@inline
@tasks
def _bound_gains(
    task: int, thread: int, pool: Pool, accepted: Array, state: SeedDistances, gains: Array
) -> None:
    """The most that each candidate would save in a block, and how much of that rests on mere bounds.

    They go to a pair of columns of `gains`.
    """
    weights, closest_dist_sq = state.weights, state.closest_dist_sq
    for at in range(len(accepted)):
        candidate = np.uint32(accepted[at])
        kept = np.intp(pool.strips[task, candidate, KEPT])
        inexact = np.intp(pool.strips[task, candidate, INEXACT])
        max_gain = uncertain_gain = splat(0.0, 8)
        filled = 0
        while kept:
            first = task * BLOCK + 8 * lowest_bit(kept)
            strip_bit = kept & -kept
            entries = convert(absolute(load(pool.entries, (task, candidate, filled), 8)), np.float64)
            savings = maximum(load(closest_dist_sq, first, 8) - entries, 0) * load(weights, first, 8)
            max_gain += savings
            if inexact & strip_bit:
                uncertain_gain += savings
            kept ^= strip_bit
            filled += 8
        gains[task, 2 * at], gains[task, 2 * at + 1] = total(max_gain), total(uncertain_gain)


@inline
@tasks
def _exact_gain(
    task: int,
    thread: int,
    rows: Rows,
    centers: Centers,
    pool: Pool,
    candidate: int,
    commit: bool,
    state: SeedDistances,
    gains: Array,
    counters: Array,
) -> None:
    """What a candidate saves in a block, measured where it has mere bounds. `commit` makes it a seed."""
    weights, closest_dist_sq = state.weights, state.closest_dist_sq
    entries = pool.entries[task, candidate]
    kept = remaining = np.intp(pool.strips[task, candidate, KEPT])
    scored_gain, measured_gain = splat(0.0, 8), 0.0
    filled = 0
    while remaining:
        first = task * BLOCK + 8 * lowest_bit(remaining)
        remaining &= remaining - 1
        strip = convert(load(entries, filled, 8), np.float64)
        old = load(closest_dist_sq, first, 8)
        new = minimum(select(strip > 0, strip, np.inf), old)
        scored_gain = fma(old - new, load(weights, first, 8), scored_gain)
        if commit:
            store(closest_dist_sq, first, new)
        to_measure = bits(select(strip > 0, np.inf, absolute(strip)) < old)
        while to_measure:
            lane = lowest_bit(to_measure)
            to_measure &= to_measure - 1
            i = first + lane
            squared = distance(rows, i, centers, candidate)
            counters[thread, EXACT] += 1
            measured_gain += weights[i] * max(closest_dist_sq[i] - squared, 0.0)
            if commit:
                closest_dist_sq[i] = min(closest_dist_sq[i], squared)
            elif 1e-30 < squared < 1e30:
                entries[filled + lane] = squared
        filled += 8
    gains[task, 0] = total(scored_gain) + measured_gain
    if commit:
        for leaf in range(BLOCK // LEAF):
            if (kept >> (8 * leaf)) & 0xFF:  # the leaf's eight strips
                sum_leaf(state, task * (BLOCK // LEAF) + leaf)


@inline
def _column_total(parts: Array, column: int) -> float:
    result = 0.0
    for task in range(len(parts)):
        result += parts[task, column]
    return result


@kernel
def seed_from_pool(
    queue: Array,
    shared: bool,
    rows: Rows,
    centers: Centers,
    pool: Pool,
    state: SeedDistances,
    accepted: Array,
    gains: Array,
    totals: Array,
    counters: Array,
    cursor: int,
    seeds: Array,
) -> tuple[int, int, int]:
    """Choose seeds, each the best of len(accepted) candidates, from `cursor` on until the pool ends.

    Returns how many, the new cursor, and how many candidates have been accepted for the next seed.
    """
    blocks = len(gains)
    for step in range(len(seeds)):
        count = 0
        while count < len(accepted) and cursor < len(pool.rows):
            accepted[count] = cursor
            count += state.closest_dist_sq[pool.rows[cursor]] > pool.thresholds[cursor]
            cursor += 1
        if count < len(accepted):
            return step, cursor, count
        if count > 1:
            _bound_gains(queue, shared, 0, blocks, (pool, accepted, state, gains))
            for column in range(2 * count):
                totals[column] = _column_total(gains, column)
        # Go by the upper bounds, and make one exact only when the choice hangs on it.
        while True:
            best, runner_up_gain = 0, -1.0
            for at in range(1, count):
                is_better = totals[2 * at] > totals[2 * best]
                runner_up_gain = max(runner_up_gain, totals[2 * (best if is_better else at)])
                best = at if is_better else best
            certain_gain = totals[2 * best] - totals[2 * best + 1]
            commit = count == 1 or certain_gain >= runner_up_gain
            arguments = rows, centers, pool, accepted[best], commit, state, gains, counters
            _exact_gain(queue, shared, 0, blocks, arguments)
            if commit:
                break
            totals[2 * best], totals[2 * best + 1] = _column_total(gains, 0), 0
        seeds[step] = pool.rows[accepted[best]]
    return len(seeds), cursor, 0
