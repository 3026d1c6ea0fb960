"""The seedings beyond plain k-means++: other powers, k-means||, density, subsample and hierarchical."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from reference import blobs, check_model, dense, nearest, plusplus, sse
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from kentroid import (
    KMeans,
    density_seeds,
    hierarchical_centers,
    kmeans_parallel,
    kmeans_plusplus,
    subsample_centers,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FUNCTIONS = {
    "k-means||": kmeans_parallel,
    "density": density_seeds,
    "subsample": subsample_centers,
    "hierarchical": hierarchical_centers,
}
LAYOUTS = [np.asarray, sparse.csr_array]


def centers_of(init, X, k, **options):
    result = FUNCTIONS[init](X, k, **options)
    return result[0] if isinstance(result, tuple) else result


@pytest.mark.parametrize(
    ("metric", "power", "exponent"), [("euclidean", 1, 1), ("euclidean", 3, 3), ("manhattan", None, 1)]
)
def test_chances_follow_the_power(metric, power, exponent):
    X, weights = np.array([[0.0, 0], [2, 0], [2, 2], [-1, 3]]), np.array([1, 2, 1, 3])
    odds = weights * cdist(X, X, metric.replace("manhattan", "cityblock")) ** exponent
    chances = (weights / weights.sum())[:, None] * odds / odds.sum(axis=1, keepdims=True)
    options = {"sample_weight": weights, "n_local_trials": 1, "power": power, "metric": metric}
    drawn = Counter(tuple(kmeans_plusplus(X, 2, random_state=seed, **options)[1]) for seed in range(1500))
    counts = [drawn[tuple(pair)] for pair in np.argwhere(chances)]
    assert stats.chisquare(counts, 1500 * chances[chances > 0]).pvalue > 1e-4


@pytest.mark.parametrize("layout", LAYOUTS)
def test_infinite_power_is_farthest_first(layout):
    X, weights = blobs(200, 3, 7, spread=0.5), np.arange(200) % 3
    rows = kmeans_plusplus(layout(X), 12, power=np.inf, sample_weight=weights, random_state=0)[1]
    for count in range(1, 12):
        assert rows[count] == (cdist(X, X[rows[:count]]).min(axis=1) * (weights > 0)).argmax()


@pytest.mark.parametrize(("metric", "power"), [("euclidean", 1), ("manhattan", None)])
def test_distances_beyond_the_range_of_float32(metric, power):
    X = blobs(50, 3, 3, dtype=np.float32)
    X[7] = np.finfo(np.float32).max
    assert 7 in kmeans_plusplus(X, 3, metric=metric, power=power, random_state=0)[1]


@pytest.mark.parametrize("init", FUNCTIONS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_separated_blobs_get_a_centre_each_and_weightless_rows_none(init, metric, layout):
    X = blobs(5400, 8, 9, spread=0.002)
    weights = (np.arange(len(X)) % 9 < 6) * np.random.default_rng(0).uniform(0.5, 2, len(X))
    centers = centers_of(init, layout(X), 6, sample_weight=weights, metric=metric, random_state=0)
    assert sorted(cdist(centers, X[:9], "cosine").argmin(axis=1)) == list(range(6))


@pytest.mark.parametrize("function", [kmeans_parallel, density_seeds])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "k"), [(1, 1), (30, 30), (40_000, 20)])
def test_seeds_are_distinct_rows_of_the_input(function, layout, n, k):
    X = blobs(min(n, 500), 3, 7, spread=0.5)[np.arange(n) % 500]
    centers, rows = function(layout(X), k, random_state=0)
    np.testing.assert_array_equal(centers, X[rows])
    assert len(np.unique(centers, axis=0)) == k


@pytest.mark.parametrize("init", FUNCTIONS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("distinct", [1, 5, 40])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_more_distinct_rows_than_clusters(init, layout, distinct):
    X = layout(np.arange(120.0)[:, None] % distinct)
    model = KMeans(40, init=init, random_state=0).fit(X)
    assert model.inertia_ == 0
    check_model(model, X)


@pytest.mark.parametrize("init", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fit_is_exact_and_the_same_on_any_thread_count(init, dtype):
    X, weights = blobs(5000, 12, 50, spread=0.4, dtype=dtype), np.arange(5000) % 3
    one, three = (KMeans(40, init=init, random_state=0, n_threads=count) for count in (1, 3))
    check_model(one.fit(X, sample_weight=weights), X, weights)
    assert one.cluster_centers_.dtype == dtype
    np.testing.assert_array_equal(one.cluster_centers_, three.fit(X, sample_weight=weights).cluster_centers_)


@pytest.mark.parametrize("init", ["k-means||", "density", "subsample"])
def test_the_estimator_starts_where_the_function_does(init):
    X = blobs(500, 3, 7, spread=0.5)
    start = KMeans(5, init=init, random_state=3).fit(X).initial_centers_
    expected = centers_of(init, X, 5, random_state=3)
    np.testing.assert_array_equal(np.unique(start, axis=0), np.unique(expected, axis=0))


@pytest.mark.parametrize(("init", "share"), [("k-means||", 1), ("subsample", 0.7), ("hierarchical", 0.8)])
def test_cost_against_plain_plusplus(init, share):
    X, seeds = blobs(3000, 12, 100, spread=0.5), range(3)
    plain = np.mean([sse(X, X[plusplus(X, 64, np.random.default_rng(seed))]) for seed in seeds])
    assert np.mean([sse(X, centers_of(init, X, 64, random_state=seed)) for seed in seeds]) < share * plain


def test_parallel_rounds_go_on_until_there_are_enough_candidates():
    rows = kmeans_parallel(blobs(200, 3, 7), 30, oversampling=0.1, rounds=1, random_state=0)[1]
    assert len(set(rows)) == 30


def test_a_subsample_keeps_the_weighted_mean():
    X = np.repeat([[0.0], [1.0]], [19_990, 10], axis=0)
    weights = np.where(X[:, 0] > 0, 1999, 1)
    center = subsample_centers(X, 1, size=1000, sample_weight=weights, random_state=0)
    assert center[0, 0] == pytest.approx(0.5, abs=0.03)


def test_a_subsample_has_the_size_asked_for():
    X = blobs(500, 3, 7, spread=0.5)
    centers = subsample_centers(X, 4, size=4, random_state=0)
    np.testing.assert_array_equal(centers, X[nearest(centers, X)])


def grid_of_blobs(sizes, d, rng):
    """Twenty blobs of unit spread, 20 apart; and their centres."""
    centers = np.zeros((20, d))
    centers[:, :2] = 20 * np.argwhere(np.ones((4, 5)))
    X = np.repeat(centers, sizes, axis=0)
    return X + rng.normal(size=X.shape), centers


@pytest.mark.parametrize("d", [2, 12])
@pytest.mark.parametrize("clump", [1, 5])
def test_density_passes_over_outliers(d, clump):
    inliers, covered = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, centers = grid_of_blobs(150, d, rng)
        outliers = np.repeat(rng.uniform(-2000, 2000, (30 // clump, d)), clump, axis=0)
        seeds, rows = density_seeds(np.r_[X, outliers + rng.normal(size=(30, d))], 20, random_state=seed)
        inliers.append(np.mean(rows < len(X)))
        covered.append(np.sum(cdist(centers, seeds).min(axis=1) < 8))
    assert np.mean(inliers) >= 0.99
    assert np.mean(covered) >= 19


def test_density_finds_blobs_of_unequal_size():
    covered = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, centers = grid_of_blobs(np.geomspace(40, 800, 20).astype(int), 2, rng)
        seeds = density_seeds(np.r_[X, rng.uniform(-2000, 2000, (len(X) // 100, 2))], 20, random_state=seed)[
            0
        ]
        covered.append(np.sum(cdist(centers, seeds).min(axis=1) < 8))
    assert np.mean(covered) >= 19


@pytest.mark.parametrize("init", ["k-means||", "subsample", "hierarchical"])
def test_sparse_rows_are_not_made_dense(init):
    X = sparse.random_array((20_000, 5000), density=1e-3, format="csr", random_state=0)
    centers_of(init, X[:500], 32, random_state=0)  # compiling takes memory too
    tracemalloc.start()
    try:
        centers = centers_of(init, X, 32, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert dense(centers).shape == (32, 5000)
    assert peak < 8 * 20_000 * 5000 / 10


@pytest.mark.parametrize(
    ("function", "option", "value"),
    [
        (kmeans_plusplus, "power", 0),
        (kmeans_plusplus, "power", np.nan),
        (kmeans_parallel, "rounds", 0),
        (kmeans_parallel, "oversampling", -1),
        (subsample_centers, "size", 1),
        (density_seeds, "metric", "hamming"),
        (hierarchical_centers, "n_local_trials", 0),
    ],
)
def test_bad_options_are_refused_by_name(function, option, value):
    with pytest.raises(ValueError, match=option):
        function(np.eye(3), 2, **{option: value})


def test_parallel_seeding_ends_when_every_chance_underflows():
    X, weights = np.array([[0.0], [1e-100], [2e-100], [1e100]]), np.array([1, 1, 1, 0.0])
    assert sorted(kmeans_parallel(X, 3, sample_weight=weights, random_state=0)[1]) == [0, 1, 2]
