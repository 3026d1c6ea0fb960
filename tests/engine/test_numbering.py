"""One partition has one numbering: by falling weight, and then by the centres' columns."""

import numpy as np
import pytest
from scipy import sparse

import kentroid
from kentroid import KMeans, MiniBatchKMeans

PLACES = 50.0 * np.indices((2, 3)).reshape(2, -1).T
TRUTH = np.random.default_rng(0).permutation(np.repeat(np.arange(6), 200))


def equal_blobs():
    """The same noise around each place, so means that share a column differ there by rounding at most."""
    X, noise = PLACES[TRUTH], np.random.default_rng(1).normal(size=(200, 2))
    for cluster in range(6):
        X[cluster == TRUTH] += np.random.default_rng(cluster).permutation(noise)
    return X


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_equal_clusters_go_by_their_columns(estimator, form):
    for seed in range(6):
        np.testing.assert_array_equal(estimator(6, random_state=seed).fit_predict(form(equal_blobs())), TRUTH)


def test_weights_that_are_equal_but_for_rounding():
    weights = np.empty(len(TRUTH))
    for cluster in range(6):
        weights[cluster == TRUTH] = np.random.default_rng(cluster).permutation(np.linspace(0.1, 0.9, 200))
    for seed in range(6):
        labels = KMeans(6, random_state=seed).fit_predict(PLACES[TRUTH], sample_weight=weights)
        np.testing.assert_array_equal(labels, TRUTH)


def test_weight_comes_first():
    X = np.r_[equal_blobs(), PLACES[[4]]]
    assert KMeans(6, random_state=0).fit(X).predict(PLACES).tolist() == [1, 2, 3, 4, 0, 5]


def test_streamed_rows_and_choose_k_number_alike(tmp_path):
    np.save(tmp_path / "rows.npy", X := equal_blobs())
    for seed in range(3):
        with kentroid.open(tmp_path / "rows.npy") as rows:
            np.testing.assert_array_equal(KMeans(6, random_state=seed).fit_predict(rows), TRUTH)
        np.testing.assert_allclose(kentroid.choose_k(X, random_state=seed).centers, PLACES, atol=0.5)
