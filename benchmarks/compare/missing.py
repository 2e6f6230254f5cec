"""k-means with missing values, against fastclust's time on the complete data."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fastclust as fc

from ..realdata import load
from ..suites.missing import add_missing_values
from .checks import CheckResult, check_condition
from .kmeans import format_title
from .timing import Benchmark, Case, Peer

_MAX_ITER, _N_CHECKED_ROWS = 20, 100
_PROBLEMS = [
    ("flights", 200_000, (10, 100, 500)),
    ("fashion50", 60_000, (10, 100, 500)),
    ("tokens", 30_000, (16, 256)),
]


def _check_result(X: np.ndarray, result: Any, complete_result: Any, _: Peer) -> CheckResult:
    if result.n_iter != complete_result.n_iter:
        return CheckResult(False, f"{result.n_iter} iterations against {complete_result.n_iter}")
    costs = np.nansum((X[:_N_CHECKED_ROWS, None].astype(float) - result.centers) ** 2, axis=2)
    passed = np.array_equal(costs.argmin(axis=1), result.labels[:_N_CHECKED_ROWS])
    return check_condition(passed, "nearest centers")


def generate_cases() -> Iterator[Case]:
    for name, n_rows, cluster_counts in _PROBLEMS:
        X_complete = load(name, n_rows)
        X = add_missing_values(X_complete, 0.2)
        for k in cluster_counts:
            fit = partial(fc.kmeans, n_clusters=k, rng=0, allow_missing=True)
            n_iter = min(fit(data, max_iter=_MAX_ITER).n_iter for data in (X, X_complete))
            yield Case(
                format_title(name, X, k),
                partial(fit, X, max_iter=n_iter),
                {Peer("complete"): partial(fit, X_complete, max_iter=n_iter)},
                partial(_check_result, X),
            )


BENCHMARKS = {
    "missing": Benchmark(
        generate_cases,
        "The time of k-means with 20% of the values missing at random, divided by its time on the "
        f"complete data. Both include seeding, and run equally many iterations: {_MAX_ITER}, "
        "unless one converges sooner. The target is at most 3.",
        is_slowdown=True,
    )
}
