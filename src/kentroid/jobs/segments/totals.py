"""Each segment's totals over all of a table's rows, gathered a batch at a time as the rows are assigned."""

from collections.abc import Iterator

import numpy as np

from kentroid.jobs.common.assignment import Assignment
from kentroid.jobs.segments.model import Segments, prepared_batches
from kentroid.jobs.segments.preparation.categories import CategoryFeature
from kentroid.jobs.segments.preparation.recipe import Prepared
from kentroid.jobs.segments.ranking import Ranking
from kentroid.kernels.jit.team import Team
from kentroid.tables import Table, unused_name

UNUSUAL_ROWS = 10


class SegmentTotals:
    def __init__(self, segments: Segments, table: Table, outliers: np.ndarray) -> None:
        """`outliers`, in rising order, count in the sizes, but not in the means."""
        self.segments = segments
        self._table = table
        self._outliers = outliers
        k, used = len(segments.centers), segments.recipe.used
        self.sizes = np.zeros(k, np.int64)
        self.weights = np.zeros(k)
        self.anomalies = np.zeros(k, np.int64)
        #: For each column, over all segments.
        self.missing = np.zeros(len(used), np.int64)
        self.unusual = Ranking(UNUSUAL_ROWS)
        #: For each column and segment: the weight of each category, or a number's sum and its weight.
        self.column_sums = [np.zeros((k, c.width if isinstance(c, CategoryFeature) else 2)) for c in used]

    def assign_all(self, team: Team) -> Iterator[Assignment]:
        """Assign the rows batch after batch, and count them."""
        for rows, prepared in prepared_batches(self.segments.recipe, self._table, team):
            assignment = self.segments.assign_prepared(prepared, team)
            self._count(rows, prepared, assignment)
            yield assignment

    def _count(self, rows: slice, prepared: Prepared, assignment: Assignment) -> None:
        usable, values, _ = prepared
        labels, k = assignment.cluster[usable].astype(np.intp), len(self.sizes)
        indices = rows.start + np.flatnonzero(usable)
        weights = self.segments.recipe.weights(self._table, indices)
        self.sizes += np.bincount(labels, minlength=k)
        self.weights += np.bincount(labels, weights, k)
        self.anomalies += np.bincount(assignment.cluster[assignment.is_anomaly], minlength=k)
        self.unusual.add(rows.start, assignment)
        # Rows that must not count go to one more segment, which is then dropped.
        first, last = np.searchsorted(self._outliers, [rows.start, rows.stop])
        labels[np.searchsorted(indices, self._outliers[first:last])] = k
        first, last = self._table.subtotals.searchsorted([rows.start, rows.stop])
        blank = len(usable) - len(indices) - (last - first)
        counted = np.bincount(labels, weights, k + 1)[:k]
        for at, (column, each) in enumerate(zip(self.segments.recipe.used, values, strict=True)):
            known = column.known(each)
            gaps = len(known) - np.count_nonzero(known)
            self.missing[at] += gaps + blank
            sums = self.column_sums[at]
            groups = np.where(known, labels, k) if gaps else labels
            if isinstance(column, CategoryFeature):
                cells = groups * column.width + np.maximum(each, 0)
                sums += np.bincount(cells, weights, (k + 1) * column.width).reshape(k + 1, -1)[:k]
            else:
                weighted = each if weights is None else each * weights
                sums[:, 0] += np.bincount(groups, weighted, k + 1)[:k]
                sums[:, 1] += np.bincount(groups, weights, k + 1)[:k] if gaps else counted

    def summary(self, names: list[str]) -> list[tuple[str, list | np.ndarray]]:
        """The columns of a table with a row for each segment."""
        profile = self.profile()
        taken = [name for name, _ in profile]

        def added(**columns: list | np.ndarray) -> list[tuple[str, list | np.ndarray]]:
            return [(unused_name(name, taken), cells) for name, cells in columns.items()]

        summary = added(cluster=np.arange(len(self.sizes)), size=self.sizes) + profile
        if self.segments.recipe.options.row_weight:
            summary += added(weight=self.weights)
        return summary + added(share=self.sizes / self.sizes.sum(), anomalies=self.anomalies, name=names)

    def profile(self) -> list[tuple[str, list | np.ndarray]]:
        """For each column in use, each segment's mean in the original units, or its commonest category."""
        profile: list[tuple[str, list | np.ndarray]] = []
        for column, sums in zip(self.segments.recipe.used, self.column_sums, strict=True):
            if isinstance(column, CategoryFeature):
                if sorted(column.labels) != ["0", "1"]:
                    cells = [column.labels[row.argmax()] if row.any() else None for row in sums]
                    profile.append((column.name, cells))
                    continue
                sums = np.column_stack([sums[:, column.labels.index("1")], sums.sum(axis=1)])
            means = sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)
            profile.append(
                (column.name, [date_text(day) for day in means] if column.kind == "date" else means)
            )
        return profile


def date_text(days: float) -> str | None:
    return None if np.isnan(days) else str(np.datetime64(int(np.floor(days)), "D"))
