"""List the rows of a file that are most like one of them, by a saved model's features.

For one query an index would cost more than it saves, so this is one exact pass, a batch at a time.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.jobs.arrays.rows import array_batches, open_array, take_rows
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.neighbors.row_lookup import find_row, id_columns, numbered_row
from kentroid.jobs.predict.models import open_model
from kentroid.jobs.segments.planning import refuse_misplaced_flags
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.kernels.jit.team import Team
from kentroid.storage.arrays import is_array_file
from kentroid.storage.atomic import staged_file
from kentroid.support.errors import InputError
from kentroid.tables import Fact, ReadOptions, Table, unused_name, write_table


@dataclass(frozen=True)
class SimilarRequest:
    model: Path
    data: Path
    row: str
    id_column: str | None = None
    by_number: bool = False
    top: int = 10
    out: Path | None = None
    reading: ReadOptions = ReadOptions()
    array_name: str | None = None
    resources: Resources = field(default_factory=Resources)
    force: bool = False


@dataclass(frozen=True)
class SimilarRows:
    """Each list starts with the row that was asked about, and goes on from the nearest to it."""

    #: Counted from 1.
    rows: list[int]
    distances: list[float]
    clusters: list[int]
    cells: dict[str, list[str]]
    #: The columns that name the rows.
    ids: list[str]
    facts: Sequence[Fact]


#: The rows that have features, and those features.
Batch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _Query:
    query: int
    query_features: np.ndarray
    batches: Iterable[Batch]
    cells: Callable[[np.ndarray], dict[str, list[str]]] = lambda _: {}
    ids: Sequence[str] = ()
    facts: Sequence[Fact] = ()


def find_similar(request: SimilarRequest) -> SimilarRows:
    refuse_misplaced_flags(request.data, request.reading, PrepareOptions(), request.array_name)
    if request.out and request.out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--out must be a file whose name ends in .csv or .xlsx, not {request.out}.")
    if request.id_column and (request.by_number or is_array_file(request.data)):
        raise InputError("--id names a table's column, so it goes with neither --by-number nor an array.")
    model = open_model(request.model)
    model.plan_use(request.resources)
    with ExitStack() as stack:
        inputs = [request.model, request.data]
        draft = stack.enter_context(staged_file(request.out, inputs, request.force)) if request.out else None
        search, team = stack.enter_context(_open(request, model)), stack.enter_context(Team())
        if not len(search.query_features) or model.metric == "cosine" and not search.query_features.any():
            raise InputError(f"Row {search.query + 1} of {request.data} has nothing that the model can use.")
        rows, distances, features = _nearest(search, request.top, model.metric, team)
        model.require_finite(distances)
        clusters = model.assign_features(features, team).cluster
        numbers = (rows + 1).tolist(), distances.tolist(), clusters.tolist()
        found = SimilarRows(*numbers, search.cells(rows), list(search.ids), search.facts)
        if draft:
            added = zip(("row", "distance", "cluster"), numbers, strict=True)
            columns = [
                *found.cells.items(),
                *((unused_name(name, found.cells), each) for name, each in added),
            ]
            write_table(draft, [(name, values[1:]) for name, values in columns])
    return found


def _nearest(search: _Query, top: int, metric: str, team: Team) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The query and then the `top` other rows nearest to it, with their distances and features."""
    rows, distances, features = np.array([search.query]), np.zeros(1), search.query_features
    geometry = geometry_of(metric)
    for new_rows, new_features in search.batches:
        if not len(new_rows):
            continue
        to_query = np.zeros(len(new_rows), np.int32)
        new_distances = geometry.own_distances(Matrix(new_features, team), features[:1], to_query)
        farthest_kept = distances[-1] if len(rows) > top else np.inf
        closer = (new_distances <= farthest_kept) & (new_rows != search.query)
        distances = np.concatenate([distances, new_distances[closer]])
        order = np.argsort(distances, kind="stable")[: top + 1]
        distances = distances[order]
        rows = np.concatenate([rows, new_rows[closer]])[order]
        features = np.concatenate([features, new_features[closer]])[order]
    if len(rows) == 1:
        raise InputError("No other row has anything that the model can use.")
    return rows, distances, features


@contextmanager
def _open(request: SimilarRequest, model: SavedModel) -> Iterator[_Query]:
    if is_array_file(request.data):
        yield _in_array(request, model)
        return
    with model.open_table(request.data, request.reading, request.resources) as table:
        yield _in_table(request, model, table)


def _in_array(request: SimilarRequest, model: SavedModel) -> _Query:
    array = open_array(request.data, request.array_name, request.resources)
    model.check_array(request.data, array.shape)
    query = numbered_row(request.row, len(array), request.data)
    batches = array_batches(array, request.data, request.resources)
    numbered = ((np.arange(start, start + len(batch)), batch) for start, batch in batches)
    return _Query(query, take_rows(array, np.array([query])), numbered)


def _in_table(request: SimilarRequest, model: SavedModel, table: Table) -> _Query:
    ids = [table[request.id_column]] if request.id_column else id_columns(table)
    if request.by_number:
        query = numbered_row(request.row, len(table), table.source)
    else:
        query = find_row(table, request.row.strip(), ids, may_be_number=not request.id_column)

    def batch(rows: slice) -> Batch:
        features, usable = model.features(table, rows)
        return rows.start + np.flatnonzero(usable), features

    def cells(rows: np.ndarray) -> dict[str, list[str]]:
        return {column.name: column.cells(rows) for column in table.columns}

    features = batch(slice(query, query + 1))[1]
    for sentence in model.drift(table, 0, "en"):
        warnings.warn(sentence, stacklevel=2)
    names = [column.name for column in ids]
    return _Query(query, features, map(batch, model.batches(table)), cells, names, table.facts)
