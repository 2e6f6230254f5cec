"""The two-thread speed-up of k-means fits, and the fraction of time in which one thread is idle.

Idle threads block, so a run on two threads uses one CPU second per second while one thread works
alone, and two otherwise. The serial fraction is therefore 2 - CPU time / wall time. It includes
load imbalance, wake-up latency and waits for the GIL, and needs two otherwise idle cores.
"""

import time
from functools import partial
from typing import NamedTuple

import fastclust as fc

from .compare.timing import Call, wait_until_idle
from .markdown import format_header, format_row
from .realdata import load

FITS = [  # (data set, n_rows, n_clusters, algorithm)
    ("cities", None, 1000, "auto"),
    ("pixels", None, 256, "auto"),
    ("flights", None, 256, "auto"),
    ("fashion50", None, 512, "auto"),
    ("sentences", 60_000, 1024, "auto"),
    ("tokens", None, 256, "auto"),
    ("flights", None, 4096, "approximate"),
    ("sentences", 60_000, 1024, "approximate"),
    ("tokens", None, 1024, "approximate"),
]
_N_ROUNDS = 2


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float


def _time_call(call: Call) -> Timing:
    wait_until_idle()
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    call()
    return Timing(time.perf_counter() - wall_start, time.process_time() - cpu_start)


def measure_fit(name: str, n_rows: int | None, k: int, algorithm: str) -> str:
    """Return the table row of one fit, from the fastest run on each thread count."""
    X = load(name, n_rows)
    calls = [partial(fc.kmeans, X, k, algorithm=algorithm, rng=0, n_threads=n) for n in (1, 2)]
    calls[1]()  # compiles or loads the kernels
    rounds = [[_time_call(call) for call in calls] for _ in range(_N_ROUNDS)]
    serial, parallel = map(min, zip(*rounds, strict=True))
    return format_row(
        f"{name}, {len(X):,} × {X.shape[1]}, k = {k:,}",
        f'`"{algorithm}"`',
        f"{serial.wall_seconds:.2f} s",
        f"{parallel.wall_seconds:.2f} s",
        f"{serial.wall_seconds / parallel.wall_seconds:.2f}×",
        f"{2 - parallel.cpu_seconds / parallel.wall_seconds:.0%}",
    )


if __name__ == "__main__":
    print(format_header("Fit", "Algorithm", "One thread", "Two", "Speed-up", "Serial fraction"))
    for fit in FITS:
        print(measure_fit(*fit), flush=True)
