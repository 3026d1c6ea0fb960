"""The seeding methods as functions. Each takes what `KMeans.fit` takes, and its `metric` and `n_threads`."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from kentroid.backends.inputs import as_matrix
from kentroid.engine import validation
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.seeding import density, parallel, plusplus, seed, subsample
from kentroid.engine.source import Goal
from kentroid.engine.validation import Seed, require, require_count
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

Seeding = Callable[[MemoryProblem, int, np.random.Generator, int | None], Array]


def run_seeding(
    seeding: Seeding,
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
    metric: Any = "euclidean",
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """The centres, and what the seeding returned: row numbers or centres."""
    require_count("n_clusters", n_clusters)
    require_count("n_local_trials", n_local_trials, None)
    require_count("n_threads", n_threads, None)
    X, geometry, k = as_matrix(X), geometry_of(metric), int(n_clusters)
    validation.require_enough_rows(X.shape[0], k)
    rng = validation.as_generator(random_state)
    with Team(n_threads) as team:
        problem, units = MemorySource(X).prepare(sample_weight, Goal(geometry, k, many_passes=True), team)
        result = seeding(problem, k, rng, n_local_trials)
    return Matrix(X, team).take(result) if result.ndim == 1 else units.restore(result), result


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
    power: float | None = None,
    **options: Any,
) -> tuple[Array, Array]:
    """Choose k-means++ seeds; return them and their row numbers.

    Each seed after the first is the best of `n_local_trials` draws, by default 2 + ln(n_clusters); 1 is the
    original algorithm. A row's chance is its weight times D ** `power`, where D is its distance to the
    nearest seed: 2 by default (1 under a Manhattan or custom metric), and infinity for farthest-first.
    `x_squared_norms` is checked for its length and otherwise not needed.

    >>> from kentroid import kmeans_plusplus
    >>> centers, rows = kmeans_plusplus([[0.0], [0.0], [7.0]], 2, random_state=0)
    >>> sorted(centers.ravel().tolist())
    [0.0, 7.0]
    """
    require(power is None or isinstance(power, Real) and float(power) > 0, "power", power, "more than 0")

    def seeding(problem: MemoryProblem, k: int, rng: np.random.Generator, trials: int | None) -> Array:
        if x_squared_norms is not None and len(x_squared_norms) != problem.dataset.given.count:
            raise ValueError(
                f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of "
                f"n_samples {problem.dataset.given.count}."
            )
        return plusplus.plusplus_rows(problem, k, rng, trials, power)

    options |= {
        "sample_weight": sample_weight,
        "random_state": random_state,
        "n_local_trials": n_local_trials,
    }
    return run_seeding(seeding, X, n_clusters, **options)


def kmeans_parallel(
    X: Any, n_clusters: int, *, oversampling: float = 2, rounds: int = 5, **options: Any
) -> tuple[Array, Array]:
    """Choose k-means|| seeds; return them and their row numbers.

    Each of the `rounds` draws about `oversampling` * n_clusters candidates, among which weighted k-means++
    then chooses. `options` are sample_weight, random_state, n_local_trials, metric and n_threads.
    """
    validation.require_amount("oversampling", oversampling)
    require_count("rounds", rounds)
    return run_seeding(
        partial(parallel.parallel_rows, oversampling=oversampling, rounds=rounds), X, n_clusters, **options
    )


def density_seeds(X: Any, n_clusters: int, **options: Any) -> tuple[Array, Array]:
    """Choose seeds in dense regions, far apart and never at outliers; return them and their row numbers.

    `options` are as for `kmeans_parallel`.
    """
    return run_seeding(density.density_rows, X, n_clusters, **options)


def subsample_centers(X: Any, n_clusters: int, *, size: int | None = None, **options: Any) -> Array:
    """The centres that k-means++ and Lloyd find on `size` rows, by default 64 a cluster and at least 4,096.

    The sample is weighted, and keeps rare far groups. `options` are as for `kmeans_parallel`.
    """
    require_count("size", size, None)
    require_count("n_clusters", n_clusters)
    require(size is None or size >= n_clusters, "size", size, "at least n_clusters")
    return run_seeding(partial(subsample.subsample_centers, size=size), X, n_clusters, **options)[0]


def hierarchical_centers(X: Any, n_clusters: int, **options: Any) -> Array:
    """Centres found top-down, which for large `n_clusters` are already a good clustering.

    `options` are as for `kmeans_parallel`.
    """

    def seeding(problem: MemoryProblem, k: int, rng: np.random.Generator, trials: int | None) -> Array:
        return seed(problem, "hierarchical", k, rng, trials, 0).stats.means

    return run_seeding(seeding, X, n_clusters, **options)[0]
