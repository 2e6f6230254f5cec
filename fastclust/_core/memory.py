"""Available memory, and the checks of allocations against it or against `memory_budget`."""

import math
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from . import cgroups

_MAX_UNCHECKED_BYTES = 2**26  # smaller allocations are not worth a query of the available memory


def _get_rlimit_headroom() -> Iterator[int]:
    """Yield the bytes that remain under each resource limit of this process."""
    if psutil.LINUX:
        process = psutil.Process()
        for resource, field in ((psutil.RLIMIT_DATA, "data"), (psutil.RLIMIT_AS, "vms")):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                yield limit - getattr(process.memory_info(), field)


def get_total_memory() -> int:
    """Return the minimum of physical memory, cgroup limits and rlimit headroom, in bytes."""
    limits = cgroups.read_memory_limits()
    return max(0, min([psutil.virtual_memory().total, *limits, *_get_rlimit_headroom()]))


def get_available_memory() -> int:
    """Return the bytes that are available now in the machine, its cgroups and the rlimits."""
    available = cgroups.read_available_memory()
    return max(0, min([psutil.virtual_memory().available, *available, *_get_rlimit_headroom()]))


def allocate_array(shape: tuple[int, ...], dtype: Any, budget: float | None = None) -> NDArray[Any]:
    """Return an uninitialized array, backed by a temporary file if it is too large for memory."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if budget is None:
        is_in_memory = n_bytes <= 2**24 or n_bytes <= get_available_memory() / 2
    else:
        is_in_memory = n_bytes <= max(2**20, budget)
    if is_in_memory:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # otherwise a full disk causes a SIGBUS later
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        return np.memmap(file, dtype, "w+", shape=shape)


def format_bytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e8 else f"{n_bytes / 1e6:.3g} MB"


def can_allocate(n_bytes: float, budget: float | None, fraction: float = 0.5) -> bool:
    """Return True if `n_bytes` is within `budget`, by default `fraction` of available memory."""
    if budget is None:
        return n_bytes <= _MAX_UNCHECKED_BYTES or n_bytes <= fraction * get_available_memory()
    return n_bytes <= budget


def check_available(n_bytes: float, budget: float | None, operation: str, hint: str) -> None:
    """Raise MemoryError if `operation`, which needs `n_bytes`, would exceed the memory limit."""
    if not can_allocate(n_bytes, budget, fraction=0.9):
        if budget is None:
            limit = f"{format_bytes(get_available_memory())} is free"
        else:
            limit = f"memory_budget is {format_bytes(budget)}"
        raise MemoryError(
            f"{operation} needs {format_bytes(n_bytes)} of memory, and {limit}. {hint}"
        )
