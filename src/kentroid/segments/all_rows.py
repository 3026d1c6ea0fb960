"""Finish a fit on all of a table's rows: in memory if their features fit there, and from a file if not."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

import kentroid
from kentroid.kernels.team import Team
from kentroid.preparation.recipe import Recipe
from kentroid.segments.outliers import Fence
from kentroid.segments.sample import Sample
from kentroid.sources.npy import NpyWriter
from kentroid.sources.scale import Scale
from kentroid.tables import Table


class AllRows:
    """A table's features, but for rows farther out than any that the sample's fit kept."""

    def __init__(self, table: Table, recipe: Recipe, sample: Sample, labels: np.ndarray, team: Team) -> None:
        self._table, self._recipe, self._team = table, recipe, team
        self._is_weighted = recipe.options.row_weight is not None
        fence = Fence.around(sample.features, labels, np.bincount(labels) > 0, team)
        self._fence = replace(fence, limit=max(fence.limit, fence.scores(sample.features, team).max()))
        #: The indices of the rows left out, batch by batch.
        self.outliers = [np.empty(0, np.int64)]

    def fit(self, model: "kentroid.KMeans", scale: Scale | None, work: Path | None) -> "kentroid.KMeans":
        shape = len(self._table), len(self._recipe.names)
        if scale and work and not scale.fits(*shape, 8):
            return self._fit_from_file(model, scale, work)
        features, weights, count = np.empty(shape), [], 0
        for batch, batch_weights in self._batches():
            features[count : count + len(batch)] = batch
            weights.append(batch_weights)
            count += len(batch)
        return model.fit(features[:count], sample_weight=np.hstack(weights) if self._is_weighted else None)

    def _fit_from_file(self, model: "kentroid.KMeans", scale: Scale, work: Path) -> "kentroid.KMeans":
        features_path, weights_path = work / "features.npy", work / "weights.npy"
        with ExitStack() as files:
            features = files.enter_context(NpyWriter(features_path, len(self._recipe.names), np.float64))
            weights = files.enter_context(NpyWriter(weights_path, None, np.float64))
            for batch, batch_weights in self._batches():
                features.append(batch)
                weights.append(batch_weights)
        with scale.open(features_path, work, self._table.source) as rows:
            return model.fit(rows, sample_weight=weights_path if self._is_weighted else None)

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Features, and their weights or an empty array."""
        for rows in self._recipe.batches(self._table):
            usable, _, features = self._recipe.apply(self._table, rows)
            if len(features):
                indices = rows.start + np.flatnonzero(usable)
                far = self._fence.scores(features, self._team) > self._fence.limit
                self.outliers.append(indices[far])
                weights = self._recipe.weights(self._table, indices[~far])
                yield features[~far] if far.any() else features, np.empty(0) if weights is None else weights
