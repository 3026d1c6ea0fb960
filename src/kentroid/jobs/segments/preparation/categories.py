"""A column of categories as one feature for each."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.tables import Column

#: Beyond the commonest, categories share one feature.
MOST_LEVELS, MOST_LEVELS_IF_ASKED = 24, 200
MISSING, UNSEEN = -1, -2
#: Noise of this size, in units of a category's feature, closes the gap between two categories.
JITTER = 0.7
OTHER = "(other)"


@lru_cache(maxsize=1 << 13)
def level_key(label: str) -> str:
    """The same for the spellings that one category takes on its way through spreadsheets."""
    key = " ".join(unicodedata.normalize("NFKC", label).split()).casefold().rstrip(".。") or label
    if whole := re.fullmatch(r"(-?)0*(\d+)(?:\.0*)?", key):
        return whole[1] + whole[2]
    return {"true": "1", "false": "0"}.get(key, key)


def count_levels(column: Column, rows: slice | np.ndarray, codes: list[str]) -> list[tuple[str, int]]:
    """Each category under its commonest spelling, commonest first. `codes` are the keys of missing values."""
    indices, labels = column.categories(rows)
    counts = np.bincount(indices[indices >= 0], minlength=len(labels)).tolist()
    spellings, totals = dict[str, str](), Counter[str]()
    for count, label in sorted(zip(counts, labels, strict=True), key=lambda pair: (-pair[0], pair[1])):
        if (key := level_key(label)) not in codes:
            totals[spellings.setdefault(key, label)] += count
    return totals.most_common()


@dataclass(frozen=True)
class CategoryFeature:
    name: str
    levels: list[str]
    #: Whether one more feature stands for all other categories.
    has_other: bool
    #: The keys of the labels that mean "missing".
    codes: list[str]
    #: The value of a row's own feature; the others are 0.
    weight: float
    #: For noticing drift: each feature's share of the values, and the share of rows with none.
    shares: list[float]
    missing: float

    kind = "category"

    @classmethod
    def learn(cls, column: Column, rows: np.ndarray, codes: list[str], most: int) -> tuple[Self, list[Note]]:
        labels, counts = zip(*count_levels(column, rows, codes), strict=True)
        known = sum(counts)
        has_other = len(labels) > most + 1
        notes = []
        if has_other:
            labels = labels[:most]
            counts = (*counts[:most], sum(counts[most:]))
            notes.append(note("rare_levels", count=most))
        shares = [count / known for count in counts]
        missing = 1 - known / len(rows)
        return cls(column.name, list(labels), has_other, codes, 1.0, shares, missing), notes

    @property
    def labels(self) -> list[str]:
        return [*self.levels, OTHER] if self.has_other else self.levels

    @property
    def width(self) -> int:
        return len(self.levels) + self.has_other

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={label}" for label in self.labels]

    @cached_property
    def _indices(self) -> dict[str, int]:
        indices = {level_key(level): at for at, level in enumerate(self.levels)}
        return dict.fromkeys(self.codes, MISSING) | indices

    def index_of(self, label: str) -> int:
        return self._indices.get(level_key(label), len(self.levels) if self.has_other else UNSEEN)

    def read(self, column: Column, rows: slice | np.ndarray) -> np.ndarray:
        """Each row's index among the features, or MISSING or UNSEEN."""
        indices, labels = column.categories(rows)
        return np.array([*map(self.index_of, labels), MISSING])[indices]

    def known(self, values: np.ndarray) -> np.ndarray:
        return values >= 0

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        """`out` has a row for each of this column's features."""
        np.multiply(values == np.arange(self.width)[:, None], self.weight, out=out)
        out[:, values < 0] = np.nan

    def jitter(self, values: np.ndarray, out: np.ndarray, rng: np.random.Generator) -> None:
        self.encode(values, out)
        out += rng.normal(0, JITTER * self.weight, out.shape)
