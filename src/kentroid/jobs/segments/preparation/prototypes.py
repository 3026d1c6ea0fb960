"""Fill a row's gaps from rows like it.

A column's mean can lie between its groups, where filled rows would form a group of their own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kentroid.engine.fit import fit
from kentroid.engine.options import KMeansOptions
from kentroid.engine.result import Clustering
from kentroid.support.blas import one_blas_thread

MOST_PROTOTYPES, ROWS_PER_PROTOTYPE, MOST_ROWS = 48, 10, 5000
ROUNDS = 4
#: Two groups are alike if their squared distance is within this many times that of a row from its group.
REACH = 6


def rough_clustering(rows: np.ndarray, most: int, effort: float = 0) -> Clustering:
    """Small groups of similar rows. Missing values count as their column's mean."""
    filled = np.ascontiguousarray(np.where(np.isnan(rows), _column_means(rows), rows))
    count = max(min(most, len(rows) // ROWS_PER_PROTOTYPE), min(4, (len(rows) + 1) // 2))
    options = KMeansOptions(max_iter=10, tol=1e-3, refine=effort, random_state=0, n_threads=1)
    return fit(filled, count, None, options)


@dataclass(frozen=True)
class Prototypes:
    """The means of small groups of similar rows."""

    means: np.ndarray
    #: Added to the squared distance, so that of two prototypes that fit equally the commoner wins.
    penalties: np.ndarray

    @classmethod
    def learn(cls, rows: np.ndarray) -> Self:
        """From encoded rows with NaN for what is missing."""
        rows = subsample(rows, MOST_ROWS)
        prototypes = cls._of_groups(rows, rough_clustering(rows, MOST_PROTOTYPES).labels)
        # The first groups were drawn together by the stand-in means. These rounds use known values alone.
        if np.isnan(rows).any():
            for _ in range(ROUNDS):
                prototypes = cls._of_groups(rows, prototypes._nearest(rows))
        return prototypes

    @classmethod
    def _of_groups(cls, rows: np.ndarray, labels: np.ndarray) -> Self:
        sizes = np.bincount(labels)
        # An outlier is no model for other rows.
        groups = [rows[labels == label] for label in np.flatnonzero(sizes >= min(3, sizes.max()))]
        means = np.array([_column_means(group, np.nan) for group in groups])
        deviations = np.concatenate([(group - mean) ** 2 for group, mean in zip(groups, means, strict=True)])
        scatter = float(np.median(np.nansum(deviations, axis=1)))
        penalties = -2 * scatter / rows.shape[1] * np.log([len(group) / len(rows) for group in groups])
        return cls(_imputed(means, _column_means(rows), REACH * scatter), np.nan_to_num(penalties))

    def fill(self, rows: np.ndarray, incomplete: np.ndarray) -> None:
        """Replace the NaN in the rows with these indices."""
        partial_rows = rows[incomplete]
        rows[incomplete] = np.where(
            np.isnan(partial_rows), self.means[self._nearest(partial_rows)], partial_rows
        )

    @one_blas_thread()
    def _nearest(self, rows: np.ndarray) -> np.ndarray:
        # From an origin among the data, or the expanded squares would cancel on unscaled columns.
        origin, known = self.means[0], ~np.isnan(rows)
        means = self.means - origin
        costs = known @ (means * means).T - np.where(known, rows - origin, 0) @ (2 * means.T)
        return np.argmin(costs + self.penalties, axis=1)


def subsample(rows: np.ndarray, most: int) -> np.ndarray:
    """At most this many rows, the same ones for any array of this length."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _column_means(rows: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    counts = (~np.isnan(rows)).sum(axis=0)
    return np.where(counts > 0, np.nansum(rows, axis=0) / np.maximum(counts, 1), otherwise)


def _imputed(means: np.ndarray, overall: np.ndarray, reach: float) -> np.ndarray:
    """A group that never has some value borrows it from the nearest group that does, if that is like it.

    A whole segment may lack a column. Its groups would borrow from different neighbours, and be torn apart.
    """
    complete = means.copy()
    for at in np.flatnonzero(np.isnan(means).any(axis=1)):
        distances = np.nansum((means - means[at]) ** 2, axis=1)
        nearest_first = np.argsort(distances)[: np.count_nonzero(distances <= reach)]
        for donor in (*means[nearest_first], overall):
            complete[at] = np.where(np.isnan(complete[at]), donor, complete[at])
    return complete
