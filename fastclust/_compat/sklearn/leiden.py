"""Leiden communities as an estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_random_state

from ..._core.docstrings import fill_docstring
from ..._core.serializable import public_in
from ..._core.threads import ThreadExecutor
from ..._distances import MetricLike
from ..._kernels.jit import Array
from ...community import LeidenResult, leiden
from .result_mixin import ResultMixin


@public_in("fastclust")
@fill_docstring
class Leiden(ResultMixin, ClusterMixin, BaseEstimator):
    """Communities in the rows' neighbor graph, as an estimator around `leiden`.

    BERTopic takes it as its `hdbscan_model`.

    Parameters
    ----------
    n_neighbors : int, default 15
        The number of neighbors of each row, or all the others if there are fewer.
    resolution : float, default 1
        A higher resolution gives more and smaller communities.
    n_clusters : int, optional
        Search for a resolution that gives this many communities, in place of `resolution`.
    min_cluster_size : int, default 1
        Merge each smaller community into an adjacent one.
    {search_metric}
        With "precomputed", `fit` takes a square matrix of distances, and `predict` raises.
    {metric_params}
    {recall}
        The default is 0.95.
    {scale}
    {allow_missing}
    n_iter : int, default 2
        The number of iterations of the Leiden algorithm.
    {random_state}
    n_jobs : int, optional
        The number of threads, which does not affect the result. None and -1 use all CPUs, and -2
        all but one.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's community. Communities are numbered from the largest, and no row is noise.
    n_clusters_ : int
        The number of communities.
    modularity_ : float
        Their modularity at `resolution_`.
    resolution_ : float
        The resolution that was given, or that was found for `n_clusters`.
    outlier_scores_ : ndarray of shape (n,)
        The `outlier_scores` of `LeidenResult`: about 1 for a typical row, higher for an anomaly.
    {features_in}

    See Also
    --------
    leiden : Also takes an adjacency matrix or several resolutions.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [10], [11], [12]]
    >>> Leiden(n_neighbors=2, random_state=0).fit_predict(X).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    _result: LeidenResult

    def __init__(
        self,
        n_neighbors: int = 15,
        resolution: float = 1.0,
        *,
        n_clusters: int | None = None,
        min_cluster_size: int = 1,
        metric: MetricLike = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        recall: float = 0.95,
        scale: str | None = None,
        allow_missing: bool = False,
        n_iter: int = 2,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.resolution, self.n_clusters = n_neighbors, resolution, n_clusters
        self.min_cluster_size, self.recall, self.n_iter = min_cluster_size, recall, n_iter
        self.metric, self.metric_params = metric, metric_params
        self.scale, self.allow_missing = scale, allow_missing
        self.random_state, self.n_jobs = random_state, n_jobs

    def _get_thread_count(self) -> int | None:
        if self.n_jobs is None:
            return None
        if not isinstance(self.n_jobs, int | np.integer) or self.n_jobs == 0:
            raise ValueError(f"n_jobs is {self.n_jobs!r}. Give a nonzero integer, or None.")
        offset = 0 if self.n_jobs > 0 else ThreadExecutor().n_threads + 1
        return max(1, offset + int(self.n_jobs))

    @fill_docstring
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the communities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d) or (n, n)
            The rows, or their distances. It is never modified.
        {y}

        Returns
        -------
        Leiden
            This estimator, fitted.

        Examples
        --------
        >>> Leiden(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]]).n_clusters_
        2
        """
        if np.ndim(self.resolution):
            raise ValueError(
                f"resolution is {self.resolution!r}. Give one number, or use fastclust.leiden."
            )
        X, options = self._validate_rows(X, reset=True), self.get_params(deep=False)
        seed = check_random_state(options.pop("random_state")).randint(2**31)
        del options["n_jobs"]
        result = leiden(X, rng=seed, n_threads=self._get_thread_count(), **options)
        assert isinstance(result, LeidenResult)
        self._result, self.labels_, self.n_clusters_ = result, result.labels, result.n_clusters
        self.modularity_, self.resolution_ = result.modularity, result.resolution
        self.outlier_scores_ = result.outlier_scores
        return self

    def predict(self, X: Any) -> Array:
        """Label each row by a vote of its nearest fitted rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like the fitted ones.

        Returns
        -------
        ndarray of shape (m,)
            The community of each row. A fitted row gets its label in `labels_`.

        Examples
        --------
        >>> model = Leiden(2, random_state=0).fit([[0], [1], [2], [3], [10], [11], [12]])
        >>> model.predict([[9], [4]]).tolist()
        [1, 0]
        """
        X = self._validate_rows(X)
        return self._result.predict(X, n_threads=self._get_thread_count())
