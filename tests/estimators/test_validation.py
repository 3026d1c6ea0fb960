"""Bad input raises a ValueError that says what is wrong and where."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import blobs, shuffled_csr
from scipy import sparse
from sklearn.exceptions import NotFittedError

from kentroid import KMeans, kmeans_plusplus

X = blobs(40, 3, 4)
USES = {
    "fit": lambda rows, centers: KMeans(len(centers)).fit(rows),
    "seed": lambda rows, centers: kmeans_plusplus(rows, len(centers)),
    "predict": lambda rows, centers: KMeans.from_centers(centers).predict(rows),
    "transform": lambda rows, centers: KMeans.from_centers(centers).transform(rows),
    "score": lambda rows, centers: KMeans.from_centers(centers).score(rows),
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@each_use
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
@pytest.mark.parametrize(
    ("n", "d", "k", "dtype", "layout"),
    [
        (3, 2, 1, np.float64, np.asarray),
        (2500, 3, 7, np.float32, np.asarray),
        (31_000, 2, 7, np.float32, np.asarray),
        (900, 9, 20, np.float64, np.asarray),
        (900, 65, 70, np.float32, np.asarray),
        (900, 9, 20, np.float64, shuffled_csr),
    ],
)
def test_a_value_that_is_not_finite_is_located(use, value, word, n, d, k, dtype, layout):
    rows = blobs(n, d, 100, spread=0, dtype=dtype)
    centers = rows[:k].copy()
    rows[-1, -1] = value
    with pytest.raises(ValueError, match=f"{word} at row {n - 1}, column {d - 1}"):
        use(layout(rows), centers)


@each_use
def test_a_masked_cell_is_located(use):
    with pytest.raises(ValueError, match="masked value at row 7, column 1"):
        use(np.ma.masked_equal(X, X[7, 1]), X[:2])


@pytest.mark.parametrize("kind", [lambda columns: pd.DataFrame(columns, dtype="Int64"), pl.DataFrame])
def test_a_frames_missing_cell_is_located(kind):
    with pytest.raises(ValueError, match="row 2, column 1"):
        KMeans(2).fit(kind({"a": [1, 2, 3], "b": [1, 2, None]}))


@each_use
@pytest.mark.parametrize(
    ("rows", "message"),
    [(X[:, 0], "2D"), (X[None], "dim 3"), (X[:0], "0 sample"), (X[:, :0], "0 feature"), (X + 1j, "Complex")],
)
def test_wrong_shapes_and_types(use, rows, message):
    with pytest.raises(ValueError, match=message):
        use(rows, X[:2])


@each_use
@pytest.mark.parametrize("column", [3, -1])
def test_sparse_index_out_of_range(use, column):
    rows = sparse.csr_array(X)
    rows.indices[5] = column
    with pytest.raises(ValueError, match="indices"):
        use(rows, X[:2])


@pytest.mark.parametrize("use", ["fit", "seed"])
def test_more_clusters_than_rows(use):
    with pytest.raises(ValueError, match="n_samples=3.*n_clusters=4"):
        USES[use](X[:3], X[:4])


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_new_rows_need_a_fit_of_their_width(method):
    with pytest.raises(NotFittedError):
        getattr(KMeans(), method)(X)
    with pytest.raises(ValueError, match="2 features.*3 features"):
        getattr(KMeans(2).fit(X), method)(X[:, :2].copy())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.where(np.arange(40) == 6, -2, 1), "Negative.*row 6.*-2"),
        (np.where(np.arange(40) == 6, np.nan, 1), "sample_weight contains NaN at row 6"),
        (np.where(np.arange(40) == 6, np.inf, 1), "sample_weight contains infinity at row 6"),
        (np.ma.masked_equal(np.arange(40), 6), "sample_weight has a masked value at row 6"),
        (np.ones(39), r"\(39,\).*40"),
        (np.ones((40, 1)), r"\(40, 1\)"),
        (np.zeros(40), "zero for every row"),
        (["heavy"] * 40, "real numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(X, sample_weight=weights)
    with pytest.raises(ValueError, match=message):
        kmeans_plusplus(X, 2, sample_weight=weights)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (X[:3], r"\(3, 3\).*clusters 2"),
        (X[:2, :2], r"\(2, 2\).*features of the data 3"),
        (X[0], r"init.*\(3,\)"),
        ([[0, 0, 0], [0, 0, np.nan]], "init contains NaN at row 1, column 2"),
    ],
)
def test_bad_starts(start, message):
    for init in (start, lambda X, k, random_state: start):
        with pytest.raises(ValueError, match=message):
            KMeans(2, init=init).fit(X)


BAD_PARAMETERS = {
    "n_clusters": [0, 2.0, "3", None],
    "init": ["best"],
    "n_init": [0, "many"],
    "max_iter": [0, 1.5],
    "tol": [-1, np.nan, "small"],
    "random_state": [-1],
    "algorithm": ["quick"],
    "n_local_trials": [0],
    "n_threads": [0, -1],
    "refine": ["perhaps"],
    "callback": [3],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name, values in BAD_PARAMETERS.items() for value in values]
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}'.*{value!r}"):
        KMeans(**{name: value}).fit(X)


@pytest.mark.parametrize("threads", [0, -1])
def test_a_bad_thread_count_set_after_the_fit_is_named(threads):
    model = KMeans.from_centers(X[:2]).set_params(n_threads=threads)
    with pytest.raises(ValueError, match="n_threads"):
        model.predict(X[:1])
