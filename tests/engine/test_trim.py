"""Trimming: the farthest rows are labelled, but count neither in seeding nor in the centres."""

import numpy as np
import pytest
from reference import blobs, check_model, means, squared_distances
from scipy import sparse
from scipy.spatial.distance import cdist

from kentroid import KMeans

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SCIPY_NAMES = {"euclidean": "sqeuclidean", "cosine": "cosine", "manhattan": "cityblock"}


def with_outliers(d, seed):
    """Twenty blobs of unit spread, 20 apart, then 1% of far rows; and the blobs' centres."""
    rng, centers = np.random.default_rng(seed), np.zeros((20, d))
    centers[:, :2] = 20 * np.argwhere(np.ones((4, 5)))
    X = np.repeat(centers, 100, axis=0) + rng.normal(size=(2000, d))
    directions = rng.normal(size=(20, d))
    lengths = 10 ** rng.uniform(2.5, 6, (20, 1))
    return np.r_[X, directions / np.linalg.norm(directions, axis=1, keepdims=True) * lengths], centers


@pytest.mark.parametrize("init", ["k-means++", "density"])
@pytest.mark.parametrize("d", [2, 12])
@pytest.mark.parametrize("seed", range(3))
def test_all_centres_lie_in_their_blobs(init, d, seed):
    X, centers = with_outliers(d, seed)
    model = KMeans(20, init=init, trim=0.01, random_state=seed).fit(X)
    assert cdist(centers, model.cluster_centers_).min(axis=1).max() < 1
    check_model(model, X)


@pytest.mark.parametrize("init", ["k-means++", "random", "k-means||", "subsample", "hierarchical"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_seeding_starts_at_an_outlier(init, layout):
    X, centers = with_outliers(12, 0)
    model = KMeans(40, init=init, n_init=1, trim=0.01, max_iter=1, random_state=0).fit(layout(X))
    assert cdist(model.initial_centers_, centers).min(axis=1).max() < 10


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_steps_are_those_of_trimmed_lloyd(layout):
    X = blobs(400, 3, 7, spread=0.6)
    model = KMeans(5, init=X[:5], trim=0.1, tol=0).fit(layout(X))
    centers, costs = X[:5], []
    for _ in range(model.n_iter_ + 1):
        squared = squared_distances(X, centers)
        kept = np.argsort(squared.min(axis=1))[:360]
        costs.append(squared[kept].min(axis=1).sum())
        centers = means(X[kept], squared[kept].argmin(axis=1), 5)
    np.testing.assert_allclose([step.sse for step in model.history_], costs[1:], rtol=1e-9)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)


@pytest.mark.parametrize("metric", SCIPY_NAMES)
def test_history_has_the_trimmed_cost_and_inertia_the_whole(metric):
    X, seen = blobs(400, 3, 12, spread=0.3), []
    model = KMeans(8, metric=metric, trim=0.1, random_state=0, callback=seen.append).fit(X)
    costs = [np.sort(cdist(X, step.centers, SCIPY_NAMES[metric]).min(axis=1)) for step in seen]
    history = [step.sse for step in model.history_]
    np.testing.assert_allclose(history, [each[:360].sum() for each in costs], rtol=1e-9)
    assert np.diff(history).max() < 1e-9
    assert model.inertia_ == pytest.approx(costs[-1].sum(), rel=1e-9)
    np.testing.assert_array_equal(
        model.labels_, cdist(X, model.cluster_centers_, SCIPY_NAMES[metric]).argmin(1)
    )


@pytest.mark.parametrize("metric", SCIPY_NAMES)
def test_the_cost_never_rises_with_weights(metric):
    for seed in range(10):
        X, weights = blobs(200, 3, 7, spread=0.6, seed=seed), np.resize([1, 1, 1, 10], 200)
        model = KMeans(3, metric=metric, trim=0.2, refine=False, random_state=seed)
        costs = [step.sse for step in model.fit(X, sample_weight=weights).history_]
        assert np.diff(costs).max(initial=0) < 1e-9


def test_rows_of_no_weight_do_not_use_up_the_share():
    X, weights = np.array([[0.0], [1], [2], [100], [500], [600]]), [1, 1, 1, 1, 0, 0]
    model = KMeans(1, trim=0.25, random_state=0).fit(X, sample_weight=weights)
    assert model.cluster_centers_.tolist() == [[1]]
    assert model.inertia_ == 2 + 99**2


def test_repeated_rows_are_trimmed_one_by_one():
    values = np.r_[np.repeat(np.arange(6.0) * 100, 6000), np.full(400, 510.0)]
    model = KMeans(6, init=np.arange(6.0)[:, None] * 100, trim=100 / len(values)).fit(values[:, None])
    assert model.cluster_centers_[5, 0] == pytest.approx(500 + 10 * 300 / 6300, rel=1e-12)


def test_nearly_all_rows_may_be_trimmed():
    X = blobs(10, 3, 7)
    model = KMeans(1, trim=0.99, random_state=0).fit(X)
    assert squared_distances(X, model.cluster_centers_).min() == 0
    check_model(model, X)


def test_same_bits_on_any_thread_count():
    X = blobs(6000, 12, 30, spread=0.5)
    one, three = (KMeans(12, trim=0.05, random_state=0, n_threads=count).fit(X) for count in (1, 3))
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)


@pytest.mark.parametrize("trim", [-0.1, 1, np.nan, "0.1", None])
def test_bad_shares_are_refused(trim):
    with pytest.raises(ValueError, match="trim"):
        KMeans(2, trim=trim).fit(np.eye(3))
