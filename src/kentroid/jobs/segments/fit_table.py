"""From a table on disk to its segments, their report and the model."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.common.table_passes import label_table, open_within
from kentroid.jobs.segments.description import describe
from kentroid.jobs.segments.fit_request import FitRequest, FitSummary
from kentroid.jobs.segments.fitting import SegmentSettings, fit_segments
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.report.names import segment_names
from kentroid.jobs.segments.report.page import write_report
from kentroid.jobs.segments.saved import SavedSegments
from kentroid.jobs.segments.starting_centers import centers_for_table
from kentroid.jobs.segments.totals import SegmentTotals
from kentroid.kernels.jit.team import Team
from kentroid.storage.atomic import staged_results
from kentroid.storage.model_file import write_model
from kentroid.support.errors import InputError
from kentroid.tables import check_fits_excel, write_table

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def fit_table(request: FitRequest, earlier: SavedModel | None) -> tuple[FitSummary, dict[str, Any]]:
    """The summary, and the arguments of a plot."""
    settings = _settings(request, earlier)
    workbook = request.out / "labels.xlsx"
    # An earlier run's workbook would contradict the other files if it stayed as it is.
    is_stale = workbook.exists() and (request.out / "labels.csv").exists()
    xlsx = request.xlsx or request.data.suffix.lower() in EXCEL_SUFFIXES or is_stale
    labels = ["labels.csv", "labels.xlsx"] if xlsx else ["labels.csv"]
    files = ["report.html", *labels, "clusters.csv", "model.npz"]
    hints = settings.earlier.recipe.hints if settings.earlier else None
    verbose = request.options.get("verbose")
    with (
        staged_results(request.out, files, request.inputs, request.force) as stage,
        request.resources.workspace(request.out) as work,
        open_within(request.data, request.reading, request.resources, hints, work, verbose) as table,
    ):
        if xlsx:
            check_fits_excel(table, 4)
        fitted = fit_segments(table, settings, request.resources, work)
        segments = fitted.segments
        totals = SegmentTotals(segments, table, fitted.outliers)
        for note in fitted.warnings:
            warnings.warn(note.say(request.lang), stacklevel=2)
        with Team(request.options.get("n_threads")) as team:
            label_table(stage / "labels.csv", table, totals.assign_all(team), verbose)
            if xlsx:
                label_table(stage / workbook.name, table, segments.assign_all(table, team), verbose)
            facts = describe(table, settings, fitted, totals, request.command, request.lang, team)
        names = segment_names(facts.segments, facts.columns, request.lang)
        write_table(stage / "clusters.csv", totals.summary(names))
        write_model(stage / "model.npz", segments.to_stored())
        write_report(stage / "report.html", facts, request.lang)
    features = segments.recipe.names
    summary = FitSummary(
        facts=facts,
        lang=request.lang,
        names=names,
        features=len(features),
        sse=segments.kmeans.fields.get("inertia"),
        iterations=segments.kmeans.fields["n_iter"],
        reading=table.facts,
        files=[request.out / name for name in files],
        is_table=True,
    )
    return summary, {
        "X": facts.sample.features,
        "labels": facts.sample.labels,
        "centers": segments.centers,
        "names": features,
    }


def _settings(request: FitRequest, model: SavedModel | None) -> SegmentSettings:
    options = {name: value for name, value in request.options.items() if not isinstance(value, Path)}
    start = partial(centers_for_table, request.start, request.k) if request.start else None
    earlier = _earlier_segments(model, request.k) if model else None
    return SegmentSettings(request.k, request.preparing, options, earlier, start)


def _earlier_segments(model: SavedModel, k: int | None) -> Segments:
    if not isinstance(model, SavedSegments):
        raise InputError(f"--from needs a model that was fitted on a table, which {model.path} was not.")
    model.check_count(k)
    return model.segments
