"""Work on sparse rows goes by their entries. Were it by their width, these tests would take many minutes."""

import numpy as np
import pytest
import reference
from scipy import sparse

from kentroid import KMeans, density_seeds


def topics(rows, width, entries=12, count=4):
    """Row i takes half of its columns from topic i % count, and half from anywhere."""
    rng = np.random.default_rng(0)
    shared = np.arange(rows)[:, None] % count * entries + rng.integers(entries, size=(rows, entries))
    columns = np.c_[shared, rng.integers(width, size=(rows, entries))].astype(np.int32).ravel()
    starts = np.arange(0, len(columns) + 1, 2 * entries, dtype=np.int32)
    X = sparse.csr_array((rng.uniform(0.5, 1, len(columns)), columns, starts), (rows, width))
    X.sum_duplicates()
    return X


def beside(constants, X):
    return sparse.hstack([sparse.csr_array(np.tile(constants, (X.shape[0], 1))), X], format="csr")


def finds_topics(labels, count=4):
    return len(set(zip(labels, np.arange(len(labels)) % count, strict=True))) == count == len(set(labels))


@pytest.mark.parametrize(
    "constants", [[1e8], [1.7e12], [1e18, 1e9], [1e100, 3e84, 1e68, 7e52, 1e36, 1e20, 1e7], [1e200]]
)
def test_distances_far_from_the_origin_are_exact(constants):
    X = beside(constants, topics(200, 300))
    centers = reference.dense(X[:6]) + np.r_[np.zeros(len(constants)), np.linspace(0, 0.1, 300)]
    model = KMeans.from_centers(centers)
    expected = reference.squared_distances(X, centers)
    np.testing.assert_allclose(model.transform(X) ** 2, expected, rtol=1e-10)
    np.testing.assert_array_equal(model.predict(X), expected.argmin(axis=1))


def test_a_row_that_lacks_a_far_column_is_far():
    X = sparse.csr_array([[1e8, 1, 0], [0, 1, 0], [1e8, 0, 2]])
    distances = KMeans.from_centers([[1e8, 1, 1]]).transform(X)
    np.testing.assert_allclose(distances.ravel(), [1, np.hypot(1e8, 1), np.sqrt(2)], rtol=1e-12)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_far_off_fit(metric):
    X = beside([1e8], topics(20_000, 1 << 18))
    assert finds_topics(KMeans(4, metric=metric, random_state=0).fit_predict(X))


@pytest.mark.parametrize("options", [{"trim": 0.01}, {"init": "density", "refine": True}])
def test_trimming_and_density_seeds_disregard_an_outlier(options):
    X = topics(4000, 1 << 20)
    X.data[X.indptr[-2] :] *= 50
    options = {"trim": 0.01} | options
    assert finds_topics(KMeans(4, random_state=0, **options).fit_predict(X)[:-1])


def test_density_seeds_compare_rows_in_a_sketch(engine):
    X = topics(3000, 100_000)
    X.data[X.indptr[-2] :] *= 50
    for seed in range(3):
        assert 2999 not in density_seeds(X, 4, random_state=seed)[1]
    assert engine.took("sketch")
