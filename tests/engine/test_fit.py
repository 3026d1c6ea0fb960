"""What a fit reports beyond scikit-learn, and how it starts and restarts."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from scipy import sparse
from sklearn.exceptions import NotFittedError

from kentroid import KMeans

X = blobs(600, 5, 4, spread=1)


def test_history_is_that_of_plain_lloyd():
    model = KMeans(6, init=X[:6], tol=0).fit(X)
    assert [(step.phase, step.step) for step in model.history_] == [
        ("lloyd", count + 1) for count in range(model.n_iter_)
    ]
    labels = reference.nearest(X, X[:6])
    for step in model.history_:
        centers = reference.means(X, labels, 6)
        before, labels = labels, reference.nearest(X, centers)
        assert step.sse == pytest.approx(reference.sse(X, centers), rel=1e-11)
        assert step.moved == np.count_nonzero(labels != before)
    assert model.history_[-1].sse == model.inertia_


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_initial_centres_lead_to_the_clusters_of_the_same_number(init):
    model = KMeans(6, init=init, n_init=3, random_state=0, refine=False).fit(X)
    assert not reference.squared_distances(model.initial_centers_, X).min(axis=1).any()
    again = KMeans(6, init=model.initial_centers_).fit(X)
    assert_array_equal(again.labels_, model.labels_)
    assert again.n_iter_ == model.n_iter_


def test_clusters_are_numbered_by_falling_weight_and_sized_by_rows():
    rows, weights = np.repeat([[0.0], [10], [20]], [5, 2, 3], axis=0), np.repeat([1, 9, 2], [5, 2, 3])
    model = KMeans(3, random_state=0).fit(rows, sample_weight=weights)
    assert model.cluster_centers_.ravel().tolist() == [10, 20, 0]
    assert model.cluster_sizes_.tolist() == [2, 3, 5]


@pytest.mark.parametrize("init", [[[10], [0]], lambda X, k, random_state: [[10], [0]]])
def test_a_given_start_keeps_its_order(init):
    assert KMeans(2, init=init).fit([[0], [0], [0], [10]]).labels_.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("seed", range(8))
def test_a_weighted_tie_goes_to_the_lowest_final_number(seed):
    rows = np.random.default_rng(seed).integers(6, size=(40, 2)).astype(np.float64)
    model = KMeans(9, max_iter=1, n_local_trials=1, random_state=seed, refine=False).fit(rows)
    assert_array_equal(model.labels_, reference.nearest(rows, model.cluster_centers_))
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_members_list_each_clusters_rows_and_follow_a_refit():
    model = KMeans(6, random_state=0)
    with pytest.raises(NotFittedError):
        _ = model.members_
    for rows in (X, X[:100]):
        model.fit(rows)
        assert "members_" not in vars(model)
        expected = [np.flatnonzero(model.labels_ == j).tolist() for j in range(6)]
        assert [members.tolist() for members in model.members_] == expected


def test_the_best_restart_is_kept():
    last = {}
    model = KMeans(9, n_init=6, random_state=0, refine=False)
    model.set_params(callback=lambda now: last.update({now.restart: now.centers})).fit(X)
    costs = [reference.sse(X, last[restart]) for restart in range(6)]
    assert len(set(costs)) == 6
    assert model.inertia_ == pytest.approx(min(costs), rel=1e-11)


@pytest.mark.parametrize(
    ("init", "restarts"),
    [("k-means++", 1), ("random", 10), (X[:3], 1), (lambda X, k, random_state: X[:k], 10)],
)
def test_automatic_restarts(init, restarts):
    seen = set()
    KMeans(3, init=init, random_state=0, callback=lambda now: seen.add(now.restart)).fit(X)
    assert seen == set(range(restarts))


def test_restarts_of_one_given_start_are_warned_about():
    with pytest.warns(RuntimeWarning, match="n_init=4"):
        KMeans(3, init=X[:3], n_init=4).fit(X)


def test_a_callable_start_gets_the_rows_and_a_random_state():
    def init(rows, k, random_state):
        return rows[random_state.randint(len(rows), size=k)]

    model = KMeans(3, init=init, n_init=1, random_state=5).fit(X)
    assert_array_equal(model.initial_centers_, X[np.random.RandomState(5).randint(len(X), size=3)])


def test_a_callback_can_stop_the_fit_and_its_restarts():
    seen = []
    model = KMeans(6, n_init=5, random_state=0, callback=lambda now: seen.append(now) or now.step == 2).fit(X)
    assert [(now.restart, now.step) for now in seen] == [(0, 1), (0, 2)]
    assert model.n_iter_ == 2
    reference.check_model(model, X)


def test_a_callback_cannot_spoil_the_centres():
    spoiled = KMeans(6, init=X[:6], callback=lambda now: now.centers.fill(0)).fit(X)
    assert_array_equal(spoiled.cluster_centers_, KMeans(6, init=X[:6]).fit(X).cluster_centers_)


def test_a_callbacks_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        KMeans(6, callback=lambda now: 1 / 0).fit(X)


def test_progress_shows_on_stderr_only_when_asked(capsys):
    KMeans(6, init=X[:6]).fit(X)
    assert capsys.readouterr() == ("", "")
    model = KMeans(6, init=X[:6], verbose=1, callback=lambda now: now.step == 3).fit(X)
    out, err = capsys.readouterr()
    assert model.n_iter_ == 3
    assert not out
    assert f"{model.inertia_:.6g}" in err


def test_from_centers_predicts_at_once_and_starts_a_later_fit():
    centers = X[:4].copy()
    model = KMeans.from_centers(centers, max_iter=1)
    centers[:] = 0
    labels = reference.nearest(X, X[:4])
    assert_array_equal(model.predict(X), labels)
    assert (model.n_clusters, model.n_features_in_) == (4, 5)
    assert_allclose(model.fit(X).cluster_centers_, reference.means(X, labels, 4), atol=1e-12)


@pytest.mark.parametrize("seed", [int, np.int64, np.random.RandomState, np.random.default_rng])
def test_the_seed_decides_the_start(seed):
    first, same, other = (KMeans(6, random_state=seed(n)).fit(X).initial_centers_ for n in (1, 1, 2))
    assert_array_equal(first, same)
    assert (first != other).any()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("tol", [0, 0.05])
def test_empty_sparse_columns_change_nothing(metric, tol):
    X = np.zeros((400, 300))
    X[:, 5::30] = blobs(400, 10, 6, spread=1.0)
    start, seen = X[:4] + np.eye(4, 300), []
    options = {"init": start, "metric": metric, "tol": tol}
    expected = KMeans(4, **options).fit(X)
    model = KMeans(4, callback=seen.append, **options).fit(sparse.csr_array(X))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_allclose(model.initial_centers_, expected.initial_centers_, atol=1e-12)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(seen[-1].centers, model.cluster_centers_)
    assert (model.n_iter_, model.inertia_) == (expected.n_iter_, pytest.approx(expected.inertia_))
    X[7, 215] = np.nan
    with pytest.raises(ValueError, match="215"):
        KMeans(4, metric=metric).fit(sparse.csr_array(X))
