"""Lloyd's path, its stop rule, and empty clusters."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from kentroid import KMeans

each_search = pytest.mark.parametrize(
    ("d", "layout"),
    [(2, np.asarray), (9, np.asarray), (9, sparse.csr_array)],
    ids=["narrow", "wide", "sparse"],
)


def on_a_line(values, d):
    return np.outer(values, np.eye(1, d))


@each_search
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("max_iter", [1, 2, 5, 300])
def test_follows_scikit_learn(d, layout, weighted, max_iter):
    X = blobs(2500, d, 5, spread=1)
    weights = np.random.default_rng(0).random(len(X)) if weighted else None
    ours, theirs = (
        kind(11, init=X[:11], n_init=1, tol=0, max_iter=max_iter).fit(layout(X), sample_weight=weights)
        for kind in (KMeans, cluster.KMeans)
    )
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-10)


def test_a_start_at_the_answer_takes_as_many_steps_as_in_scikit_learn():
    X, start = np.array([[-1.0], [-3], [1], [3]]), np.array([[-2.0], [2]])
    ours, theirs = (kind(2, init=start, n_init=1, tol=0).fit(X) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_


def steps_by_the_rule(X, centers, weights, tol):
    labels = None
    for step in range(1, 301):
        previous, labels = labels, reference.nearest(X, centers)
        moved = reference.means(X, labels, len(centers), weights)
        before, after = reference.sse(X, centers, weights), reference.sse(X, moved, weights)
        still = ((moved - centers) ** 2).sum() <= tol * X.var(axis=0).mean()
        if np.array_equal(previous, labels) or (still and before - after <= tol * before):
            return step
        centers = moved


@each_search
@pytest.mark.parametrize("tol", [1e-1, 1e-2, 1e-3, 1e-4, 1e-6])
@pytest.mark.parametrize("far", [0, 100], ids=["the shift decides", "the SSE decides"])
def test_stop_rule(d, layout, tol, far):
    X, weights = blobs(1500, d, 3, spread=1), np.random.default_rng(0).random(1500) + 0.1
    X[::2] += far
    model = KMeans(8, init=X[:8], tol=tol).fit(layout(X), sample_weight=weights)
    assert model.n_iter_ == steps_by_the_rule(X, X[:8], weights, tol)


def test_a_far_group_does_not_stop_the_rest():
    X = np.r_[np.linspace(0, 100, 4000), np.full(500, 1e6)][:, None]
    model = KMeans(5, init=[[0], [1], [2], [3], [1e6]]).fit(X)
    assert model.inertia_ == pytest.approx(4000 * 25**2 / 12, rel=0.01)


@each_search
def test_weights_equal_repeats(d, layout):
    X, counts = blobs(900, d, 4, spread=1), np.random.default_rng(0).integers(4, size=900)
    start = X[counts > 0][:8]
    weighted = KMeans(8, init=start, tol=0).fit(layout(X), sample_weight=counts)
    repeated = KMeans(8, init=start, tol=0).fit(layout(np.repeat(X, counts, axis=0)))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-11)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-10)


@each_search
def test_empty_clusters_take_the_farthest_rows_of_positive_weight(d, layout):
    X, weights = on_a_line([0, 1, 2, -7, 10, 50], d), [1, 1, 1, 1, 0.01, 0]
    model = KMeans(3, init=on_a_line([1, 500, 600], d), max_iter=1).fit(layout(X), sample_weight=weights)
    assert_allclose(model.cluster_centers_, on_a_line([1, 10, -7], d))


@each_search
def test_a_cluster_of_only_weightless_rows_is_empty(d, layout):
    X = on_a_line([0, 1, 5, 100, 101], d)
    model = KMeans(2, init=on_a_line([0, 100], d)).fit(layout(X), sample_weight=[1, 1, 1, 0, 0])
    assert_allclose(model.cluster_centers_, on_a_line([0.5, 5], d))


@each_search
@pytest.mark.parametrize("start", [[1, 2, 8], [4, 4, 4], [-9, -8, -7]])
def test_filling_one_cluster_does_not_empty_another(d, layout, start):
    model = KMeans(3, init=on_a_line(start, d)).fit(layout(on_a_line([4, 0, 1, 4], d)))
    assert sorted(model.cluster_centers_[:, 0]) == [0, 1, 4]


@each_search
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weightless_rows_attract_no_centre(d, layout, init):
    X = blobs(400, d, 4)
    X[200:] += 1e4
    model = KMeans(7, init=init, random_state=0).fit(layout(X), sample_weight=np.arange(400) < 200)
    assert np.abs(model.cluster_centers_).max() < 10


@each_search
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("distinct", [1, 4])
def test_fewer_distinct_rows_than_clusters(d, layout, init, distinct):
    X = layout(np.repeat(blobs(distinct, d, distinct), 50, axis=0))
    with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({distinct}\)"):
        model = KMeans(7, init=init, random_state=0).fit(X)
    reference.check_labels(X, model.cluster_centers_, model.labels_)
    assert model.cluster_sizes_.tolist() == [50] * distinct + [0] * (7 - distinct)
    assert model.inertia_ < 1e-20
    assert model.n_iter_ < 10
