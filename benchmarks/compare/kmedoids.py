"""k-medoids against FasterPAM in Rust, and against OneBatchPAM where the matrix would be large."""

from collections.abc import Iterator
from functools import partial

import kmedoids
import numpy as np
from onebatch import OneBatchPAM
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

import fastclust as fc

from ..realdata import load
from .checks import check_cost, compare_by
from .timing import KMEDOIDS, Benchmark, Case, Peer

_CLUSTER_COUNTS = 10, 100


def _run_fastclust(X: np.ndarray, k: int, metric: str = "euclidean") -> np.ndarray:
    return fc.kmedoids(X, k, metric, rng=0).medoids


def _run_fasterpam(D: np.ndarray, k: int) -> np.ndarray:
    return kmedoids.fasterpam(D.T, k, random_state=0).medoids


def _run_fasterpam_on_features(X: np.ndarray, k: int) -> np.ndarray:
    return _run_fasterpam(pairwise_distances(X), k)


def _run_onebatch(X: np.ndarray, k: int) -> np.ndarray:
    return OneBatchPAM(k, random_state=0).fit(X).medoid_indices_


def _compute_loss(X: np.ndarray, medoids: np.ndarray) -> float:
    return float(pairwise_distances_argmin_min(X, X[medoids])[1].sum())


def generate_cases(n_matrix_rows: int = 10_000, n_sampled_rows: int = 60_000) -> Iterator[Case]:
    X = load("fashion50", n_matrix_rows)
    check = compare_by(partial(_compute_loss, X), partial(check_cost, rtol=0.002, name="loss"))
    for k in _CLUSTER_COUNTS:
        peer_calls = {KMEDOIDS: partial(_run_fasterpam_on_features, X, k)}
        yield Case(f"{len(X):,} rows, k = {k}", partial(_run_fastclust, X, k), peer_calls, check)
    D = pairwise_distances(X)
    for k in _CLUSTER_COUNTS:
        call = partial(_run_fastclust, D, k, "precomputed")
        yield Case(f"precomputed, k = {k}", call, {KMEDOIDS: partial(_run_fasterpam, D, k)}, check)
    X = load("fashion50", n_sampled_rows)
    check = compare_by(partial(_compute_loss, X), partial(check_cost, name="loss"))
    for k in _CLUSTER_COUNTS:
        call = partial(_run_fastclust, X, k)
        peer_calls = {Peer("onebatch"): partial(_run_onebatch, X, k)}
        yield Case(f"{len(X):,} rows, sampled, k = {k}", call, peer_calls, check)


BENCHMARKS = {
    "kmedoids": Benchmark(
        generate_cases,
        "k-medoids of Fashion-MNIST in 50 principal components. `kmedoids.fasterpam` gets "
        "scikit-learn's distances in column-major order, its fastest layout. Every loss is "
        "recomputed over all rows.",
    )
}
