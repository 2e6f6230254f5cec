"""The default thread count. fastclust is imported late, because the import reads the limit."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.support import call_in_subprocess


def mock_cpus(monkeypatch, n_cpus=6, quota=9):
    from fastclust._core import cpus

    monkeypatch.setattr(os, "process_cpu_count", lambda: n_cpus)
    monkeypatch.setattr(cpus, "_get_cpu_quota", lambda: quota)
    return cpus


def count_threads_used():
    """In a subprocess, run a parallel job on 6 mock CPUs and count the threads that it used."""
    import fastclust as fc

    mock_cpus(pytest.MonkeyPatch())
    fc.standardize(np.arange(4e6).reshape(-1, 4))
    return 1 + sum(thread.name == "fastclust" for thread in threading.enumerate())


@pytest.mark.parametrize(
    ("n_cpus", "quota", "omp_num_threads", "expected"),
    [
        (6, 9, "", 6),
        (6, 3, "", 3),
        (6, 9, "2", 2),
        (6, 9, "4,2", 4),
        (6, 9, "0", 6),
        (2, 9, "x", 2),
    ],
)
def test_default_thread_count_is_minimum_of_limits(
    monkeypatch, n_cpus, quota, omp_num_threads, expected
):
    cpus = mock_cpus(monkeypatch, n_cpus, quota)
    monkeypatch.setenv("OMP_NUM_THREADS", omp_num_threads)
    monkeypatch.setattr(cpus._limit, "n_threads", cpus._read_omp_num_threads())
    assert cpus.get_default_thread_count() == expected


def test_cpu_quota_is_minimum_rounded_up(monkeypatch):
    from fastclust._core import cgroups, cpus

    monkeypatch.setattr(cgroups, "read_cpu_quotas", lambda: [4, 1.5])
    assert cpus._get_cpu_quota.__wrapped__() == 2


@pytest.mark.parametrize(("user_api", "expected"), [(None, 2), ("openmp", 2), ("blas", 6)])
def test_threadpool_limits_affects_only_calling_thread(monkeypatch, user_api, expected):
    from fastclust._core.threads import ThreadExecutor

    cpus = mock_cpus(monkeypatch)
    monkeypatch.setattr(cpus._ThreadLimit, "n_threads", 9)
    monkeypatch.setattr(cpus, "_limit", cpus._ThreadLimit())
    with threadpool_limits(2, user_api), ThreadPoolExecutor(1) as other_thread:
        assert (ThreadExecutor().n_threads, ThreadExecutor(4).n_threads) == (expected, 4)
        assert other_thread.submit(cpus.get_default_thread_count).result() == 6
    assert ThreadExecutor().n_threads == 6


def run_first_call_under_limit():
    mock_cpus(pytest.MonkeyPatch())
    with threadpool_limits(1):
        assert count_threads_used() == 1
    assert count_threads_used() == 6


def test_threadpool_limits_applies_to_first_call():
    call_in_subprocess(run_first_call_under_limit, OMP_NUM_THREADS="")


def run_with_local_cluster(import_first):
    if import_first:
        import fastclust  # noqa: F401
    import distributed

    with distributed.Client(n_workers=1, dashboard_address=None) as client:
        assert client.submit(count_threads_used).result() == 1
    assert os.environ["OMP_NUM_THREADS"] == "1"
    assert count_threads_used() == 6


@pytest.mark.skipif(sys.platform == "win32", reason="requires the environment at process startup")
@pytest.mark.parametrize("import_first", [True, False])
def test_dask_cluster_limits_workers_but_not_parent(monkeypatch, import_first):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    call_in_subprocess(run_with_local_cluster, import_first)


def set_limit_without_cluster():
    os.environ["OMP_NUM_THREADS"] = "1"
    import distributed  # noqa: F401

    assert count_threads_used() == 1


def test_omp_num_threads_applies_when_dask_is_only_imported(monkeypatch):
    for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.delenv(name, raising=False)
    call_in_subprocess(set_limit_without_cluster)
