"""What a fit reports."""

from dataclasses import dataclass
from typing import NamedTuple

from kentroid.kernels.jit import Array


class Step(NamedTuple):
    """One step of a fit."""

    phase: str
    #: Counted from 1 within the phase.
    step: int
    #: The weighted sum of squared distances from each row to its nearest centre, after the step.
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
    labels: Array
    sse: float
    #: Rows in each cluster, and their total weight.
    sizes: Array
    weights: Array
    initial_centers: Array
    history: tuple[Step, ...]
