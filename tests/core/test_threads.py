import os
import signal
import threading

import numpy as np
import pytest

import fastclust as fc
from fastclust._core.threads import ThreadExecutor
from fastclust._kernels.centroids import update
from tests.support import assert_same_fit, call_in_subprocess

X = np.random.default_rng(0).random((50_000, 4))


def fit_kmeans():
    return fc.kmeans(X, 20, max_iter=10, rng=0, n_threads=3)


def test_map_runs_tasks_concurrently():
    barrier = threading.Barrier(3, timeout=60)
    assert sorted(ThreadExecutor(3).map(lambda _: barrier.wait(), 3, 1e9)) == [0, 1, 2]


def test_map_propagates_exceptions():
    with pytest.raises(ZeroDivisionError):
        ThreadExecutor(3).map(lambda i: 1 / (i - 5), 9, 1e9)


def test_nested_parallel_for_covers_all_items_in_order():
    def list_items(_):
        return [i for part in ThreadExecutor(3).parallel_for(range, 101, 1e6) for i in part]

    assert ThreadExecutor(3).map(list_items, 5, 1e9) == [list(range(101))] * 5


def fit_before_and_after_fork():
    expected = fit_kmeans()
    if os.fork() == 0:
        signal.alarm(120)
        assert_same_fit(fit_kmeans(), expected)
        test_map_runs_tasks_concurrently()
        os._exit(0)
    assert os.wait()[1] == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork")
def test_pool_restarts_in_forked_child():
    call_in_subprocess(fit_before_and_after_fork)


def test_pool_is_reusable_after_keyboard_interrupt(monkeypatch):
    expected, apply_moves, first_call = fit_kmeans(), update.apply_moves, threading.Lock()

    def interrupt_once(*arguments):
        if first_call.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)
        return apply_moves(*arguments)

    monkeypatch.setattr(update, "apply_moves", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        fit_kmeans()
    assert_same_fit(fit_kmeans(), expected)
