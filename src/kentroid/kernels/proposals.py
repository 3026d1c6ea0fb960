"""For each row, the other cluster that Hartigan's rule likes best, judged by a screen's scores alone."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.hartigan import leaving_gain
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import bits, load, lowest_bit, minimum, smallest, splat
from kentroid.kernels.screen import HUGE, Panels, RowSelection, Screen, score


class Proposals(NamedTuple):
    """Both are indexed by row."""

    others: Array
    #: The cost of joining that cluster over the gain of leaving the row's own. Under 1, a move should pay.
    ratios: Array


@parallel
def propose(
    task: int,
    thread: int,
    screen: Screen,
    panels: Panels,
    spans: Array,
    listed: Array,
    weights: Array,
    labels: Array,
    positions: Array,
    cluster_weights: Array,
    joining_factors: Array,
    scratch: Array,
    apply: bool,
    out: Proposals,
) -> None:
    """A span is a run of the listed rows, and the run of panels among which they may choose.

    `positions` has each cluster's place among the lanes of all panels, and `joining_factors` the factor of
    `joining_cost` for each lane. With `apply`, the labels take each proposal that seems to pay.
    """
    start, count = spans[task, 0], spans[task, 1]
    first_panel, panel_count = spans[task, 2], spans[task, 3]
    scores, rows = scratch[thread], listed[start:]
    for panel in range(panel_count):
        score(screen, panels, first_panel + panel, RowSelection(0, rows, count, True), scores[panel])
    # Until the next loop, `ratios` holds the gains of leaving.
    for at in range(count):
        i = np.uint32(rows[at])
        out.ratios[i] = np.inf
        if labels[i] >= 0:
            position = np.uint64(positions[labels[i]] - first_panel * PANEL)
            own = position // np.uint64(PANEL), at, position % np.uint64(PANEL)
            out.ratios[i] = leaving_gain(scores[own], cluster_weights[labels[i]], weights[i])
            scores[own] = np.inf
    for at in range(count):
        i = np.uint32(rows[at])
        lowest = HUGE * np.float32(2)
        best, best_costs = 0, splat(lowest, PANEL)
        for panel in range(panel_count):
            factors = load(joining_factors, (first_panel + panel) * PANEL, PANEL)
            costs = minimum(load(scores, (panel, at, 0), PANEL) * factors, HUGE)
            least = smallest(costs)
            if least < lowest:
                best, best_costs, lowest = panel, costs, least
        out.others[i] = panels.order[(first_panel + best) * PANEL + lowest_bit(bits(best_costs == lowest))]
        out.ratios[i] = max(lowest, 0) / out.ratios[i] if out.ratios[i] > 0 else np.inf
        if apply and out.ratios[i] < 1:
            labels[i] = out.others[i]
