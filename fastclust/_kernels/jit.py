"""The JIT compilation policy.

Kernels are serial and release the GIL, so that a thread pool can run them in parallel. Fast-math
is off, so rounding follows the source exactly. Reference counting is off too, because threads
would contend on its atomic updates. Kernels therefore cannot allocate, and take scratch buffers.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from .cache import KernelCache
from .compiler import KernelCompiler
from .internals import guard_internals

type Array = NDArray[Any]

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}
KERNELS: list[Any] = []  # every kernel that has been imported


@contextlib.contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Defer KeyboardInterrupt to the end of the block: LLVM's Python callbacks would swallow it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    received: list[int] = []
    signal.signal(signal.SIGINT, lambda signum, _: received.append(signum))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    if dispatcher is function:
        raise RuntimeError(
            "NUMBA_DISABLE_JIT is set, but fastclust's kernels use vector instructions and only "
            "run compiled. Unset NUMBA_DISABLE_JIT."
        )
    with guard_internals():
        del dispatcher._cache  # fails if Numba has renamed it, which assigning would not
    dispatcher._cache = KernelCache(function)
    dispatcher.compile = _defer_interrupts()(dispatcher.compile)
    KERNELS.append(dispatcher)
    return cast(Function, dispatcher)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into the kernels that call it. Python must not call it."""
    return cast(
        Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    )


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inline`, but without forced inlining, for long functions."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def dispatch_by_type(implementations: dict[type, Callable[..., Any]]) -> Callable[..., Any]:
    """Return a function that dispatches at compile time on the class of its first argument."""

    def dispatch(*args: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    @overload(dispatch, jit_options={"forceinline": True, **_OPTIONS})
    def _(*args):  # type: ignore[no-untyped-def]  # Numba compares it with the lambda's signature
        implementation = implementations[getattr(args[0], "instance_class", np.ndarray)]
        return lambda *args: implementation(*args)

    return dispatch
