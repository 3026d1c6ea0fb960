"""Fitted segments: all that is needed to assign new rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import kentroid
from kentroid.engine.metrics import geometry_of
from kentroid.jobs.common.assignment import Assignment, nearest
from kentroid.jobs.segments.distributions import ColumnDistributions
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.recipe import Prepared, Recipe, Rows
from kentroid.jobs.segments.stored_ranges import check_ranges
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import Stored
from kentroid.storage.stored_estimator import check_stored, stored_centers
from kentroid.support.ahead import map_ahead
from kentroid.tables import Table

if TYPE_CHECKING:
    from kentroid.estimators.kmeans import KMeans

#: New data has drifted when its share of anomalies passes the old by this factor, and by this much.
ANOMALY_GROWTH, ANOMALY_MARGIN = 3, 0.05
#: More threads than this would only wait for each other in Python.
MOST_PREPARING_THREADS = 3


@dataclass(frozen=True)
class Segments:
    recipe: Recipe
    #: As plain data, since rebuilding the estimator would import scikit-learn.
    kmeans: Stored
    distributions: ColumnDistributions
    #: The share of anomalies among the rows that were fitted.
    anomaly_share: float

    @cached_property
    def centers(self) -> np.ndarray:
        return stored_centers(self.kmeans)

    @property
    def metric(self) -> str:
        return self.kmeans.fields["parameters"]["metric"]

    @property
    def lasting_options(self) -> dict[str, Any]:
        """The options of `KMeans` that a new fit of these segments keeps."""
        parameters = self.kmeans.fields["parameters"]
        usual = {"metric": "euclidean", "trim": 0, "random_state": None}
        return {
            name: parameters[name] for name, value in usual.items() if parameters.get(name, value) != value
        }

    def estimator(self) -> "KMeans":
        return kentroid.KMeans.from_stored(self.kmeans)

    def assign(self, table: Table, rows: Rows, team: Team) -> tuple[Assignment, Prepared]:
        prepared = self.recipe.apply(table, rows)
        return self.assign_prepared(prepared, team), prepared

    def assign_all(self, table: Table, team: Team) -> Iterator[Assignment]:
        """Batch after batch."""
        return (self.assign_prepared(each, team) for _, each in prepared_batches(self.recipe, table, team))

    def assign_prepared(self, prepared: Prepared, team: Team) -> Assignment:
        labels, distances = nearest(prepared.features, self.centers, self.metric, team)
        scores = self.distributions.scores(prepared.values, labels)
        return Assignment(labels, distances, scores, scores > self.distributions.threshold).expanded_to(
            prepared.usable
        )

    def too_many_anomalies(self, anomalies: int, rows: int) -> list[Note]:
        if anomalies < max(10, rows * (ANOMALY_GROWTH * self.anomaly_share + ANOMALY_MARGIN)):
            return []
        return [note("many_anomalies", share=anomalies / rows, usual=self.anomaly_share)]

    def to_stored(self) -> Stored:
        return Stored(
            "segmenter",
            {"threshold": self.distributions.threshold, "anomaly_share": self.anomaly_share},
            {"norms": np.hstack(self.distributions.tables)},
            {"recipe": self.recipe.to_stored(), "kmeans": self.kmeans},
        )

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        recipe, kmeans = Recipe.from_stored(stored.parts["recipe"]), stored.parts["kmeans"]
        check_stored(kmeans)
        centers = kmeans.array("centers", None, len(recipe.names))
        geometry_of(kmeans.fields["parameters"]["metric"])
        ends = np.cumsum([column.width if column.kind == "category" else 2 for column in recipe.used])
        tables = np.hsplit(stored.array("norms", len(centers), ends[-1]), ends[:-1])
        distributions = ColumnDistributions(recipe.used, tables, stored.value("threshold", float))
        check_ranges(recipe, centers, distributions)
        return cls(recipe, kmeans, distributions, stored.amount("anomaly_share", float, 1))


def prepared_batches(recipe: Recipe, table: Table, team: Team) -> Iterator[tuple[slice, Prepared]]:
    """All the rows, in order. No batch reaches across two of the table's own."""
    batches = list(recipe.batches(table))
    threads = min(team.size - 1, MOST_PREPARING_THREADS, len(batches) - 1)
    threads = table.allowance.helpers(threads, recipe.batch_rows(table) * recipe.width)
    return map_ahead(lambda rows: (rows, recipe.apply(table, rows)), batches, threads)
