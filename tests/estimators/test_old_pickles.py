"""Estimators that release 0.1.0 pickled still load, and go on working."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import reference
from sklearn.base import clone

import kentroid

TRUTH = np.repeat([0, 1, 2], [30, 20, 10])


@pytest.fixture
def old():
    """`KMeans("auto")` and `MiniBatchKMeans(3)`, fitted on X, and a custom metric."""
    return pickle.loads((Path(__file__).parents[1] / "models" / "estimators-0.1.0.pickle").read_bytes())


@pytest.mark.parametrize("name", ["kmeans", "minibatch"])
def test_predicts_and_fits_again(old, name):
    model, X = old[name], old["X"]
    reference.check_model(model, X)
    np.testing.assert_array_equal(model.predict(X), TRUTH)
    np.testing.assert_array_equal(clone(model).fit_predict(X), TRUTH)


def test_keeps_what_the_fit_recorded(old):
    assert old["kmeans"].history_[0].phase == "lloyd" and old["kmeans"].k_choice_.reason.startswith("k = 3")
    assert old["minibatch"].partial_fit(old["X"]).cluster_sizes_.tolist() == [60, 40, 20]
    assert old["metric"] == kentroid.Metric(max, min)
