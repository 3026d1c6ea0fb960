"""Screens: cheap approximate squared distances ("scores") with a rigorous bound on their error.

A screen works on rounded copies of the rows and the centres, each within a known radius of the original.
By the triangle inequality the true distance lies within

    sqrt(score -/+ slack) * growth ** -/+1  -/+  (the row's radius + the centre's radius)

where `slack` and `growth` cover the rounding of the arithmetic. There are three forms: floats, bytes, and
sparse rows. Callers settle whatever the bounds leave open with the exact distances of `rows.py`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import by_type, inline
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.jit.vector import fma, load, maximum, minimum, prefetch, select, sqrt, store
from kentroid.kernels.rows import Rows
from kentroid.kernels.tile import tile

#: Scores from here up may have overflowed, and say only that the distance is at least about 1e18.
HUGE = np.float32(1e36)
#: The largest squared norm for which that holds. A longer row gets an infinite radius.
MAX_SQUARED_NORM = 1e34
#: Covers everything that underflow can take from a float32 score.
TINY = 1e-36
#: The relative error of one float32 operation.
ROUNDOFF = 2.0**-24
# Factors that outweigh the rounding of one float32 update of a bound, and a term that outweighs underflow.
ROUND_UP, ROUND_DOWN, UNDERFLOW_MARGIN = np.float32(1 + 2.0**-21), np.float32(1 - 2.0**-21), 1e-30
#: Rows of fewer words than this in all stay cached, and need no prefetching.
CACHED_WORDS = 1 << 19


class Screen(NamedTuple):
    """The rows' side. The per-row arrays are padded to whole blocks."""

    rows: Rows
    radii: Array
    slacks: Array
    #: For bytes and sparse rows, whose scores are |x|^2 + |c|^2 - 2 x.c.
    norms: Array
    #: For bytes: the value of one step, and the squared norm before rounding.
    scales: Array
    true_norms: Array
    growth: np.float32


class Panels(NamedTuple):
    """The centres' side, PANEL centres at a time. The other arrays have one entry for each lane."""

    values: Array  # [panel, column, lane]
    offsets: Array  # [panel, run, lane]: cancels the shift that makes the rows' bytes unsigned
    radii: Array
    norms: Array
    scales: Array
    #: The centre in each lane, or -1.
    order: Array


def by_form(floats: Callable[..., Any], bytes_: Callable[..., Any], sparse: Callable[..., Any]) -> Any:
    """One name for three functions whose first argument is the screen."""

    def choose(screen: Any, *_: Any) -> Callable[..., Any]:
        if not isinstance(screen[0], types.Array):
            return sparse
        return bytes_ if screen[0].dtype == types.int32 else floats

    return by_type(choose)


class RowSelection(NamedTuple):
    """Rows first + s, for s in slots[:size]. A row's scores go to line s, or if packed to the next line."""

    first: int
    slots: Array
    size: int
    packed: bool


def _run_tile(screen: Screen, panels: Panels, panel: int, selection: RowSelection, out: Array) -> None:
    first, slots, count, packed = selection
    # The rows are likely to be cached if the last panel was scored against most of the same block.
    cold = (panel == 0 or packed or 2 * count < len(out)) and screen.rows.size > CACHED_WORDS
    half_empty = panels.order[panel * PANEL + PANEL // 2] < 0
    values, offsets = panels.values[panel], panels.offsets[panel]
    tile(screen.rows, values, offsets, slots, out, first, count, packed, cold, half_empty)


_inner_products = inline(_run_tile)


def _score_bytes(screen: Screen, panels: Panels, panel: int, selection: RowSelection, out: Array) -> None:
    _inner_products(screen, panels, panel, selection, out)
    norms = load(panels.norms, panel * PANEL, PANEL)
    scales = load(panels.scales, panel * PANEL, PANEL) * -2
    for at in range(selection.size):
        slot = selection.slots[np.uint64(at)]
        i = np.uint64(selection.first + slot)
        line = (at if selection.packed else slot, 0)
        store(out, line, fma(load(out, line, PANEL) * scales, screen.scales[i], norms + screen.norms[i]))


def _score_sparse(screen: Screen, panels: Panels, panel: int, selection: RowSelection, out: Array) -> None:
    starts, columns, values = screen.rows
    last = np.uint64(len(columns) - 1)
    norms = load(panels.norms, panel * PANEL, PANEL)
    for at in range(selection.size):
        slot = selection.slots[at]
        i = selection.first + slot
        products = minimum(norms, 0)  # zeros of the norms' type
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            prefetch(panels.values, (panel, columns[min(entry + np.uint64(32), last)], 0))
            products = fma(load(panels.values, (panel, columns[entry], 0), PANEL), values[entry], products)
        store(out, (at if selection.packed else slot, 0), fma(products, -2, norms + screen.norms[i]))


#: Score a selection of rows against one panel.
score = by_form(_run_tile, _score_bytes, _score_sparse)


@inline
def lower_bound(scores: Any, slacks: Any, radii: Any, growth: np.float32) -> Any:
    """Lower bounds on the distances that have these scores."""
    return sqrt(maximum(minimum(scores, HUGE) - slacks, 0)) * (1 / growth) - radii


@inline
def upper_bound(scores: Any, slacks: Any, radii: Any, growth: np.float32) -> Any:
    """Upper bounds on the distances that have these scores."""
    return select(scores < HUGE, fma(sqrt(maximum(scores + slacks, 0)), growth, radii), np.inf)


@inline
def highest_score(distances: Any, slacks: Any, radii: Any, growth: np.float32) -> Any:
    """The highest score that a centre within these distances can have."""
    farthest = (distances + radii) * growth
    return fma(farthest, farthest, slacks)
