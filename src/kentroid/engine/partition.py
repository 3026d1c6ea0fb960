"""Rows divided among centres, wherever the rows are. Only O(kd) numbers and samples leave a partition."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple

import numpy as np
from typing_extensions import TypeVar

from kentroid.engine.data.running_sums import ClusterStats
from kentroid.engine.sampling import Importance
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array


class Labelling(NamedTuple):
    """The user's rows at the final centres."""

    #: Kept where the rows are.
    labels: Any
    #: Rows in each cluster, and how many clusters have any weight.
    sizes: Array
    nonempty: int
    sse: float


class Partition(ABC):
    """Each row's cluster."""

    @abstractmethod
    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> ClusterStats:
        """Give each row to its nearest centre. An exact tie goes to the lowest rank, or else number.

        Where centres have moved since the last call, `shifts` has the squared distance that each went.
        The same labels must give the same means, for Lloyd to see that it has settled.
        """

    @abstractmethod
    def fill_empty(self, centers: Array, empty: Array) -> ClusterStats | None:
        """Give each empty cluster the farthest row of positive weight, together with its copies.

        Rows that are all that their cluster has are passed over. Returns None if no row could move.
        """

    @abstractmethod
    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Any, Array]:
        """An array or CSR matrix of untrimmed rows, and their weights, as `Importance.draw` picks them."""

    @abstractmethod
    def finish(self, centers: Array, stats: ClusterStats, order: Array, units: Units) -> Labelling:
        """End a fit at the last centres and their stats, with the clusters numbered in this order."""

    @property
    def trim_threshold(self) -> float:
        """The highest cost of a row that is not trimmed."""
        return np.inf

    def jump(self, old: Array, new: Array) -> ClusterStats:
        """Assign to centres that are not the last means."""
        steps = np.subtract(new, old, dtype=np.float64)
        return self.assign(new, np.einsum("ij,ij->i", steps, steps))

    def total_weights(self, stats: ClusterStats) -> Array:
        """The clusters' weights, trimmed rows included."""
        return stats.weights


class ResidentPartition(Partition):
    """That of a `ResidentProblem`, with what refinement needs besides."""

    @abstractmethod
    def draw_members(
        self, wanted: Array, count: int, rng: np.random.Generator
    ) -> Iterable[tuple[int, Array]]:
        """Each wanted cluster that has rows of positive weight, and `count` of those at random, dense."""

    @abstractmethod
    def copy_labels(self) -> Array:
        """The labels as they stand. If the problem has a `dataset`, they are those of its rows."""

    @abstractmethod
    def moved_since(self, labels: Array) -> int:
        """How many of the user's rows are in another cluster than in labels copied from any partition."""


AnyPartition = TypeVar("AnyPartition", bound=Partition, default=Partition, covariant=True)
AnyResidentPartition = TypeVar(
    "AnyResidentPartition", bound=ResidentPartition, default=ResidentPartition, covariant=True
)


class State(NamedTuple, Generic[AnyPartition]):
    """Centres, and the rows' partition among them. Only the newest state of a partition has its labels."""

    partition: AnyPartition
    centers: Array
    stats: ClusterStats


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
