"""Fixed costs, threads, memory and growth with the number of rows."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np

from benchmarks.contenders import OURS, SKLEARN, fit, lloyd
from benchmarks.timing import isolated, measure
from benchmarks.workloads import blobs

SMALL_FIT = "import numpy, {0}; {0}.KMeans(8).fit(numpy.random.default_rng(0).random(({1}), '{2}'))"


def _command_seconds(arguments, runs=1, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments], env=environment | variables, check=True, capture_output=True
        )
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def start_up():
    for shape, dtype in (("150, 4", "float64"), ("1500, 12", "float64"), ("20000, 256", "float32")):
        with tempfile.TemporaryDirectory() as cache:
            arguments = "-c", SMALL_FIT.format(OURS, shape, dtype)
            cold = _command_seconds(arguments, NUMBA_CACHE_DIR=cache)
            warm = _command_seconds(arguments, 3, NUMBA_CACHE_DIR=cache)
        yield f"Compiling for a first fit, {shape.replace(', ', ' × ')}", f"{cold - warm:.1f} s"
    ours, theirs = (
        _command_seconds(("-c", SMALL_FIT.format(m, "150, 4", "float64")), 7) for m in (OURS, SKLEARN)
    )
    yield "Import and a small fit, in a new process", f"{ours:.2f} s (scikit-learn {theirs:.2f} s)"
    yield "`kentroid --help`", f"{_command_seconds(('-m', 'kentroid', '--help'), 5):.2f} s"


def _plain(X, k):
    return fit(OURS, X, k, refine=False)


def _theirs(X, k):
    return fit(SKLEARN, X, k)


def _on_threads(threads, X, k):
    return measure(lambda X, k: lloyd(OURS, X, k, n_threads=threads), X, k, True).seconds


def _extra_memory(X, k):
    run = fit(OURS, X, k)
    run(0)
    tracemalloc.start()
    run(0)
    return tracemalloc.get_traced_memory()[1]


def scaling():
    tiny = blobs(150, 4, 3, 0.5)
    ours, theirs = (
        isolated(measure, contender, tiny, 3, True).seconds * 1e3 for contender in (_plain, _theirs)
    )
    yield "A fit of 150 × 4, k = 3, `refine=False`", f"{ours:.2f} ms (scikit-learn {theirs:.2f} ms)"
    X = np.random.default_rng(0).random((5_000_000, 32), np.float32)
    one, two = (isolated(_on_threads, threads, X[:1_000_000], 64) for threads in (1, 2))
    yield "Two threads against one, 1,000,000 × 32", f"{one / two:.2f}x"
    for rows in (100_000, 500_000):
        few, many = (isolated(_on_threads, 2, X[:count], 64) for count in (rows, 10 * rows))
        yield f"Time for ten times the rows, {rows:,} × 32 upwards", f"{many / few:.1f}x"
    for rows, columns, k, dtype in (
        (10**6, 3, 64, np.float32),
        (200_000, 16, 256, np.float64),
        (50_000, 256, 256, np.float32),
    ):
        X = blobs(rows, columns, k, 0.5, dtype)
        extra = isolated(_extra_memory, X, k)
        name = f"Memory beyond a {X.nbytes / 1e6:.0f} MB input: {rows:,} × {columns}, k = {k}"
        yield (
            name,
            f"{extra / 1e6:.0f} MB (the aim is {(1.3 * X.nbytes + 64 * rows) / 1e6:.0f} MB at most)",
        )
