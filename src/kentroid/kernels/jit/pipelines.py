"""Which pipeline compiles a kernel: the lean one of `internals.py` while it works, else Numba's stock one."""

import logging
import os
from collections.abc import Callable, Iterable
from functools import cache, cached_property, update_wrapper
from typing import Any

import numba
from numba import types

from kentroid.kernels.jit import internals, sources
from kentroid.kernels.jit.cache import keep_on_disk

STOCK_SWITCH = "KENTROID_STOCK_PIPELINE"
_stock_requested = os.environ.get(STOCK_SWITCH, "") not in ("", "0")
#: What went wrong in the lean pipeline, if the stock one has had to take over.
lean_failure: str | None = None

# Without Numba's runtime there is no reference counting, which threads would contend for.
_OPTIONS = {"error_model": "numpy", **internals.known_options(_nrt=False, no_cfunc_wrapper=True)}


def _give_up_lean(error: Exception, log_level: int) -> None:
    global lean_failure
    if lean_failure is None:
        lean_failure = f"{type(error).__name__}: {error}"
        logging.getLogger("kentroid").log(
            log_level,
            "kentroid's quick way to compile failed on Numba %s (%s), so the stock pipeline takes over. "
            "Set %s=1 to skip the attempt.",
            numba.__version__,
            lean_failure.splitlines()[0],
            STOCK_SWITCH,
        )


class Kernel:
    """A function that is compiled for each set of argument types, at its first call with them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        sources.watch(sources.home_of(function))

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's object for this kernel, which has `inspect_asm` and the like."""
        if numba.config.DISABLE_JIT:
            raise ValueError(
                "kentroid cannot run while NUMBA_DISABLE_JIT is set, because its kernels use vector "
                "instructions that Python cannot interpret. Unset NUMBA_DISABLE_JIT, or set it to 0."
            )
        if not _stock_requested and lean_failure is None:
            try:
                return self._new_dispatcher(cached_as="lean", pipeline_class=internals.lean_pipeline())
            except Exception as error:
                _give_up_lean(error, logging.INFO)  # no time was lost, so there is nothing to put right
        return self._new_dispatcher(cached_as="stock")

    def _new_dispatcher(self, cached_as: str | None, **options: Any) -> Any:
        dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(self._function)
        if cached_as:
            keep_on_disk(dispatcher, self._function, cached_as)
        return dispatcher

    def __call__(self, *arguments: Any) -> Any:
        dispatcher = self.dispatcher
        try:
            return dispatcher(*arguments)
        except Exception as error:
            signature = tuple(map(numba.typeof, arguments))
            if signature in dispatcher.signatures:  # the kernel ran, and must not run twice
                raise
            self._turn_to_stock(signature, error)
        return self.dispatcher(*arguments)

    @property
    def signatures(self) -> list[Any]:
        return self.dispatcher.signatures

    def compile(self, signature: Any) -> None:
        dispatcher = self.dispatcher
        try:
            dispatcher.compile(signature)
        except Exception as error:
            self._turn_to_stock(signature, error)

    def _turn_to_stock(self, signature: Any, failure: Exception) -> None:
        stock = self._new_dispatcher(cached_as="stock")
        try:
            stock.compile(signature)
        except Exception:
            # The cache hooks into the internals too. What fails even without it is a mistake in the kernel
            # or its arguments, which is raised and leaves the choice of pipeline as it was.
            stock = self._new_dispatcher(cached_as=None)
            stock.compile(signature)
        self.dispatcher = stock
        _give_up_lean(failure, logging.WARNING)


def passed_as(kind: Any) -> Any:
    """The type that an inlined function is compiled for, so that each constant does not get its own copy."""
    return kind if isinstance(kind, types.NamedTuple) else types.unliteral(kind)


def compile_inline(function: Callable[..., Any], kinds: Iterable[Any]) -> Any:
    """Compile a function into the kernel that is being compiled, and by the same pipeline."""
    inliner = internals.lean_inliner.get() or _stock_inliner
    return inliner(function, tuple(map(passed_as, kinds)))


@cache
def _stock_inliner(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    options = _OPTIONS | internals.known_options(no_cpython_wrapper=True)
    dispatcher = numba.njit(kinds, forceinline=True, **options)(function)
    return dispatcher.overloads[kinds]
