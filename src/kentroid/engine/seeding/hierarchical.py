"""Top-down seeding for large k: divide the rows into families, then cluster each family on its own.

A row is compared with its own family's centres only, so a pass costs about 2 * sqrt(k) scores a row
instead of k. Passes move rows by Hartigan's rule, all at once; unlike Lloyd's, it does not let a seed row
keep a cluster to itself, which is what traps k-means on embeddings.
"""

import heapq
import math
from typing import cast

import numpy as np

from kentroid.engine.data.groups import members
from kentroid.engine.data.proposals import MoveProposer
from kentroid.engine.far_groups import serve_far_groups
from kentroid.engine.lloyd import start_from
from kentroid.engine.memory.partition import MemoryPartition
from kentroid.engine.memory.problem import MemoryProblem, in_memory, with_rows
from kentroid.engine.partition import AnyPartition, State
from kentroid.engine.problem import Problem
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.kernels.arrays import Array

#: Below this, plain k-means++ is as quick.
FEWEST_CENTERS = 32
#: Rows for each centre among which seeds are chosen, and on which the early passes run.
SEEDING_ROWS, TRAINING_ROWS, TOP_TRAINING_ROWS = 3, 64, 400
#: No row leaves its family later, and the top level is cheap, so it gets the more passes.
TOP_PASSES, FAMILY_PASSES = 8, 3
#: Beyond this, float32 scores overflow.
LARGEST_VALUE = 1e15


def _some(rows: Array, size: int, rng: np.random.Generator) -> Array:
    return (
        rows
        if len(rows) <= size
        else rows[np.sort(rng.choice(len(rows), size, replace=False, shuffle=False))]
    )


def _seeds(
    problem: MemoryProblem, rows: Array, k: int, rng: np.random.Generator, trials: int | None
) -> Array:
    rows = _some(rows, max(SEEDING_ROWS * k, 64), rng)
    sample = with_rows(problem, problem.dataset.matrix.subset(rows), problem.dataset.weights[rows])
    return sample.dataset.given.take(plusplus_rows(sample, k, rng, trials))


def _share_out(k: int, costs: Array, sizes: list[int]) -> list[int]:
    """Give each family a centre, and each further one to the family with the most error for each."""
    shares = [1] * len(sizes)
    queue = [(size <= 1, -cost, family) for family, (cost, size) in enumerate(zip(costs, sizes, strict=True))]
    heapq.heapify(queue)
    for _ in range(k - len(sizes)):
        family = queue[0][2]
        shares[family] += 1
        heapq.heapreplace(queue, (shares[family] >= sizes[family], -costs[family] / shares[family], family))
    return shares


class _Level:
    """Families of rows, each with its share of the centres, trained on a sample of each."""

    def __init__(
        self,
        problem: MemoryProblem,
        families: list[Array],
        shares: list[int],
        training: int,
        steps: int,
        rng: np.random.Generator,
        trials: int | None,
    ) -> None:
        data, self._families = problem.dataset, families
        usable = families
        if data.given_weights is not None:
            usable = [rows[data.weights[rows] > 0] for rows in families]
        samples = [_some(rows, training * share, rng) for rows, share in zip(usable, shares, strict=True)]
        seeds = [
            _seeds(problem, rows, share, rng, trials) for rows, share in zip(samples, shares, strict=True)
        ]
        self.centers, self.weights = np.concatenate(seeds), np.zeros(sum(shares))
        self.partition = problem.partition(self.centers, steps + 1)
        self.partition.labels[:] = -1
        gaps = np.square(np.diff(self.centers[:64], axis=0), dtype=np.float64).sum(axis=1)
        self._proposer = MoveProposer(data, data.screen.for_proposals(math.inf, np.median(gaps) / 2), shares)
        self._proposer.choose_rows(samples)

    def take_all_rows(self) -> None:
        self._proposer.choose_rows(self._families)

    def move_rows(self) -> None:
        self._proposer.move_rows(self.centers, self.weights, self.partition.labels)

    def step(self) -> State[MemoryPartition]:
        self.move_rows()
        state = State(self.partition, self.centers, self.partition.stats(self.centers))
        self.centers, self.weights = state.stats.means, state.stats.weights
        return state


def _divide(problem: MemoryProblem, k: int, rng: np.random.Generator) -> tuple[list[Array], list[int]]:
    """The families' rows, and how many centres each gets."""
    data, count = problem.dataset, round(math.sqrt(k) / 2)
    top = _Level(
        problem, [np.arange(data.matrix.count, dtype=np.int32)], [count], TOP_TRAINING_ROWS, 0, rng, None
    )
    for _ in range(TOP_PASSES):
        stats = top.step().stats
    top.take_all_rows()
    top.move_rows()
    labels = top.partition.labels
    sizes = np.bincount(labels if data.given_weights is None else labels[data.weights > 0], minlength=count)
    if not (live := sizes > 0).all():
        labels[~live[labels]] = live.argmax()  # these rows have no weight
    return [rows for _, rows in members(labels, live)], _share_out(k, stats.costs[live], sizes[live].tolist())


def _within_families(
    problem: MemoryProblem, k: int, rng: np.random.Generator, trials: int | None, steps: int
) -> State[MemoryPartition]:
    """A state in which each row is with a near centre of its own family, not yet its nearest of all."""
    data = problem.dataset
    if k < FEWEST_CENTERS or not problem.is_squared_euclidean or data.max_abs > LARGEST_VALUE:
        return start_from(problem, data.given.take(plusplus_rows(problem, k, rng, trials)), steps)
    level = _Level(
        problem, *_divide(problem, k, rng), TRAINING_ROWS, steps, rng, 2 if trials is None else trials
    )
    for _ in range(FAMILY_PASSES):
        level.step()
    level.take_all_rows()
    state = level.step()
    return state._replace(stats=state.stats._replace(moved=data.given.count))


def hierarchical_start(
    problem: Problem[AnyPartition],
    inliers: Problem,
    k: int,
    rng: np.random.Generator,
    trials: int | None,
    steps: int,
) -> State[AnyPartition]:
    """The centres are found on `inliers`, which is the problem itself unless that is trimmed."""
    held = in_memory(inliers, rng, TRAINING_ROWS * k)
    found = _within_families(held, k, rng, trials, steps)
    # If it is the problem's own, its partition saves the first pass.
    state = cast(State[AnyPartition], found) if held is problem else start_from(problem, found.centers, steps)
    return serve_far_groups(problem, state, steps, rng) if problem.count > TRAINING_ROWS * k else state
