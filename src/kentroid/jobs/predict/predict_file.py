"""Label the rows of a file with a saved model."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.arrays.rows import array_batches, open_array
from kentroid.jobs.common.assignment import Assignment
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.common.table_passes import label_table
from kentroid.jobs.predict.models import open_model
from kentroid.jobs.segments.planning import refuse_misplaced_flags
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.kernels.jit.team import Team
from kentroid.storage.arrays import is_array_file
from kentroid.storage.atomic import staged_file
from kentroid.storage.npy import NpyWriter
from kentroid.support.errors import InputError
from kentroid.tables import Fact, ReadOptions, check_fits_excel, write_batches


@dataclass(frozen=True)
class PredictRequest:
    model: Path
    data: Path
    out: Path
    reading: ReadOptions = ReadOptions()
    array_name: str | None = None
    resources: Resources = field(default_factory=Resources)
    threads: int | None = None
    lang: str = "en"
    force: bool = False
    verbose: bool = False


@dataclass
class PredictSummary:
    out: Path
    sizes: np.ndarray
    rows: int = 0
    anomalies: int = 0
    facts: list[Fact] = field(default_factory=list)

    def count(self, model: SavedModel, assignment: Assignment) -> Assignment:
        model.require_finite(assignment.distance)
        self.rows += len(assignment.cluster)
        self.sizes += np.bincount(assignment.cluster + 1, minlength=len(self.sizes) + 1)[1:]
        self.anomalies += int(assignment.is_anomaly.sum())
        return assignment


def predict_file(request: PredictRequest) -> PredictSummary:
    """Drift and the like are issued as warnings."""
    refuse_misplaced_flags(request.data, request.reading, PrepareOptions(), request.array_name)
    is_array = is_array_file(request.data)
    suffixes = (".npy", ".csv") if is_array else (".csv", ".xlsx")
    if request.out.suffix.lower() not in suffixes:
        raise InputError(
            f"--out must be a file whose name ends in {' or '.join(suffixes)}, not {request.out}."
        )
    model = open_model(request.model)
    model.plan_use(request.resources)
    summary = PredictSummary(request.out, np.zeros(len(model.centers), np.int64))
    with (
        staged_file(request.out, [request.model, request.data], request.force) as draft,
        Team(request.threads) as team,
    ):
        (_label_array if is_array else _label_table)(request, model, draft, summary, team)
    return summary


def _label_table(
    request: PredictRequest, model: SavedModel, draft: Path, summary: PredictSummary, team: Team
) -> None:
    with model.open_table(
        request.data, request.reading, request.resources, request.verbose, draft.parent
    ) as table:
        if draft.suffix.lower() == ".xlsx":
            check_fits_excel(table, 4)
        label_table(
            draft, table, map(partial(summary.count, model), model.assign_all(table, team)), request.verbose
        )
        summary.facts = table.facts
        for sentence in model.drift(table, summary.anomalies, request.lang):
            warnings.warn(sentence, stacklevel=2)


def _label_array(
    request: PredictRequest, model: SavedModel, draft: Path, summary: PredictSummary, team: Team
) -> None:
    rows = open_array(request.data, request.array_name, request.resources, draft.parent)
    model.check_array(request.data, rows.shape)
    batches = array_batches(rows, request.data, request.resources, request.verbose)
    assignment = (summary.count(model, model.assign_features(batch, team)) for _, batch in batches)
    if draft.suffix.lower() == ".csv":
        write_batches(draft, map(vars, assignment), request.resources.budget)
        return
    with NpyWriter(draft, None, np.int32) as labels:
        for each in assignment:
            labels.append(each.cluster)
