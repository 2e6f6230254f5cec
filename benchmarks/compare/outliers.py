"""Data with outliers, against fastclust's time on clean data and against scikit-learn."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import fastcluster
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics

import fastclust as fc

from ..realdata import build_paragraph_tfidf
from ..suites.common import LINKAGE_METHODS, make_blobs
from ..suites.outliers import (
    CALL_FACTORIES,
    OUTLIER_KINDS,
    SPARSE_OPERATIONS,
    add_outliers,
    get_dense_shapes,
    make_sparse_blobs,
    prepare_graph_fit,
)
from .checks import (
    CheckResult,
    check_close,
    check_condition,
    check_cost,
    check_heights,
    check_labels,
)
from .density import check_hdbscan
from .hierarchy import check_agglomerative_fit
from .kmeans import format_title, make_sklearn_model
from .timing import SERIAL_SKLEARN, SKLEARN, Benchmark, Case, Peer

_CLEAN = Peer("clean")
_CHECKED_ROWS = slice(-300, None)  # verified by brute force; the last row is the outlier


def _check_nearest(
    X: np.ndarray, labels: np.ndarray, centers: np.ndarray, metric: str
) -> CheckResult:
    distances = cdist(X[_CHECKED_ROWS], centers, metric)
    actual = distances[np.arange(len(distances)), labels[_CHECKED_ROWS]]
    passed = check_close(actual, distances.min(axis=1), rtol=1e-12).passed
    return check_condition(passed, "nearest centers")


def _check_result(
    operation: str, X: np.ndarray, result: Any, clean_result: Any, _: Peer
) -> CheckResult:
    """Verify `result` on `X` by brute force, or against a peer in float64."""
    if operation in LINKAGE_METHODS:
        return check_heights(result, fastcluster.linkage(X.astype(float), operation))
    match operation:
        case "seeding":
            n_distinct = len(np.unique(X[result[1]], axis=0))
            return CheckResult(n_distinct == len(result[1]), f"{n_distinct} distinct seeds")
        case "predict":
            return _check_nearest(X, *result, "euclidean")
        case "k-medoids":
            return _check_nearest(X, result.labels, result.centers, "euclidean")
        case "transform":
            expected = cdist(X[_CHECKED_ROWS], result[1])
            return check_close(result[0][_CHECKED_ROWS], expected, rtol=1e-4, atol=1e-5)
        case "neighbors":
            expected = np.sort(cdist(X[_CHECKED_ROWS], X))[:, 1:16]
            return check_close(result.data.reshape(len(X), -1)[_CHECKED_ROWS], expected)
        case "DBSCAN":
            model = cluster.DBSCAN(result.eps, algorithm="kd_tree")
            return check_labels(result.labels, model.fit_predict(X.astype(float)))
        case "HDBSCAN":
            model = cluster.HDBSCAN(15, algorithm="kd_tree", copy=True)
            return check_hdbscan(result.labels, model.fit_predict(X.astype(float)))
        case "silhouette":
            labels = np.arange(len(X)) % 10
            expected = metrics.silhouette_samples(cdist(X, X), labels, metric="precomputed")
            return check_close(result, expected, rtol=1e-5, atol=1e-6)
    if result.n_iter != clean_result.n_iter:
        return CheckResult(False, f"{result.n_iter} iterations against {clean_result.n_iter}")
    return _check_nearest(X, result.labels, result.centers, result.metric)


def _generate_operation_cases(
    title: str, operation: str, X_clean: np.ndarray, convert: Callable = np.asarray
) -> Iterator[Case]:
    prepare_call, shape = CALL_FACTORIES[operation], "{:,} × {:,}".format(*X_clean.shape)
    peer_calls = {_CLEAN: prepare_call(convert(X_clean))}
    for kind in OUTLIER_KINDS:
        X = add_outliers(X_clean, kind)
        check = partial(_check_result, operation, X)
        # Defer preparation to the warm-up run, so that a crash in it affects only this case.
        get_call = cache(partial(prepare_call, convert(X)))
        yield Case(
            f"{title}, {shape}, {kind}", lambda get_call=get_call: get_call()(), peer_calls, check
        )


def _check_complete_tree(model: Any, *_: object) -> CheckResult:
    nodes = np.sort(model.children_, axis=None)
    passed = np.array_equal(nodes, np.arange(2 * len(model.labels_) - 2))
    return check_condition(passed, "a complete tree")


def generate_slowdown_cases() -> Iterator[Case]:
    for operation in CALL_FACTORIES:
        title = f"{operation} linkage" if operation in LINKAGE_METHODS else operation
        for shape in get_dense_shapes(operation):
            yield from _generate_operation_cases(title, operation, make_blobs(*shape))
    for operation in SPARSE_OPERATIONS:
        X = make_sparse_blobs(10_000)
        yield from _generate_operation_cases(f"sparse {operation}", operation, X, sparse.csr_array)
    X, title = make_blobs(2000, 3), "Ward on a graph, 2,000 × 3, 200 edges instead of 20,000"
    peer_calls = {_CLEAN: prepare_graph_fit(X, len(X))}
    yield Case(title, prepare_graph_fit(X, 20), peer_calls, _check_complete_tree)


def generate_sklearn_cases() -> Iterator[Case]:
    tfidf, k = build_paragraph_tfidf(), 20
    years = np.random.default_rng(0).integers(1990, 2025, (tfidf.shape[0], 1))
    X = sparse.hstack([tfidf, years], format="csr")
    title, init = format_title("TF-IDF with a year column", X, k), X[:k].toarray()

    def fit_model(module: Any) -> Any:
        return module.KMeans(k, init=init, max_iter=10, tol=0).fit(X)

    peer_calls = {SKLEARN: lambda: fit_model(cluster).inertia_}
    check = partial(check_cost, rtol=1e-6)
    yield Case(f"fit, {title}", lambda: fit_model(fc).inertia_, peer_calls, check)
    model = fit_model(fc)
    peer_model = make_sklearn_model(model.cluster_centers_)
    peer_calls = {SKLEARN: partial(peer_model.predict, X)}
    yield Case(f"predict, {title}", partial(model.predict, X), peer_calls, check_labels)
    peer_calls = {SERIAL_SKLEARN: partial(peer_model.transform, X)}
    check = partial(check_close, rtol=1e-6)
    yield Case(f"transform, {title}", partial(model.transform, X), peer_calls, check)

    points, title = make_blobs(100, 3).astype(float), "Ward on a graph, 100 × 3, 30 edges"
    peer_calls = {SERIAL_SKLEARN: prepare_graph_fit(points, 3, cluster)}
    yield Case(title, prepare_graph_fit(points, 3), peer_calls, check_agglomerative_fit)


BENCHMARKS = {
    "dirty": Benchmark(
        generate_slowdown_cases,
        "fastclust's time on float32 data with outliers, divided by its time on the clean data, at "
        "equal iteration counts. The target is at most 2. The outlier is 999,999,999, the sentinel "
        "−9999 and the huge value 3e38. The large column contains years.",
        0.05,
        is_slowdown=True,
    ),
    "dirty-peers": Benchmark(
        generate_sklearn_cases,
        "Sparse data with one large-magnitude column, and a disconnected graph.",
    ),
}
