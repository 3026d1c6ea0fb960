"""Dense products and factorisations that give the same bits on any number of threads.

BLAS and LAPACK cut a sum into as many parts as they have threads. Every call into them on floats, which
includes `@` between dense arrays, is therefore held to one. Large ones are cut by shape into tasks for ours.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from kentroid.support.ahead import map_ahead
from kentroid.support.sizes import SIZES

#: More threads than this would only wait for each other in Python.
MOST_THREADS = 8

#: Some libraries have one limit for the process, and others one for each thread. Taking turns suits both:
#: nobody lifts the limit under another caller, or mistakes it for the user's own setting.
_turn = threading.Lock()
_here = threading.local()


def _free_turn() -> None:
    global _turn
    _turn = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_turn)


@cache
def _libraries() -> ThreadpoolController:
    """NumPy's is loaded by now, and kentroid calls no other."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block or, as a decorator, a function. The user's setting is back afterwards."""
    if getattr(_here, "is_held", False):
        yield
        return
    with _turn:
        # threadpoolctl would ignore this thread if another had set a limit.
        OpenBLASController.clear_controlling_thread(force=True)
        with _held():
            yield


@contextmanager
def _held() -> Iterator[None]:
    with _libraries().limit(limits=1):
        _here.is_held = True
        try:
            yield
        finally:
            _here.is_held = False


@one_blas_thread()
def run_tasks(
    task: Callable[[Any], Any],
    items: Sequence[Any],
    threads: int,
    collect: Callable[[Iterator[Any]], Any] = list,
) -> Any:
    """What `collect` makes of the tasks' results, which come in the items' order."""
    threads = min(threads, len(items), MOST_THREADS)
    return collect(map_ahead(_held()(task), items, threads) if threads > 1 else map(task, items))


def blocks(count: int) -> list[slice]:
    return [slice(first, first + SIZES.product_rows) for first in range(0, count, SIZES.product_rows)]


def product(tall: np.ndarray, right: np.ndarray, threads: int) -> np.ndarray:
    """`tall @ right`."""
    result = np.empty((tall.shape[0], right.shape[1]), np.result_type(tall.dtype, right.dtype))

    def multiply(rows: slice) -> None:
        np.matmul(tall[rows], right, out=result[rows])

    run_tasks(multiply, blocks(len(result)), threads)
    return result


def gram(tall: Any, threads: int) -> np.ndarray:
    """`tall.T @ tall` in float64, by dense products, where `tall` is dense or CSR."""

    def square(rows: slice) -> np.ndarray:
        block = tall[rows] if isinstance(tall, np.ndarray) else tall[rows].toarray()
        return block.T @ block

    zeros = np.zeros((tall.shape[1], tall.shape[1]))
    return run_tasks(square, blocks(tall.shape[0]), threads, lambda squares: sum(squares, zeros))
