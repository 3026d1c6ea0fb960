"""Apply a saved model of any kind to the rows of a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.engine.anomalies import AnomalyScorer
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.jobs.common.assignment import Assignment, Trait, nearest
from kentroid.jobs.common.table_passes import open_within
from kentroid.kernels.jit.team import Team
from kentroid.storage.arrays import CHOOSING, read_matrix
from kentroid.storage.model_file import Stored
from kentroid.storage.stored_estimator import check_stored, stored_centers
from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions, Table

#: For models that know their clusters' spreads but not their tails.
ANOMALY_THRESHOLD = 3.0


class SavedModel(ABC):
    """Centres, and the way from a table's rows to the features that they are measured in."""

    hints: dict[str, Any] | None = None
    threshold = ANOMALY_THRESHOLD

    def __init__(self, kmeans: Stored, path: Path) -> None:
        check_stored(kmeans)
        self._kmeans, self.path = kmeans, path
        self.centers = stored_centers(kmeans)
        self.metric = kmeans.fields["parameters"].get("metric", "euclidean")
        geometry_of(self.metric)
        #: The most values that a row has on its way to the centres.
        self.width = self.centers.shape[1]
        self._scorer = None
        if "mean_costs" in kmeans.arrays:
            costs, sizes = kmeans.arrays["mean_costs"], kmeans.arrays["sizes"]
            self._scorer = AnomalyScorer.from_costs(self.centers, costs, sizes, self.metric)

    @property
    def has_scores(self) -> bool:
        """A model made from bare centres knows nothing of their spreads."""
        return self._scorer is not None

    @abstractmethod
    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The features of the usable rows, and which rows those are."""

    def plan_use(self, resources: Resources) -> None:
        """Tell the memory budget, so that a refusal names all that is needed."""
        resources.budget.plan_use(len(self.centers), self.width)

    def open_table(
        self,
        path: Path,
        reading: ReadOptions,
        resources: Resources,
        verbose: bool = False,
        work: Path | None = None,
    ) -> AbstractContextManager[Table]:
        return open_within(path, reading, resources, self.hints, work, verbose)

    def batches(self, table: Table) -> Iterator[slice]:
        return table.runs(table.allowance.batch_rows(len(table), self.width))

    def assign_all(self, table: Table, team: Team) -> Iterator[Assignment]:
        """Batch after batch."""
        for rows in self.batches(table):
            features, usable = self.features(table, rows)
            yield self.assign_features(features, team).expanded_to(usable)

    def assign_features(self, features: np.ndarray, team: Team) -> Assignment:
        labels, distances = nearest(features, self.centers, self.metric, team)
        scores = np.full(len(labels), np.nan)
        if self._scorer and len(labels):
            scores = self._scorer.scores(Matrix(features, team))
        return Assignment(labels, distances, scores, scores > self.threshold)

    def require_finite(self, distances: np.ndarray) -> None:
        """Any finite centre may have come from a fit, so only the rows can show that one is too far out."""
        if np.isinf(distances).any():
            raise InputError(
                f"Some rows lie so far from the centres of {self.path} that their distances overflow. "
                "The model is damaged, or was fitted on data of another scale."
            )

    def drift(self, table: Table, anomalies: int, lang: str) -> list[str]:
        """Sentences on how the table differs from the rows that were fitted."""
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
