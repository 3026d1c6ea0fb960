"""The user's rows, when they are not an array in this process's memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.units import Units
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.problem import BaseProblem
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team


class Source(ABC):
    """Rows in a file, on Dask workers or on a GPU. Weights come as the user gave them, unchecked."""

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

    def default_seed(self) -> int | None:
        """What stands in for random_state=None."""
        return None

    def affordable(self, rows: int) -> int:
        """How many of these rows this process has the memory to analyse as a sample."""
        return rows

    @abstractmethod
    def pose(
        self, weights: Any, k: int, metric: Geometry, trim: float, reach: float, team: Team
    ) -> tuple[BaseProblem, Units]:
        """Check the rows and prepare them for a fit. `reach` is the largest value in any given start."""

    @abstractmethod
    def labels(self, metric: Geometry, centers: Array, team: Team) -> Any:
        """The number of each row's nearest centre, kept where the rows are."""

    @abstractmethod
    def distances(self, metric: Geometry, centers: Array, team: Team) -> Any:
        """From each row to each centre, kept where the rows are."""

    @abstractmethod
    def cost(self, metric: Geometry, centers: Array, weights: Any, team: Team) -> float:
        """The weighted sum of the rows' costs at their nearest centres."""

    def apply(self, function: Callable[[Matrix], Array], team: Team) -> Any:
        """The float64 that a function gives for each row, kept where the rows are."""
        raise NotImplementedError("these rows cannot be read in blocks on the host")
