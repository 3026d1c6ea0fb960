"""A few rows far from the rest get their centre, also from whatever works on a sample or a summary."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import reference
from click.testing import CliRunner
from scipy import sparse

import kentroid
from kentroid import KMeans, MiniBatchKMeans, choose_k
from kentroid.__main__ import command
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import BUILT_IN
from kentroid.engine.seeding.summary import summarize
from kentroid.engine.source import Goal
from kentroid.kernels.jit.team import Team

BLOBS = np.array([[0, 0, 0, 0], [10, 10, 0, 0], [0, -10, -10, -10]])
FAR = 40 * np.array([[1, 1, 1, 1], [-1, 1, -1, 1], [1, -1, -1, 1]])
SEEDS = range(5)


def with_far_groups(rows=100_000, size=20, groups=1, spread=1.0):
    """The rows, and each one's true cluster."""
    rng, far = np.random.default_rng(0), np.repeat(3 + np.arange(groups), size)
    truth = rng.permutation(np.r_[rng.integers(3, size=rows - len(far)), far])
    noise = rng.normal(size=(rows, 4)) * np.where(truth < 3, 1, spread)[:, None]
    return np.r_[BLOBS, FAR][truth] + noise, truth


def assert_found(centers, X, truth, weights=None):
    best = reference.means(X, truth, truth.max() + 1, weights)
    weights = 1.0 if weights is None else weights
    assert reference.sse(X, centers, weights) < 1.01 * reference.sse(X, best, weights)


FITS = {
    "default": lambda X, k, seed: KMeans(k, random_state=seed).fit(X).cluster_centers_,
    "mini-batch": lambda X, k, seed: MiniBatchKMeans(k, random_state=seed).fit(X).cluster_centers_,
    "no labels": lambda X, k, seed: (
        MiniBatchKMeans(k, compute_labels=False, random_state=seed).fit(X).cluster_centers_
    ),
    "subsample": lambda X, k, seed: kentroid.subsample_centers(X, k, random_state=seed),
    "hierarchical": lambda X, k, seed: kentroid.hierarchical_centers(X, k, random_state=seed),
}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("groups", [1, 3])
def test_twenty_rows_in_100000_get_a_centre(fit, groups):
    X, truth = with_far_groups(groups=groups)
    for seed in SEEDS:
        assert_found(FITS[fit](X, 3 + groups, seed), X, truth)


@pytest.mark.parametrize("fit", ["default", "mini-batch"])
def test_wide_sparse_rows(fit):
    X, truth = with_far_groups(20_000, 4)
    scattered = sparse.csr_array((np.ones(len(X)), np.arange(len(X)) % 700, np.arange(len(X) + 1)))
    X = sparse.hstack([sparse.csr_array(X), 0.1 * scattered], format="csr")
    assert_found(FITS[fit](X, 4, 1), X, truth)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_a_group_that_is_rare_by_weight(estimator):
    X, truth = with_far_groups(20_000, 400)
    weights = np.where(truth == 3, 0.01, 1)
    for seed in SEEDS:
        centers = estimator(4, random_state=seed).fit(X, sample_weight=weights).cluster_centers_
        assert_found(centers, X, truth, weights)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_streamed_rows(estimator, tmp_path):
    X, truth = with_far_groups()
    np.save(tmp_path / "rows.npy", X)
    with kentroid.open(tmp_path / "rows.npy") as rows:
        for seed in SEEDS:
            assert_found(estimator(4, random_state=seed).fit(rows).cluster_centers_, X, truth)


def test_trimmed_rows_get_no_centre():
    X, _ = with_far_groups(20_000, 20)
    assert np.abs(KMeans(4, trim=0.002, random_state=0).fit(X).cluster_centers_).max() < 20


def test_mini_batch_moves_no_centre_when_told_not_to():
    model = MiniBatchKMeans(4, init="random", reassignment_ratio=0, random_state=0).fit(with_far_groups()[0])
    assert np.abs(model.cluster_centers_).max() < 20


def test_a_tight_thousandth_of_a_million_rows(tmp_path):
    X, truth = with_far_groups(1_000_000, 1000, spread=0.2)
    X[truth == 3] -= 25
    np.save(tmp_path / "rows.npy", X)
    for seed in range(3):
        assert_found(FITS["mini-batch"](X, 4, seed), X, truth)
        choice = choose_k(X, random_state=seed)
        assert (choice.k, choice.evidence, choice.rows_used) == (4, "strong", 10_000)
        assert choice.scores["sse"][3] == pytest.approx(reference.sse(X, choice.centers), rel=0.03)
    with kentroid.open(tmp_path / "rows.npy") as rows:
        model = KMeans("auto", random_state=0).fit(rows)
    assert model.cluster_sizes_[3] == 1000 and model.k_choice_.rows == len(X)


def test_choose_k_counts_twenty_far_rows_but_not_scattered_ones():
    assert choose_k(with_far_groups()[0], random_state=0).k == 4
    scattered = np.random.default_rng(1).uniform(-40, 40, (300, 4))
    assert choose_k(np.r_[with_far_groups(groups=0)[0], scattered], random_state=0).k == 3


@pytest.mark.parametrize("weighted", [False, True])
def test_a_summary_stands_for_all_rows(weighted):
    X, truth = with_far_groups()
    weights = np.random.default_rng(1).integers(3, size=len(X)) / 2 if weighted else np.ones(len(X))
    with Team(1) as team:
        problem, _ = MemorySource(X).prepare(weights if weighted else None, Goal(BUILT_IN["euclidean"]), team)
        summaries = [summarize(problem, 2000, np.random.default_rng(seed)).dataset for seed in range(20)]
    centers = np.r_[BLOBS, FAR[:1]]
    totals = [np.bincount(reference.nearest(s.given.rows, centers), s.weights, 4) for s in summaries]
    assert min(total[3] for total in totals) > 0
    np.testing.assert_allclose(np.mean(totals, axis=0), np.bincount(truth, weights), rtol=0.1)
    costs = [reference.sse(s.given.rows, BLOBS, s.weights) for s in summaries]
    assert np.mean(costs) == pytest.approx(reference.sse(X, BLOBS, weights), rel=0.02)


@pytest.mark.parametrize("arguments", [["choose-k"], ["fit", "--out", "out"]])
def test_commands_count_a_far_group_in_a_file_too_large_to_load(
    arguments, tmp_path, monkeypatch, resize, trace
):
    resize(batch_bytes=10_000_000)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1_040_000_000))
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", with_far_groups(300_000, 40)[0])
    result = CliRunner().invoke(command, [*arguments, "rows.npy", "--json"])
    assert json.loads(result.stdout)["k"] == 4 and "assigning" in trace.passes


@pytest.mark.parametrize("init", ["density", BLOBS.astype(float)])
def test_mini_batch_leaves_outliers_to_a_start_that_was_chosen_for_that(init):
    X, _ = with_far_groups(40_000, groups=0)
    X[:10] = np.random.default_rng(1).normal(0, 3000, (10, 4))
    assert MiniBatchKMeans(3, init=init, random_state=0).fit(X).cluster_sizes_.min() > 10_000


def test_mini_batch_keeps_a_given_centre_of_a_rare_group():
    X, truth = with_far_groups(1_000_000)
    for seed in range(3):
        model = MiniBatchKMeans(4, init=np.r_[BLOBS, FAR[:1]], max_no_improvement=50, random_state=seed).fit(
            X
        )
        np.testing.assert_array_equal(model.labels_, truth)


@pytest.mark.parametrize("k", [4, "auto"])
def test_a_tight_group_of_a_table_is_a_segment_though_its_sample_is_small(k):
    X, _ = with_far_groups(400_000, 500)
    model = kentroid.Segmenter(k, random_state=0).fit(pd.DataFrame(X, columns=list("abcd")))
    assert np.bincount(model.labels_).tolist()[3:] == [500]


def test_errors_in_one_column_of_a_large_table_are_no_segment():
    X, _ = with_far_groups(400_000, groups=0)
    X[::800] = X[::800] * [0, 1, 1, 1] / 10 + [60, 0, 0, 0]
    assert kentroid.Segmenter(random_state=0).fit(pd.DataFrame(X, columns=list("abcd"))).n_clusters_ == 3
