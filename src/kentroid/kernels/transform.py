"""The matrix of distances from rows to centres."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import bits, load, lowest_bit, sqrt, store_some
from kentroid.kernels.rows import BLOCK, Centers, Rows, distance
from kentroid.kernels.screen import Panels, RowSelection, Screen, score


@parallel
def all_distances(
    task: int,
    thread: int,
    rows: Rows,
    centers: Centers,
    screen: Screen,
    panels: Panels,
    floor: float,
    slots: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Scores stand for distances here. One that overflowed or is under `floor` slacks is taken exactly."""
    scores, k = scratch[thread], len(centers.values)
    first = task * BLOCK
    count = min(BLOCK, len(out) // k - first)
    flat = out[first * k : (first + count) * k]
    # Going backwards, a short last panel spills into the next row before that row's own values arrive.
    for panel in range(len(panels.values) - 1, -1, -1):
        score(screen, panels, panel, RowSelection(first, slots, count, False), scores)
        lanes = min(PANEL, k - panel * PANEL)
        for slot in range(count):
            least = floor * screen.slacks[first + slot] + screen.radii[first + slot]
            panel_scores = load(scores, (slot, 0), PANEL)
            at = slot * k + panel * PANEL
            store_some(flat, at, sqrt(panel_scores), len(flat) - at)
            precise = bits(panel_scores > least) & bits(panel_scores < np.inf)
            to_measure = ~precise & ((1 << lanes) - 1)
            while to_measure:
                lane = lowest_bit(to_measure)
                to_measure &= to_measure - 1
                flat[at + lane] = np.sqrt(distance(rows, first + slot, centers, panel * PANEL + lane))
