"""What a fit reports."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kentroid.kernels.arrays import Array


class Step(NamedTuple):
    """One step of a fit."""

    #: "lloyd"; then, in refinement, "cut", "swap", "breathe", "hartigan" and "finish".
    phase: str
    #: Counted from 1 within the phase.
    step: int
    #: The cost after the step, with each row at its nearest centre and without the rows trimmed.
    sse: float
    #: Rows that changed cluster in the step.
    moved: int


class Progress(NamedTuple):
    """What a callback is told after each step."""

    #: Which of the `n_init` runs this is, from 0.
    restart: int
    phase: str
    step: int
    sse: float
    moved: int
    #: A copy, in the order of the start.
    centers: Array


@dataclass(frozen=True)
class Clustering:
    centers: Array
    #: Kept where the rows are.
    labels: Any
    sse: float
    #: Rows in each cluster, and how many clusters have any weight.
    sizes: Array
    nonempty: int
    #: The weighted mean cost of each cluster's rows, without those trimmed; 0 where there are none.
    mean_costs: Array
    initial_centers: Array
    history: tuple[Step, ...]

    @property
    def lloyd_steps(self) -> int:
        """Those before any refinement."""
        return sum(step.phase == "lloyd" for step in self.history)
