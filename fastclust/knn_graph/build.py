"""The public `build_knn_graph`."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from .._core.arguments import as_generator
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.containers import CsrArray
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec
from ..neighbors.graph import as_neighbor_count, to_graph
from ..neighbors.model import SearchInput
from .approximate import as_recall, build_approximate_search


@fill_docstring
def build_knn_graph(
    X: ArrayLike,
    n_neighbors: int = 15,
    metric: MetricLike = "euclidean",
    *,
    recall: float = 1.0,
    algorithm: str = "auto",
    metric_params: Mapping[str, Any] | None = None,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    rng: Any = 0,
    n_threads: int | None = None,
) -> CsrArray:
    """Find the nearest neighbors of every row among the other rows.

    Parameters
    ----------
    {search_rows}
    n_neighbors : int, default 15
        The number of neighbors of each row, which does not count the row itself.
    {search_metric}
        With "precomputed", `X` is a square matrix of distances.
    {recall}
        The default of 1 is exact.
    algorithm : {"auto", "kd_tree", "brute"}, default "auto"
        As for `NeighborIndex`.
    {metric_params}
    {scale}
    {feature_weights}
    {allow_missing}
    {search_rng}
    {n_threads}

    Returns
    -------
    scipy.sparse.csr_array of shape (n, n)
        Row i holds the distances to its neighbors, nearest first and with the lowest index on a
        tie. So ``graph.indices.reshape(n, -1)`` lists them. A distance of 0 is stored explicitly.

    See Also
    --------
    NeighborIndex : Neighbors of other rows, and radius queries.

    Examples
    --------
    >>> graph = build_knn_graph([[0], [1], [3], [7]], 2)
    >>> graph.indices.reshape(4, 2).tolist()
    [[1, 2], [0, 2], [1, 0], [2, 1]]
    >>> graph.data.reshape(4, 2).tolist()
    [[1.0, 3.0], [1.0, 2.0], [2.0, 3.0], [4.0, 6.0]]
    """
    workers, recall, generator = ThreadExecutor(n_threads), as_recall(recall), as_generator(rng)
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    points = SearchInput.from_arguments(X, spec, workers).points
    count = as_neighbor_count(n_neighbors, points.n, points.n - 1, "other rows")
    search = build_approximate_search(points, recall, generator, workers, algorithm)
    return to_graph(*search.query(None, count, workers), points.n)
