"""Decorators that compile functions. Compiled code never allocates: its callers pass scratch arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from kentroid.kernels.cache import KernelCache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime there is no reference counting, which threads would contend for.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
CACHE_LINE = 64


def kernel(function: Function) -> Function:
    """A function that Python calls, and that runs without the GIL."""
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """A function that only compiled code calls."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """Like `inline`, for the function that `choose` returns for the arguments' Numba types."""

    def chosen(*args: Any) -> Any:
        raise TypeError(f"{choose.__name__} runs only in compiled code")

    overload(chosen, strict=False, jit_options={"forceinline": True, **OPTIONS})(choose)
    return chosen


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that starts a cache line, so that no vector load straddles two."""
    size = np.dtype(dtype).itemsize
    for extent in shape:
        size *= extent
    raw = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.__array_interface__["data"][0] % CACHE_LINE)


def pieces(count: int, size: int) -> int:
    """How many pieces of `size` cover `count`."""
    return -(-count // size)
