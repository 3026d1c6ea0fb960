"""The first and last passes over a table of any size: reading it, and writing it with its labels."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.common.assignment import Assignment
from kentroid.support.pass_progress import pass_progress
from kentroid.tables import ReadOptions, Table, open_table, write_labels


@contextmanager
def open_within(
    path: Path,
    reading: ReadOptions,
    resources: Resources,
    hints: dict[str, Any] | None = None,
    work: Path | None = None,
    verbose: object = False,
) -> Iterator[Table]:
    """Open a table so that it leaves most of the memory for its features."""
    with ExitStack() as stack:
        with pass_progress("reading", verbose) as advance:
            opened = open_table(
                path, reading, memory=resources.budget, scratch=work, hints=hints, progress=advance
            )
            table = stack.enter_context(opened)
        yield table


def label_table(path: Path, table: Table, batches: Iterator[Assignment], verbose: object) -> None:
    """`batches` cover the rows in order, and none reaches across two of the table's own."""

    def columns(rows: slice) -> dict[str, Any]:
        advance(rows.start, len(table))
        parts = [next(batches)]
        while sum(len(part.cluster) for part in parts) < rows.stop - rows.start:
            parts.append(next(batches))
        return vars(Assignment.joined(parts))

    with pass_progress("labelling", verbose) as advance:
        added = write_labels(path, table, columns)
    if renamed := [repr(name) for name in added if name not in Assignment.__annotations__]:
        message = f"The table's columns keep their names, so the results are in {', '.join(renamed)}."
        warnings.warn(message, stacklevel=2)
