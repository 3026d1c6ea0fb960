"""Find the groups of rows that lie far from every centre, and deserve one.

Such a group may be a millionth of the rows, so a uniform draw misses it. But it is worth a centre only if it
holds a fair share of the cost, and so rows drawn by cost include some of it.
"""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from kentroid.engine.lloyd import lloyd_steps, start_from
from kentroid.engine.matrix import Matrix
from kentroid.engine.merging import merge
from kentroid.engine.metrics.custom import Custom
from kentroid.engine.partition import AnyPartition, State
from kentroid.engine.problem import Problem
from kentroid.engine.sampling import Importance
from kentroid.kernels.arrays import Array

#: The rows drawn are this many times the root of all rows, within these limits on them and on their values.
ROWS_PER_ROOT, FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 4, 256, 4096, 1 << 22
CANDIDATES = 64
#: After a quick fit, centres move if that saves this share of the cost, in up to this many rounds.
LEAST_SAVING, MOST_ROUNDS = 0.005, 8


class FarGroups(NamedTuple):
    #: A row of each group, and the group's estimated weight.
    centers: Array
    weights: Array


def find_far_groups(problem: Problem, state: State, prices: Array, rng: np.random.Generator) -> FarGroups:
    """Up to one group for each of the rising `prices`, where a centre would save more than that price."""
    (partition, centers, stats), metric = state, problem.metric.inner
    none = FarGroups(centers[:0], np.empty(0))
    if not stats.costs.max() > prices[0]:  # a tight group lies in one cluster, and cannot save more
        return none
    size = max(
        FEWEST_ROWS, min(ROWS_PER_ROOT * math.isqrt(problem.count), MOST_ROWS, MOST_VALUES // problem.width)
    )
    if not (quantum := stats.sse / size):
        return none
    # With a copy of the generator, a search that finds nothing does not change the course of the fit.
    drawn, weights = partition.draw(centers, Importance(None, quantum), deepcopy(rng))
    if not len(weights):
        return none
    rows = Matrix(drawn, problem.team)
    costs = metric.nearest(rows, centers)[1]
    # Nearly all of the farthest rows are tried, and ever fewer of the nearer ones.
    ranks = np.unique(np.geomspace(1, len(costs), CANDIDATES).astype(np.intp)) - 1
    candidates, sketch = np.argsort(-costs, kind="stable")[ranks], metric.sketch(rows)
    # [row, candidate]. In place, since fresh arrays of this size would take longer than the sums.
    savings = metric.distances(sketch, sketch.take(candidates)).astype(np.float64, copy=False)
    savings **= metric.power
    np.subtract(costs[:, None], savings, out=savings)
    chosen, masses = [], []
    for price in prices:
        gains = np.einsum("i,ij->j", weights, np.maximum(savings, 0, out=savings))
        best = gains.argmax()
        if gains[best] - quantum <= price:  # each drawn row stands for a quantum, whatever is around it
            break
        chosen.append(candidates[best])
        masses.append(weights[savings[:, best] > 0].sum())
        savings -= savings[:, [best]]
    return FarGroups(rows.take(np.array(chosen, np.intp)), np.array(masses))


def merge_losses(problem: Problem, state: State) -> Array:
    """Roughly what it costs to free the first centre, the second, and so on to all but one."""
    return np.sort(problem.cheapest_merges(state.stats.means, state.stats.weights)[1])[1:]


def serve_far_groups(
    problem: Problem[AnyPartition], state: State[AnyPartition], steps: int, rng: np.random.Generator
) -> State[AnyPartition]:
    """Move centres to the far groups that a quick fit has missed. `steps` as in `start_from`."""
    k = len(state.centers)
    if k == 1 or isinstance(problem.metric, Custom):  # its centres cannot be merged by averaging
        return state
    for _ in range(MOST_ROUNDS):
        stats = state.stats
        if not stats.costs.max() > LEAST_SAVING * stats.sse:
            break
        groups = find_far_groups(problem, state, merge_losses(problem, state) + LEAST_SAVING * stats.sse, rng)
        if not len(groups.weights):
            break
        means, weights = np.vstack([stats.means, groups.centers]), np.r_[stats.weights, groups.weights]
        centers = merge(problem, means, weights, state.partition.trim_threshold, k)
        moved = next(lloyd_steps(problem, start_from(problem, centers, steps + 1), 0))
        if not moved.stats.sse < stats.sse:
            break
        state = moved
    return state
