"""The notice that explains the delay of a first call, in a terminal or a notebook."""

import sys

from numba.core import event


def is_interactive() -> bool:
    try:
        return sys.stderr.isatty() or "ipykernel" in sys.modules
    except AttributeError, OSError, ValueError:  # stderr is None, has no `isatty`, or is closed
        return False


class _NoticeListener(event.Listener):
    """Numba sends the event only after a cache miss, and under its compiler lock."""

    _is_first = True

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if self._is_first and module.startswith(__package__):
            self._is_first = False
            if is_interactive():
                print(
                    "fastclust is compiling for this processor, which takes seconds. "
                    "Later runs use the cached code.",
                    file=sys.stderr,
                )

    def on_end(self, compilation: event.Event) -> None:
        pass


def register_notice() -> None:
    event.register("numba:compile", _NoticeListener())
