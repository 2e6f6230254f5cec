"""k-means on embeddings against faiss's e-means: the time to an inertia that is as low."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fastclust as fc

from ..realdata import load
from .checks import CheckResult, check_cost
from .kmeans import format_title
from .kmeans_peers import compute_exact_inertia, run_e_means
from .timing import E_MEANS, Benchmark, Case, Peer

_INERTIA_RTOL = {"auto": 0.0, "approximate": 0.005}


def _check_inertia(
    X: np.ndarray, rtol: float, result: fc.KMeansResult, centers: np.ndarray, _: Peer
) -> CheckResult:
    return check_cost(result.inertia, compute_exact_inertia(X, centers), rtol=rtol)


def generate_cases() -> Iterator[Case]:
    for name, n_rows, ks in [
        ("sentences", 60_000, (64, 1024, 4096)),
        ("tokens", None, (256, 1024)),
        ("mbert", 40_000, (256,)),
    ]:
        X = load(name, n_rows)
        for k in ks:
            for algorithm, rtol in _INERTIA_RTOL.items():
                call = partial(fc.kmeans, X, k, algorithm=algorithm, rng=0)
                peer_calls = {E_MEANS: partial(run_e_means, X, k)}
                title = f"{algorithm}, {format_title(name, X, k)}"
                yield Case(title, call, peer_calls, partial(_check_inertia, X, rtol))


BENCHMARKS = {
    "e-means": Benchmark(
        generate_cases,
        "The default fit runs to convergence, and must reach an inertia no higher than that of "
        "faiss's e-means, which runs with its defaults and then assigns the rows. The approximate "
        "algorithm must come within 0.5%.",
    )
}
