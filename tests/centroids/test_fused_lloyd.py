"""Iterations in one kernel call give the bits of the Python loop, which `history=True` selects."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastclust as fc
from fastclust._core import steps
from fastclust._core.threads import ThreadExecutor
from fastclust._kernels.task_queue import CLOSED, NEXT_TASK
from fastclust.centroids import state
from fastclust.centroids.means import MeanAccumulator


@pytest.fixture
def fused_counts(monkeypatch):
    """The number of iterations in each kernel call."""
    counts, run_fused_iterations = [], state.run_fused_iterations

    def run_and_record(*args):
        result = run_fused_iterations(*args)
        counts.append(result.n_iter)
        return result

    monkeypatch.setattr(state, "run_fused_iterations", run_and_record)
    return counts


def assert_matches_python_loop(X, init, **options):
    expected = fc.kmeans(X, len(init), init, algorithm="lloyd", history=True, **options)
    for n_threads in (1, 2, 7):
        result = fc.kmeans(X, len(init), init, algorithm="elkan", n_threads=n_threads, **options)
        for name in ("labels", "centers", "inertia", "n_iter", "converged", "sizes"):
            assert_array_equal(getattr(result, name), getattr(expected, name), err_msg=name)


@pytest.mark.parametrize("options", [{}, {"max_iter": 7}, {"tol": 1e-3}])
@pytest.mark.parametrize(("n", "d", "k"), [(2000, 3, 10), (40_000, 4, 12), (6000, 20, 40)])
def test_fused_iterations_match_python_loop(n, d, k, options, fused_counts):
    X = np.random.default_rng(0).normal(size=(n, d))
    assert_matches_python_loop(X, X[:k], **options)
    assert max(fused_counts) > 1


def test_fused_iterations_stop_before_update_with_empty_cluster(fused_counts):
    # The cluster that starts at 5.4 loses its rows in the first iteration.
    X = np.repeat([0.0, 2.6, 3.0, 8.0, 8.4, 8.5, 11.0], [1, 30, 1, 1, 15, 15, 1])[:, None]
    assert_matches_python_loop(X, np.array([[0.0], [5.4], [11.0]]))
    assert fused_counts[0] == 0


def test_fused_iterations_recompute_inaccurate_sums(monkeypatch):
    # One row leaves the lower cluster in each iteration, until only the tiny value remains.
    X, weights = np.c_[[1e-14, 0.2, 0.35, 0.6, 1.0]], np.array([1e5, 1e3, 100, 10, 1])
    flags, record_moves = [], MeanAccumulator.record_moves
    monkeypatch.setattr(
        MeanAccumulator, "record_moves", lambda *a: flags.append(a[-1]) or record_moves(*a)
    )
    assert_matches_python_loop(X, np.array([[0.9], [1.0]]), sample_weight=weights)
    assert flags.count(False) == 4, "once in the Python loop, and once for each thread count"


def test_threads_resume_after_each_task(monkeypatch):
    monkeypatch.setattr(steps, "_MAX_CALL_COST", 20e3)
    monkeypatch.setattr(steps, "_MAX_RUN_COST", 200e3)
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    seeds = fc.kmeans_seeds(X, 30, rng=0, n_threads=3)
    assert_matches_python_loop(X, X[seeds], max_iter=12)
    monkeypatch.undo()
    assert_array_equal(seeds, fc.kmeans_seeds(X, 30, rng=0, n_threads=1))


def test_exception_in_one_thread_closes_the_queue():
    queues = []

    def run_tasks(queue):
        queues.append(queue)
        if len(queues) >= 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        steps.StepRunner(ThreadExecutor(3), 1e6, 10).run(run_tasks, [4])
    assert queues[0].counters[NEXT_TASK] == CLOSED
