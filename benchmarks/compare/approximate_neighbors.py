"""Approximate neighbors of every row, against pynndescent at the recall that it reaches."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from sklearn.neighbors import NearestNeighbors

import fastclust as fc

from .checks import CheckResult
from .neighbors import load_rows
from .timing import Benchmark, Case, Peer, time_once

_PYNNDESCENT = Peer("pynndescent")
_N_NEIGHBORS, _N_SAMPLE_ROWS = 15, 1000
_DATASETS = "fashion50", "sentences", "mbert", "multilingual"


def _search_pynndescent(X: np.ndarray) -> np.ndarray:
    """pynndescent lists the row itself, so it searches for one more."""
    from pynndescent import NNDescent

    return NNDescent(X, n_neighbors=_N_NEIGHBORS + 1).neighbor_graph[0][:, 1:]


def _compute_sample_distances(X: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the distances from the first rows, a random sample, to their neighbors `indices`."""
    differences = X[:_N_SAMPLE_ROWS, None].astype(float) - X[indices[:_N_SAMPLE_ROWS]]
    return np.linalg.norm(differences, axis=2)


def _build_case(title: str, X: np.ndarray) -> Case:
    peer_call = time_once(_search_pynndescent, X)

    @cache
    def compute_radii() -> np.ndarray:
        index = NearestNeighbors(n_neighbors=_N_NEIGHBORS + 1, algorithm="brute").fit(X)
        indices = index.kneighbors(X[:_N_SAMPLE_ROWS], return_distance=False)
        return _compute_sample_distances(X, indices).max(axis=1, keepdims=True)

    def measure_recall(indices: np.ndarray) -> float:
        return float((_compute_sample_distances(X, indices) <= compute_radii()).mean())

    @cache  # so only the first run, which is the warm-up, waits for the peer
    def measure_peer_recall() -> float:
        return measure_recall(peer_call().result)

    def search() -> np.ndarray:
        graph = fc.build_knn_graph(X, _N_NEIGHBORS, recall=measure_peer_recall())
        return graph.indices.reshape(len(X), -1)

    def check_recall(actual: np.ndarray, expected: np.ndarray, peer: Peer) -> CheckResult:
        recall, peer_recall = measure_recall(actual), measure_recall(expected)
        return CheckResult(recall >= peer_recall, f"recall {recall:.3f} against {peer_recall:.3f}")

    return Case(title, search, {_PYNNDESCENT: peer_call}, check_recall)


def generate_cases() -> Iterator[Case]:
    for name in _DATASETS:
        yield _build_case(*load_rows(name, None, np.float32))


BENCHMARKS = {
    "approximate-neighbors": Benchmark(
        generate_cases,
        f"The {_N_NEIGHBORS} approximate nearest neighbors of every row, in float32. pynndescent "
        "has its defaults, and is timed once. Its recall is then the `recall` of "
        f"`build_knn_graph`. The check measures both on {_N_SAMPLE_ROWS:,} random rows, against "
        "scikit-learn's exact search.",
    )
}
