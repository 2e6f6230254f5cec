"""Approximate k-means with tens of thousands of centers: the time to each peer's inertia."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

import fastclust as fc

from ..realdata import load
from .checks import CheckResult, check_cost
from .kmeans import format_title
from .kmeans_peers import (
    compute_exact_inertia,
    run_e_means,
    run_hierarchical_superkmeans,
    run_rabitqlib,
)
from .timing import E_MEANS, RABITQLIB, SUPERKMEANS, Benchmark, Case, Peer, TimedResult, time_call

_PEER_FUNCTIONS = {
    SUPERKMEANS: run_hierarchical_superkmeans,
    E_MEANS: run_e_means,
    RABITQLIB: run_rabitqlib,
}
_CLUSTER_COUNTS = (16_384, 65_536)
_PASS_COUNTS = (1, 2, 3, 4, 6, 8, 12)
_WARM_UP_CLUSTERS = 2560  # enough to compile the kernels of the two-level method
_N_SUBVECTORS, _ROWS_PER_CENTER = 3, 6


def _fit_approximate(X: np.ndarray, k: int, n_passes: int) -> fc.KMeansResult:
    return fc.kmeans(X, k, algorithm="approximate", max_iter=n_passes, rng=0)


def _generate_peer_cases(name: str, X: np.ndarray, k: int) -> Iterator[Case]:
    """Yield a case for each peer. Every fit is slow, so it runs once and its timing is cached."""

    @cache
    def time_fit(n_passes: int) -> TimedResult:
        _fit_approximate(X[: _ROWS_PER_CENTER * _WARM_UP_CLUSTERS], _WARM_UP_CLUSTERS, n_passes)
        return time_call(partial(_fit_approximate, X, k, n_passes))

    def make_case(peer: Peer) -> Case:
        time_peer = cache(partial(time_call, partial(_PEER_FUNCTIONS[peer], X, k)))
        get_peer_inertia = cache(lambda: compute_exact_inertia(X, time_peer().result))

        def find_pass_count() -> int:
            target = get_peer_inertia()
            sufficient = (n for n in _PASS_COUNTS if time_fit(n).result.inertia <= target)
            return next(sufficient, _PASS_COUNTS[-1])

        def check_inertia(result: fc.KMeansResult, *_: object) -> CheckResult:
            passed, message = check_cost(result.inertia, get_peer_inertia())
            return CheckResult(passed, f"{message} with `max_iter={find_pass_count()}`")

        return Case(
            f"{peer.name}, {format_title(name, X, k)}",
            lambda: time_fit(find_pass_count()),
            {peer: time_peer},
            check_inertia,
            is_opt_in=k > _CLUSTER_COUNTS[0],
        )

    return map(make_case, _PEER_FUNCTIONS)


def generate_cases() -> Iterator[Case]:
    for k in _CLUSTER_COUNTS:
        embeddings = load("multilingual", k * _ROWS_PER_CENTER // _N_SUBVECTORS)
        X = embeddings.reshape(k * _ROWS_PER_CENTER, -1)
        yield from _generate_peer_cases("multilingual subvectors", X, k)


BENCHMARKS = {
    "many-centers": Benchmark(
        generate_cases,
        "The approximate algorithm against hierarchical SuperKMeans, faiss's e-means and "
        "rabitqlib's `QGEMeans`, with their defaults, apart from `max_rebuild_gap=4`, which makes "
        "rabitqlib faster. fastclust gets the smallest `max_iter` of "
        f"{_PASS_COUNTS} that reaches the peer's inertia, and the search for it is not timed. "
        "`max_iter` counts passes, and 1 is the two-level method. Every library labels the rows, "
        "and a peer's inertia is that of exact labels. Each fit runs once. To get "
        f"{_ROWS_PER_CENTER} rows per center, each token embedding is split into {_N_SUBVECTORS} "
        "subvectors. The cases with k = 65,536 take many minutes, and run only with "
        "`--only 65,536`.",
        time_budget=0,
    )
}
