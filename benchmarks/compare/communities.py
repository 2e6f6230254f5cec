"""Leiden on a given graph, and from rows to labels, against the fastest and the usual peers."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize

import fastclust as fc

from ..realdata import load_labeled_glosses, read_fashion_test_set
from ..suites.communities import build_adjacency
from .checks import CheckResult
from .neighbors import load_rows
from .timing import Benchmark, Case, Peer, TimedResult, time_call, time_once

_IGRAPH, _NETWORKIT = Peer("igraph", is_serial=True), Peer("NetworKit")
_EVOC, _UMAP = Peer("EVoC"), Peer("UMAP + HDBSCAN")
_GRAPHS = [("sentences", 63_000, 15), ("flights", None, 15), ("sentences", None, 50)]
_MODULARITY_ATOL = 0.002
_MAX_UMAP_ROWS = 20_000


def _fit_leiden(X: np.ndarray | None = None, **options: sparse.csr_array) -> np.ndarray:
    return fc.leiden(X, rng=0, **options).labels


def _time_igraph(adjacency: sparse.csr_array) -> TimedResult:
    import igraph

    edges = sparse.triu(adjacency)
    graph = igraph.Graph(adjacency.shape[0], np.transpose(edges.coords))
    weights = edges.data.tolist()
    return time_call(
        lambda: graph.community_leiden("modularity", weights, n_iterations=2).membership
    )


def _time_networkit(adjacency: sparse.csr_array) -> TimedResult:
    import networkit

    edges = sparse.triu(adjacency)
    coordinates = tuple(indices.astype(np.uint64) for indices in edges.coords)
    graph = networkit.GraphFromCoo((edges.data, coordinates), adjacency.shape[0], weighted=True)
    return time_call(
        lambda: networkit.community.ParallelLeiden(graph).run().getPartition().getVector()
    )


def _compute_modularity(adjacency: sparse.csr_array, labels: np.ndarray) -> float:
    labels, edges = np.asarray(labels), adjacency.tocoo()
    shares = edges.data / edges.data.sum()
    internal_share = shares[labels[edges.row] == labels[edges.col]].sum()
    return float(internal_share - np.square(np.bincount(labels[edges.row], shares)).sum())


def _check_modularity(
    adjacency: sparse.csr_array, actual: np.ndarray, expected: np.ndarray, peer: Peer
) -> CheckResult:
    score, peer_score = (_compute_modularity(adjacency, labels) for labels in (actual, expected))
    message = f"modularity {score:.4f} against {peer_score:.4f}"
    return CheckResult(score >= peer_score - _MODULARITY_ATOL, message)


def generate_graph_cases() -> Iterator[Case]:
    for name, n_rows, n_neighbors in _GRAPHS:
        title, X = load_rows(name, n_rows, np.float32)
        adjacency = build_adjacency(X, n_neighbors)
        yield Case(
            f"{title}, {adjacency.nnz / 2e6:.1f} million edges",
            partial(_fit_leiden, adjacency=adjacency),
            {
                _IGRAPH: cache(partial(_time_igraph, adjacency)),
                _NETWORKIT: cache(partial(_time_networkit, adjacency)),
            },
            partial(_check_modularity, adjacency),
        )


def _fit_evoc(X: np.ndarray) -> np.ndarray:
    from evoc import EVoC

    return EVoC().fit_predict(X)


def _fit_umap_and_hdbscan(X: np.ndarray, **options: bool) -> np.ndarray:
    from hdbscan import HDBSCAN
    from umap import UMAP

    embedding = UMAP(n_components=5, min_dist=0.0, metric="cosine", **options).fit_transform(X)
    return HDBSCAN(10).fit_predict(embedding)


@cache
def _compile_umap() -> None:
    """UMAP would skip pynndescent on so few rows, and compile it in the timed call."""
    X = np.random.default_rng(0).random((300, 20), np.float32)
    _fit_umap_and_hdbscan(X, force_approximation_algorithm=True)


def _time_umap(X: np.ndarray) -> TimedResult:
    _compile_umap()
    return time_call(partial(_fit_umap_and_hdbscan, X))


def _check_classes(
    classes: np.ndarray, actual: np.ndarray, expected: np.ndarray, peer: Peer
) -> CheckResult:
    score, peer_score = (adjusted_mutual_info_score(classes, found) for found in (actual, expected))
    message = f"AMI {score:.3f} against {peer_score:.3f}, with {(expected < 0).mean():.0%} noise"
    return CheckResult(score > peer_score, message)


_LABELED_SETS: list[tuple[str, Callable[[], tuple[np.ndarray, np.ndarray]]]] = [
    ("digits", partial(load_digits, return_X_y=True)),
    ("Fashion-MNIST test images", read_fashion_test_set),
    ("sentences", partial(load_labeled_glosses, _MAX_UMAP_ROWS)),
    ("sentences", load_labeled_glosses),
]


def generate_topic_cases() -> Iterator[Case]:
    for name, load_set in _LABELED_SETS:
        X, classes = load_set()
        X = normalize(X).astype(np.float32)
        peer_calls = {_EVOC: time_once(_fit_evoc, X)}
        if len(X) <= _MAX_UMAP_ROWS:
            peer_calls[_UMAP] = cache(partial(_time_umap, X))
        title = "{}, {:,} × {}".format(name, *X.shape)
        yield Case(title, partial(_fit_leiden, X), peer_calls, partial(_check_classes, classes))


BENCHMARKS = {
    "leiden": Benchmark(
        generate_graph_cases,
        "Leiden on weighted neighbor graphs, at resolution 1. igraph runs two iterations, as "
        "fastclust does, and NetworKit's `ParallelLeiden` has its defaults. The peers are timed "
        "once, without the construction of their graph objects. The check allows a modularity "
        f"that is {_MODULARITY_ATOL} lower.",
        2.0,
    ),
    "topics": Benchmark(
        generate_topic_cases,
        "From float32 rows of unit length to labels: `leiden` and EVoC with their defaults, and "
        "UMAP + HDBSCAN with BERTopic's. The peers are timed once, after their compilation. AMI is "
        "the adjusted mutual information with the known classes, in which a peer's noise is one "
        "cluster. The classes of the sentences are WordNet's lexicographer files. The check "
        "requires a higher AMI than the peer's.",
        2.0,
    ),
}
