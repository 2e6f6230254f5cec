"""What the wrappers of DBSCAN, HDBSCAN and neighbor search share: metrics and the peers' trees."""

import math
from typing import Any

import numpy as np

from .._data.rescaling import Units
from .._kernels.jit import Array
from ..density import HDBSCANResult, hdbscan
from ..hierarchy import Merges

# The metrics that fastclust compiles, and that the peers define in the same way.
_SHARED_METRICS = "euclidean l2 sqeuclidean cityblock manhattan l1 chebyshev cosine haversine"
_MINKOWSKI_NAMES = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_CONDENSED_DTYPE = np.dtype(
    [("parent", np.intp), ("child", np.intp), ("lambda_val", float), ("child_size", np.intp)]
)


def translate_metric(metric: Any, p: float | None) -> str | None:
    """Return fastclust's name for a peer's metric, or None if the peer must compute it."""
    if metric == "minkowski":
        return None if p is None else _MINKOWSKI_NAMES.get(p)
    return metric if metric in _SHARED_METRICS.split() else None


def fit_like_peers(
    X: Any, min_cluster_size: int, min_samples: int, **options: Any
) -> HDBSCANResult:
    """Call `hdbscan`. The peers' leaf selection ignores `max_cluster_size`, and a lone root."""
    if options["cluster_selection_method"] != "leaf":
        return hdbscan(X, min_cluster_size, min_samples, **options)
    options["max_cluster_size"] = None
    result = hdbscan(X, min_cluster_size, min_samples, **options)
    if result.n_clusters and len(result.condensed_tree) == 1:
        return result.extract_clusters(allow_single_cluster=False)
    return result


def export_linkage(result: HDBSCANResult, is_fitted_row: Array | None = None) -> Array:
    """Return the single-linkage matrix of the rows. Those that were not fitted join at infinity."""
    tree = result._hierarchy
    if is_fitted_row is None:
        is_fitted_row = np.ones(len(tree.row_points), bool)
    rows, points = np.flatnonzero(is_fitted_row), tree.row_points
    is_first = np.diff(np.maximum.accumulate(points), prepend=-1) > 0
    first_rows, n = rows[is_first], len(is_fitted_row)
    merges = np.column_stack([np.arange(n), np.full(n, rows[0]), np.full(n, np.inf)])
    # A duplicate joins its first occurrence at their core distance.
    merges[rows, 1] = first_rows[np.where(is_first, tree.parents[points], points)]
    merges[rows, 2] = np.where(is_first, tree.heights[points], tree.cores[points])
    return Merges(np.delete(merges, rows[0], axis=0), Units()).to_linkage(n, sort=True)


def _make_splits_binary(clusters: Array) -> tuple[Array, Array]:
    """Append clusters of zero lifetime so that each split has two children.

    Return them with the existing ones, and ranks that increase from a parent to its children.
    """
    n, parents = len(clusters), clusters["parent"][:-1]
    children, counts = parents.argsort(kind="stable"), np.bincount(parents, minlength=n)
    parts, ranks, ends = [clusters], [-np.arange(n, dtype=float)], counts.cumsum()
    for parent in np.flatnonzero(counts > 2):
        # Each new cluster has one of the siblings and the next new cluster. The last has two.
        siblings = children[ends[parent] - counts[parent] + 1 : ends[parent]]
        chain, indices = clusters[siblings[:-1]], n + np.arange(len(siblings) - 1)
        chain["parent"][1:], chain["label"] = indices[:-1], -1
        chain["size"] = clusters["size"][siblings[::-1]].cumsum()[:0:-1]
        clusters["parent"][siblings] = np.append(indices, indices[-1])
        parts.append(chain)
        ranks.append(np.arange(1, len(siblings)) / len(siblings) - parent)
        n += len(chain)
    return np.concatenate(parts), np.concatenate(ranks)


def export_condensed_tree(result: HDBSCANResult) -> Array:
    """Return the condensed tree in the format of the hdbscan package.

    Its functions need binary splits, and ids that increase with the depth and with the label.
    """
    tree, points = result._tree, result._hierarchy.row_points
    clusters, ranks = _make_splits_binary(result.condensed_tree)
    n_rows, is_selected = len(points), clusters["label"] >= 0
    # The floor of a rank is that of an existing cluster: the same one, or its nearest ancestor.
    is_owned = result._selection.owners[-np.floor(ranks).astype(np.intp)] >= 0
    order = np.lexsort([ranks, clusters["label"], is_owned & ~is_selected])
    ids, children = n_rows + order.argsort(), order[1:]
    with np.errstate(divide="ignore"):
        lambdas = 1 / np.append(tree.exit_heights[points], clusters["birth_distance"][children])
    edges = np.empty(len(lambdas), _CONDENSED_DTYPE)
    edges["parent"] = ids[np.append(tree.exit_clusters[points], clusters["parent"][children])]
    edges["child"], edges["lambda_val"] = np.append(np.arange(n_rows), ids[children]), lambdas
    edges["child_size"] = np.append(np.ones(n_rows), clusters["size"][children])
    return edges[edges["parent"].argsort(kind="stable")]
