"""How high the score of a row's nearest centre can be.

For a row's copy of length N and a centre's copy of length m, the score is m * (m - margin) - 2 * product:
their squared distance less N², lowered by about as much as rounding may have raised it. That way a few long
centres do not widen every row's bound. The bounds hold whatever the margin is.

A row's copy is within `radius` of the row. A centre's copy is within `relative_error` * m + `underflow` of
the centre.
"""

import math

import triton
import triton.language as tl
from torch import Tensor

from kentroid.backends.gpu.codes import SMALLEST, Codes

#: The error of a product for each column, as a share of N * m. Tensor cores multiply exactly, align a group
#: of four or more products and the running sum to the largest, and truncate each and their sum to 24 bits or
#: more (Fasi et al., 2021). That loses at most 1.5 * 2 ** -23 for each column.
TRUNCATION = tl.constexpr(2.0**-22)
#: Covers the few float32 operations around a product.
ROUNDING = tl.constexpr(2.0**-21)
#: A usual `relative_error`: half of float16's worst relative error.
USUAL_RELATIVE_ERROR = tl.constexpr(2.0**-12)
#: Above every centre's score, and below that of padding.
NO_LIMIT = tl.constexpr(1e29)


def underflow_of(depth: int) -> float:
    """The most that a copy can lose by its smallest values becoming zero."""
    return SMALLEST.value * math.sqrt(depth) * 1.01


def relative_error_of(centers: Codes) -> Tensor:
    underflow = underflow_of(centers.values.shape[1])
    errors = (centers.radii - underflow) / centers.lengths.clamp(min=underflow / 1e4)
    return errors.max().clamp(0, 1)


@triton.jit
def _score_error(length: tl.tensor, longest: tl.tensor, DEPTH: tl.constexpr) -> tl.tensor:
    """A score's arithmetic errs by at most this times m, for any m up to `longest`."""
    return 2 * TRUNCATION * DEPTH * length + ROUNDING * (3 * length + longest)


@triton.jit
def margin_of(length: tl.tensor, radius: tl.tensor, DEPTH: tl.constexpr) -> tl.tensor:
    return 2 * radius + 3 * USUAL_RELATIVE_ERROR * length + _score_error(length, 3 * length, DEPTH)


@triton.jit
def scores_of(products: tl.tensor, margins: tl.tensor, lengths: tl.tensor) -> tl.tensor:
    return lengths[None, :] * (lengths[None, :] - margins[:, None]) - 2 * products


@triton.jit
def _span(
    distance: tl.tensor, length: tl.tensor, radius: tl.tensor, relative_error: tl.tensor, underflow: tl.tensor
) -> tl.tensor:
    """If a centre is within `distance` of a row, their copies are within this of each other."""
    apart = distance + radius + underflow + relative_error * length
    return apart * 1.001 / (1 - tl.minimum(relative_error, 0.5))


@triton.jit
def _unless_clipped(limit: tl.tensor, relative_error: tl.tensor) -> tl.tensor:
    """Centres too far out for float16 have copies that say nothing."""
    return tl.where(relative_error < 0.5, tl.minimum(limit, NO_LIMIT), NO_LIMIT)


@triton.jit
def limit_within(
    distance: tl.tensor,
    length: tl.tensor,
    radius: tl.tensor,
    relative_error: tl.tensor,
    underflow: tl.tensor,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """The highest score of a centre within this distance of the row."""
    span = _span(distance, length, radius, relative_error, underflow)
    error = _score_error(length, length + span, DEPTH) * (length + span)
    return _unless_clipped(span * span - length * length * (1 - 2 * ROUNDING) + error, relative_error)


@triton.jit
def limit_as_near_as(
    score: tl.tensor,
    own: tl.tensor,
    length: tl.tensor,
    radius: tl.tensor,
    relative_error: tl.tensor,
    underflow: tl.tensor,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """The highest score of a centre that is as near the row as one with this score and the length `own`."""
    margin = margin_of(length, radius, DEPTH)
    squared = length * length * (1 + 2 * ROUNDING) + score
    squared += own * (margin + 2 * _score_error(length, own, DEPTH))
    distance = tl.sqrt(tl.maximum(squared, 0.0)) + radius + relative_error * own + underflow
    span = _span(distance, length, radius, relative_error, underflow)
    shortest, longest = tl.maximum(length - span, 0.0), length + span
    # Rounding two centres, and the arithmetic, move the gap between their scores by slope * (m + own).
    slope = 2 * relative_error * span + _score_error(length, longest, DEPTH)
    # Rounding the row moves it by 2 * radius * the distance between their copies. That distance is at most
    # m + own, which suits noisy rows, and at most 2 * span, which suits tight clusters.
    rise = slope + 2 * radius - margin
    by_origin = (slope + 2 * radius + margin) * own + tl.maximum(rise * shortest, rise * longest)
    rise = slope - margin
    by_row = (slope + margin) * own + tl.maximum(rise * shortest, rise * longest) + 4 * radius * span
    limit = score + tl.minimum(by_origin, by_row) * 1.001 + 4 * underflow * span
    return _unless_clipped(limit, relative_error)
