"""The "auto" rule: the k with the most evidence, from valleys between its clusters and a bend in the cost.

The constants were fitted to generated clusters and noise of many kinds.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.selection.sweep import Solution
from kentroid.selection.valleys import Landscape

#: In standard errors: a clear valley; how far past that of noise a valley starts to count; the most it adds.
CLEAR, MARGIN, MOST_ADDED = 2.3, 1.0, 2.5
#: Noise never gives a valley this deep.
CERTAIN = 5
#: What a bend is worth for each factor of e past ORDINARY, up to SHARPEST.
BEND_WORTH, ORDINARY, SHARPEST = 3.5, 1.5, 18
#: The merit that structure needs to be found, and to be beyond doubt.
FOUND, STRONG = 2.5, 4
#: With this bend, many faint valleys are enough.
SHARP = 3
#: How many of the sharpest bends are examined: the first number always, the second if they are past ORDINARY.
FEWEST_CANDIDATES, MOST_CANDIDATES = 4, 8


class Verdict(NamedTuple):
    k: int
    #: Groups of clusters with clear valleys in between, and clusters of just a few outliers.
    groups: int = 1
    strays: int = 0
    merit: float = 0
    found: bool = False
    #: Whether it does better than is usual for noise, even if not by enough.
    likely: bool = False
    #: Whether every valley is CERTAIN.
    certain: bool = False

    @property
    def separated(self) -> bool:
        return self.groups == self.k - self.strays

    @property
    def evidence(self) -> str:
        if not self.found:
            return "none"
        return "strong" if self.certain or self.separated and self.merit >= STRONG else "weak"


def bend(solutions: dict[int, Solution], k: int) -> float:
    """What the k-th centre saves over what the next do, as a multiple of that ratio for a smooth cloud."""
    if k - 1 not in solutions or k + 1 not in solutions or not (cost := solutions[k].cost):
        return ORDINARY
    after = max((cost - solutions[k + more].cost) / more for more in (1, 2) if k + more in solutions) / cost
    # A cloud in d dimensions costs k ** (-2 / d), and the savings after k tell that exponent.
    after = max(after, 1e-9)
    smooth = ((k + 0.5) / (k - 0.5)) ** (1 + min(2, after * (k + 0.5)))
    return (solutions[k - 1].cost / cost - 1) / after / smooth


def judge(landscape: Landscape, solutions: dict[int, Solution], k: int) -> Verdict:
    depths, sharpness = landscape.valleys(solutions[k]), min(max(bend(solutions, k), 0.1), SHARPEST)
    # k-means finds chance dips in noise, and deeper ones in small clusters.
    excess = depths - 2 / (1 + landscape.rows / k / 100)
    merit = np.minimum(excess - MARGIN, MOST_ADDED).sum() + BEND_WORTH * math.log(sharpness / ORDINARY)
    dips = excess.sum() > math.sqrt(len(excess))
    certain = len(depths) > 0 and depths.min() > CERTAIN
    found = certain or dips and (merit > FOUND or sharpness > SHARP and len(depths) >= 4)
    groups, strays = 1 + int((depths > CLEAR).sum()), k - 1 - len(depths)
    return Verdict(k, groups, strays, float(merit), bool(found), bool(dips and merit > 0), bool(certain))


def verdicts(landscape: Landscape, solutions: dict[int, Solution], ks: range) -> list[Verdict]:
    """On the likeliest ks above 1. The best is first; then come other whole structures, by their bends."""
    sharpest = sorted((k for k in ks if k > 1), key=lambda k: -bend(solutions, k))
    marked = sum(bend(solutions, k) > ORDINARY for k in sharpest[:MOST_CANDIDATES])
    judged = [judge(landscape, solutions, k) for k in sharpest[: max(FEWEST_CANDIDATES, marked)]]
    judged.sort(key=lambda each: (not each.found, not each.likely, each.groups < each.k))
    if not judged or not judged[0].found:
        return judged
    best = max((each for each in judged if each.found), key=lambda each: each.merit)
    # A small cluster hardly bends the cost, so clusters that are certainly apart count whatever their merit.
    finer = [each for each in judged if each.certain and each.groups > best.groups]
    best = max(finer, key=lambda each: (each.groups, -each.k), default=best)
    while (
        best.k + 1 in ks
        and (more := judge(landscape, solutions, best.k + 1)).certain
        and more.groups > best.groups
    ):
        best = more
    # Outliers get centres of their own only if the real clusters cannot be told apart otherwise.
    for k in range(max(best.k - best.strays, ks[0]), best.k):
        if (fewer := judge(landscape, solutions, k)).groups >= best.groups > 1:
            best = fewer._replace(merit=best.merit, found=True)
            break
    return [best, *(each for each in judged if each.k != best.k)]
