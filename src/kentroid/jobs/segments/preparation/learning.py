"""Learn how to prepare a table from a sample of its rows."""

from dataclasses import dataclass, field

import numpy as np

from kentroid.jobs.segments.preparation import missing_codes
from kentroid.jobs.segments.preparation.categories import (
    MOST_LEVELS,
    MOST_LEVELS_IF_ASKED,
    CategoryFeature,
    level_key,
)
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.numbers import NumberFeature, without_codes
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.preparation.projection import Projection
from kentroid.jobs.segments.preparation.prototypes import MOST_ROWS, Prototypes, subsample
from kentroid.jobs.segments.preparation.recipe import Decision, Feature, Recipe, encode
from kentroid.jobs.segments.preparation.roles import RoleAndReason, kind_of, role_of_numbers, role_of_text
from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES
from kentroid.tables import Column, Table

#: A sample has fewer rows if they are so wide that it would pass this many cells.
SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 2_000_000, 2000
MOST_FEATURES = 50_000
RESULT_COLUMNS = ("cluster", "distance", "anomaly_score", "is_anomaly")


@dataclass
class _NumericSample:
    """A column's sample, with NaN for blanks and codes."""

    kind: str
    values: np.ndarray
    codes: list[float] = field(default_factory=list)
    #: The codes that the sample has.
    found: list[float] = field(default_factory=list)

    @property
    def known(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    def drop(self, codes: list[float]) -> None:
        self.found = sorted({*self.found, *(code for code in codes if code in self.values)})
        self.codes = sorted({*self.codes, *codes})
        self.values = without_codes(self.values, codes)


def sample_size(columns: int) -> int:
    return min(SIZES.table_sample_rows, max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // columns))


def sample_rows(table: Table, at_least: int = 0) -> np.ndarray:
    width = len(table.columns)
    rows = table.sample(table.allowance.sample_rows(max(at_least, sample_size(width)), width))
    return rows[~table.are_subtotals(rows)]


def most_features(options: PrepareOptions, columns: int) -> int:
    """What a table's columns make if all of them hold categories."""
    plain = (MOST_LEVELS + 1) * (len(options.columns) or columns)
    return min(MOST_FEATURES, plain + MOST_LEVELS_IF_ASKED * len(options.categorical))


def learn_recipe(table: Table, rows: np.ndarray, options: PrepareOptions) -> Recipe:
    from kentroid.jobs.segments.preparation.weighting import weight_columns

    options = options.resolved(table)
    decisions = {name: Decision("ignored", [why]) for name, why in _set_aside(table, options).items()}
    open_columns = [column for column in table.columns if column.name not in decisions]
    numbers = _read_numbers(open_columns, rows, options)
    used: list[Feature] = []
    for column in open_columns:
        feature, decisions[column.name] = _learn_column(column, rows, numbers.get(column.name), options)
        if feature:
            used.append(feature)
    if not used:
        reasons = (f"{name!r}: {notes[0].say()}" for name, (_, notes) in list(decisions.items())[:10])
        raise InputError(f"{table.source} has no column to cluster by. {' '.join(reasons)}")
    width = sum(column.width for column in used)
    if width > MOST_FEATURES:
        raise InputError(
            f"With one for each category, {table.source} has {width:,} features, and the limit is "
            f"{MOST_FEATURES:,}. Choose some of its columns."
        )
    table.allowance.admit(table.source, features=width)
    most = table.allowance.sample_rows(len(rows), width)
    few = rows if options.pca else subsample(rows, MOST_ROWS)
    values = [column.read(table[column.name], few) for column in used]
    used, reasons_for_weights = weight_columns(used, values, options, most)
    for name, reason in reasons_for_weights.items():
        decisions[name].notes.append(reason)
    encoded = encode(used, [subsample(each, most) for each in values])
    encoded = encoded[~np.isnan(encoded).all(axis=1)]
    prototypes = Prototypes.learn(encoded)
    projection = None
    notes = []
    if len(rows) < len(table) - len(table.subtotals):
        notes.append(note("sampled", count=len(rows)))
    if options.pca:
        prototypes.fill(encoded, np.flatnonzero(np.isnan(encoded).any(axis=1)))
        projection, kept = Projection.learn(encoded, options.pca)
        notes.append(note("pca", count=projection.axes.shape[1], features=encoded.shape[1], share=kept))
    return Recipe(
        options, used, prototypes, projection, {n: decisions[n] for n in table.names}, notes, table.hints
    )


def _set_aside(table: Table, options: PrepareOptions) -> dict[str, Note]:
    """The columns whose values need no look."""
    reasons: dict[str, Note] = {}
    if set(RESULT_COLUMNS) <= set(table.names):
        asked = (*options.columns, *options.described)
        earlier = (name for name in table.names if name.rstrip("0123456789").rstrip("_") in RESULT_COLUMNS)
        reasons |= {name: note("earlier_result") for name in earlier if name not in asked}
    if options.columns:
        reasons |= {name: note("not_chosen") for name in table.names if name not in options.columns}
    if options.row_weight:
        reasons[options.row_weight] = note("row_weight")
    return reasons | {name: note("ignored") for name in options.ignore if name != options.row_weight}


def _read_numbers(
    columns: list[Column], rows: np.ndarray, options: PrepareOptions
) -> dict[str, _NumericSample]:
    kinds = {c: kind_of(c, rows) for c in columns if c.name not in options.categorical}
    numbers = {
        c.name: _NumericSample(kind, without_codes(c.numbers(rows), []))
        for c, kind in kinds.items()
        if kind == "number"
    }
    dates = {c.name: _NumericSample(kind, c.dates(rows)) for c, kind in kinds.items() if kind == "date"}
    if not options.keep_codes:
        for sample in dates.values():
            sample.drop(missing_codes.find_date_codes(sample.known))
        for sample in numbers.values():
            sample.drop(missing_codes.find_codes(sample.known))
        # A table tends to use one code throughout, so a column may have it too rarely to show it alone.
        found = [code for sample in numbers.values() for code in sample.found if code <= -99]
        for sample in numbers.values():
            rest = sample.known[~np.isin(sample.known, found)]
            if len(rest) and np.ptp(rest):
                sample.drop(missing_codes.implausible_codes(rest.min(), rest.max(), found))
    return numbers | dates


def _learn_column(
    column: Column, rows: np.ndarray, numbers: _NumericSample | None, options: PrepareOptions
) -> tuple[Feature | None, Decision]:
    name = column.name
    role, reason = _role(column, rows, numbers, options)
    if column.uncalculated and reason and reason.key in ("empty", "mostly_missing"):
        reason = note("uncalculated")
    notes = [reason] if reason else []
    if role == "ignored":
        return None, Decision(role, notes)
    feature: Feature
    if role == "category":
        if name in options.column_scales:
            raise InputError(f"The column {name!r} holds categories, which have a weight but no scale.")
        usual_codes = [] if options.keep_codes else [-99.0, -999.0, -9999.0]
        codes = numbers.codes if numbers else usual_codes
        most = MOST_LEVELS_IF_ASKED if name in options.categorical else MOST_LEVELS
        feature, more = CategoryFeature.learn(column, rows, [level_key(f"{c:.15g}") for c in codes], most)
    else:
        assert numbers is not None
        scale = options.column_scales.get(name, options.scale)
        weight = options.column_weights.get(name, 1.0)
        if role == "date" and scale == "log":
            scale = "standard"
        feature, more = NumberFeature.learn(name, role, numbers.values, numbers.codes, scale, weight)
        count, examples = feature.unreadable(column, rows)
        if count:
            more.append(note(f"stray_{role}", count=count, examples=examples))
    if numbers and numbers.found:
        shown = [str(np.datetime64(int(c), "D")) if role == "date" else f"{c:.15g}" for c in numbers.found]
        more.append(note("codes", codes=shown))
    return feature, Decision(role, notes + more)


def _role(
    column: Column, rows: np.ndarray, numbers: _NumericSample | None, options: PrepareOptions
) -> RoleAndReason:
    name = column.name
    asked = name in options.columns or name in options.described
    if numbers is None:
        return role_of_text(column, rows, asked)
    role, reason = role_of_numbers(column, numbers.kind, rows, numbers.known, asked)
    # Whoever scales a column, or turns scaling off, means its values as numbers.
    is_flag = reason is not None and reason.key == "flag"
    if role == "category" and (name in options.column_scales or (is_flag and options.scale == "none")):
        return "number", None
    return role, reason
