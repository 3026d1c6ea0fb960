"""Top-down seeding for large k: divide the rows into families, then cluster each family on its own.

A row is compared with its own family's centres only, so a pass costs about 2 * sqrt(k) scores a row instead of
k. Passes move rows by Hartigan's rule, all at once; unlike Lloyd's, it does not let a seed row keep a
cluster to itself, which is what traps k-means on embeddings.
"""

import heapq
import math

import numpy as np

from kentroid.data.partition import members
from kentroid.data.proposals import Proposer, sharp_screen
from kentroid.kernels.jit import Array
from kentroid.lloyd import State, start_from
from kentroid.problem import Problem
from kentroid.seeding.plusplus import plusplus_rows

#: Below this, plain k-means++ is as quick.
FEWEST_CENTERS = 32
#: Rows for each centre among which seeds are chosen, and on which the early passes run.
SEEDING_ROWS, TRAINING_ROWS = 6, 64
TOP_PASSES, FAMILY_PASSES = 4, 4
#: Beyond this, float32 scores overflow.
HIGHEST_PEAK = 1e15


def _some(rows: Array, size: int, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))


def _seeds(problem: Problem, rows: Array, k: int, rng: np.random.Generator, trials: int | None) -> Array:
    rows = _some(rows, max(SEEDING_ROWS * k, 64), rng)
    sample = problem.on(problem.data.matrix.subset(rows), problem.data.weights[rows])
    return sample.data.given.take(plusplus_rows(sample, k, rng, trials))


def _share_out(k: int, costs: Array, sizes: list[int]) -> list[int]:
    """Give each family a centre, and each further one to the family whose error for each centre is highest."""
    shares = [1] * len(sizes)
    queue = [(size <= 1, -cost, family) for family, (cost, size) in enumerate(zip(costs, sizes, strict=True))]
    heapq.heapify(queue)
    for _ in range(k - len(sizes)):
        family = queue[0][2]
        shares[family] += 1
        heapq.heapreplace(queue, (shares[family] >= sizes[family], -costs[family] / shares[family], family))
    return shares


def _cluster(
    problem: Problem,
    families: list[Array],
    shares: list[int],
    passes: int,
    training: int,
    steps: int,
    rng: np.random.Generator,
    trials: int | None,
) -> State:
    """Seed each family and run the passes, the last of them on all its rows."""
    data = problem.data
    usable = [rows[data.weights[rows] > 0] for rows in families]
    centers = np.concatenate(
        [_seeds(problem, rows, share, rng, trials) for rows, share in zip(usable, shares, strict=True)]
    )
    partition, weights = problem.partition(centers, steps + 1), np.zeros(len(centers))
    partition.labels[:] = -1
    gaps = np.diff(centers, axis=0).astype(np.float64)
    proposer = Proposer(
        data, sharp_screen(data, math.inf, np.median(np.square(gaps).sum(axis=1)) / 2), shares
    )
    proposer.choose_rows(
        [_some(rows, training * share, rng) for rows, share in zip(usable, shares, strict=True)]
    )
    for number in range(passes):
        if number == passes - 1:
            proposer.choose_rows(families)
        others, ratios = proposer.propose(centers, weights, partition.labels)
        movers = proposer.listed[ratios[proposer.listed] < 1]
        partition.labels[movers] = others[movers]
        tally = partition.tally(centers)
        state, centers, weights = State(partition, centers, tally), tally.means, tally.weights
    return state


def hierarchical_start(
    problem: Problem, k: int, rng: np.random.Generator, trials: int | None, steps: int
) -> State:
    """A state in which each row is with a near centre of its own family, not yet its nearest of all."""
    data = problem.data
    if k < FEWEST_CENTERS or not problem.is_squared_euclidean or data.peak > HIGHEST_PEAK:
        return start_from(problem, data.given.take(plusplus_rows(problem, k, rng, trials)), steps)
    count = round(math.sqrt(k) / 2)
    top = _cluster(
        problem, [np.arange(data.matrix.count)], [count], TOP_PASSES, 4 * TRAINING_ROWS, 0, rng, None
    )
    live, labels = top.tally.weights > 0, top.partition.labels
    labels[~live[labels]] = live.argmax()  # these rows have no weight
    families = [rows for _, rows in members(labels, live)]
    sizes = [np.count_nonzero(data.weights[rows]) for rows in families]
    shares = _share_out(k, top.tally.costs[live], sizes)
    state = _cluster(
        problem, families, shares, FAMILY_PASSES, TRAINING_ROWS, steps, rng, 2 if trials is None else trials
    )
    return state._replace(tally=state.tally._replace(moved=data.given.count))
