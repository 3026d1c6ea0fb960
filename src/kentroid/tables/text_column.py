"""A column whose cells came as text, held as their shapes and digits."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from kentroid.support.errors import InputError
from kentroid.tables.column import Column
from kentroid.tables.date_spelling import DateSpelling
from kentroid.tables.digits import Digits
from kentroid.tables.grid import ALL, Grids, Rows, count_of
from kentroid.tables.number_spelling import NumberSpelling
from kentroid.tables.options import DATE_ORDERS
from kentroid.tables.scanning import FIRST_SHAPE, MIX, WORD_DIGITS
from kentroid.tables.shapes import BLANK, WORDS, Shape
from kentroid.tables.store import CellBundle

MAJORITY = 0.8
"""The share of filled cells that makes a column one of numbers or dates."""
_EXACT_DIGITS = 15
_REAL_CLOCKS = 0.95


@dataclass
class Reduced:
    """What scanning made of a column."""

    bundles: list[CellBundle]
    """For each grid, the cells' codes and two words of digits, of this column and its neighbours."""
    place: int
    """Among those columns."""
    shapes: list[Shape] = field(default_factory=lambda: [BLANK, WORDS, BLANK])
    examples: list[tuple[int, str]] = field(default_factory=lambda: [(0, "")] * FIRST_SHAPE)
    """The first row and cell of each shape."""
    hashes: np.ndarray = field(default_factory=lambda: np.zeros(FIRST_SHAPE, np.uint64))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(FIRST_SHAPE, np.int64))
    native: bool = False

    def load(self, grid: int, rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes, high, low = self.bundles[grid].arrays(3 * self.place, 3)
        chosen = codes[rows]
        return chosen, high[rows], low[rows] if len(low) else np.zeros(len(chosen), np.uint8)


@dataclass(frozen=True)
class DateEvidence:
    orders: list[str]
    """The orders that make the most cells real dates. Empty if the order makes no difference."""
    valid: dict[str, int]
    example: int
    """A row that depends on the order."""


class TextColumn(Column):
    def __init__(self, grids: Grids, index: int, reduced: Reduced) -> None:
        self.index, self.native, self.n_rows = index, reduced.native, grids.n_rows
        self._grids, self._reduced = grids, reduced
        self.decimal, self.date_order = ".", "dmy"
        self.number_doubt = self.date_doubt = ""
        self._drop_false_clocks()
        self._keep_one_measure()
        if all(spelling.bound for spelling, _, _ in self.spellings()):  # <50 and >=50 are two categories.
            reduced.shapes = [WORDS if shape.number else shape for shape in reduced.shapes]
        self._restore_percent_signs()
        self.n_numbers = self._count(lambda shape: shape.number)
        filled = self.n_rows - self._count(lambda shape: shape.missing_number)
        # Spelled like 20240131, a date is also a number.
        eights = self._count(lambda shape: shape.number and shape.date and "year" in shape.date.fields)
        compact = eights >= MAJORITY * filled > 0
        dated = compact or self._count(lambda shape: shape.date and not shape.number)
        self.date_evidence = self._weigh_dates() if dated else DateEvidence([], {}, 0)
        self.n_dates = max(self.date_evidence.valid.values(), default=0)
        if self.n_numbers >= MAJORITY * filled > 0 and not (compact and self.n_dates >= self.n_numbers):
            self.kind = "number"
        elif self.n_dates >= MAJORITY * filled > 0:
            self.kind = "date"
        else:
            self.kind = "text" if filled or self._count(lambda shape: not shape.missing) else "empty"
        self.n_missing = self._count(self._means_missing)
        units: Counter[str] = Counter()
        for spelling, count, _ in self.spellings():
            units[spelling.unit] += count
            self.zero_padded |= spelling.zero_padded
        self.unit = units.most_common(1)[0][0] if units else ""

    def _drop_false_clocks(self) -> None:
        """Beside 30:70, 50:50 is a ratio."""
        shapes = self._reduced.shapes
        clocks = [bool(shape.number and shape.number.colons) for shape in shapes]
        if not any(clocks):
            return
        real = 0
        for index in range(len(self._reduced.bundles)):
            for shape, _, digits in self._by_shape(*self._reduced.load(index, ALL), np.array(clocks)):
                assert shape.number
                real += int(np.isfinite(shape.number.read(digits, ".")).sum())
        if real < _REAL_CLOCKS * self._reduced.counts[clocks].sum():
            self._reduced.shapes = [WORDS if clock else s for s, clock in zip(shapes, clocks, strict=True)]

    def _keep_one_measure(self) -> None:
        """Among kilograms, 300 g is not 300. Cells in any but the commonest measure are words."""
        measures: Counter[str] = Counter()
        for spelling, count, _ in self.spellings():
            measures[spelling.measure] += count * bool(spelling.measure)
        kept = ("", *(measure for measure, _ in measures.most_common(1)))
        self._reduced.shapes = [
            WORDS if shape.number and shape.number.measure not in kept else shape
            for shape in self._reduced.shapes
        ]

    def _restore_percent_signs(self) -> None:
        """Beside 12%, a bare 15 is 15%, but a bare 0.15 is already a share."""
        if not any(spelling.unit == "%" for spelling, _, _ in self.spellings()):
            return
        bare = [(count, cell.strip(" +-")) for s, count, (_, cell) in self.spellings() if not s.unit]
        if sum(count * (-1 if cell[0] in "0.," else 1) for count, cell in bare if cell != "0") > 0:
            self._reduced.shapes = [
                replace(shape, number=replace(shape.number, power=-2))
                if shape.number and not shape.number.unit
                else shape
                for shape in self._reduced.shapes
            ]

    @property
    def is_margin(self) -> bool:
        if self.kind != "empty":
            return False
        cells = [self.typed_name or "", *(cell for _, cell in self._reduced.examples)]
        return not "".join(cells).strip(" \t,;")

    def spellings(self) -> Iterator[tuple[NumberSpelling, int, tuple[int, str]]]:
        """Each way that it spells numbers, how often, and the first such row and cell."""
        reduced = self._reduced
        for shape, count, example in zip(
            reduced.shapes, reduced.counts.tolist(), reduced.examples, strict=True
        ):
            if shape.number:
                yield shape.number, count, example

    def ordered_dates(self) -> list[DateSpelling]:
        """Its spellings of dates that depend on the order of day and month."""
        return [shape.date for shape in self._reduced.shapes if shape.date and shape.date.needs_order]

    def rows_ending_in(self, endings: Sequence[str]) -> np.ndarray:
        """Rows whose cells have three or more bytes, and the same last three as one of `endings`."""
        found = [np.empty(0, np.int64)]
        if self.n_numbers + self.n_missing == self.n_rows:
            return found[0]
        tails = [int.from_bytes(ending.encode()[-3:]) for ending in endings]
        for start, grid in zip(self._grids.starts, self._grids.grids, strict=False):
            text, offsets = grid.text[:], grid.offsets[:]
            ends = offsets[self.index + 1 :: grid.width]
            rows = np.flatnonzero(ends - offsets[self.index : -1 : grid.width] >= 3)
            last = text[ends[rows] - np.array([[3], [2], [1]])]
            found.append(start + rows[np.isin([1 << 16, 1 << 8, 1] @ last, tails)])
        return np.concatenate(found)

    def cells(self, rows: Rows = ALL) -> list[str]:
        return self._grids.strings(rows, [self.index])[:, 0].tolist()

    def numbers(self, rows: Rows = ALL) -> np.ndarray:
        if self.number_doubt:
            raise InputError(self.number_doubt)
        return self._gather(rows, np.float64, self._read_numbers)

    def dates(self, rows: Rows = ALL) -> np.ndarray:
        if self.date_doubt:
            raise InputError(self.date_doubt)
        return self._gather(rows, np.float64, self._read_dates)

    def strays(self, limit: int = 3) -> list[tuple[int, str]]:
        read = self._read_numbers if self.kind == "number" else self._read_dates
        found: list[int] = []
        for start, stop in pairwise(self._grids.starts.tolist()):
            if len(found) >= min(limit, self.n_stray):
                break
            rows = slice(start, stop)
            stray = np.isnan(self._gather(rows, np.float64, read)) & ~self._missing(rows)
            found += (start + np.flatnonzero(stray)[: limit - len(found)]).tolist()
        return list(zip(found, self.cells(found), strict=True))

    def _keys(self, rows: Rows) -> np.ndarray:
        hashes = self._reduced.hashes
        return self._gather(rows, np.uint64, lambda codes, high, low: hashes[codes] + high + low * MIX)

    def _missing(self, rows: Rows) -> np.ndarray:
        missing = np.array([self._means_missing(shape) for shape in self._reduced.shapes])
        return self._gather(rows, np.bool_, lambda codes, *_: missing[codes])

    def _means_missing(self, shape: Shape) -> bool:
        return shape.missing if self.kind == "text" else shape.missing_number

    def _count(self, test: Callable[[Shape], object]) -> int:
        return int(self._reduced.counts[[bool(test(shape)) for shape in self._reduced.shapes]].sum())

    def _gather(self, rows: Rows, dtype: type, read: Callable[..., np.ndarray]) -> np.ndarray:
        found: np.ndarray = np.empty(count_of(rows, self.n_rows), dtype)
        for index, local, places in self._grids.locate(rows):
            found[places] = read(*self._reduced.load(index, local))
        return found

    def _by_shape(
        self, codes: np.ndarray, high: np.ndarray, low: np.ndarray, wanted: np.ndarray
    ) -> Iterator[tuple[Shape, np.ndarray, Digits]]:
        for code in np.flatnonzero(wanted & (np.bincount(codes, minlength=len(wanted)) > 0)):
            shape, places = self._reduced.shapes[code], np.flatnonzero(codes == code)
            yield shape, places, Digits(high[places], low[places], shape.digits)

    @cached_property
    def _divisors(self) -> tuple[np.ndarray, np.ndarray]:
        """For each shape, what turns its digits into a number, or else whether it takes more than that."""
        shapes = self._reduced.shapes
        long = any(shape.number and shape.digits > _EXACT_DIGITS for shape in shapes)
        divisors = np.full(len(shapes), np.nan, np.longdouble if long else np.float64)
        unusual = np.zeros(len(shapes), bool)
        for code, shape in enumerate(shapes):
            if number := shape.number:
                power = number.power_of_ten(self.decimal)
                unusual[code] = (
                    power > 0 or number.exponent_sign or number.colons or shape.digits > WORD_DIGITS
                )
                divisors[code] = (-1) ** number.negative * 10.0**-power
        return divisors, unusual

    def _read_numbers(self, codes: np.ndarray, high: np.ndarray, low: np.ndarray) -> np.ndarray:
        divisors, unusual = self._divisors
        values = high / divisors.take(codes)
        if unusual.any():
            for shape, places, digits in self._by_shape(codes, high, low, unusual):
                assert shape.number
                values[places] = shape.number.read(digits, self.decimal)
        return values

    def _read_dates(
        self, codes: np.ndarray, high: np.ndarray, low: np.ndarray, order: str = ""
    ) -> np.ndarray:
        values = np.full(len(codes), np.nan)
        dated = np.array([shape.date is not None for shape in self._reduced.shapes])
        for shape, places, digits in self._by_shape(codes, high, low, dated):
            assert shape.date
            values[places] = shape.date.read(digits, order or self.date_order)
        return values

    def _weigh_dates(self) -> DateEvidence:
        orders = DATE_ORDERS if self.ordered_dates() else DATE_ORDERS[:1]
        valid = dict.fromkeys(orders, 0)
        earliest, latest = dict.fromkeys(orders, np.inf), dict.fromkeys(orders, -np.inf)
        differing: dict[str, int] = {}
        for index, start in enumerate(self._grids.starts[:-1].tolist()):
            cells = self._reduced.load(index, ALL)
            readings = {order: self._read_dates(*cells, order) for order in orders}
            for order, days in readings.items():
                real = ~np.isnan(days)
                valid[order] += int(real.sum())
                earliest[order] = days[real].min(initial=earliest[order])
                latest[order] = days[real].max(initial=latest[order])
                if (differs := np.nan_to_num(days) != np.nan_to_num(readings["dmy"])).any():
                    differing.setdefault(order, start + int(differs.argmax()))
        best = [order for order in orders if valid[order] == max(valid.values())]
        # Nearly every 31/01/24 could also be in 2031, which is believed only if the dates then lie closer.
        spans = {order: latest[order] - earliest[order] for order in best}
        if len(best) > 1 and "ymd" in best and 2 * spans["ymd"] >= spans[best[0]]:
            best.remove("ymd")
        if len(orders) == 1 or (best == ["dmy", "mdy"] and "mdy" not in differing):
            best = []
        return DateEvidence(best, valid, differing.get(best[-1], 0) if best else 0)
