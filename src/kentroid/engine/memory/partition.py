"""Rows in memory, divided among centres."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.groups import members
from kentroid.engine.data.running_sums import ClusterStats, sum_by_cluster
from kentroid.engine.data.trimming import Trimmer
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry, NearestSearch
from kentroid.engine.partition import Labelling, ResidentPartition, refills
from kentroid.engine.sampling import Importance
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array

#: The user's rows and weights, before they were prepared.
Original = tuple[Matrix, Array | None]


class MemoryPartition(ResidentPartition):
    def __init__(
        self, data: Dataset, original: Original, metric: Geometry, centers: Array, passes: int, trim: float
    ) -> None:
        """Expects about `passes` calls of `assign`. The farthest `trim` share of rows is not counted."""
        self.data, self._original, self._metric, self._passes = data, original, metric, passes
        self.labels = np.zeros(data.matrix.count, np.int32)
        self._trimmer = Trimmer(data.weights, trim) if trim else None
        #: The labels, with -1 for the rows trimmed.
        self.counted = self._trimmer.labels if self._trimmer else self.labels
        self._center_update = metric.center_update(
            data, self.counted, centers, (self._trimmer or data).weights
        )
        self._search: NearestSearch | None = None

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> ClusterStats:
        if self._search is None:
            self._search = self._metric.search(self.data, self.labels, centers, self._passes)
        self._search.assign(centers, shifts, ranks)
        if self._trimmer:
            return self._trimmer.update(self.labels, self._own_costs(centers), lambda: self.stats(centers))
        return self.stats(centers)

    def stats(self, centers: Array) -> ClusterStats:
        """Those of `counted` as it stands. Before the first `assign`, a seeding may write to it."""
        return self._center_update.stats(centers)

    def _own_costs(self, centers: Array) -> Array:
        return self._metric.own_costs(self.data.matrix, centers, self.labels)

    def fill_empty(self, centers: Array, empty: Array) -> ClusterStats | None:
        data, labels, filled = self.data, self.labels, False
        eligible = (data.weights > 0) & (self.counted >= 0)
        costs = self._own_costs(centers) * eligible
        sizes = np.bincount(labels[eligible], minlength=len(centers))
        for rows, cluster in refills(costs, labels, sizes, empty, data.given_rows, data.matrix.copies_among):
            labels[rows] = self.counted[rows] = cluster
            filled = True
            if self._search:
                self._search.reset_bounds(rows)
        return self.stats(centers) if filled else None

    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Any, Array]:
        weights = self._trimmer.weights * (self.counted >= 0) if self._trimmer else self.data.weights
        rows, weights = importance.draw(weights, self.labels, self._own_costs(centers), rng)
        return self.data.matrix.array[rows], weights

    def draw_members(
        self, wanted: Array, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[int, Array]]:
        for j, rows in members(np.where(self.data.weights > 0, self.counted, -1), wanted):
            yield j, self.data.matrix.take(rng.choice(rows, count))

    def copy_labels(self) -> Array:
        return self.labels.copy()

    def moved_since(self, labels: Array) -> int:
        return int(self.data.repeats[self.labels != labels].sum())

    @property
    def trim_threshold(self) -> float:
        return self._trimmer.threshold if self._trimmer else np.inf

    def total_weights(self, stats: ClusterStats) -> Array:
        if self._trimmer:
            return sum_by_cluster(self.labels, self.data.weights, len(stats.weights))
        return stats.weights

    def _near_ties(self, margin: float) -> Array:
        """Given rows, among them all whose two nearest centres are within this much of each other."""
        assert self._search is not None
        return np.flatnonzero(self.data.in_given_order(self._search.near_ties(margin).astype(np.int32)))

    def finish(self, centers: Array, stats: ClusterStats, order: Array, units: Units) -> Labelling:
        data, metric, (matrix, weights) = self.data, self._metric, self._original
        labels, final_centers = self.labels, units.restore(centers[order])
        if (order[1:] < order[:-1]).any():
            labels = np.argsort(order).astype(np.int32).take(labels)
        sizes = np.bincount(labels, data.repeats, len(order))
        totals = sizes if data.given_weights is None else np.bincount(labels, data.weights)
        labels = data.in_given_order(labels)
        # Rows were rounded when they were prepared, or centres now, on their way back to subnormal numbers.
        centers_rounded = units.values > 0 and (units.inward(final_centers) != centers[order]).any()
        margin = np.inf if centers_rounded else metric.rounding_margin
        if margin and len(doubtful := self._near_ties(margin)):
            labels[doubtful] = metric.labels(matrix.subset(doubtful), final_centers)
            sizes = np.bincount(labels, minlength=len(order))
        if centers_rounded or metric.rounding_shows(stats):
            sse = metric.cost(matrix, final_centers, weights)
        elif self._trimmer:
            sse = units.cost(float((self._own_costs(centers) * data.weights).sum()))
        else:
            sse = units.cost(stats.sse)
        return Labelling(labels, sizes.astype(np.int64), int(np.count_nonzero(totals)), sse)
