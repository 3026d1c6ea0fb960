"""Decorators that compile functions. Compiled code never allocates: its callers pass scratch arrays."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils, compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from kentroid.kernels.cache import KernelCache
from kentroid.kernels.libraries import InlinedLibrary, KernelCompiler, LeanCompiler

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64


def kernel(function: Function) -> Function:
    """A function that Python calls, and that runs without the GIL."""
    # Without Numba's runtime there is no reference counting, which threads would contend for.
    options = {
        "_nrt": False,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "pipeline_class": KernelCompiler,
    }
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


class _Bundle(types.NamedTuple):
    """A named tuple that is passed as one value. Numba would pass each field of each array in it singly."""

    def __init__(self, kind: Any) -> None:
        super().__init__(tuple(kind), kind.instance_class)


@register_model(_Bundle)
class _BundleModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def _passed_as(kind: Any) -> Any:
    return _Bundle(kind) if isinstance(kind, types.NamedTuple) else types.unliteral(kind)


def compile_inline(function: Callable[..., Any], kinds: Iterable[Any]) -> Any:
    return _compile_inline(function, tuple(map(_passed_as, kinds)))


@cache
def _compile_inline(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt, flags.error_model = False, "numpy"
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = InlinedLibrary(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library, LeanCompiler)


def by_type(choose: Callable[..., Callable[..., Any]]) -> Any:
    """A name, for compiled code only, of the function that `choose` returns for the arguments' types."""

    def call(_: Any, *kinds: Any) -> Any:
        compiled = compile_inline(choose(*kinds), kinds)

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            context.add_linking_libs([compiled.library])
            values = cgutils.unpack_tuple(builder, args[0])
            return context.call_internal(builder, compiled.fndesc, compiled.signature, values)

        return compiled.signature.return_type(
            types.StarArgTuple(
                [kind if isinstance(kind, _Bundle) else types.unliteral(kind) for kind in kinds]
            )
        ), codegen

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
