"""Time a contender, warm, in a process of its own."""

import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse


class Timing(NamedTuple):
    seconds: float
    sse: float


def sse(X, centers):
    """Recomputed in float64 on all rows, the same way for every contender."""
    centers = np.asarray(centers, np.float64)
    norms, total = np.square(centers).sum(axis=1), 0.0
    for first in range(0, X.shape[0], 4096):
        rows = X[first : first + 4096].astype(np.float64)
        squares = rows.power(2).sum() if issparse(rows) else np.square(rows).sum()
        total += squares + (norms - 2 * (rows @ centers.T)).min(axis=1).sum()
    return float(total)


def repeat(run, budget=0.8):
    """The median seconds of as many calls as fit the budget, and the first few results."""
    times, results = [], []
    while sum(times) < budget and len(times) < 200:
        began = time.perf_counter()
        results.append(run(len(times)))
        times.append(time.perf_counter() - began)
        del results[3:]
    return median(times), results


def measure(contender, X, k, compiles):
    warnings.simplefilter("ignore")
    # Which kernels kentroid compiles depends on the size, so it is warmed on all rows.
    contender(X if compiles else X[: 16 * k], k)(0)
    seconds, results = repeat(contender(X, k))
    return Timing(seconds, 0 if results[0] is None else median(sse(X, centers) for centers in results))


def table(header, rows):
    for cells in chain((header, ["---"] * len(header)), rows):
        print("|", " | ".join(cells), "|", flush=True)
    print()


def isolated(function, *arguments):
    """Libraries' idle threads spin, so no two share a process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
