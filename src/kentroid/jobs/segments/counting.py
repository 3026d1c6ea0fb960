"""How many segments to offer.

`choose_k` counts the clusters that have gaps between them. Most real tables have none, and yet are far from
noise: their owners still want them divided, and the report says that the structure is weak.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from kentroid.jobs.segments.preparation.prototypes import rough_clustering, subsample
from kentroid.selection.choice import KChoice
from kentroid.selection.choose import choose_k
from kentroid.support.blas import one_blas_thread

#: Unless the evidence is strong, no more segments are offered than people can tell apart and act on.
MOST_ON_WEAK_EVIDENCE = 8
#: As in the gap statistic, the cost of this many groups is compared with that in reference sets of noise.
REFERENCE_SETS, GROUPS, MOST_ROWS = 8, 8, 2000
#: Fewer rows than this can show no subtler pattern than a correlation.
FEWEST_ROWS = 100
#: Rows are tighter than the references if they cost this share less, and this many standard deviations.
LEAST_SAVING, LEAST_DEVIATIONS = 0.03, 3.5


def count_segments(jittered: np.ndarray, weights: np.ndarray | None, options: dict[str, Any]) -> KChoice:
    choice = choose_k(jittered, sample_weight=weights, **options)
    is_too_many = choice.k > MOST_ON_WEAK_EVIDENCE and choice.weak
    is_one_cloud = choice.k == 1 and bool(choice.runners_up)
    if is_too_many or (is_one_cloud and _has_pattern(subsample(jittered, MOST_ROWS))):
        most = min(MOST_ON_WEAK_EVIDENCE, int(choice.ks[-1]))
        fewer = choose_k(jittered, 2, most, sample_weight=weights, **options)
        return replace(fewer, hint=choice.k) if is_too_many else fewer
    return choice


@one_blas_thread()
def _has_pattern(rows: np.ndarray) -> bool:
    """Whether the rows group better than noise with the same columns and correlations."""
    if rows.shape[1] < 2:
        return False
    if len(rows) < FEWEST_ROWS:
        return _is_correlated(rows)
    rng = np.random.default_rng(0)
    ordered = np.sort(rows, axis=0)
    # The references come from a Gaussian copula: the rows' normal scores give it its correlations.
    quantiles = np.array([NormalDist().inv_cdf((at + 0.5) / len(rows)) for at in range(len(rows))])
    _, singular_values, axes = np.linalg.svd(quantiles[_ranks(rows)], full_matrices=False)
    costs = []
    for _ in range(REFERENCE_SETS):
        # Orthonormal, so that chance adds no correlation of its own.
        basis = np.linalg.qr(rng.normal(size=(len(rows), len(singular_values))))[0]
        noise = (basis * singular_values) @ axes
        costs.append(_cost(np.take_along_axis(ordered, _ranks(noise), axis=0)))
    usual = np.mean(costs)
    return bool(usual - _cost(rows) > max(LEAST_SAVING * usual, LEAST_DEVIATIONS * np.std(costs)))


def _is_correlated(rows: np.ndarray) -> bool:
    """Whether some two columns go together more than the closest of so many pairs would by chance."""
    pairs = np.corrcoef(_ranks(rows).T)[np.triu_indices(rows.shape[1], 1)]
    return bool(np.abs(pairs).max() * np.sqrt(len(rows) - 1) > 1.5 + np.sqrt(2 * np.log(len(pairs) + 1)))


def _ranks(rows: np.ndarray) -> np.ndarray:
    return rows.argsort(axis=0).argsort(axis=0)


def _cost(rows: np.ndarray) -> float:
    return rough_clustering(rows, GROUPS, effort=1).sse
