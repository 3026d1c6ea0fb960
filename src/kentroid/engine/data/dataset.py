"""Weighted rows in memory, laid out for the work ahead."""

from functools import cached_property

import numpy as np

from kentroid.engine.matrix import Matrix, take_rows
from kentroid.engine.search import kd_leaves, strips
from kentroid.engine.search.repeats import RowMapping, merge_repeats
from kentroid.engine.search.screen_choice import LloydScreen, SharedScreen
from kentroid.engine.search.yinyang import YinyangSearch
from kentroid.engine.trace import Work, count_work, new_counters, note_labels, note_path
from kentroid.kernels.arrays import Array
from kentroid.kernels.kd_leaves import Boxes

#: With fewer centres than this, rearranging the rows costs more than it saves.
FEWEST_CENTERS_TO_ARRANGE = 6


class Dataset:
    """The `given` rows, held as `matrix`: perhaps merged where they repeat, perhaps in another order."""

    def __init__(self, given: Matrix, weights: Array | None = None, k: int = 0) -> None:
        """Give `k` if the rows will be searched many times for that many centres."""
        self.given, self.given_weights, self.team = given, weights, given.team
        self.matrix = given
        self._mapping: RowMapping | None = None
        if k >= FEWEST_CENTERS_TO_ARRANGE:
            self._arrange(merge_repeats(given))
            if kd_leaves.is_narrow(given) and self.matrix.count >= kd_leaves.FEWEST_ROWS_TO_ORDER:
                self._arrange(kd_leaves.order_along_leaves(self.matrix))
        self.counters = new_counters(self.team.size)
        self.screen = SharedScreen(self.matrix)

    def _arrange(self, mapping: RowMapping | None) -> None:
        """Hold the rows as `mapping` has them. If they are merged already, it reorders the merged ones."""
        if mapping is None:
            return
        merged = self._mapping
        if merged is not None:
            assert merged.counts is not None
            mapping = RowMapping(
                mapping.matrix,
                representatives=take_rows(merged.representatives, mapping.representatives, self.team),
                inverse=take_rows(mapping.inverse, merged.inverse, self.team),
                counts=take_rows(merged.counts, mapping.representatives, self.team),
            )
        self.matrix, self._mapping = mapping.matrix, mapping

    @cached_property
    def repeats(self) -> Array:
        """How many given rows each row stands for."""
        if self._mapping and self._mapping.counts is not None:
            return self._mapping.counts.astype(np.float64)
        return np.ones(self.matrix.count)

    @cached_property
    def weights(self) -> Array:
        if self.given_weights is None:
            return self.repeats
        return np.bincount(self._mapping.inverse, self.given_weights) if self._mapping else self.given_weights

    def given_rows(self, rows: Array) -> Array:
        """For each of some rows, a given row that it stands for, of positive weight if there is one."""
        if not self._mapping:
            return rows
        representatives = self._mapping.representatives[rows]
        if self.given_weights is not None:
            for at in np.flatnonzero(self.given_weights[representatives] == 0):
                is_copy = self._mapping.inverse == rows[at]
                representatives[at] = np.argmax(np.where(is_copy, self.given_weights, -1))
        return representatives

    def held_rows(self, rows: Array) -> Array:
        """The row that stands for each of some given rows."""
        return self._mapping.inverse[rows] if self._mapping else rows

    def in_given_order(self, values: Array) -> Array:
        return take_rows(values, self._mapping.inverse, self.team) if self._mapping else values

    @property
    def work(self) -> Work:
        return count_work(self.counters)

    @cached_property
    def max_abs(self) -> float:
        """The largest absolute value, or NaN if any is not finite."""
        return self.matrix.max_abs()

    @cached_property
    def boxes(self) -> Boxes:
        return kd_leaves.measure_boxes(self.matrix)

    def search(
        self, labels: Array, centers: Array, passes: int
    ) -> kd_leaves.LeafSearch | strips.StripSearch | YinyangSearch:
        """A nearest-centre search for about `passes` calls, starting near these centres."""
        note_labels(lambda: self.in_given_order(labels))
        if kd_leaves.is_narrow(self.matrix):
            note_path("leaf search")
            return kd_leaves.LeafSearch(self.matrix, self.boxes, labels, len(centers), self.counters)
        scores_per_row = max(len(centers), 16) * passes
        if strips.suits_lloyd(self.matrix, len(centers)) and not self.screen.prefers_bytes(scores_per_row):
            note_path("strip search")
            return strips.StripSearch(self.matrix, labels, centers, True, self.counters)
        repeated = passes > 3
        screen = LloydScreen(self.screen, scores_per_row, second_chance=repeated)
        return YinyangSearch(screen, labels, centers, repeated, self.counters)
