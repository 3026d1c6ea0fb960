"""Fits on a real cluster of worker processes give what the same rows give in memory."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs

from kentroid import KMeans
from kentroid.backends.blocks.resources import Resources
from kentroid.support.errors import InputError

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

X = blobs(3000, 6, 8, spread=0.4)
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(X)) * 0.3
UNEVEN = (0, 1, 1200, 0, 799, 1000, 0), (2, 4)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(
        n_workers=2, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


def assert_as_in_memory(rows, held=X, weights=None, held_weights=None, **options):
    model = KMeans(8, init=X[:8], **options)
    expected = KMeans(8, init=X[:8], **options).fit(held, sample_weight=held_weights)
    model.fit(rows, sample_weight=weights)
    assert isinstance(model.labels_, da.Array)
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-12)
    assert model.inertia_ == pytest.approx(expected.inertia_)
    assert model.n_iter_ == expected.n_iter_
    return model


def test_uneven_and_empty_chunks(client):
    rows = da.from_array(X, UNEVEN)
    assert (
        assert_as_in_memory(rows, X, da.from_array(WEIGHTS, 700), WEIGHTS).labels_.chunks == rows.chunks[:1]
    )


def test_unknown_chunks(client):
    rows, kept = da.from_array(X, (1000, 6)), (X[:, 0] > -0.5) & (np.arange(len(X)) // 1000 != 1)
    rows = rows[da.from_array(kept, 1000)]
    model = assert_as_in_memory(rows, X[kept], WEIGHTS[kept], WEIGHTS[kept], metric="cosine")
    assert np.isnan(rows.shape[0])
    assert_array_equal(model.predict(rows).compute(), model.labels_.compute())


def test_data_frame(client):
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcdef")).assign(w=WEIGHTS), 3)
    model = assert_as_in_memory(frame[list("abcdef")], X, frame.w, WEIGHTS)
    assert list(model.feature_names_in_) == list("abcdef")
    assert_array_equal(frame.assign(cluster=model.labels_).compute().cluster, model.labels_.compute())
    with pytest.raises(InputError, match="not numbers: tag"):
        model.fit(frame.assign(tag="x"))


def test_default_fit_leaves_the_rows_on_the_workers(client, monkeypatch, resize):
    resize(summary_rows=0)
    held, fetched, gather = blobs(200_000, 6, 8), [], distributed.Client.gather

    def watched(*args, **kwargs):
        fetched.append(distributed.sizeof.safe_sizeof(result := gather(*args, **kwargs)))
        return result

    monkeypatch.setattr(distributed.Client, "gather", watched)
    model = KMeans(8, random_state=0).fit(da.from_array(held, (50_000, 6)))
    assert 0 < sum(fetched) < held.nbytes / 10
    assert model.inertia_ <= 1.001 * reference.sse(held, reference.means(held, np.arange(len(held)) % 8, 8))
    reference.check_labels(held, model.cluster_centers_, model.labels_.compute(), model.inertia_)


def test_using_a_model_is_lazy(client):
    model, rows, bad = KMeans(8, random_state=0).fit(X), da.from_array(X, UNEVEN), X.copy()
    assert_array_equal(model.predict(rows).compute(), model.labels_)
    assert_allclose(model.transform(rows).compute(), model.transform(X))
    assert_allclose(model.anomaly_score(rows).compute(), model.anomaly_score(X))
    assert model.score(rows) == pytest.approx(model.score(X))
    bad[2500, 3] = np.inf
    labels = model.predict(da.from_array(bad, UNEVEN))
    for attempt in labels.compute, lambda: model.fit(da.from_array(bad, UNEVEN)):
        with pytest.raises(ValueError, match="infinity at row 2500, column 3"):
            attempt()


def test_without_a_cluster():
    assert_as_in_memory(da.from_array(X, (200, 6)))
    for rows, message in (X[:0], "more clusters"), (X[:2], "more clusters"), (X[:, 0], "a matrix"):
        with pytest.raises(ValueError, match=message):
            KMeans(3).fit(da.from_array(rows))


@pytest.fixture
def unshared(cluster, tmp_path, monkeypatch):
    """A path to `tmp_path` that leads the workers elsewhere, as if they were on other machines."""
    if not (here := Path("/proc/self/cwd")).exists():
        pytest.skip("needs /proc")
    monkeypatch.chdir(tmp_path)
    return here


@pytest.mark.parametrize(("place", "path"), [("tmp_path", "workers read"), ("unshared", "blocks sent")])
def test_file_on_a_scheduler(cluster, tmp_path, request, trace, place, path):
    held, weights = blobs(180_000, 6, 8, spread=0.4), np.tile(WEIGHTS, 60)
    np.save(file := request.getfixturevalue(place) / "rows.npy", held)
    resources = Resources(scheduler=cluster.scheduler_address)
    with resources.workspace(tmp_path) as work, resources.open(file, work) as rows:
        model = KMeans(8, init=held[:8]).fit(rows, sample_weight=weights)
        assert path in trace.paths and len(rows.cluster.client.who_has()) >= 3  # its chunks
    assert_array_equal(model.labels_, KMeans(8, init=held[:8]).fit(held, sample_weight=weights).labels_)


def test_killing_a_worker_changes_no_bit(client):
    rows, killed = da.from_array(X, (500, 6)), []

    def kill(now):
        if now.step == 2:
            worker = max(held := client.has_what(), key=lambda worker: len(held[worker]))
            killed.append(client.run(os.getpid)[worker])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    calm, shaken = (
        KMeans(12, init="k-means||", max_iter=5, random_state=0, callback=each).fit(rows)
        for each in (None, kill)
    )
    assert killed and killed[0] not in client.run(os.getpid).values()
    assert shaken.history_ == calm.history_
    assert_array_equal(shaken.cluster_centers_, calm.cluster_centers_)
    assert_array_equal(shaken.labels_.compute(), calm.labels_.compute())


def test_losing_blocks_that_were_sent_is_explained(cluster, tmp_path, unshared):
    def kill(_):
        for worker in {worker for holders in rows.cluster.client.who_has().values() for worker in holders}:
            os.kill(processes[worker], getattr(signal, "SIGKILL", signal.SIGTERM))

    np.save(tmp_path / "rows.npy", X)
    resources = Resources(scheduler=cluster.scheduler_address)
    with (
        pytest.raises(InputError, match="lost the rows.*--resume"),
        resources.open(unshared / "rows.npy", tmp_path) as rows,
    ):
        processes = rows.cluster.client.run(os.getpid)
        KMeans(8, init=X[:8], callback=kill).fit(rows)
