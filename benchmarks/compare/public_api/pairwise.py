"""Jobs that need all pairwise distances."""

from collections.abc import Callable
from functools import partial
from typing import Any

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn import cluster, metrics

import fastclust as fc

from ..checks import (
    check_close,
    check_equal,
    check_height_sum,
    check_heights,
    check_leaf_order,
    compare_by,
)
from ..timing import SCIPY, SERIAL_SKLEARN, SKLEARN
from .jobs import Job, get_patched_namespace, make_job

_METHODS = ("single", "average", "ward", "centroid")
_METRICS = ("cityblock", "cosine", "chebyshev", "canberra", "seuclidean")


def _canonicalize_labels(labels: np.ndarray) -> np.ndarray:
    """Label each cluster by its first row index, so that equal partitions have equal labels."""
    _, first_indices, codes = np.unique(labels, return_index=True, return_inverse=True)
    return first_indices[codes]


def _bind_linkage(y: Any, method: str, **options: str) -> Callable[[Any], np.ndarray]:
    return lambda module: module.linkage(y, method, **options)


def make_jobs(X: Any) -> dict[str, Job]:
    labels, distances, Z = np.arange(len(X)) % 4, pdist(X), fc.linkage(X, "ward")
    has_ties = np.asarray(X).dtype.kind == "i"

    def fit_estimator(module: Any) -> np.ndarray:
        return module.AgglomerativeClustering(4).fit(X).labels_

    def make_fastcluster_job(function: Callable) -> Job:
        return make_job(function, fc, fastcluster, check_height_sum if has_ties else check_heights)

    def make_scipy_job(function: Callable, module: Any = fc.hierarchy, **options: Any) -> Job:
        return make_job(function, module, hierarchy, peer=SCIPY, **options)

    def make_sklearn_job(function: Callable, module: Any = fc.metrics) -> Job:
        check = partial(check_close, rtol=1e-4, atol=1e-5)
        return make_job(function, module, metrics, check, SKLEARN)

    return {
        **{method: make_fastcluster_job(_bind_linkage(X, method)) for method in _METHODS},
        **{
            f"condensed {method}": make_fastcluster_job(_bind_linkage(distances, method))
            for method in _METHODS
        },
        **{
            metric: make_fastcluster_job(_bind_linkage(X, "average", metric=metric))
            for metric in _METRICS
        },
        "SciPy's complete": make_scipy_job(_bind_linkage(X, "complete")),
        "patched weighted": make_scipy_job(
            _bind_linkage(X, "weighted"), get_patched_namespace(hierarchy)
        ),
        "linkage_vector": make_fastcluster_job(lambda module: module.linkage_vector(X, "ward")),
        "agglomerate": Job(
            lambda: fc.agglomerate(X, 4).labels,
            lambda: hierarchy.fcluster(fastcluster.linkage(X, "ward"), 4, "maxclust"),
            compare_by(_canonicalize_labels, check_equal),
        ),
        "AgglomerativeClustering": make_job(
            fit_estimator, fc, cluster, check_equal, SERIAL_SKLEARN
        ),
        "fclusterdata": make_scipy_job(
            lambda module: module.fclusterdata(X, 4, "maxclust"), check=check_equal
        ),
        "divisive": Job(partial(fc.divisive, X), None),
        "optimal_leaf_ordering": make_scipy_job(
            lambda module: module.optimal_leaf_ordering(Z, distances),
            check=partial(check_leaf_order, distances),
            max_size=200,
        ),
        "cophenet": make_scipy_job(lambda module: module.cophenet(Z, distances)[0]),
        "silhouette_score": make_sklearn_job(lambda module: module.silhouette_score(X, labels)),
        "patched silhouette_samples": make_sklearn_job(
            lambda module: module.silhouette_samples(X, labels), get_patched_namespace(metrics)
        ),
    }
