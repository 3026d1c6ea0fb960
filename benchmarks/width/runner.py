"""Print the width table of docs/performance.md. Use an idle machine."""

import argparse
import ctypes
import gc
import multiprocessing
import os
import pkgutil
import re
import tempfile
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks.timing import repeat, table

AREAS = [
    m.name
    for m in pkgutil.iter_modules([str(Path(__file__).parent)])
    if m.name not in ("__main__", "case", "runner")
]
HEADER = ["Case", "Usual size", "Peer", "Time", "Small", "Usual", "Ten times", "Growth", "Memory, MB", "Cost"]


def cases(area):
    return import_module(f"benchmarks.width.{area}").CASES


@contextmanager
def memory_samples():
    """How far the resident size of this process and its children has grown, every few milliseconds."""
    process, done, samples = psutil.Process(), threading.Event(), [0]
    with suppress(AttributeError):  # glibc keeps freed memory, which would hide a second call's needs
        ctypes.CDLL(None).malloc_trim(0)
    before = process.memory_info().rss

    def watch():
        while not done.wait(0.005):
            with suppress(psutil.NoSuchProcess):
                family = process, *process.children(recursive=True)
                samples.append(sum(member.memory_info().rss for member in family) - before)

    threading.Thread(target=watch, daemon=True).start()
    yield samples
    done.set()


def run_side(area, index, side, count):
    """The seconds at each size, the cost at the usual size, and the peak memory at the last."""
    warnings.simplefilter("ignore")
    case, seconds, costs = cases(area)[index], [], []
    call = getattr(case, side)
    for size in case.sizes[:count]:
        with tempfile.TemporaryDirectory() as folder:
            given = case.make(size, Path(folder))

            def run(_, given=given):
                result = call(given)
                return result if isinstance(result, float) else None

            if side == "ours" or not seconds:  # which kernels compile depends on the size
                run(0)
            gc.collect()
            with memory_samples() as samples:
                first, (cost, *_) = repeat(run, 1e-9)
            seconds.append(first if first > 0.5 else repeat(run, 0.25)[0])
            costs.append(cost)
    return seconds, costs[:2][-1], max(samples)


def row(area, index, count):
    sides = []
    for side in ("ours", "peer"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            sides.append(pool.submit(run_side, area, index, side, count).result())
    (ours, cost, memory), (theirs, their_cost, their_memory) = sides
    case, usual = cases(area)[index], ours[:2][-1]
    speed_ups = [f"{peer / own:.1f}x" for own, peer in zip(ours, theirs, strict=True)]
    return [
        case.name.replace("|", r"\|"),
        f"{case.sizes[1]:,} {case.unit}",
        case.peer_name,
        f"{usual:.2f} s" if usual >= 0.1 else f"{usual * 1e3:.2g} ms",
        *(speed_ups + [""] * (3 - count)),
        f"{ours[2] / ours[1]:.1f}x" if count == 3 else "",
        f"{memory / 1e6:,.0f} / {their_memory / 1e6:,.0f}",
        f"{cost / their_cost:.3f}" if cost and their_cost else "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--areas", nargs="+", choices=AREAS, default=AREAS)
    parser.add_argument("--match", default="", help="only the cases whose name has this regular expression")
    parser.add_argument(
        "--sizes", type=int, choices=(1, 2, 3), default=3, help="only the first so many sizes"
    )
    args = parser.parse_args()
    for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):  # they slow the peers
        os.environ.pop(pin, None)
    multiprocessing.set_forkserver_preload(["sklearn.cluster", "kentroid.estimators"])
    for area in args.areas:
        chosen = [index for index, case in enumerate(cases(area)) if re.search(args.match, case.name)]
        if chosen:
            print(f"### {area}\n")
            table(HEADER, (row(area, index, args.sizes) for index in chosen))
