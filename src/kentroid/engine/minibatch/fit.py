"""The ways into a mini-batch fit: on all rows of a source, or on one batch of a stream."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from kentroid.engine import validation
from kentroid.engine.far_groups import serve_far_groups
from kentroid.engine.fit import fit
from kentroid.engine.lloyd import lloyd_steps, start_from
from kentroid.engine.memory.problem import MemoryProblem, with_rows
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.minibatch.step import BatchStep, step_towards
from kentroid.engine.minibatch.stopping import IMPROVEMENT, Convergence
from kentroid.engine.numbering import number_clusters, one_center_a_direction
from kentroid.engine.options import KMeansOptions, MiniBatchOptions, warn_of_empty_clusters
from kentroid.engine.partition import Labelling, State
from kentroid.engine.problem import Batches, Problem
from kentroid.engine.refine import swaps
from kentroid.engine.result import Progress
from kentroid.engine.source import Goal, Source
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.jit.team import Team

#: The fit on the first sample: its most steps and its `tol`.
INIT_STEPS, INIT_TOL = 4, 1e-3
#: That fit is refined if that is quick, and the sample is this small a share.
REFINED_SHARE = 0.05
#: Late batches hardly move the centres, so this share of those so far is labelled at once, up to this size.
GROWTH, MOST_VALUES_AT_ONCE = 0.5, 1 << 22
#: Once a round would hold this share of the rows, a step on all of them, with its bounds, costs no more.
LLOYD_SHARE = 0.15
#: The share of the counts that outlasts a round: old rows were labelled by worse centres.
COUNT_DECAY = 0.5
#: A lack of improvement is taken for noise until this share of the rows is drawn, within these a centre.
FEWEST_SHARE, FEWEST_ROWS_PER_CENTER = 0.3, (256, 8192)
#: A step fills every empty cluster, but may empty others.
MOST_REFILLING_STEPS = 64


class MiniBatchClustering(NamedTuple):
    centers: Array
    #: The weight behind each centre.
    counts: Array
    mean_costs: Array
    #: The batches drawn, and their rows as a multiple of all rows.
    steps: int
    epochs: int
    labelling: Labelling


def _first_centers(
    sample: MemoryProblem,
    units: Units,
    goal: Goal,
    restarts: int,
    options: MiniBatchOptions,
    rng: np.random.Generator,
    refine: bool = False,
) -> tuple[Array, Array]:
    """Centres, and the sample's weight at each: seeded and fitted there, or the best of those given."""
    if goal.starts:
        states = (start_from(sample, units.inward(start), 0) for start in goal.starts)
        best = min(states, key=lambda state: state.stats.sse)
        return best.centers, best.stats.weights
    weights = sample.dataset.given_weights
    brief = KMeansOptions(
        init=options.init,
        n_init=restarts,
        max_iter=min(INIT_STEPS, options.max_iter),
        tol=INIT_TOL,
        refine=refine,
        metric=options.metric,
        random_state=rng,
        n_threads=options.n_threads,
    )
    found = fit(sample.dataset.given.array, goal.k, weights, brief)
    return found.centers, np.bincount(found.labels, weights, goal.k).astype(float)


def _on_batches(
    problem: Problem,
    batches: Batches,
    size: int,
    centers: Array,
    counts: Array,
    ratio: float,
    run: Convergence,
) -> Array:
    """Step on ever larger rounds of batches, until a step on all rows would be no slower."""
    sample = run.sample.dataset.given
    values_per_row = len(sample.values) / sample.count + 1
    largest_round = max(1, int(max(MOST_VALUES_AT_ONCE, 4 * centers.size) / values_per_row) // size)
    while not run.is_done:
        count = max(1, int(GROWTH * (run.steps + sample.count / size)))
        if count * size > LLOYD_SHARE * problem.count:
            break
        count = min(count, largest_round, run.most_steps - run.steps)
        batch = with_rows(problem, *batches.draw(count * size))
        step = step_towards(batch, centers, COUNT_DECAY * counts, ratio)
        centers, counts = step.centers, step.counts
        cost = step.moments.costs.sum() / batch.count
        run.note(pieces(batch.count, size), cost, step.shifts, centers, noisy=True)
    return centers


def _on_all_rows(problem: Problem, size: int, centers: Array, run: Convergence) -> State:
    """Lloyd's steps, until the run is done and then until every cluster has a row, if any can."""
    state = start_from(problem, centers, 0 if run.is_done else 8)
    steps = lloyd_steps(problem, state, 0)
    run.cost = state.stats.sse / state.stats.weights.sum()
    while not run.is_done:
        shifts, state = state.stats.shifts, next(steps, state)
        cost = state.stats.sse / state.stats.weights.sum()
        run.note(problem.count // size, cost, shifts, state.centers, noisy=False)
    for _ in range(MOST_REFILLING_STEPS):
        if state.stats.weights.all() or not (following := next(steps, None)):
            break
        state = following
    return state


def fit_in_batches(
    source: Source, k: int, weights: Any, options: MiniBatchOptions, warn_as: type[Warning] | None
) -> MiniBatchClustering:
    validation.require_enough_rows(source.shape[0], k)
    goal = Goal(geometry_of(options.metric), k)
    with Team(options.n_threads) as team, ExitStack() as display:
        starts = options.starts(source, weights, goal, team)
        goal = goal.with_starts(starts)
        problem, units = source.prepare(weights, goal, team)
        size = min(int(options.batch_size), problem.count)
        most_steps = int(options.max_iter) * problem.count // size
        fewest_rows = k * int(np.clip(FEWEST_SHARE * problem.count / k, *FEWEST_ROWS_PER_CENTER))
        show: Callable[[Progress], object] | None = None
        if options.verbose:
            from kentroid.engine.progress import progress_bar

            show = display.enter_context(progress_bar(1, most_steps, IMPROVEMENT, None))

        def report(steps: int, mean_cost: float, centers: Array) -> None:
            if show:
                show(Progress(0, "batch", steps, units.cost(mean_cost * batches.total_weight), 0, centers))

        rng = validation.as_generator(source.seed(options.random_state))
        batches = problem.batches(rng)
        sample = with_rows(problem, *batches.draw(options.init_rows(k)))
        refine = swaps.suits(sample.count, sample.width, k) and sample.count < REFINED_SHARE * problem.count
        centers, counts = _first_centers(sample, units, goal, len(starts), options, rng, refine)
        ratio = float(options.reassignment_ratio)
        if goal.starts:
            # A given centre may serve a rare group, so it moves only if it has no row at all.
            is_used = counts > 0 if counts.all() else start_from(problem, centers, 0).stats.weights > 0
            counts, ratio = np.maximum(counts, is_used), 0
        else:
            counts = np.maximum(counts, 1)
        run = Convergence(options, most_steps, fewest_rows // size, sample, report)
        centers = _on_batches(problem, batches, size, centers, counts, ratio, run)
        state = _on_all_rows(problem, size, centers, run)
        # Density seeds are asked for to keep centres off far rows.
        if ratio and options.init != "density" and sample.count < problem.count:
            state = serve_far_groups(problem, state, 0, rng)
        partition, centers, stats = state = one_center_a_direction(problem, state)
        order = np.arange(k) if goal.starts else number_clusters(state)
        labelling = partition.finish(centers, stats, order, units)
    warn_of_empty_clusters(labelling.nonempty, k, warn_as)
    return MiniBatchClustering(
        centers=units.restore(centers[order]),
        counts=np.ldexp(stats.weights[order], -units.weights),
        mean_costs=units.mean_costs(stats.costs, stats.weights)[order],
        steps=run.steps,
        epochs=pieces(run.steps * size, problem.count),
        labelling=labelling,
    )


def fit_one_batch(
    source: MemorySource,
    k: int,
    weights: Any,
    options: MiniBatchOptions,
    centers: Array | None,
    counts: Array,
    team: Team,
) -> tuple[BatchStep, Array]:
    """A step from these centres, or from new ones, in the user's units; and the batch's mean costs."""
    goal = Goal(geometry_of(options.metric), k)
    if centers is None:
        validation.require_enough_rows(source.shape[0], k)
    starts = options.starts(source, weights, goal, team) if centers is None else [centers]
    goal = goal.with_starts(starts)
    batch, units = source.prepare(weights, goal, team)
    if centers is None:
        rng = validation.as_generator(options.random_state)
        sample = with_rows(batch, *batch.batches(rng).draw(options.init_rows(k)))
        centers = _first_centers(sample, units, goal, len(starts), options, rng)[0]
    else:
        centers = goal.metric.project(units.inward(centers))
    step = step_towards(batch, centers, np.ldexp(counts, units.weights), float(options.reassignment_ratio))
    step = step._replace(centers=units.outward(step.centers), counts=np.ldexp(step.counts, -units.weights))
    return step, units.mean_costs(step.moments.costs, step.moments.weights)
