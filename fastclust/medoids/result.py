"""The result of `kmedoids`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.docstrings import fill_docstring
from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.matrix import check_finite_matrix, convert_row_to_frame
from .._data.outliers import find_large_clusters
from .._distances import PRECOMPUTED, MetricSpace, restore_space
from .._input import FittedResult, InputSpec, validate_input
from .._kernels.jit import Array
from .distances import find_nearest_medoids

_PRECOMPUTED_SPEC = InputSpec(PRECOMPUTED)


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class KMedoidsResult(Report, FittedResult):
    """Clusters around rows of the data, as found by `kmedoids`.

    Attributes
    ----------
    medoids : ndarray of shape (n_clusters,)
        The row index of each cluster's medoid, in ascending order.
    centers : ndarray of shape (n_clusters, d), or None
        The values of those rows in the input, or None for precomputed distances. With categories,
        it is an array of objects.
    labels : ndarray of shape (n,)
        Each row's nearest medoid, as an index into `medoids`. A tie goes to the lowest.
    inertia : float
        The weighted sum of the distances from the rows to their medoids. They are not squared.
    sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster.
    sampled : bool
        Whether the search was sampled. If so, some swap may still lower the inertia.
    n_iter : int
        The number of rounds of the best search.
    converged : bool
        False if `max_iter` stopped that search.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.kmedoids([[0], [1], [3], [10], [11], [15]], 2, rng=0)
    cluster  medoid  rows
          0       1     3
          1       4     3
    Inertia 8. No single swap lowers it.
    """

    medoids: NDArray[np.intp]
    centers: NDArray[Any] | None
    labels: NDArray[np.int32]
    inertia: float
    sizes: NDArray[np.intp]
    sampled: bool
    n_iter: int
    converged: bool
    _reference: dict[str, Any] | None = None  # the medoids' space, unless distances were given
    _spec: InputSpec = _PRECOMPUTED_SPEC

    @cached_property
    def _space(self) -> MetricSpace:
        assert self._reference is not None
        return restore_space(self._reference, self._spec.metric)

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return len(self.medoids)

    def _select_precomputed(self, X: Any, workers: ThreadExecutor) -> Array:
        n = len(self.labels)
        X = convert_row_to_frame(X, n, None)
        matrix = validate_input(X, InputSpec(), workers, accept_sparse=False).matrix
        if matrix.values.shape[1] != n:
            raise ValueError(
                f"X has {matrix.values.shape[1]:,} columns, but these clusters came from "
                f"distances. Pass each new row's distances to all {n:,} rows that were clustered."
            )
        check_finite_matrix(matrix, "X", workers)
        return matrix.values[:, self.medoids].astype(np.float64)

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Label each new row with its nearest medoid.

        Parameters
        ----------
        X : array-like of shape (m, d) or (m, n)
            Rows like those that were clustered. If distances were clustered, the distances from
            each new row to all n training rows.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The cluster of each row. A tie goes to the lowest.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.kmedoids([[0], [1], [3], [10]], 2, rng=0).predict([[8], [2]]).tolist()
        [1, 0]
        """
        workers = ThreadExecutor(n_threads)
        if self._reference is None:
            return self._select_precomputed(X, workers).argmin(axis=1).astype(np.int32)
        queries = self._validate_queries(X, self._space, workers)
        return find_nearest_medoids(queries, self._space, workers)[0]

    @fill_docstring
    def transform(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Measure the distance from each new row to each medoid.

        Parameters
        ----------
        X : array-like of shape (m, d) or (m, n)
            As for `predict`.
        {n_threads}

        Returns
        -------
        ndarray of shape (m, n_clusters)
            The distances, under the metric of the fit.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.kmedoids([[0], [1], [3], [10]], 2, rng=0).transform([[8]]).tolist()
        [[7.0, 2.0]]
        """
        workers = ThreadExecutor(n_threads)
        if self._reference is None:
            return self._select_precomputed(X, workers)
        queries = self._validate_queries(X, self._space, workers)
        distances = self._space.compute_cross(queries.X, workers)
        return self._space.units.to_original(distances, in_place=True)

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Score each row by its distance to the nearest medoid of a large cluster.

        Parameters
        ----------
        X : array-like of shape (m, d) or (m, n)
            As for `predict`.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            Distances under the metric of the fit, which are higher for anomalies.

        Notes
        -----
        {large_clusters}

        Examples
        --------
        >>> import fastclust as fc
        >>> X = [[0], [1], [2], [50]]
        >>> fc.kmedoids(X, 2, rng=0).score_outliers(X).tolist()
        [1.0, 0.0, 1.0, 49.0]
        """
        workers, clusters = ThreadExecutor(n_threads), find_large_clusters(self.sizes)
        if self._reference is None:
            return self._select_precomputed(X, workers)[:, clusters].min(axis=1)
        queries = self._validate_queries(X, self._space, workers)
        _, distances = find_nearest_medoids(queries, self._space.take(clusters), workers)
        return self._space.units.to_original(distances)

    def to_frame(self) -> Any:
        """Return the medoids as a DataFrame, with the column names and units of the input.

        Returns
        -------
        pandas.DataFrame
            A row for each cluster. If distances were clustered, it has the medoid's row index and
            the cluster's size.

        Examples
        --------
        >>> import fastclust as fc, pandas as pd
        >>> table = pd.DataFrame({"age": [20, 21, 25, 70], "plan": ["a", "a", "a", "b"]})
        >>> fc.kmedoids(table, 2, "gower", rng=0).to_frame()
            age plan
        0  21.0    a
        1  70.0    b
        """
        import pandas as pd

        if self.centers is None:
            return super().to_frame()
        names = (self._spec.encoder or self._spec).columns
        return pd.DataFrame(self.centers, columns=names and list(names), copy=True).infer_objects()

    def _get_columns(self) -> dict[str, Any]:
        return {"cluster": range(self.n_clusters), "medoid": self.medoids, "rows": self.sizes}

    def _describe_empty_clusters(self) -> str | None:
        """Return the warning message if a cluster is empty."""
        if self.sizes.all():
            return None
        used_count = np.count_nonzero(self.sizes)
        return f"Only {used_count} of {self.n_clusters} clusters have rows: too few rows differ."

    def _format_summary(self) -> list[str]:
        status = "The search was sampled." if self.sampled else "No single swap lowers it."
        status = status if self.converged else "max_iter stopped the search."
        return [f"Inertia {self.inertia:.6g}. {status}"]
