"""Threads, child processes and memory limits. Each scenario runs in a new process."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import fastclust as fc
from fastclust._core.cpus import get_default_thread_count
from tests.support import call_in_subprocess

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires fork and rlimits")


def compute_results():
    X = np.random.default_rng(0).random((1500, 12))
    arrays = [
        fc.kmeans(X, 30, n_init=1, rng=0, n_threads=3).centers,
        fc.kmedians(X, 30, n_init=1, rng=0).centers,
        fc.kmeans(X, 30, "random", 1, algorithm="hartigan-wong", rng=0).centers,
        fc.bisecting_kmeans(X, 30, rng=0).centers,
        fc.linkage(X, "ward"),
        fc.linkage(X, "single", "cityblock"),
        fc.linkage(X, "average", memory_budget=2e8),
        fc.metrics.silhouette_samples(X, np.arange(len(X)) % 5),
        fc.stability(X, 9, over="restarts", n_runs=2, rng=0).counts,
    ]
    return [array.tobytes() for array in arrays]


def compare_threads_and_child_processes():
    import joblib

    with ThreadPoolExecutor(8) as executor:
        expected, *results = executor.map(lambda _: compute_results(), range(8))
    for start_method in ("fork", "spawn"):
        with multiprocessing.get_context(start_method).Pool(1) as pool:
            results.append(pool.apply_async(compute_results).get(300))
    tasks = [joblib.delayed(compute_results)(), joblib.delayed(get_default_thread_count)()]
    joblib_result, n_threads = joblib.Parallel(max(2, get_default_thread_count()))(tasks)
    assert n_threads == 1
    assert all(result == expected for result in [*results, joblib_result])


def test_results_are_identical_in_threads_and_child_processes():
    call_in_subprocess(compare_threads_and_child_processes)


def run_under_memory_limit():
    import resource

    expected, X = compute_results(), np.random.default_rng(1).random((20_000, 2))
    limit = psutil.Process().memory_info().data + 600 * 2**20
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    for oversized_job in (
        lambda: fc.linkage(X, "average", algorithm="matrix"),
        lambda: fc.linkage(X, optimal_ordering=True),
        lambda: fc.divisive(X),
        lambda: fc.hierarchy.cophenet(fc.linkage(X)),
        lambda: fc.hierarchy.cut_tree(fc.linkage(X)),
        lambda: fc.stability(X, 3, n_runs=5000),
        lambda: fc.metrics.contingency_matrix(np.arange(20_000), np.arange(20_000)),
    ):
        with pytest.raises(MemoryError, match=r"needs .* of memory"):
            oversized_job()
    assert fc.linkage(X, "average")[-1, 3] == 20_000
    assert compute_results() == expected


def test_rlimit_raises_memory_error_only_for_oversized_jobs():
    call_in_subprocess(run_under_memory_limit)


def is_in_cached_property():
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_qualname == "cached_property.__get__" for frame, _ in frames)


# For each stage of a first call: an audit event, and a predicate on the event's first argument.
STAGES = {
    "numba_import": ("import", lambda name: name == "numba"),
    "kernel_import": ("import", lambda name: name == "fastclust._kernels.simd"),
    "scipy_import": ("import", lambda name: name.startswith("scipy.spatial._")),
    "compiler_lock": ("open", lambda path: str(path).endswith(".kernel")),
    "cached_property": ("open", lambda _: is_in_cached_property()),
}


def fork_during_first_call(stage):
    (stage_event, is_stage), stage_reached, heights = STAGES[stage], threading.Event(), []

    def delay_stage(event, arguments):
        if event == stage_event and is_stage(arguments[0]) and not stage_reached.is_set():
            stage_reached.set()
            time.sleep(0.5)

    def run_linkage():
        Z = fc.linkage([[1], [3], [9]], "single", "canberra", optimal_ordering=True)
        heights.append(Z[:, 2].tolist())

    sys.addaudithook(delay_stage)
    parent_thread = threading.Thread(target=run_linkage)
    parent_thread.start()
    assert stage_reached.wait(300)
    if os.fork() == 0:
        signal.alarm(300)
        heights.clear()
        run_linkage()
        # A new thread would block on any reentrant lock that the fork hook failed to release.
        child_thread = threading.Thread(target=run_linkage)
        child_thread.start()
        child_thread.join()
        assert heights == [[0.5, 0.5]] * 2
        os._exit(0)
    assert os.wait()[1] == 0
    parent_thread.join()
    assert heights == [[0.5, 0.5]]


@pytest.mark.parametrize("stage", STAGES)
def test_fork_waits_for_first_call_in_another_thread(stage):
    call_in_subprocess(fork_during_first_call, stage)
