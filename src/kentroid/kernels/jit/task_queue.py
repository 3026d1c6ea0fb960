"""How threads share the tasks of one kernel call, without the GIL and without going to sleep.

The calling thread posts a job on a work-stealing queue (an int64 array) and works on it; helpers that poll
the queue join in. A job never waits for a helper to arrive, so it finishes whatever the scheduler does.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.pipelines import compile_inline
from kentroid.kernels.jit.vector import I32, call

# Cells that different threads write lie on different cache lines.
UNFINISHED, STRIDE = 0, 16
FUNCTION, ARGUMENTS, JOBS, THREADS, CLOSED, FAILED, ABSENT = range(STRIDE, STRIDE + 7)
# These follow for each thread, STRIDE cells apart.
UNCLAIMED, END, PRESENT = range(2 * STRIDE, 2 * STRIDE + 3)
#: A helper leaves after this many polls of an empty queue, about a millisecond.
MAX_IDLE_POLLS = 50_000
LOOKS_PER_YIELD = 256

I64 = ir.IntType(64)
RUNNER = ir.FunctionType(I64, [I64] * 4)  # (arguments, first task, end, thread) -> failed

_yield = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
binding.add_symbol("kentroid_yield", ctypes.cast(_yield, ctypes.c_void_p).value)


def _cell(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def _read(_: Any, queue: Any, cell: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_cell(context, builder, signature, args), "acquire", 8)

    return types.int64(queue, types.intp), codegen


@intrinsic
def _add(_: Any, queue: Any, cell: Any, amount: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _cell(context, builder, signature, args), args[2], "acq_rel")

    return types.int64(queue, types.intp, types.int64), codegen


@intrinsic
def _replace(_: Any, queue: Any, cell: Any, old: Any, new: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = _cell(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(cell, args[2], args[3], "acq_rel", "acquire"), 1)

    return types.boolean(queue, types.intp, types.int64, types.int64), codegen


@intrinsic
def _rest(_: Any, looks: Any) -> Any:
    """Spin politely, and now and then let another thread have the core."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if builder.module.triple.startswith("x86_64"):
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        elif builder.module.triple.startswith(("aarch64", "arm64")):
            call(builder, "llvm.aarch64.isb", ir.VoidType(), I32(15))
        with builder.if_then(builder.icmp_signed("==", builder.urem(args[0], I64(LOOKS_PER_YIELD)), I64(0))):
            call(builder, "kentroid_yield", I32)

    return types.none(types.int64), codegen


@intrinsic
def _run(_: Any, function: Any, arguments: Any, first: Any, end: Any, thread: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], RUNNER.as_pointer()), args[1:])

    return types.int64(*[types.int64] * 5), codegen


def _job(function: Callable[..., None], arguments: Any) -> Any:
    """Gives the addresses of a function that runs a range of tasks, and of a copy of their arguments."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled = compile_inline(function, (types.intp, types.intp, *arguments))
        copy = cgutils.alloca_once_value(builder, args[0])
        runner = ir.Function(builder.module, RUNNER, compiled.fndesc.mangled_name + ".tasks")
        runner.linkage = "internal"
        inner = ir.IRBuilder(runner.append_basic_block())
        pointer, first, end, thread = runner.args
        values = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(pointer, copy.type), typ=args[0].type))
        context.add_linking_libs([compiled.library])
        with cgutils.for_range(inner, end, start=first) as loop:
            status, _ = context.call_internal_no_propagate(
                inner, compiled.fndesc, compiled.signature, [loop.index, thread, *values]
            )
            with inner.if_then(status.is_error, likely=False):
                inner.ret(I64(1))
        inner.ret(I64(0))
        addresses = [builder.ptrtoint(value, I64) for value in (runner, copy)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.int64, 2)(arguments), codegen


@inline
def _work(queue: Array, thread: int) -> None:
    """Run this thread's share of the tasks, and then steal what is left of the others'.

    A thread gets the same share of each job, so its rows stay in its core's cache.
    """
    threads = _read(queue, THREADS)
    for turn in range(thread, thread + threads):
        share = STRIDE * (turn if turn < threads else turn - threads)
        while _read(queue, UNCLAIMED + share) > 0:
            left = _read(queue, UNCLAIMED + share)
            taken = (left + 3) >> 2  # a quarter, rounded up
            if left > 0 and _replace(queue, UNCLAIMED + share, left, left - taken):
                # The job cannot change now: it is not finished before these tasks are.
                first = _read(queue, END + share) - left
                if _run(_read(queue, FUNCTION), _read(queue, ARGUMENTS), first, first + taken, thread):
                    _add(queue, FAILED, 1)
                _add(queue, UNFINISHED, -taken)


@inline
def _lead(queue: Array, job: tuple[int, int], first: int, end: int, shared: bool) -> None:
    """Post a job in even shares, work on it as thread 0, and wait until all of its tasks are done."""
    function, arguments = job
    if not shared:
        queue[FAILED] |= _run(function, arguments, first, end, 0)
        return
    threads = queue[THREADS]
    queue[FUNCTION], queue[ARGUMENTS] = function, arguments
    _add(queue, UNFINISHED, end - first)
    share_end = first
    for thread in range(threads):
        threads_left = threads - thread
        share_size = (end - share_end + threads_left - 1) // threads_left
        share_end += share_size
        queue[END + STRIDE * thread] = share_end
        _add(queue, UNCLAIMED + STRIDE * thread, share_size)
    _add(queue, JOBS, 1)
    _work(queue, 0)
    polls = 0
    while _read(queue, UNFINISHED) > 0:
        polls += 1
        _rest(polls)


@kernel
def serve(queue: Array, thread: int) -> None:
    """A helper's life: work on what is posted until the queue closes or stays empty."""
    polls = jobs_seen = 0
    while polls < MAX_IDLE_POLLS and not _read(queue, CLOSED):
        jobs = _read(queue, JOBS)
        if jobs > jobs_seen:
            _work(queue, thread)
            jobs_seen = jobs
            polls = 0
        elif polls == MAX_IDLE_POLLS - 1 and _read(queue, UNFINISHED) > 0:
            polls = 0
        polls += 1
        _rest(polls)
    _add(queue, PRESENT + STRIDE * thread, -1)
    _add(queue, ABSENT, 1)


def tasks(function: Callable[..., None]) -> Callable[..., None]:
    """Turn `function(task, thread, *arguments)` into `run(queue, shared, first, end, arguments)`.

    Compiled code calls that to run a range of tasks, with the helpers if `shared`. `thread` is the
    number by which a task finds its scratch space.
    """
    job = intrinsic(lambda _, arguments: _job(function, arguments))

    def run(queue: Array, shared: bool, first: int, end: int, arguments: tuple[Any, ...]) -> None:
        _lead(queue, job(arguments), first, end, shared)

    run.__module__ = function.__module__
    run.__qualname__ = run.__name__ = f"run_{function.__name__}"
    return run


def parallel(function: Callable[..., None]) -> Callable[..., None]:
    """Like `tasks`, for Python to call through `Team.run`."""
    return kernel(tasks(function))
