"""Every accelerated search gives brute force's answer at every Lloyd step."""

from typing import NamedTuple

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from reference import HAZARDS, awkward, blobs, shuffled_csr

from kentroid import KMeans

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


class Shape(NamedTuple):
    n: int
    d: int
    k: int
    dtype: type
    paths: tuple
    layout: object = np.asarray

    def rows(self, hazard):
        return awkward(hazard, self.n, self.d, self.dtype, 1.0 if self.layout is np.asarray else 0.3)


SHAPES = {
    "leaves32": Shape(701, 3, 19, np.float32, ("leaf search",)),
    "ordered64": Shape(2101, 2, 37, np.float64, ("leaf search",)),
    "ordered32": Shape(2500, 4, 21, np.float32, ("leaf search",)),
    "strips32": Shape(1301, 21, 13, np.float32, ("strip search",)),
    "strips64": Shape(1301, 35, 30, np.float64, ("strip search",)),
    "floats32": Shape(901, 45, 70, np.float32, ("floats in place",)),
    "floats64": Shape(901, 43, 53, np.float64, ("floats copied",)),
    "bytes32": Shape(777, 131, 67, np.float32, ("bytes",)),
    "bytes64": Shape(600, 70, 35, np.float64, ("bytes",)),
    "sparse32": Shape(603, 45, 35, np.float32, ("sparse",), shuffled_csr),
    "sparse64": Shape(700, 150, 50, np.float64, ("sparse",), shuffled_csr),
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def check_means(rows, weights, labels, centers):
    totals = np.bincount(labels, weights, len(centers))
    if not totals.all():  # refilling an empty cluster takes rows from the others
        return
    for j, center in enumerate(centers):
        members, shares = rows[labels == j], weights[labels == j] / totals[j]
        slack = (np.finfo(centers.dtype).eps + 1e-11) * (shares @ np.abs(members)).max()
        assert np.abs(center - shares @ members).max() <= slack, f"centre {j} is not its cluster's mean"


def fit_checking_each_step(engine, X, start, weights=None, steps=8):
    rows, seen = reference.dense(X), []
    model = KMeans(len(start), init=start, max_iter=steps, tol=0)
    model.set_params(callback=lambda now: seen.append((now, engine.labels))).fit(X, sample_weight=weights)
    assert len(seen) == model.n_iter_
    all_weights, before = np.ones(len(rows)) if weights is None else weights, None
    for now, labels in seen:
        reference.check_labels(rows, now.centers, labels, now.sse, weights)
        if before is not None and np.bincount(before, all_weights, len(start)).all():
            assert now.moved == np.count_nonzero(labels != before)
            check_means(rows, all_weights, before, now.centers)
        before = labels
    reference.check_labels(rows, model.cluster_centers_, model.labels_, model.inertia_, weights)
    assert_array_equal(model.predict(X), model.labels_)
    return model


@each_shape
@pytest.mark.parametrize("hazard", HAZARDS)
def test_awkward_rows(engine, shape, hazard):
    X = shape.rows(hazard)
    fit_checking_each_step(engine, shape.layout(X), X[: shape.k])
    assert engine.took(*shape.paths)
    assert engine.took("ordered") == (shape.n > 2000)


@each_shape
@pytest.mark.parametrize("hazard", HAZARDS)
def test_seeded_fit_of_awkward_rows(shape, hazard):
    X = shape.layout(shape.rows(hazard))
    model = KMeans(shape.k, max_iter=4, random_state=0, refine=False).fit(X)
    reference.check_labels(X, model.cluster_centers_, model.labels_, model.inertia_)
    assert (np.diff(model.cluster_sizes_) <= 0).all()
    distinct = len(np.unique(reference.dense(X) + 0.0, axis=0))
    assert len(np.unique(model.initial_centers_ + 0.0, axis=0)) == min(shape.k, distinct)


@each_shape
@pytest.mark.parametrize("choices", [(0, 1), (1e-12, 1, 1e12), (1e-290, 3e-290), (1e290, 3e290), (1e-60, 1)])
def test_extreme_weights(engine, shape, choices):
    X, rng = shape.rows("plain"), np.random.default_rng(1)
    # Few rows have the greatest weight, so that a cluster can lose nearly all of its own.
    weights = np.where(rng.random(shape.n) < 0.1, choices[-1], rng.choice(choices[:-1], shape.n))
    fit_checking_each_step(engine, shape.layout(X), X[: shape.k], weights.astype(np.float64))


@each_shape
@pytest.mark.parametrize("distance", [1e3, 1e20])
def test_start_far_from_the_rows(engine, shape, distance):
    X = shape.rows("plain")
    model = fit_checking_each_step(engine, shape.layout(X), X[: shape.k] * shape.dtype(distance))
    assert np.abs(model.cluster_centers_[model.cluster_sizes_ > 0]).max() <= np.abs(X).max()


@each_shape
def test_exact_ties_go_to_the_lowest_final_number(shape):
    # Whole numbers make ties exact, and rows of no weight cannot move the centres off them.
    rng = np.random.default_rng(0)
    X = (2 * rng.integers(-4, 5, (shape.n, shape.d))).astype(shape.dtype)
    points = rng.permutation(np.unique(X, axis=0))[: shape.k]
    X = np.r_[points, (points[rng.integers(shape.k, size=(2, shape.n))]).mean(axis=0)]
    weights = np.r_[rng.permutation(shape.k) + 1.0, np.zeros(shape.n)]
    for init, order in (("k-means++", np.argsort(-weights[: shape.k])), (points, np.arange(shape.k))):
        model = KMeans(shape.k, init=init, random_state=0, refine=False)
        model.fit(shape.layout(X), sample_weight=weights)
        squared = reference.squared_distances(X, points[order])
        assert ((squared == squared.min(axis=1, keepdims=True)).sum(axis=1) > 1).sum() > 50
        assert_array_equal(model.cluster_centers_, points[order])
        assert_array_equal(model.labels_, squared.argmin(axis=1))
        assert_array_equal(model.predict(shape.layout(X)), squared.argmin(axis=1))


@each_shape
def test_tail_sizes(engine, shape):
    widths = range(1, 5) if shape.d < 5 else range(shape.d - 16, shape.d + 1)
    for tail in range(33):
        n, d, k = (2048 if shape.n > 2000 else 256) + 3 * tail, widths[tail % len(widths)], 1 + 2 * tail
        X = shape._replace(n=n, d=d).rows("plain")
        fit_checking_each_step(engine, shape.layout(X), X[: k + tail // 8 % 2], steps=3)
    assert engine.took(*shape.paths)


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 1, 1), (1, 9, 1), (2, 5, 2), (63, 1, 62), (5, 3001, 2), (300, 2, 257), (700, 6, 600)],
)
def test_lopsided_shapes(n, d, k):
    X = blobs(n, d, 3, spread=1)
    reference.check_model(KMeans(k, random_state=0).fit(X), X)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("d", "distinct"), [(1, 40), (3, 5000), (9, 700), (50, 400)])
def test_merged_repeats(engine, d, distinct, weighted):
    rng = np.random.default_rng(0)
    points = blobs(distinct, d, 5, spread=1, dtype=np.float32)
    X = points[rng.integers(distinct, size=30_011)]
    weights = rng.integers(3, size=len(X)).astype(np.float64) if weighted else None
    fit_checking_each_step(engine, X, points[:9], weights, steps=4)
    assert engine.took("merged")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [3, 10, 40])
def test_bytes_on_noisy_rows_whose_means_lie_near_the_origin(engine, k, dtype):
    X = np.random.default_rng(k).standard_normal((3000, 300)).astype(dtype)
    fit_checking_each_step(engine, X, X[:k], steps=12)
    assert engine.took("bytes")


def test_gaps_between_centres(engine):
    X = blobs(25000, 17, 50, spread=0.4, dtype=np.float32)
    fit_checking_each_step(engine, X, X[::7][:100], steps=25)
    assert engine.took("centre gaps")


def test_gaps_between_many_groups_of_centres(engine):
    X = blobs(14_000, 40, 30, spread=0.5, dtype=np.float32)
    fit_checking_each_step(engine, X, X[:50], steps=10)
    assert engine.took("centre gaps")


def test_bytes32_give_way_to_floats(engine):
    X = awkward("dominant column", 1500, 64, np.float32)
    fit_checking_each_step(engine, X, X[:64])
    assert engine.took("bytes", "bytes given up", "floats in place")


@pytest.mark.parametrize("d", [64, 65, 128, 200, 1030])
@pytest.mark.parametrize("share", [1.0, 0.5, 0.2, 0.08, 0.03])
def test_bytes32_at_their_greatest_sums(engine, d, share):
    # Rows that equal plus or minus a centre, in equal steps, meet the Cauchy-Schwarz bound of each run.
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], (40, d))
    signs[:10] = 1
    points = np.unique(signs * np.repeat(rng.random((40, d // 2 + 1)) < share, 2, axis=1)[:, :d], axis=0)
    points = np.r_[points, -points, 1.5 * points, -1.5 * points].astype(np.float32)
    X = np.tile(points, (600 // len(points) + 1, 1))
    X += 1e-3 * rng.standard_normal(X.shape, np.float32)
    fit_checking_each_step(engine, X, points, steps=2)
    assert engine.took("bytes")
