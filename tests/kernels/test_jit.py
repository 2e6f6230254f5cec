import signal

import numpy as np
import pytest
from llvmlite.binding.executionengine import ExecutionEngine

import fastclust as fc
from tests.support import call_in_subprocess


def interrupt_compilation():
    # A process started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    standardize = fc.standardize  # imports the kernels
    find_module = ExecutionEngine._find_module_ptr  # called from LLVM's callbacks

    def interrupt(engine, pointer):
        signal.raise_signal(signal.SIGINT)
        return find_module(engine, pointer)

    ExecutionEngine._find_module_ptr = interrupt
    with pytest.raises(KeyboardInterrupt):
        standardize(np.eye(2))
    ExecutionEngine._find_module_ptr = find_module
    assert standardize(np.eye(2))[0, 0] == 1


def test_keyboard_interrupt_during_compilation_is_raised(tmp_path):
    assert not call_in_subprocess(interrupt_compilation, NUMBA_CACHE_DIR=str(tmp_path))


def import_without_jit():
    for name in ("kmeans", "linkage", "metrics", "kmeans"):
        with pytest.raises(RuntimeError, match="Unset NUMBA_DISABLE_JIT"):
            getattr(fc, name)


def test_numba_disable_jit_raises_runtime_error():
    call_in_subprocess(import_without_jit, NUMBA_DISABLE_JIT="1")
