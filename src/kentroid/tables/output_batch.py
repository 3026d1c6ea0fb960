"""Some rows on their way to a file."""

from dataclasses import dataclass, field
from typing import Any

from kentroid.tables.grid import ALL, Grid
from kentroid.tables.table import Table


@dataclass(frozen=True)
class Batch:
    added: list[Any]
    """Columns of results, each an array or a list."""
    grid: Grid | None = None
    """The cells that come before them, which are `rows` of `table`."""
    positions: list[int] = field(default_factory=list)
    """Which of the grid's columns are the table's."""
    table: Table | None = None
    rows: slice = field(default_factory=lambda: ALL)
