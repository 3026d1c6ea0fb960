"""Write a clustered table as labels.csv and clusters.csv."""

import csv
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from kentroid.workflows.csv_source import sql_text
from kentroid.workflows.header import as_number
from kentroid.workflows.tables import Table


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if re.match(r"\s*[=+\-@＝＋－＠]", text) and as_number(text) is None else text


def unused_name(name: str, taken: Sequence[str]) -> str:
    """`name`, or else `name_2`, `name_3`, ... Case is ignored, as databases and spreadsheets do."""
    folded = {other.strip().casefold() for other in taken}
    candidates = [name, *(f"{name}_{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in folded)


def write_labels(path: Path, table: Table, labels: np.ndarray, distances: np.ndarray) -> None:
    """The input's cells as typed, with each row's cluster and its distance to the centre."""
    source = table.source
    body = source.copy.with_name("labelled.csv")
    rows = f"SELECT * FROM {source.scan(len(table.names))} OFFSET {int(table.has_header)}"
    source.database.register("result", {"cluster": labels, "distance": distances})
    source.database.execute(
        f"COPY (SELECT * FROM ({rows}) POSITIONAL JOIN result) TO {sql_text(str(body))} (HEADER false)"
    )
    added = [unused_name(name, table.names) for name in ("cluster", "distance")]
    with _csv_file(path, [*table.names, *added]) as file, body.open(encoding="utf-8", newline="") as text:
        shutil.copyfileobj(text, file)


def write_clusters(path: Path, names: Sequence[str], sizes: Sequence[int], centers: np.ndarray) -> None:
    added = [unused_name(name, names) for name in ("cluster", "size")]
    with _csv_file(path, [*added, *names]) as file:
        rows = ([cluster, sizes[cluster], *center] for cluster, center in enumerate(centers.tolist()))
        csv.writer(file, lineterminator="\n").writerows(rows)


@contextmanager
def _csv_file(path: Path, names: Sequence[str]) -> Iterator[TextIO]:
    # Written here because DuckDB renames empty and repeated names. Excel needs the mark to read UTF-8.
    encoding = "utf-8" if all(name.isascii() for name in names) else "utf-8-sig"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(map(escape_formula, names))
        yield file
