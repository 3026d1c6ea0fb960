"""The "auto" rule: the k with the most evidence, from valleys between its clusters and a bend in the cost.

The constants were fitted to generated clusters and noise of many kinds.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.selection.sweep import Solution
from kentroid.selection.valleys import Landscape

#: Depths of valleys, in standard errors: usual inside one cluster, clear, and never seen in noise.
FAINT, CLEAR, CERTAIN = 1.5, 2.3, 5
#: How much deeper than in noise a valley starts to add merit, and the most that it adds.
MARGIN, MOST_ADDED = 1.0, 2.5
#: The merit of a bend for each factor of e past ORDINARY, up to SHARPEST.
BEND_WORTH, ORDINARY, SHARPEST = 3.5, 1.5, 18
#: The merit that structure needs to be found, and to be beyond doubt.
FOUND, STRONG = 2.5, 4
#: With this bend, this many faint valleys are enough.
SHARP, MANY = 3, 4
#: How many of the sharpest bends are examined: the first number, or up to the second if past ORDINARY.
FEWEST_CANDIDATES, MOST_CANDIDATES = 4, 8


class Verdict(NamedTuple):
    k: int
    #: As `Landscape.valleys` gives them, from the shallowest.
    depths: tuple[float, ...] = ()
    merit: float = 0
    #: Whether it beats noise clearly, and whether at all.
    found: bool = False
    likely: bool = False

    @property
    def groups(self) -> int:
        """Groups of clusters with clear valleys in between."""
        return 1 + sum(depth > CLEAR for depth in self.depths)

    @property
    def strays(self) -> int:
        """Clusters of just a few outliers."""
        return self.k - 1 - len(self.depths) if self.found else 0

    @property
    def separated(self) -> bool:
        return min(self.depths, default=0) > CLEAR

    @property
    def certain(self) -> bool:
        return min(self.depths, default=0) > CERTAIN

    @property
    def evidence(self) -> str:
        if not self.found:
            return "none"
        return "strong" if self.certain or self.separated and self.merit >= STRONG else "weak"


def bend(solutions: dict[int, Solution], k: int) -> float:
    """What the k-th centre saves over what the next do, as a multiple of that ratio for a smooth cloud."""
    if k - 1 not in solutions or k + 1 not in solutions or not (cost := solutions[k].cost):
        return ORDINARY
    after = max((1 - solutions[k + more].cost / cost) / more for more in (1, 2) if k + more in solutions)
    after = max(after, 1e-9)
    # A cloud in d dimensions costs k ** (-2 / d), and the savings after k tell that exponent.
    smooth = ((k + 0.5) / (k - 0.5)) ** (1 + min(2, after * (k + 0.5)))
    return (solutions[k - 1].cost / cost - 1) / after / smooth


def judge(landscape: Landscape, solutions: dict[int, Solution], k: int) -> Verdict:
    depths, sharpness = landscape.valleys(solutions[k]), min(max(bend(solutions, k), 0.1), SHARPEST)
    # k-means finds chance dips in noise, and deeper ones between small clusters.
    excess = depths - 2 / (1 + landscape.rows / k / 100)
    merit = np.minimum(excess - MARGIN, MOST_ADDED).sum() + BEND_WORTH * math.log(sharpness / ORDINARY)
    dips = excess.sum() > math.sqrt(len(excess))
    verdict = Verdict(k, tuple(depths.tolist()), float(merit), likely=bool(dips and merit > 0))
    found = verdict.certain or dips and (merit > FOUND or sharpness > SHARP and len(depths) >= MANY)
    return verdict._replace(found=bool(found))


def is_final(landscape: Landscape, solutions: dict[int, Solution], verdict: Verdict) -> bool:
    """Whether these clusters are apart, and one more centre would only cut one of them."""
    apart = verdict.separated and bend(solutions, verdict.k) > ORDINARY
    return apart and judge(landscape, solutions, verdict.k + 1).groups <= verdict.groups


def _only_slices(finer: Verdict, coarser: Verdict) -> bool:
    """Whether the finer clustering adds nothing but cuts through clusters that are certain."""
    added = finer.depths[: max(0, len(finer.depths) - len(coarser.depths))]
    return coarser.certain and len(added) > 0 and sum(added) < FAINT * len(added)


def _best(judged: list[Verdict], landscape: Landscape, solutions: dict[int, Solution], ks: range) -> Verdict:
    whole = (each for each in judged if not any(_only_slices(each, other) for other in judged))
    best = max(whole, key=lambda each: each.merit)
    # A small cluster hardly bends the cost, so clusters that are certainly apart count whatever their merit.
    finer = (each for each in judged if each.certain and each.groups > best.groups)
    best = max(finer, key=lambda each: (each.groups, -each.k), default=best)
    for k in range(best.k + 1, ks.stop):
        if not (more := judge(landscape, solutions, k)).certain or more.groups <= best.groups:
            break
        best = more
    # Outliers get centres of their own only if the real clusters cannot be told apart otherwise.
    for k in range(max(best.k - best.strays, ks.start), best.k):
        if (fewer := judge(landscape, solutions, k)).groups >= best.groups > 1:
            return fewer._replace(merit=best.merit, found=True)
    return best


def verdicts(landscape: Landscape, solutions: dict[int, Solution], ks: range) -> list[Verdict]:
    """On the likeliest ks above 1. The best is first; then come other whole structures, by their bends."""
    sharpest = sorted((k for k in ks if k > 1), key=lambda k: -bend(solutions, k))
    marked = sum(bend(solutions, k) > ORDINARY for k in sharpest[:MOST_CANDIDATES])
    judged = [judge(landscape, solutions, k) for k in sharpest[: max(FEWEST_CANDIDATES, marked)]]
    judged.sort(key=lambda each: (not each.found, not each.likely, each.groups < each.k))
    if found := [each for each in judged if each.found]:
        return [_best(found, landscape, solutions, ks), *judged]
    return judged
