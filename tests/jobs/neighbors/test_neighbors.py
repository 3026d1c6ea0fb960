"""Neighbours against brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from kentroid import KMeans, Metric, Segmenter, cluster_texts, neighbors


def blobs(rows, columns, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    centers = np.random.default_rng(0).normal(0, 2, (12, columns))
    return (centers[rng.integers(12, size=rows)] + rng.normal(size=(rows, columns))).astype(dtype)


def model_of(X, k=20, **params):
    """Any centres must do."""
    return KMeans.from_centers(X[:k].toarray() if sparse.issparse(X) else X[:k], **params)


def assert_nearest(found, distances, atol=0):
    best = np.argsort(distances, axis=1, kind="stable")[:, : found.indices.shape[1]]
    np.testing.assert_array_equal(found.indices, best)
    np.testing.assert_allclose(found.distances, np.take_along_axis(distances, best, 1), 1e-12, atol)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 2, 13, 48, 101])
def test_probing_every_cluster_is_exact(columns, dtype):
    X, queries = blobs(1501, columns, dtype), blobs(300, columns, seed=1)
    index, distances = neighbors(model_of(X), X), cdist(queries, X)
    for n, n_probe in [(1, 20), (10, None), (200, 99), (len(X), 1)]:
        assert_nearest(index.query(queries, n, n_probe=n_probe), distances)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_probe", [1, 3])
def test_fewer_probes_give_the_nearest_rows_of_the_nearest_clusters(n_probe, form):
    X, queries = blobs(3000, 50), blobs(200, 50, seed=1)
    model = KMeans(30, random_state=0).fit(X)
    ranks = cdist(queries, model.cluster_centers_).argsort(axis=1).argsort(axis=1)
    distances = np.where(ranks[:, model.labels_] < n_probe, cdist(queries, X), np.inf)
    assert_nearest(neighbors(model, form(X)).query(queries, 5, n_probe=n_probe), distances)


@pytest.mark.parametrize("columns", [3, 64])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e7), (1e-200, 0), (1e200, 0), (1e25, 0), (1e-9, 1)])
def test_scale_and_offset_cost_no_accuracy(scale, offset, columns):
    X = blobs(400, columns) * scale + offset
    unit = 2.0 ** np.round(np.log2(scale))
    assert_nearest(neighbors(model_of(X), X).query(X[:50], 7), cdist(X[:50] / unit, X / unit) * unit)


@pytest.mark.parametrize("columns", [4, 60])
def test_ties_go_to_the_earlier_row_on_any_number_of_threads(columns):
    X = np.random.default_rng(0).integers(2, size=(2000, columns)).astype(np.float32)
    for threads in (1, 3):
        assert_nearest(neighbors(model_of(X, n_threads=threads), X).query(X[:300], 15), cdist(X[:300], X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("cosine",) * 2, ("manhattan", "cityblock")]
)
def test_each_metric_on_dense_and_sparse_rows(metric, name, form, resize):
    resize(chunk_values=2000)
    X, queries = np.maximum(blobs(500, 30), 0), np.maximum(blobs(70, 30, seed=1), 0)
    index = neighbors(model_of(X, metric=metric), form(X))
    for given in (queries, sparse.csr_array(queries)):
        assert_nearest(index.query(given, 6), cdist(queries, X, name), atol=1e-15)


def test_a_zero_row_is_at_cosine_distance_one():
    X = np.array([[1.0, 0], [0, 0], [-1, 0], [1, 1]])
    index = neighbors(KMeans.from_centers([[1, 0], [-1, 0]], metric="cosine"), X)
    distances, indices = index.query([[2, 0], [0, 0]], 4)
    assert indices.tolist() == [[0, 3, 1, 2], [0, 1, 2, 3]]
    np.testing.assert_allclose(distances, [[0, 1 - 0.5**0.5, 1, 2], [1, 1, 1, 1]])


def test_a_custom_metric():
    X = blobs(300, 5)
    metric = Metric(
        lambda rows, centers: cdist(rows, centers, "chebyshev"), lambda rows, _: rows.mean(axis=0)
    )
    index = neighbors(model_of(X, metric=metric), X)
    assert_nearest(index.query(X[:20], 4), cdist(X[:20], X, "chebyshev"))
    assert index.query(X[:20], 100, n_probe=1).indices.max() < len(X)


def test_the_screen_and_the_lists_save_work(engine):
    X = blobs(6000, 64, np.float32)
    index = neighbors(KMeans(48, random_state=0).fit(X), X)
    before = engine.work
    index.query(X[:100], 5)
    screened, exact = engine.work.since(before)
    assert 0 < screened < 0.9 * 100 * len(X) and exact < 0.03 * 100 * len(X)
    before = engine.work
    index.query(X[:100], 5, n_probe=2)
    assert 0 < engine.work.since(before).screened < 0.1 * 100 * len(X)


def test_the_index_owns_its_rows_and_pickles():
    from sklearn.cluster import KMeans as Peer

    X = blobs(200, 6, np.float32)
    query, distances = X[7].copy(), cdist(X[7:8], X)
    index = neighbors(Peer(4, random_state=0).fit(X), X)
    X[:] = 0
    assert_nearest(pickle.loads(pickle.dumps(index)).query(query, 3), distances)


def test_a_segmenter_compares_prepared_rows_and_passes_over_empty_ones():
    frame = pd.DataFrame(blobs(200, 2) * [1, 1000], columns=["age", "spend"])
    frame.loc[0] = np.nan
    model = Segmenter(3).fit(frame)
    index, features = neighbors(model, frame), np.asarray(model.transform(frame))
    assert_nearest(index.query(frame[5:9][["spend", "age"]], 4), cdist(features[5:9], features))
    with pytest.raises(ValueError, match="Query 0 .* has nothing"):
        index.query(frame[:2], 4)


def test_a_text_model_compares_texts():
    rng, topics = np.random.default_rng(0), ["rain wind storm cloud snow", "goal match team coach league"]
    texts = ["", *(" ".join(rng.choice(topics[at % 2].split(), 4)) for at in range(40))]
    result = cluster_texts(texts, 2)
    for model in (result, result.model):
        assert (neighbors(model, texts).query("The team and its coach", 20).indices % 2 == 0).all()


def test_bad_input_names_its_cause():
    frame = pd.DataFrame(blobs(50, 2), columns=["a", "b"])
    index = neighbors(KMeans(3, random_state=0).fit(frame), frame)
    assert index.query(frame[4:5], 1).indices == 4
    for arguments, message in [
        ((frame[["b", "a"]], 1), "was fitted on"),
        (([[1, 2, 3]], 1), "3 features, but the model has 2"),
        (([[1, np.nan]], 1), "rows contains NaN at row 0, column 1"),
        ((frame, 51), "at most the 50 rows"),
        ((frame, 0), "'n' parameter"),
        ((frame, 1, 0), "'n_probe' parameter"),
    ]:
        with pytest.raises(ValueError, match=message):
            index.query(*arguments)
    with pytest.raises(ValueError, match="fitted k-means model"):
        neighbors(KMeans(3), frame)
