"""Seeds are drawn with the chances that the definition gives, on every path."""

import math
from collections import Counter

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from reference import blobs, shuffled_csr
from scipy import stats

from kentroid import KMeans, kmeans_plusplus

POINTS = np.array([[0.0, 0.0], [1.0, 0.3], [2.3, 0.1], [2.9, 1.7], [5.0, 2.2]])
WEIGHTS = np.array([3.0, 1.0, 0.5, 2.0, 1.3])
DRAWS = 1000

#: Rows, columns, seeds asked for, type, layout, and the paths that these lead to.
PATHS = {
    "boxes": (5, 2, 3, np.float64, np.asarray, ["boxes"]),
    "ordered boxes": (2100, 3, 6, np.float32, np.asarray, ["boxes", "ordered"]),
    "float32 columns": (2050, 5, 3, np.float32, np.asarray, ["float32 columns"]),
    "float64 columns": (2050, 5, 5, np.float64, np.asarray, ["float32 columns", "float64 columns"]),
    "pool in place": (5, 7, 3, np.float32, np.asarray, ["pool", "floats in place"]),
    "pool copied": (300, 7, 3, np.float64, np.asarray, ["pool", "floats copied"]),
    "pool of bytes": (260, 128, 258, np.float32, np.asarray, ["pool", "bytes"]),
    "sparse pool": (300, 7, 3, np.float64, shuffled_csr, ["pool", "sparse"]),
}


def check_frequencies(outcomes, chances):
    counts = Counter(outcomes)
    assert set(counts) <= set(chances)
    observed = np.array([counts[outcome] for outcome in chances])
    expected = len(outcomes) * np.array(list(chances.values()))
    # Pearson's test needs several in each cell, so the rarest outcomes share one.
    rare = expected <= max(5, expected.min())
    observed, expected = (np.r_[each[~rare], each[rare].sum()] for each in (observed, expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-4


def padded(points, weights, n, d):
    """The points scattered among rows of no weight, and turned to fill d columns."""
    rng = np.random.default_rng(0)
    X, all_weights, places = rng.normal(size=(n, d)), np.zeros(n), rng.permutation(n)[: len(points)]
    X[places], all_weights[places] = points @ np.linalg.qr(rng.normal(size=(d, 2)))[0].T, weights
    return X, all_weights, {place: at for at, place in enumerate(places)}


@pytest.mark.parametrize(("n", "d", "k", "dtype", "layout", "paths"), PATHS.values(), ids=PATHS)
@pytest.mark.parametrize("trials", [1, 3])
def test_weighted_chances(engine, n, d, k, dtype, layout, paths, trials):
    X, weights, numbers = padded(POINTS, WEIGHTS, n, d)
    X, rng = layout(X.astype(dtype)), np.random.default_rng(trials)
    options = {"sample_weight": weights, "n_local_trials": trials, "random_state": rng}
    outcomes = [tuple(numbers[row] for row in kmeans_plusplus(X, k, **options)[1][:3]) for _ in range(DRAWS)]
    check_frequencies(outcomes, reference.seeding_chances(POINTS, WEIGHTS, 3, trials))
    assert engine.took(*paths)


@pytest.mark.parametrize("d", [2, 7])
@pytest.mark.parametrize(("k", "trials"), [(4, 1), (2, None)])
def test_unweighted_chances(d, k, trials):
    points = np.array([[4.0, 5], [5, 3], [9, 3], [6, 3], [4, 9]])  # no two candidates tie
    X, rng = np.pad(points, ((0, 0), (0, d - 2))), np.random.default_rng(0)
    outcomes = [tuple(kmeans_plusplus(X, k, n_local_trials=trials, random_state=rng)[1]) for _ in range(2000)]
    check_frequencies(outcomes, reference.seeding_chances(points, np.ones(5), k, trials or 2))


@pytest.mark.parametrize("n", [300, 2050], ids=["pool", "columns"])
def test_chances_among_rows_that_float32_cannot_tell_apart(n):
    points = np.r_[POINTS[:4] + 1e10, [[0, 0]]]
    X, weights, numbers = padded(points, WEIGHTS, n, 5)
    options = {"sample_weight": weights, "n_local_trials": 1, "random_state": np.random.default_rng(0)}
    outcomes = [tuple(numbers[row] for row in kmeans_plusplus(X, 3, **options)[1]) for _ in range(DRAWS)]
    check_frequencies(outcomes, reference.seeding_chances(points, WEIGHTS, 3, 1))


def test_merged_repeats_count_as_weights(engine):
    counts = (4000 * WEIGHTS).astype(int)
    numbers, rng = np.repeat(np.arange(5), counts), np.random.default_rng(0)
    X = POINTS[numbers].astype(np.float32)
    outcomes = [
        tuple(numbers[kmeans_plusplus(X, 6, n_local_trials=1, random_state=rng)[1][:2]]) for _ in range(500)
    ]
    check_frequencies(outcomes, reference.seeding_chances(POINTS, counts, 2, 1))
    assert engine.took("merged")


@pytest.mark.parametrize("trials", [1, 4])
def test_the_estimator_takes_the_number_of_trials(trials):
    numbers = {tuple(point): at for at, point in enumerate(POINTS)}
    model = KMeans(2, max_iter=1, n_local_trials=trials, random_state=np.random.default_rng(0), refine=False)
    starts = (model.fit(POINTS, sample_weight=WEIGHTS).initial_centers_ for _ in range(DRAWS))
    outcomes, chances = [frozenset(numbers[tuple(seed)] for seed in start) for start in starts], Counter()
    for seeds, chance in reference.seeding_chances(POINTS, WEIGHTS, 2, trials).items():
        chances[frozenset(seeds)] += chance
    check_frequencies(outcomes, chances)


def test_random_seeds_follow_the_weights():
    model = KMeans(1, init="random", n_init=1, max_iter=1, random_state=np.random.default_rng(0))
    outcomes = [model.fit(POINTS, sample_weight=WEIGHTS).initial_centers_[0, 0] for _ in range(500)]
    check_frequencies(outcomes, dict(zip(POINTS[:, 0], WEIGHTS / WEIGHTS.sum(), strict=True)))


def test_expected_cost_is_within_the_proven_bound():
    X, k = np.array([[0.0], [1], [2], [3], [4], [5], [6], [300], [1000]]), 3
    bound, rng = 8 * (math.log(k) + 2) * reference.optimum(X, k), np.random.default_rng(0)
    costs = [
        reference.sse(X, kmeans_plusplus(X, k, n_local_trials=1, random_state=rng)[0]) for _ in range(500)
    ]
    uniform = [reference.sse(X, rng.choice(X, k, replace=False)) for _ in range(500)]
    assert np.mean(costs) <= bound < np.mean(uniform)


@pytest.mark.parametrize(("n", "d"), [(2100, 2), (2100, 6), (600, 20), (300, 128)])
@pytest.mark.parametrize("trials", [1, 8])
def test_many_seeds_cost_what_the_plain_algorithm_gives(n, d, trials):
    X, rng = blobs(n, d, 40, spread=0.1, dtype=np.float32), np.random.default_rng(1)
    ours = [kmeans_plusplus(X, 34, n_local_trials=trials, random_state=rng)[0] for _ in range(40)]
    plain = [X[reference.plusplus(X.astype(np.float64), 34, rng, trials)] for _ in range(40)]
    costs = [[reference.sse(X, seeds) for seeds in runs] for runs in (ours, plain)]
    assert stats.mannwhitneyu(*costs).pvalue > 1e-4


@pytest.mark.parametrize(
    ("n", "d", "layout"),
    [(2500, 2, np.asarray), (2500, 9, np.asarray), (900, 130, np.asarray), (900, 9, shuffled_csr)],
)
def test_no_point_is_drawn_twice_while_another_is_left(n, d, layout):
    points = blobs(70, d, 3, spread=1e-3, dtype=np.float32) + 100
    X = points[np.arange(n) % 70]
    centers, rows = kmeans_plusplus(layout(X), 75, random_state=0)
    assert sorted(rows[:70] % 70) == list(range(70))
    assert len(set(rows)) == 75
    assert_array_equal(centers, X[rows], strict=True)
