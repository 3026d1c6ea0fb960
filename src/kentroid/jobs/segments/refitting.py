"""Carry an earlier model over to new data, so that a refit keeps each segment's number and meaning."""

from dataclasses import replace

import numpy as np

from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.preparation.categories import MOST_LEVELS, UNSEEN, CategoryFeature, count_levels
from kentroid.jobs.segments.preparation.drift import find_drift
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.prototypes import MOST_ROWS, subsample
from kentroid.jobs.segments.preparation.recipe import Feature, Recipe
from kentroid.kernels.jit.team import Team
from kentroid.tables import Column, Table


def carry_over(
    earlier: Segments, table: Table, rows: np.ndarray, team: Team
) -> tuple[Recipe, np.ndarray, list[Note]]:
    """The recipe, the earlier centres in its features, and how the table differs from the earlier one.

    Scales and weights stay. New categories and changed units are adopted, and `rows` become the usual.
    """
    recipe = earlier.recipe
    recipe.require_columns(table)
    drift = find_drift(recipe, table, rows)
    ratios = _unit_ratios(earlier, table, rows, drift, team)
    used: list[Feature] = [
        _with_new_levels(old, table[old.name], rows)
        if isinstance(old, CategoryFeature)
        else _with_new_marks(_rescaled(old, ratios.get(old.name, 1.0)), table[old.name], rows)
        for old in recipe.used
    ]
    # A new category's feature follows the others of its column, and is 0 in all that was learned before.
    ends = np.cumsum([old.width for old in recipe.used])
    added = np.repeat(ends, [new.width - old.width for old, new in zip(recipe.used, used, strict=True)])
    prototypes = replace(recipe.prototypes, means=np.insert(recipe.prototypes.means, added, 0, axis=1))
    centers, projection = earlier.centers, recipe.projection
    if projection:
        mean, axes = (np.insert(each, added, 0, axis=0) for each in (projection.mean, projection.axes))
        projection = replace(projection, mean=mean, axes=axes)
    else:
        centers = np.insert(centers, added, 0, axis=1)
    grown = {old.name for old, new in zip(recipe.used, used, strict=True) if new.width > old.width}
    notes = [n for n in drift if not (n.key == "new_levels" and n.values["column"] in grown)]
    notes += [note("units_adopted", column=name) for name in ratios]
    return replace(recipe, used=used, prototypes=prototypes, projection=projection), centers, notes


def changed_segments(before: np.ndarray, after: np.ndarray, k: int) -> list[Note]:
    """Name the segments that have kept their number but not their meaning."""
    shared = np.bincount(after[before == after], minlength=k)
    either = np.bincount(before, minlength=k) + np.bincount(after, minlength=k) - shared
    return [note("segment_changed", cluster=int(cluster)) for cluster in np.flatnonzero(shared < either / 2)]


def _with_new_levels(old: CategoryFeature, column: Column, rows: np.ndarray) -> CategoryFeature:
    unseen = [label for label, _ in count_levels(column, rows, old.codes) if old.index_of(label) == UNSEEN]
    levels = old.levels + unseen[: max(MOST_LEVELS - len(old.levels), 0)]
    new = replace(old, levels=levels, has_other=old.has_other or len(levels) < len(old.levels) + len(unseen))
    values = new.read(column, rows)
    known = values[new.known(values)]
    if not len(known):
        return old
    # A category that these rows lack may come back, and is then rare rather than impossible.
    counts = np.maximum(np.bincount(known, minlength=new.width), 0.5)
    return replace(new, shares=(counts / counts.sum()).tolist(), missing=1 - len(known) / len(rows))


def _with_new_marks(old: NumberFeature, column: Column, rows: np.ndarray) -> NumberFeature:
    values = old.read(column, rows)
    if np.isnan(values).all():
        return old
    seen, _ = NumberFeature.learn(old.name, old.kind, values, old.codes, "none", 1.0)
    return replace(old, marks=seen.marks, shares=seen.shares, missing=seen.missing)


def _rescaled(old: NumberFeature, ratio: float) -> NumberFeature:
    if old.log_offset:
        return replace(old, step=old.step * ratio, log_offset=old.log_offset * ratio)
    return replace(old, step=old.step * ratio, center=old.center * ratio, spread=old.spread * ratio)


def _unit_ratios(
    earlier: Segments, table: Table, rows: np.ndarray, drift: list[Note], team: Team
) -> dict[str, float]:
    """A new mix of the same segments can pass for new units, but then the rows fit worse once rescaled."""

    few = subsample(rows, table.allowance.sample_rows(MOST_ROWS, earlier.recipe.width))

    def misfit(ratios: dict[str, float]) -> float:
        used = [
            _rescaled(old, ratios.get(old.name, 1.0)) if isinstance(old, NumberFeature) else old
            for old in earlier.recipe.used
        ]
        trial = replace(earlier, recipe=replace(earlier.recipe, used=used))
        return float(np.nanmean(trial.assign(table, few, team)[0].distance))

    powers = {"larger_units": 1, "smaller_units": -1}
    ratios: dict[str, float] = {}
    for finding in drift:
        if finding.key in powers:
            ratio = finding.values["ratio"] ** powers[finding.key]
            ratios = min(ratios, ratios | {finding.values["column"]: ratio}, key=misfit)
    return ratios
