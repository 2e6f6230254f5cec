"""Each accelerated code path on data with outliers. The target slowdown is at most 2."""

import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

import fastclust as fc

from .common import CENTER_METHODS, LINKAGE_METHODS, make_blobs
from .density import estimate_radius

SIZE_FACTORS = {"small": 0.1, "medium": 1, "large": 3}  # multipliers of the row count
N_CLUSTERS, MAX_ITER = 64, 5
SPARSE_OPERATIONS = ["fit", "predict", "transform"]
NEIGHBOR_OPERATIONS = ("neighbors", "DBSCAN", "HDBSCAN")
OUTLIER_KINDS = (
    "one outlier",
    "a sentinel in a third of a column",
    "one huge value",
    "one large column",
)
SIZE_LIMIT_KINDS = ("half zeros", "25 distinct rows", "rounded", "lognormal", "Pareto")


def add_outliers(X: np.ndarray, kind: str) -> np.ndarray:
    X = X.copy()
    match kind:
        case "one outlier":
            X[-1, 0] = 999_999_999
        case "a sentinel in a third of a column":
            X[::3, 0] = -9999
        case "one huge value":
            X[-1, 0] = 3e38
        case "one large column":
            X[:, 0] = np.random.default_rng(0).integers(1990, 2025, len(X))
    return X


def make_uneven_rows(n_rows: int, kind: str) -> np.ndarray:
    """Return two columns whose duplicates or skew force rows far from their nearest centers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2))
    return {
        "normal": X,
        "half zeros": X * (rng.random((n_rows, 1)) < 0.5),
        "25 distinct rows": rng.integers(5, size=X.shape).astype(float),
        "rounded": X.round(1),
        "lognormal": np.exp(1.5 * X),
        "Pareto": rng.pareto(1.2, X.shape),
    }[kind]


def make_sparse_blobs(n_rows: int) -> np.ndarray:
    """Return a dense array with 1,000 columns and about 2% nonzero values."""
    X = make_blobs(n_rows, 1000)
    return np.where(X > 4.5, X / 20, 0)


def prepare_graph_fit(X: np.ndarray, n_sources: int, module: Any = fc) -> Callable[[], Any]:
    """Return a fit on the graph from the first `n_sources` rows to their 10 nearest neighbors."""
    targets = KDTree(X).query(X[:n_sources], 11)[1][:, 1:].ravel()
    edges = np.arange(n_sources).repeat(10), targets
    graph = sparse.csr_array((np.ones(len(targets)), edges), (len(X), len(X)))

    def fit_model() -> Any:
        model = module.AgglomerativeClustering(10, connectivity=graph, compute_distances=True)
        with warnings.catch_warnings(action="ignore"):  # the graph is disconnected
            return model.fit(X)

    return fit_model


def _prepare_fit(function: Callable[..., Any], X: Any, **options: Any) -> Callable[[], Any]:
    init = sparse.csr_array(X[:N_CLUSTERS]).toarray()
    return partial(function, X, N_CLUSTERS, init, **{"max_iter": MAX_ITER, **options})


def _prepare_transform(X: Any) -> Callable[[], Any]:
    model = fc.KMeans(N_CLUSTERS, init=_prepare_fit(fc.kmeans, X)().centers, max_iter=1).fit(X)
    return lambda: (model.transform(X), model.cluster_centers_)


def _prepare_predict(X: Any) -> Callable[[], Any]:
    result = _prepare_fit(fc.kmeans, X)()
    return lambda: (result.predict(X), result.centers)


def _prepare_linkage(method: str, X: np.ndarray) -> Callable[[], Any]:
    return partial(fc.linkage, X, method)


# Each factory takes X, does the untimed setup, and returns the call to time.
CALL_FACTORIES: dict[str, Callable[[Any], Callable[[], Any]]] = {
    "fit": partial(_prepare_fit, fc.kmeans),
    "seeding": lambda X: partial(fc.kmeans_plusplus, X, N_CLUSTERS, random_state=0),
    "predict": _prepare_predict,
    "transform": _prepare_transform,
    "mini-batch": partial(_prepare_fit, fc.minibatch_kmeans, max_iter=20, tol=0, rng=0),
    "k-medians": partial(_prepare_fit, fc.kmedians),
    "k-medoids": lambda X: partial(fc.kmedoids, X, 10, rng=0),
    "silhouette": lambda X: partial(fc.metrics.silhouette_samples, X, np.arange(len(X)) % 10),
    "neighbors": lambda X: partial(fc.build_knn_graph, X),
    "DBSCAN": lambda X: partial(fc.dbscan, X, 1.001 * estimate_radius(X, 4)),
    "HDBSCAN": lambda X: partial(fc.hdbscan, X, 15),
    **{method: partial(_prepare_linkage, method) for method in LINKAGE_METHODS},
}


def get_dense_shapes(operation: str) -> list[tuple[int, int]]:
    """Return a low- and a high-dimensional shape, which use different kernels."""
    if operation in ("single", *CENTER_METHODS, *NEIGHBOR_OPERATIONS):
        return [(8000, 3), (3000, 64)]
    if operation in (*LINKAGE_METHODS, "k-medoids", "silhouette"):
        return [(3000, 3), (2000, 64)]
    return [(100_000, 3), (20_000, 128)]


def _prepare_calls(operation: str, X: np.ndarray, convert: Callable = np.asarray) -> list[Callable]:
    variants = X, *(add_outliers(X, kind) for kind in OUTLIER_KINDS)
    return [CALL_FACTORIES[operation](convert(variant)) for variant in variants]


class _SlowdownSuite:
    """Times `self.calls` in one process. The first call is the baseline, on clean data."""

    timeout = 300

    def track_worst_slowdown(self, *_):
        baseline, *seconds = (min(timeit.repeat(call, number=1, repeat=3)) for call in self.calls)
        return max(seconds) / baseline

    track_worst_slowdown.unit = "times the clean time"


class Dense(_SlowdownSuite):
    params = (list(SIZE_FACTORS), list(CALL_FACTORIES), ["low", "high"])
    param_names = ("size", "operation", "dimensionality")

    def setup(self, size, operation, dimensionality):
        n_rows, n_features = get_dense_shapes(operation)[dimensionality == "high"]
        X = make_blobs(int(SIZE_FACTORS[size] * n_rows), n_features)
        self.calls = _prepare_calls(operation, X)


class Sparse(_SlowdownSuite):
    params = (list(SIZE_FACTORS), SPARSE_OPERATIONS)
    param_names = ("size", "operation")

    def setup(self, size, operation):
        X = make_sparse_blobs(int(SIZE_FACTORS[size] * 10_000))
        self.calls = _prepare_calls(operation, X, sparse.csr_array)


class Duplicates(_SlowdownSuite):
    params = (list(SIZE_FACTORS), ["complete", "average", "weighted"], ["cosine", "euclidean"])
    param_names = ("size", "method", "metric")

    def setup(self, size, method, metric):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(max(4000, int(SIZE_FACTORS[size] * 20_000)), 128))
        n_duplicates = len(X) * 15 // 100
        variants = [X]
        for group_size, noise in ((n_duplicates, 0), (n_duplicates, 1e-3), (50, 0), (50, 1e-3)):
            duplicates = X[np.arange(n_duplicates) // group_size]
            duplicates += noise * rng.normal(size=duplicates.shape)
            variants.append(rng.permutation(np.vstack([X[n_duplicates:], duplicates])))
        threshold = 0.05 if metric == "cosine" else 3.5
        fit = partial(fc.agglomerate, method=method, metric=metric, distance_threshold=threshold)
        self.calls = [partial(fit, variant) for variant in variants]


class SizeLimits(_SlowdownSuite):
    params = (list(SIZE_FACTORS), [50, 400])
    param_names = ("size", "n_clusters")

    def setup(self, size, n_clusters):
        n_rows = int(SIZE_FACTORS[size] * 40_000)
        fit = partial(fc.kmeans, max_iter=MAX_ITER, size_max=-(-n_rows // n_clusters), rng=0)
        variants = (make_uneven_rows(n_rows, kind) for kind in ("normal", *SIZE_LIMIT_KINDS))
        self.calls = [partial(fit, X, n_clusters) for X in variants]


class DisconnectedGraph(_SlowdownSuite):
    params = (list(SIZE_FACTORS),)
    param_names = ("size",)

    def setup(self, size):
        X = make_blobs(int(SIZE_FACTORS[size] * 2000), 3)
        self.calls = [prepare_graph_fit(X, n_sources) for n_sources in (len(X), len(X) // 100)]
