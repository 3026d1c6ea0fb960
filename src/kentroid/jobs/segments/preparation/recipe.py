"""A learned preparation, which turns any rows of a table with the same columns into features."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from kentroid.jobs.segments.preparation.categories import CategoryFeature
from kentroid.jobs.segments.preparation.notes import Note
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.preparation.projection import Projection
from kentroid.jobs.segments.preparation.prototypes import Prototypes
from kentroid.jobs.segments.preparation.roles import Role
from kentroid.storage.model_file import Stored
from kentroid.support.errors import InputError
from kentroid.tables import Table
from kentroid.tables.facts import listed

Feature = NumberFeature | CategoryFeature
Rows = slice | np.ndarray
#: A batch's features stay about this small, so that they stay in the cache.
BATCH_CELLS = 1 << 19


class Decision(NamedTuple):
    role: Role
    notes: list[Note]


class Prepared(NamedTuple):
    """Some rows of a table."""

    #: Which of them have any usable value, and are no subtotal. The other fields cover only those.
    usable: np.ndarray
    #: For each column that is used, what its `read` gave.
    values: list[np.ndarray]
    features: np.ndarray


@dataclass(frozen=True)
class Recipe:
    options: PrepareOptions
    used: list[Feature]
    prototypes: Prototypes
    projection: Projection | None
    #: For every column of the table that it was learned from.
    decisions: dict[str, Decision]
    #: About the table as a whole.
    notes: list[Note]
    #: How that table spelled numbers and dates, for tables too short to show it.
    hints: dict[str, Any]

    @property
    def names(self) -> list[str]:
        """Of the features."""
        if self.projection:
            return [f"component {at + 1}" for at in range(self.projection.axes.shape[1])]
        return [name for column in self.used for name in column.names]

    @property
    def width(self) -> int:
        """How many features there are before any projection."""
        return sum(column.width for column in self.used)

    def require_columns(self, table: Table) -> None:
        absent = [repr(column.name) for column in self.used if table.find(column.name) is None]
        if absent:
            noun = "columns" if len(absent) > 1 else "column"
            raise InputError(
                f"{table.source} lacks the {noun} {', '.join(absent)}, "
                f"which the model uses. It has {listed(table.names, 30)}."
            )

    def batch_rows(self, table: Table) -> int:
        return table.allowance.batch_rows(max(1024, BATCH_CELLS // self.width), self.width)

    def batches(self, table: Table) -> Iterator[slice]:
        return table.runs(self.batch_rows(table))

    def apply(self, table: Table, rows: Rows) -> Prepared:
        values = [column.read(table[column.name], rows) for column in self.used]
        return self.prepare(values, table.are_subtotals(rows) if len(table.subtotals) else None)

    def weights(self, table: Table, rows: np.ndarray) -> np.ndarray | None:
        """How much these rows count in a fit, if not all the same."""
        if (name := self.options.row_weight) is None:
            return None
        weights = table[name].numbers(rows)
        valid = np.isfinite(weights) & (weights >= 0)
        if not valid.all():
            row = rows[~valid][:1]
            raise InputError(
                f"{table.place(int(row[0]))}: the weight in {name!r} is {table[name].cells(row)[0]!r}, "
                "not a number from 0 up."
            )
        return weights

    def prepare(self, values: list[np.ndarray], left_out: np.ndarray | None = None) -> Prepared:
        known = np.array([column.known(each) for column, each in zip(self.used, values, strict=True)])
        usable, incomplete = np.logical_or.reduce(known), ~np.logical_and.reduce(known)
        if left_out is not None:
            usable &= ~left_out
        if not usable.all():
            values, incomplete = [each[usable] for each in values], incomplete[usable]
        return Prepared(usable, values, self._finish(encode(self.used, values), incomplete))

    def jittered(self, values: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Features with the gaps between counts, ratings and categories smoothed over.

        Those gaps come from how things are recorded, and would otherwise pass for the edges of clusters.
        """
        rows = encode(self.used, values, rng)
        return self._finish(rows, np.isnan(rows).any(axis=1))

    def _finish(self, rows: np.ndarray, incomplete: np.ndarray) -> np.ndarray:
        if incomplete.any():
            self.prototypes.fill(rows, np.flatnonzero(incomplete))
        return self.projection.apply(rows) if self.projection else rows

    def to_stored(self) -> Stored:
        fields = {
            "options": asdict(self.options),
            "used": [{"kind": column.kind} | asdict(column) for column in self.used],
            "decisions": {
                name: {"role": role, "notes": [asdict(each) for each in notes]}
                for name, (role, notes) in self.decisions.items()
            },
            "notes": [asdict(each) for each in self.notes],
            "hints": self.hints,
        }
        arrays = {"prototypes": self.prototypes.means, "handicaps": self.prototypes.penalties}
        if self.projection:
            arrays |= {"mean": self.projection.mean, "axes": self.projection.axes}
        return Stored("recipe", fields, arrays)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        used = [_restored_feature(fields) for fields in stored.fields["used"]]
        width = sum(column.width for column in used)
        means = stored.array("prototypes", None, width)
        prototypes = Prototypes(means, penalties=stored.array("handicaps", len(means)))
        projection = None
        if "axes" in stored.arrays:
            projection = Projection(stored.array("mean", width), stored.array("axes", width, None))
        decisions = {
            name: Decision(msgspec.convert(decision["role"], Role), _restored_notes(decision["notes"]))
            for name, decision in stored.fields["decisions"].items()
        }
        notes = _restored_notes(stored.fields["notes"])
        options = stored.value("options", PrepareOptions)
        hints = stored.value("hints", dict[str, dict[str, Literal[".", ",", "dmy", "mdy", "ymd"]]])
        return cls(options, used, prototypes, projection, decisions, notes, hints)


def encode(
    columns: Sequence[Feature], values: Sequence[np.ndarray], jitter: np.random.Generator | None = None
) -> np.ndarray:
    """The columns' features side by side, with NaN for what is missing."""
    by_feature = np.empty((sum(column.width for column in columns), len(values[0])))
    start = 0
    together = _shares_of_ratings(columns, values, jitter) if jitter else {}
    for column, each in zip(columns, values, strict=True):
        out = by_feature[start : start + column.width]
        start += column.width
        if not jitter:
            column.encode(each, out)
        elif isinstance(column, CategoryFeature):
            column.jitter(each, out, jitter)
        elif column.name in together:
            column.jitter(each, out, together[column.name])
        else:
            column.jitter(each, out, jitter.random(len(each)))
    return np.ascontiguousarray(by_feature.T)


def _restored_feature(fields: dict[str, Any]) -> Feature:
    kind: Any = CategoryFeature if fields["kind"] == "category" else NumberFeature
    feature: Feature = msgspec.convert(fields, kind)
    count = feature.width if isinstance(feature, CategoryFeature) else len(feature.marks)
    if not 0 < len(feature.shares) == count or not all(0 <= share <= 1 for share in feature.shares):
        raise ValueError(f"the shares of {feature.name!r} do not match its values")
    return feature


def _restored_notes(stored: Any) -> list[Note]:
    """Notes only explain, so one that this release has no words for is no reason to refuse the model."""
    notes = []
    for each in msgspec.convert(stored, list[Note]):
        with suppress(KeyError, TypeError, ValueError):
            each.say()
            notes.append(each)
    return notes


def _shares_of_ratings(
    columns: Sequence[Feature], values: Sequence[np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Ratings that rise together fill cells that touch only at the corners, so they are jittered together."""
    from kentroid.selection.smoothing import MOST_GRADES, correlated_shares  # too slow to import for predict

    ratings = {
        column.name: np.nan_to_num(column.scaled(each))
        for column, each in zip(columns, values, strict=True)
        if isinstance(column, NumberFeature) and 0 < len(column.marks) <= MOST_GRADES
    }
    if len(ratings) < 2:
        return {}
    return dict(zip(ratings, correlated_shares(np.column_stack([*ratings.values()]), rng).T, strict=True))
