"""One column of a table, whether it came from a file or a data frame."""

import unicodedata
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Literal

import numpy as np

from kentroid.tables.grid import ALL, Rows, as_indices
from kentroid.tables.shapes import shape_of

Kind = Literal["number", "date", "text", "empty"]


class Column(ABC):
    """`rows` is a slice or an array of row numbers. The counts are of the whole column."""

    name: str
    typed_name: str | None = None
    """The header's cell as typed, if there is a header."""
    kind: Kind
    n_rows: int
    n_missing: int
    n_numbers: int = 0
    n_dates: int = 0
    unit: str = ""
    """The sign that most of its numbers carry, such as % or $. 12% is read as 0.12."""
    zero_padded: bool = False
    """Whether some cell is like 00042."""
    uncalculated: bool = False
    """Whether it has formulas with no saved result."""

    @property
    def named(self) -> bool:
        return bool(self.typed_name and self.typed_name.strip())

    @property
    def n_stray(self) -> int:
        """How many cells of a column of numbers or dates are filled with something else."""
        read = {"number": self.n_numbers, "date": self.n_dates}.get(self.kind)
        return 0 if read is None else self.n_rows - self.n_missing - read

    @abstractmethod
    def cells(self, rows: Rows = ALL) -> list[str]:
        """As typed."""

    @abstractmethod
    def numbers(self, rows: Rows = ALL) -> np.ndarray:
        """NaN for each cell that is no number. Raises InputError if their spelling is ambiguous."""

    @abstractmethod
    def dates(self, rows: Rows = ALL) -> np.ndarray:
        """Days since 1970, and otherwise as `numbers`."""

    @abstractmethod
    def _keys(self, rows: Rows) -> np.ndarray:
        """Values that are equal where the cells are."""

    @abstractmethod
    def _missing(self, rows: Rows) -> np.ndarray: ...

    def strays(self, limit: int = 3) -> list[tuple[int, str]]:
        """The first rows counted by `n_stray`, with their cells."""
        return []

    def distinct(self, rows: Rows = ALL) -> int:
        """How many different cells there are, other than missing ones."""
        keys = np.sort(self._keys(rows)[~self._missing(rows)])
        return int(np.count_nonzero(keys[1:] != keys[:-1])) + (len(keys) > 0)

    def categories(self, rows: Rows = ALL, *, verbatim: bool = False) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the different cells, which are in order of first appearance; -1 if missing.

        Unless `verbatim`, spaces and accents are normalised, and N/A and the like are missing.
        """
        firsts, inverse = _firsts_and_places(self._keys(rows))
        order = firsts.argsort()
        examples = as_indices(rows, self.n_rows)[firsts[order]]
        labels = self.cells(examples)
        if not verbatim:
            labels = [
                "" if missing else _category(label)
                for label, missing in zip(labels, self._missing(examples).tolist(), strict=True)
            ]
            if self.kind == "number":  # pandas writes 3 as 3.0 once a column has a blank.
                labels = [label.removesuffix(".0") for label in labels]
        numbering = {"": -1}
        codes = np.empty(len(order), np.int32)
        codes[order] = [numbering.setdefault(label, len(numbering) - 1) for label in labels]
        return codes[inverse], list(numbering)[1:]


def _firsts_and_places(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As np.unique gives them, but without its stable sort of every row."""
    # With counts it sorts, which is faster than its hashing.
    distinct, _ = np.unique(keys, return_counts=True)
    places, firsts = distinct.searchsorted(keys), np.full(len(distinct), len(keys))
    np.minimum.at(firsts, places, np.arange(len(keys)))
    return firsts, places


@lru_cache(maxsize=1 << 13)
def _category(cell: str) -> str:
    return "" if shape_of(cell).missing else tidied(cell)


def tidied(text: str) -> str:
    """With one form of each accent, and single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").replace("\ufeff", "").split())
