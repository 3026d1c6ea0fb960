"""A fit whose cluster goes away says so and ends, and the command resumes where it stopped."""

import threading
from pathlib import Path

import numpy as np
import pytest
from commands import assert_refused, fit
from numpy.testing import assert_array_equal
from reference import blobs

from kentroid import KMeans

distributed = pytest.importorskip("distributed")
dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")

X = blobs(3000, 6, 8, spread=0.4)
CHECKPOINT = Path("out/.kentroid-resume/checkpoint")


@pytest.fixture(autouse=True)
def impatient(tmp_path, monkeypatch, resize):
    monkeypatch.chdir(tmp_path)
    resize(dask_poll_seconds=0.2)
    np.save("rows.npy", X)
    with dask.config.set({"kentroid.worker-timeout": "1s"}):
        yield


@pytest.fixture
def cluster():
    """Without workers. They are threads, which start at once."""
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


def scale(cluster, workers):
    cluster.scale(workers)
    cluster.sync(cluster._correct_state)


def after_two_passes(trace, action):
    """Act once, as the second pass is about to be recorded."""

    def after_pass():
        if any(CHECKPOINT.glob("pass-*")):
            trace.after_pass = lambda: None
            action()

    trace.after_pass = after_pass


def fit_on(cluster, *flags):
    return fit("rows.npy", "--scheduler", cluster.scheduler_address, *flags, k=8)


def test_command_without_workers_at_the_start(cluster):
    assert_refused(fit_on(cluster), "Warning", "has no workers", "Waiting 1 seconds more", "--resume")


def test_command_that_loses_all_workers_ends_and_resumes(cluster, trace):
    scale(cluster, 1)
    after_two_passes(trace, lambda: scale(cluster, 0))
    stopped = fit_on(cluster)
    warning, error = stopped.stderr.splitlines()[-2:]
    assert stopped.exit_code == 1 and "has no workers" in warning and "Waiting 1 seconds more" in warning
    assert "has no workers" in error and "--resume" in error
    assert [path.name for path in Path("out").iterdir()] == [".kentroid-resume"]
    scale(cluster, 1)
    assert fit_on(cluster, "--resume").exit_code == 0
    resumed, passes = Path("out/model.npz").read_bytes(), len(trace.passes)
    assert fit_on(cluster, "--force").exit_code == 0
    in_two_runs, in_one = trace.passes[:passes], trace.passes[passes:]
    assert in_two_runs == [*in_one[:3], "checking", *in_one[3:]]  # no other pass was made twice
    assert Path("out/model.npz").read_bytes() == resumed


def test_command_whose_scheduler_shuts_down(cluster, trace):
    scale(cluster, 1)
    after_two_passes(trace, cluster.close)
    stopped = fit_on(cluster)
    assert stopped.exit_code == 1 and "--resume" in stopped.stderr.splitlines()[-1]
    assert len(list(CHECKPOINT.iterdir())) == 2


def test_command_whose_scheduler_stops_answering(cluster, trace):
    scale(cluster, 1)
    thaw = threading.Event()
    after_two_passes(trace, lambda: cluster.loop.add_callback(thaw.wait, 60))
    stopped = fit_on(cluster)
    thaw.set()
    error = stopped.stderr.splitlines()[-1]
    assert stopped.exit_code == 1 and "does not answer" in error and "--resume" in error


def test_command_makes_an_adaptive_cluster_start_a_worker(cluster):
    cluster.adapt(minimum=0, maximum=1, interval="50ms")
    with dask.config.set({"kentroid.worker-timeout": "60s"}):
        assert fit_on(cluster).exit_code == 0


def test_library_gives_up_once_its_workers_are_gone(cluster):
    scale(cluster, 1)
    with (
        distributed.Client(cluster),
        pytest.warns(RuntimeWarning, match="has no workers.*Waiting 1 seconds more"),
        pytest.raises(ConnectionError, match="has no workers"),
    ):
        KMeans(8, init=X[:8], callback=lambda _: scale(cluster, 0)).fit(da.from_array(X, (1000, 6)))


def test_library_goes_on_when_a_worker_comes_back(cluster):
    def replace_the_worker(now):
        if now.step == 1:
            scale(cluster, 0)
            threading.Timer(1, scale, (cluster, 1)).start()

    scale(cluster, 1)
    with (
        distributed.Client(cluster),
        dask.config.set({"kentroid.worker-timeout": "60s"}),
        pytest.warns(RuntimeWarning, match="has no workers"),
    ):
        model = KMeans(8, init=X[:8], callback=replace_the_worker).fit(da.from_array(X, (1000, 6)))
        assert_array_equal(model.labels_.compute(), KMeans(8, init=X[:8]).fit(X).labels_)


def test_library_waits_for_the_first_worker_past_the_timeout(cluster):
    threading.Timer(2, cluster.adapt, kwargs={"minimum": 0, "maximum": 1, "interval": "50ms"}).start()
    with distributed.Client(cluster), pytest.warns(RuntimeWarning, match="Waiting for the first"):
        model = KMeans(8, init=X[:8]).fit(da.from_array(X, (1000, 6)))
        assert_array_equal(model.labels_.compute(), KMeans(8, init=X[:8]).fit(X).labels_)
