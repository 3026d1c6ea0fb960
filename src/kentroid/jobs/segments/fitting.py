"""Fit segments to a table of any size.

The preparation, the number of segments and their rough places come from a sample. If the table is larger than
the sample, Lloyd's steps then finish on all of its rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.engine.numbering import heaviest_first
from kentroid.jobs.common.assignment import nearest
from kentroid.jobs.segments.all_rows import AllRows
from kentroid.jobs.segments.counting import count_segments
from kentroid.jobs.segments.distributions import ColumnDistributions
from kentroid.jobs.segments.kmeans import KMeansFit, run_kmeans
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.preparation.learning import learn_recipe, sample_rows
from kentroid.jobs.segments.preparation.notes import Note
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.preparation.recipe import Recipe
from kentroid.jobs.segments.refitting import carry_over, changed_segments
from kentroid.jobs.segments.sample import (
    MOST_ROUNDS,
    Sample,
    affordable_rows,
    count_distinct,
    draw_sample,
    without_outliers,
)
from kentroid.kernels.jit.team import Team
from kentroid.selection.choice import KChoice
from kentroid.storage.model_file import Stored
from kentroid.support.errors import InputError
from kentroid.tables import Table

SAMPLE_ROWS_PER_SEGMENT = 20
#: A sample is small enough to afford several starts. With many segments, all starts end much alike.
STARTS, MANY_SEGMENTS = 3, 100
#: The options of `KMeans` that also bear on choosing k and on judging the result.
JUDGING_OPTIONS = ("metric", "trim", "random_state", "n_threads")


@dataclass(frozen=True)
class SegmentSettings:
    #: None to have it chosen.
    k: int | None = None
    prepare: PrepareOptions = field(default_factory=PrepareOptions)
    #: Keyword arguments of `KMeans`.
    kmeans: Mapping[str, Any] = field(default_factory=dict)
    #: Segments whose preparation and numbering are kept.
    earlier: Segments | None = None
    #: Gives the centres to start from, once the preparation is known.
    start: Callable[[Recipe], np.ndarray] | None = None

    @property
    def judging(self) -> dict[str, Any]:
        return {name: self.kmeans[name] for name in JUDGING_OPTIONS if name in self.kmeans}


@dataclass(frozen=True)
class SegmentFit:
    segments: Segments
    #: Without outliers.
    sample: Sample
    #: The rows that were left out of the fit, in rising order.
    outliers: np.ndarray
    choice: KChoice | None
    #: What the user should hear at once.
    warnings: list[Note]


def fit_segments(
    table: Table, settings: SegmentSettings, resources: Resources | None = None, work: Path | None = None
) -> SegmentFit:
    """Features that do not fit in the memory of `resources` are written to the folder `work`."""
    if not len(table):
        raise InputError(f"{table.source} has no rows.")
    earlier, options = settings.earlier, dict(settings.kmeans)
    fewest = SAMPLE_ROWS_PER_SEGMENT * (settings.k or 0)
    rows = sample_rows(table, fewest)
    notes: list[Note] = []
    start: np.ndarray | None
    if earlier:
        with Team(options.get("n_threads")) as team:
            recipe, start, notes = carry_over(earlier, table, rows, team)
        options = earlier.lasting_options | options
    else:
        recipe = learn_recipe(table, rows, settings.prepare)
        start = settings.start(recipe) if settings.start else None
    table.allowance.admit(table.source, features=recipe.width)
    rows = affordable_rows(table, rows, recipe, fewest)
    whole = draw_sample(table, recipe, rows)
    k = settings.k if start is None else len(start)
    if k:
        _require_distinct_rows(whole, k, table.source)
    with Team(options.get("n_threads")) as team:
        sample = without_outliers(whole, k or 1, team)
        choice = None
        if k:
            (kmeans, labels, _), sample = _fit_sample(sample, k, options, start, team)
        else:
            (kmeans, labels, _), sample, choice = _count_and_fit(sample, recipe, settings, team)
            k = len(kmeans.arrays["centers"])
        outliers = np.setdiff1d(whole.rows, sample.rows, assume_unique=True)
        if resources:
            resources.budget.hold(whole.nbytes if sample is whole else whole.nbytes + sample.nbytes)
        is_sampled = len(rows) < len(table) - len(table.subtotals)
        if is_sampled or (resources and resources.scheduler):
            everything = AllRows(table, recipe, sample, labels, team, options.get("verbose"))
            with everything.features(resources, work) as (features, weights):
                kmeans = run_kmeans(features, weights, k, options, kmeans.arrays["centers"]).kmeans
            outliers = np.concatenate(everything.outliers)
            if start is None and isinstance(options.get("init", ""), str) and weights is None:
                kmeans = _numbered_by_size(kmeans)
        metric = options.get("metric", "euclidean")
        labels, _ = nearest(sample.features, kmeans.arrays["centers"], metric, team)
        if earlier and start is not None:
            notes += changed_segments(nearest(sample.features, start, metric, team)[0], labels, k)
    distributions, ordinary = ColumnDistributions.learn(recipe.used, sample.values, labels, k)
    segments = Segments(recipe, kmeans, distributions, float(1 - ordinary / len(whole.rows)))
    return SegmentFit(segments, sample, outliers, choice, notes)


def _require_distinct_rows(sample: Sample, k: int, source: str) -> None:
    distinct = count_distinct(sample.features, k)
    if distinct < k:
        raise InputError(f"{source} has {distinct} different row(s), but {k} segments were asked for.")


def _count_and_fit(
    sample: Sample, recipe: Recipe, settings: SegmentSettings, team: Team
) -> tuple[KMeansFit, Sample, KChoice]:
    """Outliers that only the fit reveals were counted as a segment, so k is chosen again without them."""
    k = 0
    for _ in range(MOST_ROUNDS):
        choice = count_segments(sample.jittered(recipe), sample.weights, settings.judging)
        previous_k = k
        k = count_distinct(sample.features, choice.k)
        counted = len(sample.rows)
        if k != previous_k:
            clusters, sample = _fit_sample(sample, k, dict(settings.kmeans), None, team)
        if len(sample.rows) == counted:
            break
    return clusters, sample, choice


def _fit_sample(
    sample: Sample, k: int, options: dict[str, Any], start: np.ndarray | None, team: Team
) -> tuple[KMeansFit, Sample]:
    """Fit again for as long as outliers capture a centre."""
    count = STARTS if k <= MANY_SEGMENTS else 1
    for rounds_left in reversed(range(MOST_ROUNDS)):
        clusters = run_kmeans(sample.features, sample.weights, k, options, start, count)
        outliers = sample.outliers(clusters.labels, team)
        if not rounds_left or not outliers.any() or count_distinct(sample.features[~outliers], k) < k:
            break
        sample = sample.where(~outliers)
    return clusters, sample


def _numbered_by_size(stored: Stored) -> Stored:
    """Segments of much the same size may have changed places since the sample was fitted."""
    order = heaviest_first(stored.arrays["sizes"], stored.arrays["centers"])
    return replace(stored, arrays={name: array[order] for name, array in stored.arrays.items()})
