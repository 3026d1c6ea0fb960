"""Decorators that compile functions. Compiled code never allocates: its callers pass scratch arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kentroid.kernels.jit.pipelines import Kernel, compile_inline, passed_as

Function = TypeVar("Function", bound=Callable[..., Any])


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
