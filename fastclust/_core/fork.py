"""Fork hooks that wait while another thread imports or compiles for fastclust.

Only the forking thread exists in the child, so the locks of other threads would never be released,
and the modules that they were importing would stay partially initialized.

A lock of our own could not cover the imports that NumPy, SciPy and Numba defer to their first
calls, and waiting for every import would stall unrelated forks. So the hook inspects the stacks.
"""

import _imp

# These two modules acquire locks before a fork, which the thread that we wait for may need. Fork
# hooks run in reverse order of registration, so importing the modules first makes our hook run
# before theirs.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import threading
import time
import traceback
from contextlib import ExitStack
from types import FrameType
from typing import Any

_TIMEOUT_SECONDS = 60.0  # in case the import is itself waiting for the forking thread
_POLL_SECONDS = 0.01
_held_locks = ExitStack()


def _is_importing_for_fastclust(innermost: FrameType) -> bool:
    """Return True if the stack is inside an import of fastclust, or one that fastclust caused."""
    is_importing = False
    for frame, _ in traceback.walk_stack(innermost):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_importing |= package == "importlib" or frame.f_code.co_qualname == "<module>"
        if is_importing and package == "fastclust":
            return True
    return False


def _get_compiler_lock() -> Any:
    """Return Numba's compiler lock, or None if Numba has not been imported."""
    return getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)


def _acquire_locks() -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with ExitStack() as locks:
            if compiler_lock := _get_compiler_lock():
                locks.enter_context(compiler_lock)
            _imp.acquire_lock()  # no import can begin while this is held
            locks.callback(_imp.release_lock)
            frames = sys._current_frames()
            del frames[threading.get_ident()]
            is_importing = any(map(_is_importing_for_fastclust, frames.values()))
            if compiler_lock is _get_compiler_lock() and not is_importing:
                _held_locks.push(locks.pop_all())
                return
        time.sleep(_POLL_SECONDS)


def _release_locks() -> None:
    _held_locks.pop_all().close()


def register_fork_hooks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_acquire_locks, after_in_parent=_release_locks, after_in_child=_release_locks
        )
