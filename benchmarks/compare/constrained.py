"""Size-constrained k-means, against its peers, an unconstrained fit and a fit on clean data."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from faiss.contrib.e_means import NumpyEmeansBalanced
from k_means_constrained import KMeansConstrained

import fastclust as fc

from ..realdata import load
from ..suites.outliers import SIZE_LIMIT_KINDS, make_uneven_rows
from .checks import CheckResult, check_condition, check_cost, check_local_optimum, compare_by
from .timing import Benchmark, Case, Peer

_MAX_ITER = 20


def _compute_size_bounds(X: np.ndarray, k: int) -> dict[str, int]:
    return {"size_min": len(X) // k, "size_max": -(-len(X) // k)}


def _run_fastclust(X: np.ndarray, k: int, init: np.ndarray) -> np.ndarray:
    return fc.kmeans(X, k, init, max_iter=_MAX_ITER, **_compute_size_bounds(X, k)).labels


def _run_peer(X: np.ndarray, k: int, init: np.ndarray) -> np.ndarray:
    options = {"init": init, "n_init": 1, "max_iter": _MAX_ITER, "tol": 0}
    return KMeansConstrained(k, **options, **_compute_size_bounds(X, k)).fit(X).labels_


def _compute_partition_inertia(X: np.ndarray, labels: np.ndarray) -> float:
    clusters = (X[labels == label] for label in np.unique(labels))
    return float(sum(len(rows) * rows.var(axis=0).sum() for rows in clusters))


def generate_peer_cases(n_rows: int = 10_000) -> Iterator[Case]:
    peer = Peer("k-means-constrained", is_serial=True)
    for name, k in ("fashion50", 20), ("cities", 50):
        X = load(name, n_rows, np.float64)
        init = X[fc.kmeans_seeds(X, k, rng=0)]
        yield Case(
            f"{name}, {len(X):,} rows, k = {k}",
            partial(_run_fastclust, X, k, init),
            {peer: partial(_run_peer, X, k, init)},
            compare_by(partial(_compute_partition_inertia, X), check_cost),
        )


def _check_balanced(
    result: fc.KMeansResult, unconstrained: fc.KMeansResult, _: Peer
) -> CheckResult:
    excess = result.inertia / unconstrained.inertia - 1
    message = f"sizes {result.sizes.min()} to {result.sizes.max()}, inertia {excess:+.1%}"
    return CheckResult(bool(np.ptp(result.sizes) <= 1), message)


def generate_slowdown_cases(n_rows: int = 250_000, k: int = 1024) -> Iterator[Case]:
    X = load("multilingual", n_rows)
    fit = partial(fc.kmeans, X, k, max_iter=_MAX_ITER, rng=0)
    yield Case(
        f"{len(X):,} × {X.shape[1]}, k = {k:,}",
        partial(fit, **_compute_size_bounds(X, k)),
        {Peer("unconstrained"): fit},
        _check_balanced,
    )


def _run_balanced_e_means(X: np.ndarray, k: int) -> np.ndarray:
    model = NumpyEmeansBalanced(X.shape[1], k)
    model.train(X)
    return model.assign(X)[1].ravel()


def _check_against_e_means(
    X: np.ndarray, result: fc.KMeansResult, peer_labels: np.ndarray, _: Peer
) -> CheckResult:
    inertias = (_compute_partition_inertia(X, labels) for labels in (result.labels, peer_labels))
    passed, message = check_local_optimum(*inertias)
    sizes, peer_sizes = result.sizes, np.bincount(peer_labels, minlength=len(result.sizes))
    ranges = f"{sizes.min()} to {sizes.max()} against {peer_sizes.min()} to {peer_sizes.max()}"
    return CheckResult(passed and bool(np.ptp(sizes) <= 1), f"{message}, sizes {ranges}")


def generate_e_means_cases(n_rows: int = 40_000) -> Iterator[Case]:
    for name, k in ("sentences", 256), ("fashion50", 100):
        X = load(name, n_rows)
        yield Case(
            f"{name}, {len(X):,} × {X.shape[1]}, k = {k}",
            partial(fc.kmeans, X, k, max_iter=_MAX_ITER, rng=0, **_compute_size_bounds(X, k)),
            {Peer("balanced e-means"): partial(_run_balanced_e_means, X, k)},
            partial(_check_against_e_means, X),
        )


def _check_equal_sizes(result: fc.KMeansResult, *_: object) -> CheckResult:
    return check_condition(bool(np.ptp(result.sizes) <= 1), "equal sizes")


def generate_uneven_cases(n_rows: int = 40_000) -> Iterator[Case]:
    datasets = {kind: make_uneven_rows(n_rows, kind) for kind in SIZE_LIMIT_KINDS}
    datasets |= {name: load(name, n_rows, np.float64) for name in ("cities", "flights")}
    for name, X in datasets.items():
        clean = np.random.default_rng(0).normal(size=X.shape)
        for k in 50, 400:
            fit = partial(fc.kmeans, max_iter=5, rng=0, **_compute_size_bounds(X, k))
            title = f"{name}, {len(X):,} × {X.shape[1]}, k = {k}"
            peer_calls = {Peer("normal rows"): partial(fit, clean, k)}
            yield Case(title, partial(fit, X, k), peer_calls, _check_equal_sizes)


BENCHMARKS = {
    "limits": Benchmark(
        generate_peer_cases,
        f"k-means with clusters of equal size, for {_MAX_ITER} iterations from the same centers. "
        "Each inertia is recomputed from the labels. k-means-constrained assigns rows by "
        "unsquared distances, so it reaches different local optima.",
    ),
    "balanced": Benchmark(
        generate_slowdown_cases,
        f"The cost of equal cluster sizes on embeddings, with seeding and {_MAX_ITER} iterations.",
        is_slowdown=True,
    ),
    "balanced-e-means": Benchmark(
        generate_e_means_cases,
        f"Equal cluster sizes, with seeding and {_MAX_ITER} iterations, against faiss's balanced "
        "e-means, which runs with its defaults and then assigns the rows with its biases. Its "
        "sizes are only nearly equal, which permits a lower inertia. Each inertia is recomputed "
        "from the labels.",
    ),
    "limits-uneven": Benchmark(
        generate_uneven_cases,
        "Equal cluster sizes on duplicated and skewed rows, with seeding and 5 iterations, against "
        "the same fit on normally distributed rows.",
        is_slowdown=True,
    ),
}
