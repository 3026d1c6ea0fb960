"""Weigh each category by how much it has to do with the other columns.

Every category divides the rows with perfect gaps, which k-means prefers to any real pattern in the numbers.
One that says nothing about the other columns would cut each true segment into copies of itself.
"""

from collections.abc import Sequence

import numpy as np

from kentroid.preparation.prototypes import MOST_ROWS, rough_clustering, spaced

#: Enough to break ties, and too little to split a segment.
UNRELATED = 0.1
#: A category that is this well predicted by another repeats it, as a country repeats a city.
REPETITION = 0.9
NUMBER_GROUPS, MOST_PARTNERS = 24, 50


def category_weights(categories: Sequence[np.ndarray], numbers: np.ndarray) -> list[float]:
    """Weights up to 1, at which two categories differ as much as two random values of a standardised number.

    `categories` hold a level for each row, negative where it is missing, and `numbers` are the encoded rest.
    """
    levels = [spaced(category, MOST_ROWS) for category in categories]
    groups = (
        rough_clustering(spaced(numbers, MOST_ROWS), NUMBER_GROUPS).labels
        if numbers.shape[1] and levels
        else None
    )
    weights = []
    for at, own in enumerate(levels):
        strength = 0.0 if groups is None else _explained(own, groups)
        for other in sorted(set(range(len(levels))) - {at}, key=lambda i: abs(i - at))[:MOST_PARTNERS]:
            explained = _explained(own, levels[other])
            if strength < explained < REPETITION and _explained(levels[other], own) < REPETITION:
                strength = explained
        weights.append(max(UNRELATED, round(strength**0.25, 1)))
    nothing_else = not numbers.shape[1] and max(weights, default=0) == UNRELATED
    return [1.0] * len(weights) if nothing_else else weights


def _explained(levels: np.ndarray, groups: np.ndarray) -> float:
    """The share of a category's variance that groups explain (Goodman and Kruskal's tau), beyond chance."""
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
    freedom = (len(counts) - 1) * variance**2 / ((np.diag(shares) - np.outer(shares, shares)) ** 2).sum()
    is_evident = tau > chance * (1 + 3.5 * np.sqrt(2 / freedom) + 8 / freedom)
    return float((tau - chance) / (1 - chance)) if is_evident else 0.0
