"""Run a benchmark in a child process, so that a segmentation fault loses only one case."""

import multiprocessing
import re
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection

from .report import format_crash_row, format_result_row
from .timing import Benchmark, run_case


def _run_cases(benchmark: Benchmark, pattern: str, n_done: int, sender: Connection) -> None:
    """Send each case's title when it starts, and its table row when it ends."""
    warnings.simplefilter("ignore")  # empty clusters, disconnected graphs and so on
    cases = (
        case
        for case in benchmark.generate_cases()
        if (re.search(pattern, case.title) if pattern else not case.is_opt_in)
    )
    for case in islice(cases, n_done, None):
        sender.send(case.title)
        try:
            result = run_case(case, benchmark.time_budget)
            sender.send(format_result_row(case.title, result, benchmark))
        except Exception as error:
            traceback.print_exception(error)
            sender.send(format_crash_row(case.title, type(error).__name__))


def run_benchmark(benchmark: Benchmark, pattern: str = "", n_done: int = 0) -> Iterator[str]:
    """Yield a table row for each case whose title matches `pattern`, after the first `n_done`."""
    context, title = multiprocessing.get_context("fork"), None
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run_cases, args=(benchmark, pattern, n_done, sender))
    child.start()
    sender.close()
    with receiver, suppress(EOFError):
        while True:
            title = receiver.recv()
            yield receiver.recv()
            title, n_done = None, n_done + 1
    child.join()
    if child.exitcode:
        yield format_crash_row(title or "The remaining cases", f"exit code {child.exitcode}")
        if title:
            yield from run_benchmark(benchmark, pattern, n_done + 1)
