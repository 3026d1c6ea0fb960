"""A table: named columns, and where each row came from."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import count, pairwise

import numpy as np

from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.tables.column import Column, tidied
from kentroid.tables.facts import Fact, listed
from kentroid.tables.grid import ALL, Grid, Grids, Rows, as_indices, rows_per_grid

_TEXT_FORMATS = ("csv", "jsonl", "lines")


class Table:
    def __init__(
        self,
        source: str,
        format: str,
        columns: Sequence[Column],
        facts: list[Fact],
        grids: Grids | None = None,
        allowance: Allowance | None = None,
    ) -> None:
        self.source, self.format, self.columns, self._grids = source, format, list(columns), grids
        self.allowance = allowance or Allowance()
        """It sizes the samples and batches that are taken of the table."""
        self.n_rows = columns[0].n_rows
        self.has_header = columns[0].typed_name is not None
        self.facts = facts + _name_columns(self.columns)
        self.names = [column.name for column in columns]
        self.hints: dict[str, dict[str, str]] = {}
        """How this file spells numbers and dates, to pass as `hints` when reading the next."""
        self.subtotals = np.empty(0, np.int64)
        """The rows that only sum up others."""

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, name: str) -> Column:
        if (column := self.find(name)) is not None:
            return column
        near = get_close_matches(name, self.names)
        advice = f"Did you mean {near[0]!r}?" if near else f"Its columns are {listed(self.names, 20)}."
        raise InputError(f"{self.source} has no column {name!r}. {advice}")

    def find(self, name: str) -> Column | None:
        """The column of this name, or else the only one that differs from it in case and spaces alone."""
        exact, loose = self._by_name
        similar = loose.get(_folded(name), [])
        return exact.get(name) or (similar[0] if len(similar) == 1 else None)

    @cached_property
    def _by_name(self) -> tuple[dict[str, Column], dict[str, list[Column]]]:
        loose: dict[str, list[Column]] = {}
        for column in self.columns:
            loose.setdefault(_folded(column.name), []).append(column)
        return dict(zip(self.names, self.columns, strict=True)), loose

    def batches(self) -> Iterator[slice]:
        """All rows, in the runs in which they are stored."""
        if self._grids is not None:
            starts = self._grids.starts.tolist()
        else:
            starts = [*range(0, self.n_rows, rows_per_grid(len(self.columns))), self.n_rows]
        return (slice(start, stop) for start, stop in pairwise(starts))

    def runs(self, size: int) -> Iterator[slice]:
        """The batches, cut to at most this many rows."""
        for batch in self.batches():
            for start in range(batch.start, batch.stop, size):
                yield slice(start, min(start + size, batch.stop))

    def sample(self, n: int, seed: int = 0) -> np.ndarray:
        if n >= self.n_rows:
            return np.arange(self.n_rows)
        return np.sort(np.random.default_rng(seed).choice(self.n_rows, n, replace=False, shuffle=False))

    def are_subtotals(self, rows: Rows) -> np.ndarray:
        return np.isin(as_indices(rows, self.n_rows), self.subtotals)

    def cells(self, rows: Rows = ALL) -> list[list[str]]:
        if self._grids is not None:
            return self._grids.strings(rows, self._positions).tolist()
        return [list(row) for row in zip(*(column.cells(rows) for column in self.columns), strict=True)]

    def lines(self, rows: Rows = ALL) -> np.ndarray:
        """Each row's first line in its file, or its row in a sheet or frame, counted from 1."""
        return as_indices(rows, self.n_rows) + 1 if self._grids is None else self._grids.lines(rows)

    def place(self, row: int) -> str:
        return f"{self.source}, {'line' if self.format in _TEXT_FORMATS else 'row'} {self.lines([row])[0]}"

    def texts(self) -> Iterator[tuple[slice, Grid, list[int]]]:
        """Each batch with its cells as typed, and which of that grid's columns are the table's."""
        for index, rows in enumerate(self.batches()):
            if self._grids is not None:
                yield rows, self._grids.grids[index].part(), self._positions
            else:
                cells = [cell for row in self.cells(rows) for cell in row]
                yield rows, Grid.of(cells, len(self.columns)), list(range(len(self.columns)))

    @cached_property
    def _positions(self) -> list[int]:
        return [column.index for column in self.columns]  # type: ignore[attr-defined]


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, or else `name_2`, `name_3`, ... Case is ignored, as databases and spreadsheets do."""
    folded = {other.strip().casefold() for other in taken}
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in folded)


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ").split())


def _name_columns(columns: list[Column]) -> list[Fact]:
    names = [tidied(column.typed_name or "") for column in columns]
    reserved, repeats, facts = set(names), dict[str, int](), []
    for position, (column, typed) in enumerate(zip(columns, names, strict=True), 1):
        column.name = name = typed or f"column_{position}"
        while column.name in repeats or (column.name in reserved and column.name != typed):
            repeats[name] = repeats.get(name, 1) + 1
            column.name = f"{name}_{repeats[name]}"
        repeats[column.name] = 1
        if typed and column.name != typed:
            facts.append(Fact("repeated_name", {"name": typed, "position": position, "new": column.name}))
    return facts
