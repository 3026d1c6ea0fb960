"""Refinement: each phase lowers the cost, keeps labels nearest, and escapes Lloyd's local optima."""

import numpy as np
import pytest
from reference import blobs, check_model, dense, means, optimum, squared_distances, sse
from scipy import sparse

from kentroid import KMeans

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

#: For each phase, the rows, columns and clusters of a problem that reaches it.
SHAPES = {"swap": (400, 3, 12), "breathe": (6000, 3, 20), "hartigan": (1400, 400, 12)}


def phases(model):
    return {step.phase for step in model.history_}


def check_history(model):
    costs = np.array([step.sse for step in model.history_])
    assert (costs[1:] <= costs[:-1] * (1 + 1e-9)).all()
    assert costs[-1] == pytest.approx(model.inertia_, rel=1e-9)


@pytest.mark.parametrize("phase", SHAPES)
@pytest.mark.parametrize("form", ["dense", "float32", "sparse"])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_phase_improves_on_lloyd(phase, form, weighted):
    n, d, k = SHAPES[phase]
    X = blobs(n, d, 30, spread=0.3 if d < 10 else 3, dtype=np.float32 if form == "float32" else np.float64)
    X = sparse.csr_array(X * (X > 0)) if form == "sparse" else X
    weights = np.random.default_rng(1).integers(4, size=n) / 2 if weighted else None
    seen = []
    model = KMeans(k, random_state=0, callback=seen.append).fit(X, sample_weight=weights)
    check_model(model, X, weights)
    check_history(model)
    for step in seen:
        assert step.sse == pytest.approx(sse(X, step.centers, weights if weighted else 1), rel=1e-9)
    names = [step.phase for step in model.history_]
    assert model.n_iter_ == names.count("lloyd")
    first, last = names.index(phase), len(names) - 1 - names[::-1].index(phase)
    assert model.history_[last].sse < model.history_[first - 1].sse


@pytest.mark.parametrize("weighted", [False, True])
def test_tiny_problems_reach_the_optimum(weighted):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(6 if weighted else 9, 2))
        weights = np.array([1, 2, 1, 3, 1, 1]) if weighted else np.ones(9, int)
        model = KMeans(3, random_state=seed).fit(X, sample_weight=weights)
        assert model.inertia_ == pytest.approx(optimum(np.repeat(X, weights, axis=0), 3), rel=1e-9)


def least_cost_on_a_line(values, weights, k):
    """The plain quadratic recurrence, with each run's cost summed directly."""
    order = np.argsort(values)
    values, weights, n = values[order], weights[order], len(values)
    runs = np.full((n + 1, n + 1), np.inf)
    for first, end in zip(*np.triu_indices(n + 1, 1), strict=True):
        some, mass = values[first:end] - values[first], weights[first:end]
        runs[first, end] = mass @ (some - mass @ some / mass.sum()) ** 2
    least = runs[0]
    for _ in range(k - 1):
        least = (least[:, None] + runs).min(axis=0)
    return least[-1]


@pytest.mark.parametrize("seed", range(12))
def test_one_column_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    values = [rng.normal(size=90), rng.standard_cauchy(90) ** 3, rng.integers(40, size=90) + 1e9][seed % 3]
    weights, k = rng.exponential(size=90) if seed % 2 else np.ones(90), rng.integers(2, 25)
    model = KMeans(k, random_state=seed).fit(values[:, None], sample_weight=weights)
    assert model.inertia_ == pytest.approx(least_cost_on_a_line(values, weights, k), rel=1e-6)
    check_model(model, values[:, None], weights)


def test_one_long_column_comes_close_with_some_of_the_cuts(engine):
    part, copies = np.random.default_rng(0).lognormal(size=(15_000, 1)), 7
    # The least cost is convex in k, so distant copies of a column do best with equal shares of the centres.
    best = copies * KMeans(40, random_state=0).fit(part).inertia_
    assert not engine.took("some cuts")
    X, k = np.concatenate([part + 1000 * copy for copy in range(copies)]), 40 * copies
    close = KMeans(k, random_state=0).fit(X)
    assert engine.took("some cuts")
    assert best * (1 - 1e-9) <= close.inertia_ < best * 1.002
    assert close.inertia_ < 0.99 * KMeans(k, random_state=0, refine=False).fit(X).inertia_
    check_model(close, X)


def test_no_single_row_can_move_with_profit_after_swaps():
    X = np.random.default_rng(0).normal(size=(150, 3))
    labels = KMeans(10, random_state=0).fit(X).labels_
    sizes, rows = np.bincount(labels), np.arange(len(X))
    squared = squared_distances(X, means(X, labels, 10))
    joining = squared * sizes / (sizes + 1)
    joining[rows, labels] = np.inf
    leaving = squared[rows, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    assert (joining.min(axis=1) >= leaving * (1 - 1e-6)).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("n", [300, 6000])
def test_a_bad_start_is_mended(metric, n):
    X = blobs(n, 8, 10, spread=0.02)
    X[9::10] = X[8::10] + 0.2
    start = X[[0, 10, 1, 2, 3, 4, 5, 6, 7, 8]]  # two centres in one blob, and one for two neighbours
    plain, refined = (
        KMeans(10, init=start, metric=metric, refine=on, random_state=0) for on in (False, True)
    )
    assert len(set(plain.fit(X).labels_[:10])) < 10
    labels = refined.fit(X).labels_
    assert len(set(labels[:10])) == 10
    np.testing.assert_array_equal(labels, np.resize(labels[:10], n))


@pytest.mark.parametrize(("distinct", "path"), [(900, "merged"), (None, "ordered")])
def test_rearranged_rows(engine, distinct, path):
    X = blobs(distinct or 70_000, 3, 30, spread=0.2)
    X = X[np.random.default_rng(0).integers(distinct, size=40_000)] if distinct else X
    weights = np.random.default_rng(1).integers(3, size=len(X))
    model = KMeans(12, random_state=0).fit(X, sample_weight=weights)
    assert engine.took(path)
    assert model.inertia_ < model.history_[model.n_iter_ - 1].sse
    check_model(model, X, weights)
    check_history(model)


@pytest.mark.parametrize("phase", SHAPES)
@pytest.mark.parametrize(("scale", "offset"), [(1e140, 0), (1e-140, 0), (1, 1e9)])
def test_extreme_magnitudes(phase, scale, offset):
    n, d, k = SHAPES[phase]
    X = blobs(n, d, 30, spread=0.5) * scale + offset
    model = KMeans(k, random_state=0).fit(X)
    assert phase in phases(model)
    check_model(model, X)
    check_history(model)


@pytest.mark.parametrize("phase", SHAPES)
def test_same_bits_on_any_thread_count(phase):
    n, d, k = SHAPES[phase]
    X = blobs(n, d, 30, spread=0.5)
    one, three = (KMeans(k, random_state=0, n_threads=count).fit(X) for count in (1, 3))
    assert one.history_ == three.history_
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, True),
        ({"max_iter": 20}, True),
        ({"max_iter": 19}, False),
        ({"refine": False}, False),
        ({"refine": 0}, False),
        ({"init": "random"}, False),
        ({"init": "density"}, False),
        ({"init": np.eye(3)}, False),
        ({"init": "random", "refine": True}, True),
        ({"max_iter": 1, "refine": 0.5}, True),
        ({"metric": "cosine"}, True),
        ({"metric": "manhattan"}, True),
    ],
)
def test_when_refinement_runs(options, expected):
    model = KMeans(3, random_state=0, **options).fit(blobs(100, 3, 7, spread=0.5))
    assert (phases(model) != {"lloyd"}) == expected


def test_only_the_best_restart_is_refined():
    seen = []
    KMeans(12, n_init=4, random_state=0, callback=seen.append).fit(blobs(400, 3, 30, spread=0.3))
    ends = {step.restart: step.sse for step in seen if step.phase == "lloyd"}
    assert len(ends) == 4
    assert [step.restart for step in seen if step.phase == "swap"] == [min(ends, key=ends.get)]


def test_a_number_scales_the_effort():
    X = blobs(6000, 3, 30, spread=0.5)
    models = (KMeans(12, refine=effort, random_state=0).fit(X) for effort in (0.1, 3))
    little, much = (sum(step.phase == "breathe" for step in model.history_) for model in models)
    assert 0 < little < much


@pytest.mark.parametrize("phase", SHAPES)
def test_a_callback_can_stop_any_phase(phase):
    n, d, k = SHAPES[phase]
    X = blobs(n, d, 30, spread=0.5)
    model = KMeans(k, random_state=0, callback=lambda step: step.phase == phase).fit(X)
    assert model.history_[-1][:2] == (phase, 1)
    check_model(model, X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("values", "k"), [([0, 1, 5], 1), ([0, 1, 5], 3), ([0, 0, 2, 2], 3), ([0, 0, 0], 2)])
def test_problems_with_nothing_to_refine(layout, values, k):
    X = layout(np.array(values, float)[:, None])
    model = KMeans(k, refine=True, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(optimum(dense(X), k), abs=1e-12)
    check_model(model, X)


@pytest.mark.parametrize("refine", [-1, np.nan, np.inf, "yes", None])
def test_bad_efforts_are_refused(refine):
    with pytest.raises(ValueError, match="refine"):
        KMeans(2, refine=refine).fit(np.eye(3))


@pytest.mark.parametrize("seed", range(5))
def test_few_clusters_of_which_one_starts_with_two_centres_and_two_share_one(seed):
    rng = np.random.default_rng(seed)
    middles = np.array([[0, 0, 0, 0], [20, 0, 0, 0], [0, 30, 0, 0], [0, 30, 8, 0]], float)
    X = np.repeat(middles, 2000, axis=0) + rng.standard_normal((8000, 4))
    start = np.array([[-1, 0, 0, 0], [1, 0, 0, 0], [20, 0, 0, 0], [0, 30, 4, 0]], float)
    assert KMeans(4, init=start, refine=True, random_state=seed).fit(X).cluster_sizes_.min() > 1990
