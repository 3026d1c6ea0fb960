"""Nearest centres through a screen, with bounds that carry over from one call to the next.

Each row keeps an upper bound on the distance to its own centre and, for each group of panels, a lower
bound on the distance to the group's other centres (Ding et al., Yinyang k-means). A row is scored against
only the groups that these cannot rule out, and gets exact distances only where the screen cannot decide.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT, SCREENED
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import (
    bits,
    fma,
    gather,
    load,
    load_some,
    lowest_bit,
    maximum,
    minimum,
    select,
    smallest,
    splat,
    store,
)
from kentroid.kernels.rows import Centers, Rows, distance, rough_distance, squared_distance
from kentroid.kernels.screen import (
    HUGE,
    ROUND_DOWN,
    ROUND_UP,
    ROUNDOFF,
    TINY,
    UNDERFLOW_MARGIN,
    Panels,
    RowSelection,
    Screen,
    highest_score,
    lower_bound,
    score,
    upper_bound,
)
from kentroid.kernels.slots import append


class CenterGroups(NamedTuple):
    panels_per_group: int
    # For each centre: its position among the lanes of all panels, its group, its drift since the last call,
    # and its radius in the screen.
    positions: Array
    of_center: Array
    center_drifts: Array
    center_radii: Array
    # For each group: the largest drift and the largest radius.
    drifts: Array
    radii: Array
    #: [group, centre]: the distance from a centre to the group's nearest other one, for Elkan's test.
    #: Empty if not worth it.
    center_gaps: Array


class YinyangBounds(NamedTuple):
    upper: Array  # [block, slot]; NaN past the last row
    lower: Array  # [block, group, slot]


class YinyangScratch(NamedTuple):
    """One thread's space for a block. As passed to the kernel, each array has a first axis for the thread."""

    scores: Array  # [panel, slot, lane]
    group_minima: Array  # [group, slot]: the least score, or NaN if the row was not scored
    active: Array  # the slots of the rows whose bounds overlap
    #: (slot, position) for each centre that may be a row's nearest: its candidates.
    candidates: Array
    candidate_counts: Array  # by slot
    best_dist_sq: Array  # by slot: the least squared distance so far, or -1 until one is measured
    # A number for each slot. No step reads what an earlier one left here.
    temp_ints: Array
    temp_floats: Array


class BlockState(NamedTuple):
    first_row: int
    labels: Array
    upper: Array
    lower: Array


@inline
def _loosen_bounds(groups: CenterGroups, block: BlockState, scratch: YinyangScratch) -> int:
    """Allow for the centres' drift. Lists the rows whose bounds now overlap, and returns how many."""
    _, labels, upper, lower = block
    active, min_lower = scratch.active, scratch.temp_floats
    for start in range(0, len(labels), 8):
        drifts = gather(groups.center_drifts, load_some(labels, start, 8, len(labels) - start))
        store(upper, start, fma(load(upper, start, 8), ROUND_UP, drifts))
    for group in range(len(lower)):
        drift = groups.drifts[group]
        for start in range(0, len(upper), 8):
            uppers = load(upper, start, 8)
            lowers = fma(load(lower, (group, start), 8), ROUND_DOWN, -drift)
            if len(groups.center_gaps) and bits(lowers <= uppers):
                gaps = gather(groups.center_gaps[group], load_some(labels, start, 8, len(labels) - start))
                lowers = maximum((gaps - uppers) * ROUND_DOWN, lowers)
            store(lower, (group, start), lowers)
            store(min_lower, start, minimum(lowers, load(min_lower, start, 8)) if group else lowers)
    n_active = 0
    for start in range(0, len(upper), 8):
        overlapping = bits(load(min_lower, start, 8) <= load(upper, start, 8))
        n_active = append(active, n_active, start, overlapping)
    if len(lower) > 1:  # an active row needs the group of its own centre scored too
        for at in range(np.uint64(n_active)):
            slot = np.uint32(active[at])
            lower[np.uint32(groups.of_center[np.uint32(labels[slot])]), slot] = -1
    return n_active


@inline
def _score_groups(
    screen: Screen, panels: Panels, groups: CenterGroups, block: BlockState, scratch: YinyangScratch
) -> int:
    """Score rows against the groups that may hold their nearest centre. Returns the number of scores.

    The `group_minima` leave out a row's own centre.
    """
    first_row, labels, upper, lower = block
    scores, group_minima, slots = scratch.scores, scratch.group_minima, scratch.temp_ints
    n_scores = 0
    for group in range(len(lower)):
        count = 0
        for start in range(0, len(upper), 8):
            count = append(slots, count, start, bits(load(lower, (group, start), 8) <= load(upper, start, 8)))
            store(group_minima, (group, start), splat(np.float32(np.nan), 8))
        first_panel = group * groups.panels_per_group
        end_panel = min(len(scores), first_panel + groups.panels_per_group)
        for panel in range(first_panel, end_panel):
            score(screen, panels, panel, RowSelection(first_row, slots, count, False), scores[panel])
            n_scores += count * PANEL
        for at in range(np.uint64(count)):
            slot = np.uint32(slots[at])
            lowest = splat(HUGE, PANEL)
            for panel in range(first_panel, end_panel):
                with_panel = minimum(load(scores, (panel, slot, 0), PANEL), lowest)
                is_own = load(panels.order, panel * PANEL, PANEL) == labels[slot]
                lowest = select(is_own, lowest, with_panel)
            group_minima[np.uint64(group), slot] = smallest(lowest)
    return n_scores


@inline
def _tighten_upper_bounds(
    screen: Screen, groups: CenterGroups, block: BlockState, scratch: YinyangScratch, n_active: int
) -> None:
    """Only where another centre comes close does a row's own rejoin the `group_minima`."""
    first_row, labels, upper, lower = block
    scores, group_minima, active = scratch.scores, scratch.group_minima, scratch.active
    own_scores, close_slots = scratch.temp_floats, scratch.temp_ints
    for start in range(0, len(upper), 8):
        store(own_scores, start, splat(HUGE, 8))
    for at in range(np.uint64(n_active)):
        slot = np.uint32(active[at])
        position = np.intp(groups.positions[np.uint32(labels[slot])])
        store(own_scores, slot, minimum(load(scores, (position // PANEL, slot, position % PANEL), 1), HUGE))
    n_close = 0
    for start in range(0, len(labels), 8):
        slacks = load(screen.slacks, first_row + start, 8)
        row_radii = load(screen.radii, first_row + start, 8)
        uppers = load(upper, start, 8)
        own_radii = gather(groups.center_radii, load_some(labels, start, 8, len(labels) - start))
        to_own = upper_bound(load(own_scores, start, 8), slacks, row_radii + own_radii, screen.growth)
        uppers = minimum(to_own, uppers)
        close = 0
        for group in range(len(lower)):
            minima = load(group_minima, (group, start), 8)
            radii = row_radii + groups.radii[group]
            close_to_group = bits(minima <= highest_score(uppers, slacks, radii, screen.growth))
            if close_to_group:
                close |= close_to_group
                uppers = minimum(upper_bound(minima, slacks, radii, screen.growth), uppers)
        store(upper, start, uppers)
        n_close = append(close_slots, n_close, start, close)
    for at in range(np.uint64(n_close)):
        slot = np.uint32(close_slots[at])
        own_group = np.uint32(groups.of_center[np.uint32(labels[slot])])
        group_minima[own_group, slot] = min(group_minima[own_group, slot], own_scores[slot])


@inline
def _find_candidates(screen: Screen, groups: CenterGroups, block: BlockState, scratch: YinyangScratch) -> int:
    """List the rows' candidates, and renew the lower bounds without them. Returns how many."""
    first_row, _, upper, lower = block
    scores, group_minima = scratch.scores, scratch.group_minima
    candidates, candidate_counts = scratch.candidates, scratch.candidate_counts
    slots, score_limits = scratch.temp_ints, scratch.temp_floats
    n_candidates = np.uint64(0)
    for start in range(0, len(upper), 8):
        store(candidate_counts, start, splat(np.int32(0), 8))
    for group in range(len(lower)):
        group_radius = groups.radii[group]
        count = 0
        for start in range(0, len(upper), 8):
            slacks = load(screen.slacks, first_row + start, 8)
            radii = load(screen.radii, first_row + start, 8) + group_radius
            limits = highest_score(load(upper, start, 8), slacks, radii, screen.growth)
            store(score_limits, start, limits)
            count = append(slots, count, start, bits(load(group_minima, (group, start), 8) <= limits))
        first_panel = group * groups.panels_per_group
        end_panel = min(len(scores), first_panel + groups.panels_per_group)
        for at in range(np.uint64(count)):
            slot = np.uint32(slots[at])
            lowest_other = splat(HUGE, PANEL)
            for start_panel in range(first_panel, end_panel, 64 // PANEL):
                close = 0  # one mask for several panels makes the loop over it predictable
                for panel in range(start_panel, min(end_panel, start_panel + 64 // PANEL)):
                    panel_scores = minimum(load(scores, (panel, slot, 0), PANEL), HUGE)
                    within = panel_scores <= score_limits[slot]
                    lowest_other = minimum(select(within, HUGE, panel_scores), lowest_other)
                    close |= bits(within) << ((panel - start_panel) * PANEL)
                while close:
                    position = start_panel * PANEL + lowest_bit(close)
                    close &= close - 1
                    if position < len(groups.of_center):
                        candidates[n_candidates, 0], candidates[n_candidates, 1] = slot, position
                        n_candidates += np.uint64(1)
                        candidate_counts[slot] += 1
            group_minima[np.uint64(group), slot] = smallest(lowest_other)
        for start in range(0, len(upper), 8):
            minima = load(group_minima, (group, start), 8)
            was_scored = minima == minima  # not NaN
            if bits(was_scored):
                slacks = load(screen.slacks, first_row + start, 8)
                radii = load(screen.radii, first_row + start, 8) + group_radius
                kept = select(was_scored, HUGE, load(lower, (group, start), 8))
                store(lower, (group, start), minimum(lower_bound(minima, slacks, radii, screen.growth), kept))
    return np.intp(n_candidates)


@inline
def _label_by_score(panels: Panels, labels: Array, scratch: YinyangScratch, n_candidates: int) -> int:
    """Label each row with its candidate of lowest score.

    Keeps only the candidates of the rows that have several, and returns how many those are.
    """
    scores, candidates, candidate_counts = scratch.scores, scratch.candidates, scratch.candidate_counts
    best_dist_sq, best_scores = scratch.best_dist_sq, scratch.temp_floats
    n_kept = np.uint64(0)
    for at in range(np.uint64(n_candidates)):
        slot, position = np.uint32(candidates[at, 0]), np.uint32(candidates[at, 1])
        labels[slot] = panels.order[position]
        best_dist_sq[slot] = -1.0
        best_scores[slot] = np.inf
        # Always writing, and only then counting, spares a branch that cannot be predicted.
        candidates[n_kept, 0], candidates[n_kept, 1] = slot, position
        n_kept += np.uint64(candidate_counts[slot] > 1)
    for at in range(n_kept):
        slot, position = np.uint32(candidates[at, 0]), np.uint32(candidates[at, 1])
        new = smallest(load(scores, (position // PANEL, slot, position % PANEL), 1))
        best = best_scores[slot]
        label, least = (panels.order[position], new) if new < best else (labels[slot], best)
        labels[slot], best_scores[slot] = label, least
    return np.intp(n_kept)


@inline
def _label_by_distance(
    rows: Rows,
    centers: Centers,
    ranks: Array,
    screen: Screen,
    panels: Panels,
    groups: CenterGroups,
    block: BlockState,
    scratch: YinyangScratch,
    n_candidates: int,
) -> int:
    """Measure each row's candidate of lowest score, then those that may beat it. Returns how many.

    Each candidate that loses tightens its group's lower bound. One loop serves both kinds of measurement, so
    that the distances are compiled once.
    """
    first_row, labels, upper, lower = block
    scores, candidates = scratch.scores, scratch.candidates
    best_dist_sq, measured_first = scratch.best_dist_sq, scratch.temp_ints
    error = (centers.values.shape[1] // 32 + 16) * ROUNDOFF  # of a rough distance, relative
    at = n_measured = 0
    while at < n_candidates:
        slot, position = np.uint32(candidates[at, 0]), np.uint32(candidates[at, 1])
        best, best_sq = labels[slot], best_dist_sq[slot]
        if best_sq < 0:  # this candidate waits until the one of lowest score is measured
            j = best
            measured_first[slot] = j
            bound = np.float32(0)
        else:
            at += 1
            j = panels.order[position]
            if j == measured_first[slot]:
                continue
            i = np.uint64(first_row + slot)
            its_score = load(scores, (position // PANEL, slot, position % PANEL), 1)
            radius = screen.radii[i] + panels.radii[position]
            bound = smallest(lower_bound(its_score, screen.slacks[i], radius, screen.growth))
        if not bound > upper[slot]:
            upcoming = first_row + candidates[min(at + 4, n_candidates - 1), 0]
            dist_sq = rough_distance(rows, first_row + slot, centers, j, upcoming)
            n_measured += 1
            if best_sq >= 0 and not abs(dist_sq - best_sq) > error * (dist_sq + best_sq) + 2 * TINY:
                dist_sq = distance(rows, first_row + slot, centers, j)
                best_sq = distance(rows, first_row + slot, centers, best)
            if best_sq < 0 or dist_sq < best_sq or (dist_sq == best_sq and ranks[j] < ranks[best]):
                labels[slot], best_dist_sq[slot] = j, dist_sq
                upper[slot] = np.sqrt(dist_sq + TINY) * (1 + error)
                j, dist_sq = best, best_sq  # from here on, j is the one that lost
            if best_sq < 0:
                continue
            bound = np.float32(np.sqrt(max(min(dist_sq, HUGE) - TINY, 0)) * (1 - error))
        group = np.uint32(groups.of_center[np.uint32(j)])
        lower[group, slot] = min(lower[group, slot], bound)
    return n_measured


@parallel
def assign_bounded(
    task: int,
    thread: int,
    rows: Rows,
    centers: Centers,
    ranks: Array,
    screen: Screen,
    panels: Panels,
    groups: CenterGroups,
    bounds: YinyangBounds,
    all_scratch: YinyangScratch,
    labels: Array,
    counters: Array,
) -> None:
    """Bring a block's labels up to date. An exact tie goes to the centre of lowest rank."""
    size = bounds.upper.shape[1]
    first_row = task * size
    block = BlockState(
        first_row, labels[first_row : first_row + size], bounds.upper[task], bounds.lower[task]
    )
    scratch = YinyangScratch(
        all_scratch.scores[thread],
        all_scratch.group_minima[thread],
        all_scratch.active[thread],
        all_scratch.candidates[thread],
        all_scratch.candidate_counts[thread],
        all_scratch.best_dist_sq[thread],
        all_scratch.temp_ints[thread],
        all_scratch.temp_floats[thread],
    )
    n_active = _loosen_bounds(groups, block, scratch)
    if n_active:
        counters[thread, SCREENED] += _score_groups(screen, panels, groups, block, scratch)
        _tighten_upper_bounds(screen, groups, block, scratch, n_active)
        n_candidates = _find_candidates(screen, groups, block, scratch)
        n_undecided = _label_by_score(panels, block.labels, scratch, n_candidates)
        counters[thread, EXACT] += _label_by_distance(
            rows, centers, ranks, screen, panels, groups, block, scratch, n_undecided
        )


@parallel
def prepare_group(
    group: int, thread: int, centers: Array, shifts: Array, panels: Panels, groups: CenterGroups
) -> None:
    """Fill in a group's entries, given each centre's squared shift."""
    first = group * groups.panels_per_group * PANEL
    end = min(len(centers), first + groups.panels_per_group * PANEL)
    max_drift = max_radius = 0.0
    for position in range(first, end):
        center, radius = panels.order[position], panels.radii[position]
        drift = np.sqrt(shifts[center]) * ROUND_UP + UNDERFLOW_MARGIN
        groups.center_drifts[center] = drift
        groups.center_radii[center] = radius
        max_drift = max(max_drift, drift)
        max_radius = max(max_radius, np.float64(radius))
    groups.drifts[group], groups.radii[group] = max_drift, max_radius
    if len(groups.center_gaps):
        for j in range(len(centers)):
            least = np.float64(HUGE)
            for position in range(first, end):
                if panels.order[position] != j:
                    least = min(least, squared_distance(centers, j, centers, np.intp(panels.order[position])))
            groups.center_gaps[group, j] = np.sqrt(least) * ROUND_DOWN - UNDERFLOW_MARGIN
