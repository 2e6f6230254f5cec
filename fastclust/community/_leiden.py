"""The public `leiden`."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import as_cluster_count, as_count, as_generator, as_non_negative
from .._core.docstrings import fill_docstring
from .._core.exceptions import ConvergenceWarning
from .._core.threads import ThreadExecutor
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec
from .._kernels.jit import Array
from ..knn_graph import as_recall, build_approximate_search
from ..neighbors.graph import as_neighbor_count
from ..neighbors.model import SearchInput
from ..neighbors.points import Points
from .duplicates import find_distinct_neighbors
from .graphs import bridge_components, connect_neighbors, read_adjacency
from .optimizer import LeidenOptimizer
from .result import LeidenResult, compute_outlier_scores
from .targets import merge_smallest, search_resolution


class _Nodes(NamedTuple):
    """The optimizer of the graph, and what its results store of the rows."""

    optimizer: LeidenOptimizer
    codes: Array  # the node of each row
    outlier_scores: Array | None = None
    radii: Array | None = None
    n_neighbors: int = 0
    reference: dict[str, Any] | None = None
    spec: InputSpec = InputSpec()

    @classmethod
    def from_rows(
        cls,
        rows: SearchInput,
        n_neighbors: int,
        recall: float,
        must_connect: bool,
        rng: np.random.Generator,
        workers: ThreadExecutor,
    ) -> Self:
        def find_neighbors(points: Points) -> tuple[Array, Array]:
            if points.n == 1:  # a self-loop
                return np.zeros((1, 1), np.int32), np.zeros((1, 1))
            count = as_neighbor_count(min(n_neighbors, points.n - 1), points.n, points.n, "rows")
            search = build_approximate_search(points, recall, rng, workers)
            return search.query(None, count, workers)

        points, codes, first_rows, neighbors, distances = find_distinct_neighbors(
            rows.points, find_neighbors
        )
        count = min(n_neighbors, points.n - 1)
        radii, matrix = distances.mean(axis=1), connect_neighbors(neighbors)
        scores = compute_outlier_scores(radii, radii.take(neighbors))[codes]
        optimizer = LeidenOptimizer(
            bridge_components(matrix, points, workers) if must_connect else matrix, workers
        )
        del points, neighbors, distances, matrix
        return cls(optimizer, codes, scores, radii, count, rows.copy_rows(first_rows), rows.spec)

    def build_result(self, labels: Array, resolution: float) -> LeidenResult:
        modularity = self.optimizer.compute_modularity(labels, resolution)
        sizes = np.bincount(labels[self.codes])
        order = np.argsort(-sizes, kind="stable")
        labels = order.argsort().astype(np.int32)[labels]
        model = labels, self.radii, self.n_neighbors, self.reference, self.spec
        return LeidenResult(
            labels[self.codes], sizes[order], modularity, resolution, self.outlier_scores, *model
        )


def _as_resolution(value: Any) -> float:
    if as_non_negative(value, "resolution") == math.inf:
        raise ValueError("resolution is inf. Give a finite number of 0 or more.")
    return float(value)


@fill_docstring
def leiden(
    X: ArrayLike | None = None,
    n_neighbors: int = 15,
    resolution: float | Sequence[float] = 1.0,
    *,
    adjacency: ArrayLike | None = None,
    n_clusters: int | None = None,
    min_cluster_size: int = 1,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    recall: float = 0.95,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    n_iter: int = 2,
    rng: Any = None,
    n_threads: int | None = None,
) -> LeidenResult | list[LeidenResult]:
    """Find communities in the rows' neighbor graph, or in a given graph, without choosing k.

    The Leiden algorithm [1]_ maximizes modularity, and every community that it finds is connected.
    Each distinct row is a node, with an edge of weight 1 to each of its nearest neighbors. A pair
    of mutual neighbors therefore has weight 2. Rows that differ only by rounding count as equal.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), optional
        The rows, such as embeddings. They are never modified. Give either `X` or `adjacency`.
    n_neighbors : int, default 15
        The number of neighbors of each row, or all the others if there are fewer.
    resolution : float or sequence of float, default 1
        A higher resolution gives more and smaller communities. Several share one graph.
    adjacency : array-like or sparse matrix of shape (n, n), optional
        Non-negative edge weights, which are larger for more similar nodes: not distances. An
        asymmetric matrix is averaged with its transpose.
    n_clusters : int, optional
        Search for a resolution that gives this many communities, in place of `resolution`.
    min_cluster_size : int, default 1
        Merge each smaller community into an adjacent one. In `adjacency`, a whole connected
        component may stay smaller. Separate components of rows are joined by near pairs.
    {search_metric}
    {metric_params}
    {recall}
        The default is 0.95.
    {scale}
    {feature_weights}
    {allow_missing}
    n_iter : int, default 2
        The number of iterations, each of which starts from the communities of the one before.
    {rng}
    {n_threads}

    Returns
    -------
    LeidenResult, or a list with one for each of several resolutions
        The labels and their modularity. If `X` was given, it also predicts and scores outliers.

    Warns
    -----
    ConvergenceWarning
        If the graph cannot be divided into `n_clusters` connected communities of the minimum size.

    See Also
    --------
    hdbscan : Dense regions and noise, for rows with few features.

    References
    ----------
    .. [1] Traag, Waltman and van Eck (2019), "From Louvain to Leiden: guaranteeing well-connected
       communities".

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [10], [11], [12]]
    >>> leiden(X, n_neighbors=2, rng=0).labels.tolist()
    [0, 0, 0, 0, 1, 1, 1]
    >>> [result.n_clusters for result in leiden(X, 2, resolution=[1, 20], rng=0)]
    [2, 7]
    """
    if (X is None) == (adjacency is None):
        raise ValueError("Give either the rows as X or a graph as adjacency, but not both.")
    is_sequence = np.ndim(resolution) > 0
    resolutions = [_as_resolution(value) for value in np.array(resolution, object, ndmin=1)]
    if n_clusters is not None and (is_sequence or resolutions != [1]):
        raise ValueError("n_clusters chooses the resolution. Give only one of the two.")
    n_neighbors, n_iter = as_count(n_neighbors, "n_neighbors"), as_count(n_iter, "n_iter")
    min_size, recall = as_count(min_cluster_size, "min_cluster_size"), as_recall(recall)
    n_clusters = None if n_clusters is None else as_count(n_clusters, "n_clusters")
    workers, generator = ThreadExecutor(n_threads), as_generator(rng)
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    seed = int(generator.integers(2**63))
    if X is None:
        if feature_weights is not None or spec != InputSpec():
            raise ValueError(
                "metric, scale, feature_weights and allow_missing apply to X, not to adjacency. "
                "Leave them out."
            )
        matrix = read_adjacency(adjacency, workers)
        nodes = _Nodes(LeidenOptimizer(matrix, workers), np.arange(matrix.shape[0]))
    else:
        rows = SearchInput.from_arguments(X, spec, workers)
        must_connect = min_size > 1 or bool(n_clusters)
        nodes = _Nodes.from_rows(rows, n_neighbors, recall, must_connect, generator, workers)

    optimizer, node_sizes = nodes.optimizer, np.bincount(nodes.codes)
    if n_clusters:
        as_cluster_count(n_clusters, len(nodes.codes))
        result = nodes.build_result(
            *search_resolution(optimizer, n_clusters, node_sizes, min_size, n_iter, seed)
        )
        if result.n_clusters != n_clusters:
            cause = (
                "the graph has that many components"
                if result.n_clusters > n_clusters
                else "too few rows differ, or min_cluster_size is too large"
            )
            message = (
                f"Found {result.n_clusters:,} communities, not n_clusters={n_clusters:,}: {cause}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return result
    results = []
    for value in resolutions:
        labels = optimizer.optimize(value, n_iter, seed)
        labels = merge_smallest(optimizer, labels, node_sizes, value, min_size)
        results.append(nodes.build_result(labels, value))
    return results if is_sequence else results[0]
