"""The undocumented parts of Numba that the kernels rely on, and the error if one has changed."""

import contextlib
import pkgutil
from collections.abc import Iterator

import numba

_INTERNAL_NAMES = """
    core.caching:NullCache.load_overload
    core.caching:NullCache.save_overload
    core.codegen:JITCPUCodegen.magic_tuple
    core.codegen:JITCPUCodegen._get_host_cpu_features
    core.codegen:JITCPUCodegen._module_pass_manager
    core.codegen:JITCPUCodegen.set_env
    core.codegen:JITCodeLibrary._finalize_final_module
    core.codegen:JITCodeLibrary._optimize_final_module
    core.compiler:CompileResult._rebuild
    core.compiler:CompileResult._reduce
    core.compiler_lock:global_compiler_lock
    core.config:BOUNDSCHECK
    core.config:CACHE_DIR
    core.config:DEBUGINFO_DEFAULT
    core.config:OPT
    core.config:USING_SVML
    core.cpu:CPUTargetOptions._nrt
    core.cpu:CPUTargetOptions.forceinline
    core.cpu:CPUTargetOptions.no_cfunc_wrapper
    core.cpu:CPUTargetOptions.no_cpython_wrapper
    core.registry:CPUDispatcher.compile
    core.registry:cpu_target.target_context.codegen
    core.runtime:rtsys.initialize
    core.serialize:dumps
    misc.appdirs:AppDirs
"""


@contextlib.contextmanager
def guard_internals() -> Iterator[None]:
    """Convert errors caused by a change in Numba's internals to a RuntimeError with advice."""
    try:
        yield
    except (AttributeError, ImportError, TypeError) as error:
        raise RuntimeError(
            f"fastclust cannot work with Numba {numba.__version__}, whose internals have changed "
            f"({error}). Upgrade fastclust, or install a Numba that it was tested with: "
            "pip install 'numba<0.69'."
        ) from error


@guard_internals()
def check_internals() -> None:
    for name in _INTERNAL_NAMES.split():
        pkgutil.resolve_name(f"numba.{name}")
