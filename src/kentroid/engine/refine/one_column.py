"""One column. Its clusters are runs of the sorted values, so dynamic programming finds the best cuts."""

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.trace import note_path
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.jit.decorators import kernel

#: Entries in the table of cuts, or two for each row if that is more. Past it, only some cuts are considered.
MOST_CUTS = 1 << 22
#: With more clusters than this, too few cuts would be left for each.
MOST_CLUSTERS = 512


def suits(width: int, k: int) -> bool:
    return width == 1 and k <= MOST_CLUSTERS


@kernel
def _add_cluster(
    prefix_sums: Array, before: Array, after: Array, previous_starts: Array, starts: Array
) -> None:
    """after[i] is the least cost of the first i runs with one cluster more, which starts at starts[i].

    The best start moves right with i and with the number of clusters, so divide and conquer applies.
    """
    weights, sums, squares = prefix_sums[0], prefix_sums[1], prefix_sums[2]
    count = len(after) - 1
    step = 1
    while 2 * step <= count:
        step *= 2
    while step:
        for end in range(step, count + 1, 2 * step):
            high = min(end - 1, starts[end + step] if end + step <= count else count)
            low = min(high, max(starts[end - step], previous_starts[end]))
            least, best = np.inf, low
            for start in range(np.uint64(low), np.uint64(high + 1)):
                total, weight = sums[end] - sums[start], weights[end] - weights[start]
                cost = before[start] + (squares[end] - squares[start] - total * total / max(weight, 1e-300))
                least, best = (cost, np.intp(start)) if cost < least else (least, best)
            after[end], starts[end] = least, best
        step //= 2


def _allowed_cuts(values: Array, labels: Array, most: int) -> Array:
    """Where a cluster may start: anywhere, or else as now, at the widest gaps, and at even steps."""
    gaps = np.diff(values)
    if np.count_nonzero(gaps) < most:
        return np.r_[0, np.flatnonzero(gaps) + 1]
    note_path("some cuts")
    allowed = np.diff(labels) != 0
    allowed[np.argpartition(-gaps, most // 4)[: most // 4]] = True
    allowed[:: pieces(4 * len(gaps), 3 * most)] = True
    return np.r_[0, np.flatnonzero(allowed & (gaps > 0)) + 1]


def _prefix_sums(terms: Array, middle: int) -> Array:
    """Running sums that are zero at `middle`, so that far values cannot swamp those nearer to it."""
    left = terms[:, :middle][:, ::-1].cumsum(axis=1)[:, ::-1]
    right = terms[:, middle:].cumsum(axis=1)
    return np.hstack([-left, np.zeros((len(terms), 1)), right])


def best_centers(data: Dataset, labels: Array, old_centers: Array) -> Array:
    """Centres of the least cost, up to rounding. No cluster may be empty."""
    k = len(old_centers)
    rows = np.flatnonzero(data.weights)
    values = data.matrix.take(rows)[:, 0]
    order = np.argsort(values)
    rows, values = rows[order], values[order].astype(np.float64)
    allowed = _allowed_cuts(values, labels[rows], max(MOST_CUTS, 2 * len(rows)) // k)
    weights = data.weights[rows]
    middle = len(allowed) // 2
    offsets = values - values[allowed[middle]]
    terms = [np.add.reduceat(weights * offsets**power, allowed) for power in range(3)]
    prefix_sums = _prefix_sums(np.array(terms), middle)
    starts = np.zeros((k + 1, len(allowed) + 1), np.int32)
    before, after = np.full((2, len(allowed) + 1), np.inf)
    before[0] = after[0] = 0
    for clusters in range(k):
        _add_cluster(prefix_sums, before, after, starts[clusters], starts[clusters + 1])
        before, after = after, before
    cuts = [len(allowed)]
    for table in starts[:0:-1]:
        cuts.append(table[cuts[-1]])
    firsts = allowed[np.unique(cuts[1:])]
    if len(firsts) < k:  # rounding hid the worth of some cut
        return old_centers
    anchors = values[firsts]
    offsets = values - np.repeat(anchors, np.diff(np.r_[firsts, len(values)]))
    means = anchors + np.add.reduceat(weights * offsets, firsts) / np.add.reduceat(weights, firsts)
    centers = np.empty_like(old_centers)
    centers[np.argsort(old_centers[:, 0]), 0] = means
    return centers
