"""Batch k-means against scikit-learn, faiss and SuperKMeans."""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from sklearn import cluster, datasets

import fastclust as fc

from ..realdata import load
from .checks import (
    CheckResult,
    check_close,
    check_cost,
    check_equal,
    check_labels,
    check_local_optimum,
    compare_by,
    compare_random_starts,
    compute_inertia,
)
from .kmeans_peers import run_superkmeans, train_faiss
from .timing import FAISS, SKLEARN, SUPERKMEANS, Benchmark, Case, Peer

Problems = Iterable[tuple[str, np.ndarray, int]]  # (dataset name, X, k)
_CLUSTER_COUNTS = {
    "cities": (100, 1000),
    "pixels": (16, 256),
    "flights": (8, 100),
    "fashion50": (30, 256),
    "tokens": (256,),
    "fashion": (10, 256),
}
_MAX_ITER = 30


def format_title(name: str, X: np.ndarray, k: int) -> str:
    return f"{name}, {X.shape[0]:,} × {X.shape[1]:,}, k = {k:,}"


def _load_problems(row_fraction: float = 1) -> Problems:
    for name, cluster_counts in _CLUSTER_COUNTS.items():
        X = load(name)
        X = X[: int(row_fraction * len(X))]
        for k in cluster_counts:
            yield name, X, k


def make_sklearn_model(centers: np.ndarray) -> cluster.KMeans:
    """Return a fitted estimator whose `cluster_centers_` is `centers`."""
    model = cluster.KMeans(len(centers), init=centers, max_iter=1).fit(centers)
    model.cluster_centers_ = centers
    return model


def _make_iteration_case(name: str, X: np.ndarray, k: int) -> Case:
    init, X_float32 = X[:k].copy(), X.astype(np.float32, copy=False)
    call = partial(fc.kmeans, X, k, init, max_iter=_MAX_ITER)
    n_iter = call().n_iter  # below _MAX_ITER if the fit converges
    model = cluster.KMeans(k, init=init, n_init=1, max_iter=n_iter, tol=0)
    peer_calls = {
        SKLEARN: lambda: model.fit(X).cluster_centers_,
        FAISS: lambda: train_faiss(X_float32, k, n_iter, X_float32[:k]).centroids,
    }
    if X.shape[1] >= 32:
        peer_calls[SUPERKMEANS] = partial(
            run_superkmeans, X_float32, k, n_iter, should_assign=False
        )

    def check_inertia(result: fc.KMeansResult, centers: np.ndarray, peer: Peer) -> CheckResult:
        has_same_iterates = peer == SKLEARN and X.dtype == np.float64
        check = check_cost if has_same_iterates else check_local_optimum
        return check(result.inertia, compute_inertia(X, centers))

    return Case(f"{format_title(name, X, k)}, {n_iter} iterations", call, peer_calls, check_inertia)


def generate_iteration_cases() -> Iterator[Case]:
    return itertools.starmap(_make_iteration_case, _load_problems())


def generate_sweep_cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    grid = itertools.product((100, 3000, 50_000), (1, 5, 16, 17, 64, 2000), (2, 20, 500))
    shapes = [(n, d, k) for n, d, k in grid if 5 * k <= n and n * (k + 20) * (d + 20) <= 1e9]
    shapes += [(3000, 2000, 500), (10_000, 2000, 20), (20_000, 64, 500), (20_000, 5, 4000)]
    for n_rows, n_features, k in [*shapes, (10**6, 5, 20)]:
        X = rng.standard_normal((n_rows, n_features), np.float32)
        X += rng.standard_normal((50, n_features), np.float32)[rng.integers(50, size=n_rows)]
        yield _make_iteration_case("blobs", X, k)


def generate_seeding_cases() -> Iterator[Case]:
    for name, X, k in _load_problems(row_fraction=1 / 4):
        if k < 100:
            continue
        call = partial(fc.kmeans_plusplus, X, k, random_state=0)
        peer_calls = {SKLEARN: partial(cluster.kmeans_plusplus, X, k, random_state=0)}
        if X.dtype == np.float64:
            check = compare_by(lambda seeds: seeds[1], check_equal)
        else:  # in float32, scikit-learn's rounding selects different seeds
            check = compare_by(lambda seeds, X=X: compute_inertia(X, seeds[0]), check_local_optimum)
        yield Case(format_title(name, X, k), call, peer_calls, check)


def _make_fit_case(name: str, X: np.ndarray, k: int) -> Case:
    # This is scikit-learn's random stream for `random_state=0`.
    rng = np.random.default_rng(np.random.RandomState(0))
    state = rng.bit_generator.state

    def run_fastclust() -> float:
        rng.bit_generator.state = state
        return fc.kmeans(X, k, tol=1e-4, rng=rng).inertia

    def run_sklearn(seed: int = 0) -> float:
        return cluster.KMeans(k, tol=1e-4, random_state=seed).fit(X).inertia_

    check = compare_random_starts(
        lambda seed: fc.kmeans(X, k, tol=1e-4, rng=seed).inertia, run_sklearn
    )
    return Case(format_title(name, X, k), run_fastclust, {SKLEARN: run_sklearn}, check)


def generate_fit_cases() -> Iterator[Case]:
    return itertools.starmap(_make_fit_case, _load_problems(row_fraction=1 / 4))


def generate_small_fit_cases() -> Iterator[Case]:
    yield _make_fit_case("Iris", datasets.load_iris().data, 3)
    yield _make_fit_case("digits", datasets.load_digits().data, 10)
    for name, n_rows in itertools.product(("flights", "fashion50"), (2000, 10_000)):
        yield _make_fit_case(name, load(name, n_rows), 10)


def generate_predict_cases() -> Iterator[Case]:
    for name, X, k in _load_problems():
        result = fc.kmeans(X, k, X[:k], max_iter=5)
        peer_calls = {SKLEARN: partial(make_sklearn_model(result.centers).predict, X)}
        yield Case(format_title(name, X, k), partial(result.predict, X), peer_calls, check_labels)


def _run_subprocess(code: str, *, empty_cache: bool = False) -> float:
    setup = "import numpy as np; X = np.random.default_rng(0).random((20_000, 8)); X[::2] += 9"
    command = [sys.executable, "-c", f"{setup}; {code}"]
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache_directory} if empty_cache else None
        return float(subprocess.check_output(command, env=environment))


def generate_startup_cases() -> Iterator[Case]:
    code = "import fastclust; print(fastclust.kmeans(X, 2).inertia)"
    peer_code = "from sklearn.cluster import KMeans; print(KMeans(2).fit(X).inertia_)"
    for title, empty_cache in [("cache warm", False), ("cache empty", True)]:
        call = partial(_run_subprocess, code, empty_cache=empty_cache)
        yield Case(title, call, {SKLEARN: partial(_run_subprocess, peer_code)}, check_close)


BENCHMARKS = {
    "kmeans-iterations": Benchmark(
        generate_iteration_cases,
        "Up to 30 iterations from the same centers. SuperKMeans draws its own.",
    ),
    "kmeans-seeding": Benchmark(
        generate_seeding_cases, "Greedy k-means++, from the same random numbers."
    ),
    "kmeans-fit": Benchmark(
        generate_fit_cases, "Seeding, and then iterating to scikit-learn's default tolerance."
    ),
    "kmeans-predict": Benchmark(
        generate_predict_cases, "Assigning rows to the nearest of fixed centers."
    ),
    "kmeans-small": Benchmark(
        generate_small_fit_cases, "Whole fits of small tables with few clusters."
    ),
    "kmeans-start-up": Benchmark(
        generate_startup_cases, "A new process that imports and runs one fit."
    ),
    "kmeans-sweep": Benchmark(
        generate_sweep_cases,
        "Up to 30 iterations on 50 overlapping Gaussian clusters, in many shapes.",
        0.05,
    ),
}
