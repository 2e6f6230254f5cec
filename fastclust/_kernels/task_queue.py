"""A lock-free task queue, with which several threads run many short steps in one kernel call.

A step is a fixed sequence of phases, and a phase has a fixed number of tasks. A task can be claimed
only when all earlier phases have finished. Threads therefore wait only for running tasks, so any
number of them can join or leave at any time, and one alone runs every task in order.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from .atomics import add_atomic, compare_and_swap, exchange_atomic, load_atomic
from .emitter import Emitter, Lowering, make_lowering, primitive
from .host import TRIPLE
from .jit import Array, inline, routine

NEXT_TASK, _FINISHED_COUNT, COUNTER_SIZE = 0, 16, 32  # indices in separate cache lines
CLOSED, TIMED_OUT = -1, -2

_HAS_PAUSE = TRIPLE.startswith("x86_64")
_MAX_SPINS = 2**10 if _HAS_PAUSE else 2**16  # tens of microseconds


class TaskQueue(NamedTuple):
    counters: Array  # int64 (COUNTER_SIZE,), initially 0
    phase_starts: Array  # the index of each phase's first task in a step, then the task count
    max_tasks: int  # for one thread in one kernel call


class Task(NamedTuple):
    step: int
    phase: int  # or CLOSED or TIMED_OUT, if there is no task
    part: int
    n_parts: int


@primitive
def _pause(_: Any) -> Lowering:
    """Yield the core's execution units to its other hardware thread."""

    def emit(e: Emitter) -> None:
        if _HAS_PAUSE:
            e.call("llvm.x86.sse2.pause", ir.VoidType())

    return make_lowering(types.void, (), emit)


@routine
def claim_task(queue: TaskQueue) -> Task:
    """Return the next task, which the caller must run and then report with `finish_task`."""
    starts = queue.phase_starts
    for _ in range(_MAX_SPINS):
        index = load_atomic(queue.counters, NEXT_TASK)
        if index == CLOSED:
            return Task(0, CLOSED, 0, 0)
        step, offset = divmod(index, starts[-1])
        phase = 0
        while starts[phase + 1] <= offset:
            phase += 1
        part = offset - starts[phase]
        is_ready = load_atomic(queue.counters, _FINISHED_COUNT) >= index - part
        if is_ready and compare_and_swap(queue.counters, NEXT_TASK, index, index + 1):
            return Task(step, phase, part, starts[phase + 1] - starts[phase])
        _pause()
    return Task(0, TIMED_OUT, 0, 0)


@inline
def finish_task(queue: TaskQueue) -> None:
    add_atomic(queue.counters, _FINISHED_COUNT, 1)


@inline
def close_queue(queue: TaskQueue) -> None:
    """Let no further task start."""
    exchange_atomic(queue.counters, NEXT_TASK, CLOSED)


@inline
def get_range(part: int, n_parts: int, n_items: int) -> tuple[int, int]:
    """Return the (start, stop) of one of `n_parts` nearly equal parts of `range(n_items)`."""
    return part * n_items // n_parts, (part + 1) * n_items // n_parts
