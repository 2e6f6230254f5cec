"""The process-wide thread pool."""

import math
import operator
import os
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from .cpus import MAX_THREADS, get_default_thread_count

IndexRange = tuple[int, int]

# Costs are estimates in nanoseconds.
_MIN_THREAD_COST = 80e3  # less work does not amortize waking a thread
_MIN_EXTRA_TASK_COST = 400e3  # less work is not split further for load balancing
_MAX_TASK_COST = 30e6  # Ctrl-C waits for the running task


def split_range(n_items: int, n_parts: int) -> list[IndexRange]:
    """Split `range(n_items)` into `n_parts` (start, stop) pairs of nearly equal length."""
    return [(i * n_items // n_parts, (i + 1) * n_items // n_parts) for i in range(n_parts)]


class ThreadLocal[Value](threading.local):
    """A value, such as a scratch buffer, that `factory` creates once in each thread."""

    def __init__(self, factory: Callable[[], Value]) -> None:
        self.value = factory()


class _ThreadPool:
    """Daemon threads. Unlike a `ThreadPoolExecutor`, they work during interpreter shutdown."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._queue: SimpleQueue[tuple[threading.Lock, Callable[[], None]]] = SimpleQueue()
        self._resize_lock = threading.Lock()
        self._size = 0

    def _run_worker(self) -> None:
        while True:
            lock, function = self._queue.get()
            with lock:
                function()
            del function  # otherwise its arrays stay alive until the next request

    def submit(self, function: Callable[[], None], n_workers: int) -> list[threading.Lock]:
        """Queue `function` for `n_workers` threads. Each holds one returned lock while it runs."""
        with self._resize_lock:
            while self._size < n_workers:
                threading.Thread(target=self._run_worker, name="fastclust", daemon=True).start()
                self._size += 1
        locks = [threading.Lock() for _ in range(n_workers)]
        for lock in locks:
            self._queue.put((lock, function))
        return locks


_pool = _ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


class ThreadExecutor:
    """Runs tasks on at most `n_threads` threads: the calling thread and those of the pool.

    The caller waits only for pool threads that have started on its tasks. Nested and concurrent
    calls therefore cannot deadlock: at worst they run serially.
    """

    def __init__(self, n_threads: int | None = None) -> None:
        if n_threads is not None and not (
            hasattr(n_threads, "__index__") and 1 <= n_threads <= MAX_THREADS
        ):
            raise ValueError(
                f"n_threads is {n_threads!r}. Give an integer from 1 to {MAX_THREADS}, "
                "or None for all the CPUs available."
            )
        self._n_threads = n_threads

    @property
    def n_threads(self) -> int:
        """The thread limit. The default is resolved on first use, which small jobs never reach."""
        self._n_threads = self._n_threads or get_default_thread_count()
        return operator.index(self._n_threads)

    def count_threads(self, cost: float) -> int:
        """Return the number of threads to use for a total of `cost` nanoseconds."""
        max_useful = int(cost / _MIN_THREAD_COST)
        return min(self.n_threads, max_useful) if max_useful > 1 else 1

    def count_tasks(self, cost: float, max_per_thread: int = 4) -> int:
        """Return a task count for `cost`, which exceeds `max_per_thread` only to shorten tasks."""
        n_threads = self.count_threads(cost)
        tasks_per_thread = min(max_per_thread, 1 + int(cost / n_threads / _MIN_EXTRA_TASK_COST))
        n_tasks = 1 if n_threads == 1 else n_threads * tasks_per_thread
        return max(n_tasks, math.ceil(cost / _MAX_TASK_COST))

    def map[Result](self, task: Callable[[int], Result], n_tasks: int, cost: float) -> list[Result]:
        """Return `[task(i) for i in range(n_tasks)]`, in parallel if the total `cost` is high."""
        n_workers = min(self.count_threads(cost), n_tasks) - 1
        if n_workers < 1:
            return [task(i) for i in range(n_tasks)]
        pending = deque(range(n_tasks))
        results: list[Any] = [None] * n_tasks
        errors: list[BaseException] = []

        def run_pending() -> None:
            while True:
                try:
                    i = pending.popleft()
                except IndexError:
                    return
                try:
                    results[i] = task(i)
                except BaseException as error:
                    pending.clear()
                    errors.append(error)

        locks = _pool.submit(run_pending, n_workers)
        try:
            run_pending()
        finally:
            pending.clear()
            for lock in locks:
                with lock:  # wait for that thread's running task
                    pass
        if errors:
            raise errors[0]
        return results

    def parallel_for[Result](
        self, task: Callable[..., Result], n_items: int, item_cost: float, *args: Any
    ) -> list[Result]:
        """Call `task(start, stop, *args)` on ranges that partition `range(n_items)`.

        The ranges depend on the thread count, so floats must not be summed across them.
        """
        cost = n_items * item_cost
        if cost < 2 * _MIN_THREAD_COST:
            return [task(0, n_items, *args)]
        ranges = split_range(n_items, min(n_items, self.count_tasks(cost)))
        return self.map(lambda i: task(*ranges[i], *args), len(ranges), cost)
