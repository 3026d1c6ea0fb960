"""The nearest rows to each query, among the lists (clusters) that it probes.

Each query keeps its best rows in a heap with the worst on top. Only exact distances enter it, and a tie goes
to the lower row, so the answer does not depend on the order of the search.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.encode import encode_row
from kentroid.kernels.heap import push_if_better, sort_heap
from kentroid.kernels.jit import Array, inline
from kentroid.kernels.rows import Centers, Rows, between, distance, fetch
from kentroid.kernels.screen import HUGE, Batch, Panels, Screen, highest_score, score
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import bits, load, lowest_bit, minimum

#: Far more than the relative error of a distance to a centre.
MARGIN = 1e-9


class Lists(NamedTuple):
    #: List j is members[starts[j]:starts[j + 1]]. It ends in as many -1s as fill its last panel.
    members: Array
    starts: Array
    #: From each centre to its farthest member.
    reaches: Array


class Probes(NamedTuple):
    """For each query: its distance to every centre, the nearest of those, and the farthest to be probed."""

    gaps: Array
    homes: Array
    cutoffs: Array


class Heaps(NamedTuple):
    """Indexed [query, place]. They start as infinite costs of a row past the last."""

    costs: Array
    rows: Array


class Desk(NamedTuple):
    """Each seat's scratch space, for one block of queries."""

    #: A writable view of the screen's rows.
    target: Array
    scores: Array  # [seat, slot, lane]
    queries: Array  # [seat, slot]
    #: The distance within which a row would enter the query's heap.
    bars: Array


@inline
def _is_due(lists: Lists, probes: Probes, query: int, j: int, at_home: bool, bar: float) -> bool:
    """Whether list j is to be searched in this round, given that only rows within `bar` matter."""
    gap, home = probes.gaps[query, j], probes.homes[query]
    if at_home or j == home or gap > probes.cutoffs[query]:
        return at_home and j == home
    # By the triangle inequality, as a member is within reach of its centre and no nearer to another.
    return not gap * (1 - MARGIN) > min(lists.reaches[j] + bar, probes.gaps[query, home] + 2 * bar)


@parallel
def search_plainly(
    query: int,
    seat: int,
    rows: Rows,
    lists: Lists,
    queries: Centers,
    power: int,
    probes: Probes,
    heaps: Heaps,
) -> None:
    """Measure every member of the lists. A cost is a distance to the `power`."""
    for turn in range(2):
        for j in range(len(lists.reaches)):
            if _is_due(lists, probes, query, j, turn == 0, heaps.costs[query, 0] ** (1 / power)):
                for place in range(lists.starts[j], lists.starts[j + 1]):
                    row = lists.members[place]
                    if row >= 0:
                        push_if_better(
                            heaps.costs[query], heaps.rows[query], distance(rows, row, queries, query), row
                        )
    sort_heap(heaps.costs[query], heaps.rows[query])


@parallel
def search_screened(
    block: int,
    seat: int,
    rows: Array,
    lists: Lists,
    panels: Panels,
    origins: Array,
    queries: Array,
    order: Array,
    screen: Screen,
    desk: Desk,
    slots: Array,
    probes: Probes,
    heaps: Heaps,
    work: Array,
) -> None:
    """Search for a block of the queries in `order`, a list at a time, and first each in its nearest list.

    The lists' members lie along the panels. They and the queries are rounded as offsets from the list's
    origin, which keeps the screen's error small beside the distances between neighbours.
    """
    scores, due, bars = desk.scores[seat], desk.queries[seat], desk.bars[seat]
    first, end, base = block * len(due), min(len(order), (block + 1) * len(due)), seat * len(due)
    for turn in range(2):
        for j in range(len(lists.reaches)):
            count = 0
            for at in range(first, end):
                query = order[at]
                bar = np.sqrt(heaps.costs[query, 0])
                if _is_due(lists, probes, query, j, turn == 0, bar):
                    encode_row(screen, queries, query, origins[j], desk.target, base + count)
                    due[count], bars[count] = query, bar
                    count += 1
            for panel in range(lists.starts[j] // PANEL, lists.starts[j + 1] // PANEL if count else 0):
                score(screen, panels, panel, Batch(base, slots, count, False), scores)
                radii, measured = load(panels.radii, panel * PANEL, PANEL), 0
                for slot in range(np.uint64(count)):
                    at = np.uint64(base) + slot
                    limits = highest_score(
                        bars[slot], screen.slacks[at], radii + screen.radii[at], screen.growth
                    )
                    close = coming = bits(minimum(load(scores, (slot, 0), PANEL), HUGE) <= limits)
                    while coming:
                        fetch(rows, max(0, lists.members[panel * PANEL + lowest_bit(coming)]))
                        coming &= coming - 1
                    while close:
                        row, query = lists.members[panel * PANEL + lowest_bit(close)], due[slot]
                        close &= close - 1
                        if row >= 0:
                            push_if_better(
                                heaps.costs[query], heaps.rows[query], between(rows, row, queries, query), row
                            )
                            bars[slot] = np.sqrt(heaps.costs[query, 0])
                            measured += 1
                work[seat, 0] += count * PANEL
                work[seat, 1] += measured
    for at in range(first, end):
        sort_heap(heaps.costs[order[at]], heaps.rows[order[at]])
