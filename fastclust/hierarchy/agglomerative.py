"""Agglomerative clustering under SciPy's names."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import memory
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.matrix import is_nested_input
from .._distances import MetricLike, as_metric
from .._input import InputSpec, validate_input
from .connectivity import validate_connectivity
from .job import LinkageJob, check_budget, check_weights
from .merges import StopCriterion
from .methods import METHODS, MethodLike, as_method
from .plan import build_tree
from .small import link_small_input
from .tree.cuts import fcluster
from .tree.ordering import optimal_leaf_ordering


@fill_docstring
def linkage(
    y: ArrayLike,
    method: MethodLike = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    beta: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    connectivity: Any = None,
    algorithm: str = "auto",
    memory_budget: float | None = None,
    n_threads: int | None = None,
) -> NDArray[np.float64]:
    """Merge the closest clusters until one is left, and return SciPy's linkage matrix.

    Parameters
    ----------
    y : array-like or sparse matrix of shape (n, d), or array-like of shape (n (n - 1) / 2,)
        Rows, or their condensed distances. It is never modified. Sparse rows are never made dense,
        and take the metrics "cosine", "euclidean" and "sqeuclidean".
    method : str, sequence of four floats, or callable, default "single"
        One of "single", "complete", "average", "weighted", "centroid", "median", "ward" and
        "flexible"; Lance–Williams coefficients (αi, αj, β, γ); or a function of the sizes
        (ni, nj, nl) that returns them, where nl is an array.
    metric : str or callable, default "euclidean"
        A metric that `scipy.spatial.distance.pdist` knows, "gower" for a table of mixed columns,
        "spearman", "haversine", a function of two rows, or "precomputed" for a square matrix of
        distances. Condensed input ignores it.
    optimal_ordering : bool, default False
        Flip branches so that neighboring leaves are as close as they can be.
    beta : float, optional
        The β of "flexible", by default -0.25.
    metric_params : dict, optional
        Arguments of the metric, such as ``{"p": 3}`` for "minkowski".
    {allow_missing}
    sample_weight : array-like of shape (n,), optional
        Positive weights, which act as counts of repeated rows.
    connectivity : array-like or sparse matrix of shape (n, n), optional
        An adjacency matrix. Only clusters that share an edge may merge, but all their rows are
        measured. For single, complete, average and Ward linkage.
    algorithm : {"auto", "matrix", "vector", "kdtree", "scan", "rows"}, default "auto"
        Use "matrix" to store all the distances, or "vector" to store none. The last three each
        force one matrix-free algorithm.
    memory_budget : float, optional
        The maximum number of bytes for a distance matrix and its workspace. By default, "auto"
        avoids a matrix that would take over 90% of the available memory.
    {n_threads}

    {returns_linkage}

    Raises
    ------
    ValueError
        If the data is not finite, or the method cannot use this metric, algorithm or graph.
    MemoryError
        If the job needs a matrix that does not fit. This is checked before any computation.

    See Also
    --------
    fastclust.agglomerate : Hierarchical clusters, with `predict`.
    fastclust.hierarchy.cut_tree : Flat clusters from a tree.
    fastclust.plot.dendrogram : Draw a tree.

    Notes
    -----
    The tree is SciPy's when no distances tie. With ties it is deterministic, and each merge joins
    a closest pair. Ward, centroid and median linkage need Euclidean distances. A matrix takes
    O(n²) memory; rows under the seven standard methods do not require one.

    {cite_muellner}
    .. [2] Lance and Williams (1967), "A general theory of classificatory sorting strategies".

    Examples
    --------
    >>> linkage([[0.0], [1.0], [5.0]], "average").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.5, 3.0]]
    """
    options = beta, metric_params, sample_weight, connectivity, memory_budget, n_threads
    is_default = all([value is None for value in options])  # noqa: C419 (a generator is slower)
    is_default &= algorithm == "auto" and not optimal_ordering
    if is_default and (Z := link_small_input(y, method, metric)) is not None:
        return Z
    workers, linkage_method = ThreadExecutor(n_threads), as_method(method, beta)
    spec = InputSpec(as_metric(metric, metric_params), allow_missing=allow_missing)
    validated = validate_input(y, spec, workers, sample_weight=sample_weight, accept_condensed=True)
    source, n = validated.to_source(), validated.n_rows
    weights = check_weights(validated.weights, n, linkage_method)
    budget = check_budget(memory_budget)
    if optimal_ordering:
        memory.check_available(
            20 * n * n, budget, f"Ordering {n:,} leaves", "Use optimal_ordering=False."
        )
    edges = None
    if connectivity is not None:
        edges = validate_connectivity(connectivity, source, workers)[0]
    job = LinkageJob(source, linkage_method, StopCriterion(n - 1), workers, weights, budget, edges)
    Z = build_tree(job, algorithm)
    if optimal_ordering:
        return optimal_leaf_ordering(Z, source.to_condensed(workers).values, n_threads=n_threads)
    return Z


# Each method's distance between two clusters, and its heights in the docstring example.
_SHORTCUTS = {
    "single": ("the distance between their nearest rows", [1.0, 2.0, 6.0]),
    "complete": ("the distance between their farthest rows", [1.0, 3.0, 9.0]),
    "average": ("the mean distance between their rows (UPGMA)", [1.0, 2.5, 7.67]),
    "weighted": ("the mean of their two parts' distances (WPGMA)", [1.0, 2.5, 7.25]),
    "ward": ("the increase in the sum of squares that a merge causes", [1.0, 2.89, 9.39]),
    "centroid": ("the distance between their means (UPGMC)", [1.0, 2.5, 7.67]),
    "median": ("the distance between the midpoints of their parts (WPGMC)", [1.0, 2.5, 7.25]),
}


def describe_shortcut(method: str, argument: str) -> str:
    """Return the docstring of the function that is named after `method`."""
    criterion, heights = _SHORTCUTS[method]
    return f"""Merge clusters by {criterion}.

    This is ``linkage({argument}, "{method}")``. Call `linkage` for other metrics and options.

    Parameters
    ----------
    {argument} : array-like of shape (n (n - 1) / 2,) or (n, d)
        Condensed distances, or rows to measure by the Euclidean metric.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        The linkage matrix.

    References
    ----------
    .. [1] Müllner (2011), "Modern hierarchical, agglomerative clustering algorithms".

    Examples
    --------
    >>> {method}([[0], [1], [3], [9]])[:, 2].round(2).tolist()
    {heights}
    """


def _make_shortcut(method: str) -> Callable[[ArrayLike], NDArray[np.float64]]:
    def shortcut(y: ArrayLike) -> NDArray[np.float64]:
        return linkage(y, method)

    shortcut.__name__ = shortcut.__qualname__ = method
    shortcut.__doc__ = describe_shortcut(method, "y")
    return shortcut


single, complete, average, weighted, ward, centroid, median = map(_make_shortcut, METHODS)


@fill_docstring
def fclusterdata(
    X: ArrayLike,
    t: float,
    criterion: str = "inconsistent",
    metric: MetricLike = "euclidean",
    depth: int = 2,
    method: MethodLike = "single",
    R: ArrayLike | None = None,
) -> NDArray[np.int32]:
    """Cluster rows and cut the tree: `linkage`, then `fcluster`.

    Parameters
    ----------
    {X}
    t : float
        The threshold of `fcluster`, or the maximum number of clusters for "maxclust".
    criterion : {"inconsistent", "distance", "maxclust"}, default "inconsistent"
        The criterion of `fcluster`.
    {metric}
    depth : int, default 2
        The levels over which inconsistency is measured.
    method : str, sequence of four floats, or callable, default "single"
        A method of `linkage`.
    R : array-like of shape (n - 1, 4), optional
        The result of `inconsistent`, if it is already computed.

    Returns
    -------
    ndarray of shape (n,)
        Each row's cluster, numbered from 1 as in SciPy.

    Examples
    --------
    >>> fclusterdata([[0], [1], [10], [11]], 2, "maxclust").tolist()
    [1, 1, 2, 2]
    """
    if not is_nested_input(X) and np.ndim(X) != 2:
        raise TypeError(f"X has {np.ndim(X)} dimensions, but must have two: (rows, features).")
    return fcluster(linkage(X, method, metric), t, criterion, depth, R)
