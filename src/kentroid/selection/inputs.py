"""What the functions of this package take, checked, and the samples that they work on."""

from typing import Any

import numpy as np

from kentroid.backends.inputs import as_matrix
from kentroid.engine import validation
from kentroid.engine.data.groups import rows_by_cluster
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.source import Goal
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

MOST_RUNS = 10_000


def require_runs(runs: Any) -> None:
    validation.require_count("runs", runs)
    validation.require(runs <= MOST_RUNS, "runs", runs, f"at most {MOST_RUNS:,}")


def prepared(X: Any, sample_weight: Any, metric: Any, trim: float, team: Team) -> tuple[MemoryProblem, Units]:
    """The problem on all rows, which stay in their order."""
    validation.require_share("trim", trim)
    return MemorySource(as_matrix(X)).prepare(
        sample_weight, Goal(geometry_of(metric), trim=float(trim)), team
    )


def numbered(labels: Any, rows: int) -> tuple[Array, Array]:
    """The distinct labels in order, and each row's place among them."""
    labels = np.asarray(validation.on_host(labels))
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"labels has the shape {labels.shape}, but X has {rows} rows: expected ({rows},).")
    labels = labels.reshape(-1)
    if (missing := labels != labels).any():
        raise validation.not_finite("labels", np.nan, (missing.argmax(),))
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < rows:  # no need to sort
        used = np.bincount(labels) > 0
        return np.flatnonzero(used), (np.cumsum(used) - 1)[labels]
    return np.unique(labels, return_inverse=True)


def stratified(labels: Array, size: int, fewest: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """About `size` rows, with `fewest` of each cluster that has them, and how many rows each stands for."""
    sizes = np.bincount(labels)
    quotas = np.minimum(sizes, np.maximum(fewest, sizes * size // len(labels)))
    clusters = rows_by_cluster(labels, len(sizes))
    drawn = [rng.choice(rows, quota, replace=False) for rows, quota in zip(clusters, quotas, strict=True)]
    rows = np.sort(np.concatenate(drawn))
    return rows, sizes[labels[rows]] / quotas[labels[rows]]
