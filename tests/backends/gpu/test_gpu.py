"""Fits on a GPU, against the CPU engine and brute force. With no GPU they run in Triton's interpreter."""

import re
from pathlib import Path

import numpy as np
import pytest
import reference
from click.testing import CliRunner
from matplotlib.figure import Figure
from pretend_gpu import cuda, gpu, only_pretend, torch  # noqa: F401
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kentroid import KMeans, plot, silhouette_samples
from kentroid.__main__ import command
from kentroid.backends.gpu import rows

# ruff: noqa: F811

X = reference.blobs(200, 12, 5, spread=0.8, dtype=np.float32)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)) * 0.7


def host(values):
    return values.cpu().numpy() if isinstance(values, torch.Tensor) else values


def same_fit(ours, theirs, rtol=1e-6):
    np.testing.assert_array_equal(host(ours.labels_), theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=rtol, atol=rtol / 10)
    np.testing.assert_array_equal(ours.cluster_sizes_, theirs.cluster_sizes_)
    assert ours.cluster_centers_.dtype == theirs.cluster_centers_.dtype
    if ours.metric != "cosine":  # there, the CPU also counts the moves of zero rows
        assert [step.moved for step in ours.history_] == [step.moved for step in theirs.history_]
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=rtol)


@pytest.mark.parametrize(
    ("dtype", "metric", "weights"),
    [
        ("float32", "euclidean", WEIGHTS),
        ("float16", "euclidean", None),
        ("bfloat16", "cosine", None),
        ("float32", "cosine", WEIGHTS),
        ("int16", "euclidean", None),
    ],
)
def test_a_tensor_gets_the_cpus_result(dtype, metric, weights):
    tensor = cuda(4 * X * (np.arange(len(X)) != 150)[:, None]).to(getattr(torch, dtype))
    array = host(tensor.float() if tensor.is_floating_point() else tensor)
    options = {"init": array[:5], "max_iter": 3, "metric": metric}
    ours = KMeans(5, **options).fit(tensor, sample_weight=None if weights is None else cuda(weights))
    theirs = KMeans(5, **options).fit(array, sample_weight=weights)
    same_fit(ours, theirs)
    labels, distances = ours.predict(tensor), ours.transform(tensor[100:160])
    assert labels.device == distances.device == ours.labels_.device == tensor.device
    np.testing.assert_array_equal(host(labels), theirs.labels_)
    np.testing.assert_allclose(host(distances), theirs.transform(array[100:160]), rtol=1e-5)
    assert ours.score(tensor, sample_weight=weights) == pytest.approx(-theirs.inertia_, rel=1e-6)
    np.testing.assert_array_equal(ours.members_[1], theirs.members_[1])


@pytest.mark.parametrize("tol", [0, 0.02])
def test_an_array_stops_at_the_cpus_step_and_gets_arrays_back(tol):
    array = X[:100, :3].astype(np.float64) + 1e6
    array.flags.writeable = False
    ours, theirs = (KMeans(3, init=array[:3], tol=tol, device=each).fit(array) for each in ("cuda", "cpu"))
    same_fit(ours, theirs, rtol=1e-9)
    assert type(ours.labels_) is type(ours.transform(array)) is np.ndarray
    reference.check_model(ours, array)


def test_labels_on_a_gpu_can_be_judged_and_drawn():
    labels = np.arange(len(X)) % 5
    values = silhouette_samples(cuda(X), cuda(labels))
    np.testing.assert_array_equal(values, silhouette_samples(X, labels))
    assert plot.clusters(cuda(X), labels=cuda(labels), ax=Figure().subplots()).collections
    assert len(plot.silhouettes(values, cuda(labels), ax=Figure().subplots()).collections) == 5


def test_a_cpu_tensor_is_an_array():
    model = KMeans(5, random_state=0).fit(torch.tensor(X, requires_grad=True))
    assert type(model.labels_) is np.ndarray
    same_fit(model, KMeans(5, random_state=0).fit(X), rtol=0)


def test_a_strided_tensor_is_read_and_left_as_it_was():
    tensor = cuda(X.T.copy()).requires_grad_()
    labels = KMeans.from_centers(tensor.T[:9, ::2]).predict(tensor.T[:, ::2])
    reference.check_labels(X[:, ::2], X[:9, ::2], host(labels))
    np.testing.assert_array_equal(host(tensor.detach()), X.T)


def test_empty_clusters_are_filled_as_on_the_cpu():
    array, weights = np.r_[X[:60], X[:60]], np.r_[WEIGHTS[:60], WEIGHTS[:60]]
    options = {"init": np.r_[X[:2], np.full((2, 12), 1e20)], "max_iter": 2}
    same_fit(*(KMeans(4, device=each, **options).fit(array, None, weights) for each in ("cuda", "cpu")))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_fewer_distinct_rows_than_clusters(metric):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = KMeans(4, metric=metric, device="cuda", random_state=0).fit(X[np.arange(30) % 3 // 2])
    assert model.cluster_sizes_.tolist() == [20, 10, 0, 0]
    assert model.inertia_ < 1e-12 and model.n_iter_ < 4


def test_ties_go_to_the_heavier_cluster():
    array, weights = np.array([[0.0], [2], [1]]), np.array([1.0, 2, 0])
    for seed in (0, 3):  # either row is the first seed
        model = KMeans(2, device="cuda", refine=False, random_state=seed).fit(array, sample_weight=weights)
        assert model.labels_.tolist() == [1, 0, 0]


def test_refinement_finds_the_cluster_that_lloyd_missed():
    array = reference.blobs(400, 3, 3, spread=0.01)
    start = np.r_[array[[0, 3]], [(array[1] + array[2]) / 2]]
    model = KMeans(3, init=start, refine=0.01, device="cuda", random_state=0).fit(array)
    assert "breathe" in {step.phase for step in model.history_}
    assert model.inertia_ == pytest.approx(
        reference.sse(array, reference.means(array, np.arange(400) % 3, 3))
    )
    assert model.history_[0].sse > 10 * model.inertia_


def test_refinement_finds_a_far_row():
    array = np.r_[reference.blobs(300, 6, 2, spread=0.2), np.full((1, 6), 3)]
    start = array[[0, 2, 1]]
    model = KMeans(3, init=start, max_iter=3, refine=0.01, device="cuda", random_state=0).fit(array)
    assert sorted(model.cluster_sizes_) == [1, 150, 150]


@pytest.mark.parametrize("init", ["k-means++", "k-means||", "random", "density", "subsample", "hierarchical"])
def test_each_seeding(init):
    array = reference.blobs(64, 4, 4, spread=0.001, dtype=np.float32)
    weights = 1.0 * (np.arange(64) % 4 != 3)
    model = KMeans(3, init=init, n_init=1, max_iter=1, device="cuda", random_state=0).fit(
        array, None, weights
    )
    reference.check_labels(array, model.cluster_centers_, model.labels_, model.inertia_, weights)
    blobs = sorted(reference.nearest(model.initial_centers_, array[:4]))
    assert blobs == [0, 1, 2] or init == "random" and 3 not in blobs


def test_streamed_rows_give_the_same_bits_as_rows_that_stay(monkeypatch, resize, trace):
    array = reference.blobs(600, 3, 4, spread=0.5, dtype=np.float32)
    resize(gpu_block_values=512 * 16, gpu_mask_bytes=1)
    monkeypatch.setattr(torch.cuda, "memory_reserved", torch.cuda.memory_allocated)

    def fit(free):
        trace.counts.clear()
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 80 << 30))
        model = KMeans(3, max_iter=1, device="cuda", random_state=0).fit(array, sample_weight=np.arange(600))
        return model, trace.counts["blocks uploaded"]

    (held, once), (streamed, often) = fit(1 << 30), fit(600 * rows.STATE_BYTES)
    assert once == 2 and often > 8
    same_fit(streamed, held, rtol=0)
    reference.check_labels(array, held.cluster_centers_, held.labels_, held.inertia_, np.arange(600))
    with pytest.raises(ValueError, match="600 rows need .* even when they stream"):
        fit(1000)


@only_pretend
def test_the_rows_stay_on_their_gpu_and_a_step_waits_only_for_its_tally(gpu):
    tensor, seen = torch.tensor(np.tile(X, (2, 1)), device="cuda:1"), []
    gpu.calls.clear()
    model = KMeans(5, max_iter=3, tol=0, random_state=0, callback=lambda _: seen.append(gpu.calls.copy()))
    assert model.fit(tensor).labels_.device == tensor.device
    step = seen[2] - seen[1]
    assert (step["wait"], step["bytes up"], step["bytes down"]) == (2, 0, 5 * 12 * 4 + 16 * 8)
    assert gpu.calls["bytes down"] < tensor.nbytes / 4
    assert not any("index_add" in name or "scatter" in name for name in gpu.calls)


def test_the_command(tmp_path):
    np.save(tmp_path / "rows.npy", reference.blobs(40, 3, 2))
    arguments = ["fit", str(tmp_path / "rows.npy"), "-k", "2", "--out", str(tmp_path / "out"), "--device"]
    refused = CliRunner().invoke(command, [*arguments, "cuda:99"])
    assert refused.exit_code and "the last GPU here" in refused.output
    assert CliRunner().invoke(command, [*arguments, "cuda"]).exit_code == 0
    labels = np.load(tmp_path / "out" / "labels.npy")
    assert (labels[2:] == labels[:-2]).all() and labels[0] != labels[1]


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: X, {"device": "tpu"}, "must be 'cpu', 'cuda' or 'cuda:N'"),
        (lambda: X, {"metric": "manhattan"}, "'euclidean' or 'cosine'"),
        (lambda: X, {"trim": 0.1}, "CPU only"),
        (lambda: X, {"n_local_trials": 5000}, "at most 2048"),
        (lambda: X * np.float64(1e200), {}, "Rescale"),
        (lambda: X * 0, {"metric": "cosine"}, "no direction"),
        (lambda: sparse.csr_array(X), {}, "only dense rows"),
        (lambda: cuda(X[0]), {}, r"not the shape \(12,\)"),
        (lambda: cuda(X * 1j), {}, "real numbers"),
        (lambda: cuda(X[:1]), {}, "more clusters than rows"),
        (lambda: cuda(np.where(X[7, 3] == X, np.nan, X)), {}, "NaN at row 7, column 3"),
        (lambda: cuda(np.where(X[9, 0] == X, 1e6, X)).half(), {}, "infinity at row 9, column 0"),
    ],
)
def test_refusals(make, options, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2, **{"device": "cuda"} | options).fit(make())


def test_without_a_gpu_nothing_runs_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="finds no NVIDIA GPU"):
        KMeans(2, device="cuda").fit(X)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(ValueError, match="built without CUDA"):
        KMeans.from_centers(X[:2], device="cuda").predict(X)


@only_pretend
def test_the_pretend_gpu_refuses_what_a_real_one_would():
    from kentroid.backends.gpu.exact import Points, own_distances

    points, centers = Points(cuda(X)), cuda(X[:2], torch.float64)
    with pytest.raises(RuntimeError, match="arguments on"):
        points.values + torch.tensor(X)
    with pytest.raises(TypeError):
        np.asarray(points.values)
    with pytest.raises(AssertionError, match="another device"):
        own_distances(points, centers, torch.zeros(200, dtype=torch.int32))
    with pytest.raises(Exception, match="out of bounds"):
        own_distances(points, centers, cuda(np.full(200, 10**7)))


def test_the_benchmark_runs(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    from benchmarks.gpu import main

    assert main(["60x4x2", "--steps", "1", "--repeats", "1", "--peak", "989"]) == 0
    printed = capsys.readouterr().out
    costs = dict(re.findall(r"(\S+) +[\d,.]+ ms +SSE (\S+)", printed))
    assert float(costs["kentroid"]) == pytest.approx(float(costs["loop"]), rel=1e-3)
    assert "k-means++" in costs and "CPU engine's: 0" in printed
