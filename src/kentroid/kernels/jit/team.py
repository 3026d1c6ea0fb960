"""The threads of one fit or prediction."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, Self

import numpy as np

from kentroid.kernels.jit.task_queue import ABSENT, CLOSED, FAILED, PRESENT, STRIDE, THREADS, UNCLAIMED, serve

# Rough processor cycles. They decide who does the work and when, never its result.
WORTH_SHARING = 15_000
WORTH_WAKING = 150_000
BETWEEN_INTERRUPTS = 400_000_000


@cache
def _usable_cores() -> int:
    import joblib  # it knows about affinity masks and container quotas

    return int(joblib.cpu_count())


def default_threads() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(_usable_cores(), int(limit)) if limit.isdecimal() and int(limit) else _usable_cores()


@cache
def _helpers() -> ThreadPoolExecutor:
    # It starts a thread only when none is idle, so the limit is never reached.
    return ThreadPoolExecutor(sys.maxsize, "kentroid")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)
    os.register_at_fork(after_in_child=_usable_cores.cache_clear)


class Team:
    """Runs parallel kernels. Helpers are woken once there is enough work, and let go on exit."""

    def __init__(self, threads: int | None = None) -> None:
        self.size = default_threads() if threads is None else int(threads)
        if self.size < 1:
            raise ValueError(
                f"The 'n_threads' parameter must be at least 1, or None. Got {threads!r} instead."
            )
        self._queue = np.zeros(UNCLAIMED + STRIDE * self.size, np.int64)
        self._queue[THREADS] = self.size
        self._queue[ABSENT] = self.size - 1
        self._cycles_without_helpers = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._queue[CLOSED] = 1

    def lead(self, kernel: Callable[..., Any], cycles: float, *arguments: Any) -> Any:
        """Call a kernel that posts tasks itself, and takes about `cycles` on one core."""
        shared = self.size > 1 and cycles > WORTH_SHARING
        if shared and self._queue[ABSENT]:
            self._wake(cycles)
        result = kernel(self._queue, shared, *arguments)
        if self._queue[FAILED]:
            raise RuntimeError(f"a task of {kernel.__name__} failed")
        return result

    def run(
        self, kernel: Callable[..., None], tasks: int, cycles: float, *arguments: Any, start: int = 0
    ) -> None:
        """Run the tasks from `start` up to `tasks`, which together take about `cycles` on one core."""
        if cycles < BETWEEN_INTERRUPTS:
            cycles_to_share = cycles if tasks - start > 1 else 0
            self.lead(kernel, cycles_to_share, start, tasks, arguments)
            return
        tasks_per_call = self.size * self.per_call(cycles * self.size / (tasks - start))
        for first in range(start, tasks, tasks_per_call):
            self.lead(kernel, cycles, first, min(tasks, first + tasks_per_call), arguments)

    def per_call(self, cycles: float) -> int:
        """How many such pieces of work one call may take on: Python sees Ctrl-C only between calls."""
        return max(1, int(self.size * BETWEEN_INTERRUPTS / cycles))

    def _wake(self, cycles: float) -> None:
        self._cycles_without_helpers += cycles
        if self._cycles_without_helpers < WORTH_WAKING:
            return
        self._cycles_without_helpers = 0
        if not serve.signatures:  # type: ignore[attr-defined]
            serve.compile("(int64[::1], int64)")  # type: ignore[attr-defined]
        self._queue[ABSENT] = 0
        for thread in range(1, self.size):
            if not self._queue[PRESENT + STRIDE * thread]:
                self._queue[PRESENT + STRIDE * thread] = 1
                with suppress(RuntimeError):  # no thread can start: the others do its share
                    _helpers().submit(serve, self._queue, thread)
