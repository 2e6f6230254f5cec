"""Small jobs that together compile the kernels."""

import itertools
import tempfile
from importlib.util import find_spec
from typing import Any

import numpy as np


def _compile_kmeans() -> None:
    from scipy.sparse import csr_array

    from .. import standardize, vq
    from ..centroids import KMeansResult, kmeans, kmeans_many, kmedians, minibatch_kmeans

    rng = np.random.default_rng(0)
    # Kernels are compiled for each dtype, each kind of distance bound, and with or without weights.
    for dtype, n_features in itertools.product((np.float32, np.float64, np.uint8), (2, 17)):
        print(f"k-means: {dtype.__name__}, {n_features} features", flush=True)
        X = rng.uniform(1, 200, (20_000, n_features)).astype(dtype)
        for weights in (None, np.ones(len(X))):
            result = kmeans(X, 100, max_iter=3, algorithm="elkan", sample_weight=weights, rng=0)
        result.predict(X)
        result.nearest(X[:9], 2)
        if n_features == 2:  # enough centers for the kd-tree search
            KMeansResult.from_centers(X[:4000]).nearest(X, 2)
        subset = X[:500]
        kmeans(subset[:50], 2, rng=0)
        if dtype is np.uint8:
            continue
        kmeans(subset, 3, algorithm="hartigan-wong", rng=0)
        kmeans(subset, 3, metric="cosine", rng=0)
        kmedians(subset, 3, rng=0)
        minibatch_kmeans(X[:2000], 8, rng=0)
        kmeans(subset[:50], 3, refine=True, rng=0)
        kmeans(subset[:, 0], 3, algorithm="optimal")
        kmeans(X[:4000] ** 4, 8, size_max=500, max_iter=3, rng=0)
        kmeans(X[:4000], 8, sample_weight=np.ones(4000), weight_max=500, max_iter=3, rng=0)
        for weights in (None, np.ones(len(X))):
            kmeans_many([X], 3, sample_weight=weights, rng=0)
        kmeans_many(subset.T, 3, algorithm="optimal")
        vq.vq(subset[:9], subset[:2])
        for rows in (subset, np.asfortranarray(subset)):
            standardize(rows)
        with tempfile.TemporaryFile() as file:
            mapped = np.memmap(file, dtype, "w+", shape=subset.shape)
            mapped[:] = subset
            kmeans(mapped, 3, rng=0, memory_budget=8 * len(subset))
    for weights in (None, np.ones(len(subset))):
        kmeans(csr_array(subset), 3, sample_weight=weights, rng=0).transform(csr_array(subset))
    kmeans(csr_array(subset), 3, metric="cosine", rng=0).nearest(csr_array(subset), 2)
    kmeans(np.r_[subset, 1e20 * subset[:3]], 8, size_max=70, max_iter=3, rng=0)
    kmeans(csr_array(rng.random((9000, 64))), 128, max_iter=1, rng=0)
    for dtype_name in ("float32", "float64", "float16"):
        print(f"k-means: embeddings of {dtype_name}", flush=True)
        X = rng.normal(size=(12_000, 128)).astype(dtype_name)
        for init in ("auto", "k-means++"):
            kmeans(X, 200, init, max_iter=20, rng=0).nearest(X[:9], 2)
        KMeansResult.from_centers(X[:2000]).predict(X[:1])
        kmeans(X[:2000], 96, size_max=21, max_iter=9, rng=0)


def _compile_hierarchy() -> None:
    from scipy.sparse import csr_array

    from .. import hierarchy

    rng = np.random.default_rng(0)
    for algorithm, n_features in [("kdtree", 2), ("scan", 2), ("scan", 17)]:
        print(f"linkage: {algorithm}, {n_features} features", flush=True)
        for method in ("single", "ward"):
            hierarchy.linkage(rng.random((99, n_features)), method, algorithm=algorithm)
    print("linkage: candidate lists", flush=True)
    for method, metric in itertools.product(("average", "complete"), ("cosine", "euclidean")):
        for X in (rng.random((3000, 64), np.float32), csr_array(rng.random((99, 9)))):
            hierarchy.linkage(X, method, metric, algorithm="scan")
    hierarchy.linkage(rng.integers(300, size=(3000, 8)), "average", "sqeuclidean")
    for n_features in (8, 64):
        X = rng.random((3000, n_features))
        X[:99] = X[0] + 1e-6 * X[:99]  # near-duplicates
        hierarchy.agglomerate(X, None, "average", distance_threshold=0.01, algorithm="scan")
    print("linkage: ties and graphs", flush=True)
    for n_features, method in itertools.product((2, 5, 17), ("single", "ward")):
        hierarchy.linkage(rng.integers(300, size=(3000, n_features)), method)
    X, path_graph = rng.random((9, 3)), np.eye(9, k=1)
    for method, y in itertools.product(("average", "ward"), (X, rng.random(36))):
        hierarchy.linkage(y, method, connectivity=path_graph)
    if find_spec("sklearn"):
        from .._compat.sklearn import AgglomerativeClustering

        AgglomerativeClustering(linkage="average", connectivity=path_graph).fit(X)
    print("linkage: matrices and trees", flush=True)
    X = rng.random((99, 3))
    metrics = ("euclidean", "cosine", "cityblock", "chebyshev", "hamming", "jaccard", "minkowski")
    for metric in metrics:
        params = {"p": 3} if metric == "minkowski" else None
        hierarchy.linkage(X, "average", metric)
        for algorithm in ("matrix", "rows"):
            hierarchy.agglomerate(
                X, 2, "average", metric, metric_params=params, algorithm=algorithm
            )
    hierarchy.linkage(X, "average", "correlation")
    hierarchy.agglomerate(csr_array(X), 2).representatives(csr_array(X))
    hierarchy.linkage(csr_array(X), "average", algorithm="rows")
    hierarchy.linkage(rng.random((12_000, 2)), "average")
    hierarchy.linkage(X, "single", "cosine", algorithm="kdtree")
    for method in ("single", "average", "centroid"):
        hierarchy.linkage(X, method)
        hierarchy.linkage(X, method, sample_weight=1)
        Z = hierarchy.linkage(X, method, optimal_ordering=True)
    for function in (hierarchy.cut_tree, hierarchy.cophenet, hierarchy.leaves_list):
        function(Z)
    hierarchy.cophenetic_correlation(Z, X)
    for method, metric in [("average", "euclidean"), ("average", "cityblock")]:
        hierarchy.branch_support(X, method, metric, n_resamples=1, rng=0)
    hierarchy.fcluster(hierarchy.divisive(X), 2, "maxclust")


def _compile_metrics() -> None:
    from .. import metrics, selection

    print("metrics", flush=True)
    X, labels = np.random.default_rng(0).random((60, 2)), np.arange(60) % 3
    for true_dtype, predicted_dtype in itertools.product(("int32", "int64"), repeat=2):
        metrics.adjusted_mutual_info_score(
            labels.astype(true_dtype), labels.astype(predicted_dtype)
        )
    metrics.partition_distance(labels, labels)
    metrics.profile(X.astype(np.float32), labels)
    selection.choose_k(X, 3, rng=0)
    selection.stability(X, 2, n_runs=2, rng=0)
    selection.means_test(X + 9 * labels[:, None], labels, n_simulations=1, rng=0)


def _compile_tables() -> None:
    from .. import hierarchy
    from ..centroids import kmeans, kmedians
    from ..medoids import kmedoids

    print("missing values, mixed tables and k-medoids", flush=True)
    rng = np.random.default_rng(0)
    for dtype, n_features in ((np.float64, 8), (np.float32, 128)):
        X: Any = rng.random((3000, n_features)).astype(dtype)
        kmedoids(abs(X[:60, :1] - X[:60, 0]), 2, "precomputed", rng=0)
        X[::3, 0] = np.nan
        kmeans(X, 100, max_iter=3, scale="zscore", allow_missing=True, rng=0).transform(X[:9])
        kmedians(X[:99], 3, allow_missing=True, rng=0)
    for metric in ("gower", "euclidean", "cosine"):
        hierarchy.agglomerate(X[:99], 2, "average", metric, allow_missing=True).predict(X[:9])
    hierarchy.linkage(rng.random((99, 2)), "average", "haversine")
    kmedoids(rng.random((60, 2)), 2, sample_size=30, rng=0)


def _compile_density() -> None:
    from ..community import leiden
    from ..density import dbscan, hdbscan
    from ..neighbors.graph import NeighborIndex

    print("neighbors and density", flush=True)
    rng = np.random.default_rng(0)
    cases = [(2, "float64", "euclidean"), (2, "float64", "hamming")]
    cases += itertools.product([64], ("float16", "float32", "float64"), ("euclidean", "cosine"))
    for n_features, dtype, metric in cases:
        X = rng.random((500, n_features)).astype(dtype)
        X[:99] = X[0] + X[:99] / 500  # near-duplicates
        NeighborIndex(X, metric).query_radius(X[:9], 0.1)
        dbscan(X, 0.02, metric=metric)
        hdbscan(X, 5, 70, metric=metric).extract_clusters(cluster_selection_epsilon=1e-9).cut(1)
        hdbscan(X, 5, metric=metric).predict_proba(X[:9])
    X = rng.random((9000, 3), np.float32) @ rng.random((3, 64), np.float32)
    X += rng.random(X.shape, np.float32) / 2
    hdbscan(X, recall=0.5)
    leiden(X, n_clusters=3, metric="cosine", recall=0.5)


def _compile_mixtures() -> None:
    from ..mixture import gaussian_mixture

    print("mixtures", flush=True)
    for dtype in (np.float32, np.float64):
        gaussian_mixture(np.random.default_rng(0).random((99, 2), dtype), 2, rng=0)


# The longest first, so that the processes finish together.
FAMILIES = {
    "hierarchy": _compile_hierarchy,
    "kmeans": _compile_kmeans,
    "density": _compile_density,
    "tables": _compile_tables,
    "metrics": _compile_metrics,
    "mixtures": _compile_mixtures,
}
