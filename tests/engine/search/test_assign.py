"""predict, transform and score on new rows."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from reference import HAZARDS, awkward, blobs, shuffled_csr
from scipy import sparse

from kentroid import KMeans

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FORMS = {
    "narrow64": (2, 9, np.float64, np.asarray),
    "floats32": (19, 37, np.float32, np.asarray),
    "floats64": (19, 37, np.float64, np.asarray),
    "bytes32": (77, 70, np.float32, np.asarray),
    "bytes64": (77, 70, np.float64, np.asarray),
    "sparse32": (33, 21, np.float32, shuffled_csr),
    "sparse64": (33, 21, np.float64, shuffled_csr),
}
each_form = pytest.mark.parametrize(("d", "k", "dtype", "layout"), FORMS.values(), ids=FORMS)


def check_all(X, centers):
    model, weights = KMeans.from_centers(centers), np.arange(X.shape[0]) % 3
    labels = model.predict(X)
    reference.check_labels(X, centers, labels, -model.score(X, sample_weight=weights), weights)
    reference.check_distances(X, centers, model.transform(X))
    for count in (1, 3):
        assert_array_equal(model.predict(X[:count]), labels[:count])


@each_form
@pytest.mark.parametrize("hazard", HAZARDS)
def test_awkward_rows(d, k, dtype, layout, hazard):
    X = awkward(hazard, 1500, d, dtype, 1.0 if layout is np.asarray else 0.4)
    check_all(layout(X), X[-k:])


@each_form
def test_tail_sizes(d, k, dtype, layout):
    for tail in range(33):
        X = blobs(500 + tail, d + tail % 17, 5, spread=1, dtype=dtype)
        check_all(layout(X), X[: (64 if k > 64 else 1) + tail] * dtype(0.9))


@each_form
def test_exact_ties_go_to_the_lowest_number(d, k, dtype, layout):
    X = np.random.default_rng(0).integers(-1, 2, (3000, d)).astype(dtype)
    centers = np.r_[X[: k - 3], X[:3]]
    model, expected = KMeans.from_centers(centers), reference.nearest(X, centers)
    assert_array_equal(model.predict(layout(X)), expected)
    assert_array_equal([model.predict(layout(X[[i]]))[0] for i in range(30)], expected[:30])


@pytest.mark.parametrize("layout", [np.asarray, shuffled_csr])
@pytest.mark.parametrize(("rows", "centers"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_neither_type_is_rounded_to_the_other(layout, rows, centers):
    X = 1e6 + blobs(1000, 6, 20, spread=0.3) / 8
    assert (reference.nearest(X.astype("f4"), X[:20]) != reference.nearest(X, X[:20].astype("f4"))).any()
    check_all(layout(X.astype(rows)), X[:20].astype(centers))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int64, np.uint8, ">f4"])
def test_any_number_type(dtype):
    X = np.random.default_rng(0).integers(100, size=(200, 3))
    centers = X[:5].astype(np.float32) + 0.25
    assert_array_equal(KMeans.from_centers(centers).predict(X.astype(dtype)), reference.nearest(X, centers))


@pytest.mark.parametrize("offset", [1e8, 1e20, 1e100])
def test_sparse_distances_survive_cancellation(offset):
    X = offset * (1 + 1e-6 * blobs(300, 6, 4, spread=1))
    reference.check_distances(X, X[:4], KMeans.from_centers(X[:4]).transform(sparse.csr_array(X)))


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("far", [1e30, 1e150, 1e300])
def test_one_far_row_does_not_change_the_answer_for_others(count, far):
    X = blobs(count, 6, 3)
    model, expected = KMeans.from_centers(X[:3]), np.arange(count) % 3
    with_far = np.r_[X, np.full((1, 6), far)]
    assert_array_equal(model.predict(with_far)[:-1], expected)
    reference.check_distances(X, X[:3], model.transform(with_far)[:-1])


def test_sparse_rows_without_entries():
    check_all(sparse.csr_array((700, 5)), blobs(40, 5, 40))


def test_replaced_centres_are_used():
    X = blobs(300, 3, 4)
    model = KMeans(4, random_state=0).fit(X)
    model.cluster_centers_ = X[:4].tolist()
    assert_array_equal(model.predict(X), np.arange(300) % 4)
