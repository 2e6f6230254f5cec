"""The public `NeighborIndex`, and the conversion of neighbors to sparse graphs."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import memory
from .._core.arguments import as_count, as_non_negative
from .._core.docstrings import fill_docstring
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.containers import CsrArray
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec
from .._kernels.jit import Array
from .base import Search
from .model import NeighborModel, SearchInput
from .points import Points
from .search import check_algorithm

_BYTES_PER_PAIR = 48  # at the peak, while a radius graph is assembled


def as_neighbor_count(n_neighbors: Any, n_queries: int, n_candidates: int, noun: str) -> int:
    """Validate `n_neighbors`, given that there are `n_candidates` of `noun` for each query."""
    count = as_count(n_neighbors, "n_neighbors")
    if count > n_candidates:
        raise ValueError(
            f"n_neighbors is {count:,}, but there are only {n_candidates:,} {noun}. "
            "Reduce n_neighbors, or provide more rows."
        )
    operation = f"Listing {count:,} neighbors of {n_queries:,} rows"
    memory.check_available(12 * count * n_queries, None, operation, "Reduce n_neighbors.")
    return count


def to_graph(indices: Array, distances: Array, n_columns: int) -> CsrArray:
    """Return lists of neighbors as a CSR array that shares their memory."""
    from scipy.sparse import csr_array

    dtype = np.int32 if indices.size < 2**31 else np.int64
    offsets = np.arange(0, indices.size + 1, indices.shape[1], dtype=dtype)
    return csr_array((distances.ravel(), indices.ravel(), offsets), (len(indices), n_columns))


def _build_radius_graph(
    search: Search, queries: Points, radius: float, workers: ThreadExecutor
) -> CsrArray:
    from scipy.sparse import coo_array

    parts, lock, n_pairs = [(np.empty((2, 0), np.int32), np.empty(0))], threading.Lock(), 0

    def collect(pairs: Array, reduced: Array) -> None:
        nonlocal n_pairs
        parts.append((pairs, search.points.to_distances(reduced)))
        with lock:
            previous, n_pairs = n_pairs, n_pairs + len(reduced)
            if previous >> 20 != n_pairs >> 20:
                operation = f"The graph for radius={radius:g}, with over {n_pairs:,} pairs,"
                hint = "Reduce radius, or query fewer rows at once."
                memory.check_available(_BYTES_PER_PAIR * n_pairs, None, operation, hint)

    search.map_pairs(queries, search.points.to_reduced(radius), collect, workers)
    pairs, distances = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    parts.clear()
    return coo_array((distances, tuple(pairs)), (queries.n, search.points.n)).tocsr()


@public_in("fastclust")
@fill_docstring
class NeighborIndex(NeighborModel):
    """An index of rows, for exact nearest-neighbor and radius queries.

    Neighbors are ordered by float64 distance, with the lowest index on a tie. The index keeps a
    copy of the rows, and threads can share it.

    Parameters
    ----------
    {search_rows}
    {search_metric}
    algorithm : {"auto", "kd_tree", "brute"}, default "auto"
        A kd-tree [1]_ suits up to about 15 features. "brute" compares all pairs, by 8-bit dot
        products with an error bound where it can. All give the same result.
    {metric_params}
    {scale}
    {feature_weights}
    {allow_missing}
    {n_threads}

    See Also
    --------
    build_knn_graph : The nearest neighbors of every row among the others.

    References
    ----------
    .. [1] Friedman, Bentley and Finkel (1977), "An algorithm for finding best matches in
       logarithmic expected time".

    Examples
    --------
    >>> index = NeighborIndex([[0, 0], [3, 4], [6, 8]])
    >>> index
    NeighborIndex(3 rows, metric 'euclidean')
    >>> index.query([[3, 0]], 2)
    (array([[0, 1]], dtype=int32), array([[3., 4.]]))
    """

    def __init__(
        self,
        X: ArrayLike,
        metric: MetricLike = "euclidean",
        algorithm: str = "auto",
        *,
        metric_params: Mapping[str, Any] | None = None,
        scale: str | None = None,
        feature_weights: FeatureWeights | None = None,
        allow_missing: bool = False,
        n_threads: int | None = None,
    ) -> None:
        spec = InputSpec(
            as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
        )
        if spec.metric.is_precomputed:
            raise ValueError(
                "metric is 'precomputed', but an index needs rows to compare with its queries. "
                "Give the rows and their metric, or use build_knn_graph."
            )
        rows = SearchInput.from_arguments(X, spec, ThreadExecutor(n_threads))
        check_algorithm(algorithm, rows.points)
        self._reference, self._spec = rows.copy_rows(np.arange(rows.points.n)), rows.spec
        self._algorithm, self._n_threads = algorithm, n_threads

    def __len__(self) -> int:
        return self._space.n

    def __repr__(self) -> str:
        return f"NeighborIndex({len(self):,} rows, metric {self._spec.metric!r})"

    def query(
        self, X: ArrayLike, n_neighbors: int = 1
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Find the nearest indexed rows of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            The queries, with the features of the indexed rows.
        n_neighbors : int, default 1
            The number of neighbors, at most the number of indexed rows.

        Returns
        -------
        indices : ndarray of shape (m, n_neighbors)
            The neighbors' row indices, nearest first.
        distances : ndarray of shape (m, n_neighbors)
            Their distances.

        Examples
        --------
        >>> indices, distances = NeighborIndex([[0], [2], [7]]).query([[6], [1]])
        >>> indices.tolist(), distances.tolist()
        ([[2], [0]], [[1.0], [1.0]])
        """
        workers = ThreadExecutor(self._n_threads)
        queries = self._read_queries(X, workers)
        count = as_neighbor_count(n_neighbors, queries.n, len(self), "indexed rows")
        return self._get_search(workers).query(queries, count, workers)

    def query_radius(self, X: ArrayLike, radius: float) -> CsrArray:
        """Find the indexed rows within `radius` of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            The queries, with the features of the indexed rows.
        radius : float
            The maximum distance, inclusive.

        Returns
        -------
        scipy.sparse.csr_array of shape (m, n)
            The distances, sorted by column. A distance of 0 is stored explicitly.

        Raises
        ------
        MemoryError
            If the pairs would not fit in memory.

        Examples
        --------
        >>> graph = NeighborIndex([[0], [2], [7]]).query_radius([[2]], 2)
        >>> graph.indices.tolist(), graph.data.tolist()
        ([0, 1], [2.0, 0.0])
        """
        radius, workers = as_non_negative(radius, "radius"), ThreadExecutor(self._n_threads)
        queries = self._read_queries(X, workers)
        return _build_radius_graph(self._get_search(workers), queries, radius, workers)
