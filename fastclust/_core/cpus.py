"""The default thread count, which obeys the same limits as an OpenMP library."""

import functools
import math
import os
import sys
import threading

import threadpoolctl

from . import cgroups

MAX_THREADS = 1024


def _has_dask_worker_environment() -> bool:
    """Return True if all the variables that Dask sets for its workers are set in this process."""
    if "distributed" not in sys.modules:
        return False
    variables = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    return all(name in os.environ for name, value in variables.items() if value is not None)


def _read_omp_num_threads() -> int:
    value = os.environ.get("OMP_NUM_THREADS", "")
    # A local Dask cluster leaves its workers' value in the parent, so use the value at startup.
    if value == "1" and _has_dask_worker_environment():
        import psutil

        value = psutil.Process().environ().get("OMP_NUM_THREADS", "")
    outermost = value.split(",")[0].strip()
    return (outermost.isdecimal() and int(outermost)) or MAX_THREADS


class _ThreadLimit(threading.local):
    """As in OpenMP, the variable is read once, and threadpoolctl overrides it for one thread."""

    n_threads = _read_omp_num_threads()


_limit = _ThreadLimit()


@functools.cache
def _get_cpu_quota() -> int:
    return math.ceil(min([MAX_THREADS, *cgroups.read_cpu_quotas()]))


def get_default_thread_count() -> int:
    """Return the minimum of the CPU affinity, the cgroup quota and the calling thread's limit."""
    return min(os.process_cpu_count() or 1, _get_cpu_quota(), _limit.n_threads)


class _ThreadpoolctlController(threadpoolctl.LibController):  # type: ignore[misc]
    """Lets threadpoolctl limit fastclust wherever it limits scikit-learn."""

    user_api = "openmp"
    internal_api = "fastclust"
    # threadpoolctl detects a pool by its shared library. fastclust has none, so it names NumPy's.
    filename_prefixes = ("_multiarray_umath",)

    def get_num_threads(self) -> int:
        return get_default_thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        _limit.n_threads = max(1, num_threads)

    def get_version(self) -> None:
        return None


def register_threadpoolctl_controller() -> None:
    threadpoolctl.register(_ThreadpoolctlController)
