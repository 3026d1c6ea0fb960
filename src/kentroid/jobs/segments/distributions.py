"""What is normal in each segment, column by column, and how far a row departs from it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kentroid.engine.anomalies import PRIOR_ROWS, shrunk_spreads
from kentroid.jobs.segments.preparation.categories import CategoryFeature
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.recipe import Feature


@dataclass(frozen=True)
class ColumnDistributions:
    columns: Sequence[Feature]
    #: For each column and segment: a number's mean and deviation as a feature, or the categories' shares.
    tables: list[np.ndarray]
    #: Scores above this are anomalies.
    threshold: float

    @classmethod
    def learn(
        cls, columns: Sequence[Feature], values: Sequence[np.ndarray], labels: np.ndarray, k: int
    ) -> tuple[Self, int]:
        """From rows that include no gross outliers. Also gives how many of them are no anomalies."""
        labels = labels.astype(np.intp)
        ordinary = np.ones(len(labels), bool)
        # The second round leaves out the anomalies that the first has found, which widened the spreads.
        for _ in range(2):
            tables = [
                _table(column, each[ordinary], labels[ordinary], k)
                for column, each in zip(columns, values, strict=True)
            ]
            scores = cls(columns, tables, math.inf).scores(values, labels)
            threshold = _threshold(scores, len(columns))
            ordinary = scores <= threshold
            if ordinary.all():
                break
        return cls(columns, tables, threshold), int(ordinary.sum())

    def squared_z_scores(self, values: Sequence[np.ndarray], labels: np.ndarray) -> Iterator[np.ndarray]:
        """For each column and row, the squared number of the segment's standard deviations that it is off by.

        A category gets the figure of an equally rare number, and a missing value the average, 1.
        """
        labels = np.asarray(labels, np.intp)  # or each look-up would convert them again
        for column, table, each in zip(self.columns, self.tables, values, strict=True):
            if isinstance(column, CategoryFeature):
                rarities = -2 * np.log(table / table.max(axis=1, keepdims=True))
                squares = rarities.take(labels * column.width + np.maximum(each, 0))
            else:
                squares = column.scaled(each) - table[:, 0].take(labels)
                squares /= table[:, 1].take(labels)
                squares *= squares
            squares[~column.known(each)] = 1
            yield squares

    def scores(self, values: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
        """The distance from the segment's middle in units of its own spread: about 1 for a typical row."""
        return np.sqrt(sum(self.squared_z_scores(values, labels)) / len(self.columns))


def _table(column: Feature, values: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    known = column.known(values)
    if isinstance(column, NumberFeature):
        return _means_and_deviations(column, values[known], labels[known], k)
    cells = labels[known] * column.width + values[known]
    prior = PRIOR_ROWS * np.array(column.shares)
    counts = np.bincount(cells, minlength=k * column.width).reshape(k, -1) + prior
    return counts / counts.sum(axis=1, keepdims=True)


def _means_and_deviations(
    column: NumberFeature, values: np.ndarray, labels: np.ndarray, k: int
) -> np.ndarray:
    if not len(values):
        return np.tile([0.0, 1.0], (k, 1))
    scaled, sizes = column.scaled(values), np.bincount(labels, minlength=k)
    means = np.where(sizes > 0, np.bincount(labels, scaled, k) / np.maximum(sizes, 1), scaled.mean())
    # A count that never varies in a segment is still known only to the nearest step.
    at = values if column.log_offset else values[:1]
    # The squares of unscaled values might overflow or vanish. A power of two changes no digit.
    unit = 2.0 ** (math.frexp(np.abs(scaled).max())[1] - 1)
    step = (column.scaled(at + column.step / 2) - column.scaled(at - column.step / 2)) / unit
    rounding = step**2 / 12  # the variance of a uniform error
    squares = ((scaled - means[labels]) / unit) ** 2 + rounding
    variances = np.bincount(labels, squares, k) / np.maximum(sizes, 1)
    return np.column_stack([means, shrunk_spreads(np.sqrt(variances) * unit, sizes)])


def _threshold(scores: np.ndarray, columns: int) -> float:
    """Passed by about 1 row in 2,000 of a bell-shaped segment, and higher where the tails are longer."""
    middle, high = np.quantile(scores, [0.5, 0.9])
    bell = math.sqrt(1 + 3 * math.sqrt(2 / columns) + 7 / columns)
    return round(max(bell, float(middle + 3 * (high - middle))), 2)
