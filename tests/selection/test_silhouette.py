import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import metrics

import kentroid
from kentroid.selection.silhouette import silhouette_estimate


def labelled(rows, columns, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(k, rows, p=rng.dirichlet(np.ones(k)))
    return rng.normal(size=(rows, columns)) + 2 * rng.normal(size=(k, columns))[labels], labels


def by_definition(X, labels):
    return metrics.silhouette_samples(cdist(X, X), labels, metric="precomputed")


# Clusters longer than a pass, ending on and off a block; and so many that most have one row.
@pytest.mark.parametrize("shape", [(1700, 2, 3), (1024, 17, 2), (900, 130, 9), (600, 3, 400), (5, 1, 3)])
def test_every_row_matches_the_definition(shape):
    X, labels = labelled(*shape)
    original = X.copy()
    np.testing.assert_allclose(kentroid.silhouette_samples(X, labels), by_definition(X, labels), atol=1e-12)
    assert (original == X).all()


def test_clusters_that_end_on_a_block():
    X, labels = labelled(1536, 3, 1)[0], np.repeat([0, 1, 2], [256, 1024, 256])
    np.testing.assert_allclose(kentroid.silhouette_samples(X, labels), by_definition(X, labels), atol=1e-12)


@pytest.mark.parametrize("metric", ["cosine", "manhattan", "l2", "sqeuclidean", "chebyshev", "seuclidean"])
def test_other_metrics_match_scikit_learn(metric):
    X, labels = labelled(400, 6, 4)
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(kentroid.silhouette_samples(X, labels, metric=metric), expected, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_rows_of_zeros_and_sparse_rows(metric, layout):
    X, labels = labelled(300, 8, 3)
    X[np.abs(X) < 1.5], X[:4] = 0, 0
    found = kentroid.silhouette_samples(layout(X), labels, metric=metric)
    np.testing.assert_allclose(found, metrics.silhouette_samples(X, labels, metric=metric), atol=1e-8)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize("k", [3, 100])
def test_sparse_rows_with_copies_and_a_far_column(metric, k, resize):
    resize(chunk_values=1000)
    X, labels = labelled(300, 60, k)
    X[np.abs(X) < 4], X[:, 0], X[::7, 0] = 0, 1e6 * (metric != "cosine") + 1, 3
    X[:9] = X[9:18]
    expected = metrics.silhouette_samples(squareform(pdist(X, metric)), labels, metric="precomputed")
    for rows in X, sparse.csr_array(X), sparse.csr_matrix(X[:, ::-1])[:, np.arange(60)[::-1]]:
        np.testing.assert_allclose(
            kentroid.silhouette_samples(rows, labels, metric=metric), expected, atol=1e-10
        )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("row", [np.zeros(30), np.r_[0.1, 0.7, 0.3, np.zeros(27)]])
def test_identical_rows_score_zero(metric, layout, row):
    found = kentroid.silhouette_samples(layout(np.tile(row, (10, 1))), np.arange(10) // 7, metric=metric)
    np.testing.assert_allclose(found, 0, atol=1e-12)


def test_precomputed_callables_options_and_text_labels():
    X, labels = labelled(60, 3, 3)
    names, expected = np.array(["b", "a", "c"])[labels], metrics.silhouette_score(X, labels, metric="l1")
    for data, options in [
        (cdist(X, X, "cityblock"), {"metric": "precomputed"}),
        (X, {"metric": lambda a, b: np.abs(a - b).sum()}),
        (X, {"metric": "minkowski", "p": 1}),
        (X.tolist(), {"metric": kentroid.Metric(lambda a, b: cdist(a, b, "cityblock"), np.average)}),
    ]:
        assert kentroid.silhouette_score(data, names, **options) == pytest.approx(expected, abs=1e-12)


def test_a_sample_is_the_one_that_scikit_learn_draws():
    X, labels = labelled(500, 4, 3)
    expected = metrics.silhouette_score(X, labels, sample_size=100, random_state=3)
    assert kentroid.silhouette_score(X, labels, sample_size=100, random_state=3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"),
    [(float, 1e12, 1), (float, 0, 1e200), (float, 0, 1e-200), (np.float32, 1e5, 1), (np.float32, 0, 1e30)],
)
def test_far_from_the_origin_and_at_any_scale(dtype, offset, scale):
    X, labels = labelled(400, 5, 3)
    X = ((X + offset) * scale).astype(dtype)
    expected = by_definition(X.astype(float) / scale, labels)
    np.testing.assert_allclose(
        kentroid.silhouette_samples(X, labels), expected, atol=1e-11 if dtype is float else 1e-6
    )


def test_same_bits_on_any_threads_in_little_memory():
    X, labels = labelled(6000, 4, 5)
    alone = kentroid.silhouette_samples(X, labels, n_threads=1)
    tracemalloc.start()
    shared = kentroid.silhouette_samples(X, labels, n_threads=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (alone == shared).all() and peak < 10 * X.nbytes


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        (np.eye(3), [0, 0, 0], {}, "Number of labels is 1"),
        (np.eye(3), [0, 1, 2], {}, "Number of labels is 3"),
        (np.eye(3), [0, 1], {}, "X has 3 rows"),
        (np.eye(3), [0, np.nan, 1], {}, "labels contains NaN at row 1"),
        ([[0.0], [np.nan], [1.0]], [0, 0, 1], {}, "NaN at row 1"),
        (np.eye(3), [0, 0, 1], {"metric": "precomputed"}, "diagonal"),
        (np.eye(3), [0, 0, 1], {"metric": "nearest"}, "metric"),
    ],
)
def test_bad_input(X, labels, options, message):
    with pytest.raises(ValueError, match=message):
        kentroid.silhouette_score(X, labels, **options)


def test_an_estimate_of_few_rows_is_exact():
    X, labels = labelled(500, 3, 4)
    result, expected = silhouette_estimate(X, labels + 7), by_definition(X, labels)
    assert result.exact and result.error == 0 and "estimated" not in str(result)
    assert float(result) == pytest.approx(expected.mean())
    np.testing.assert_allclose(result.by_cluster, [expected[labels + 7 == j].mean() for j in result.clusters])


def test_the_error_bar_is_a_95_percent_interval():
    X, labels = labelled(5000, 3, 5)
    labels[:6] = 9
    truth = kentroid.silhouette_score(X, labels)
    results = [silhouette_estimate(X, labels, sample_size=200, random_state=seed) for seed in range(100)]
    misses = np.array([abs(result.value - truth) / result.error for result in results])
    assert (misses < 1).mean() >= 0.88 and (misses < 0.5).mean() < 0.85
    assert "estimated from" in str(results[0]) and 9 in results[0].labels
