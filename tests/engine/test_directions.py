"""Under cosine distance, multiples of a row are one direction, although they round to other unit vectors."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import kentroid
from kentroid import KMeans, MiniBatchKMeans
from kentroid.engine.seeding import SEEDINGS

DIRECTIONS = np.array([[1.0, 2, 0], [0, 1, 3], [2, 1, 1]])


def multiples(kinds, count=500):
    truth = np.arange(count) % kinds
    return DIRECTIONS[truth] * np.random.default_rng(0).uniform(0.1, 20, (count, 1)), truth


def fit(model, rows, truth):
    with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({truth.max() + 1}\)"):
        model.fit(rows)
    np.testing.assert_array_equal(np.asarray(model.labels_), np.asarray(model.predict(rows)))
    assert len(set(zip(np.asarray(model.labels_), truth, strict=True))) == truth.max() + 1
    assert model.inertia_ < 1e-10 and model.n_iter_ < 20


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("kinds", [1, 3])
@pytest.mark.parametrize("init", SEEDINGS)
def test_fewer_directions_than_clusters(estimator, form, kinds, init):
    X, truth = multiples(kinds)
    fit(estimator(8, init=init, metric="cosine", tol=0, random_state=0), form(X), truth)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_streamed(estimator, tmp_path):
    X, truth = multiples(3, 20_000)
    np.save(tmp_path / "rows.npy", X)
    with kentroid.open(tmp_path / "rows.npy") as rows:
        fit(estimator(8, metric="cosine", random_state=0), rows, truth)


@pytest.mark.parametrize("kinds", [1, 3])
def test_choose_k(kinds):
    choice = kentroid.choose_k(multiples(kinds)[0], metric="cosine", random_state=0)
    assert (choice.k, choice.basis) == (kinds, "distinct_rows")


def test_small_columns_still_tell_directions_apart():
    """These are closer than float32 rounds a unit vector, but each column keeps its own digits."""
    truth = np.arange(300) % 3
    X = np.c_[np.full(300, 1e9), DIRECTIONS[truth] + np.random.default_rng(0).normal(0, 0.05, (300, 3))]
    labels = KMeans(3, metric="cosine", random_state=0).fit_predict(X.astype(np.float32))
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 3
