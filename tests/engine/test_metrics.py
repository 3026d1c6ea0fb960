"""Cosine, Manhattan and custom distances against SciPy's, and their centres against the definitions."""

import numpy as np
import pytest
from reference import blobs, dense, means
from scipy import sparse
from scipy.spatial.distance import cdist

from kentroid import KMeans, Metric

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def chebyshev(rows, centers):
    return cdist(dense(rows), centers, "chebyshev")


def medoid(rows, weights):
    rows = dense(rows)
    return rows[np.argmin(chebyshev(rows, rows) @ weights)]


#: By SciPy's names.
METRICS = {"cosine": "cosine", "cityblock": "manhattan", "chebyshev": Metric(chebyshev, medoid)}
INITS = ["k-means++", "random", "k-means||", "density", "subsample", "hierarchical"]
LAYOUTS = [np.asarray, sparse.csr_array]


def some_rows(n=300, dtype=np.float64):
    """Half of the values are zero, but no whole row."""
    X = np.maximum(blobs(n, 9, 7, spread=0.6, dtype=dtype), 0)
    X[:, 0] += 0.1
    return X


def check_against_scipy(model, X, name, weights=None):
    rtol = 1e-5 if X.dtype == np.float32 else 1e-9
    distances = cdist(dense(X), dense(model.cluster_centers_), name)
    least = distances.min(axis=1)
    np.testing.assert_allclose(distances[np.arange(len(least)), model.labels_], least, rtol=1e-12, atol=1e-15)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(model.transform(X), distances, rtol=rtol, atol=1e-14)
    cost = least.sum() if weights is None else least @ weights
    assert model.inertia_ == pytest.approx(cost, rel=rtol)
    assert model.score(X, sample_weight=weights) == pytest.approx(-cost, rel=1e-9)
    costs = np.array([step.sse for step in model.history_])
    assert (costs[1:] <= costs[:-1] * (1 + rtol)).all()
    assert costs[-1] == pytest.approx(cost, rel=rtol)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("form", ["dense", "float32", "sparse"])
def test_everything_follows_the_metric(name, init, form):
    X = some_rows(dtype=np.float32 if form == "float32" else np.float64)
    X, weights = sparse.csr_array(X) if form == "sparse" else X, np.arange(len(X)) % 4 / 2
    model = KMeans(6, metric=METRICS[name], init=init, n_init=1, random_state=0).fit(X, sample_weight=weights)
    check_against_scipy(model, X, name, weights)
    assert model.cluster_centers_.dtype == X.dtype


@pytest.mark.parametrize("name", ["cosine", "cityblock"])
def test_many_repeated_rows_on_any_thread_count(name):
    X = some_rows(2000)[np.random.default_rng(0).integers(2000, size=32_000)]
    one, three = (KMeans(8, metric=METRICS[name], refine=0.2, random_state=0, n_threads=n) for n in (1, 3))
    check_against_scipy(one.fit(X), X, name)
    np.testing.assert_array_equal(one.cluster_centers_, three.fit(X).cluster_centers_)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cosine_centres_are_mean_directions(layout):
    X, weights = some_rows(), np.arange(300) % 4
    model = KMeans(6, metric="cosine", tol=0, random_state=0).fit(layout(X), sample_weight=weights)
    sums = means(X / np.linalg.norm(X, axis=1, keepdims=True), model.labels_, 6, weights)
    expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=1e-12)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cosine_ignores_the_rows_lengths(layout):
    X = some_rows()
    scaled = np.ldexp(X, np.random.default_rng(0).integers(-900, 900, (len(X), 1)))
    model = KMeans(6, metric="cosine", random_state=0).fit(layout(scaled))
    check_against_scipy(model, X, "cosine")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_zero_row_is_at_cosine_distance_one_and_gets_label_zero(layout):
    X = layout(np.array([[0.0, 0], [-2, 0], [0, 3], [0, 5], [0, 0]]))
    weights = [2, 1, 1, 1, 0.5]
    for seed in range(8):
        model = KMeans(2, metric="cosine", random_state=seed).fit(X, sample_weight=weights)
        assert model.cluster_centers_.tolist() == [[0, 1], [-1, 0]]
        assert model.labels_.tolist() == model.predict(X).tolist() == [0, 1, 0, 0, 0]
        assert model.cluster_sizes_.tolist() == [4, 1]
        assert model.inertia_ == -model.score(X, sample_weight=weights) == 2.5
        assert model.transform(X)[0].tolist() == [1, 1]


@pytest.mark.parametrize("init", INITS)
def test_directions_that_cancel_still_give_a_unit_centre(init):
    model = KMeans(1, metric="cosine", init=init, random_state=0).fit([[2.0, 0], [-3, 0]])
    assert np.linalg.norm(model.cluster_centers_) == pytest.approx(1)
    assert model.inertia_ == pytest.approx(2)


def test_cosine_needs_directions():
    with pytest.raises(ValueError, match="all zeros"):
        KMeans(2, metric="cosine").fit(np.zeros((4, 2)))
    with pytest.raises(ValueError, match="Centre 1 is all zeros"):
        KMeans(2, metric="cosine", init=[[1, 0], [0, 0]]).fit(np.eye(2))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("weights", [np.ones(300, int), np.arange(300) % 4], ids=["equal", "unequal"])
def test_manhattan_centres_are_medians(layout, weights):
    X = some_rows() * np.resize([1, -1], 9)
    model = KMeans(6, metric="manhattan", tol=0, random_state=0).fit(layout(X), sample_weight=weights)
    rows, labels = np.repeat(X, weights, axis=0), np.repeat(model.labels_, weights)
    expected = [np.median(rows[labels == j], axis=0) for j in range(6)]
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=1e-15)


@pytest.mark.parametrize(("scale", "weight"), [(1e200, 1), (1e-200, 1), (1e307, 1), (1, 1e307)])
def test_manhattan_at_extreme_magnitudes(scale, weight):
    def refuse_to_run_for_ever(progress):
        assert progress.step < 1000

    X = blobs(600, 3, 3)
    model = KMeans(3, metric="manhattan", random_state=0, callback=refuse_to_run_for_ever)
    labels = model.fit(X * scale, sample_weight=np.full(600, weight)).labels_
    expected = [np.median(X[blob::3], axis=0) for blob in range(3)]
    np.testing.assert_allclose(model.cluster_centers_[labels[:3]] / scale, expected, atol=0.01)


def test_a_custom_metric_can_restate_plain_lloyd():
    X, weights = some_rows(), np.arange(300) % 4
    metric = Metric(
        lambda rows, centers: cdist(rows, centers, "sqeuclidean"), lambda rows, w: w @ rows / w.sum()
    )
    model = KMeans(6, metric=metric, init=X[:6], tol=0).fit(X, sample_weight=weights)
    centers = X[:6]
    for _ in range(100):
        centers = means(X, cdist(X, centers).argmin(axis=1), 6, weights)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)


def test_a_custom_metric_is_not_refined():
    model = KMeans(6, metric=METRICS["chebyshev"], random_state=0).fit(some_rows())
    assert {step.phase for step in model.history_} == {"lloyd"}
    with pytest.raises(ValueError, match="refine"):
        model.set_params(refine=True).fit(some_rows())


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        (Metric(lambda rows, centers: chebyshev(rows, centers).T, medoid), "distance function.*shape"),
        (Metric(lambda rows, centers: -chebyshev(rows, centers), medoid), "negative"),
        (Metric(lambda rows, centers: chebyshev(rows, centers) * np.nan, medoid), "NaN"),
        (Metric(chebyshev, lambda rows, weights: rows[0, :2]), "center function.*shape"),
        (chebyshev, "kentroid.Metric"),
        ("hamming", "manhattan"),
    ],
)
def test_a_faulty_metric_is_explained(metric, words):
    with pytest.raises(ValueError, match=words):
        KMeans(3, metric=metric, random_state=0).fit(some_rows())


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("method", ["fit", "predict", "transform", "score"])
def test_nan_is_refused(name, method):
    X = some_rows(30)
    model = KMeans(3, metric=METRICS[name], random_state=0).fit(X)
    X[17, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        getattr(model, method)(X)
