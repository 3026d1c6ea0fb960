"""Weigh down the columns that would only blur the segments or cut them into copies.

Every category divides the rows with perfect gaps, which k-means prefers to any real pattern in the numbers,
so it counts by how much it has to do with the other columns. A number counts in full, unless it has no groups
of its own, goes with no other column, and the others form clear clusters without it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kentroid.jobs.segments.preparation.association import (
    depend_on_others,
    exclude_each_other,
    goodman_kruskal_tau,
    tau_unless_redundant,
)
from kentroid.jobs.segments.preparation.categories import CategoryFeature
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.preparation.prototypes import MOST_ROWS, Prototypes, rough_clustering, subsample
from kentroid.jobs.segments.preparation.recipe import Feature, encode
from kentroid.jobs.segments.preparation.scales import has_groups, without_gross_outliers
from kentroid.selection.choose import choose_k
from kentroid.selection.smoothing import MOST_GRADES

#: Enough to break ties, and too little to split a segment.
UNRELATED = 0.1
#: Three categories of this weight make segments by themselves.
CLOSELY_RELATED = 0.7
NUMBER_GROUPS, MOST_PARTNERS = 24, 50
#: Numbers are judged on this many rows, in tables of up to this many columns.
FEWEST_JUDGED_ROWS, MOST_JUDGED_ROWS, MOST_JUDGED_COLUMNS = 100, 2000, 200
#: Clusters are sought up to this number, among rows within this many deviations.
MOST_CLUSTERS, FAR_OUT = 12, 10

Sampled = tuple[Feature, np.ndarray]


def weight_columns(
    used: list[Feature], values: list[np.ndarray], options: PrepareOptions, most_rows: int
) -> tuple[list[Feature], dict[str, Note]]:
    """The columns with their weights, and the reason for each weight that needs one.

    There is memory for the features of `most_rows`.
    """
    columns = [(column, subsample(each, MOST_ROWS)) for column, each in zip(used, values, strict=True)]
    numbers = [(column, each) for column, each in columns if isinstance(column, NumberFeature)]
    categories = [(column, each) for column, each in columns if isinstance(column, CategoryFeature)]
    is_judged = len(values[0]) >= FEWEST_JUDGED_ROWS and len(used) <= MOST_JUDGED_COLUMNS
    uninformative = _uninformative_numbers(numbers, categories, options) if is_judged and numbers else set()
    informative = [(column, each) for column, each in numbers if column.name not in uninformative]
    by_numbers, by_best, by_second = _associations(categories, informative)
    weights = _as_weights(np.maximum(by_numbers, by_best))
    # Two categories that go only with each other, as sex and title do, must not split the numbers' clusters.
    modest = _as_weights(np.maximum(by_numbers, by_second))
    is_in_doubt = uninformative or max(weights - modest, default=0) > UNRELATED
    if is_judged and is_in_doubt and _has_clusters(informative):
        weights = modest
    elif uninformative and (informative or np.count_nonzero(modest >= CLOSELY_RELATED) < 3):
        related = [(replace(c, weight=w), each) for (c, each), w in zip(categories, weights, strict=True)]
        kept: list[Sampled] = [*informative, *related]
        few = [(column, subsample(each, most_rows)) for column, each in kept]
        if max(weights, default=0) <= UNRELATED or not _has_clusters(few):
            uninformative = set()
    if not numbers and max(weights) == UNRELATED:
        weights[:] = 1
    notes = dict.fromkeys(uninformative, note("idle", weight=UNRELATED))
    final = dict.fromkeys(uninformative, UNRELATED)
    unit = _typical_spread(numbers)
    for (column, _), weight in zip(categories, weights.tolist(), strict=True):
        given = options.column_weights.get(column.name)
        if given:
            notes[column.name] = note("weight_given", weight=given)
        else:
            notes[column.name] = note("unrelated" if weight == UNRELATED else "related", weight=weight)
        final[column.name] = (given or weight) * unit
    return [replace(column, weight=final.get(column.name, column.weight)) for column in used], notes


def _uninformative_numbers(
    numbers: list[tuple[NumberFeature, np.ndarray]], categories: Sequence[Sampled], options: PrepareOptions
) -> set[str]:
    """Whoever chooses the columns or their scale means them to count."""
    if options.columns or options.scale != "auto":
        return set()
    partnered = depend_on_others(
        [subsample(each, MOST_JUDGED_ROWS) for _, each in numbers],
        [subsample(each, MOST_JUDGED_ROWS) for _, each in categories],
    )
    return {
        column.name
        for (column, each), has_partner in zip(numbers, partnered, strict=True)
        if not (has_partner or column.name in options.described or _has_own_groups(column, each))
    }


def _has_own_groups(column: NumberFeature, values: np.ndarray) -> bool:
    # Like a category, a pile of zeros has a gap beside it whether or not that means anything.
    values = values[np.abs(values) > 0]
    if len(np.unique(values)) <= MOST_GRADES:
        return False
    jittered = values + column.step * np.random.default_rng(0).uniform(-0.5, 0.5, len(values))
    return has_groups(np.sort(column.scaled(jittered)))


def _associations(categories: Sequence[Sampled], numbers: Sequence[Sampled]) -> np.ndarray:
    """How much of each category is explained by the numbers, by its best partner, and by its second best.

    Flags that were made from one category are not counted for the second.
    """
    groups = rough_clustering(_encoded(numbers), NUMBER_GROUPS).labels if numbers and categories else None
    strengths = np.zeros((3, len(categories)))
    for at, (_, own) in enumerate(categories):
        near = range(max(0, at - MOST_PARTNERS // 2), min(len(categories), at + MOST_PARTNERS // 2 + 1))
        others = [categories[other][1] for other in near if other != at]
        partners = [(tau_unless_redundant(own, other), other) for other in others]
        free = sorted(
            strength for strength, other in partners if strength and not exclude_each_other(own, other)
        )
        best = max((strength for strength, _ in partners), default=0)
        second_best = free[-2] if len(free) >= 2 else 0
        by_numbers = 0 if groups is None else goodman_kruskal_tau(own, groups)
        strengths[:, at] = by_numbers, best, second_best
    return strengths


def _as_weights(strengths: np.ndarray) -> np.ndarray:
    """At 1, two categories differ as much as two random values of a standardised number."""
    return np.maximum(UNRELATED, (strengths**0.25).round(1))


def _has_clusters(columns: Sequence[Sampled]) -> bool:
    if not columns:
        return False
    rows = subsample(_encoded(columns, np.random.default_rng(0)), MOST_JUDGED_ROWS)
    rows = rows[~np.isnan(rows).all(axis=1)]
    gaps = np.isnan(rows).any(axis=1)
    if gaps.any():
        Prototypes.learn(rows).fill(rows, np.flatnonzero(gaps))
    # Gross outliers are set apart too, but make no segments.
    rows = rows[(np.abs(rows) < FAR_OUT).all(axis=1)]
    if len(rows) < FEWEST_JUDGED_ROWS / 2:
        return False
    choice = choose_k(rows, k_max=MOST_CLUSTERS, random_state=0, n_threads=1)
    return choice.k > 1 and not choice.weak


def _encoded(columns: Sequence[Sampled], jitter: np.random.Generator | None = None) -> np.ndarray:
    return encode([column for column, _ in columns], [each for _, each in columns], jitter)


def _typical_spread(numbers: list[tuple[NumberFeature, np.ndarray]]) -> float:
    """A category's weight of 1 is as much as a typical number counts, whatever scale the numbers are on."""
    scaled = (column.scaled(each[~np.isnan(each)]) / column.weight for column, each in numbers)
    spreads = [without_gross_outliers(np.sort(each)).std() for each in scaled if len(each)]
    return float(np.median(spreads)) if spreads and np.median(spreads) else 1.0
