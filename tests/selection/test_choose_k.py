import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn import metrics, preprocessing

import kentroid
from kentroid import choose_k
from kentroid.jobs.segments.counting import count_segments
from kentroid.selection.scores import METHODS


def blobs(k=4, size=100, columns=2, gap=8, seed=0):
    """On a spiral, so that no grid or symmetry helps."""
    turns = 2.4 * np.arange(k)
    centers = 0.6 * gap * np.sqrt(np.arange(k) + 0.5)[:, None] * np.c_[np.cos(turns), np.sin(turns)]
    X = np.random.default_rng(seed).normal(size=(np.broadcast_to(size, k).sum(), columns))
    X[:, :2] += np.repeat(centers, size, axis=0)
    return X


def choose(X, *arguments, **options):
    return choose_k(X, *arguments, random_state=0, **options)


RNG = np.random.default_rng(1)
CLUSTERED = {
    "round": (blobs(7), 7),
    "overlapping": (blobs(6, 400, gap=3.6), 6),
    "stretched": (blobs(5, 200) @ [[1.4, 0.7], [0, 0.7]], 5),
    "unbalanced": (blobs(5, [1500, 40, 900, 60, 30], gap=12), 5),
    "few rows": (blobs(3, 8, gap=12), 3),
    "noise columns": (blobs(5, 150, 30), 5),
    "more columns than rows": (blobs(3, 40, 300, gap=16), 3),
    "one column": (RNG.normal(size=(400, 1)) + 7 * RNG.integers(4, size=(400, 1)), 4),
    "nested": (np.vstack([blobs(3, seed=1), blobs(3, seed=2) + 60]), 6),
    "counts and one-hot": (np.c_[blobs(4, 300).round(), 3 * np.eye(3)[RNG.integers(3, size=1200)]], 4),
    "a few outliers": (np.vstack([blobs(4, 300), [[25, 25], [-30, 5], [5, -28]]]), 4),
}
NOISE = {
    "uniform": RNG.random((1500, 2)),
    "uniform line": RNG.random((1500, 1)),
    "Gaussian": RNG.normal(size=(600, 6)),
    "few rows": RNG.normal(size=(40, 3)),
    "more columns than rows": RNG.normal(size=(60, 300)),
    "correlated": RNG.normal(size=(800, 5)) @ RNG.normal(size=(5, 5)),
    "skewed": RNG.lognormal(size=(1000, 3)),
    "heavy-tailed": RNG.standard_t(2, (1000, 3)),
    "ratings": RNG.integers(1, 6, (1500, 2)),
    "one-hot": np.c_[RNG.normal(0, 0.3, (1000, 2)), np.eye(4)[RNG.integers(4, size=1000)]],
    "repeated rows": np.repeat(RNG.normal(size=(100, 2)), 15, axis=0),
    "ratings of one trait": (3 + RNG.normal(size=(2000, 1)) + RNG.normal(0, 0.2, (2000, 6)))
    .round()
    .clip(0, 6),
    "a small grid": (RNG.normal(size=(6000, 1)) + RNG.normal(0, 0.5, (6000, 2))).round().clip(-2, 2),
    "circle": preprocessing.normalize(RNG.normal(size=(500, 2))),
    "sphere": preprocessing.normalize(RNG.normal(size=(2000, 6))),
}


@pytest.mark.parametrize("name", CLUSTERED)
def test_finds_the_clusters(name):
    X, k = CLUSTERED[name]
    choice = choose(X, k_max=12)
    assert (choice.k, choice.at_edge, len(choice.centers)) == (k, False, k) and choice.evidence != "none"
    assert k not in choice.runners_up and choice.reason.startswith(f"k = {k}")


@pytest.mark.parametrize("name", NOISE)
def test_noise_is_one_cluster(name):
    choice = choose(NOISE[name], k_max=10)
    assert (choice.k, choice.evidence) == (1, "none") and "no cluster structure" in choice.reason
    np.testing.assert_allclose(choice.centers[0], NOISE[name].mean(axis=0), atol=1e-9)


def test_a_forced_cut_of_noise_is_called_one():
    choice = choose(NOISE["Gaussian"], 2, 8)
    assert choice.k > 1 and choice.evidence == "none" and "convenient cut" in choice.reason
    assert "没有簇结构" in choice.explain("zh")


def test_weak_evidence_is_called_weak():
    assert choose(blobs(4), k_max=8).evidence == "strong"
    choice = choose(np.vstack([blobs(2, 150, gap=2.6), blobs(2, 150) + 15]), 4, 4)
    assert choice.evidence == "weak" and "weak" in choice.reason


def test_the_edges_of_the_range():
    X = blobs(26, 60)
    narrow, high = choose(X, k_max=10), choose(X, 27, 32, "calinski_harabasz")
    assert narrow.k == 10 and narrow.at_edge and "upper edge" in narrow.reason
    assert high.k == 27 and high.at_edge and "lower edge" in high.reason
    assert (choose(X).k, choose(X).at_edge) == (26, False)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_decides(method):
    choice = choose(blobs(3, gap=14), k_max=8, method=method)
    assert choice.k == choice.picks[method] == choice.picks["auto"] == 3 and choice.evidence == "strong"
    assert choice.explain("zh") != choice.reason and len(choice.runners_up) == 3


@pytest.mark.parametrize("method", ["gap", "bic"])
def test_gap_and_bic_can_say_one(method):
    assert choose(NOISE["Gaussian"], k_max=6, method=method).k == 1


def test_scores_match_their_definitions():
    X = blobs(4, [50, 100, 150, 70], 3) * 5 + 100
    choice = choose(X, k_max=6)
    labels, row = cdist(X, choice.centers).argmin(axis=1), choice.table[3]
    sse, shares = np.square(X - choice.centers[labels]).sum(), np.bincount(labels) / len(X)
    likelihood = stats.norm.logpdf(X, choice.centers[labels], (sse / X.size) ** 0.5).sum()
    expected = {
        "k": 4,
        "sse": sse,
        "silhouette": metrics.silhouette_score(X, labels),
        "calinski_harabasz": metrics.calinski_harabasz_score(X, labels),
        "davies_bouldin": metrics.davies_bouldin_score(X, labels),
        "bic": 16 * np.log(len(X)) - 2 * (likelihood + np.log(shares)[labels].sum()),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6)
    assert (np.diff(shares) <= 0).all() and [row["k"] for row in choice.table] == [1, 2, 3, 4, 5, 6]


def test_the_gap_of_two_points_in_a_line_is_known():
    # Rows at the ends of a segment vary 3 times as much as uniform ones.
    X = np.repeat([[0.0], [1.0]], 500, axis=0) + np.random.default_rng(0).normal(0, 1e-4, (1000, 1))
    assert choose(X, k_max=3, method="gap").scores["gap"][0] == pytest.approx(-np.log(3), abs=0.04)


def test_a_sweep_seeds_once_and_is_as_good_as_separate_fits(trace):
    X = blobs(12, 60, gap=5)
    costs = choose(X, k_max=16).scores["sse"]
    assert trace.counts["seedings"] == 1
    separate = [kentroid.KMeans(k, random_state=0).fit(X).inertia_ for k in range(1, 17)]
    assert (costs < 1.04 * np.array(separate)).all()


def test_weights():
    X, weights = blobs(5), np.random.default_rng(0).uniform(1, 3, 500)
    weights[:200] = 0
    choice = choose(X, k_max=8, sample_weight=weights)
    assert choice.k == 3 and choice.rows_used == 300
    assert choice.table[2]["sse"] == pytest.approx(weights @ cdist(X, choice.centers).min(axis=1) ** 2)
    uneven = np.random.default_rng(0).lognormal(0, 1.5, 1500) * 1000
    assert choose(NOISE["uniform"], k_max=8, sample_weight=uneven).k == 1


def test_metrics_and_sparse_rows():
    rng = np.random.default_rng(0)
    topics = np.kron(np.eye(4), np.ones(100))[rng.integers(4, size=400)]
    counts = sparse.csr_array(rng.poisson(0.02 + 0.3 * topics) * rng.lognormal(size=(400, 1)))
    assert choose(counts, k_max=8, metric="cosine").k == 4
    assert choose(blobs(3), k_max=6, metric="manhattan").k == 3
    own = kentroid.Metric(
        lambda a, b: cdist(a, b, "chebyshev"), lambda rows, weights: np.median(rows, axis=0)
    )
    assert choose(blobs(3), k_max=6, metric=own).k == 3


@pytest.mark.parametrize("columns", [2, 3, 6])
def test_cosine_tells_clusters_from_noise(columns):
    noise = np.random.default_rng(0).normal(size=(900, columns))
    assert choose(noise, k_max=10, metric="cosine").k == 1
    noise[:, :2] += np.repeat([[9, 0], [0, 9], [-9, 0]], 300, axis=0)
    assert choose(noise, k_max=10, metric="cosine").k == 3


def test_empty_sparse_columns_change_nothing():
    X, wide = blobs(3), sparse.lil_array((300, 100_000))
    wide[:, [7, 90_000]] = X
    choice, narrow = choose(wide.tocsr(), k_max=6), choose(X, k_max=6)
    assert choice.centers.shape == (3, 100_000) and np.count_nonzero(choice.centers) == 6
    np.testing.assert_allclose(np.sort(choice.centers[:, [7, 90_000]], 0), np.sort(narrow.centers, 0))


def test_trimming_disregards_far_outliers():
    X = np.vstack([blobs(3, 200), np.random.default_rng(0).normal(0, 1e4, (12, 2))])
    assert choose(X, k_max=8, trim=0.03).k == 3


@pytest.mark.parametrize(("offset", "scale"), [(1e10, 1), (0, 1e150), (0, 1e-150)])
def test_any_offset_or_scale(offset, scale):
    choice = choose((blobs(4) + offset) * scale, k_max=7)
    assert choice.k == choice.picks["silhouette"] == choice.picks["gap"] == 4


def test_a_large_input_is_sampled():
    X = blobs(3, [40_000, 20_000, 600])
    choice = choose(X, k_max=5)
    assert choice.k == 3 and choice.rows_used < choice.rows == len(X)
    assert choice.table[2]["sse"] == pytest.approx(X.size, rel=0.05)


@pytest.mark.parametrize(
    ("X", "k"),
    [
        ([[1.0, 2.0]], 1),
        ([[0.0], [1.0]], 1),
        (np.ones((50, 3)), 1),
        (np.repeat([[0, 0], [1, 7], [9, 9]], 5, 0), 3),
    ],
)
def test_few_distinct_rows(X, k):
    assert choose(X).k == choose(X, k_max=50).k == k and choose(X).reason


def test_repeatable_on_any_threads_and_picklable():
    X = blobs(5, 300, gap=4)
    original, one, many = X.copy(), choose(X, n_threads=1), pickle.loads(pickle.dumps(choose(X, n_threads=3)))
    np.testing.assert_equal(vars(one), vars(many))
    assert (original == X).all()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (blobs(), {"k_min": 0}, "'k_min'"),
        (blobs(), {"k_min": 5, "k_max": 3}, "at least k_min=5"),
        (blobs(), {"k_max": 5000}, "at most 1000"),
        (np.ones((2, 100_000)), {"k_max": 100}, "at most 72 for rows this wide"),
        (blobs(), {"method": "knee"}, "one of"),
        (np.eye(3), {"k_min": 4}, "fewer than k_min=4 distinct rows"),
        (np.repeat(np.eye(2), 9, 0), {"k_min": 4}, "fewer than k_min=4 distinct rows"),
        ([[0.0], [np.nan]], {}, "NaN at row 1"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        choose_k(X, **options)


@pytest.mark.parametrize("k_min, k_max", [(4, 12), (8, 12), (5, 5), (40, 44)])
def test_a_best_k_below_the_range_is_named(k_min, k_max):
    choice = choose(blobs(3, 300, gap=30), k_min, k_max)
    assert (choice.k, choice.k_below, choice.basis, choice.at_edge) == (k_min, 3, "below_range", True)
    assert (
        "below the range, as the rows form 3 clusters" in choice.reason and "no cluster" not in choice.reason
    )
    assert "低于搜索范围" in choice.explain("zh")


def test_a_named_method_also_hears_of_a_k_below():
    choice = choose(blobs(3, 300, gap=30), 4, 12, "silhouette")
    assert (choice.basis, choice.k_below) == ("score", 3) and "below the range" in choice.reason


@pytest.mark.parametrize(
    "X, k_min, k_max, k",
    [
        (blobs(2, gap=20), 1, 2, 2),
        (blobs(2, gap=20), 2, 12, 2),
        (blobs(3, gap=20), 3, 12, 3),
        (CLUSTERED["nested"][0], 4, 12, 6),
    ],
)
def test_no_warning_where_no_better_k_lies_outside(X, k_min, k_max, k):
    choice = choose(X, k_min, k_max)
    assert (choice.k, choice.at_edge, choice.k_below) == (k, False, None) and "edge" not in choice.reason


def test_noise_has_no_k_below_the_range():
    choice = choose(NOISE["Gaussian"], 4, 12)
    assert (choice.basis, choice.k_below, choice.at_edge) == ("no_structure", None, False)


def test_two_groups_of_groups_are_at_the_upper_edge():
    assert "upper edge" in choose(CLUSTERED["nested"][0], 1, 2).reason


def test_a_few_segments_in_place_of_many_doubtful_ones_are_not_at_the_edge():
    X = np.vstack([blobs(7, 200, gap=3.4, seed=1), blobs(7, 200, gap=3.4, seed=2) + 200])
    choice = count_segments(X, None, {"random_state": 0})
    assert (choice.k, choice.at_edge, choice.hint) == (2, False, 14)
