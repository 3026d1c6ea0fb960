"""Nearest centres through a screen, with bounds that carry over from one call to the next.

Each row keeps an upper bound on the distance to its own centre and, for each group of panels, a lower
bound on the distance to the group's other centres (Ding et al., Yinyang k-means). A row is scored against
only the groups that these cannot rule out, and gets exact distances only where the screen cannot decide.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, inline
from kentroid.kernels.rows import Centers, Rows, between, distance, fetch
from kentroid.kernels.screen import HUGE, Batch, Panels, Screen, at_least, at_most, highest_score, score
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import (
    bits,
    count_bits,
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

# Factors that outweigh the rounding of one float32 update of a bound.
UP, DOWN = np.float32(1 + 2.0**-21), np.float32(1 - 2.0**-21)
#: The positions of the set bits of each byte, in order.
POSITIONS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)


class Bounds(NamedTuple):
    upper: Array  # [block, slot]; NaN past the last row
    lower: Array  # [block, group, slot]
    group_of: Array  # by centre
    panels_per_group: int
    drifts: Array  # how far each centre has moved since the last call
    group_drifts: Array
    group_radii: Array
    #: [group, centre]: the distance from a centre to the nearest other one in a group. Empty if not worth it.
    apart: Array


class Scratch(NamedTuple):
    """Each array's first axis is the seat."""

    scores: Array  # [panel, slot, lane]
    least: Array  # [group, slot]: the least score, or NaN if the row was not scored
    slots: Array
    limits: Array
    rivals: Array  # by slot: how many centres may be the nearest
    favourites: Array  # by slot: the one of those with the lowest score
    nearest: Array  # by slot: the least exact distance so far
    pairs: Array  # (slot, lane among all panels) for each of those centres
    work: Array  # how many scores and exact distances were computed


@inline
def _append(slots: Array, count: int, start: int, mask: Any) -> int:
    """Add to a list those of eight slots that a comparison picks."""
    chosen = bits(mask)
    store(slots, count, load(POSITIONS, (chosen, 0), 8) + start)
    return count + count_bits(chosen)


@inline
def _age(bounds: Bounds, block: int, labels: Array, slots: Array, least: Array) -> int:
    """Loosen the bounds by the centres' drift. Returns how many rows now need a look."""
    upper, lower = bounds.upper[block], bounds.lower[block]
    for slot in range(np.uint64(len(labels))):
        upper[slot] = upper[slot] * UP + bounds.drifts[np.uint32(labels[slot])]
    for group in range(len(lower)):
        for start in range(0, len(upper), 8):
            own, aged = (
                load(upper, start, 8),
                fma(load(lower, (group, start), 8), DOWN, -bounds.group_drifts[group]),
            )
            if len(bounds.apart) and bits(aged <= own):
                apart = gather(bounds.apart[group], load_some(labels, start, 8, len(labels) - start))
                aged = maximum((apart - own) * DOWN, aged)
            store(lower, (group, start), aged)
            store(least, start, minimum(aged, load(least, start, 8)) if group else aged)
    count = 0
    for start in range(0, len(upper), 8):
        count = _append(slots, count, start, load(least, start, 8) <= load(upper, start, 8))
    if len(lower) > 1:  # such a row must be scored against its own centre too
        for at in range(np.uint64(count)):
            slot = np.uint32(slots[at])
            lower[np.uint32(bounds.group_of[np.uint32(labels[slot])]), slot] = -1
    return count


@inline
def _score_groups(
    screen: Screen, panels: Panels, bounds: Bounds, block: int, scores: Array, least: Array, slots: Array
) -> int:
    """Score rows against the groups that may hold their nearest centre, and tighten their upper bounds."""
    upper, lower, span = bounds.upper[block], bounds.lower[block], bounds.panels_per_group
    first, scored = block * len(upper), 0
    for group in range(len(lower)):
        count = 0
        for start in range(0, len(upper), 8):
            count = _append(slots, count, start, load(lower, (group, start), 8) <= load(upper, start, 8))
            store(least, (group, start), splat(np.float32(np.nan), 8))
        first_panel, end_panel = group * span, min(len(scores), (group + 1) * span)
        for panel in range(first_panel, end_panel):
            score(screen, panels, panel, Batch(first, slots, count, False), scores[panel])
            scored += count * PANEL
        for at in range(np.uint64(count)):
            slot, lowest = np.uint32(slots[at]), splat(HUGE, PANEL)
            for panel in range(first_panel, end_panel):
                lowest = minimum(load(scores, (panel, slot, 0), PANEL), lowest)
            least[group, slot] = smallest(lowest)
    for start in range(0, len(upper), 8):
        slacks, radii = load(screen.slacks, first + start, 8), load(screen.radii, first + start, 8)
        tightest = load(upper, start, 8)
        for group in range(len(lower)):
            some = load(least, (group, start), 8)
            if bits(some == some):
                tightest = minimum(
                    at_most(some, slacks, radii + bounds.group_radii[group], screen.growth), tightest
                )
        store(upper, start, tightest)
    return scored


@inline
def _find_rivals(screen: Screen, bounds: Bounds, block: int, scratch: Scratch, seat: int) -> int:
    """List the centres that may be a row's nearest, and renew its lower bounds without them."""
    scores, least, slots, limits = (
        scratch.scores[seat],
        scratch.least[seat],
        scratch.slots[seat],
        scratch.limits[seat],
    )
    rivals, pairs = scratch.rivals[seat], scratch.pairs[seat]
    upper, lower, span = bounds.upper[block], bounds.lower[block], bounds.panels_per_group
    first, found = block * len(upper), np.uint64(0)
    for start in range(0, len(upper), 8):
        store(rivals, start, splat(np.int32(0), 8))
    for group in range(len(lower)):
        count = 0
        for start in range(0, len(upper), 8):
            radii = load(screen.radii, first + start, 8) + bounds.group_radii[group]
            highest = highest_score(
                load(upper, start, 8), load(screen.slacks, first + start, 8), radii, screen.growth
            )
            store(limits, start, highest)
            count = _append(slots, count, start, load(least, (group, start), 8) <= highest)
        first_panel, end_panel = group * span, min(len(scores), (group + 1) * span)
        for at in range(np.uint64(count)):
            slot, lowest = np.uint32(slots[at]), splat(HUGE, PANEL)
            for start_panel in range(first_panel, end_panel, 64 // PANEL):
                close = 0  # one mask for several panels makes the loop over it predictable
                for panel in range(start_panel, min(end_panel, start_panel + 64 // PANEL)):
                    some = minimum(load(scores, (panel, slot, 0), PANEL), HUGE)
                    within = some <= limits[slot]
                    lowest = minimum(select(within, HUGE, some), lowest)
                    close |= bits(within) << (panel - start_panel) * PANEL
                while close:
                    place = start_panel * PANEL + lowest_bit(close)
                    close &= close - 1
                    if place < len(bounds.drifts):
                        pairs[found, 0], pairs[found, 1] = slot, place
                        found += np.uint64(1)
                        rivals[slot] += 1
            least[group, slot] = smallest(lowest)
        for start in range(0, len(upper), 8):
            some = load(least, (group, start), 8)
            if bits(some == some):
                radii = load(screen.radii, first + start, 8) + bounds.group_radii[group]
                fresh = at_least(some, load(screen.slacks, first + start, 8), radii, screen.growth)
                store(
                    lower,
                    (group, start),
                    minimum(fresh, select(some == some, HUGE, load(lower, (group, start), 8))),
                )
    return np.intp(found)


@inline
def _shortlist(panels: Panels, labels: Array, scratch: Scratch, seat: int, found: int) -> int:
    """Label each row with its rival of lowest score, and keep the pairs of the rows that have several."""
    scores, rivals, nearest, pairs = (
        scratch.scores[seat],
        scratch.rivals[seat],
        scratch.nearest[seat],
        scratch.pairs[seat],
    )
    lowest, contested = scratch.limits[seat], np.uint64(0)
    for at in range(np.uint64(found)):
        slot, place = np.uint32(pairs[at, 0]), np.uint32(pairs[at, 1])
        labels[slot], nearest[slot], lowest[slot] = panels.order[place], -1.0, np.inf
        pairs[contested, 0], pairs[contested, 1] = slot, place
        contested += np.uint64(rivals[slot] > 1)
    for at in range(contested):
        slot, place = np.uint32(pairs[at, 0]), np.uint32(pairs[at, 1])
        score = scores[place // PANEL, slot, place % PANEL]
        labels[slot] = panels.order[place] if score < lowest[slot] else labels[slot]
        lowest[slot] = score if score < lowest[slot] else lowest[slot]
    return np.intp(contested)


@inline
def _decide(
    rows: Rows,
    centers: Centers,
    ranks: Array,
    screen: Screen,
    panels: Panels,
    bounds: Bounds,
    block: int,
    labels: Array,
    scratch: Scratch,
    seat: int,
    contested: int,
) -> int:
    """Measure each contested row's favourite exactly, then the rivals that may beat it. Returns how many."""
    scores, nearest, pairs, favourites = (
        scratch.scores[seat],
        scratch.nearest[seat],
        scratch.pairs[seat],
        scratch.favourites[seat],
    )
    upper, lower = bounds.upper[block], bounds.lower[block]
    first, measured = block * len(upper), 0
    for at in range(contested):
        slot, place = np.uint32(pairs[at, 0]), np.uint32(pairs[at, 1])
        i, j = np.uint64(first + slot), panels.order[place]
        if nearest[slot] < 0:
            fetch(rows, first + pairs[min(at + 6, contested - 1), 0])
            favourites[slot], nearest[slot] = (
                labels[slot],
                distance(rows, first + slot, centers, labels[slot]),
            )
            upper[slot] = np.sqrt(nearest[slot]) * UP + 1e-30
            measured += 1
        if j == favourites[slot]:
            continue
        score = splat(scores[place // PANEL, slot, place % PANEL], 1)
        bound = smallest(
            at_least(score, screen.slacks[i], screen.radii[i] + panels.radii[place], screen.growth)
        )
        if not bound > upper[slot]:
            squared, holder, held = distance(rows, first + slot, centers, j), labels[slot], nearest[slot]
            measured += 1
            if squared < held or (squared == held and ranks[j] < ranks[holder]):
                labels[slot], nearest[slot], upper[slot] = j, squared, np.sqrt(squared) * UP + 1e-30
                j, squared = holder, held
            bound = np.float32(np.sqrt(squared) * DOWN - 1e-30)
        group = bounds.group_of[j]
        lower[group, slot] = min(lower[group, slot], bound)
    return measured


@parallel
def assign_bounded(
    block: int,
    seat: int,
    rows: Rows,
    centers: Centers,
    ranks: Array,
    screen: Screen,
    panels: Panels,
    bounds: Bounds,
    scratch: Scratch,
    all_labels: Array,
) -> None:
    """Bring a block's labels up to date. An exact tie goes to the centre of lowest rank."""
    size = bounds.upper.shape[1]
    labels, slots = all_labels[block * size : (block + 1) * size], scratch.slots[seat]
    if _age(bounds, block, labels, slots, scratch.limits[seat]):
        scored = _score_groups(
            screen, panels, bounds, block, scratch.scores[seat], scratch.least[seat], slots
        )
        found = _find_rivals(screen, bounds, block, scratch, seat)
        contested = _shortlist(panels, labels, scratch, seat, found)
        scratch.work[seat, 0] += scored
        scratch.work[seat, 1] += _decide(
            rows, centers, ranks, screen, panels, bounds, block, labels, scratch, seat, contested
        )


@parallel
def prepare_group(
    group: int, seat: int, centers: Array, shifts: Array, panels: Panels, bounds: Bounds
) -> None:
    """Fill in a group's share of the bounds' tables, given each centre's squared shift."""
    width = bounds.panels_per_group * PANEL
    members = panels.order[group * width : min(len(centers), (group + 1) * width)]
    farthest = widest = 0.0
    for at in range(len(members)):
        j = members[at]
        bounds.drifts[j] = np.sqrt(shifts[j]) * UP + 1e-30
        farthest, widest = max(farthest, bounds.drifts[j]), max(widest, panels.radii[group * width + at])
    bounds.group_drifts[group], bounds.group_radii[group] = farthest, widest
    for j in range(len(centers) if len(bounds.apart) else 0):
        least = np.float64(HUGE)
        for other in members:
            if other != j:
                least = min(least, between(centers, j, centers, other))
        bounds.apart[group, j] = np.sqrt(least) * DOWN - 1e-30
