"""Segments of a data frame, preparation included."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import narwhals as nw
import numpy as np

from kentroid.engine.options import KMeansOptions
from kentroid.jobs.common.assignment import Assignment
from kentroid.jobs.segments.description import columns_of, describe, segment_outlines
from kentroid.jobs.segments.fitting import SegmentFit, SegmentSettings, fit_segments
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.preparation.drift import find_drift
from kentroid.jobs.segments.preparation.learning import sample_rows
from kentroid.jobs.segments.preparation.notes import Note
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.report.names import segment_names
from kentroid.jobs.segments.report.page import write_report
from kentroid.jobs.segments.sample import affordable_rows, draw_sample, without_outliers
from kentroid.jobs.segments.totals import SegmentTotals
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import PathLike, Stored, write_model
from kentroid.support.errors import InputError
from kentroid.tables import Table, from_frame, unused_name

if TYPE_CHECKING:
    from kentroid.estimators.kmeans import KMeans
    from kentroid.selection.choice import KChoice


class Segmenter:
    """Find the segments of a pandas or Polars frame as it is: with identifiers, categories, dates and gaps.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" gives 1 if the rows form no clusters.
    columns, ignore, categorical : list of column names, default=()
        Use exactly these; leave these out; read these as categories.
    weight : str or dict, default=None
        The column that says how much each row counts, or a map from columns to how much each of them counts.
        In the map, the key None names the column of row weights.
    scale : str or dict, default="auto"
        "auto", "standard", "log", "robust", "minmax" or "none", or a map from columns to those. In the map,
        the key None sets all other columns.
    pca : int or float, default=None
        Cluster on this many principal components, or on those that keep this share of the variance.
    keep_codes : bool, default=False
        Take values such as -999 as they are, not as missing.
    random_state : int, RandomState, Generator or None, default=0
    **kmeans
        Other parameters of `KMeans`, such as `metric` and `n_threads`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Numbered by falling size, and -1 for a subtotal or a row with no usable value.
    n_clusters_ : int
    clusters_ : frame
        For each segment its size, its means in the original units, its commonest categories and a name.
    columns_ : dict
        For each column "number", "category", "date" or "ignored".
    reasons_ : dict
        For each column, what was done to it and why.
    choice_ : KChoice or None
        Why this number of segments, if it was chosen.
    anomaly_threshold_ : float
    kmeans_ : KMeans
        The model over the features that `transform` gives.

    Examples
    --------
    >>> import pandas as pd
    >>> from kentroid import Segmenter
    >>> frame = pd.DataFrame({"id": list("abcde"), "age": [21, 23, 24, 66, 70], "trips": [9, 8, None, 2, 1]})
    >>> model = Segmenter(2).fit(frame)
    >>> model.labels_.tolist(), model.columns_["id"]
    ([0, 0, 0, 1, 1], 'ignored')
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        columns: Iterable[Any] | None = (),
        ignore: Iterable[Any] | None = (),
        categorical: Iterable[Any] | None = (),
        weight: str | Mapping[Any, Any] | None = None,
        scale: str | Mapping[Any, str] = "auto",
        pca: float | None = None,
        keep_codes: bool = False,
        random_state: Any = 0,
        **kmeans: Any,
    ) -> None:
        if not (n_clusters == "auto" or (isinstance(n_clusters, Integral) and n_clusters >= 1)):
            raise InputError(f"n_clusters must be 'auto' or a whole number from 1 up, not {n_clusters!r}.")
        weights: dict[Any, Any] = dict(weight) if isinstance(weight, Mapping) else {None: weight}
        scales = dict(scale) if isinstance(scale, Mapping) else {None: scale}
        row_weight, usual_scale = weights.pop(None, None), scales.pop(None, "auto")
        options = PrepareOptions(
            columns=_names(columns),
            ignore=_names(ignore),
            categorical=_names(categorical),
            row_weight=None if row_weight is None else str(row_weight),
            column_weights={str(name): value for name, value in weights.items()},
            scale=usual_scale,
            column_scales={str(name): value for name, value in scales.items()},
            pca=pca,
            keep_codes=bool(keep_codes),
        )
        if unknown := sorted(kmeans.keys() - KMeansOptions.names()):
            raise TypeError(f"Segmenter() got an unexpected keyword argument {unknown[0]!r}")
        k = None if n_clusters == "auto" else int(n_clusters)
        self._settings = SegmentSettings(k, options, kmeans | {"random_state": random_state})
        self._segments: Segments | None = None
        self.choice_: KChoice | None = None

    def __repr__(self) -> str:
        options, usual = self._settings.prepare, PrepareOptions()
        given = {
            name: getattr(options, name) for name in ("columns", "ignore", "categorical", "pca", "keep_codes")
        }
        given = {name: value for name, value in given.items() if value and value != getattr(usual, name)}
        for name, own, rest in (
            ("weight", options.column_weights, options.row_weight),
            ("scale", options.column_scales, None if options.scale == "auto" else options.scale),
        ):
            if own and rest:
                given[name] = {**own, None: rest}
            elif own or rest:
                given[name] = own or rest
        given |= {
            name: value
            for name, value in self._settings.kmeans.items()
            if (name, repr(value)) != ("random_state", "0")
        }
        arguments = [
            repr(self._settings.k or "auto"),
            *(f"{name}={value!r}" for name, value in given.items()),
        ]
        return f"Segmenter({', '.join(arguments)})"

    def fit(self, frame: Any, y: Any = None) -> Self:
        """Decide how to prepare each column, and find the segments. `y` is ignored."""
        return self._fit(frame, from_frame(frame), self._settings)

    def refit(self, frame: Any) -> Self:
        """Move the segments to fit new data. Each keeps its number, and new categories are adopted."""
        table = from_frame(frame, hints=self.segments.recipe.hints)
        return self._fit(frame, table, replace(self._settings, k=None, earlier=self.segments))

    def _fit(self, frame: Any, table: Table, settings: SegmentSettings) -> Self:
        fitted = fit_segments(table, settings)
        _warn(fitted.warnings, stacklevel=4)
        with self._team() as team:
            totals, assignment = _count(table, fitted, team)
            cards = segment_outlines(fitted, totals, team)
        names = segment_names(cards, columns_of(table, fitted.segments, totals, "en"), "en")
        summary = dict(totals.summary(names))
        given = nw.from_native(frame, eager_only=True, pass_through=True)
        if isinstance(given, nw.DataFrame):
            summary = nw.from_dict(summary, backend=given.implementation).to_native()
        vars(self).pop("kmeans_", None)
        self._segments, self.choice_ = fitted.segments, fitted.choice
        self.labels_, self.clusters_ = assignment.cluster, summary
        return self

    def fit_predict(self, frame: Any, y: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(frame).labels_

    def predict(self, frame: Any) -> np.ndarray:
        """Each row's segment. Columns are matched by name, and drift or changed units give a warning."""
        return self._assign(self._table(frame)).cluster

    def anomaly_score(self, frame: Any) -> np.ndarray:
        """Each row's distance from its segment over that segment's spread: about 1 if typical."""
        return self._assign(self._table(frame)).anomaly_score

    def label(self, frame: Any) -> Any:
        """A copy of the frame with `cluster`, `distance`, `anomaly_score` and `is_anomaly` added."""
        given, table = nw.from_native(frame, eager_only=True), self._table(frame)
        added = (
            nw.new_series(unused_name(name, table.names), values, backend=given.implementation)
            for name, values in vars(self._assign(table)).items()
        )
        return given.with_columns(*added).to_native()

    def transform(self, frame: Any) -> np.ndarray:
        """The prepared features, with NaN for a row that has no usable value."""
        recipe, table = self.segments.recipe, self._table(frame)
        features = np.full((len(table), len(recipe.names)), np.nan)
        for rows in recipe.batches(table):
            prepared = recipe.apply(table, rows)
            features[rows][prepared.usable] = prepared.features
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self.segments.recipe.names, object)

    def report(self, frame: Any, path: PathLike, lang: str = "en") -> None:
        """Write the HTML report on how these rows fall into the segments."""
        segments, table = self.segments, self._table(frame)
        whole = draw_sample(
            table, segments.recipe, affordable_rows(table, sample_rows(table), segments.recipe)
        )
        with self._team() as team:
            sample = without_outliers(whole, self.n_clusters_, team)
            fitted = SegmentFit(segments, sample, np.setdiff1d(whole.rows, sample.rows), self.choice_, [])
            totals, _ = _count(table, fitted, team)
            facts = describe(table, self._settings, fitted, totals, f"{self!r}.fit(frame)", lang, team)
        write_report(Path(path), facts, lang)

    def save(self, path: PathLike) -> None:
        """Write a file for `kentroid.load` and `kentroid predict`."""
        write_model(path, self.to_stored())

    def to_stored(self) -> Stored:
        return self.segments.to_stored()

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model, segments = cls(), Segments.from_stored(stored)
        model._segments = segments
        model._settings = SegmentSettings(
            len(segments.centers), segments.recipe.options, segments.lasting_options
        )
        return model

    @property
    def segments(self) -> Segments:
        if self._segments is None:
            raise NotFitted("This Segmenter is not fitted yet. Call fit first.")
        return self._segments

    @property
    def n_clusters_(self) -> int:
        return len(self.segments.centers)

    @property
    def columns_(self) -> dict[str, str]:
        return {name: decision.role for name, decision in self.segments.recipe.decisions.items()}

    @property
    def reasons_(self) -> dict[str, str]:
        decisions = self.segments.recipe.decisions
        return {name: " ".join(each.say() for each in notes) for name, (_, notes) in decisions.items()}

    @property
    def anomaly_threshold_(self) -> float:
        return self.segments.distributions.threshold

    @cached_property
    def kmeans_(self) -> "KMeans":
        return self.segments.estimator()

    def _team(self) -> Team:
        return Team(self._settings.kmeans.get("n_threads"))

    def _table(self, frame: Any) -> Table:
        table = from_frame(frame, hints=self.segments.recipe.hints)
        self.segments.recipe.require_columns(table)
        return table

    def _assign(self, table: Table) -> Assignment:
        segments = self.segments
        with self._team() as team:
            assignment = Assignment.joined(list(segments.assign_all(table, team)))
        notes = find_drift(segments.recipe, table, sample_rows(table))
        _warn(notes + segments.too_many_anomalies(int(assignment.is_anomaly.sum()), len(table)), stacklevel=4)
        return assignment


class NotFitted(InputError, AttributeError):
    """Like scikit-learn's NotFittedError, which takes a second to import."""


def _count(table: Table, fitted: SegmentFit, team: Team) -> tuple[SegmentTotals, Assignment]:
    totals = SegmentTotals(fitted.segments, table, fitted.outliers)
    return totals, Assignment.joined(list(totals.assign_all(team)))


def _names(names: Iterable[Any] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, () if names is None else names))


def _warn(notes: list[Note], stacklevel: int) -> None:
    for each in notes:
        warnings.warn(each.say(), stacklevel=stacklevel)
