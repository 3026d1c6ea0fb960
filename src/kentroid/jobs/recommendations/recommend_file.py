"""From a table of events to a table of suggestions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kentroid.jobs.recommendations.events import Histories, IdColumn
from kentroid.jobs.recommendations.recall import Recall
from kentroid.jobs.recommendations.suggestions import suggest
from kentroid.storage.atomic import staged_file
from kentroid.support.errors import InputError
from kentroid.tables import Column, Fact, ReadOptions, Table, open_table, write_table


@dataclass(frozen=True)
class RecommendRequest:
    events: Path
    user: str
    item: str
    out: Path
    reading: ReadOptions
    rating: str | None = None
    top: int = 10
    k: int | None = None
    seed: int = 0
    threads: int | None = None
    force: bool = False


@dataclass(frozen=True)
class RecommendSummary:
    events: int
    users: int
    items: int
    k: int
    suggestions: int
    #: Users who share no item with another, and so get the most popular ones.
    unplaced: int
    recall: Recall | None
    facts: list[Fact]


def recommend_file(request: RecommendRequest) -> RecommendSummary:
    if request.out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--out must be a file whose name ends in .csv or .xlsx, not {request.out}.")
    with staged_file(request.out, [request.events], request.force) as draft:
        with open_table(request.events, request.reading) as table:
            users, items = _coded(table[request.user]), _coded(table[request.item])
            ratings = None if request.rating is None else _ratings(table, table[request.rating])
            histories, events, facts = Histories.of(users, items, ratings), len(table), table.facts
        del users, items, ratings
        result = suggest(
            histories, request.top, request.k, np.random.default_rng(request.seed), request.threads
        )
        write_table(draft, result.table)
    return RecommendSummary(
        events=events,
        users=len(histories.users),
        items=len(histories.items),
        k=result.k,
        suggestions=len(result.table[histories.user]),
        unplaced=int(np.count_nonzero(result.labels < 0)),
        recall=result.recall,
        facts=facts,
    )


def _coded(column: Column) -> IdColumn:
    """Cells are taken as typed, so "None" is a name."""
    codes, typed = column.categories(verbatim=True)
    return IdColumn.of(column.name, codes, [cell.strip() for cell in typed])


def _ratings(table: Table, column: Column) -> np.ndarray:
    if column.kind != "number":
        raise InputError(f"The rating column {column.name!r} of {table.source} does not hold numbers.")
    for row, cell in column.strays(1):
        raise InputError(
            f"{table.place(row)}: the rating {cell!r} is no number. Correct it, or use --missing."
        )
    return column.numbers()
