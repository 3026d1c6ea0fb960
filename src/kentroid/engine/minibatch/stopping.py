"""When a mini-batch fit has had enough batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kentroid.engine.memory.problem import MemoryProblem
from kentroid.engine.options import MiniBatchOptions
from kentroid.kernels.arrays import Array

#: A round is an improvement if its mean cost is lower than the last one's by this share.
IMPROVEMENT = 2e-3


@dataclass
class Convergence:
    options: MiniBatchOptions
    most_steps: int
    #: The batches before which a lack of improvement is taken for noise.
    fewest_steps: int
    #: Rows whose variance stands for that of all.
    sample: MemoryProblem
    #: Told the steps so far, the mean cost and the centres.
    report: Callable[[int, float, Array], None]
    steps: int = 0
    steps_without_improvement: int = 0
    cost: float = np.inf
    is_done: bool = False

    def note(self, batches: int, cost: float, shifts: Array, centers: Array, noisy: bool) -> None:
        """`cost` is the mean over these batches."""
        self.steps = min(self.steps + batches, self.most_steps)
        has_improved = cost < self.cost * (1 - IMPROVEMENT)
        self.steps_without_improvement = 0 if has_improved else self.steps_without_improvement + batches
        self.cost = cost
        self.report(self.steps, cost, centers)
        patience, tol = self.options.max_no_improvement, float(self.options.tol)
        cost_settled = patience is not None and self.steps_without_improvement >= max(1, patience)
        is_telling = self.steps >= self.fewest_steps or not noisy
        centers_settled = tol > 0 and shifts.sum() <= tol * self.sample.variance
        self.is_done = self.steps == self.most_steps or centers_settled or (cost_settled and is_telling)
