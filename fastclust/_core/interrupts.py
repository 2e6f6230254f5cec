"""Ctrl-C during a long call that cannot be split into ranges, such as a sort."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from .._kernels.jit import Array

_MIN_BACKGROUND_SIZE = 2**18  # fewer values are processed before a delay of Ctrl-C is noticeable
_POLL_SECONDS = 0.02


def run_interruptibly[Result](
    task: Callable[[], Result], size: int, is_canceled: Array | None = None
) -> Result:
    """Run `task`, which processes `size` values, while the calling thread handles signals.

    A long task runs on a daemon thread, so it must release the GIL. Its kernels must be compiled
    already, since that thread must not be inside LLVM when the process exits. An interrupt sets
    `is_canceled[0]`, which the task should poll; a NumPy call runs to its end in the background.
    """
    if size < _MIN_BACKGROUND_SIZE:
        return task()
    future: Future[Result] = Future()

    def run_task() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run_task, name="fastclust", daemon=True).start()
        while not future.done():  # a signal that another thread receives does not end a wait
            wait([future], _POLL_SECONDS)
    except BaseException:
        if is_canceled is not None:
            is_canceled[0] = True
        raise
    return future.result()
