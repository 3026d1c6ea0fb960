"""The features of all of a table's rows: in memory if they fit there, and in a file if not."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.segments.model import prepared_batches
from kentroid.jobs.segments.outliers import OutlierLimit
from kentroid.jobs.segments.preparation.recipe import Recipe
from kentroid.jobs.segments.sample import Sample
from kentroid.kernels.jit.team import Team
from kentroid.storage.npy import NpyWriter
from kentroid.support.pass_progress import pass_progress
from kentroid.tables import Table


class AllRows:
    """A table's features, but for rows farther out than any that the sample's fit kept."""

    def __init__(
        self, table: Table, recipe: Recipe, sample: Sample, labels: np.ndarray, team: Team, verbose: object
    ) -> None:
        self._table, self._recipe, self._team, self._verbose = table, recipe, team, verbose
        self._is_weighted = recipe.options.row_weight is not None
        outlier_limit = OutlierLimit.around(sample.features, labels, np.bincount(labels) > 0, team)
        self._outlier_limit = replace(
            outlier_limit, limit=max(outlier_limit.limit, outlier_limit.scores(sample.features, team).max())
        )
        #: The indices of the rows left out, batch by batch.
        self.outliers = [np.empty(0, np.int64)]

    @contextmanager
    def features(self, resources: Resources | None, work: Path | None) -> Iterator[tuple[Any, Any]]:
        """The rows and their weights, as `KMeans.fit` takes them."""
        shape = len(self._table), len(self._recipe.names)
        if not (resources and work) or resources.fits(*shape, 8):
            yield self._gather(np.empty(shape))
            return
        paths = work / "features.npy", work / "weights.npy"
        with NpyWriter(paths[0], shape[1], float) as features, NpyWriter(paths[1], None, float) as weights:
            for batch, batch_weights in self._batches():
                features.append(batch)
                weights.append(batch_weights)
        with resources.open(paths[0], work, self._table.source) as rows:
            yield rows, paths[1] if self._is_weighted else None

    def _gather(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        weights, count = [], 0
        for batch, batch_weights in self._batches():
            features[count : count + len(batch)] = batch
            weights.append(batch_weights)
            count += len(batch)
        return features[:count], np.hstack(weights) if self._is_weighted else None

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Features, and their weights or an empty array."""
        with pass_progress("preparing", self._verbose) as advance:
            for rows, (usable, _, features) in prepared_batches(self._recipe, self._table, self._team):
                advance(rows.start, len(self._table))
                if not len(features):
                    continue
                indices = rows.start + np.flatnonzero(usable)
                far = self._outlier_limit.scores(features, self._team) > self._outlier_limit.limit
                self.outliers.append(indices[far])
                weights = self._recipe.weights(self._table, indices[~far])
                yield features[~far] if far.any() else features, np.empty(0) if weights is None else weights
