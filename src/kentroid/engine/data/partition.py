"""Rows divided among centres. Only O(kd) numbers leave it at each step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.data.importance import Importance
from kentroid.engine.data.ledger import Tally, by_cluster
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.trimming import Trimmer
from kentroid.kernels.jit import Array


class Search(Protocol):
    """Keeps an array of labels at each row's nearest centre."""

    def assign(self, centers: Array, shifts: Array | None, ranks: Array | None) -> None: ...

    def forget(self, rows: Array) -> None:
        """These rows' labels were changed from outside."""

    def close_calls(self, margin: float) -> Array:
        """A mask of at least the rows whose two nearest centres are within this much of each other."""


class Tallier(Protocol):
    def tally(self, centers: Array) -> Tally: ...


class Rules(Protocol):
    """What a partition needs of a metric."""

    def search(self, data: Dataset, labels: Array, centers: Array, passes: int) -> Search: ...

    def ledger(self, data: Dataset, labels: Array, centers: Array, weights: Array) -> Tallier: ...

    def own_costs(self, matrix: Matrix, centers: Array, labels: Array) -> Array: ...


def members(labels: Array, wanted: Array) -> Iterator[tuple[int, Array]]:
    """Each wanted cluster that has rows, and those rows."""
    rows = np.flatnonzero(wanted[labels] & (labels >= 0))
    # NumPy sorts 16-bit keys in linear time.
    rows = rows[np.argsort(labels[rows].astype(np.min_scalar_type(len(wanted))), kind="stable")]
    ends = np.cumsum(np.bincount(labels[rows], minlength=len(wanted)))
    return ((j, some) for j, some in enumerate(np.split(rows, ends[:-1])) if len(some))


def refills(
    costs: Array,
    labels: Array,
    sizes: Array,
    empty: Array,
    given_rows: Callable[[Array], Array],
    copies_among: Callable[[Array], Array],
) -> Iterator[tuple[Array, int]]:
    """The rows that each empty cluster is to get, by the rule of `fill_empty`. Uses up `costs` and `sizes`.

    Rows that may not move have no cost, and `sizes` counts the rows of positive weight in each cluster.
    """
    unfilled = list(empty[::-1])
    while unfilled and costs.max() > 0:
        cut = max(0, len(costs) - 2 * len(unfilled))
        far = np.flatnonzero((costs >= np.partition(costs, cut)[cut]) & (costs > 0))
        far = far[np.lexsort((given_rows(far), -costs[far]))]
        while unfilled and len(far):
            copies = copies_among(far[costs[far] == costs[far[0]]])
            costs[copies] = 0
            if sizes[labels[far[0]]] > len(copies):
                sizes[labels[far[0]]] -= len(copies)
                yield copies, unfilled.pop()
            far = far[costs[far] > 0]


class BasePartition(ABC):
    """Each row's cluster, kept wherever the rows are."""

    @abstractmethod
    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> Tally:
        """Give each row to its nearest centre. An exact tie goes to the lowest rank, or else number.

        Where centres have moved since the last call, `shifts` has the squared distance that each went.
        The same labels must give the same means, for Lloyd to see that it has settled.
        """

    @abstractmethod
    def fill_empty(self, centers: Array, empty: Array) -> Tally | None:
        """Give each empty cluster the farthest row of positive weight, together with its copies.

        Rows that are all that their cluster has are passed over. Returns None if no row could move.
        """

    @abstractmethod
    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Any, Array]:
        """An array or CSR matrix of untrimmed rows, and their weights, as `Importance.draw` picks them."""

    def draw_members(
        self, wanted: Array, count: int, rng: np.random.Generator
    ) -> Iterable[tuple[int, Array]]:
        """Each wanted cluster that has rows of positive weight, and `count` of those at random, dense."""
        raise NotImplementedError("only refinement asks, and not where passes are dear")

    def snapshot(self) -> Any:
        """The labels as they stand, for `moved_since`."""
        raise NotImplementedError("only refinement asks, and not where passes are dear")

    def moved_since(self, snapshot: Any) -> int:
        """How many given rows are in another cluster than in a snapshot of any partition of them."""
        raise NotImplementedError("only refinement asks, and not where passes are dear")

    @property
    def ceiling(self) -> float:
        """The highest cost of a row that is not trimmed."""
        return np.inf

    def jump(self, old: Array, new: Array) -> Tally:
        """Assign to centres that are not the last tally's means."""
        steps = np.subtract(new, old, dtype=np.float64)
        return self.assign(new, np.einsum("ij,ij->i", steps, steps))

    def total_weights(self, tally: Tally) -> Array:
        """The clusters' weights, trimmed rows included."""
        return tally.weights


class Partition(BasePartition):
    """A partition of rows in memory."""

    def __init__(self, data: Dataset, rules: Rules, centers: Array, passes: int, trim: float = 0) -> None:
        """Expects about `passes` calls of `assign`. The farthest `trim` share of rows is not tallied."""
        self.data, self._rules, self._passes = data, rules, passes
        self.labels = np.zeros(data.matrix.count, np.int32)
        self.trimmer = Trimmer(data.weights, trim) if trim else None
        #: The labels, with -1 for the rows trimmed.
        self.counted = self.trimmer.labels if self.trimmer else self.labels
        self._ledger = rules.ledger(data, self.counted, centers, (self.trimmer or data).weights)
        self._search: Search | None = None

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> Tally:
        if self._search is None:
            self._search = self._rules.search(self.data, self.labels, centers, self._passes)
        self._search.assign(centers, shifts, ranks)
        if self.trimmer:
            return self.trimmer.update(self.labels, self.own_costs(centers), lambda: self.tally(centers))
        return self.tally(centers)

    def tally(self, centers: Array) -> Tally:
        """Tally `counted` as it stands. Before the first `assign`, a seeding may write to it."""
        return self._ledger.tally(centers)

    def draw_members(
        self, wanted: Array, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[int, Array]]:
        for j, rows in members(np.where(self.data.weights > 0, self.counted, -1), wanted):
            yield j, self.data.matrix.take(rng.choice(rows, count))

    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Any, Array]:
        weights = self.trimmer.weights * (self.counted >= 0) if self.trimmer else self.data.weights
        rows, weights = importance.draw(weights, self.labels, self.own_costs(centers), rng)
        return self.data.matrix.array[rows], weights

    def snapshot(self) -> Array:
        return self.labels.copy()

    def moved_since(self, snapshot: Array) -> int:
        return int(self.data.repeats[self.labels != snapshot].sum())

    @property
    def ceiling(self) -> float:
        return self.trimmer.ceiling if self.trimmer else np.inf

    def own_costs(self, centers: Array) -> Array:
        return self._rules.own_costs(self.data.matrix, centers, self.labels)

    def total_weights(self, tally: Tally) -> Array:
        return (
            by_cluster(self.labels, self.data.weights, len(tally.weights)) if self.trimmer else tally.weights
        )

    def total_cost(self, centers: Array, tally: Tally) -> float:
        return float((self.own_costs(centers) * self.data.weights).sum()) if self.trimmer else tally.sse

    def close_calls(self, margin: float) -> Array:
        """Given rows, among them all whose two nearest centres are within this much of each other."""
        assert self._search is not None
        return np.flatnonzero(self.data.in_given_order(self._search.close_calls(margin).astype(np.int32)))

    def fill_empty(self, centers: Array, empty: Array) -> Tally | None:
        data, labels, filled = self.data, self.labels, False
        eligible = (data.weights > 0) & (self.counted >= 0)
        costs = self.own_costs(centers) * eligible
        sizes = np.bincount(labels[eligible], minlength=len(centers))
        for rows, cluster in refills(costs, labels, sizes, empty, data.given_rows, data.matrix.copies_among):
            labels[rows] = self.counted[rows] = cluster
            filled = True
            if self._search:
                self._search.forget(rows)
        return self.tally(centers) if filled else None
