"""Judge how real the segments are. k-means divides anything, noise included."""

from statistics import fmean
from typing import Literal

import numpy as np

from kentroid.jobs.segments.report.facts import MapSample, TableFacts
from kentroid.support.blas import one_blas_thread
from kentroid.support.wording import Wording

Strength = Literal["clear", "partial", "weak", "none"]

#: A segment's mean Jaccard agreement across resamples: above the first it is stable, below the second not.
STABLE, UNSTABLE = 0.75, 0.5
#: Without a test against noise, only a silhouette this high shows structure.
GOOD_SILHOUETTE = 0.65
#: A border is this part of the way between two centres. Clear segments have at most this share on one.
BORDER_WIDTH, MOST_ON_BORDERS = 0.2, 0.05


def stability_grade(stability: float) -> str:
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
    is_clear = apart and min(stabilities) >= STABLE and _share_on_borders(facts.sample) <= MOST_ON_BORDERS
    return "clear" if is_clear else "partial"


@one_blas_thread()
def _share_on_borders(sample: MapSample) -> float:
    """With enough rows even a shallow dip is beyond doubt, yet no reader would call it a gap."""
    ordinary = (sample.labels >= 0) & ~sample.is_anomaly
    clusters, own = np.unique(sample.labels[ordinary], return_inverse=True)
    if len(clusters) < 2:
        return 0.0
    rows = sample.features[ordinary].astype(float)
    rows -= rows.mean(axis=0)
    rows /= np.abs(rows).max() or 1.0
    centers = np.array([rows[own == at].mean(axis=0) for at in range(len(clusters))])
    norms_sq = (centers**2).sum(axis=1)
    costs = norms_sq - 2 * rows @ centers.T
    gaps = norms_sq[:, None] + norms_sq - 2 * centers @ centers.T
    # Over the squared gap, this margin is 0 midway between two centres, and 1 at the row's own.
    near = costs - costs[np.arange(len(rows)), own, None] < BORDER_WIDTH * gaps[own]
    near[np.arange(len(rows)), own] = False
    return float(near.any(axis=1).mean())


def why(facts: TableFacts, t: Wording) -> str:
    """Why there are this many segments."""
    choice, k = facts.choice, len(facts.segments)
    if facts.k_given or choice is None:
        return t("k_given")
    basis = "one_cloud" if choice.basis == "no_structure" and choice.k == 1 else choice.basis
    parts = [
        t("k_tried", first=choice.ks[0], last=choice.ks[-1]),
        t(f"k_{basis}", k=choice.k, method=choice.method),
    ]
    if choice.evidence == "weak":
        parts.append(t("k_weak"))
    if choice.hint:
        parts.append(t("k_hint", k=choice.hint))
    others = [other for other in choice.runners_up if other <= 2 * k][:2]
    if choice.k > k:
        parts.append(t("k_strays", count=choice.k - k, k=k))
    if others and k > 1:
        parts.append(t("k_runners_up", count=len(others), ks=t("and").join(map(str, others))))
    if choice.at_edge:
        parts.append(t("k_at_edge"))
    return t.sentences(parts)
