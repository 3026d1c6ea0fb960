"""Local search for small dense problems: move one centre, let Hartigan's moves settle, keep it if better.

Only the clusters near a change are revisited, so a trial costs far less than a pass over the rows.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.hartigan import SURELY, Clusters, join, joining_cost, leaving_gain
from kentroid.kernels.jit import Array, inline, kernel
from kentroid.kernels.rows import between
from kentroid.kernels.vector import bits, fma, load, lowest_bit, minimum, smallest, splat, store

#: A row at squared distance a from its mean is tried against a cluster only if their means' squared gap
#: is under REACH * (a + the cost to beat). Lloyd's rule would need 2; Hartigan's reaches a little farther.
REACH = 2.6
#: A trial is dropped once it is this many rounds' progress from breaking even.
HOPE = 4.0
# The columns of `Search.marks`.
HEAD, CHANGED, VISITED, DUE = range(4)
# The entries of `Search.totals`.
EXCESS, CLOCK, OPERATIONS, RANDOM = range(4)


class Search(NamedTuple):
    """All but the last three arrays are views of one buffer, which a trial saves and may restore."""

    clusters: Clusters
    columns: Array  # the means, transposed, as of each cluster's last visit
    costs: Array
    reaches: Array  # the squared gap within which another cluster's change concerns this one
    losses: Array  # roughly what the SSE would rise by without the cluster
    marks: Array
    links: Array  # the next row of the same cluster, or -1
    totals: Array
    gaps: Array
    near: Array


@inline
def _uniform(totals: Array) -> float:
    """Lehmer's generator; its state is exact in a float."""
    totals[RANDOM] = np.int64(totals[RANDOM]) * 48271 % 2147483647
    return totals[RANDOM] / 2147483647


@inline
def _transfer(rows: Array, i: int, weight: float, search: Search, j: int, squared: float) -> None:
    """Row i joins cluster j, or with a negative weight leaves it, and the costs follow."""
    weights = search.clusters.weights
    change = weight * joining_cost(squared, weights[j], weight)
    join(rows, i, search.clusters, j, weight)
    search.costs[j] += change
    search.totals[EXCESS] += change
    search.marks[j, CHANGED], search.marks[j, DUE] = search.totals[CLOCK], 1
    if weight > 0:
        search.links[i], search.marks[j, HEAD] = search.marks[j, HEAD], i


@inline
def _survey(search: Search, j: int, changed: bool) -> float:
    """Measure the gaps from a cluster to the others, and alert those that its change concerns."""
    means, weights, _ = search.clusters
    columns, gaps, marks = search.columns, search.gaps, search.marks
    losses = nearest = splat(np.inf, 8)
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
            losses, nearest = (
                minimum(squares * others / (others + weights[j]), losses),
                minimum(squares, nearest),
            )
            concerned = bits(squares < load(search.reaches, start, 8))
            while concerned:
                marks[start + lowest_bit(concerned), DUE] = 1
                concerned &= concerned - 1
    for column in range(np.uint64(len(columns))):
        columns[column, j] = means[j, column]
    if changed:
        search.losses[j] = smallest(losses) * weights[j]
    return smallest(nearest)


@inline
def _visit(rows: Array, weights: Array, search: Search, j: int, evict: bool) -> None:
    """Offer each of a cluster's rows the nearby clusters. With `evict`, all must go."""
    means, masses, _ = search.clusters
    marks, links, gaps, near, totals = search.marks, search.links, search.gaps, search.near, search.totals
    since = marks[j, VISITED]
    changed, count, evaluations = evict or marks[j, CHANGED] >= since, 0, 0
    totals[CLOCK] += 1
    marks[j, VISITED], marks[j, DUE] = totals[CLOCK], 0
    nearest = _survey(search, j, changed)
    if changed:
        radius, i = 0.0, np.intp(marks[j, HEAD])
        while i >= 0:
            radius, i, evaluations = (
                max(radius, between(rows, i, means, j)),
                np.intp(links[i]),
                evaluations + 1,
            )
        search.reaches[j] = 2 * REACH * radius
    for start in range(0, len(gaps), 8):
        close = bits(load(gaps, start, 8) <= search.reaches[j] + (2 * nearest if evict else 0.0))
        while close:
            near[count] = start + lowest_bit(close)
            count += changed or marks[near[count], CHANGED] >= since
            close &= close - 1
    i = np.intp(marks[j, HEAD]) if count else -1
    if count:
        marks[j, HEAD] = -1
    while i >= 0:
        following, weight, own = np.intp(links[i]), weights[i], between(rows, i, means, j)
        target, squared, least = j, own, np.inf if evict else leaving_gain(own, masses[j], weight) * SURELY
        for at in range(np.uint64(count)):
            other = np.intp(near[at])
            if gaps[np.uint64(other)] <= REACH * (own + least):
                distance = between(rows, i, means, other)
                cost = joining_cost(distance, masses[np.uint64(other)], weight)
                evaluations += 1
                if cost < least:
                    target, squared, least = other, distance, cost
        if target == j:
            links[i], marks[j, HEAD] = marks[j, HEAD], i
        else:
            _transfer(rows, i, weight, search, target, squared)
            if not evict:
                _transfer(rows, i, -weight, search, j, own)
        i, evaluations = following, evaluations + 1
    totals[OPERATIONS] += evaluations * (20 + rows.shape[1] / 2) + len(gaps) * (1 + rows.shape[1] / 3)


@inline
def _trial(rows: Array, weights: Array, search: Search, j: int, host: int, budget: float) -> bool:
    """Move centre j (unless it is -1) into the host cluster. Then visit the clusters that are due, round
    after round, until none is or there is no hope of a gain. Returns whether the SSE fell.
    """
    totals, k, evict, before = search.totals, len(search.costs), j >= 0, np.inf
    totals[EXCESS], first = 0, max(j, 0)
    while (
        totals[EXCESS] < before
        and totals[EXCESS] < HOPE * (before - totals[EXCESS])
        and totals[OPERATIONS] < budget
    ):
        before = np.inf if evict else totals[EXCESS]
        for turn in range(first, first + (1 if evict else k)):
            visited = turn if turn < k else turn - k
            if evict or search.marks[visited, DUE]:
                _visit(rows, weights, search, visited, evict)
        if evict and not (search.marks[j, HEAD] < 0 and _replant(rows, weights, search, j, host)):
            return False
        evict = False
    return j < 0 or totals[EXCESS] < -1e-9 * search.costs[host]


@inline
def _tournament(values: Array, sign: float, trial: int, totals: Array) -> int:
    """The highest of some random entries.

    Greedy choices mend a missed cluster at once, and blind ones find what no estimate shows: they alternate.
    """
    draw = _uniform(totals)
    size = (
        len(values)
        if trial % 4 == 1
        else 0
        if trial % 4 == 3
        else np.intp(draw * draw * draw * len(values) / 3)
    )
    best = np.intp(_uniform(totals) * len(values))
    for _ in range(size):
        other = np.intp(_uniform(totals) * len(values))
        best = other if sign * values[other] > sign * values[best] else best
    return best


@inline
def _replant(rows: Array, weights: Array, search: Search, j: int, host: int) -> bool:
    """Restart the emptied cluster j from a row of another, drawn by weight * D²."""
    means, masses, _ = search.clusters
    marks, links = search.marks, search.links
    left, previous, i = _uniform(search.totals) * search.costs[host], -1, np.intp(marks[host, HEAD])
    while True:
        squared = between(rows, i, means, host)
        left -= weights[i] * squared
        if left < 0 or links[i] < 0:
            break
        previous, i = i, np.intp(links[i])
    if not leaving_gain(squared, masses[host], weights[i]) > 0:
        return False
    if previous < 0:
        marks[host, HEAD] = links[i]
    else:
        links[previous] = links[i]
    _transfer(rows, i, -weights[i], search, host, squared)
    search.totals[EXCESS] -= search.costs[j]
    masses[j] = search.costs[j] = 0
    _transfer(rows, i, weights[i], search, j, 0.0)
    return True


@inline
def _copy(source: Array, target: Array) -> None:
    for start in range(0, len(source), 8):
        store(target, start, load(source, start, 8))


@kernel
def try_swaps(
    rows: Array, weights: Array, search: Search, buffer: Array, saved: Array, trials: int, budget: float
) -> None:
    """Run trials until OPERATIONS reaches `budget`."""
    totals = search.totals
    for trial in range(trials + 1):
        if totals[OPERATIONS] >= budget:
            break
        j = _tournament(search.losses, -1.0, trial, totals) if trial else -1
        host = _tournament(search.costs, 1.0, trial, totals)
        if j == host:
            continue
        if _trial(rows, weights, search, j, host, budget):
            _copy(buffer, saved)
        else:
            _copy(saved, buffer)
        totals[OPERATIONS] += len(buffer) / 2
