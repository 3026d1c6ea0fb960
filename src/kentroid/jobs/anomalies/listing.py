"""List the rows of a file that fit no cluster, with what makes them so."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.arrays.fit_array import fit_rows
from kentroid.jobs.arrays.rows import array_batches, open_array, take_rows
from kentroid.jobs.arrays.saved import SavedCenters
from kentroid.jobs.common.assignment import Assignment, Trait
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.common.table_passes import open_within
from kentroid.jobs.predict.models import open_model
from kentroid.jobs.segments.fitting import SegmentSettings, fit_segments
from kentroid.jobs.segments.planning import plan_fit, refuse_misplaced_flags
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.ranking import Ranking
from kentroid.jobs.segments.report import PAGE
from kentroid.jobs.segments.saved import SavedSegments
from kentroid.jobs.segments.totals import date_text
from kentroid.kernels.jit.team import Team
from kentroid.report import formats
from kentroid.storage.arrays import is_array_file
from kentroid.storage.atomic import staged_file
from kentroid.support.errors import InputError
from kentroid.support.wording import Wording
from kentroid.tables import Fact, ReadOptions, Table, unused_name, write_table

#: A common cause is sought in this many of the most unusual rows.
EXAMINED = 200
#: Anomalies call for one when they are this share of the rows, and at least this many.
FLOOD_SHARE, FLOOD_ROWS = 0.05, 20
#: A row takes far more memory while its reason is worked out than afterwards.
EXPLAINED_AT_ONCE = 20_000


@dataclass(frozen=True)
class AnomalyRequest:
    data: Path
    #: Without one, the data is clustered first, as the next three say.
    model: Path | None = None
    k: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    preparing: PrepareOptions = field(default_factory=PrepareOptions)
    reading: ReadOptions = ReadOptions()
    array_name: str | None = None
    #: List this many rows, whether or not they are anomalies.
    top: int | None = None
    threshold: float | None = None
    #: Whether the list must have every anomaly even without `out`, and not just the worst.
    in_full: bool = True
    out: Path | None = None
    resources: Resources = field(default_factory=Resources)
    lang: str = "en"
    force: bool = False


@dataclass(frozen=True)
class Cause:
    """The column in which most of the examined anomalies are furthest off. An array's count from 1."""

    column: str | int
    rows: int
    examined: int


@dataclass(frozen=True)
class Anomalies:
    rows: int
    k: int
    threshold: float
    count: int
    #: The columns of the list, most unusual first: row, cluster, anomaly_score, is_anomaly and reason.
    listed: dict[str, list[Any]]
    facts: Sequence[Fact] = ()
    cause: Cause | None = None


def find_anomalies(request: AnomalyRequest) -> Anomalies:
    refuse_misplaced_flags(request.data, request.reading, request.preparing, request.array_name)
    flags = ["-k"] if request.k else request.preparing.flags()
    if request.model and flags:
        raise InputError(f"{flags[0]} is for clustering the data afresh, and cannot go with a model.")
    if request.out and request.out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--out must be a file whose name ends in .csv or .xlsx, not {request.out}.")
    model = open_model(request.model) if request.model else None
    if model and not model.has_scores:
        raise InputError(
            f"{request.model} holds bare centres, without the spreads that anomalies are judged by."
        )
    if model:
        model.plan_use(request.resources)
    else:
        plan_fit(request.resources, request.data, request.k, request.preparing)
    with ExitStack() as stack:
        inputs = [path for path in (request.data, request.model) if path]
        draft = stack.enter_context(staged_file(request.out, inputs, request.force)) if request.out else None
        work = Path(stack.enter_context(TemporaryDirectory(prefix="kentroid-")))
        team = stack.enter_context(Team(request.options.get("n_threads")))
        if is_array_file(request.data):
            found, cells = _in_array(request, model, work, team), []
        else:
            opener = model.open_table if model else open_within
            table = stack.enter_context(opener(request.data, request.reading, request.resources))
            found = _in_table(request, model, table, work, team)
            rows = np.array(found.listed["row"], np.int64) - 1
            cells = [(column.name, column.cells(rows)) for column in table.columns] if draft else []
        if draft:
            taken = [name for name, _ in cells]
            added = [(unused_name(name, taken), values) for name, values in found.listed.items()]
            write_table(draft, added[:1] + cells + added[1:])
    return found


def _in_table(
    request: AnomalyRequest, model: SavedModel | None, table: Table, work: Path, team: Team
) -> Anomalies:
    if model is None:
        fitted = fit_segments(
            table, SegmentSettings(request.k, request.preparing, request.options), request.resources, work
        )
        model = SavedSegments(fitted.segments, request.data)
    found, examined = _rank(request, model, model.assign_all(table, team))
    for sentence in model.drift(table, found.count, request.lang) if request.model else ():
        warnings.warn(sentence, stacklevel=2)
    rows = np.array(found.listed["row"], np.int64) - 1
    batches = np.split(rows, range(EXPLAINED_AT_ONCE, len(rows), EXPLAINED_AT_ONCE))
    traits = (own for batch in batches for own in model.departures(table, batch, team))
    t = PAGE.wording(request.lang)
    found.listed["reason"] = [t.clauses(_reason(trait, table, t) for trait in own) for own in traits]
    return replace(found, facts=table.facts, cause=_cause(model.odd_columns(table, examined, team)))


def _in_array(request: AnomalyRequest, model: SavedModel | None, work: Path, team: Team) -> Anomalies:
    rows = open_array(request.data, request.array_name, request.resources)
    if model is None:
        fitted, _ = fit_rows(
            rows, request.data, SegmentSettings(request.k, kmeans=request.options), request.resources, work
        )
        model = SavedCenters(fitted.kmeans, request.data)
    model.check_array(request.data, rows.shape)
    batches = array_batches(rows, request.data, request.resources)
    found, examined = _rank(request, model, (model.assign_features(batch, team) for _, batch in batches))
    columns = model.odd_features(take_rows(rows, examined), team) + 1 if len(examined) else examined
    return replace(found, cause=_cause(columns.tolist()))


def _rank(
    request: AnomalyRequest, model: SavedModel, batches: Iterable[Assignment]
) -> tuple[Anomalies, np.ndarray]:
    """Also gives the rows in which to seek a common cause, if there are too many anomalies for chance."""
    threshold = model.threshold if request.threshold is None else request.threshold
    most = request.top or (None if request.in_full or request.out else EXAMINED)
    ranking, worst = Ranking(most, -np.inf if request.top else threshold), Ranking(EXAMINED, threshold)
    rows, count = 0, 0
    for assignment in batches:
        model.require_finite(assignment.distance)
        ranking.add(rows, assignment)
        worst.add(rows, assignment)
        rows, count = (
            rows + len(assignment.cluster),
            count + int((assignment.anomaly_score > threshold).sum()),
        )
    indices, clusters, scores = ranking.ranked()
    listed = {
        "row": indices + 1,
        "cluster": clusters,
        "anomaly_score": scores,
        "is_anomaly": scores > threshold,
    }
    found = Anomalies(
        rows, len(model.centers), threshold, count, {n: each.tolist() for n, each in listed.items()}
    )
    return found, np.sort(worst.rows[: EXAMINED if count >= max(FLOOD_SHARE * rows, FLOOD_ROWS) else 0])


def _cause(columns: Sequence[str | int]) -> Cause | None:
    for column, count in Counter(columns).most_common(1):
        if count > len(columns) / 2:
            return Cause(column, count, len(columns))
    return None


def _reason(trait: Trait, table: Table, t: Wording) -> str:
    if trait.category is not None:
        value, usual = trait.category, t("category_in_segment", value=formats.percent(trait.usual))
    elif (column := table[trait.column]).kind == "date":
        value, usual = str(date_text(trait.value)), t("usually", value=date_text(trait.usual))
    else:
        value = formats.amount(trait.value, column.unit, trait.usual)
        usual = t("usually", value=formats.amount(trait.usual, column.unit, trait.value))
    return f"{trait.column} {value}{t('space')}{usual}"
