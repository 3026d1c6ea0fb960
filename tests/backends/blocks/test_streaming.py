"""A streamed file gives what the same rows give in memory."""

import gc
import os
import pickle
import tracemalloc
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.exceptions import ConvergenceWarning

import kentroid
from kentroid import KMeans
from kentroid.backends.blocks import checkpoint, passes
from kentroid.backends.blocks.budget import PROGRAM_BYTES
from kentroid.engine.progress import steps_left
from kentroid.engine.seeding import SEEDINGS
from kentroid.engine.source import Goal
from kentroid.kernels.jit.team import Team
from kentroid.storage.npy import NpyFile, NpyWriter
from kentroid.support.errors import InputError

X = blobs(3000, 6, 8, spread=0.6)
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(X)) * 0.3


@pytest.fixture(autouse=True)
def small_blocks(resize):
    resize(block_rows=437, summary_rows=0, summary_rows_per_center=100)


@pytest.fixture
def streamed(tmp_path):
    def save_and_open(rows, **options):
        np.save(path := tmp_path / f"{len(list(tmp_path.glob('*.npy')))}.npy", rows)
        return kentroid.open(path, **options)

    return save_and_open


def assert_same_fit(ours, theirs, rtol=1e-11):
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.cluster_sizes_, theirs.cluster_sizes_)
    assert ours.cluster_centers_.dtype == theirs.cluster_centers_.dtype
    scale = np.abs(theirs.cluster_centers_).max()
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=0, atol=rtol * scale)
    assert_allclose(ours.cluster_costs_, theirs.cluster_costs_, rtol=1e-6)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-6)
    assert ours.n_iter_ == theirs.n_iter_


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("weights", "tol"), [(None, 0), (WEIGHTS, 1e-3)])
def test_same_start_gives_the_same_fit(streamed, dtype, metric, weights, tol):
    rows = X.astype(dtype)
    rows[100:900:7] = 0
    ours, theirs = (
        KMeans(12, init=X[:12], tol=tol, metric=metric).fit(each, sample_weight=weights)
        for each in (streamed(rows), rows)
    )
    assert_same_fit(ours, theirs, 100 * np.finfo(dtype).eps)
    if metric == "euclidean":  # under cosine, rounding decides where a row of zeros is until the end
        assert [step.moved for step in ours.history_] == [step.moved for step in theirs.history_]


@pytest.mark.parametrize(
    "rows", [X * 1e-200, X + 1e7, X.round(), X[:, :2].copy()], ids=["tiny", "far", "ties", "narrow"]
)
def test_awkward_rows(streamed, rows):
    start = np.unique(rows[:40], axis=0)[:9]
    assert_same_fit(*(KMeans(9, init=start, tol=0).fit(each) for each in (streamed(rows), rows)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(12))
def test_empty_clusters_are_filled_as_in_memory(streamed, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(3, 20), 5))
    rows, weights = rows[rng.integers(len(rows), size=1000)], rng.integers(0, 3, 1000) if seed % 2 else None
    start = rng.normal(size=(8, 5)) * rng.choice([1, 50], (8, 1))
    ours, theirs = (KMeans(8, init=start).fit(each, sample_weight=weights) for each in (streamed(rows), rows))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)


def first_rows(rows, k, random_state):
    return rows[:k]


@pytest.mark.parametrize("init", [*SEEDINGS, first_rows])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_every_seeding(streamed, init, weights):
    model = KMeans(8, init=init, n_init=2, random_state=0).fit(streamed(X), sample_weight=weights)
    reference.check_model(model, X, weights)
    assert model.cluster_sizes_.all()


def test_default_fit_finds_small_far_clusters_in_few_passes(streamed, trace):
    rows = np.vstack([blobs(12_000, 6, 20), 30 + 10 * blobs(12, 6, 4, spread=1e-3)])
    model = KMeans(24, random_state=0).fit(streamed(rows))
    assert model.inertia_ <= 1.01 * KMeans(24, random_state=0).fit(rows).inertia_
    assert (np.diff(model.cluster_sizes_) <= 0).all()
    assert len(rows) < trace.counts["rows read"] < 16 * len(rows)


def test_fewer_distinct_rows_than_clusters(streamed):
    with pytest.warns(ConvergenceWarning, match=r"\(3\)"):
        assert KMeans(5, random_state=0).fit(streamed(X[np.arange(2000) % 3])).inertia_ == 0


def test_weighted_sample_is_unbiased(streamed):
    weights, rng = np.random.default_rng(0).pareto(1.5, len(X)), np.random.default_rng(0)
    with Team(1) as team:
        problem, _ = streamed(X).prepare(weights, Goal(passes.EUCLIDEAN, 2), team)
        totals = [problem.draw(200, rng)[1].sum() for _ in range(30)]
    scaled = weights / 2 ** np.floor(np.log2(weights.max()))
    assert np.mean(totals) == pytest.approx(scaled.sum(), rel=0.03)


def test_threads_and_spilling_change_no_bit(streamed, resize, tmp_path):
    resize(batch_bytes=50_000)
    rows = blobs(15_000, 6, 8, spread=0.6)
    first = KMeans(8, random_state=0, n_threads=1).fit(streamed(rows))
    (scratch := tmp_path / "scratch").mkdir()
    tight = streamed(rows, scratch=scratch, memory=PROGRAM_BYTES + 600_000)
    second = KMeans(8, random_state=0, n_threads=3).fit(tight)
    assert tight.budget.streaming_threads(3) == 3 and isinstance(first.labels_, np.ndarray)
    assert_same_fit(second, first, 0)
    assert isinstance(second.labels_, NpyFile)
    assert_array_equal(second.members_[3], np.flatnonzero(first.labels_ == 3))
    assert_array_equal(second.labels_ == 3, first.labels_ == 3)
    copy = pickle.loads(pickle.dumps(second))
    del second
    gc.collect()
    assert not list(scratch.iterdir())
    assert_array_equal(copy.labels_, first.labels_)


def test_memory_does_not_grow_with_the_rows(streamed, resize, no_room):
    resize(block_rows=2000)
    rows, model = streamed(blobs(200_000, 6, 8), memory=no_room), KMeans(8, random_state=0)
    model.fit(streamed(X))
    tracemalloc.start()
    model.fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(rows)  # not even the labels


def test_using_a_model(streamed):
    model, rows = KMeans(8, random_state=0).fit(X), streamed(X)
    assert_array_equal(model.predict(rows), model.labels_)
    assert_allclose(model.transform(rows), model.transform(X))
    assert_allclose(model.anomaly_score(rows), model.anomaly_score(X))
    assert model.score(rows, sample_weight=WEIGHTS) == pytest.approx(model.score(X, sample_weight=WEIGHTS))
    assert model.score(rows, sample_weight=2) == pytest.approx(2 * model.score(X))
    with pytest.raises(ValueError, match="5 features"):
        model.predict(streamed(X[:, :5]))


def test_choosing_k(streamed):
    assert KMeans("auto", random_state=0).fit(streamed(blobs(600, 6, 4))).n_clusters_ == 4


@pytest.mark.parametrize("kind", [">f8", ">f4", "<f2", "i2", "?"])
@pytest.mark.parametrize("order", "CF")
def test_any_layout_of_npy(streamed, kind, order):
    array = np.asarray((3 * X).round(), kind, order)
    rows, some = streamed(array), [2999, 5, 5, -1, 1500]
    assert_array_equal(np.concatenate([batch for _, batch in rows.batches()]), array)
    assert_array_equal(rows.take(some), array[some])
    assert_array_equal(rows.file[::-70], array[::-70])
    assert (
        rows.dtype
        == KMeans(1).fit(array).cluster_centers_.dtype
        == np.dtype(kind if "f4" in kind else float).name
    )


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "folder"])
def test_tables(tmp_path, name):
    frame, path = pd.DataFrame(X.round(5), columns=list("abcdef")).assign(tag="x"), tmp_path / name
    if name == "folder":
        path.mkdir()
        frame[:1000].to_parquet(path / "0.parquet", index=False)
        frame[1000:].to_parquet(path / "1.parquet", index=False)
    else:
        (frame.to_csv if name == "rows.csv" else frame.to_parquet)(path, index=False)
    (scratch := tmp_path / "scratch").mkdir()
    with pytest.raises(InputError, match="not numbers: tag"):
        kentroid.open(path, scratch=scratch)
    with kentroid.open(path, columns=list("fab"), scratch=scratch) as rows:
        model = KMeans(5, init=X[:5, :3]).fit(rows)
    assert not list(scratch.iterdir())
    assert_same_fit(model, KMeans(5, init=X[:5, :3]).fit(frame[list("fab")]))
    assert list(model.feature_names_in_) == list("fab")
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(kentroid.open(path, columns=list("abf")))


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_row_numbers_that_pandas_saves_are_no_column(tmp_path, name):
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcdef"))[X[:, 0] > 0]
    (frame.to_csv if name == "rows.csv" else frame.to_parquet)(tmp_path / name)
    rows = kentroid.open(tmp_path / name)
    assert rows.names == list("abcdef")
    assert rows.dtype == (np.float64 if name == "rows.csv" else np.float32)
    assert_array_equal(rows.file[:].astype(np.float32), frame)


def test_file_of_one_block_is_fitted_as_an_array(streamed):
    given = streamed(X[:400]), X[:400]
    assert_same_fit(*(KMeans(8, random_state=0).fit(each, sample_weight=WEIGHTS[:400]) for each in given), 0)


def test_missing_value_deep_in_parquet(tmp_path):
    pd.DataFrame({"a": 1, "b": pd.array([2] * 50_000 + [None], "Int64")}).to_parquet(
        tmp_path / "rows.parquet"
    )
    with pytest.raises(InputError, match="row 50001: b is not a finite"):
        kentroid.open(tmp_path / "rows.parquet")


def test_bad_cell_deep_in_a_table(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\n" + "1,2\n" * 5000 + "3,oops\n" + "1,2\n")
    with pytest.raises(InputError, match="line 5002: b is 'oops'"):
        kentroid.open(path)


def test_bad_values_are_placed_among_all_rows(streamed):
    rows, weights = X.copy(), np.ones(len(X))
    rows[2500, 3], weights[1700] = np.nan, -1
    model = KMeans.from_centers(X[:3])
    for method in model.predict, model.transform, model.score, model.fit:
        with pytest.raises(ValueError, match=r"\.npy contains NaN at row 2500, column 3"):
            method(streamed(rows))
    for given, message in (weights, "row 1700"), (0 * weights, "zero for every row"), (weights[1:], "shape"):
        with pytest.raises(ValueError, match=message):
            model.fit(streamed(X), sample_weight=given)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (X, {"metric": "manhattan"}, "in memory"),
        (X, {"trim": 0.1}, "in memory"),
        (X, {"device": "cuda"}, "not a streamed file"),
        (X[:2], {}, "more clusters than rows"),
        (X[:, 0], {}, "not a matrix"),
        (X.astype(complex), {}, "not a matrix"),
        (X * 1e200, {}, "the limit outside memory"),
        (X * 0, {"metric": "cosine"}, "no direction"),
    ],
)
def test_refusals(streamed, rows, options, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, **options).fit(streamed(rows))


def test_centres_that_would_not_fit_are_refused(streamed):
    with pytest.raises(InputError, match=r"1,000 features, 2,000 clusters\) needs up to 950MB"):
        KMeans(2000).fit(streamed(np.zeros((2000, 1000), np.int8), memory="700MB"))


def test_truncated_file(streamed):
    path = (rows := streamed(X)).file.path
    with pytest.raises(InputError, match="truncated while|changed while"):
        KMeans(8, init=X[:8], callback=lambda _: os.truncate(path, 100_000)).fit(rows)
    with pytest.raises(InputError, match="truncated: its 3,000 rows take 144,000 bytes"):
        kentroid.open(path)
    os.truncate(path, 40)
    with pytest.raises(InputError, match="damaged"):
        kentroid.open(path)


def test_any_damage_to_a_header_is_refused_or_harmless(streamed):
    path, rng = streamed(X[:50]).file.path, np.random.default_rng(0)
    whole, pieces = (
        path.read_bytes(),
        [b"-", b"0", b"9" * 20, b",", b"", b"()", b"'V0'", b"True", b"\xff", b"O"],
    )
    for _ in range(1500):
        at, piece = rng.integers(75), pieces[rng.integers(len(pieces))]
        header = (whole[:at] + piece + whole[at + rng.integers(3) : 127]).ljust(127)[:127]
        path.write_bytes(header + whole[127:])
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            assert_array_equal(kentroid.open(path).file[:], np.load(path))


def test_writer_leaves_a_whole_file_or_none(tmp_path):
    with NpyWriter(tmp_path / "rows.npy", 6, np.float32) as writer:
        for batch in np.split(X, [0, 5, 2000]):
            writer.append(batch)
    with pytest.raises(KeyboardInterrupt), NpyWriter(tmp_path / "rows.npy", None, int) as writer:
        writer.append(np.arange(5))
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["rows.npy"]
    assert_array_equal(np.load(tmp_path / "rows.npy"), X.astype(np.float32))


@pytest.mark.parametrize("done", [1, 4, 9, 13, 15])
def test_resuming_repeats_no_pass_and_changes_no_bit(streamed, tmp_path, trace, done):
    def fit(random_state, **options):
        trace.passes.clear()
        return KMeans(12, random_state=random_state).fit(streamed(X, **options), sample_weight=WEIGHTS)

    def interrupt():
        if len(trace.passes) > done:
            raise KeyboardInterrupt

    trace.after_pass = interrupt
    with pytest.raises(KeyboardInterrupt):
        fit(None, checkpoint=tmp_path / "kept")
    trace.after_pass = lambda: None
    resumed, rest = fit(None, checkpoint=tmp_path / "kept"), len(trace.passes)
    whole = fit(checkpoint.stored_seed(tmp_path / "kept"))
    assert_same_fit(resumed, whole, 0)
    assert resumed.history_ == whole.history_
    assert done + rest == len(trace.passes) + 1  # the rows are checked again


def test_checkpoint_of_other_work_is_not_used(streamed, tmp_path):
    changed = X.copy()
    changed[2000] += 9
    for rows, weights, metric in [
        (X, None, "euclidean"),
        (changed, None, "euclidean"),
        (X, WEIGHTS, "euclidean"),
        (X, WEIGHTS[::-1], "euclidean"),
        (X, None, "cosine"),
    ]:
        ours, theirs = (
            KMeans(8, init=X[:8], metric=metric).fit(streamed(rows, checkpoint=folder), sample_weight=weights)
            for folder in (tmp_path / "kept", None)
        )
        assert_same_fit(ours, theirs, 0)


def test_damaged_checkpoint_is_worked_out_again(streamed, tmp_path):
    model, rows = KMeans(8, random_state=0), streamed(X, checkpoint=tmp_path / "kept")
    centers = model.fit(rows).cluster_centers_
    for path in sorted((tmp_path / "kept").iterdir())[::2]:
        os.truncate(path, 300)
    assert_array_equal(model.fit(rows).cluster_centers_, centers)


def test_progress_shows_the_time_left(streamed, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(ZeroDivisionError):
        KMeans(8, verbose=1, callback=lambda _: 1 / 0).fit(streamed(X))
    assert "about 0:00:" in capsys.readouterr().err
    costs = [1 + 0.5**step for step in range(40)]
    actual = next(step for step in range(1, 40) if costs[step - 1] - costs[step] <= 1e-4 * costs[step - 1])
    assert 5 + steps_left(costs[:6], 1e-4) == pytest.approx(actual, abs=1)
