"""The user's rows, wherever they are: in memory, in a file, on Dask workers or on a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.problem import Problem
from kentroid.engine.units import Units
from kentroid.engine.validation import Seed
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

#: A callable `init` is shown this many rows, or this many for each cluster, if it cannot be shown all.
SHOWN_ROWS, SHOWN_ROWS_PER_CLUSTER = 20_000, 16


class Goal(NamedTuple):
    """What rows are being prepared for."""

    metric: Geometry
    k: int = 1
    trim: float = 0
    #: Centres that the user gave, which must fit the same scale.
    starts: Sequence[Array] = ()
    #: Whether it will pay to merge repeated rows, reorder them, and drop empty columns.
    many_passes: bool = False

    def with_starts(self, starts: Sequence[str | Array]) -> "Goal":
        """Of the restarts' starts, keep those that are not the name of a seeding."""
        return self._replace(starts=[start for start in starts if not isinstance(start, str)])

    def start_max_abs(self, team: Team) -> float:
        """The largest absolute value in any start."""
        return max((Matrix(start, team).max_abs() for start in self.starts), default=0)


class Source(ABC):
    """Weights come as the user gave them, unchecked."""

    shape: tuple[int, int]
    #: float32 or float64: the type of the centres.
    dtype: np.dtype
    #: The columns' names, if they have any.
    names: list[str] | None = None
    #: Told what the pass under way is for, and the share of it that is done.
    watcher: Callable[[str, float], None] | None = None

    def watch(self, title: str, share: float) -> None:
        if self.watcher:
            self.watcher(title, share)

    def seed(self, random_state: Seed) -> Seed:
        """The seed of a fit. A source may have its own in place of None."""
        return random_state

    def affordable(self, rows: int) -> int:
        """How many of these rows this process has the memory to analyse as a sample."""
        return rows

    @abstractmethod
    def prepare(self, weights: Any, goal: Goal, team: Team) -> tuple[Problem, Units]:
        """Check the rows and weights, and bring them to a scale on which their sums stay in range."""

    def shown_rows(self, weights: Any, goal: Goal, team: Team) -> Any:
        """The rows that a callable `init` chooses from."""
        problem, units = self.prepare(weights, goal, team)
        size = self.affordable(max(SHOWN_ROWS, SHOWN_ROWS_PER_CLUSTER * goal.k))
        return units.restore(problem.take(problem.draw(size, np.random.default_rng(0))[0]))

    @abstractmethod
    def labels(self, metric: Geometry, centers: Array, team: Team) -> Any:
        """The number of each row's nearest centre, kept where the rows are."""

    @abstractmethod
    def distances(self, metric: Geometry, centers: Array, team: Team) -> Any:
        """From each row to each centre, kept where the rows are."""

    @abstractmethod
    def cost(self, metric: Geometry, centers: Array, weights: Any, team: Team) -> float:
        """The weighted sum of the rows' costs at their nearest centres."""


class HostSource(Source):
    """Rows that any function can read as NumPy arrays, which those on a GPU are not."""

    @abstractmethod
    def apply(self, function: Callable[[Matrix], Array], team: Team) -> Any:
        """The float64 that a function gives for each row, kept where the rows are."""
