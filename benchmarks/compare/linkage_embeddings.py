"""Linkage of embeddings, against a matrix product in float32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import fastcluster
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn.preprocessing import normalize

import fastclust as fc

from ..realdata import build_paragraph_tfidf, load
from ..suites.common import measure_peak_memory
from .checks import CheckResult
from .timing import Benchmark, Case, Peer

_MATMUL, _PAIR_SEARCH = Peer("NumPy matmul + fastcluster"), Peer("NumPy (pair search only)")
_BLOCK_SIZE = 2048


def _run_matmul_linkage(X: Any, method: str, metric: str) -> np.ndarray:
    X = normalize(X) if metric == "cosine" else X
    products = (X @ X.T).toarray() if sparse.issparse(X) else X @ X.T.copy()
    if metric == "cosine":
        distances = 1 - squareform(products, checks=False)
    else:
        half_sq_norms = products.diagonal() / 2
        products -= half_sq_norms
        products -= half_sq_norms[:, None]
        distances = np.sqrt(np.maximum(-2 * squareform(products, checks=False), 0))
    del products
    return fastcluster.linkage(distances, method, preserve_input=False)


def _make_tree_case(name: str, X: Any, method: str, metric: str) -> Case:
    call = partial(fc.linkage, X, method, metric)

    def check_tree(actual: np.ndarray, expected: np.ndarray, _: Peer) -> CheckResult:
        # The peer's distances are float32, so a few of its merges are not of the closest pair.
        excess = actual[:, 2].sum() / expected[:, 2].sum() - 1
        message = f"sum of heights {excess:+z.4%}, in {measure_peak_memory(call) / 1e6:,.0f} MB"
        return CheckResult(abs(excess) < 1e-3, message)

    peer_calls = {_MATMUL: partial(_run_matmul_linkage, X, method, metric)}
    return Case(f"{X.shape[0]:,} {name}, {method} {metric}", call, peer_calls, check_tree)


def _find_pairs_below(X: np.ndarray, threshold: float) -> np.ndarray:
    X, pairs = normalize(X), []
    for start in range(0, len(X), _BLOCK_SIZE):
        products = X[start : start + _BLOCK_SIZE] @ X[start:].T
        flat_indices = np.flatnonzero(products > 1 - threshold)
        pairs.append(start + np.array(np.divmod(flat_indices, products.shape[1])))
    return np.concatenate(pairs, axis=1)


def _make_threshold_case(name: str, X: np.ndarray, method: str, threshold: float) -> Case:
    call = partial(fc.agglomerate, X, method=method, metric="cosine", distance_threshold=threshold)

    def check_nested(result: Any, pairs: np.ndarray, _: Peer) -> CheckResult:
        graph = sparse.coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(X), len(X)))
        components = connected_components(graph, directed=False)[1]
        n_clusters = result.labels.max() + 1
        is_nested = len(np.unique(np.c_[result.labels, components], axis=0)) == n_clusters
        return CheckResult(is_nested, f"{n_clusters:,} clusters within the pairs' components")

    peer_calls = {_PAIR_SEARCH: partial(_find_pairs_below, X, threshold)}
    return Case(f"{len(X):,} {name}, {method} below {threshold}", call, peer_calls, check_nested)


def generate_cases() -> Iterator[Case]:
    yield _make_tree_case("mbert", load("mbert", 15_000), "average", "cosine")
    X = load("multilingual", 30_000)
    for method, metric in [("average", "cosine"), ("complete", "cosine"), ("average", "euclidean")]:
        yield _make_tree_case("multilingual", X, method, metric)
    yield _make_tree_case("paragraphs", build_paragraph_tfidf()[:8000], "average", "cosine")
    for name, n_rows in [("mbert", 15_000), ("multilingual", 100_000)]:
        for method in ("average", "complete"):
            yield _make_threshold_case(name, load(name, n_rows), method, 0.2)


BENCHMARKS = {
    "linkage-embeddings": Benchmark(
        generate_cases,
        "Whole trees, against a float32 matrix product and fastcluster, with fastclust's peak "
        "memory. Clusters under a cosine threshold, against a blocked matrix product that only "
        "finds the pairs below it.",
    )
}
