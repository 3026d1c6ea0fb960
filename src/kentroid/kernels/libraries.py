"""Numba code libraries that optimise each instruction once.

Left alone, Numba optimises every function twice and emits machine code for it, then does so again in each
caller that inlines it. For nested kernels that is half of the first fit's compile time.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, config, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self.codegen._data_layout


class InlinedLibrary(_Library):
    """Holds a function that is only ever linked into others."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelLibrary(_Library):
    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if not function.is_declaration:  # or the Python wrapper would get a second copy of the kernel
                function.attributes.add("noinline")
            if function.name.startswith("_ZN7cpython"):  # that wrapper is long, and only unpacks arguments
                function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=min(2, int(config.OPT)))
        # The kernels spell out their vectors. Widening their short scalar loops only slows them down.
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
        passes = binding.create_pass_builder(self.codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class LeanCompiler(compiler.CompilerBase):
    """Numba's pipeline without the passes for closures, array expressions and freeing memory."""

    def define_pipelines(self) -> list[Any]:
        pipeline = PassManager("lean")
        for step in (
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
        ):
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes many objects and frees few; collections would add a fifth to its time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
