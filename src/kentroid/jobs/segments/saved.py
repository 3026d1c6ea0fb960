"""Apply saved segments to the rows of a table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kentroid.jobs.common.assignment import Assignment, Trait
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.preparation.drift import find_drift
from kentroid.jobs.segments.preparation.learning import sample_rows
from kentroid.jobs.segments.preparation.notes import note
from kentroid.jobs.segments.traits import unusual_rows
from kentroid.kernels.jit.team import Team
from kentroid.tables import Table

MOST_DRIFT_NOTES = 20


class SavedSegments(SavedModel):
    def __init__(self, segments: Segments, path: Path) -> None:
        super().__init__(segments.kmeans, path)
        self.segments = segments
        self.hints = segments.recipe.hints
        self.threshold = segments.distributions.threshold
        self.width = segments.recipe.width

    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        self.segments.recipe.require_columns(table)
        usable, _, features = self.segments.recipe.apply(table, rows)
        return features, usable

    def batches(self, table: Table) -> Iterator[slice]:
        return self.segments.recipe.batches(table)

    def assign_all(self, table: Table, team: Team) -> Iterator[Assignment]:
        self.segments.recipe.require_columns(table)
        return self.segments.assign_all(table, team)

    def drift(self, table: Table, anomalies: int, lang: str) -> list[str]:
        notes = find_drift(self.segments.recipe, table, sample_rows(table))
        more = len(notes) - MOST_DRIFT_NOTES
        if more > 1:
            notes[MOST_DRIFT_NOTES:] = [note("more_drift", count=more)]
        notes += self.segments.too_many_anomalies(anomalies, len(table))
        return [each.say(lang) for each in notes]

    def departures(self, table: Table, rows: np.ndarray, team: Team) -> list[list[Trait]]:
        return [list(row.traits) for row in unusual_rows(table, self.segments, rows, team)]
