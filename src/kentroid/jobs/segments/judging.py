"""How well a clustering holds up, measured on a few thousand rows."""

from typing import Any, NamedTuple

import numpy as np

from kentroid.jobs.segments.preparation.prototypes import subsample
from kentroid.selection.choice import KChoice
from kentroid.selection.choose import choose_k
from kentroid.selection.silhouette import silhouette_estimate
from kentroid.selection.stability import stability

#: Wide rows are judged on fewer, down to the second number, so as to keep to about this many cells.
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 5000, 1000, 1_000_000
ROWS_PER_CLUSTER = 10
#: Judging costs dozens of fits. No one reads a card for each of more clusters than this.
MOST_JUDGED_CLUSTERS = 100


class Judgement(NamedTuple):
    silhouette: float | None
    stability: dict[int, float]
    choice: KChoice | None


def judged_rows(features: np.ndarray, k: int) -> np.ndarray:
    count = max(min(MOST_ROWS, MOST_CELLS // features.shape[1]), FEWEST_ROWS, ROWS_PER_CLUSTER * k)
    return subsample(np.arange(len(features)), count)


def judge(
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    options: dict[str, Any],
    choice: KChoice | None,
    jittered: np.ndarray,
) -> Judgement:
    """Without a `choice`, the evidence for this number of clusters is sought in the `jittered` features."""
    k = len(np.unique(labels))
    if not 1 < k < len(labels):
        return Judgement(None, {}, choice)
    untrimmed = {name: value for name, value in options.items() if name != "trim"}
    silhouette = silhouette_estimate(features, labels, **untrimmed).value
    if k > MOST_JUDGED_CLUSTERS:
        return Judgement(silhouette, {}, choice)
    resampled = stability(features, labels, sample_weight=weights, **options)
    by_cluster = dict(zip(resampled.clusters.tolist(), resampled.by_cluster.tolist(), strict=True))
    choice = choice or choose_k(jittered, k, k, sample_weight=weights, **options)
    return Judgement(silhouette, by_cluster, choice)
