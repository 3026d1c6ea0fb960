"""Choose the scale on which a column's differences are measured."""

import math
from functools import lru_cache

import numpy as np

#: A column's shape is judged from this many of its quantiles, as a mixture of up to this many groups.
QUANTILES, MOST_GROUPS = 128, 6
#: How much more likely each value must become, as a logarithm. A skewness of about 0.8 gains this.
LEAST_GAIN = 0.05
#: Values of both signs are less often amounts, and a logarithm spreads out any group that lies near zero.
LEAST_SIGNED_GAIN = 0.3
#: Two equal groups gain this when they are about 3.7 deviations apart.
LEAST_GROUP_GAIN = 0.03
#: Small counts differ by chance. On a steeper scale, 0 and 1 would lie far apart from 2 and 3.
COUNT_OFFSET = 3.0
FEWEST_DISTINCT = 8


def to_log(values: np.ndarray, offset: float) -> np.ndarray:
    """Linear within `offset` of zero and logarithmic beyond, so that zeros and refunds have a place."""
    # NumPy vectorises log but not log1p, whose extra digits would make no difference.
    return np.copysign(np.log(np.abs(values) / offset + 1), values)


def lower_quantile(ordered: np.ndarray, share: float) -> float:
    return float(ordered[int(share * (len(ordered) - 1))])


def without_gross_outliers(ordered: np.ndarray) -> np.ndarray:
    """One mistyped value must not decide the scale of all the others."""
    cut = max(1, len(ordered) // 50) if len(ordered) >= 12 else 0
    low, high = ordered[cut], ordered[-1 - cut]
    reach = 2 * (high - low)
    return ordered[(ordered >= low - reach) & (ordered <= high + reach)] if reach else ordered


def typical_step(ordered: np.ndarray) -> float:
    """The usual gap between neighbouring distinct values: 1 for counts, next to nothing for measurements."""
    gaps = np.diff(ordered)
    return lower_quantile(np.sort(gaps[gaps > 0]), 0.5) if gaps.any() else 0.0


def least_offset(ordered: np.ndarray) -> float:
    """Any smaller, and the step from zero to the smallest amounts would outweigh all other differences."""
    return lower_quantile(np.sort(np.abs(ordered[ordered != 0])), 0.01 if ordered[0] > 0 else 0.1)


def log_offset(ordered: np.ndarray) -> float | None:
    """The offset of the log scale that suits these sorted values, or None if they are best left as they are.

    k-means expects groups that are bell-shaped and equally wide. This is Box and Cox's test of which scale
    makes the values most likely under that model. Plain skewness would mistake a small, distant group for a
    long tail, and miss amounts whose groups happen to balance.
    """
    if len(ordered) < 20:
        return None
    points = _quantiles(ordered)
    if len(np.unique(points)) < FEWEST_DISTINCT or points[-1] <= -points[0]:
        return None
    least = least_offset(ordered)
    if ordered[0] >= 0 and not (ordered % 1).any():
        least = max(least, COUNT_OFFSET)
    offsets = least * 4.0 ** np.arange(5)
    offsets = offsets[offsets <= max(offsets[0], lower_quantile(np.sort(np.abs(points)), 0.5))]
    fits = [_likelihood_on_log_scale(points, offset) for offset in offsets]
    best = max(fits)
    # Amounts with a floor, such as orders from 100 up, show their tail best when measured from the floor.
    excess = lower_quantile(points, 0.5) - points[0]
    if points[0] > 0 and excess:
        best = max(best, _likelihood_on_log_scale(points - points[0], excess) - LEAST_GAIN)
    needed = (LEAST_GAIN if points[len(points) // 10] >= 0 else LEAST_SIGNED_GAIN) + 2 / len(ordered)
    return float(offsets[np.argmax(fits)]) if best - _likelihood(points) > needed else None


def has_groups(ordered: np.ndarray) -> bool:
    """Whether sorted values are more likely a mixture of groups than one group."""
    points = _quantiles(without_gross_outliers(ordered))
    return points[0] < points[-1] and _likelihood(points) - _likelihood(points, 1) > LEAST_GROUP_GAIN


def center_and_spread(ordered: np.ndarray, scale: str) -> tuple[float, float]:
    if scale == "none":
        return 0.0, 1.0
    if scale == "minmax":
        return float(ordered[0]), float(ordered[-1] - ordered[0])
    if scale == "robust":
        low, median, high = np.quantile(ordered, [0.25, 0.5, 0.75])
        if high > low:
            return float(median), float(high - low)
    core, middle = without_gross_outliers(ordered), lower_quantile(ordered, 0.5)
    unit = core[-1] - core[0]  # squares of the values themselves might overflow
    # A count that is nearly always 0 has a tiny deviation, by which a single 1 would outweigh all else.
    spread = max(unit * ((core - middle) / unit).std(), typical_step(core) / 2)
    return float(middle + (core - middle).mean()), float(spread)


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    cut = max(1, len(ordered) // 200)
    count = min(QUANTILES, len(ordered) - 2 * cut)
    return ordered[np.linspace(cut, len(ordered) - 1 - cut, count).astype(int)]


def _likelihood_on_log_scale(points: np.ndarray, offset: float) -> float:
    return _likelihood(to_log(points, offset)) - float(np.log(np.abs(points) + offset).mean())


def _likelihood(points: np.ndarray, most: int = MOST_GROUPS) -> float:
    """The mean log-likelihood, plus a constant, of the best cut of the points into equally wide groups."""
    count, span = len(points), points[-1] - points[0]
    unit = (points - points[0]) / span
    sums = np.append(0, np.cumsum(unit))
    shares, entropies, barred = _interval_terms(count)
    # scores[j, i] is how much a mean of their own lowers the squared error of points[i:j].
    scores = (sums[:, None] - sums) ** 2 * shares + barred
    # Dynamic programming. For each end, these belong to the best cut of the points before it.
    score, entropy = scores[:, 0], entropies[:, 0]
    total = unit @ unit
    ends = np.arange(count + 1)
    best = -np.inf
    for groups in range(1, min(most, max(2, count // 20)) + 1):
        if groups > 1:
            starts = (scores + score).argmax(axis=1)
            score = score[starts] + scores[ends, starts]
            entropy = entropy[starts] + entropies[ends, starts]
        # Each group's mean and share are fitted, which flatters a short column.
        penalty = groups * math.log(count) / count
        variance = max(total - score[-1], 1e-12) / count
        best = max(best, -0.5 * math.log(variance) - entropy[-1] - penalty)
    return float(best - np.log(span))


@lru_cache(maxsize=4)
def _interval_terms(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each end and start: one over the length, its part of the entropy, and -inf where it is empty."""
    lengths = np.subtract.outer(np.arange(count + 1), np.arange(count + 1))
    sizes = np.maximum(lengths, 1)
    return 1 / sizes, -sizes / count * np.log(sizes / count), np.where(lengths > 0, 0, -np.inf)
