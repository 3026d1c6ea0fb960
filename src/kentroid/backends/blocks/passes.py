"""What each pass does with one block, on one thread, and how two blocks' results are combined."""

import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.backends.blocks.per_block import Result
from kentroid.engine import candidates
from kentroid.engine.data import moments
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.sampling import Importance
from kentroid.engine.units import WeightSurvey, scaled_weights
from kentroid.engine.validation import not_finite
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError

EUCLIDEAN = Euclidean()


def _matrix(rows: Array) -> Matrix:
    return Matrix(rows, Team(1))


def _random(seed: int, span: slice) -> np.random.Generator:
    return np.random.default_rng([seed, span.start])


def _weights_or_ones(weights: Array | None, count: int) -> Array:
    return np.ones(count) if weights is None else weights


def add(first: Result, second: Result) -> Result:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def join(first: Result, second: Result) -> Result:
    return tuple(np.concatenate(pair) for pair in zip(first, second, strict=True))


def join_highest(count: int, first: Result, second: Result) -> Result:
    """The entries with the highest values in the first array."""
    return _highest(count, join(first, second))


def _highest(count: int, arrays: Result) -> Result:
    keys = arrays[0]
    kept = np.sort(np.argpartition(-keys, count)[:count]) if len(keys) > count else slice(None)
    return tuple(array[kept] for array in arrays)


# The user's rows and weights.


def as_floats(values: Any, dtype: Any) -> Array:
    return np.require(np.ma.filled(values.astype(dtype, copy=False), np.nan), requirements=["C", "A", "E"])


def _require_finite(values: Array, first: int, name: str) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        index = np.unravel_index(np.argmin(finite), values.shape)
        raise InputError(*not_finite(name, values[index], (first + index[0], *index[1:])).args)


def checked_weights(weights: Array, span: slice) -> Array:
    _require_finite(weights, span.start, "sample_weight")
    if weights.min() < 0:
        at = int(np.argmax(weights < 0))
        raise InputError(
            f"Negative values in sample_weight: row {span.start + at} (counted from 0) has {weights[at]:g}."
        )
    return weights


def on_rows(function: Callable[..., Any], rows: Array, span: slice, name: str, *arguments: Any) -> Any:
    """function(matrix, *arguments), with a bad value placed among all rows rather than the block's."""
    try:
        return function(_matrix(rows), *arguments)
    except ValueError:
        _require_finite(rows, span.start, name)
        raise


class BlockChecks(NamedTuple):
    """Each field has an entry for each block."""

    max_abs_values: Array
    #: The highest weight of a row that counts, and the total weight of those that do not.
    heaviest: Array
    left_out: Array
    checksums: Array


def check_block(
    rows: Array, weights: Array | None, span: slice, name: str, unit: bool, checksum: bool
) -> BlockChecks:
    """With `unit`, rows of zeros do not count."""
    max_abs = _matrix(rows).max_abs()
    if math.isnan(max_abs):
        _require_finite(rows, span.start, name)
    crc = 0
    if checksum:
        crc = zlib.crc32(rows.data, 0 if weights is None else zlib.crc32(weights.data))
    heaviest, left_out = WeightSurvey.of(weights, np.asarray(rows.any(axis=1)) if unit else None)
    return BlockChecks(*map(np.atleast_1d, (max_abs, heaviest, left_out, crc)))


def prepared_rows(rows: Array, unit: bool, exponent: int) -> Array:
    if unit:
        return _matrix(rows).normalized(rows.dtype)[0].array
    return _matrix(rows).scaled(exponent).array


def prepared_weights(weights: Array | None, rows: Array | None, exponent: int) -> Array | None:
    """Given the rows, a row of zeros gets no weight."""
    return scaled_weights(weights, None if rows is None else np.asarray(rows.any(axis=1)), exponent)


def total_cost(
    rows: Array, weights: Array | None, span: slice, name: str, metric: Geometry, centers: Array
) -> Result:
    return (on_rows(metric.cost, rows, span, name, centers, weights),)


def pick(rows: Array, span: slice, wanted: Array) -> Result:
    """The block's share of some rows, whose numbers rise."""
    first, end = np.searchsorted(wanted, [span.start, span.stop])
    return (rows[wanted[first:end] - span.start],)


# Lloyd, on prepared rows.


def label(rows: Array, centers: Array, ranks: Array | None) -> Array:
    if ranks is None:
        return EUCLIDEAN.labels(_matrix(rows), centers)
    order = np.argsort(ranks).astype(np.int32)
    return order.take(EUCLIDEAN.labels(_matrix(rows), centers[order]))


def renumber(labels: Array, numbers: Array) -> Array:
    return numbers.take(labels)


def stats(rows: Array, weights: Array | None, labels: Array, before: Array | None, centers: Array) -> Result:
    """The moments, and how many rows moved: in all, and of positive weight."""
    moved = labels != (-1 if before is None else before)
    counts = np.count_nonzero(moved), np.count_nonzero(moved if weights is None else weights[moved])
    return *moments.measure(_matrix(rows), weights, labels, centers), np.array(counts)


def add_stats(first: Result, second: Result) -> Result:
    combined = moments.combine(moments.Moments(*first[:3]), moments.Moments(*second[:3]))
    return *combined, first[3] + second[3]


def count_members(labels: Array, weights: Array | None, k: int) -> Result:
    """The rows in each cluster, and those of positive weight."""
    sizes = np.bincount(labels, minlength=k)
    return sizes, sizes if weights is None else np.bincount(labels[weights > 0], minlength=k)


def scatter(rows: Array) -> Result:
    """The number of rows, their mean, and the sum of their squared distances to it."""
    matrix, labels = _matrix(rows), np.zeros(len(rows), np.int32)
    mean = moments.measure(matrix, None, labels, rows[:1]).means
    return len(rows), mean[0], moments.measure(matrix, None, labels, mean).costs[0]


def add_scatters(first: Result, second: Result) -> Result:
    """Chan's pairwise update of a mean and a sum of squares."""
    first_count, first_mean, first_squares = first
    second_count, second_mean, second_squares = second
    count = first_count + second_count
    gap, share = second_mean - first_mean, second_count / count
    squares = first_squares + second_squares + first_count * share * np.square(gap).sum()
    return count, first_mean + share * gap, squares


class FarRows(NamedTuple):
    """Distinct rows, each with its cost, its first place among all rows, its cluster and its copies."""

    costs: Array
    places: Array
    labels: Array
    copies: Array
    points: Array


def _farthest_distinct(count: int, far: FarRows) -> FarRows:
    far = FarRows(*(array[np.lexsort((far.places, -far.costs))] for array in far))
    _, firsts, groups = np.unique(far.points + 0.0, return_index=True, return_inverse=True, axis=0)
    copies = np.bincount(groups.ravel(), far.copies)
    kept = np.argsort(firsts)[:count]
    return FarRows(*(array[firsts[kept]] for array in far))._replace(copies=copies[kept])


def far_rows(
    rows: Array, weights: Array | None, labels: Array, span: slice, centers: Array, count: int
) -> FarRows:
    costs = EUCLIDEAN.own_costs(_matrix(rows), centers, labels)
    if weights is not None:
        costs = np.where(weights > 0, costs, 0)
    cutoff = np.unique(costs)[-count:][0]
    far = np.flatnonzero((costs >= cutoff) & (costs > 0))
    return _farthest_distinct(
        count, FarRows(costs[far], far + span.start, labels[far], np.ones(len(far)), rows[far])
    )


def join_far_rows(count: int, first: Result, second: Result) -> FarRows:
    return _farthest_distinct(count, FarRows(*join(first, second)))


def refill(rows: Array, weights: Array | None, labels: Array, points: Array, clusters: Array) -> Array:
    """The labels, with the copies of each point that have weight in the point's new cluster."""
    nearest = label(rows, points, None)
    copies = (rows == points[nearest]).all(axis=1) & (_weights_or_ones(weights, len(rows)) > 0)
    return np.where(copies, clusters[nearest], labels)


# Samples, of prepared rows.


def weighted_reservoir(weights: Array, span: slice, count: int, seed: int) -> Result:
    """Reservoir sampling: the `count` highest keys weight / exponential, their rows and their weights."""
    rows = np.flatnonzero(weights)
    keys = weights[rows] / _random(seed, span).standard_exponential(len(rows))
    return _highest(count, (keys, rows + span.start, weights[rows]))


def nearest_candidates(rows: Array, before: Array | None, points: Array, first_label: int) -> Array:
    return candidates.nearest_candidates(_matrix(rows), EUCLIDEAN, before, points, first_label)


def draw_candidates(nearest: Array, weights: Array | None, span: slice, quantum: float, seed: int) -> Result:
    return (candidates.draw_by_cost(nearest, weights, quantum, _random(seed, span)) + span.start,)


def draw_summary(
    rows: Array,
    weights: Array | None,
    labels: Array,
    span: slice,
    centers: Array,
    floors: Array | None,
    quantum: float,
    seed: int,
) -> Result:
    """Rows drawn by this `Importance`, and their weights."""
    weights = _weights_or_ones(weights, len(rows))
    costs = EUCLIDEAN.own_costs(_matrix(rows), centers, labels)
    drawn, weights = Importance(floors, quantum).draw(weights, labels, costs, _random(seed, span))
    return rows[drawn], weights
