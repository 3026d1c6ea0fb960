"""MiniBatchKMeans stands in for scikit-learn's, keeps its clusters alive and numbered, and can be resumed."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import kentroid
from kentroid import MiniBatchKMeans

X = blobs(20_000, 6, 12, spread=0.3)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)) * 0.3


def expected_failures(_):
    reason = "a seed draws other rows once they are repeated and shuffled"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([MiniBatchKMeans()], expected_failed_checks=expected_failures)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_has_scikit_learns_parameters_attributes_and_methods():
    assert cluster.MiniBatchKMeans().get_params().items() <= MiniBatchKMeans().get_params().items()
    public = {name for name in dir(cluster.MiniBatchKMeans(3).fit(X[:99])) if not name.startswith("_")}
    assert public <= set(dir(MiniBatchKMeans(3).fit(X[:99])))


@pytest.mark.parametrize("batch_size", [32, 1024])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, lambda rows: rows * 1e-150])
def test_fit_is_right_and_near_the_optimum(kind, weights, batch_size):
    rows, truth = kind(X), np.arange(len(X)) % 12
    model = MiniBatchKMeans(12, batch_size=batch_size, init_size=900, random_state=0)
    reference.check_model(model.fit(rows, sample_weight=weights), rows, weights)
    best = reference.sse(rows, reference.means(rows, truth, 12, weights), 1 if weights is None else weights)
    assert model.inertia_ < 1.01 * best


def test_cosine():
    model = MiniBatchKMeans(12, metric="cosine", batch_size=64, random_state=0).fit(X)
    cosines = X @ model.cluster_centers_.T / np.linalg.norm(X, axis=1)[:, None]
    assert_array_equal(model.labels_, cosines.argmax(axis=1))
    assert model.inertia_ == pytest.approx((1 - cosines.max(axis=1)).sum())


def test_without_labels_the_cost_is_estimated():
    model = MiniBatchKMeans(12, batch_size=32, random_state=0).fit(X)
    model.set_params(compute_labels=False).fit(X, sample_weight=WEIGHTS)
    assert not hasattr(model, "labels_")
    assert model.inertia_ == pytest.approx(reference.sse(X, model.cluster_centers_, WEIGHTS), rel=0.05)
    assert_array_equal(model.fit_predict(X), reference.nearest(X, model.cluster_centers_))


def test_ways_to_stop():
    def steps(**options):
        return MiniBatchKMeans(12, batch_size=50, max_iter=3, random_state=0, **options).fit(X).n_steps_

    assert steps(max_no_improvement=None, tol=10) < steps() < steps(max_no_improvement=None) == 1200


def test_a_file(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    model = MiniBatchKMeans(12, batch_size=64, random_state=0)
    reference.check_model(model.fit(kentroid.open(tmp_path / "rows.npy"), sample_weight=WEIGHTS), X, WEIGHTS)
    with pytest.raises(ValueError, match="one batch in memory"):
        model.partial_fit(kentroid.open(tmp_path / "rows.npy"))


@pytest.mark.parametrize("compute_labels", [True, False])
@pytest.mark.parametrize("init", ["k-means++", "random", np.full((10, 6), 1e3)], ids=["++", "random", "far"])
def test_rare_distinct_rows_get_clusters(init, compute_labels):
    rows = np.zeros_like(X)
    rows[1000:10_000:1000] = X[:9]
    model = MiniBatchKMeans(10, init=init, batch_size=16, compute_labels=compute_labels, random_state=0)
    assert len(set(model.fit(rows).predict(rows))) == 10
    with pytest.warns(ConvergenceWarning, match=r"\(5\)"):
        model.fit(rows[:4500])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_partial_fit_keeps_running_means_under_their_numbers(metric):
    rows, truth = blobs(1200, 6, 4, spread=0.01), np.arange(1200) % 4
    model, weights = MiniBatchKMeans(4, init=rows[:4], metric=metric), WEIGHTS[:1200] * np.arange(1, 1201)
    for batch in np.split(np.arange(1200), [40, 42, 500]):
        model.partial_fit(rows[batch], sample_weight=weights[batch])
        assert_array_equal(model.labels_, truth[batch])
    unit = (lambda each: each / np.linalg.norm(each, axis=1)[:, None]) if metric == "cosine" else np.asarray
    assert_allclose(model.cluster_centers_, unit(reference.means(unit(rows), truth, 4, weights)))
    assert model.n_steps_ == 4
    assert model.cluster_sizes_.tolist() == [300] * 4


def test_partial_fit_gives_spare_centres_to_later_rows():
    model = MiniBatchKMeans(5, random_state=0).partial_fit(np.zeros((9, 6)))
    for row in X[:4]:
        model.partial_fit([row])
    assert model.score(np.vstack([np.zeros(6), X[:4]])) == 0


def test_partial_fit_moves_a_small_cluster_only_if_that_pays():
    big, first = np.zeros((500, 1)), np.r_[np.zeros(500), 1e-3, 50][:, None]
    model = (
        MiniBatchKMeans(3, init=[[0], [1e-3], [50]]).partial_fit(first).partial_fit(np.r_[big, [[-2], [-3]]])
    )
    assert_allclose(model.cluster_centers_.ravel(), [0, -3, 50], atol=0.01)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_saved_model_resumes_to_the_same_bits(tmp_path, method):
    model = getattr(MiniBatchKMeans(12, random_state=0), method)(X[:5000].astype(np.float32))
    model.save(tmp_path / "model.npz")
    copies = kentroid.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))
    for each in model, *copies:
        each.partial_fit(X[5000:6000]).partial_fit(X[6000:6100])
    for copy in copies:
        assert_array_equal(copy.cluster_centers_, model.cluster_centers_)
        assert_array_equal(copy.anomaly_score(X[:9]), model.anomaly_score(X[:9]))
        assert copy.n_steps_ == model.n_steps_


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 0}, {"metric": "manhattan"}, {"reassignment_ratio": -1}, {"max_no_improvement": -1}],
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MiniBatchKMeans(**options).fit(X)
