"""Nearest centres through a screen, with bounds that carry over from one call to the next.

Each row keeps an upper bound on the distance to its own centre and, for each group of panels, a lower
bound on the distance to the group's other centres (Ding et al., Yinyang k-means). A row is scored against
only the groups that these cannot rule out, and gets exact distances only where the screen cannot decide.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array, inline
from kentroid.kernels.rows import Centers, Rows, between, distance, estimate
from kentroid.kernels.screen import (
    DOWN,
    HUGE,
    SLIVER,
    TINY,
    UNIT,
    UP,
    Batch,
    Panels,
    Screen,
    at_least,
    at_most,
    highest_score,
    score,
)
from kentroid.kernels.slots import append
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import (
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


class Groups(NamedTuple):
    #: Panels in each group.
    span: int
    # For each centre: its lane among all panels, its group, its drift since the last call, and its radius.
    places: Array
    of_center: Array
    center_drifts: Array
    center_radii: Array
    # For each group: the largest drift and the largest radius.
    drifts: Array
    radii: Array
    #: [group, centre]: the distance from a centre to the group's nearest other one. Empty if not worth it.
    apart: Array


class Bounds(NamedTuple):
    upper: Array  # [block, slot]; NaN past the last row
    lower: Array  # [block, group, slot]


class Scratch(NamedTuple):
    """Each array has a first axis for the seat, which a `Block` drops."""

    scores: Array  # [panel, slot, lane]
    least: Array  # [group, slot]: the least score, or NaN if the row was not scored
    active: Array  # the rows that need a look
    slots: Array  # another list of rows
    limits: Array
    rivals: Array  # by slot: how many centres may be the nearest
    nearest: Array  # by slot: the least distance measured so far
    pairs: Array  # (slot, lane among all panels) for each of those centres


class Block(NamedTuple):
    first: int
    labels: Array
    upper: Array
    lower: Array


@inline
def _age(groups: Groups, block: Block, scratch: Scratch) -> int:
    """Loosen the bounds by the centres' drift. Lists the rows that now need a look, and returns how many."""
    _, labels, upper, lower = block
    slots, least = scratch.active, scratch.limits
    for start in range(0, len(labels), 8):
        drifts = gather(groups.center_drifts, load_some(labels, start, 8, len(labels) - start))
        store(upper, start, fma(load(upper, start, 8), UP, drifts))
    for group in range(len(lower)):
        drift = groups.drifts[group]
        for start in range(0, len(upper), 8):
            own, aged = load(upper, start, 8), fma(load(lower, (group, start), 8), DOWN, -drift)
            if len(groups.apart) and bits(aged <= own):
                apart = gather(groups.apart[group], load_some(labels, start, 8, len(labels) - start))
                aged = maximum((apart - own) * DOWN, aged)
            store(lower, (group, start), aged)
            store(least, start, minimum(aged, load(least, start, 8)) if group else aged)
    count = 0
    for start in range(0, len(upper), 8):
        count = append(slots, count, start, bits(load(least, start, 8) <= load(upper, start, 8)))
    for at in range(np.uint64(count if len(lower) > 1 else 0)):  # such a row needs its own centre scored too
        active = np.uint32(slots[at])
        lower[np.uint32(groups.of_center[np.uint32(labels[active])]), active] = -1
    return count


@inline
def _score_groups(screen: Screen, panels: Panels, groups: Groups, block: Block, scratch: Scratch) -> int:
    """Score rows against the groups that may hold their nearest centre. `least` leaves out a row's own."""
    first, labels, upper, lower = block
    scores, least, slots, scored = scratch.scores, scratch.least, scratch.slots, 0
    for group in range(len(lower)):
        count = 0
        for start in range(0, len(upper), 8):
            count = append(slots, count, start, bits(load(lower, (group, start), 8) <= load(upper, start, 8)))
            store(least, (group, start), splat(np.float32(np.nan), 8))
        first_panel, end_panel = group * groups.span, min(len(scores), (group + 1) * groups.span)
        for panel in range(first_panel, end_panel):
            score(screen, panels, panel, Batch(first, slots, count, False), scores[panel])
            scored += count * PANEL
        for at in range(np.uint64(count)):
            slot, lowest = np.uint32(slots[at]), splat(HUGE, PANEL)
            for panel in range(first_panel, end_panel):
                others = minimum(load(scores, (panel, slot, 0), PANEL), lowest)
                lowest = select(load(panels.order, panel * PANEL, PANEL) == labels[slot], lowest, others)
            least[np.uint64(group), slot] = smallest(lowest)
    return scored


@inline
def _tighten(screen: Screen, groups: Groups, block: Block, scratch: Scratch, active: int) -> None:
    """Renew the upper bounds. Only where another centre comes close does a row's own rejoin `least`."""
    first, labels, upper, lower = block
    scores, least, listed, slots, own, _, _, _ = scratch
    for start in range(0, len(upper), 8):
        store(own, start, splat(HUGE, 8))
    for at in range(np.uint64(active)):
        slot = np.uint32(listed[at])
        place = np.intp(groups.places[np.uint32(labels[slot])])
        store(own, slot, minimum(load(scores, (place // PANEL, slot, place % PANEL), 1), HUGE))
    count = 0
    for start in range(0, len(labels), 8):
        slacks, radii = load(screen.slacks, first + start, 8), load(screen.radii, first + start, 8)
        tightest = load(upper, start, 8)
        own_radii = gather(groups.center_radii, load_some(labels, start, 8, len(labels) - start))
        tightest = minimum(at_most(load(own, start, 8), slacks, radii + own_radii, screen.growth), tightest)
        close = 0
        for group in range(len(lower)):
            some, both = load(least, (group, start), 8), radii + groups.radii[group]
            near = bits(some <= highest_score(tightest, slacks, both, screen.growth))
            if near:
                close |= near
                tightest = minimum(at_most(some, slacks, both, screen.growth), tightest)
        store(upper, start, tightest)
        count = append(slots, count, start, close)
    for at in range(np.uint64(count)):
        slot = np.uint32(slots[at])
        home = np.uint32(groups.of_center[np.uint32(labels[slot])])
        least[home, slot] = min(least[home, slot], own[slot])


@inline
def _find_rivals(screen: Screen, groups: Groups, block: Block, scratch: Scratch) -> int:
    """List the centres that may be a row's nearest, and renew its lower bounds without them."""
    first, _, upper, lower = block
    scores, least, _, slots, limits, rivals, _, pairs = scratch
    found = np.uint64(0)
    for start in range(0, len(upper), 8):
        store(rivals, start, splat(np.int32(0), 8))
    for group in range(len(lower)):
        count, radius = 0, groups.radii[group]
        for start in range(0, len(upper), 8):
            slacks, radii = load(screen.slacks, first + start, 8), load(screen.radii, first + start, 8)
            highest = highest_score(load(upper, start, 8), slacks, radii + radius, screen.growth)
            store(limits, start, highest)
            count = append(slots, count, start, bits(load(least, (group, start), 8) <= highest))
        first_panel, end_panel = group * groups.span, min(len(scores), (group + 1) * groups.span)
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
                    if place < len(groups.of_center):
                        pairs[found, 0], pairs[found, 1] = slot, place
                        found += np.uint64(1)
                        rivals[slot] += 1
            least[np.uint64(group), slot] = smallest(lowest)
        for start in range(0, len(upper), 8):
            rest = load(least, (group, start), 8)
            if bits(rest == rest):
                slacks, radii = load(screen.slacks, first + start, 8), load(screen.radii, first + start, 8)
                kept = select(rest == rest, HUGE, load(lower, (group, start), 8))
                store(
                    lower,
                    (group, start),
                    minimum(at_least(rest, slacks, radii + radius, screen.growth), kept),
                )
    return np.intp(found)


@inline
def _shortlist(panels: Panels, labels: Array, scratch: Scratch, found: int) -> int:
    """Label each row with its rival of lowest score, and keep the pairs of the rows that have several."""
    scores, _, _, _, lowest, rivals, nearest, pairs = scratch
    contested = np.uint64(0)
    for at in range(np.uint64(found)):
        slot, place = np.uint32(pairs[at, 0]), np.uint32(pairs[at, 1])
        labels[slot], nearest[slot], lowest[slot] = panels.order[place], -1.0, np.inf
        pairs[contested, 0], pairs[contested, 1] = slot, place
        contested += np.uint64(rivals[slot] > 1)
    for at in range(contested):
        slot, place = np.uint32(pairs[at, 0]), np.uint32(pairs[at, 1])
        score, held = smallest(load(scores, (place // PANEL, slot, place % PANEL), 1)), lowest[slot]
        labels[slot], lowest[slot] = (panels.order[place], score) if score < held else (labels[slot], held)
    return np.intp(contested)


@inline
def _decide(
    rows: Rows,
    centers: Centers,
    ranks: Array,
    screen: Screen,
    panels: Panels,
    groups: Groups,
    block: Block,
    scratch: Scratch,
    contested: int,
) -> int:
    """Measure each contested row's favourite, then the rivals that may beat it. Returns how many."""
    first, labels, upper, lower = block
    scores, _, _, favourites, _, _, nearest, pairs = scratch
    at, measured, error = 0, 0, (centers.values.shape[1] // 32 + 16) * UNIT
    while at < contested:
        slot, place = np.uint32(pairs[at, 0]), np.uint32(pairs[at, 1])
        i, holder, held = np.uint64(first + slot), labels[slot], nearest[slot]
        if held < 0:  # the row's first pair waits until its favourite is measured
            j, bound = holder, np.float32(0)
            favourites[slot] = j
        else:
            at, j = at + 1, panels.order[place]
            if j == favourites[slot]:
                continue
            score = load(scores, (place // PANEL, slot, place % PANEL), 1)
            bound = smallest(
                at_least(score, screen.slacks[i], screen.radii[i] + panels.radii[place], screen.growth)
            )
        if not bound > upper[slot]:
            upcoming = first + pairs[min(at + 4, contested - 1), 0]
            squared, measured = estimate(rows, first + slot, centers, j, upcoming), measured + 1
            if held >= 0 and not abs(squared - held) > error * (squared + held) + 2 * TINY:
                squared = distance(rows, first + slot, centers, j)
                held = distance(rows, first + slot, centers, holder)
            if held < 0 or squared < held or (squared == held and ranks[j] < ranks[holder]):
                labels[slot], nearest[slot], upper[slot] = j, squared, np.sqrt(squared + TINY) * (1 + error)
                j, squared = holder, held
            if held < 0:
                continue
            bound = np.float32(np.sqrt(max(min(squared, HUGE) - TINY, 0)) * (1 - error))
        group = np.uint32(groups.of_center[np.uint32(j)])
        lower[group, slot] = min(lower[group, slot], bound)
    return measured


@parallel
def assign_bounded(
    task: int,
    seat: int,
    rows: Rows,
    centers: Centers,
    ranks: Array,
    screen: Screen,
    panels: Panels,
    groups: Groups,
    bounds: Bounds,
    seats: Scratch,
    labels: Array,
    work: Array,
) -> None:
    """Bring a block's labels up to date. An exact tie goes to the centre of lowest rank."""
    size = bounds.upper.shape[1]
    block = Block(
        task * size, labels[task * size : (task + 1) * size], bounds.upper[task], bounds.lower[task]
    )
    scores, least, active, slots, limits, rivals, nearest, pairs = seats
    scratch = Scratch(
        scores[seat],
        least[seat],
        active[seat],
        slots[seat],
        limits[seat],
        rivals[seat],
        nearest[seat],
        pairs[seat],
    )
    count = _age(groups, block, scratch)
    if count:
        work[seat, 0] += _score_groups(screen, panels, groups, block, scratch)
        _tighten(screen, groups, block, scratch, count)
        contested = _shortlist(panels, block.labels, scratch, _find_rivals(screen, groups, block, scratch))
        work[seat, 1] += _decide(rows, centers, ranks, screen, panels, groups, block, scratch, contested)


@parallel
def prepare_group(
    group: int, seat: int, centers: Array, shifts: Array, panels: Panels, groups: Groups
) -> None:
    """Fill in a group's entries, given each centre's squared shift."""
    first, end = group * groups.span * PANEL, min(len(centers), (group + 1) * groups.span * PANEL)
    farthest = widest = 0.0
    for place in range(first, end):
        drift = np.sqrt(shifts[panels.order[place]]) * UP + SLIVER
        groups.center_drifts[panels.order[place]] = drift
        groups.center_radii[panels.order[place]] = panels.radii[place]
        farthest, widest = max(farthest, drift), max(widest, np.float64(panels.radii[place]))
    groups.drifts[group], groups.radii[group] = farthest, widest
    for j in range(len(centers) if len(groups.apart) else 0):
        least = np.float64(HUGE)
        for place in range(first, end):
            if panels.order[place] != j:
                least = min(least, between(centers, j, centers, np.intp(panels.order[place])))
        groups.apart[group, j] = np.sqrt(least) * DOWN - SLIVER
