"""The rows from which segments are first found."""

from dataclasses import dataclass

import numpy as np

from kentroid.jobs.segments.outliers import find_outliers
from kentroid.jobs.segments.preparation.prototypes import rough_clustering, subsample
from kentroid.jobs.segments.preparation.recipe import Recipe
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError
from kentroid.tables import Table

#: Outliers are sought with k clusters, but within these bounds, and for at most this many rounds.
FEWEST_SCREENING, MOST_SCREENING, MOST_ROUNDS = 8, 64, 5
FEWEST_ROWS, MOST_VALUES = 1000, 4_000_000


@dataclass(frozen=True)
class Sample:
    """Usable rows of a table, by their indices, with their values and features."""

    rows: np.ndarray
    values: list[np.ndarray]
    features: np.ndarray
    weights: np.ndarray | None
    #: How many of the table's rows each stands for.
    sampling_weight: float

    def where(self, chosen: np.ndarray) -> "Sample":
        if chosen.dtype == bool and chosen.all():
            return self
        weights = None if self.weights is None else self.weights[chosen]
        values = [each[chosen] for each in self.values]
        return Sample(self.rows[chosen], values, self.features[chosen], weights, self.sampling_weight)

    def outliers(self, labels: np.ndarray, team: Team) -> np.ndarray:
        return find_outliers(self.features, labels, self.weights, self.sampling_weight, team)

    @property
    def nbytes(self) -> int:
        return self.features.nbytes + sum(each.nbytes for each in self.values)

    def jittered(self, recipe: Recipe) -> np.ndarray:
        return recipe.jittered(self.values, np.random.default_rng(0))


def affordable_rows(table: Table, rows: np.ndarray, recipe: Recipe, at_least: int = 0) -> np.ndarray:
    """Fewer of the rows, where categories have made many more features than there were columns."""
    wanted = max(at_least, FEWEST_ROWS, MOST_VALUES // recipe.width)
    return subsample(rows, table.allowance.sample_rows(wanted, recipe.width))


def draw_sample(table: Table, recipe: Recipe, rows: np.ndarray) -> Sample:
    usable, values, features = recipe.apply(table, rows)
    weights = recipe.weights(table, rows[usable])
    sample = Sample(rows[usable], values, features, weights, sampling_weight=len(table) / max(len(rows), 1))
    if weights is not None:
        sample = sample.where(weights > 0)
    if not len(sample.rows):
        weighted = " and a weight above 0" if recipe.options.row_weight else ""
        raise InputError(f"{table.source} has no row with a usable value{weighted}.")
    return sample


def without_outliers(sample: Sample, k: int, team: Team) -> Sample:
    for _ in range(MOST_ROUNDS):
        labels = rough_clustering(sample.features, min(max(k, FEWEST_SCREENING), MOST_SCREENING)).labels
        outliers = sample.outliers(labels, team)
        if not outliers.any() or count_distinct(sample.features[~outliers], k + 1) <= k:
            break
        sample = sample.where(~outliers)
    return sample


def count_distinct(features: np.ndarray, most: int) -> int:
    """How many different rows there are, up to `most`."""
    if len(np.unique(features[: 4 * most], axis=0)) >= most:
        return most
    return min(most, len(np.unique(features, axis=0)))
