"""The nearest rows to each query, among the lists (clusters) that it probes.

Each query keeps its best rows in a heap with the worst on top. Only exact distances enter it, and a tie goes
to the lower row, so the answer does not depend on the order of the search.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT, SCREENED
from kentroid.kernels.encode import encode_row
from kentroid.kernels.heap import push_if_better, sort_heap
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import bits, load, lowest_bit, minimum
from kentroid.kernels.rows import Centers, Rows, distance, prefetch_row, squared_distance
from kentroid.kernels.screen import HUGE, Panels, RowSelection, Screen, highest_score, score

#: Far more than the relative error of a distance to a centre.
MARGIN = 1e-9


class InvertedLists(NamedTuple):
    #: List j is members[starts[j]:starts[j + 1]]. It ends in as many -1s as fill its last panel.
    members: Array
    starts: Array
    #: From each centre to its farthest member.
    radii: Array


class Probes(NamedTuple):
    """For each query: its distance to every centre, the nearest of those, and the farthest to be probed."""

    center_distances: Array
    nearest_lists: Array
    cutoffs: Array


class Heaps(NamedTuple):
    """Indexed [query, position]. They start as infinite costs of a row past the last."""

    costs: Array
    rows: Array


class QueryScratch(NamedTuple):
    """Each thread's scratch space, for one block of queries."""

    #: A writable view of the screen's rows.
    target: Array
    scores: Array  # [thread, slot, lane]
    queries: Array  # [thread, slot]
    #: The distance within which a row would enter the query's heap.
    kth_distances: Array


@inline
def _must_scan(
    lists: InvertedLists, probes: Probes, query: int, j: int, first_stage: bool, kth_distance: float
) -> bool:
    """Whether to scan list j now. The first stage scans a query's nearest list, and the second the others."""
    to_center, nearest_list = probes.center_distances[query, j], probes.nearest_lists[query]
    if first_stage or j == nearest_list or to_center > probes.cutoffs[query]:
        return first_stage and j == nearest_list
    # By the triangle inequality, as a member is within its list's radius and no nearer to another centre.
    to_nearest = probes.center_distances[query, nearest_list]
    farthest_useful = min(lists.radii[j] + kth_distance, to_nearest + 2 * kth_distance)
    return not to_center * (1 - MARGIN) > farthest_useful


@parallel
def scan_unscreened(
    query: int,
    thread: int,
    rows: Rows,
    lists: InvertedLists,
    queries: Centers,
    power: int,
    probes: Probes,
    heaps: Heaps,
) -> None:
    """Measure every member of the lists. A cost is a distance to the `power`."""
    for stage in range(2):
        for j in range(len(lists.radii)):
            kth_distance = heaps.costs[query, 0] ** (1 / power)
            if _must_scan(lists, probes, query, j, stage == 0, kth_distance):
                for position in range(lists.starts[j], lists.starts[j + 1]):
                    row = lists.members[position]
                    if row >= 0:
                        cost = distance(rows, row, queries, query)
                        push_if_better(heaps.costs[query], heaps.rows[query], cost, row)
    sort_heap(heaps.costs[query], heaps.rows[query])


@parallel
def scan_screened(
    block: int,
    thread: int,
    rows: Array,
    lists: InvertedLists,
    panels: Panels,
    origins: Array,
    queries: Array,
    order: Array,
    screen: Screen,
    scratch: QueryScratch,
    slots: Array,
    probes: Probes,
    heaps: Heaps,
    counters: Array,
) -> None:
    """Search for a block of the queries in `order`, a list at a time, and first each in its nearest list.

    The lists' members lie along the panels. They and the queries are rounded as offsets from the list's
    origin, which keeps the screen's error small beside the distances between neighbours.
    """
    scores, block_queries = scratch.scores[thread], scratch.queries[thread]
    kth_distances = scratch.kth_distances[thread]
    size = len(block_queries)
    first, end = block * size, min(len(order), (block + 1) * size)
    base = thread * size  # where this thread's queries lie in the screen
    for stage in range(2):
        for j in range(len(lists.radii)):
            count = 0
            for at in range(first, end):
                query = order[at]
                kth_distance = np.sqrt(heaps.costs[query, 0])
                if _must_scan(lists, probes, query, j, stage == 0, kth_distance):
                    encode_row(screen, queries, query, origins[j], scratch.target, base + count)
                    block_queries[count], kth_distances[count] = query, kth_distance
                    count += 1
            if not count:
                continue
            for panel in range(lists.starts[j] // PANEL, lists.starts[j + 1] // PANEL):
                score(screen, panels, panel, RowSelection(base, slots, count, False), scores)
                radii = load(panels.radii, panel * PANEL, PANEL)
                n_measured = 0
                for slot in range(np.uint64(count)):
                    at = np.uint64(base) + slot
                    both_radii = radii + screen.radii[at]
                    limits = highest_score(kth_distances[slot], screen.slacks[at], both_radii, screen.growth)
                    close = to_prefetch = bits(minimum(load(scores, (slot, 0), PANEL), HUGE) <= limits)
                    while to_prefetch:
                        prefetch_row(rows, max(0, lists.members[panel * PANEL + lowest_bit(to_prefetch)]))
                        to_prefetch &= to_prefetch - 1
                    while close:
                        row = lists.members[panel * PANEL + lowest_bit(close)]
                        query = block_queries[slot]
                        close &= close - 1
                        if row >= 0:
                            cost = squared_distance(rows, row, queries, query)
                            push_if_better(heaps.costs[query], heaps.rows[query], cost, row)
                            kth_distances[slot] = np.sqrt(heaps.costs[query, 0])
                            n_measured += 1
                counters[thread, SCREENED] += count * PANEL
                counters[thread, EXACT] += n_measured
    for at in range(first, end):
        sort_heap(heaps.costs[order[at]], heaps.rows[order[at]])
