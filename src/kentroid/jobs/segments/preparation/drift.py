"""Notice where new data differs from the data that a model learned from."""

import math

import numpy as np

from kentroid.jobs.segments.preparation.categories import MISSING, UNSEEN, CategoryFeature
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.prototypes import MOST_ROWS, subsample
from kentroid.jobs.segments.preparation.recipe import Recipe
from kentroid.tables import Column, Table

#: A shift matters when this share of the rows would have to move to undo it, besides what chance explains.
LEAST_SHIFT = 0.15
#: Pounds for kilograms is about the smallest change of units that is common.
LEAST_UNIT_RATIO = 2.0


def find_drift(recipe: Recipe, table: Table, rows: np.ndarray) -> list[Note]:
    notes: list[Note | None] = []
    few = subsample(rows, MOST_ROWS)
    for feature in recipe.used:
        column = table[feature.name]
        values = feature.read(column, few)
        known = values[feature.known(values)]
        if isinstance(feature, CategoryFeature):
            notes += [_new_levels(feature, column, rows), _shifted_levels(feature, values[values != MISSING])]
            missing = 1 - (len(known) + (values == UNSEEN).sum()) / len(few)
        else:
            notes += [_unreadable(feature, column, rows), _shifted_numbers(feature, known)]
            missing = 1 - len(known) / len(few)
        if missing - feature.missing > _tolerance(len(few)):
            notes.append(note("more_missing", column=feature.name, share=missing, usual=feature.missing))
    return [each for each in notes if each]


def _tolerance(count: int) -> float:
    """Kolmogorov's bound on how far a sample's shares stray in one case of a thousand."""
    return max(LEAST_SHIFT, 0.05 + 1.95 / math.sqrt(max(count, 1)))


def _new_levels(feature: CategoryFeature, column: Column, rows: np.ndarray) -> Note | None:
    new = [repr(label[:40]) for label in column.categories(rows)[1] if feature.index_of(label) == UNSEEN]
    return note("new_levels", column=feature.name, count=len(new), examples=new[:5]) if new else None


def _shifted_levels(feature: CategoryFeature, known: np.ndarray) -> Note | None:
    shares = np.bincount(known[known != UNSEEN], minlength=feature.width) / max(len(known), 1)
    at = int(np.argmax(shares - feature.shares))
    if shares[at] - feature.shares[at] <= _tolerance(len(known)):
        return None
    label, usual = repr(feature.labels[at]), feature.shares[at]
    return note("level_drift", column=feature.name, label=label, share=float(shares[at]), usual=usual)


def _unreadable(feature: NumberFeature, column: Column, rows: np.ndarray) -> Note | None:
    count, examples = feature.unreadable(column, rows)
    return note("unreadable", column=feature.name, count=count, examples=examples) if count else None


def _shifted_numbers(feature: NumberFeature, known: np.ndarray) -> Note | None:
    if not len(known):
        return None
    marks, shares, ordered = np.array(feature.marks), np.array(feature.shares), np.sort(known)

    def shift(values: np.ndarray) -> float:
        return float(np.abs(np.searchsorted(values, marks, "right") / len(values) - shares).max())

    def usual(share: float) -> float:
        return float(marks[min(int(np.searchsorted(shares, share)), len(marks) - 1)])

    # Where most values are zero, the units show only further up.
    level = 0.5 if usual(0.5) else 0.9
    now = float(np.quantile(ordered, level, method="lower"))
    ratio = now / usual(level) if usual(level) and feature.kind == "number" else 1.0
    # A few rows prove no shift, unless all of them lie far beyond what was seen.
    is_far = ordered[0] > 10 * marks[-1] > 0 or 0 < 10 * ordered[-1] < marks[0]
    if shift(ordered) <= _tolerance(len(known)) and not is_far:
        return None
    is_rescaled = ratio > 0 and max(ratio, 1 / ratio) >= LEAST_UNIT_RATIO
    if is_rescaled and (is_far or shift(ordered / ratio) < shift(ordered) / 2):
        key = "larger_units" if ratio > 1 else "smaller_units"
        return note(key, column=feature.name, ratio=float(f"{max(ratio, 1 / ratio):.2g}"))
    median, before = (_shown(feature, value) for value in (float(np.median(ordered)), usual(0.5)))
    return note("drift", column=feature.name, median=median, usual=before)


def _shown(feature: NumberFeature, value: float) -> str:
    return str(np.datetime64(int(value), "D")) if feature.kind == "date" else f"{value:.6g}"
