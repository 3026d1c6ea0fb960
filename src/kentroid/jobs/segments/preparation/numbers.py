"""A column of numbers or dates as one feature."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from kentroid.jobs.segments.preparation import scales
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.tables import Column

#: Standardised values stop here, so that their squares can always be summed.
FARTHEST = 1e12


@dataclass(frozen=True)
class NumberFeature:
    name: str
    kind: Literal["number", "date"]
    #: Values that mean "missing".
    codes: list[float]
    log_offset: float | None
    center: float
    spread: float
    weight: float
    #: The usual gap between neighbouring values, in the column's own units.
    step: float
    #: For noticing drift: some values, the share of values up to each, and the share of rows with none.
    marks: list[float]
    shares: list[float]
    missing: float

    width = 1

    @classmethod
    def learn(
        cls, name: str, kind: Any, values: np.ndarray, codes: list[float], scale: str, weight: float
    ) -> tuple[Self, list[Note]]:
        """`values` are a sample, with NaN for blanks and codes."""
        ordered = np.sort(values[~np.isnan(values)])
        offset = scales.least_offset(ordered) if scale == "log" else None
        if scale == "auto" and kind == "number":
            offset = scales.log_offset(ordered)
        center, spread = scales.center_and_spread(
            scales.to_log(ordered, offset) if offset else ordered, scale
        )
        marks = np.unique(ordered[np.arange(1, 20) * (len(ordered) - 1) // 20])
        shares = np.searchsorted(ordered, marks, "right") / len(ordered)
        feature = cls(
            name=name,
            kind=kind,
            codes=codes,
            log_offset=offset,
            center=center,
            spread=spread,
            weight=weight,
            step=scales.typical_step(ordered),
            marks=marks.tolist(),
            shares=shares.tolist(),
            missing=1 - len(ordered) / len(values),
        )
        notes = [note("date")] if kind == "date" else []
        notes.append(note("skewed" if offset and scale == "auto" else scale))
        if weight != 1:
            notes.append(note("weight_given", weight=weight))
        return feature, notes

    @classmethod
    def plain(cls, name: str) -> Self:
        """One that leaves its values as they are."""
        return cls(name, "number", [], None, 0.0, 1.0, 1.0, 0.0, [], [], 0.0)

    @property
    def names(self) -> list[str]:
        return [self.name]

    def read(self, column: Column, rows: slice | np.ndarray) -> np.ndarray:
        """In the column's own units, with NaN for what is missing."""
        return without_codes(column.dates(rows) if self.kind == "date" else column.numbers(rows), self.codes)

    def unreadable(self, column: Column, rows: np.ndarray) -> tuple[int, list[str]]:
        """How many of the column's cells are filled with something else, and some of those."""
        if column.kind == self.kind:
            count, cells = column.n_stray, [cell for _, cell in column.strays()]
        else:
            if self.kind == "date":
                values, readable = column.dates(rows), column.n_dates
            else:
                values, readable = column.numbers(rows), column.n_numbers
            indices, labels = column.categories(rows)
            others = indices[np.isnan(values) & (indices >= 0)]
            count = column.n_rows - column.n_missing - readable if len(others) else 0
            cells = [labels[at] for at in np.unique(others)[:3]]
        return count, [repr(cell[:20]) for cell in dict.fromkeys(cells)]

    def known(self, values: np.ndarray) -> np.ndarray:
        return ~np.isnan(values)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (scales.to_log(values, self.log_offset) if self.log_offset else values) - self.center
            scaled *= self.weight / self.spread
        return scaled if self.spread == 1 else np.clip(scaled, -FARTHEST, FARTHEST, out=scaled)

    def unscaled(self, scaled: float) -> float:
        value = scaled * self.spread / self.weight + self.center
        return float(np.copysign(np.expm1(abs(value)) * self.log_offset, value) if self.log_offset else value)

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        """`out` has a row for each of this column's features."""
        out[0] = self.scaled(values)

    def jitter(self, values: np.ndarray, out: np.ndarray, shares: np.ndarray) -> None:
        """Spread each value over its step, by a share from 0 to 1."""
        out[0] = self.scaled(values + self.step * (shares - 0.5))


def without_codes(values: np.ndarray, codes: list[float]) -> np.ndarray:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    for code in (*codes, -np.inf, np.inf):
        if low <= code <= high:
            values = np.where(values == code, np.nan, values)
    return values
