"""Measure mini-batch, streamed and Dask fits for docs/large-data.md. Use an idle machine."""

import argparse
import os
import resource
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, mean, median
from tempfile import TemporaryDirectory

import numpy as np

import kentroid
from benchmarks.timing import isolated, sse
from benchmarks.workloads import WORKLOADS, blobs
from kentroid.storage.npy import NpyFile, NpyWriter

FILE_COLUMNS, FILE_CLUSTERS, MANY_CLUSTERS, PASSES = 128, 100, 1000, 6


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def _mini_batch(ours, X, k):
    if ours:
        from kentroid import MiniBatchKMeans
    else:
        from sklearn.cluster import MiniBatchKMeans
    MiniBatchKMeans(k, random_state=0).fit(X if ours else X[: 4 * k])
    runs = [timed(MiniBatchKMeans(k, random_state=seed).fit, X) for seed in range(3)]
    return median(seconds for seconds, _ in runs), mean(sse(X, model.cluster_centers_) for _, model in runs)


def mini_batch(options):
    print("| Workload | kentroid, ms | scikit-learn, ms | Speed-up | SSE, ours over theirs |")
    print("| --- " * 5 + "|")
    speed_ups = []
    for name in options.workloads:
        X, k = WORKLOADS[name][0](), WORKLOADS[name][1]
        (seconds, cost), (their_seconds, their_cost) = (isolated(_mini_batch, ours, X, k) for ours in (1, 0))
        speed_ups.append(their_seconds / seconds)
        times = f"{seconds * 1e3:,.0f} | {their_seconds * 1e3:,.0f}"
        print(f"| {name} | {times} | {speed_ups[-1]:.1f}x | {cost / their_cost:.3f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(speed_ups):.1f}x | |")


def write_rows(path, gigabytes):
    """Overlapping blobs of uneven sizes, more of them than there will be centres."""
    rng, batch = np.random.default_rng(0), 1 << 15
    centers = rng.standard_normal((3 * FILE_CLUSTERS, FILE_COLUMNS), np.float32)
    with NpyWriter(path, FILE_COLUMNS, np.float32) as writer:
        while writer.count * FILE_COLUMNS * 4 < gigabytes * 1e9:
            noise = rng.standard_normal((batch, FILE_COLUMNS), np.float32)
            writer.append(centers[(len(centers) * rng.random(batch) ** 2).astype(int)] + noise)


def _evict(path):
    """Drop a file from the system's cache, as happens to one that is larger than memory."""
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _read_all(path):
    with open(path, "rb", buffering=0) as file:
        buffer = bytearray(1 << 23)
        while file.readinto(buffer):
            pass


def _pass_seconds(rows, start, steps, between=lambda: None):
    """The mean of the steps after the first."""
    ends, starts = [], []

    def note(_):
        ends.append(time.perf_counter())
        between()
        starts.append(time.perf_counter())

    kentroid.KMeans(len(start), init=start, max_iter=steps, tol=0, callback=note).fit(rows)
    return mean(end - began for began, end in zip(starts, ends[1:], strict=False))


def _fit_file(path, memory):
    first = NpyFile(path)[:100_000]
    kentroid.KMeans(FILE_CLUSTERS).fit(first)
    rows, start = kentroid.open(path, memory=memory) if memory else np.load(path), first[:FILE_CLUSTERS]
    seconds, model = timed(kentroid.KMeans(FILE_CLUSTERS, random_state=0).fit, rows)
    one_pass = _pass_seconds(rows, start, PASSES)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    cost = sum(sse(batch, model.cluster_centers_) for _, batch in NpyFile(path).batches())
    print(
        f"{'Streamed' if memory else 'In memory'}: fit {seconds:.1f} s, SSE {cost:.6e}, "
        f"peak {peak / 1e6:,.0f} MB, pass {one_pass:.2f} s",
        flush=True,
    )


def _from_disk(path, memory):
    """Plain reads and passes take turns, since a disk's speed drifts."""
    reads = []

    def read():
        _evict(path)
        reads.append(timed(_read_all, path)[0])
        _evict(path)

    one_pass = _pass_seconds(kentroid.open(path, memory=memory), NpyFile(path)[:FILE_CLUSTERS], 3, read)
    print(f"From disk: reading {mean(reads[1:]):.2f} s, pass {one_pass:.2f} s", flush=True)


@contextmanager
def _file(options):
    with TemporaryDirectory() as folder:
        path = options.file or Path(folder, "rows.npy")
        if not path.exists():
            write_rows(path, options.gigabytes)
        yield path


def streaming(options):
    with _file(options) as path:
        isolated(_from_disk, path, options.memory)
        _read_all(path)
        print(f"Reading {path.stat().st_size / 1e9:.1f} GB from the cache: {timed(_read_all, path)[0]:.2f} s")
        for memory in options.memory, None:
            isolated(_fit_file, path, memory)


def passes(options):
    """Where the time of a fit with many clusters goes."""
    seconds, counts, began = Counter(), Counter(), {}

    def watch(title, share):
        began.setdefault(title, time.perf_counter())
        if share == 1:
            seconds[title] += time.perf_counter() - began.pop(title)
            counts[title] += 1

    with _file(options) as path:
        rows = kentroid.open(path, memory="8GB")
        rows.watcher = watch
        total, _ = timed(kentroid.KMeans(MANY_CLUSTERS, random_state=0).fit, rows)
    print(f"{rows}, k = {MANY_CLUSTERS}")
    for title, count in counts.items():
        print(f"{title}: {count} rounds, {seconds[title]:.1f} s")
    print(f"between the rounds: {total - seconds.total():.1f} s")


def on_dask(options):
    import dask.array as da
    from dask_ml.cluster import KMeans as TheirKMeans
    from distributed import Client, LocalCluster, wait

    from kentroid import KMeans

    X, k, loopback = blobs(1_000_000, 32, 50, 1.0), 50, {"dashboard_address": "127.0.0.1:0"}
    shape = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(scheduler_kwargs=loopback, **shape) as cluster, Client(cluster) as client:
        chunks = client.scatter(np.split(X, 8))
        rows = da.concatenate(
            [da.from_delayed(chunk, (len(X) // 8, 32), X.dtype) for chunk in chunks]
        ).persist()
        wait(rows)
        runs = [("kentroid, first fit", KMeans), ("kentroid", KMeans), ("dask-ml", TheirKMeans)]
        for name, kind in runs[: 2 if options.alone else 3]:
            seconds, model = timed(kind(k, random_state=0).fit, rows)
            print(f"{name}: {seconds:.2f} s, SSE {sse(X, model.cluster_centers_):.6e}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = {"mini-batch": mini_batch, "streaming": streaming, "passes": passes, "dask": on_dask}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--file", type=Path, help="the file to stream, which is made if missing and then kept"
    )
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--alone", action="store_true", help="leave dask-ml out")
    options = parser.parse_args()
    tasks[options.task](options)


if __name__ == "__main__":
    main()
