"""How much columns have to do with each other, beyond chance."""

import numpy as np
from scipy.special import chdtrc, ndtr

from kentroid.support.blas import one_blas_thread

#: Columns this closely tied repeat each other, as a country does a city, or inches do centimetres.
REDUNDANT_TAU, REDUNDANT_RANK_CORRELATION = 0.9, 0.995
#: The share of independent columns that are found to go with another all the same.
FALSE_POSITIVE_RATE = 0.02
MOST_BINS = 6


def goodman_kruskal_tau(levels: np.ndarray, groups: np.ndarray) -> float:
    """The share of a category's variance that groups explain (Goodman and Kruskal's tau), beyond chance.

    Both hold a whole number for each row, negative where it is missing.
    """
    both = (levels >= 0) & (groups >= 0)
    height, width = int(groups.max()) + 1, int(levels.max()) + 1
    if not both.any():
        return 0.0
    counts = np.bincount(groups[both] * width + levels[both], minlength=height * width).reshape(height, width)
    counts = counts[counts.any(axis=1)]
    total, shares = counts.sum(), counts.sum(axis=0) / counts.sum()
    variance = 1 - (shares**2).sum()
    if variance == 0 or len(counts) < 2:
        return 0.0
    tau = ((counts**2 / counts.sum(axis=1, keepdims=True)).sum() / total - (shares**2).sum()) / variance
    # By chance, tau is a chi-squared variable with this mean. A lopsided category has few degrees of freedom.
    chance = (len(counts) - 1) / (total - 1)
    degrees_of_freedom = (
        (len(counts) - 1) * variance**2 / ((np.diag(shares) - np.outer(shares, shares)) ** 2).sum()
    )
    is_evident = tau > chance * (1 + 3.5 * np.sqrt(2 / degrees_of_freedom) + 8 / degrees_of_freedom)
    return float((tau - chance) / (1 - chance)) if is_evident else 0.0


def tau_unless_redundant(levels: np.ndarray, other: np.ndarray) -> float:
    strength = goodman_kruskal_tau(levels, other)
    return (
        strength
        if 0 < strength < REDUNDANT_TAU and goodman_kruskal_tau(other, levels) < REDUNDANT_TAU
        else 0.0
    )


def exclude_each_other(levels: np.ndarray, other: np.ndarray) -> bool:
    """Whether two flags never show some pair of values, as those made from one category do."""
    if levels.max() != 1 or other.max() != 1:
        return False
    return not np.bincount((2 * levels + other)[(levels >= 0) & (other >= 0)], minlength=4).all()


@one_blas_thread()
def depend_on_others(numbers: list[np.ndarray], categories: list[np.ndarray]) -> np.ndarray:
    """Whether each column of numbers depends on any other column, in any way short of repeating it."""
    count, rows = len(numbers), len(numbers[0])
    bins = int(np.clip(np.sqrt(rows / 12), 3, MOST_BINS))
    ranks = np.array([_ranks(values) for values in numbers])
    levels = [
        *np.nan_to_num(ranks * bins, nan=-1).astype(int),
        *(np.minimum(c, bins - 1) for c in categories),
    ]
    p_values = _independence_p_values(np.array(levels), bins)[:count]
    # A plain trend shows sooner in ranks than in bins.
    known = ~np.isnan(ranks)
    centered = np.where(known, ranks - 0.5, 0)
    squares = centered**2 @ known.T
    rank_correlations = np.abs(centered @ centered.T) / np.sqrt(squares * squares.T).clip(1e-300)
    z_scores = rank_correlations * np.sqrt(1.0 * known @ known.T)
    p_values[:, :count] = np.minimum(p_values[:, :count], 2 * ndtr(-z_scores))
    p_values[:, :count][rank_correlations > REDUNDANT_RANK_CORRELATION] = 1
    return p_values.min(axis=1) < FALSE_POSITIVE_RATE / (len(levels) + count)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, with ties at their middle."""
    ordered = np.sort(values[~np.isnan(values)])
    twice = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
    return np.where(np.isnan(values), np.nan, twice / max(2 * len(ordered), 1))


def _independence_p_values(levels: np.ndarray, bins: int) -> np.ndarray:
    """Pearson's test for every pair of rows of `levels`. One product counts all of their tables."""
    count = len(levels)
    flags = (levels[:, None] == np.arange(bins)[:, None]).reshape(count * bins, -1).astype(np.float32)
    tables = (flags @ flags.T).reshape(count, bins, count, bins).transpose(0, 2, 1, 3)
    across, down = tables.sum(axis=3), tables.sum(axis=2)
    expected = across[..., None] * down[..., None, :] / across.sum(axis=2).clip(1)[..., None, None]
    # Without the floor, one row in a rare cell would pass for evidence.
    statistic = ((tables - expected) ** 2 / expected.clip(3)).sum(axis=(2, 3), dtype=float)
    filled_across, filled_down = (across > 0).sum(axis=2), (down > 0).sum(axis=2)
    degrees_of_freedom = ((filled_across - 1) * (filled_down - 1)).clip(1)
    return chdtrc(degrees_of_freedom, statistic)
