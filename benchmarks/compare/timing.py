"""Benchmark records and timing. The calls of a case get the same data, and are interleaved."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from .checks import Check, CheckResult

Call = Callable[[], Any]
_MAX_ROUNDS = 3
_MAX_RUNS_PER_ROUND = 200
_WARMUP_ROWS = 2000
_POLL_SECONDS = 0.005  # longer than one tick of the process CPU clock


class Peer(NamedTuple):
    name: str
    is_serial: bool = False  # whether the peer runs this workload on one thread


SKLEARN = Peer("scikit-learn")
SERIAL_SKLEARN = Peer("scikit-learn", is_serial=True)
SCIPY = Peer("SciPy", is_serial=True)
THREADED_SCIPY = Peer("SciPy")  # `vq` multiplies matrices with BLAS
NUMPY = Peer("NumPy", is_serial=True)
FASTCLUSTER = Peer("fastcluster", is_serial=True)
KMEDOIDS = Peer("kmedoids")
FAISS = Peer("faiss")
SUPERKMEANS = Peer("SuperKMeans")
E_MEANS = Peer("e-means")
RABITQLIB = Peer("rabitqlib")


class TimedResult(NamedTuple):
    """A result and its duration. A call may return one to exclude a subprocess's start-up."""

    seconds: float
    result: Any


class Case(NamedTuple):
    title: str
    call: Call  # fastclust's
    peer_calls: dict[Peer, Call]
    check: Check
    is_opt_in: bool = False  # whether the case is so slow that it runs only if `--only` selects it


class Benchmark(NamedTuple):
    generate_cases: Callable[[], Iterator[Case]]
    description: str
    time_budget: float = 0.15  # seconds of repeated runs per case
    is_slowdown: bool = False  # the peer is fastclust on an easier input, so the ratio is inverted


class CaseResult(NamedTuple):
    seconds: float
    serial_seconds: float | None
    peer_seconds: dict[Peer, float]
    check_results: dict[Peer, CheckResult]


_get_thread_controller = functools.cache(ThreadpoolController)


def wait_until_idle() -> None:
    """Wait for BLAS and OpenMP threads to stop spinning, which would slow the next call."""
    for _ in range(40):
        start = time.process_time()
        time.sleep(_POLL_SECONDS)
        if time.process_time() - start < _POLL_SECONDS / 5:
            return


def time_call(call: Call) -> TimedResult:
    start = time.perf_counter()
    result = call()
    if isinstance(result, TimedResult):
        return result
    return TimedResult(time.perf_counter() - start, result)


def time_once(function: Callable[[Any], Any], X: Any) -> Call:
    """Return a call for a slow peer, which warms up on a few rows and then reuses one timing."""

    @functools.cache
    def call() -> TimedResult:
        function(X[:_WARMUP_ROWS])
        return time_call(functools.partial(function, X))

    return call


def measure_best_times(
    calls: Sequence[Call], time_budget: float, serial_index: int | None = None
) -> list[TimedResult]:
    """Return each call's minimum time. `calls[serial_index]` is limited to one thread.

    The calls are interleaved, so that a change in machine load affects all of them. Each runs
    twice (the first run is a warm-up), and then repeats until `time_budget` seconds are used.
    """
    best = [TimedResult(math.inf, None)] * len(calls)

    def run_round(n_runs: int) -> None:
        for i, call in enumerate(calls):
            with _get_thread_controller().limit(limits=1) if i == serial_index else nullcontext():
                for _ in range(n_runs):
                    seconds, result = time_call(call)
                    best[i] = TimedResult(min(seconds, best[i].seconds), result)
            if best[i].seconds * n_runs > _POLL_SECONDS:
                wait_until_idle()

    run_round(1)
    run_round(1)
    n_runs = int(time_budget / sum(timing.seconds for timing in best))
    for _ in range(min(n_runs, _MAX_ROUNDS)):
        run_round(min(max(1, n_runs // _MAX_ROUNDS), _MAX_RUNS_PER_ROUND))
    return best


def run_case(case: Case, time_budget: float) -> CaseResult:
    calls = [case.call, *case.peer_calls.values()]
    serial_index = len(calls)
    if has_serial_peer := any(peer.is_serial for peer in case.peer_calls):
        calls.append(case.call)
    timings = measure_best_times(calls, time_budget, serial_index)
    seconds, actual = timings[0]
    peer_timings = dict(zip(case.peer_calls, timings[1:serial_index], strict=True))
    return CaseResult(
        seconds,
        timings[serial_index].seconds if has_serial_peer else None,
        {peer: timing.seconds for peer, timing in peer_timings.items()},
        {peer: case.check(actual, timing.result, peer) for peer, timing in peer_timings.items()},
    )
