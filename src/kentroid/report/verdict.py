"""Judge how real the segments are. k-means divides anything, noise included."""

from statistics import fmean
from typing import Literal

from kentroid.report.facts import TableFacts

Strength = Literal["clear", "partial", "weak", "none"]

#: A segment's mean Jaccard agreement across resamples: above the first it is stable, below the second not.
STABLE, UNSTABLE = 0.75, 0.5
#: Without a test against noise, only a silhouette this high shows structure.
GOOD_SILHOUETTE = 0.65


def steadiness(stability: float) -> str:
    return "stable" if stability >= STABLE else "doubtful" if stability >= UNSTABLE else "unstable"


def strength(facts: TableFacts) -> Strength:
    if len(facts.segments) < 2:
        return "none"
    if (choice := facts.choice) is None:
        found = apart = (facts.silhouette or 0) >= GOOD_SILHOUETTE
    else:
        found = choice.evidence != "none"
        apart = choice.evidence == "strong" and choice.basis != "overlapping"
    stabilities = [s.stability for s in facts.segments if s.stability is not None] or [1.0]
    if not found or fmean(stabilities) < UNSTABLE:
        return "weak"
    return "clear" if apart and min(stabilities) >= STABLE else "partial"
