"""The progress bar, which appears automatically during long jobs in a terminal or a notebook."""

import time
from typing import Any, Self

from .._kernels.notice import is_interactive

_DISPLAY_DELAY_SECONDS = 2.0


class Progress:
    """Counts steps inside a `with` block. Until it is displayed, a step only reads the clock."""

    def __init__(self, title: str, total: int | None, unit: str) -> None:
        self._options: dict[str, Any] = {"desc": title, "total": total, "unit": f" {unit}"}
        self._display_time = time.monotonic() + _DISPLAY_DELAY_SECONDS
        self._n_completed = 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, n_steps: int = 1) -> None:
        self._n_completed += n_steps
        if self._bar is not None:
            self._bar.update(n_steps)
        elif time.monotonic() >= self._display_time:
            self._display_time = float("inf")
            if is_interactive():
                from tqdm import tqdm

                self._bar = tqdm(initial=self._n_completed, leave=False, **self._options)
