"""From a table on disk to its segments, their report and the model."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

from kentroid.kernels.team import Team
from kentroid.models.model_file import write_model
from kentroid.report.names import segment_names
from kentroid.report.table import write_report
from kentroid.segments.census import Census
from kentroid.segments.description import describe
from kentroid.segments.fitting import Wishes, fit_segments
from kentroid.segments.model import Segments
from kentroid.support.errors import InputError
from kentroid.tables import check_fits_excel, write_table
from kentroid.workflows.fit_request import FitRequest, FitSummary
from kentroid.workflows.output_folder import staged_results
from kentroid.workflows.planning import plan_fit
from kentroid.workflows.saved_models import SavedSegments, open_model
from kentroid.workflows.starting_centers import centers_for_table
from kentroid.workflows.table_passes import label_table, open_within

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def fit_table(request: FitRequest) -> tuple[FitSummary, dict[str, Any]]:
    """The summary, and the arguments of a plot."""
    wishes, workbook = _wishes(request), request.out / "labels.xlsx"
    # An earlier run's workbook would contradict the other files if it stayed as it is.
    is_stale = workbook.exists() and (request.out / "labels.csv").exists()
    xlsx = request.xlsx or request.data.suffix.lower() in EXCEL_SUFFIXES or is_stale
    files = ["report.html", "labels.csv", *["labels.xlsx"] * xlsx, "clusters.csv", "model.npz"]
    hints, verbose = wishes.earlier.recipe.hints if wishes.earlier else None, request.options.get("verbose")
    k = len(wishes.earlier.centers) if wishes.earlier else wishes.k
    plan_fit(request.scale, request.data, k, request.preparing)
    with (
        staged_results(request.out, files, request.inputs, request.force) as stage,
        request.scale.workspace(request.out) as work,
        open_within(request.data, request.reading, request.scale, hints, work, verbose) as table,
    ):
        if xlsx:
            check_fits_excel(table, 4)
        fitted = fit_segments(table, wishes, request.scale, work)
        segments, census = fitted.segments, Census(fitted.segments, table, fitted.outliers)
        for note in fitted.warnings:
            warnings.warn(note.say(request.lang), stacklevel=2)
        with Team(request.options.get("n_threads")) as team:
            label_table(stage / "labels.csv", table, census.place_all(team), verbose)
            if xlsx:
                label_table(stage / workbook.name, table, segments.place_all(table, team), verbose)
            facts = describe(table, wishes, fitted, census, request.command, request.lang, team)
        names = segment_names(facts.segments, facts.columns, request.lang)
        write_table(stage / "clusters.csv", census.summary(names))
        write_model(stage / "model.npz", segments.to_stored())
        write_report(stage / "report.html", facts, request.lang)
    fields, features = segments.kmeans.fields, segments.recipe.names
    written = [request.out / name for name in files]
    summary = FitSummary(
        facts,
        request.lang,
        names,
        len(features),
        fields.get("inertia"),
        fields["n_iter"],
        table.facts,
        written,
        True,
    )
    return summary, {
        "X": facts.sample.features,
        "labels": facts.sample.labels,
        "centers": segments.centers,
        "names": features,
    }


def _wishes(request: FitRequest) -> Wishes:
    options = {name: value for name, value in request.options.items() if not isinstance(value, Path)}
    start = partial(centers_for_table, request.start, request.k) if request.start else None
    earlier = _earlier_segments(request.earlier, request.k) if request.earlier else None
    return Wishes(request.k, request.preparing, options, earlier, start)


def _earlier_segments(path: Path, k: int | None) -> Segments:
    if not isinstance(model := open_model(path), SavedSegments):
        raise InputError(f"--from needs a model that was fitted on a table, which {path} was not.")
    model.check_count(k)
    return model.segments
