"""The GPU's kernels one by one: their bounds, their sums, k-means++, and their compiled form."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import reference
from pretend_gpu import HAS_GPU, cuda, gpu, torch, truncating_dot  # noqa: F401
from scipy import stats

from kentroid import KMeans
from kentroid.backends.gpu import codes, exact, pool, search, sums
from kentroid.backends.gpu.codes import Quantizer, encode
from kentroid.backends.gpu.device import download, find_device
from kentroid.backends.gpu.exact import Points
from kentroid.backends.gpu.potential import DevicePotential
from kentroid.backends.gpu.rows import DeviceRows
from kentroid.backends.gpu.search import NearestCenterSearch


def as_given(width):
    return Quantizer(cuda(np.zeros(width)), cuda(np.ones(1)))


def check_search(X, centers, quantizer=None):
    """Both ways of searching, the second from distances that the nearest centre barely improves."""
    points, quantizer = Points(cuda(X)), quantizer or DeviceRows(X, find_device("cuda"), False, 0).quantizer
    found, copies = NearestCenterSearch(cuda(centers, torch.float64), quantizer), encode(points, quantizer)
    least = reference.squared_distances(X, centers).min(axis=1)
    labels, nearest = cuda(np.zeros(len(X), np.int32)), cuda(least * (1 + 1e-9))
    found.label(points, copies, labels)
    reference.check_labels(X, centers, download(labels))
    found.lower_distances(points, copies, nearest)
    np.testing.assert_allclose(download(nearest), least, rtol=1e-12)
    return download(labels)


def between(centers, count, rng, noise=0.0):
    """Rows that are all but as near to centre 2i as to centre 2i + 1."""
    pairs = centers.reshape(-1, 2, centers.shape[1])[rng.integers(len(centers) // 2, size=count)]
    axes, offsets = pairs[:, 1] - pairs[:, 0], noise * rng.normal(size=(count, centers.shape[1]))
    along = (offsets * axes).sum(axis=1) / (axes * axes).sum(axis=1)
    shares = rng.choice([-1, 1], count) * 10 ** rng.uniform(-6, -2, count) - along
    return pairs.mean(axis=1) + offsets + shares[:, None] * axes


@pytest.mark.parametrize("hazard", reference.HAZARDS)
def test_awkward_rows(hazard):
    X = reference.awkward(hazard, 100, 5, np.float32)
    centers = np.r_[X[:4], X[:2], X[4:6] / 2 + X[6:8] / 2]
    labels = check_search(X, centers)
    assert not np.isin(labels, [4, 5]).any(), "a tie goes to the lowest number"


@pytest.mark.parametrize(
    ("width", "apart", "noise"), [(1, 0.01, 0), (2, 0.02, 0.01), (2, 1, 30), (3, 0.3, 0.1), (40, 1, 3)]
)
def test_rows_on_the_border_of_two_clusters(width, apart, noise):
    rng = np.random.default_rng(width)
    centers = np.repeat(rng.normal(size=(6, width)), 2, axis=0) + apart * rng.normal(size=(12, width))
    check_search(between(centers, 256, rng, noise), centers)


@pytest.mark.parametrize("exactly", ["rows", "centers"])
def test_each_rounding_is_allowed_for_on_its_own(exactly):
    rng = np.random.default_rng(0)
    centers = 1000 * rng.normal(size=(8, 2))
    centers = centers.astype(np.float16).astype(np.float64) if exactly == "centers" else centers
    X = between(centers, 512, rng, 300)
    check_search(X.astype(np.float16) if exactly == "rows" else X, centers, as_given(2))


def test_truncated_sums_are_allowed_for(monkeypatch):
    if not HAS_GPU:
        monkeypatch.setattr("triton.runtime.interpreter.interpreter_builder.create_dot", truncating_dot)
    # float16 holds these exactly, and each product of the small columns loses nearly a last bit.
    rng = np.random.default_rng(0)
    X, centers = np.ones((8, 768)), np.zeros((2, 768))
    X[:, 0], centers[:, 0], centers[0, 1:] = 4096, 4096, 1.75
    X[:, 1:] += rng.integers(0, 8, (8, 767)) / 64
    assert (check_search(X, centers, as_given(768)) == 0).all()


@pytest.mark.parametrize(("width", "k"), [(3, 600), (130, 3), (300, 260)])
def test_many_tiles(width, k):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(k + k % 2, width))
    X = np.r_[between(centers, 12, rng), centers[-4:]]
    check_search(X, rng.permutation(centers))


@pytest.mark.parametrize("tight", [False, True], ids=["noise with a few long centres", "tight clusters"])
def test_few_rows_need_a_second_look(tight):
    rng = np.random.default_rng(0)
    X = reference.blobs(256, 128, 4, spread=0.2) if tight else rng.normal(size=(256, 128))
    centers = X[:40] if tight else np.r_[0.1 * rng.normal(size=(38, 128)), X[:2]]
    quantizer = DeviceRows(X, find_device("cuda"), False, 0).quantizer
    ambiguous = NearestCenterSearch(cuda(centers), quantizer).screen(
        encode(Points(cuda(X)), quantizer), cuda(np.zeros(256, "i4"))
    )
    assert int(ambiguous.total) < 0.2 * len(X)


def test_sums_of_uneven_clusters_across_pieces(resize):
    resize(gpu_sum_rows=4)
    rng = np.random.default_rng(0)
    X, weights, centers = rng.normal(size=(46, 130)) + 1e9, rng.random(46), rng.normal(size=(5, 130)) + 1e9
    labels = rng.permutation(np.repeat(np.array([1, 2, 4], np.int32), [1, 41, 4]))
    totals = sums.ClusterSums(cuda(centers), cuda(X.min(axis=0)), cuda(X.max(axis=0)))
    totals.add(Points(cuda(X)), cuda(labels), cuda(weights))
    costs = reference.squared_distances(X, centers)[np.arange(46), labels] * weights
    np.testing.assert_allclose(download(totals.weights), np.bincount(labels, weights), rtol=1e-13)
    np.testing.assert_allclose(download(totals.costs), np.bincount(labels, costs), rtol=1e-13)
    expected = reference.means(X - 1e9, labels // 2, 3, weights)
    np.testing.assert_allclose(download(totals.means)[[1, 2, 4]] - 1e9, expected, atol=2e-7)


def test_draws_and_savings_follow_the_exact_distances():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(100, 6)), rng.integers(0, 3, 100) * 1.0
    rows = DeviceRows(X, find_device("cuda"), False, 0)
    potential = DevicePotential(rows, cuda(weights), rng, 3)
    seeds = np.r_[potential.first, potential.add_seeds(5)]
    nearest = reference.squared_distances(X, X[seeds]).min(axis=1)
    assert len(set(seeds)) == 6 and weights[seeds].all()
    np.testing.assert_allclose(potential.costs_of(np.arange(100)), nearest, rtol=1e-13)
    counts, masses = np.bincount(potential.draw(50_000), minlength=100), nearest * weights
    assert not counts[masses == 0].any()
    assert stats.chisquare(counts[masses > 0], 50_000 * masses[masses > 0] / masses.sum()).pvalue > 1e-4
    expected = np.maximum(nearest - reference.squared_distances(X, X), 0) @ weights
    measured = download(potential.savings(cuda(X)) / rows.quantizer.scale**2)
    np.testing.assert_allclose(measured, expected, rtol=2e-3, atol=0.02)


@pytest.mark.parametrize(("trials", "wanted"), [(1, 4), (3, 100)])
def test_a_pool_is_taken_in_turn(trials, wanted):
    rng = np.random.default_rng(1)
    points, costs, gains = rng.normal(size=(40, 2)), rng.uniform(0.5, 2, 40), rng.random(40)
    thresholds, apart = costs * rng.random(40), reference.squared_distances(points, points)
    now, seeds, held = costs, [], []
    for at in range(40):
        held += [at] * bool(now[at] > thresholds[at])
        if len(held) == trials:
            seeds.append(max(held, key=(gains * (now / costs) ** 2).__getitem__))
            now, held = np.minimum(now, apart[seeds[-1]]), []
    outcomes = download(pool.choose(*map(cuda, (costs, thresholds, gains, apart)), trials, wanted))
    assert np.flatnonzero(outcomes == pool.SEED).tolist() == seeds[:wanted]
    assert trials == 1 or held and np.flatnonzero(outcomes == pool.PENDING).tolist() == held


def test_every_kernel_compiles_for_ampere_and_hopper(monkeypatch, tmp_path, start_python, output_of):
    launches, modules = {}, (codes, exact, pool, search, sums)

    def record(kernel, grid, *arguments, **options):
        types = [str(a.dtype).removeprefix("torch.") if isinstance(a, torch.Tensor) else a for a in arguments]
        name, deep = kernel.fn.__name__, kernel is search._screen and options["DEPTH"]
        launches.setdefault((name, deep), (kernel.fn.__module__, name, types, options))
        kernel.run(*arguments, grid=grid, warmup=False, **options)

    monkeypatch.setattr(
        "triton.runtime.jit.KernelInterface.__getitem__", lambda kernel, grid: partial(record, kernel, grid)
    )
    X = cuda(reference.blobs(4, 768, 2), torch.bfloat16)
    exact.all_distances(Points(X[:, :3].contiguous()), X[:, :3].double())
    rows = DeviceRows(X, X.device, True, 2)
    DevicePotential(rows, cuda(np.ones(4)), np.random.default_rng(0), 2).savings(rows.take(np.arange(2)))
    pool.choose(*[cuda(np.ones(1))] * 4, 1, 1)
    KMeans(1, init=X[:1, :128], max_iter=1).fit(X[:, :128].float())
    KMeans.from_centers(X[:2]).predict(X)
    kernels = {name for module in modules for name in vars(module) if f"launch({name}," in source_of(module)}
    assert {name for name, _ in launches} == kernels
    (path := tmp_path / "launches.json").write_text(json.dumps(list(launches.values())))
    script = str(Path(__file__).parents[2] / "compile_gpu.py")
    # The least shared memory of any card that runs each one's code.
    cards = ("80", 99 << 10, "mma.sync"), ("90", 227 << 10, "wgmma.mma_async")
    runs = [start_python(script, path, card, TRITON_INTERPRET="0") for card, _, _ in cards]
    for (card, shared, product), run in zip(cards, runs, strict=True):
        compiled = [json.loads(line) for line in output_of(run).splitlines()]
        assert len(compiled) == len(launches)
        for kernel in compiled:
            what, instructions = (card, kernel["name"], kernel["options"]), kernel["instructions"]
            assert kernel["shared"] <= shared and not kernel["spilled"], what
            products = [each for each in instructions if each.startswith(product)]
            assert bool(products) == ("COLUMNS" in kernel["options"]), what
            assert all(".f32.f16.f16" in each for each in products), what
            assert not any(each.startswith(("atom", "red.")) and ".f" in each for each in instructions), what
            # Flushing a key to zero would lose its column.
            assert not any(each.startswith(("min", "setp")) and "ftz" in each for each in instructions), what


def source_of(module):
    return "".join(Path(module.__file__).read_text().split())
