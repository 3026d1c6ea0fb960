"""Threads change no bit, and a fit survives fork, other fits and Ctrl-C."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from reference import awkward, blobs, shuffled_csr

from kentroid import KMeans

CASES = {
    "leaves": lambda: blobs(40_000, 3, 9, spread=1),
    "merged": lambda: np.rint(blobs(40_000, 3, 9, spread=5, dtype=np.float32)),
    "columns": lambda: blobs(20_000, 12, 9, spread=1),
    "bytes": lambda: blobs(6000, 130, 9, spread=1, dtype=np.float32),
    "bytes given up": lambda: awkward("dominant column", 6000, 130, np.float32),
    "sparse": lambda: shuffled_csr(awkward("plain", 6000, 100, np.float64, density=0.1)),
}


def bits(X, threads, k=60):
    weights = np.random.default_rng(0).random(X.shape[0])
    model = KMeans(k, n_init=2, max_iter=6, n_threads=threads, random_state=0).fit(X, sample_weight=weights)
    arrays = (
        model.initial_centers_,
        model.cluster_centers_,
        model.labels_,
        model.predict(X),
        model.transform(X),
    )
    return [hash(array.tobytes()) for array in arrays], model.history_, model.inertia_, model.score(X)


@pytest.mark.parametrize("make", CASES.values(), ids=CASES)
def test_same_bits_on_any_thread_count(make):
    X = make()
    expected = bits(X, 1)
    for threads in (2, 3, 7):
        assert bits(X, threads) == expected


def test_fits_from_several_threads():
    X = blobs(20_000, 8, 9, spread=1)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: bits(X, 2, k=10), range(8)))
    assert results == [bits(X, 1, k=10)] * 8


def test_one_model_predicts_for_several_threads():
    X = blobs(20_000, 8, 20, spread=0.01)
    model = KMeans.from_centers(X[:20], n_threads=2)
    with ThreadPoolExecutor(4) as pool:
        for first, labels in enumerate(pool.map(lambda first: model.predict(X[first:]), range(16))):
            assert (labels == np.arange(first, len(X)) % 20).all()


def in_a_fork(function):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function()))
    child.start()
    theirs.close()
    try:
        assert ours.poll(120), "the child hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
forks = pytest.mark.filterwarnings("ignore:.*fork.*")


@needs_fork
@forks
def test_fits_after_fork():
    X = blobs(30_000, 8, 9, spread=1)
    expected = bits(X, 2, k=10)
    assert in_a_fork(lambda: bits(X, 2, k=10)) == expected


@needs_fork
@forks
@pytest.mark.parametrize(("limit", "asked"), [("1", None), ("1", 3), ("4096", None), ("", 1)])
def test_number_of_threads(monkeypatch, limit, asked):
    X = blobs(30_000, 8, 9, spread=1)
    model = KMeans(10, init=X[:10], max_iter=1, n_threads=2).fit(X).set_params(n_threads=asked)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    # A fork starts with one thread. Only whether it gains any is certain, as helpers come and go.
    threads = in_a_fork(lambda: model.fit(X) and threading.active_count())
    assert (threads > 1) == ((asked or min(int(limit), joblib.cpu_count())) > 1)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("phase", ["seeding", "lloyd"])
def test_ctrl_c_stops_a_fit_midway(engine, phase):
    X, k = np.random.default_rng(0).random((200_000, 40), np.float32), 20_000
    model = KMeans(50, max_iter=2, n_threads=2, random_state=0, refine=False).fit(X[:60_000])
    expected, finished = model.labels_, threading.Event()
    earlier = engine.work

    def interrupt():
        while not finished.is_set() and engine.work == earlier:
            time.sleep(0.001)
        if not finished.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    previous, watcher = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        threading.Thread(target=interrupt),
    )
    watcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            KMeans(k, init=X[:k] if phase == "lloyd" else "k-means++", max_iter=1, n_threads=2).fit(X)
    finally:
        finished.set()
        watcher.join()
        signal.signal(signal.SIGINT, previous)
    # Promptness is counted in distances: the fit ended well within its first pass over all pairs.
    assert sum(engine.work.since(earlier)) < len(X) * k / 4
    assert (model.fit(X[:60_000]).labels_ == expected).all()
