"""What the engine did: the distances that it computed, the paths that it took and the passes that it made.

The engine picks its paths by the counts. Tests use `tracing` to show work saved without a clock, and to
know that they reached the path that they are about:

    with tracing() as trace:
        KMeans(64).fit(X)
    assert "bytes" in trace.paths and trace.work.exact < len(X)
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.counters import EXACT, SCREENED


class Work(NamedTuple):
    """Counts of distances."""

    screened: int
    exact: int

    def since(self, earlier: "Work") -> "Work":
        return Work(self.screened - earlier.screened, self.exact - earlier.exact)


class Trace:
    """A record of all the fits, seedings and searches that started during `tracing`, on any thread."""

    def __init__(self) -> None:
        #: The names given to `note_path`.
        self.paths: set[str] = set()
        #: The totals given to `note_count`, such as "rows read" and "seedings".
        self.counts = Counter[str]()
        #: The titles of the finished passes over a streamed file or Dask rows.
        self.passes: list[str] = []
        #: Called on the fit's thread as each of them ends, before a checkpoint records it. It may raise.
        self.after_pass: Callable[[], object] = lambda: None
        self._counters: list[Array] = []
        self._read_labels: Callable[[], Array] | None = None

    @property
    def work(self) -> Work:
        """The total so far, which may be read while a kernel runs."""
        return count_work(np.concatenate(self._counters)) if self._counters else Work(0, 0)

    @property
    def labels(self) -> Array:
        """A copy of the latest Lloyd search's labels as they stand, numbered as its starting centres are."""
        if self._read_labels is None:
            raise LookupError("no search has started")
        return self._read_labels().copy()


_traces: list[Trace] = []
_counting = Lock()


@contextmanager
def tracing() -> Iterator[Trace]:
    trace = Trace()
    _traces.append(trace)
    try:
        yield trace
    finally:
        _traces.remove(trace)


def note_path(name: str) -> None:
    for trace in _traces:
        trace.paths.add(name)


def note_count(name: str, amount: int = 1) -> None:
    for trace in _traces:
        with _counting:
            trace.counts[name] += amount


def note_pass(title: str) -> None:
    for trace in _traces:
        trace.passes.append(title)
        trace.after_pass()


def note_labels(read: Callable[[], Array]) -> None:
    """Say how to read the labels of a search that is starting."""
    for trace in _traces:
        trace._read_labels = read


def new_counters(threads: int) -> Array:
    """A row for each thread, on a cache line of its own."""
    counters = np.zeros((threads, 16), np.int64)
    for trace in _traces:
        trace._counters.append(counters)
    return counters


def count_work(counters: Array) -> Work:
    return Work(sum(counters[:, SCREENED].tolist()), sum(counters[:, EXACT].tolist()))
