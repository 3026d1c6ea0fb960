"""Apply a saved model of any kind to the rows of a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.engine.data.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.kernels.team import Team
from kentroid.loading import rebuild
from kentroid.models.anomalies import Yardstick
from kentroid.models.model_file import Stored, explained, read_model
from kentroid.models.stored_estimator import check_stored, stored_centers
from kentroid.preparation.drift import find_drift
from kentroid.preparation.learning import sample_rows
from kentroid.preparation.notes import Note, note
from kentroid.report.facts import Trait
from kentroid.segments.model import Placed, Segments, nearest
from kentroid.segments.traits import unusual_rows
from kentroid.sources.scale import Scale
from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions, Table
from kentroid.workflows.arrays import CHOOSING, read_matrix
from kentroid.workflows.table_passes import open_within

#: For models that know their clusters' spreads but not their tails.
ANOMALY_THRESHOLD = 3.0
MOST_DRIFT_NOTES = 20


def open_model(path: Path) -> "SavedModel":
    stored = read_model(path)
    with explained(path):
        if stored.kind == "segmenter":
            return SavedSegments(Segments.from_stored(stored), path)
        if stored.kind == "text":
            return SavedText(rebuild(stored, path), stored.parts["kmeans"], path)
        if stored.kind not in ("kmeans", "minibatch-kmeans"):
            rebuild(stored, path)  # says that the kind is unknown
        return SavedCenters(stored, path)


class SavedModel(ABC):
    """Centres, and the way from a table's rows to the features that they are measured in."""

    hints: dict[str, Any] | None = None
    threshold = ANOMALY_THRESHOLD

    def __init__(self, kmeans: Stored, path: Path) -> None:
        check_stored(kmeans)
        self._kmeans, self.path = kmeans, path
        self.centers, self.metric = (
            stored_centers(kmeans),
            kmeans.fields["parameters"].get("metric", "euclidean"),
        )
        geometry_of(self.metric)
        #: The most values that a row has on its way to the centres.
        self.width = self.centers.shape[1]
        self._yardstick = None
        if "mean_costs" in kmeans.arrays:
            costs, sizes = kmeans.arrays["mean_costs"], kmeans.arrays["sizes"]
            self._yardstick = Yardstick.from_costs(self.centers, costs, sizes, self.metric)

    @cached_property
    def kmeans(self) -> Any:
        return rebuild(self._kmeans, self.path)

    @property
    def has_scores(self) -> bool:
        """A model made from bare centres knows nothing of their spreads."""
        return self._yardstick is not None

    @abstractmethod
    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The features of the usable rows, and which rows those are."""

    def open_table(
        self, path: Path, reading: ReadOptions, scale: Scale, verbose: bool = False, work: Path | None = None
    ) -> AbstractContextManager[Table]:
        return open_within(path, reading, scale, self.hints, work, verbose)

    def batches(self, table: Table) -> Iterator[slice]:
        return table.runs(table.allowance.batch_rows(len(table), self.width))

    def place_all(self, table: Table, team: Team) -> Iterator[Placed]:
        """Batch after batch."""
        for rows in self.batches(table):
            features, usable = self.features(table, rows)
            yield self.place_features(features, team).spread_over(usable)

    def place_features(self, features: np.ndarray, team: Team) -> Placed:
        labels, distances = nearest(features, self.centers, self.metric, team)
        scores = np.full(len(labels), np.nan)
        if self._yardstick and len(labels):
            scores = self._yardstick.scores(Matrix(features, team))
        return Placed(labels, distances, scores, scores > self.threshold)

    def require_finite(self, distances: np.ndarray) -> None:
        """Any finite centre may have come from a fit, so only the rows can show that one is too far out."""
        if np.isinf(distances).any():
            raise InputError(
                f"Some rows lie so far from the centres of {self.path} that their distances overflow. "
                "The model is damaged, or was fitted on data of another scale."
            )

    def drift(self, table: Table, anomalies: int) -> list[Note]:
        return []

    def departures(self, table: Table, rows: np.ndarray, team: Team) -> list[list[Trait]]:
        """The columns that make each of these rows unusual, where the model can tell."""
        return [[] for _ in rows]

    def odd_columns(self, table: Table, rows: np.ndarray, team: Team) -> list[str]:
        """The column in which each of these rows is furthest off, where the model can tell."""
        return [traits[0].column for traits in self.departures(table, rows, team) if traits]

    def odd_features(self, features: np.ndarray, team: Team) -> np.ndarray:
        """The feature in which each row is furthest from its centre."""
        centers = self.centers[nearest(features, self.centers, self.metric, team)[0]]
        if self.metric == "cosine":
            features = features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-30)
        return np.abs(features - centers).argmax(axis=1)

    def check_count(self, k: int | None) -> None:
        if k not in (None, len(self.centers)):
            raise InputError(
                f"-k is {k}, but --from keeps the {len(self.centers)} cluster(s) of {self.path}."
            )

    def check_array(self, path: Path, shape: tuple[int, ...]) -> None:
        raise InputError(f"{self.path} reads columns by their names, but {path} is an array, which has none.")

    def matrix(self, path: Path, array_name: str | None = None) -> np.ndarray:
        """All the rows of an array file."""
        matrix = read_matrix(path, array_name, usual_name="X", advice=CHOOSING)
        self.check_array(path, matrix.shape)
        return matrix


class SavedSegments(SavedModel):
    def __init__(self, segments: Segments, path: Path) -> None:
        super().__init__(segments.kmeans, path)
        self.segments, self.hints, self.threshold = segments, segments.recipe.hints, segments.norms.threshold
        self.width = segments.recipe.width

    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        self.segments.recipe.require_columns(table)
        usable, _, features = self.segments.recipe.apply(table, rows)
        return features, usable

    def batches(self, table: Table) -> Iterator[slice]:
        return self.segments.recipe.batches(table)

    def place_all(self, table: Table, team: Team) -> Iterator[Placed]:
        self.segments.recipe.require_columns(table)
        return self.segments.place_all(table, team)

    def drift(self, table: Table, anomalies: int) -> list[Note]:
        notes = find_drift(self.segments.recipe, table, sample_rows(table))
        if (more := len(notes) - MOST_DRIFT_NOTES) > 1:
            notes[MOST_DRIFT_NOTES:] = [note("more_drift", count=more)]
        return notes + self.segments.too_many_anomalies(anomalies, len(table))

    def departures(self, table: Table, rows: np.ndarray, team: Team) -> list[list[Trait]]:
        return [list(row.traits) for row in unusual_rows(table, self.segments, rows, team)]


class SavedCenters(SavedModel):
    """A `KMeans` or `MiniBatchKMeans`, whose features are a file's numbers as they are."""

    def check_array(self, path: Path, shape: tuple[int, ...]) -> None:
        if shape[1] != self.centers.shape[1]:
            raise InputError(f"{path} has {shape[1]} column(s), but {self.path} has {self.centers.shape[1]}.")

    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        names, width = self._kmeans.fields.get("feature_names"), self.centers.shape[1]
        if names is None and len(table.names) != width:
            raise InputError(
                f"{table.source} has {len(table.names)} column(s). {self.path} was fitted on {width} "
                "without names, so the table must have just those, in the same order."
            )
        columns = [table[name] for name in names or table.names]
        features = np.column_stack([column.numbers(rows) for column in columns])
        if not (finite := np.isfinite(features)).all():
            at, column = divmod(int(finite.argmin()), width)
            row = (rows.start or 0) + at
            (cell,) = columns[column].cells(np.array([row]))
            raise InputError(
                f"{table.place(row)}: {columns[column].name!r} is {cell!r}, not a number. "
                f"{self.path} is a plain k-means model, which cannot fill gaps."
            )
        return features, np.ones(len(features), bool)

    def odd_columns(self, table: Table, rows: np.ndarray, team: Team) -> list[str]:
        names = self._kmeans.fields.get("feature_names") or table.names
        features = np.column_stack([table[name].numbers(rows) for name in names])
        return [names[at] for at in self.odd_features(features, team)]


class SavedText(SavedModel):
    """Imports what it needs late, since the other kinds of model do without."""

    def __init__(self, model: Any, kmeans: Stored, path: Path) -> None:
        super().__init__(kmeans, path)
        self._model = model

    def open_table(
        self, path: Path, reading: ReadOptions, scale: Scale, verbose: bool = False, work: Path | None = None
    ) -> AbstractContextManager[Table]:
        from kentroid.workflows.text_source import open_texts

        return open_texts(path, self._model.columns, reading, memory=scale.budget)

    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        from kentroid.workflows.text_source import joined_texts, text_columns

        return self._model.features(joined_texts(text_columns(table, self._model.columns), rows))
