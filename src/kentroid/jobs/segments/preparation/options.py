"""What the user says about a table's columns, overriding what would be decided for them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Self

from kentroid.support.errors import InputError

if TYPE_CHECKING:
    from kentroid.tables import Table

SCALES = ("auto", "standard", "log", "robust", "minmax", "none")


@dataclass(frozen=True)
class PrepareOptions:
    #: Use exactly these. Empty leaves the choice open.
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    #: The column that says how much each row counts.
    row_weight: str | None = None
    column_weights: Mapping[str, float] = field(default_factory=dict)
    scale: str = "auto"
    column_scales: Mapping[str, str] = field(default_factory=dict)
    #: A number of principal components, or the share of the variance to keep.
    pca: int | float | None = None
    keep_codes: bool = False

    def __post_init__(self) -> None:
        for scale in (self.scale, *self.column_scales.values()):
            if scale not in SCALES:
                raise InputError(f"The scale must be one of {', '.join(SCALES)}, not {scale!r}.")
        for name, weight in self.column_weights.items():
            if not (isinstance(weight, Real) and 0 < weight < math.inf):
                raise InputError(f"The weight of {name!r} must be a number above 0, not {weight!r}.")
        is_count = isinstance(self.pca, Integral) and self.pca >= 1
        is_share = isinstance(self.pca, Real) and 0 < self.pca < 1
        if not (self.pca is None or is_count or is_share):
            raise InputError(f"pca must be a number of components or a share below 1, not {self.pca!r}.")

    def resolved(self, table: "Table") -> Self:
        """With every name spelled as the table spells it."""
        options = replace(
            self,
            columns=_find(table, self.columns),
            ignore=_find(table, self.ignore),
            categorical=_find(table, self.categorical),
            pca=self.pca and (int(self.pca) if self.pca >= 1 else float(self.pca)),
            row_weight=self.row_weight and table[self.row_weight].name,
            column_weights={
                n: float(w) for key, w in self.column_weights.items() for n in _find(table, [key])
            },
            column_scales={n: s for key, s in self.column_scales.items() for n in _find(table, [key])},
        )
        for name in (*options.columns, *options.described):
            if name in options.ignore or (options.columns and name not in options.columns):
                raise InputError(f"The column {name!r} is both asked for and left out.")
        return options

    @property
    def described(self) -> list[str]:
        """Columns that the user means to be used, having said how."""
        return [*self.categorical, *self.column_weights, *self.column_scales]

    def flags(self) -> list[str]:
        """The command-line arguments that give these options."""
        pairs: list[tuple[str, object]] = [
            *(("--columns", name) for name in self.columns),
            *(("--ignore", name) for name in self.ignore),
            *(("--categorical", name) for name in self.categorical),
            ("--weight", self.row_weight),
            *(("--weight", f"{name}={weight}") for name, weight in self.column_weights.items()),
            ("--scale", None if self.scale == "auto" else self.scale),
            *(("--scale", f"{name}={scale}") for name, scale in self.column_scales.items()),
            ("--pca", self.pca),
        ]
        words = [str(word) for pair in pairs if pair[1] is not None for word in pair]
        return [*words, "--keep-codes"] if self.keep_codes else words


def _find(table: "Table", entries: Iterable[str]) -> tuple[str, ...]:
    """An entry is one name or, if no column has that name, several with commas between them."""
    lists = ([entry] if table.find(entry) else re.split("[,，]", entry) for entry in entries)
    return tuple(table[name.strip()].name for names in lists for name in names if name.strip())
