"""The "auto" rule: the k with the most evidence, from valleys between its clusters and a bend in the cost."""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.jit import Array
from kentroid.selection.sweep import Solution
from kentroid.selection.valleys import Landscape

#: A valley this many standard errors deep counts neither for nor against; from CERTAIN on, all count alike.
DOUBTFUL, CERTAIN = 2.3, 4.0
#: What a bend e times the usual is worth, in standard errors, and the sharpest that counts.
BEND_WORTH, SHARPEST = 2.0, 12
#: The merit that structure needs to be found, and to be beyond doubt.
FOUND, STRONG = 0.5, 2.5
#: How many of the sharpest bends are examined.
CANDIDATES = 6


class Verdict(NamedTuple):
    k: int
    #: From `Landscape.valleys`.
    depths: Array
    merit: float

    @property
    def groups(self) -> int:
        return 1 + int((self.depths > DOUBTFUL).sum())

    @property
    def strays(self) -> int:
        return self.k - 1 - len(self.depths)

    @property
    def evidence(self) -> str:
        if self.merit < FOUND or self.groups == 1:
            return "none"
        return "strong" if self.merit >= STRONG and self.groups == self.k - self.strays else "weak"


def bend(solutions: dict[int, Solution], k: int) -> float:
    """What the k-th centre saves over what the next ones do, as a multiple of what is usual for one cloud."""
    if k - 1 not in solutions or k + 1 not in solutions:
        return 1.0
    cost = solutions[k].cost
    after = max((cost - solutions[k + more].cost) / more for more in (1, 2) if k + more in solutions)
    return (solutions[k - 1].cost - cost) / max(after, 1e-300) / (1.3 + 3 / k)


def judge(landscape: Landscape, solutions: dict[int, Solution], k: int) -> Verdict:
    depths = landscape.valleys(solutions[k])
    sharpness = min(max(bend(solutions, k), 1 / SHARPEST), SHARPEST)
    merit = (np.minimum(depths, CERTAIN) - DOUBTFUL).sum() + BEND_WORTH * math.log(sharpness)
    return Verdict(k, depths, float(merit))


def candidates(solutions: dict[int, Solution], ks: range) -> list[int]:
    return sorted((k for k in ks if k > 1), key=lambda k: -bend(solutions, k))[:CANDIDATES]
