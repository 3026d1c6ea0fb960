"""Sums of distances, along both sides of a matrix of them that is never stored."""

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.jit import Array
from kentroid.kernels.target import PANEL
from kentroid.kernels.tile import tile
from kentroid.kernels.vector import convert, load, splat, sqrt, store, total


@parallel
def sum_distances(
    run: int,
    seat: int,
    rows: Array,
    bounds: Array,
    panels: Array,
    present: Array,
    squared: bool,
    slots: Array,
    scratch: Array,
    by_run: Array,
    by_row: Array,
) -> None:
    """Between the points in `panels` and a run of at most BLOCK rows, from bounds[run] up to the next.

    Sets by_run[run] to each point's sum over the run, and adds to by_row each row's sum over the points.
    `present` is 1 for a lane that has a point, else 0.
    """
    first, count, scores = bounds[run], bounds[run + 1] - bounds[run], scratch[seat]
    for panel in range(len(panels)):
        tile(rows, panels[panel], slots, slots, scores, first, count, False, False, False)
        sums, lanes = splat(0.0, PANEL), load(present, panel * PANEL, PANEL)
        for slot in range(count):
            squares = load(scores, (slot, 0), PANEL)
            some = convert(squares if squared else sqrt(squares), np.float64)
            sums += some
            by_row[np.uint64(first + slot)] += total(some * lanes)
        store(by_run, (run, panel * PANEL), sums)
