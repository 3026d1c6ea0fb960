"""Whether each cluster comes back when the rows are resampled (Hennig, 2007)."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from kentroid.engine import validation
from kentroid.engine.memory.problem import with_rows
from kentroid.engine.numbering import heaviest_first
from kentroid.engine.validation import Seed, require_count
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.selection.inputs import numbered, prepared, require_runs, stratified
from kentroid.selection.sweep import solve

#: Rows in a resample: at least the first, and the second for each cluster.
FEWEST_ROWS, ROWS_PER_CLUSTER = 10_000, 200
MOST_CLUSTERS = 5000
#: This much refinement mends a resample's missed clusters, which would pass for instability.
EFFORT = 0.1


@dataclass(frozen=True, eq=False)
class Stability:
    """Jaccard agreements, from 0 to 1. From 0.75 a cluster is stable; under 0.5 it dissolves."""

    #: The distinct labels in order, and each one's mean agreement; NaN if it has no weight.
    clusters: Array
    by_cluster: Array
    #: The mean over the clusters.
    overall: float
    #: [run, cluster]
    jaccards: Array = field(repr=False)


def best_jaccards(labels: Array, others: Array, weights: Array, k: int) -> Array:
    """For each of k clusters, the largest intersection over union with a cluster of `others`."""
    shared = np.bincount(labels * k + others, weights, k * k).reshape(k, k)
    unions = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return np.divide(shared, unions, out=np.zeros((k, k)), where=shared > 0).max(axis=1)


def _require_few(k: int) -> None:
    if k > MOST_CLUSTERS:
        raise ValueError(f"labels has {k:,} clusters; the limit is {MOST_CLUSTERS:,}.")


def stability(
    X: Any,
    labels: Any,
    *,
    runs: int = 10,
    sample_weight: Any = None,
    metric: Any = "euclidean",
    trim: float = 0,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> Stability:
    """Cluster bootstrap resamples from scratch, and match each given cluster with its likeliest twin.

    `labels` has a cluster for each row; or it is a number of clusters, which are then fitted first and
    numbered by falling weight. Large inputs are sampled, from every cluster. Noise of a fixed shape can be
    cut the same way each time, so stability alone is no evidence of clusters: `choose_k` tests that.
    """
    require_runs(runs)
    rng = validation.as_generator(random_state)
    with Team(n_threads) as team:
        problem, _ = prepared(X, sample_weight, metric, trim, team)
        matrix, weights = problem.dataset.given, problem.dataset.weights
        if isinstance(labels, Integral):
            require_count("labels", labels)
            validation.require_enough_rows(matrix.count, int(labels))
            _require_few(int(labels))
            state = solve(problem, int(labels), rng)
            labels = np.argsort(heaviest_first(state.stats.weights, state.stats.means))[
                state.partition.labels
            ]
        names, numbers = numbered(labels, matrix.count)
        live = np.flatnonzero(weights)
        present, numbers = numbered(numbers[live], len(live))
        _require_few(k := len(present))
        rows, stands_for = stratified(numbers, max(FEWEST_ROWS, ROWS_PER_CLUSTER * k), 50, rng)
        sample, _ = problem.metric.narrowed(matrix.subset(live[rows]))
        numbers, weights = numbers[rows], weights[live[rows]] * stands_for
        jaccards = np.full((runs, len(names)), np.nan)
        for run in range(runs):
            # A row that is not drawn weighs nothing, but still gets a label.
            draws = np.bincount(rng.integers(len(rows), size=len(rows)), minlength=len(rows))
            partition = solve(with_rows(problem, sample, weights * draws, k), k, rng, EFFORT).partition
            jaccards[run, present] = best_jaccards(
                numbers, partition.data.in_given_order(partition.labels), weights, k
            )
    return Stability(names, jaccards.mean(axis=0), float(np.nanmean(jaccards)), jaccards)
