"""Runs the kernels that take many short steps from a `TaskQueue`, on several threads.

Waking a thread takes longer than many such steps, and so does the Python between two kernel calls.
"""

import itertools
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from .._kernels.task_queue import CLOSED, COUNTER_SIZE, NEXT_TASK, TaskQueue
from .threads import ThreadExecutor

# Costs are estimates in nanoseconds.
_MAX_CALL_COST = 30e6  # Ctrl-C waits for the running kernel call
_MAX_RUN_COST = 100e6  # for each thread; progress is reported between runs
_AMORTIZED_STEPS = 4  # the steps over which a thread must amortize its waking
_PARTS_PER_THREAD = 6


class StepRunner:
    """Chooses the thread count and task sizes for up to `n_steps` steps of `step_cost` each."""

    def __init__(self, workers: ThreadExecutor, step_cost: float, n_steps: float) -> None:
        self._workers, self._step_cost = workers, step_cost
        self.n_threads = workers.count_threads(step_cost * min(_AMORTIZED_STEPS, (n_steps + 1) / 2))
        self.max_steps = int(min(n_steps, 1 + _MAX_RUN_COST * self.n_threads / step_cost))

    def count_parts(self, cost: float, n_items: int) -> int:
        """Return the task count for a phase that has this `cost` and covers `n_items`."""
        for_balance = min(_PARTS_PER_THREAD * self.n_threads, cost / 5e3) * (self.n_threads > 1)
        return min(n_items, max(1, int(for_balance), math.ceil(cost / _MAX_CALL_COST)))

    def run(self, run_tasks: Callable[[TaskQueue], None], phase_sizes: Sequence[int]) -> None:
        """Call `run_tasks` on each thread until the queue is closed."""
        starts = np.array([0, *itertools.accumulate(phase_sizes)], np.int64)
        max_tasks = 1 + int(_MAX_CALL_COST / self._step_cost * max(phase_sizes))
        queue = TaskQueue(np.zeros(COUNTER_SIZE, np.int64), starts, max_tasks)

        def run_until_closed(_: int) -> None:
            try:
                while queue.counters[NEXT_TASK] != CLOSED:
                    run_tasks(queue)
                    if self.n_threads > 1 and queue.counters[NEXT_TASK] != CLOSED:
                        time.sleep(1e-6)  # a thread that was preempted in a task may need the core
            finally:
                queue.counters[NEXT_TASK] = CLOSED  # an exception stops the other threads too

        self._workers.map(run_until_closed, self.n_threads, self._step_cost * _AMORTIZED_STEPS)
