"""Ordinary data on which the expanded form of a squared distance, or a float32 sum, goes wrong."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

from kentroid import KMeans

EACH = 200


def grid(side):
    return np.indices((side, side)).reshape(2, -1).T.astype(np.float64)


def around(places, spread, dtype=np.float64):
    rows = np.repeat(places, EACH, axis=0)
    return (rows + spread * np.random.default_rng(0).normal(size=rows.shape)).astype(dtype)


def scattered(k, d):
    return np.random.default_rng(1).normal(size=(k, d))


GROUPS = {
    "offset": (grid(3) * 10 + 1e5, 1, np.float32),
    "gps": (grid(3) * 0.01 + [40.7, -74.0], 0.001, np.float32),
    "two cities": (np.r_[grid(2) * 0.01 + [40.7, -74.0], grid(2) * 0.01 + [35.7, 139.7]], 0.001, np.float32),
    "timestamps": (1.7e12 + 1000.0 * np.arange(6)[:, None], 50, np.float64),
    "wide offset": (scattered(12, 256) + 3000, 0.1, np.float32),
    "dominant column": (
        scattered(16, 192) + np.eye(1, 192) * np.tile([[0], [1e4]], (8, 1)),
        0.05,
        np.float32,
    ),
    "squares overflow": (grid(2) * 1e25, 1e23, np.float32),
    "squares underflow": (grid(2) * 1e-25, 1e-27, np.float32),
    "float64 squares overflow": (grid(2) * 1e300, 1e298, np.float64),
    "float64 squares underflow": (grid(2) * 1e-300, 1e-302, np.float64),
}


@pytest.mark.parametrize(("places", "spread", "dtype"), GROUPS.values(), ids=GROUPS)
def test_separate_groups_are_found(places, spread, dtype):
    X = around(places, spread, dtype)
    model = KMeans(len(places), n_init=10, random_state=0).fit(X)
    reference.check_model(model, X)
    labels = model.labels_.reshape(len(places), EACH)
    assert (labels == labels[:, :1]).all()
    assert len(set(labels[:, 0])) == len(places)


@pytest.mark.parametrize(
    "sentinel",
    [np.float32(999_999_999), np.finfo(np.float32).max, np.float64(1e150)],
    ids=str,
)
def test_sentinel_row_gets_a_cluster_and_spoils_no_other(sentinel):
    X = np.r_[around(grid(2) * 20, 1), [[sentinel, 0]]].astype(sentinel.dtype)
    model = KMeans(5, n_init=10, random_state=0).fit(X)
    assert model.cluster_sizes_.tolist() == [EACH] * 4 + [1]
    reference.check_labels(X, model.cluster_centers_, model.labels_, model.inertia_)


@pytest.mark.parametrize("far", [1e100, 1e200])
def test_a_far_start_does_not_hide_the_rows_differences(far):
    model = KMeans(2, init=[[0], [far]]).fit([[0.0], [1], [5], [6]])
    assert (model.cluster_centers_.ravel().tolist(), model.inertia_) == ([0.5, 5.5], 1)


def test_values_too_far_apart_for_float64_are_refused():
    X = np.r_[around(grid(2) * 20, 1), [[np.finfo(np.float64).max, 0]]]
    with pytest.raises(ValueError, match=f"1.79769e.308 at row {len(X) - 1}, column 0"):
        KMeans(5).fit(X)
    with pytest.raises(ValueError, match="init has 1e.300"):
        KMeans(2, init=[[0], [1e300]]).fit([[0.0], [1], [5], [6]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_subnormal_rows_are_with_the_nearest_returned_centre(dtype):
    X = (
        np.random.default_rng(0).integers(40, size=(500, 2)).astype(dtype)
        * np.finfo(dtype).smallest_subnormal
    )
    model = KMeans(7, random_state=0).fit(X)
    reference.check_labels(X, model.cluster_centers_, model.labels_, model.inertia_)


def test_long_float32_sums_do_not_drift():
    X = np.repeat(np.float32([[0.1], [200.7]]), 1_000_000, axis=0)
    assert_allclose(np.sort(KMeans(2, random_state=0).fit(X).cluster_centers_, axis=0), X[[0, -1]], rtol=1e-7)


@pytest.mark.parametrize("d", [2, 9])
@pytest.mark.parametrize("exponent", [-900, -40, 40, 900])
def test_a_power_of_two_changes_only_the_units(d, exponent):
    X = reference.blobs(500, d, 5, spread=0.8)
    plain = KMeans(7, init=X[:7]).fit(X)
    scaled = KMeans(7, init=np.ldexp(X[:7], exponent)).fit(np.ldexp(X, exponent))
    assert scaled.n_iter_ == plain.n_iter_
    assert_allclose(np.ldexp(scaled.cluster_centers_, -exponent), plain.cluster_centers_, rtol=1e-12)
