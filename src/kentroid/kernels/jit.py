"""Decorators that compile functions. Compiled code never allocates: its callers pass scratch arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kentroid.kernels.pipelines import Kernel, compile_inline, passed_as

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64


def kernel(function: Function) -> Function:
    """A function that only Python calls, with every argument by position, and that runs without the GIL."""
    return cast(Function, Kernel(function))


def by_type(choose: Callable[..., Callable[..., Any]]) -> Any:
    """A name, for compiled code only, of the function that `choose` returns for the arguments' types."""

    def call(_: Any, *kinds: Any) -> Any:
        function = choose(*kinds)

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # Numba remembers this closure, and may use it again after the other pipeline has taken over.
            compiled = compile_inline(function, kinds)
            context.add_linking_libs([compiled.library])
            values = cgutils.unpack_tuple(builder, args[0])
            result = context.call_internal(builder, compiled.fndesc, compiled.signature, values)
            return context.cast(builder, result, compiled.signature.return_type, signature.return_type)

        return_type = compile_inline(function, kinds).signature.return_type
        return return_type(types.StarArgTuple([passed_as(kind) for kind in kinds])), codegen

    return intrinsic(call)


def inline(function: Function) -> Function:
    """A function that only compiled code calls."""
    return cast(Function, by_type(lambda *_: function))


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
