"""Whether the rows thin out between clusters.

Take the rows in a tube around the line through two centres, and count them along it. If the rows come from
one cloud, however stretched or skewed, the counts rise and fall once (for a log-concave density this is
Prékopa's theorem). Between two true clusters they dip. On a sphere, the tube follows the surface.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from kentroid.engine.data.groups import rows_by_cluster
from kentroid.engine.data.running_sums import sum_by_cluster
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import BUILT_IN
from kentroid.kernels.arrays import Array
from kentroid.selection.means import cluster_means
from kentroid.selection.smoothing import observations, smoothed
from kentroid.selection.sweep import Solution
from kentroid.support.blas import one_blas_thread
from kentroid.support.decomposition import MOST_COLUMNS_TO_SOLVE, principal_components

#: Bins from one centre to the other, and beyond each.
BINS, MARGIN = 24, 10
PEAK_WIDTHS = (2, 5, 10)
#: The bins at which each valley that is tried starts and stops.
STARTS, STOPS = np.array(
    [(a, a + w) for w in (4, 7, 10, 14, 18, 22) for a in range(MARGIN + 1, MARGIN + BINS - w)]
).T
#: A valley must be thinner than this share of both peaks.
DEPTH = 0.85
#: The share of a cluster's rows that the tube is wide enough for.
TUBE = 0.6
NEIGHBOURS, MOST_AXES = 3, 32
#: With fewer rows than this for each cluster and axis, k-means could find a dip in noise.
ROWS_PER_AXIS = 25
#: On a grid, clusters of fewer cells than this only trace its lines.
CELLS_PER_CLUSTER = 3
#: A cluster is tight if the next centre is this many of its radii away.
TIGHT = 4


def _fewest_rows(mean_size: float) -> float:
    """A cluster with fewer rows than this is just a few outliers."""
    return min(mean_size / 4, max(8, mean_size / 50), 20)


def _surprise(valley: Array, peak: Array, expected: Array) -> Array:
    """Signed root of the likelihood ratio, against the valley having its `expected` share of both counts."""
    both = valley + peak + 1e-9
    ratio = valley * np.log((valley + 1e-9) / (both * expected)) + peak * np.log(
        (peak + 1e-9) / (both * (1 - expected))
    )
    return np.sign(both * expected - valley) * np.sqrt(2 * np.abs(ratio))


def _deepest(counts: Array) -> Array:
    """For each line of counts, the depth of the best valley below the lower of the peaks on its two sides."""
    running = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    valleys, widths = running[:, STOPS] - running[:, STARTS], DEPTH * (STOPS - STARTS)
    left = right = np.full(valleys.shape, -np.inf)
    for width in PEAK_WIDTHS:
        windows, expected = running[:, width:] - running[:, :-width], widths / (widths + width)
        before = np.maximum.accumulate(windows, axis=1)[:, STARTS - width]
        after = np.maximum.accumulate(windows[:, ::-1], axis=1)[:, ::-1][:, STOPS]
        left = np.maximum(left, _surprise(valleys, before, expected))
        right = np.maximum(right, _surprise(valleys, after, expected))
    return np.minimum(left, right).max(axis=1)


def _neighbours(gaps: Array) -> Array:
    """Pairs that join each cluster to its nearest few, and all into one graph."""
    linked = minimum_spanning_tree(gaps / gaps.max() + 1e-6).toarray() > 0
    np.put_along_axis(linked, np.argsort(gaps, axis=1)[:, : NEIGHBOURS + 1], True, axis=1)
    return np.argwhere(np.triu(linked | linked.T, 1))


#: Each row's place along the line from one cluster (0) to another (1), and its squared distance from it.
Course = Callable[[int, int], tuple[Array, Array]]


def _straight(squares: Array, gaps: Array) -> Course:
    """Given the squared distances from each centre to the rows, and to the other centres."""

    def course(i: int, j: int) -> tuple[Array, Array]:
        along = (squares[i] - squares[j]) / (2 * gaps[i, j]) + 0.5
        return along, squares[i] - along**2 * gaps[i, j]

    return course


def _curved(directions: Array, means: Array) -> Course:
    """Along great circles. A straight line would pass through the sphere's empty inside."""
    means = means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-300)

    @one_blas_thread()
    def course(i: int, j: int) -> tuple[Array, Array]:
        plane, ends = np.linalg.qr(means[[i, j]].T)
        flat = directions @ plane @ [1, 1j]
        start, stop = ends.T @ [1, 1j]
        angle = np.angle(stop / start) or 1e-300
        return np.angle(flat / start / np.exp(0.5j * angle)) / angle + 0.5, 1 - np.abs(flat) ** 2

    return course


def _directions(rows: Array) -> Array | None:
    """The rows at unit length, if they all have one length and so few columns that the hollow shows."""
    if not 1 < rows.shape[1] <= MOST_AXES + 1:
        return None
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    # Rows far from the origin have nearly one length too, but curve even less than that.
    curving = min(1e-3 * lengths.max(), 0.01 * rows.var(axis=0, dtype=np.float64).sum() / lengths.max())
    return rows / lengths if lengths.std() < curving else None


class Landscape:
    """Weighted rows, ready to be searched for valleys."""

    def __init__(self, matrix: Matrix, weights: Array, rng: np.random.Generator) -> None:
        self._team, independent, self._cells = matrix.team, weights, np.inf
        self._directions: Array | None = None
        self.components = self._points = principal_components(matrix.array, weights, MOST_AXES, rng).points
        if not matrix.is_sparse or matrix.width <= MOST_COLUMNS_TO_SOLVE:
            rows = matrix.array.toarray() if matrix.is_sparse else matrix.rows
            independent, self._cells = observations(rows, weights)
            if (smooth := smoothed(rows, rng)) is not rows:
                self._points = principal_components(smooth, weights, MOST_AXES, rng).points
            else:
                self._directions = _directions(rows)
        self._weights, self._squares = weights, weights * independent
        #: How many rows of equal weight would tell as much (Kish).
        self.rows = float(weights.sum() ** 2 / self._squares.sum())

    def valleys(self, solution: Solution) -> Array:
        """In standard errors, the depths of the shallowest valleys that link all the clusters.

        There is one fewer than there are clusters, not counting those of just a few outliers.
        """
        k, labels, weights = len(solution.centers), solution.labels, self._weights
        if k * CELLS_PER_CLUSTER > self._cells:
            return np.zeros(k - 1)
        # Noise along its own principal axes is still noise, and a few axes leave no room to overfit.
        points = np.ascontiguousarray(self._points[:, : max(k - 1, int(self.rows / (ROWS_PER_AXIS * k)))])
        means, totals = cluster_means(points, weights, labels, k)
        members = rows_by_cluster(labels, k)
        sizes = np.array([len(rows) for rows in members])
        matrix, euclidean = Matrix(points, self._team), BUILT_IN["euclidean"]
        gaps = euclidean.costs_between(Matrix(means, self._team), means) + 1e-300
        scatters = sum_by_cluster(labels, weights * euclidean.own_costs(matrix, means, labels), k)
        is_tight = scatters * TIGHT**2 <= totals * np.sort(gaps, axis=1)[:, min(1, k - 1)]
        # The sample favours far rows. Unless they lie close together, they count by their weight.
        counted = np.where(is_tight, sizes, np.minimum(sizes, totals / weights.mean()))
        real = np.flatnonzero(counted >= _fewest_rows(len(labels) / k))
        if len(real) < 2:
            return np.empty(0)
        # Seen along two axes fewer than it has, a sphere is a solid cloud.
        if self._directions is not None and points.shape[1] > self._directions.shape[1] - 2:
            course = _curved(self._directions, cluster_means(self._directions, weights, labels, k)[0])
        else:
            distances = euclidean.distances(Matrix(means, self._team), points)
            course = _straight(np.square(distances, out=distances), gaps)
        pairs = real[_neighbours(gaps[np.ix_(real, real)])]
        counts = np.empty((len(pairs), BINS + 2 * MARGIN))
        squares = sum_by_cluster(labels, self._squares, k)
        for line, (i, j) in zip(counts, pairs, strict=True):
            along, across = course(i, j)
            radius = max(np.sort(across[members[c]])[int(TUBE * len(members[c]))] for c in (i, j))
            inside = np.flatnonzero(across <= radius + 1e-6 * gaps[i, j])
            bins = np.clip(along[inside] * BINS + MARGIN + 1, 0, len(line) + 1).astype(np.intp)
            # Scaled so that the lower peak varies as a count does. A rare group is sampled more densely.
            lighter = min(i, j, key=lambda c: totals[c])
            scale = totals[lighter] / squares[lighter]
            line[:] = scale * np.bincount(bins, weights[inside], len(line) + 2)[1:-1]
        depths = np.zeros((k, k))  # in which 0 is no link
        depths[*pairs.T] = 1 + np.maximum(_deepest(counts), 0)
        return np.sort(minimum_spanning_tree(depths).data - 1)
