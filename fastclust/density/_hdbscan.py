"""HDBSCAN: the spanning tree of distinct rows, and its hierarchy."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import as_generator
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec
from .._kernels.density.condense import Dendrogram
from .._kernels.jit import Array
from ..knn_graph import as_recall, build_approximate_search
from ..neighbors.base import Search
from ..neighbors.model import SearchInput
from ..neighbors.points import Points
from .attachment import attach_queries
from .common import DistinctPoints, as_positive
from .condensed_tree import SelectionOptions, build_dendrogram
from .hdbscan_result import HDBSCANResult, Hierarchy
from .spanning_tree import compute_spanning_tree

type SearchFactory = Callable[[Points], Search]


def _build_hierarchy(
    points: Points,
    weights: Array,
    min_samples: float,
    build_search: SearchFactory,
    workers: ThreadExecutor,
) -> tuple[Dendrogram, Array, Array]:
    """Return the dendrogram of the points with positive weight, and the attachments of the rest."""
    others, targets, heights = np.flatnonzero(weights == 0), np.empty(0, np.int32), np.empty(0)
    members = points.take(np.flatnonzero(weights)) if len(others) else points
    weights = weights[weights > 0] if len(others) else weights
    search = build_search(members)
    edges, lengths, cores = compute_spanning_tree(search, weights, min_samples, workers)
    cores = points.to_distances(cores)
    if len(others):
        arguments = points.take(others), cores, weights, min_samples, workers
        targets, heights = attach_queries(search, *arguments)
    del search
    return build_dendrogram(edges, points.to_distances(lengths), cores, weights), targets, heights


def _fit_hierarchy(
    rows: SearchInput, min_samples: float, build_search: SearchFactory, workers: ThreadExecutor
) -> tuple[Hierarchy, Array]:
    """Return the hierarchy, and the first row of each of its points."""
    points, weights, codes, first_rows = DistinctPoints.from_points(rows.points, rows.weights)
    if (total := weights.sum()) < min_samples:
        noun = "the number of rows" if rows.weights is None else "the total sample_weight"
        raise ValueError(
            f"min_samples is {min_samples:,g}, but {noun} is only {total:,g}. Reduce min_samples, "
            "which defaults to min_cluster_size."
        )
    dendrogram, targets, heights = _build_hierarchy(
        points, weights, min_samples, build_search, workers
    )
    if len(targets):
        is_member, all_heights = weights > 0, np.zeros(len(weights))
        all_targets = is_member.cumsum(dtype=np.int32) - 1
        all_targets[~is_member], all_heights[~is_member] = targets, heights
        codes, heights, first_rows = all_targets[codes], all_heights[codes], first_rows[is_member]
    return Hierarchy(*dendrogram, codes, heights, min_samples, rows.weights is not None), first_rows


@fill_docstring
def hdbscan(
    X: ArrayLike,
    min_cluster_size: float = 5,
    min_samples: float | None = None,
    *,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    cluster_selection_method: str = "eom",
    cluster_selection_epsilon: float = 0.0,
    max_cluster_size: float | None = None,
    allow_single_cluster: bool = False,
    recall: float = 1.0,
    algorithm: str = "auto",
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    rng: Any = 0,
    n_threads: int | None = None,
) -> HDBSCANResult:
    """Find clusters of varying density, and label the other rows as noise.

    It builds the hierarchy of the dense regions at every radius, and selects the most stable ones
    [1]_. By default the hierarchy is exact. Merges at equal distances happen at once, so the
    clusters do not depend on the order of the rows.

    Parameters
    ----------
    {search_rows}
    min_cluster_size : float, default 5
        The minimum number of rows in a cluster, or their minimum total `sample_weight`.
    min_samples : float, optional
        A row's core distance is the radius that holds this many rows, or this total weight, with
        the row itself. A larger value gives more noise. By default it is `min_cluster_size`.
    {search_metric}
        With "precomputed", `X` is a square matrix of distances.
    {metric_params}
    cluster_selection_method : {"eom", "leaf"}, default "eom"
        "eom" selects the clusters with the greatest total excess of mass. "leaf" selects the
        leaves of the hierarchy, which are more and smaller.
    cluster_selection_epsilon : float, default 0
        Do not separate clusters that split at a smaller distance than this [2]_.
    max_cluster_size : float, optional
        Do not select a larger cluster, unless `cluster_selection_epsilon` requires it.
    allow_single_cluster : bool, default False
        Whether the root of the hierarchy may be the only cluster.
    {recall}
        The hierarchy is then that of the neighbor graph, and near pairs join its components.
    algorithm : {"auto", "kd_tree", "brute"}, default "auto"
        As for `NeighborIndex`. All give the same result.
    {scale}
    {feature_weights}
    {allow_missing}
    {sample_weight}
        A weight acts as that many copies of the row. A row of weight 0 is labeled as by `predict`.
    {search_rng}
    {n_threads}

    Returns
    -------
    HDBSCANResult
        The labels, membership strengths and outlier scores, and methods for other cuts and for new
        rows.

    See Also
    --------
    dbscan : The dense regions at one radius.

    Notes
    -----
    Memory is linear in the number of rows. With more than about 15 features, time is quadratic
    unless `recall` is below 1.

    References
    ----------
    .. [1] Campello, Moulavi, Zimek and Sander (2015), "Hierarchical density estimates for data
       clustering, visualization, and outlier detection".
    .. [2] Malzer and Baum (2020), "A hybrid approach to hierarchical density-based cluster
       selection".

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [20], [24], [28], [32], [90]]
    >>> hdbscan(X, min_cluster_size=3).labels.tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, -1]
    """
    options = SelectionOptions(
        min_cluster_size,
        cluster_selection_method,
        cluster_selection_epsilon,
        max_cluster_size,
        allow_single_cluster,
    ).validate(sample_weight is not None)
    min_samples = as_positive(
        min_cluster_size if min_samples is None else min_samples, "min_samples"
    )
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    workers = ThreadExecutor(n_threads)
    build_search = partial(
        build_approximate_search,
        recall=as_recall(recall),
        rng=as_generator(rng),
        workers=workers,
        algorithm=algorithm,
    )
    rows = SearchInput.from_arguments(X, spec, workers, sample_weight)
    hierarchy, first_rows = _fit_hierarchy(rows, min_samples, build_search, workers)
    reference = rows.copy_rows(first_rows)
    return HDBSCANResult._from_hierarchy(hierarchy, options, reference, rows.spec, workers)
