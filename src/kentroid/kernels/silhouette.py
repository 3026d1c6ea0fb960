"""Mean distances from some rows to every cluster, of which only the two that a silhouette needs are kept."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array
from kentroid.kernels.rows import BLOCK
from kentroid.kernels.target import PANEL
from kentroid.kernels.tile import tile
from kentroid.kernels.vector import convert, load, minimum, select, splat, sqrt, store

#: Panels in a task, which share each block of rows while it is cached.
PANELS_PER_TASK = 4


class Queries(NamedTuple):
    """The rows to score, PANEL at a time. The other arrays are [panel, lane], in float64."""

    values: Array  # [panel, column, lane]
    clusters: Array
    #: The sum of distances to the cluster being read, and to the row's own; the least mean for another.
    running: Array
    own: Array
    other: Array


@parallel
def sum_by_cluster(
    task: int,
    seat: int,
    rows: Array,
    ends: Array,
    queries: Queries,
    squared: bool,
    slots: Array,
    scratch: Array,
) -> None:
    """The rows are sorted by cluster, and cluster j stops before row ends[j]."""
    scores, cluster = scratch[seat], 0
    for first in range(0, len(rows), BLOCK):
        count, opening = min(BLOCK, len(rows) - first), cluster
        for panel in range(task * PANELS_PER_TASK, min(len(queries.values), (task + 1) * PANELS_PER_TASK)):
            tile(rows, queries.values[panel], slots, slots, scores, first, count, False, False)
            lanes, cluster, start = (panel, 0), opening, 0
            sums = load(queries.running, lanes, PANEL)
            while start < count:
                stop = min(count, ends[cluster] - first)
                for slot in range(start, stop):
                    some = load(scores, (slot, 0), PANEL)
                    sums += convert(some if squared else sqrt(some), np.float64)
                if first + stop == ends[cluster]:
                    means = sums / (ends[cluster] - (ends[cluster - 1] if cluster else 0))
                    is_own, other = (
                        load(queries.clusters, lanes, PANEL) == cluster,
                        load(queries.other, lanes, PANEL),
                    )
                    store(queries.own, lanes, select(is_own, sums, load(queries.own, lanes, PANEL)))
                    store(queries.other, lanes, select(is_own, other, minimum(means, other)))
                    sums, cluster = splat(0.0, PANEL), cluster + 1
                start = stop
            store(queries.running, lanes, sums)
