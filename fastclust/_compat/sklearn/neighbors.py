"""The graph of nearest neighbors as a transformer."""

from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import neighbors
from sklearn.utils._sparse import _align_api_if_sparse
from sklearn.utils.validation import check_is_fitted

from ..._core.docstrings import fill_docstring
from ..._core.serializable import Stored, public_in
from ..._kernels.jit import Array
from ...knn_graph import build_knn_graph
from ...neighbors.graph import NeighborIndex, to_graph
from ..call_log import record_call, record_fallback
from .search_input import choose_metric, read_search_rows, suppress_rejection


@public_in("fastclust")
@fill_docstring
class KNeighborsTransformer(Stored, neighbors.KNeighborsTransformer):
    """Exact nearest neighbors as a sparse graph, with the interface of scikit-learn's transformer.

    Estimators with ``metric="precomputed"`` take the graph, and ``scanpy.pp.neighbors`` takes this
    as its `transformer`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default 5
        The number of neighbors. A fitted row is its own neighbor, so "distance" stores one more.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Used only if scikit-learn computes the neighbors.
    leaf_size : int, default 30
        Used only if scikit-learn computes the neighbors.
    metric : str or callable, default "minkowski"
        A metric's name in scikit-learn, "precomputed", or a function of two rows.
    p : float, default 2
        The exponent of the metric "minkowski".
    metric_params : dict, optional
        The parameters of the metric.
    n_jobs : int, optional
        Used only if scikit-learn computes the neighbors.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric, with "minkowski" replaced by its name for that `p`, if it has one.
    effective_metric_params_ : dict
        The parameters of that metric.
    n_samples_fit_ : int
        The number of fitted rows.
    {features_in}

    See Also
    --------
    build_knn_graph : The graph without each row itself, under any metric.

    Notes
    -----
    A tie goes to the lowest index. scikit-learn computes the neighbors for the same metrics as in
    `DBSCAN`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """

    _is_native = False

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self._fit_X, self.effective_metric_)

    def _fit_natively(self, rows: Any, metric: str) -> Self:
        self._index = NeighborIndex(rows, metric)
        self.effective_metric_, self.effective_metric_params_ = metric, dict[str, Any]()
        # With these, scikit-learn can answer any query that the index rejects.
        self._fit_X, self._fit_method, self._tree = rows, "brute", None
        self.n_samples_fit_, self._is_native = rows.shape[0], True
        return self

    def _fit(self, X: Any, y: Any = None) -> Self:
        self._is_native = False
        with record_call("KNeighborsTransformer"):
            if isinstance(X, neighbors.KDTree | neighbors.BallTree) or hasattr(X, "_fit_X"):
                record_fallback("X is a scikit-learn index")
            elif metric := choose_metric(self, X):
                rows = read_search_rows(self, X, reset=True)
                with suppress_rejection(rows):
                    return self._fit_natively(rows, metric)
            return super()._fit(X)

    def _query(self, rows: Any, count: int) -> tuple[Array, Array]:
        """Return indices and distances. If `rows` is None, each fitted row queries the others."""
        if rows is not None:
            return self._index.query(rows, count)
        graph = build_knn_graph(self._fit_X, count, self.effective_metric_)
        return graph.indices.reshape(-1, count), graph.data.reshape(-1, count)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Array | tuple[Array, Array]:
        """Find the nearest fitted rows of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), optional
            The queries. By default they are the fitted rows, and none is its own neighbor.
        n_neighbors : int, optional
            The number of neighbors. By default it is that of the transformer.
        return_distance : bool, default True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (m, n_neighbors)
            The distances in ascending order, only if `return_distance`.
        indices : ndarray of shape (m, n_neighbors)
            The indices of the neighbors.

        Examples
        --------
        >>> KNeighborsTransformer().fit([[0], [1], [5]]).kneighbors([[4]], 2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        check_is_fitted(self)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        if self._is_native and isinstance(count, Integral):
            rows = None if X is None else read_search_rows(self, X, reset=False)
            with suppress_rejection(self._fit_X if rows is None else rows):
                indices, distances = self._query(rows, int(count))
                indices = indices.astype(np.intp)
                return (distances, indices) if return_distance else indices
        return super().kneighbors(X, n_neighbors, return_distance)

    @fill_docstring
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the graph of the rows, in which each is its own first neighbor.

        Parameters
        ----------
        {X}
        {y}

        Returns
        -------
        sparse matrix of shape (n, n)
            The CSR graph, with each row's neighbors in ascending order of distance.

        Examples
        --------
        >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [0], [5]]).indices.tolist()
        [0, 1, 1, 0, 2, 0]
        """
        self.fit(X)
        n, has_distances = self.n_samples_fit_, self.mode == "distance"
        if not (self._is_native and 0 < (count := self.n_neighbors + has_distances - 1) < n):
            return self.transform(X)
        # Unlike `transform`, this computes each pair once.
        indices, distances = self._query(None, count)
        indices = np.column_stack([np.arange(n, dtype=indices.dtype), indices])
        values = np.pad(distances, [(0, 0), (1, 0)]) if has_distances else np.ones(indices.shape)
        return _align_api_if_sparse(to_graph(indices, values, n))
