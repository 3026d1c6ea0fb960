"""What the reader of each format hands on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kentroid.tables.grid import Grid


@dataclass(frozen=True)
class Sheet:
    source: str
    format: str
    header: list[str] | None
    width: int
    grids: Iterable[Grid]
    """The rows of data. They can be passed over once."""
    delimiter: str = ","
    """It hints at the decimal mark."""
    uncalculated: Sequence[int] = ()
    """The columns that have formulas with no saved result."""
