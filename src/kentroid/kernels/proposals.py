"""For each row, the other cluster that Hartigan's rule likes best, judged by a screen's scores alone."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.board import parallel
from kentroid.kernels.hartigan import leaving_gain
from kentroid.kernels.jit import Array
from kentroid.kernels.screen import HUGE, Batch, Panels, Screen, score
from kentroid.kernels.target import PANEL
from kentroid.kernels.vector import bits, load, lowest_bit, minimum, smallest, splat


class Proposals(NamedTuple):
    """Both are indexed by row."""

    others: Array
    #: The cost of joining that cluster over the gain of leaving the row's own. Under 1, a move should pay.
    ratios: Array


@parallel
def propose(
    task: int,
    seat: int,
    screen: Screen,
    panels: Panels,
    spans: Array,
    listed: Array,
    weights: Array,
    labels: Array,
    lanes: Array,
    cluster_weights: Array,
    discounts: Array,
    scratch: Array,
    follow: bool,
    out: Proposals,
) -> None:
    """A span is a run of the listed rows, and the run of panels among which they may choose.

    `lanes` has each cluster's lane, and `discounts` the factor of `joining_cost` for each lane. With
    `follow`, the labels take each proposal that seems to pay.
    """
    start, count, first_panel, panel_count = spans[task, 0], spans[task, 1], spans[task, 2], spans[task, 3]
    scores, rows = scratch[seat], listed[start:]
    for panel in range(panel_count):
        score(screen, panels, first_panel + panel, Batch(0, rows, count, True), scores[panel])
    for at in range(count):
        i = np.uint32(rows[at])
        out.ratios[i] = np.inf
        if labels[i] >= 0:
            lane = np.uint64(lanes[labels[i]] - first_panel * PANEL)
            own = lane // np.uint64(PANEL), at, lane % np.uint64(PANEL)
            out.ratios[i] = leaving_gain(scores[own], cluster_weights[labels[i]], weights[i])
            scores[own] = np.inf
    for at in range(count):
        i, lowest = np.uint32(rows[at]), HUGE * np.float32(2)
        best, chosen = 0, splat(lowest, PANEL)
        for panel in range(panel_count):
            costs = minimum(
                load(scores, (panel, at, 0), PANEL) * load(discounts, (first_panel + panel) * PANEL, PANEL),
                HUGE,
            )
            least = smallest(costs)
            better = least < lowest
            best, chosen, lowest = (
                panel if better else best,
                costs if better else chosen,
                least if better else lowest,
            )
        out.others[i] = panels.order[(first_panel + best) * PANEL + lowest_bit(bits(chosen == lowest))]
        out.ratios[i] = max(lowest, 0) / out.ratios[i] if out.ratios[i] > 0 else np.inf
        if follow and out.ratios[i] < 1:
            labels[i] = out.others[i]
