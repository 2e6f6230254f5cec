"""The variants of k-means, against R, scikit-learn and NumPy."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import cluster

import fastclust as fc

from ..realdata import build_paragraph_tfidf, load
from .checks import Check, CheckResult, check_cost, check_local_optimum
from .kmeans import Problems, format_title
from .timing import NUMPY, SKLEARN, Benchmark, Call, Case, Peer, TimedResult

_R = Peer("R", is_serial=True)
_R_SCRIPT = """
args <- commandArgs(TRUE); n <- as.integer(args[2]); d <- as.integer(args[3])
X <- matrix(readBin(args[1], "double", n * d), n, d, byrow = TRUE)
init <- X[seq_len(as.integer(args[4])), ]
time <- system.time(fit <- suppressWarnings(kmeans(X, init, iter.max = 300, algorithm = args[5])))
cat(time[["elapsed"]], sprintf("%.17g", fit$tot.withinss))
"""
_BATCH_SIZE, _N_EPOCHS = 4096, 3


def _make_case(title: str, fit: Call, peer: Peer, peer_call: Call, check: Check) -> Case:
    """Compare `fit().inertia` with the inertia that `peer_call` returns."""
    return Case(title, lambda: fit().inertia, {peer: peer_call}, check)


def _make_sklearn_case(title: str, fit: partial, model: cluster.KMeans, check: Check) -> Case:
    return _make_case(title, fit, SKLEARN, lambda: model.fit(fit.args[0]).inertia_, check)


def _load_problems(n_rows: int) -> Problems:
    for name, k in [("pixels", 64), ("flights", 100), ("fashion50", 100), ("tokens", 256)]:
        yield name, load(name, n_rows // 3 if name == "tokens" else n_rows), k


def _run_r_kmeans(X: np.ndarray, k: int, algorithm: str) -> TimedResult:
    with tempfile.NamedTemporaryFile() as file:
        X.tofile(file.name)
        arguments = map(str, (file.name, *X.shape, k, algorithm))
        output = subprocess.check_output(["Rscript", "-e", _R_SCRIPT, *arguments])
    return TimedResult(*map(float, output.split()))


def generate_sequential_cases() -> Iterator[Case]:
    for name, k in [("cities", 100), ("flights", 20), ("fashion50", 30)]:
        X = load(name, 15_000)
        # R truncates Hartigan and Wong's quick-transfer stage, so the results can diverge.
        for algorithm, check in [("Hartigan-Wong", check_local_optimum), ("MacQueen", check_cost)]:
            fit = partial(fc.kmeans, X, k, X[:k], algorithm=algorithm.lower())
            title = f"{algorithm}, {format_title(name, X, k)}"
            yield _make_case(title, fit, _R, partial(_run_r_kmeans, X, k, algorithm), check)


def run_numpy_kmedians(X: np.ndarray, init: np.ndarray, n_iter: int) -> float:
    X, centers = np.asarray(X), init.copy()
    for _ in range(n_iter):
        labels = cdist(X, centers, "cityblock").argmin(axis=1)
        for label in np.unique(labels):
            centers[label] = np.median(X[labels == label], axis=0)
    return cdist(X, centers, "cityblock").min(axis=1).sum()


def generate_kmedians_cases() -> Iterator[Case]:
    problems = [("flights", 100_000, 8), ("flights", 50_000, 100), ("fashion50", 20_000, 100)]
    for name, n_rows, k in problems:
        X = load(name, n_rows)
        fit = partial(fc.kmedians, X, k, X[:k], max_iter=10)
        peer_call = partial(run_numpy_kmedians, X, X[:k], 10)
        yield _make_case(format_title(name, X, k), fit, NUMPY, peer_call, check_cost)


def _check_minibatch_fit(
    result: fc.KMeansResult, model: cluster.MiniBatchKMeans, _: Peer
) -> CheckResult:
    if result.n_iter != model.n_steps_:
        return CheckResult(False, f"{result.n_iter} steps against {model.n_steps_}")
    return check_local_optimum(result.inertia, model.inertia_)


def generate_minibatch_cases() -> Iterator[Case]:
    for name, X, k in _load_problems(90_000):
        batch_size = min(_BATCH_SIZE, len(X))
        n_steps, options = _N_EPOCHS * len(X) // batch_size, {"batch_size": batch_size, "tol": 0}
        init = fc.kmeans_plusplus(X[:batch_size], k, random_state=0)[0]
        fit = partial(fc.minibatch_kmeans, X, k, init, max_iter=n_steps, rng=0, **options)
        model = cluster.MiniBatchKMeans(
            k, init=init, max_iter=_N_EPOCHS, max_no_improvement=None, random_state=0, **options
        )
        title = f"{format_title(name, X, k)}, {n_steps} steps"
        yield Case(title, fit, {SKLEARN: partial(model.fit, X)}, _check_minibatch_fit)


def generate_large_minibatch_cases() -> Iterator[Case]:
    X, k = load("sentences"), 4096
    fit, peer = partial(fc.minibatch_kmeans, X, k, rng=0), Peer("kmeans")
    title = format_title("sentences", X, k)
    yield _make_case(title, fit, peer, lambda: fc.kmeans(X, k, rng=0).inertia, check_local_optimum)


def generate_bisecting_cases() -> Iterator[Case]:
    for name, X, k in _load_problems(60_000):
        fit = partial(fc.bisecting_kmeans, X, k, rng=0)
        model = cluster.BisectingKMeans(k, random_state=0)
        yield _make_sklearn_case(format_title(name, X, k), fit, model, check_local_optimum)


def generate_sparse_cases() -> Iterator[Case]:
    X = build_paragraph_tfidf()
    for k in (20, 100):
        init = fc.kmeans(X, k, max_iter=1, rng=0).centers
        fit = partial(fc.kmeans, X, k, init, max_iter=30)
        model = cluster.KMeans(k, init=init, n_init=1, max_iter=30, tol=0)
        yield _make_sklearn_case(format_title("TF-IDF", X, k), fit, model, check_cost)


def generate_refine_cases() -> Iterator[Case]:
    for name in ("cities", "pixels", "flights", "fashion50", "tokens", "fashion"):
        X = load(name, 3000 if name in ("tokens", "fashion") else 15_000)
        fit = partial(fc.kmeans, X, 50, tol=1e-4, refine=True, rng=0)
        model = cluster.KMeans(50, n_init=10, random_state=0)
        yield _make_sklearn_case(format_title(name, X, 50), fit, model, check_local_optimum)


BENCHMARKS = {
    "family-sequential": Benchmark(
        generate_sequential_cases,
        "Hartigan–Wong and MacQueen from the same centers. R's start-up time is excluded.",
    ),
    "family-medians": Benchmark(
        generate_kmedians_cases, "Ten iterations of k-medians from the same centers."
    ),
    "family-minibatch": Benchmark(
        generate_minibatch_cases,
        "`minibatch_kmeans` from the same centers, with equally many batches of 4,096 rows. "
        "fastclust's time includes its final full-batch steps.",
    ),
    "family-minibatch-large": Benchmark(
        generate_large_minibatch_cases,
        "`minibatch_kmeans` against fastclust's own `kmeans` for many clusters, with defaults.",
    ),
    "family-bisecting": Benchmark(
        generate_bisecting_cases, "`bisecting_kmeans`, with each library's defaults."
    ),
    "family-sparse": Benchmark(generate_sparse_cases, "Up to 30 iterations from the same centers."),
    "family-refine": Benchmark(
        generate_refine_cases, "`refine=True` against the best of ten restarts."
    ),
}
