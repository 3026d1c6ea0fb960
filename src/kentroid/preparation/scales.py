"""Choose the scale on which a column's differences are measured."""

import numpy as np

#: A column's shape is judged from this many of its quantiles, as a mixture of up to this many groups.
QUANTILES, MOST_GROUPS = 128, 6
#: How much more likely each value must become, as a logarithm. A skewness of about 0.8 gains this.
LEAST_GAIN = 0.05
#: Values of both signs are less often amounts, and a logarithm spreads out any group that lies near zero.
LEAST_SIGNED_GAIN = 0.3
#: Two equal groups gain this when they are about 3.7 deviations apart.
LEAST_GROUP_GAIN = 0.03
FEWEST_DISTINCT = 8


def to_log(values: np.ndarray, offset: float) -> np.ndarray:
    """Linear within `offset` of zero and logarithmic beyond, so that zeros and refunds have a place."""
    # NumPy vectorises log but not log1p, whose extra digits would make no difference.
    return np.copysign(np.log(np.abs(values) / offset + 1), values)


def without_gross_outliers(ordered: np.ndarray) -> np.ndarray:
    """One mistyped value must not decide the scale of all the others."""
    cut = max(1, len(ordered) // 50) if len(ordered) >= 12 else 0
    low, high = ordered[cut], ordered[-1 - cut]
    reach = 2 * (high - low)
    return ordered[(ordered >= low - reach) & (ordered <= high + reach)] if reach else ordered


def typical_step(ordered: np.ndarray) -> float:
    """The usual gap between neighbouring distinct values: 1 for counts, next to nothing for measurements."""
    gaps = np.diff(ordered)
    return float(np.quantile(gaps[gaps > 0], 0.5, method="lower")) if gaps.any() else 0.0


def least_offset(ordered: np.ndarray) -> float:
    """Any smaller, and the step from zero to the smallest amounts would outweigh all other differences."""
    sizes = np.abs(ordered[ordered != 0])
    return float(np.quantile(sizes, 0.01 if ordered[0] > 0 else 0.1, method="lower"))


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
    offsets = least_offset(ordered) * 4.0 ** np.arange(5)
    offsets = offsets[offsets <= max(offsets[0], np.median(np.abs(points)))]
    fits = [_likelihood_on_log_scale(points, offset) for offset in offsets]
    best = max(fits)
    # Amounts with a floor, such as orders from 100 up, show their tail best when measured from the floor.
    if points[0] > 0 and (excess := float(np.median(points) - points[0])):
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
    low, middle, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    if scale == "robust" and high > low:
        return float(middle), float(high - low)
    core = without_gross_outliers(ordered)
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
    sums, squares = (np.concatenate([[0], np.cumsum(unit**power)]) for power in (1, 2))
    ends = np.arange(count + 1)
    sizes = np.maximum(ends - ends[:, None], 1)
    # costs[i, j] is the squared error of points[i:j].
    costs = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / sizes
    costs[ends <= ends[:, None]] = np.inf
    surprises = -sizes / count * np.log(sizes / count)
    cost, surprise, best = costs[0], surprises[0], -np.inf
    for groups in range(1, min(most, max(2, count // 20)) + 1):
        # Each group's mean and share are fitted, which flatters a short column.
        penalty = groups * np.log(count) / count
        best = max(best, -0.5 * np.log(max(cost[-1], 1e-12) / count) - surprise[-1] - penalty)
        starts = np.argmin(cost[:, None] + costs, axis=0)
        cost, surprise = cost[starts] + costs[starts, ends], surprise[starts] + surprises[starts, ends]
    return float(best - np.log(span))
