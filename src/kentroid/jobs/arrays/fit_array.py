"""From an array on disk to its clusters. The columns are used as they are."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.arrays.description import describe_array
from kentroid.jobs.arrays.rows import ArrayRows, held_rows, open_array
from kentroid.jobs.arrays.saved import SavedCenters
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.segments.fit_request import FitRequest, FitSummary
from kentroid.jobs.segments.fitting import SegmentSettings
from kentroid.jobs.segments.kmeans import KMeansFit, run_kmeans
from kentroid.jobs.segments.report.names import segment_names
from kentroid.jobs.segments.report.page import write_report
from kentroid.jobs.segments.starting_centers import centers_for_array
from kentroid.kernels.jit.team import Team
from kentroid.selection.choice import KChoice
from kentroid.selection.choose import choose_k
from kentroid.storage.atomic import staged_results
from kentroid.storage.model_file import write_model
from kentroid.storage.npy import NpyWriter
from kentroid.support.errors import InputError

FILES = ("report.html", "labels.npy", "centers.npy", "model.npz")


def fit_array(request: FitRequest, earlier: SavedModel | None) -> tuple[FitSummary, dict[str, Any]]:
    """The summary, and the arguments of a plot."""
    if request.xlsx:
        raise InputError(f"--xlsx is for tables, but {request.data} is an array.")
    with (
        staged_results(request.out, FILES, request.inputs, request.force) as stage,
        request.resources.workspace(request.out) as work,
    ):
        rows = open_array(request.data, request.array_name, request.resources, work)
        settings = _settings(request, rows, earlier)
        clusters, choice = fit_rows(rows, request.data, settings, request.resources, work)
        model = SavedCenters(clusters.kmeans, stage / "model.npz")
        write_model(model.path, clusters.kmeans)
        np.save(stage / "centers.npy", model.centers)
        with (
            Team(request.options.get("n_threads")) as team,
            NpyWriter(stage / "labels.npy", None, np.int32) as labels,
        ):
            facts = describe_array(request, rows, model, settings.judging, choice, labels.append, team)
        write_report(stage / "report.html", facts, request.lang)
    summary = FitSummary(
        facts=facts,
        lang=request.lang,
        names=segment_names(facts.segments, facts.columns, request.lang),
        features=rows.shape[1],
        sse=clusters.kmeans.fields.get("inertia"),
        iterations=clusters.kmeans.fields["n_iter"],
        reading=[],
        files=[request.out / name for name in FILES],
        is_table=False,
    )
    centers = {"centers": model.centers, "initial_centers": clusters.initial_centers}
    return summary, {"X": facts.sample.features, "labels": facts.sample.labels, **centers}


def fit_rows(
    rows: ArrayRows, path: Path, settings: SegmentSettings, resources: Resources, work: Path
) -> tuple[KMeansFit, KChoice | None]:
    if settings.k and settings.k > len(rows):
        raise InputError(f"-k is {settings.k}, but {path} has only {len(rows)} row(s).")
    with (
        nullcontext(rows) if isinstance(rows, np.ndarray) else resources.open(rows.path, work, str(path)) as X
    ):
        k, choice = settings.k, None
        if k is None:
            held, weights = held_rows(X, resources) if isinstance(X, np.ndarray) else (X, None)
            choice = choose_k(held, sample_weight=weights, **settings.judging)
            k = choice.k
        return run_kmeans(X, None, k, dict(settings.kmeans)), choice


def _settings(request: FitRequest, rows: ArrayRows, earlier: SavedModel | None) -> SegmentSettings:
    options = dict(request.options)
    if earlier:
        earlier.check_array(request.data, rows.shape)
        earlier.check_count(request.k)
        options = {"metric": earlier.metric} | options | {"init": earlier.centers}
    elif request.start:
        options["init"] = centers_for_array(request.start, request.k, rows.shape[1])
    else:
        return SegmentSettings(request.k, kmeans=options)
    return SegmentSettings(len(options["init"]), kmeans=options)
