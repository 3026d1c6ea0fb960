"""KMeans stands in for scikit-learn's, and takes the same kinds of input."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from allocations import peak_memory
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, shuffled_csr
from scipy import sparse
from sklearn import cluster
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kentroid
from kentroid import KMeans, k_means

X = blobs(300, 5, 3)
BLOB = np.arange(300) % 3
NAMES = list("abcde")


def expected_failures(_):
    reason = "a seed draws other rows once they are repeated and shuffled"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([KMeans(n_init=2)], expected_failed_checks=expected_failures)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_has_scikit_learns_parameters_attributes_and_methods():
    assert cluster.KMeans().get_params().items() <= KMeans().get_params().items()
    public = {name for name in dir(cluster.KMeans(3).fit(X)) if not name.startswith("_")}
    assert public <= set(dir(KMeans(3).fit(X)))
    ours, theirs = (inspect.signature(each.kmeans_plusplus).parameters for each in (kentroid, cluster))
    assert list(ours)[: len(theirs)] == list(theirs)


@pytest.mark.parametrize("return_n_iter", [False, True])
def test_k_means_function(return_n_iter):
    options = {"init": X[:3], "n_init": 1, "tol": 0, "algorithm": "elkan", "copy_x": False}
    options |= {"sample_weight": BLOB + np.arange(300), "return_n_iter": return_n_iter}
    for ours, theirs in zip(k_means(X, 3, **options), cluster.k_means(X.copy(), 3, **options), strict=True):
        assert_allclose(ours, theirs, rtol=1e-9)


def test_pipeline():
    pipeline = make_pipeline(StandardScaler(), KMeans(3, random_state=0))
    assert adjusted_rand_score(pipeline.fit_predict(X * [1, 1e6, 1, 1, 1]), BLOB) == 1
    assert pipeline.get_feature_names_out().tolist() == ["kmeans0", "kmeans1", "kmeans2"]


def test_grid_search():
    search = GridSearchCV(KMeans(random_state=0), {"n_clusters": [2, 3, 5]}, scoring="adjusted_rand_score")
    assert search.fit(X, BLOB).best_params_ == {"n_clusters": 3}


def test_clone_and_pickle():
    model = KMeans(3, n_local_trials=1, n_threads=2, random_state=0).fit(X)
    assert not hasattr(clone(model), "cluster_centers_")
    assert_array_equal(clone(model).fit(X).cluster_centers_, model.cluster_centers_)
    loaded = pickle.loads(pickle.dumps(model))
    reference.check_model(loaded, X)
    assert loaded.history_ == model.history_


@pytest.mark.parametrize(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(library, kind):
    model = KMeans(3, random_state=0).set_output(transform=library)
    for frame in (model.fit_transform(X), model.transform(X)):
        assert isinstance(frame, kind)
        assert list(frame.columns) == ["kmeans0", "kmeans1", "kmeans2"]
        reference.check_distances(X, model.cluster_centers_, frame.to_numpy())


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_data_frames(kind, dtype):
    frame = kind(dict(zip(NAMES, X.astype(dtype).T, strict=True)))
    model = KMeans(3, random_state=0).fit(frame)
    reference.check_model(model, frame)
    assert model.cluster_centers_.dtype == dtype
    assert model.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[NAMES[::-1]])
    assert not hasattr(model.fit(X), "feature_names_in_")


def memory_mapped(X, folder):
    np.save(folder / "rows.npy", X)
    return np.load(folder / "rows.npy", mmap_mode="r")


LAYOUTS = {
    "list": lambda X, _: X.tolist(),
    "integers": lambda X, _: X.astype(np.int32),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "backwards": lambda X, _: X[::-1].copy()[::-1],
    "big-endian": lambda X, _: X.astype(">f8"),
    "unaligned, read-only": lambda X, _: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
    "nothing masked": lambda X, _: np.ma.masked_invalid(X),
    "memory map": memory_mapped,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_does_not_change_the_bits(layout, tmp_path):
    rows = np.rint(100 * X)
    expected, same = KMeans(7, random_state=0).fit(rows), layout(rows, tmp_path)
    model = KMeans(7, random_state=0).fit(same)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    reference.check_model(model, same)


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_array", "lil_matrix"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_sparse_formats(kind, dtype):
    rows = np.rint(3 * X).astype(dtype)
    model = KMeans(3, init=rows[:3]).fit(getattr(sparse, kind)(rows))
    assert_allclose(model.cluster_centers_, reference.means(rows, BLOB, 3), rtol=1e-6, atol=1e-12)
    assert model.cluster_centers_.dtype == (np.float32 if dtype == np.float32 else np.float64)


def test_sparse_rows_are_never_made_dense():
    rows = sparse.random_array(
        (20_000, 20_000), density=2e-4, format="csr", random_state=np.random.default_rng(0)
    )
    model = KMeans(4, max_iter=3, n_threads=2, random_state=0)

    def use(rows):
        return model.fit(rows).predict(rows), model.transform(rows), model.score(rows)

    use(rows[:3000])  # compiling has its own peak
    assert peak_memory(lambda: use(rows)) < 0.02 * 8 * 20_000**2


@pytest.mark.parametrize("d", [2, 24])
def test_memory_does_not_grow_with_rows_times_clusters(d):
    rows = np.random.default_rng(0).random((60_000, d), np.float32)
    model = KMeans(500, max_iter=3, n_threads=2, random_state=0, refine=False).fit(rows)
    assert peak_memory(lambda: model.fit(rows).predict(rows)) < 0.15 * 4 * 60_000 * 500


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_dense_inputs_are_unchanged(scale):
    def careless_start(rows, k, random_state):
        rows *= 2
        return rows[:k]

    rows, weights, start = given = scale * X, 5.0 + BLOB, scale * X[:7]
    copies = [each.copy() for each in given]
    for init in ("k-means++", start, careless_start):
        model = KMeans(7, init=init, n_init=1, copy_x=False).fit(rows, sample_weight=weights)
        model.predict(rows), model.transform(rows), model.score(rows, sample_weight=weights)
        assert not np.shares_memory(model.initial_centers_, start)
    for each, copy in zip(given, copies, strict=True):
        assert_array_equal(each, copy)


@pytest.mark.parametrize("parts", [1, 2], ids=["unsorted", "repeated entries"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_sparse_inputs_are_unchanged(parts, dtype):
    whole = np.rint(50 * X).astype(dtype)
    once = shuffled_csr(whole)
    given = np.repeat(once.data, parts), np.repeat(once.indices, parts), once.indptr * parts
    rows = sparse.csr_array(given, X.shape, copy=True)
    model = KMeans(3, random_state=0).fit(rows)
    reference.check_labels(parts * whole, model.cluster_centers_, model.predict(rows), model.inertia_)
    KMeans.from_centers(X[:3]).transform(rows)
    for now, before in zip((rows.data, rows.indices, rows.indptr), given, strict=True):
        assert_array_equal(now, before)
