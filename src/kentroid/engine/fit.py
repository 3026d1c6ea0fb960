"""The one way into a fit, for estimators, jobs and commands alike."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from kentroid.engine import validation
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.numbering import number_clusters, one_center_a_direction
from kentroid.engine.options import KMeansOptions, warn_of_empty_clusters
from kentroid.engine.restarts import Plan, best_run
from kentroid.engine.result import Clustering
from kentroid.engine.source import Goal, Source
from kentroid.kernels.jit.team import Team


def fit(
    rows: Source | Any,
    k: int,
    weights: Any,
    options: KMeansOptions,
    warn_as: type[Warning] | None = None,
) -> Clustering:
    """Cluster a `Source`, a C-ordered float array or a CSR matrix.

    Given a category `warn_as`, it warns if there are fewer distinct rows than clusters.
    """
    source = rows if isinstance(rows, Source) else MemorySource(rows)
    validation.require_enough_rows(source.shape[0], k)
    goal = Goal(geometry_of(options.metric), k, float(options.trim), many_passes=True)
    with Team(options.n_threads) as team, ExitStack() as display:
        starts = options.starts(source, weights, goal, team)
        goal = goal.with_starts(starts)
        max_iter, tol, callback = int(options.max_iter), float(options.tol), options.callback
        if options.verbose:
            from kentroid.engine.progress import progress_bar

            callback = display.enter_context(progress_bar(len(starts), max_iter, tol, callback, source))
        plan = Plan(k, starts, max_iter, tol, options.effort, options.n_local_trials, callback)
        rng = validation.as_generator(source.seed(options.random_state))
        problem, units = source.prepare(weights, goal, team)
        run = best_run(problem, units, plan, rng)
        partition, centers, stats = state = one_center_a_direction(problem, run.state)
        order = np.arange(k) if goal.starts else number_clusters(state)
        labelling = partition.finish(centers, stats, order, units)
    warn_of_empty_clusters(labelling.nonempty, k, warn_as)
    return Clustering(
        centers=units.restore(centers[order]),
        mean_costs=units.mean_costs(stats.costs, stats.weights)[order],
        initial_centers=units.restore(run.initial_centers[order]),
        history=tuple(run.history),
        **labelling._asdict(),
    )
