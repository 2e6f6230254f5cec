"""The record of which implementation ran each drop-in call, for the debug log and the report."""

import contextlib
import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

log = logging.getLogger("fastclust")


@dataclass(slots=True)
class _Call:
    fallback_reason: str = ""
    nested_seconds: float = 0.0


class CallReport:
    """The number of calls and their time, by name and by the reason that the original ran."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = Counter[tuple[str, str]]()
        self._seconds = defaultdict[tuple[str, str], float](float)

    def add_call(self, name: str, reason: str, seconds: float) -> None:
        with self._lock:
            self._counts[name, reason] += 1
            self._seconds[name, reason] += seconds

    def __str__(self) -> str:
        with self._lock:
            totals = sorted(self._seconds.items(), key=lambda item: -item[1])
        if not totals:
            return "The program made no call that fastclust replaces."
        width = max(len(name) for (name, _), _ in totals)
        lines = [f"{'Call':<{width}}  Ran        Count   Seconds  Reason"]
        for (name, reason), seconds in totals:
            library, count = "original" if reason else "fastclust", self._counts[name, reason]
            lines.append(f"{name:<{width}}  {library:<9} {count:>6} {seconds:>9.3f}  {reason}")
        return "\n".join(line.rstrip() for line in lines)


_current_call = ContextVar[_Call | None]("fastclust_call", default=None)
_reports: list[CallReport] = []


@contextlib.contextmanager
def collect_calls() -> Iterator[CallReport]:
    """Add the calls of every thread to the yielded report."""
    _reports.append(report := CallReport())
    try:
        yield report
    finally:
        _reports.remove(report)


@contextlib.contextmanager
def record_call(name: str) -> Iterator[None]:
    """Record the block as a call that fastclust ran, unless it calls `record_fallback`."""
    caller, call, start = _current_call.get(), _Call(), time.perf_counter()
    try:
        with _current_call.set(call):
            yield
    finally:
        seconds, reason = time.perf_counter() - start, call.fallback_reason
        if caller:
            caller.nested_seconds += seconds
        log.debug("%s: %s", name, f"the original ran ({reason})" if reason else "fastclust ran")
        for report in _reports:
            report.add_call(name, reason, seconds - call.nested_seconds)


def record_fallback(reason: str | Exception) -> None:
    """Record that the original runs the current call. The first reason is kept."""
    if (call := _current_call.get()) and not call.fallback_reason:
        call.fallback_reason = " ".join(str(reason).split()) or repr(reason)
