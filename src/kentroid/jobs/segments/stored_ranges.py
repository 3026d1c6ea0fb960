"""Refuse stored segments with numbers that no fit writes. They must fail now, not with someone's data."""

import math
from itertools import pairwise

import numpy as np

from kentroid.jobs.segments.distributions import ColumnDistributions
from kentroid.jobs.segments.preparation.categories import CategoryFeature
from kentroid.jobs.segments.preparation.numbers import FARTHEST
from kentroid.jobs.segments.preparation.recipe import Feature, Recipe
from kentroid.storage.model_file import ROUNDING, require_within

ABOVE_ZERO = math.ulp(0)


@np.errstate(all="ignore")
def check_ranges(recipe: Recipe, centers: np.ndarray, distributions: ColumnDistributions) -> None:
    for column, table in zip(recipe.used, distributions.tables, strict=True):
        _check_column(column, table)
    reach = np.concatenate([np.full(column.width, _reach(column)) for column in recipe.used])
    require_within("its prototypes", recipe.prototypes.means, -reach, reach)
    require_within("its handicaps", recipe.prototypes.penalties, 0)
    if recipe.projection:
        require_within("the mean of its projection", recipe.projection.mean, -reach, reach)
        require_within("its axes", recipe.projection.axes, -ROUNDING, ROUNDING)
        reach = 2 * reach.sum()
    reach = np.maximum(reach, ROUNDING)  # cosine centres have length 1
    require_within("its centres", centers, -reach, reach)
    require_within("its threshold", distributions.threshold, ABOVE_ZERO)

    # Numbers that are each in range may still overflow together, so score some usual rows.
    k = len(centers)
    usual = [np.full(k, 0 if isinstance(c, CategoryFeature) else c.marks[0]) for c in recipe.used]
    _, values, features = recipe.prepare(usual)
    scores = distributions.scores(values, np.arange(k))
    if not (np.isfinite(features).all() and np.isfinite(scores).all()):
        raise ValueError("its scales are not numbers")


def _reach(column: Feature) -> float:
    """The most that a feature can be, of either sign."""
    if isinstance(column, CategoryFeature):
        return ROUNDING * column.weight
    return math.inf if column.spread == 1 else ROUNDING * FARTHEST


def _check_column(column: Feature, distributions: np.ndarray) -> None:
    def require(what: str, values: object, least: float, most: float = math.inf) -> None:
        require_within(f"the {what} of {column.name!r}", values, least, most)

    require("weight", column.weight, ABOVE_ZERO)
    require("missing share", column.missing, 0, 1)
    if isinstance(column, CategoryFeature):
        require("segments' shares", distributions, ABOVE_ZERO, ROUNDING)
        return
    require("spread", column.spread, ABOVE_ZERO)
    require("step", column.step, 0)
    if column.log_offset is not None:
        require("log offset", column.log_offset, ABOVE_ZERO)
    require("segments' means", distributions[:, 0], -_reach(column), _reach(column))
    require("segments' deviations", distributions[:, 1], ABOVE_ZERO, 2 * _reach(column))
    if any(low > high for low, high in pairwise(column.marks)):
        raise ValueError(f"the marks of {column.name!r} are not in order")
