"""Local search for small dense problems: move one centre, let Hartigan's moves settle, keep it if better.

Only the clusters near a change are revisited, so a trial costs far less than a pass over the rows.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.hartigan import MOVE_FACTOR, HartiganClusters, join, joining_cost, leaving_gain
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.vector import bits, fma, load, lowest_bit, minimum, smallest, splat, store
from kentroid.kernels.rows import squared_distance

#: A row at squared distance a from its mean is tried against a cluster only if their means' squared gap
#: is under this times (a + the cost to beat). Lloyd's rule would need 2; Hartigan's reaches a little farther.
NEIGHBOR_FACTOR = 2.6
#: A trial is dropped once it is this many rounds' progress from breaking even.
MAX_ROUNDS_BEHIND = 4.0
# The columns of `SwapState.status`: the head of a cluster's linked list of rows, two readings of the
# CLOCK, which counts visits, and whether the cluster awaits a visit.
FIRST_ROW, CHANGED_AT, VISITED_AT, PENDING = range(4)
# The entries of `SwapState.scalars`. SSE_CHANGE is that of the current trial.
SSE_CHANGE, CLOCK, OPERATIONS, RANDOM_STATE = range(4)


class SwapState(NamedTuple):
    """All but the last three arrays are views of one buffer, which a trial saves and may restore."""

    clusters: HartiganClusters
    columns: Array  # the means, transposed, as of each cluster's last visit
    costs: Array
    neighbor_limits: Array  # the squared gap within which another cluster's change concerns this one
    utilities: Array  # roughly what the SSE would rise by without the cluster (Fritzke's utility)
    status: Array
    next_row: Array  # the next row of the same cluster, or -1
    scalars: Array
    # For the cluster being visited: the squared gaps to the others, and a list of those to try.
    gaps: Array
    neighbors: Array


@inline
def _uniform(scalars: Array) -> float:
    """Lehmer's generator; its state is exact in a float."""
    scalars[RANDOM_STATE] = np.int64(scalars[RANDOM_STATE]) * 48271 % 2147483647
    return scalars[RANDOM_STATE] / 2147483647


@inline
def _transfer(rows: Array, i: int, weight: float, state: SwapState, j: int, squared: float) -> None:
    """Row i joins cluster j, or with a negative weight leaves it, and the costs follow."""
    weights = state.clusters.weights
    change = weight * joining_cost(squared, weights[j], weight)
    join(rows, i, state.clusters, j, weight)
    state.costs[j] += change
    state.scalars[SSE_CHANGE] += change
    state.status[j, CHANGED_AT] = state.scalars[CLOCK]
    state.status[j, PENDING] = 1
    if weight > 0:
        state.next_row[i] = state.status[j, FIRST_ROW]
        state.status[j, FIRST_ROW] = i


@inline
def _measure_gaps(state: SwapState, j: int, changed: bool) -> float:
    """Measure the gaps from a cluster to the others, and mark as pending those that its change affects.

    Returns the least squared gap if it has `changed`.
    """
    means, weights, _ = state.clusters
    columns, gaps, status = state.columns, state.gaps, state.status
    utilities = nearest = splat(np.inf, 8)
    for column in range(np.uint64(len(columns))):
        columns[column, j] = np.inf
    for start in range(0, len(gaps), 8):
        squares = splat(0.0, 8)
        for column in range(np.uint64(len(columns))):
            differences = load(columns, (column, start), 8) - means[j, column]
            squares = fma(differences, differences, squares)
        store(gaps, start, squares)
        if changed:
            others = load(weights, start, 8)
            utilities = minimum(squares * others / (others + weights[j]), utilities)
            nearest = minimum(squares, nearest)
            affected = bits(squares < load(state.neighbor_limits, start, 8))
            while affected:
                status[start + lowest_bit(affected), PENDING] = 1
                affected &= affected - 1
    for column in range(np.uint64(len(columns))):
        columns[column, j] = means[j, column]
    if changed:
        state.utilities[j] = smallest(utilities) * weights[j]
    return smallest(nearest)


@inline
def _visit(rows: Array, weights: Array, state: SwapState, j: int, dissolve: bool) -> None:
    """Offer each of a cluster's rows the nearby clusters. With `dissolve`, all must go."""
    means, cluster_weights, _ = state.clusters
    status, next_row, scalars = state.status, state.next_row, state.scalars
    gaps, neighbors = state.gaps, state.neighbors
    last_visit = status[j, VISITED_AT]
    changed = dissolve or status[j, CHANGED_AT] >= last_visit
    n_neighbors = n_distances = 0
    scalars[CLOCK] += 1
    status[j, VISITED_AT] = scalars[CLOCK]
    status[j, PENDING] = 0
    least_gap = _measure_gaps(state, j, changed)
    if changed:
        radius_sq = 0.0
        i = np.intp(status[j, FIRST_ROW])
        while i >= 0:
            radius_sq = max(radius_sq, squared_distance(rows, i, means, j))
            n_distances += 1
            i = np.intp(next_row[i])
        state.neighbor_limits[j] = 2 * NEIGHBOR_FACTOR * radius_sq
    for start in range(0, len(gaps), 8):
        close = bits(load(gaps, start, 8) <= state.neighbor_limits[j] + (2 * least_gap if dissolve else 0.0))
        while close:
            neighbors[n_neighbors] = start + lowest_bit(close)
            # A neighbour stays listed only if one of the two has changed since they were last compared.
            n_neighbors += changed or status[neighbors[n_neighbors], CHANGED_AT] >= last_visit
            close &= close - 1
    i = -1
    if n_neighbors:  # the list is built anew from the rows that stay
        i = np.intp(status[j, FIRST_ROW])
        status[j, FIRST_ROW] = -1
    while i >= 0:
        following, weight = np.intp(next_row[i]), weights[i]
        own_sq = squared_distance(rows, i, means, j)
        best, best_sq = j, own_sq
        cost_to_beat = np.inf if dissolve else leaving_gain(own_sq, cluster_weights[j], weight) * MOVE_FACTOR
        for at in range(np.uint64(n_neighbors)):
            other = np.intp(neighbors[at])
            if gaps[np.uint64(other)] <= NEIGHBOR_FACTOR * (own_sq + cost_to_beat):
                other_sq = squared_distance(rows, i, means, other)
                cost = joining_cost(other_sq, cluster_weights[np.uint64(other)], weight)
                n_distances += 1
                if cost < cost_to_beat:
                    best, best_sq, cost_to_beat = other, other_sq, cost
        if best == j:
            next_row[i] = status[j, FIRST_ROW]
            status[j, FIRST_ROW] = i
        else:
            _transfer(rows, i, weight, state, best, best_sq)
            if not dissolve:
                _transfer(rows, i, -weight, state, j, own_sq)
        n_distances += 1
        i = following
    scalars[OPERATIONS] += n_distances * (20 + rows.shape[1] / 2) + len(gaps) * (1 + rows.shape[1] / 3)


@inline
def _try_swap(rows: Array, weights: Array, state: SwapState, j: int, target: int, budget: float) -> bool:
    """Move centre j (unless it is -1) into the target cluster. Then visit the clusters that are pending,
    round after round, until none is or there is little chance of a gain. Returns whether the SSE fell.
    """
    scalars, k = state.scalars, len(state.costs)
    dissolve = j >= 0  # the first round only empties cluster j and starts it again
    first = max(j, 0)
    scalars[SSE_CHANGE] = 0
    before = np.inf
    while scalars[OPERATIONS] < budget:
        change = scalars[SSE_CHANGE]
        is_promising = change < before and change < MAX_ROUNDS_BEHIND * (before - change)
        if not is_promising:
            break
        before = np.inf if dissolve else change
        for turn in range(first, first + (1 if dissolve else k)):
            cluster = turn if turn < k else turn - k
            if dissolve or state.status[cluster, PENDING]:
                _visit(rows, weights, state, cluster, dissolve)
        if dissolve:
            is_empty = state.status[j, FIRST_ROW] < 0
            if not (is_empty and _reseed(rows, weights, state, j, target)):
                return False
        dissolve = False
    return j < 0 or scalars[SSE_CHANGE] < -1e-9 * state.costs[target]


@inline
def _tournament(values: Array, sign: float, trial: int, scalars: Array) -> int:
    """Tournament selection: of some random entries, the highest, or the lowest if `sign` is -1.

    Greedy choices mend a missed cluster at once, and blind ones find what no estimate shows: they alternate.
    """
    draw = _uniform(scalars)
    if trial % 4 == 1:
        size = len(values)
    elif trial % 4 == 3:
        size = 0
    else:
        size = np.intp(draw * draw * draw * len(values) / 3)
    best = np.intp(_uniform(scalars) * len(values))
    for _ in range(size):
        other = np.intp(_uniform(scalars) * len(values))
        best = other if sign * values[other] > sign * values[best] else best
    return best


@inline
def _reseed(rows: Array, weights: Array, state: SwapState, j: int, target: int) -> bool:
    """Restart the emptied cluster j from a row of another, drawn by weight * D²."""
    means, cluster_weights, _ = state.clusters
    status, next_row = state.status, state.next_row
    left = _uniform(state.scalars) * state.costs[target]
    previous, i = -1, np.intp(status[target, FIRST_ROW])
    while True:
        squared = squared_distance(rows, i, means, target)
        left -= weights[i] * squared
        if left < 0 or next_row[i] < 0:
            break
        previous, i = i, np.intp(next_row[i])
    if not leaving_gain(squared, cluster_weights[target], weights[i]) > 0:
        return False
    if previous < 0:
        status[target, FIRST_ROW] = next_row[i]
    else:
        next_row[previous] = next_row[i]
    _transfer(rows, i, -weights[i], state, target, squared)
    state.scalars[SSE_CHANGE] -= state.costs[j]
    cluster_weights[j] = state.costs[j] = 0
    _transfer(rows, i, weights[i], state, j, 0.0)
    return True


@inline
def _copy(source: Array, target: Array) -> None:
    for start in range(0, len(source), 8):
        store(target, start, load(source, start, 8))


@kernel
def try_swaps(
    rows: Array, weights: Array, state: SwapState, buffer: Array, saved: Array, trials: int, budget: float
) -> None:
    """Run trials until OPERATIONS reaches `budget`. The first only lets the rows settle."""
    scalars = state.scalars
    for trial in range(trials + 1):
        if scalars[OPERATIONS] >= budget:
            break
        j = _tournament(state.utilities, -1.0, trial, scalars) if trial else -1
        target = _tournament(state.costs, 1.0, trial, scalars)
        if j == target:
            continue
        if _try_swap(rows, weights, state, j, target, budget):
            _copy(buffer, saved)
        else:
            _copy(saved, buffer)
        scalars[OPERATIONS] += len(buffer) / 2
