"""All that kentroid takes from Numba's internals: a shorter pipeline, and a way to store what it compiles.

Left alone, Numba optimises every function twice and emits machine code for it, then does so again in each
caller that inlines it. The lean pipeline optimises each instruction once.

Any release of Numba may change these parts. So each is imported by the function that uses it, and callers
are ready for any exception: `pipelines.py` turns to the stock pipeline, and `cache.py` does without the disk.
"""

import gc
import pickle
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from functools import cache
from typing import Any

import numba
from llvmlite import binding
from numba import types
from numba.extending import models, register_model

#: While the lean pipeline compiles a kernel: its way to compile `(function, argument types)` for inlining.
lean_inliner: ContextVar[Callable[..., Any] | None] = ContextVar("lean_inliner", default=None)


def _require(owner: Any, *names: str) -> None:
    """Replacing a name that Numba has dropped would raise nothing, and do nothing."""
    for name in names:
        getattr(owner, name)


def known_options(**options: Any) -> dict[str, Any]:
    """Those of some undocumented options of `njit` that this Numba has."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


@cache
def lean_pipeline() -> Any:
    """The `pipeline_class` of a kernel."""
    from numba.core import compiler, compiler_machinery, typed_passes, untyped_passes
    from numba.core.registry import cpu_target

    inlined_library, kernel_library = _libraries()
    bundle = _bundle_type()
    # Numba's own list, without the passes for closures, array expressions and freeing memory.
    steps = (
        untyped_passes.TranslateByteCode,
        untyped_passes.FixupArgs,
        untyped_passes.IRProcessing,
        untyped_passes.GenericRewrites,
        untyped_passes.ReconstructSSA,
        typed_passes.NopythonTypeInference,
        typed_passes.PreLowerStripPhis,
        typed_passes.AnnotateTypes,
        typed_passes.NativeLowering,
        typed_passes.NoPythonBackend,
    )

    class LeanCompiler(compiler.CompilerBase):
        def define_pipelines(self) -> list[Any]:
            pipeline = compiler_machinery.PassManager("lean")
            for step in steps:
                pipeline.add_pass(step)
            pipeline.finalize()
            return [pipeline]

    def compile_inline(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
        bundled = [bundle(kind) if isinstance(kind, types.NamedTuple) else kind for kind in kinds]
        return compile_once(function, *bundled)

    @cache
    def compile_once(function: Callable[..., Any], *kinds: Any) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
        flags.nrt, flags.error_model = False, "numpy"
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = inlined_library(target.codegen(), function.__qualname__)
        return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library, LeanCompiler)

    class KernelCompiler(LeanCompiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = kernel_library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            outer, collecting = lean_inliner.set(compile_inline), gc.isenabled()
            # Compiling makes many objects and frees few; collections would add a fifth to its time.
            gc.disable()
            try:
                return super().compile_extra(function)
            finally:
                lean_inliner.reset(outer)
                if collecting:
                    gc.enable()

    return KernelCompiler


def _libraries() -> tuple[Any, Any]:
    from numba.core.codegen import JITCodeLibrary

    _require(JITCodeLibrary, "_optimize_functions", "_optimize_final_module", "_finalize_final_module")

    class Library(JITCodeLibrary):
        def _optimize_functions(self, ll_module: Any) -> None:
            ll_module.data_layout = self.codegen._data_layout

    class InlinedLibrary(Library):
        """Holds a function that is only ever linked into others."""

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class KernelLibrary(Library):
        def add_ir_module(self, ir_module: Any) -> None:
            for function in ir_module.functions:
                if not function.is_declaration:  # or the Python wrapper would get a second copy of the kernel
                    function.attributes.add("noinline")
                if function.name.startswith("_ZN7cpython"):  # that wrapper is long, and does little
                    function.attributes.add("optnone")
            super().add_ir_module(ir_module)

        def _optimize_final_module(self) -> None:
            tuning = binding.create_pipeline_tuning_options(speed_level=min(2, int(numba.config.OPT)))
            # The kernels spell out their vectors. Widening their short scalar loops only slows them down.
            tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
            passes = binding.create_pass_builder(self.codegen._tm, tuning)
            passes.getModulePassManager().run(self._final_module, passes)

    return InlinedLibrary, KernelLibrary


def _bundle_type() -> Any:
    class Bundle(types.NamedTuple):
        """A named tuple that is passed as one value. Numba would pass each field of each array singly."""

        def __init__(self, kind: Any) -> None:
            super().__init__(tuple(kind), kind.instance_class)

    @register_model(Bundle)
    class BundleModel(models.TupleModel):
        def get_argument_type(self) -> Any:
            return self.get_value_type()

        def as_argument(self, builder: Any, value: Any) -> Any:
            return value

        from_argument = as_argument

    return Bundle


def attach_cache(dispatcher: Any, load: Callable[..., Any], save: Callable[..., None]) -> None:
    """Have `load(signature, context)` called before compiling, and `save(signature, compiled)` after."""
    hooks = copy(dispatcher._cache)
    _require(hooks, "load_overload", "save_overload")
    hooks.load_overload, hooks.save_overload = load, save
    dispatcher._cache = hooks


class Packer:
    """Turns the compiled forms of one function into bytes and back."""

    def __init__(self, function: Callable[..., Any]) -> None:
        from numba.core.caching import CompileResultCacheImpl
        from numba.core.registry import cpu_target

        self._numba = CompileResultCacheImpl(function)  # raises where no folder is writable
        self.folder: str = self._numba.locator.get_cache_path()
        #: Names the function and the version of Python.
        self.name: str = self._numba.filename_base
        self.processor = cpu_target.target_context.codegen().magic_tuple()

    def pack(self, compiled: Any) -> bytes | None:
        """None for code that holds addresses of this process."""
        from numba.core.serialize import dumps

        return dumps(self._numba.reduce(compiled)) if self._numba.check_cachable(compiled) else None

    def unpack(self, payload: bytes, context: Any, *, load_runtime: bool) -> Any:
        if load_runtime:
            context.refresh()
        return self._numba.rebuild(context, pickle.loads(payload))
