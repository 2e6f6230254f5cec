"""Numba's compiler, restricted to the instruction sets of the cache key."""

from typing import Any

from numba.core import codegen, compiler
from numba.core.registry import cpu_target

from .host import FEATURES


class _Library(codegen.JITCodeLibrary):
    """Runs the module passes, and emits machine code, only if Python calls it.

    Kernels link a helper's simplified IR instead. Numba would optimize it again at each level of
    calls, which adds about a third to the compile time.
    """

    is_callable = False
    _compiled_object = None  # set if the code comes from the cache

    def _optimize_final_module(self) -> None:
        if self.is_callable:
            manager, builder = self._codegen._module_pass_manager()
            manager.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        if self.is_callable or self._compiled_object:
            super()._finalize_final_module()
        self._finalized = True


class _Codegen(codegen.JITCPUCodegen):
    _library_class = _Library

    def _get_host_cpu_features(self) -> str:
        return FEATURES

    def set_env(self, name: str, environment: Any) -> None:
        if self._engine.is_symbol_defined(name):  # a helper has no variable to set
            super().set_env(name, environment)


CONTEXT = cpu_target.target_context.subtarget(_internal_codegen=_Codegen("fastclust"))


class KernelCompiler(compiler.Compiler):
    def __init__(self, typing_context: Any, _: Any, *args: Any) -> None:
        super().__init__(typing_context, CONTEXT, *args)

    def define_pipelines(self) -> Any:
        library = self.state.library = CONTEXT.codegen().create_library(
            self.state.func_id.func_name
        )
        library.is_callable = not self.state.flags.no_cpython_wrapper
        library.enable_object_caching()
        return super().define_pipelines()
