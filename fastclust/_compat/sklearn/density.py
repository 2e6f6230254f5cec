"""DBSCAN and HDBSCAN as estimators."""

from typing import Any, Self

import numpy as np
from sklearn import cluster
from sklearn.cluster._hdbscan._tree import HIERARCHY_dtype
from sklearn.utils.validation import _check_sample_weight

from ... import density
from ..._core.docstrings import fill_docstring
from ..._core.serializable import Stored, public_in
from ..._data.containers import is_sparse
from ..._kernels.jit import Array
from ..call_log import record_call, record_fallback
from ..density import export_linkage, fit_like_peers
from .patched_meta import PatchedEstimatorMeta
from .search_input import choose_metric, read_search_rows, suppress_rejection

_INFINITE_LABEL, _MISSING_LABEL = -2, -3


@public_in("fastclust")
@fill_docstring
class DBSCAN(Stored, cluster.DBSCAN, metaclass=PatchedEstimatorMeta):
    """DBSCAN in linear memory, with the parameters and attributes of scikit-learn's estimator.

    Parameters
    ----------
    eps : float, default 0.5
        The radius of a neighborhood, inclusive.
    min_samples : int, default 5
        The number of rows, or their total weight, that makes a core row. It counts the row itself.
    metric : str or callable, default "euclidean"
        A metric's name in scikit-learn, "precomputed", or a function of two rows.
    metric_params : dict, optional
        The parameters of the metric.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Used only if scikit-learn computes the fit.
    leaf_size : int, default 30
        Used only if scikit-learn computes the fit.
    p : float, optional
        The exponent of the metric "minkowski".
    n_jobs : int, optional
        Used only if scikit-learn computes the fit.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster, or -1 for noise.
    core_sample_indices_ : ndarray of shape (n_cores,)
        The indices of the core rows.
    components_ : ndarray or sparse matrix of shape (n_cores, d)
        A copy of the core rows.
    {features_in}

    See Also
    --------
    dbscan : The same labels, with `predict` and more kinds of input.

    Notes
    -----
    scikit-learn computes the fit for negative weights, for `metric_params`, and for any metric but
    the Euclidean, squared Euclidean, city-block, Chebyshev, cosine and haversine ones.

    References
    ----------
    .. [1] Ester, Kriegel, Sander and Xu (1996), "A density-based algorithm for discovering clusters
       in large spatial databases with noise".

    Examples
    --------
    >>> DBSCAN(1, min_samples=2).fit_predict([[0], [1], [10], [11], [20]]).tolist()
    [0, 0, 1, 1, -1]
    """

    _estimator_type = "clusterer"  # some libraries still read this instead of the tags

    def _fit_natively(self, X: Any, rows: Any, metric: str, weights: Any) -> Self:
        weights = None if weights is None else _check_sample_weight(weights, rows)
        result = density.dbscan(
            rows, self.eps, self.min_samples, metric=metric, sample_weight=weights
        )
        self.labels_, cores = result.labels.astype(np.intp), result.core_indices
        self.core_sample_indices_ = cores
        # scikit-learn keeps the dtype of a numeric array.
        source = X if type(X) is np.ndarray and X.dtype.kind in "biuf" else rows
        self.components_ = source[cores] if len(cores) else np.empty((0, rows.shape[1]))
        return self

    @fill_docstring
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the core rows and the clusters.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d) or (n, n)
            The rows or, if `metric` is "precomputed", their distances.
        {y}
        sample_weight : array-like of shape (n,), optional
            Each row's contribution to the weight of a neighborhood, which may be negative.

        Returns
        -------
        DBSCAN
            This estimator, fitted.

        Examples
        --------
        >>> DBSCAN(1).fit([[0], [10]], sample_weight=[5, 1]).labels_.tolist()
        [0, -1]
        """
        self._validate_params()
        with record_call("DBSCAN"):
            if metric := choose_metric(self, X):
                rows = read_search_rows(self, X, reset=True)
                with suppress_rejection(rows):
                    return self._fit_natively(X, rows, metric, sample_weight)
            return super().fit(X, sample_weight=sample_weight)


def dbscan(
    X: Any,
    eps: float = 0.5,
    *,
    metric: Any = "minkowski",
    p: float | None = 2,
    sample_weight: Any = None,
    **parameters: Any,
) -> tuple[Array, Array]:
    """Return the core indices and the labels, as `sklearn.cluster.dbscan` does."""
    model = DBSCAN(eps, metric=metric, p=p, **parameters).fit(X, sample_weight=sample_weight)
    return model.core_sample_indices_, model.labels_


def _find_nonfinite_rows(X: Any) -> Array:
    """Return scikit-learn's label for each row with NaN or infinity, and 0 for the others."""
    if np.isfinite(X.data if is_sparse(X) else X).all():
        return np.zeros(X.shape[0], np.intp)
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.asarray(X.sum(axis=1, dtype=float)).ravel()
    return np.select([np.isnan(sums), np.isinf(sums)], [_MISSING_LABEL, _INFINITE_LABEL], 0)


@public_in("fastclust")
@fill_docstring
class HDBSCAN(Stored, cluster.HDBSCAN, metaclass=PatchedEstimatorMeta):
    """Exact HDBSCAN, with the parameters and attributes of scikit-learn's estimator.

    Parameters
    ----------
    min_cluster_size : int, default 5
        The minimum number of rows in a cluster.
    min_samples : int, optional
        The number of rows within a row's core distance, with the row itself. By default it is
        `min_cluster_size`.
    cluster_selection_epsilon : float, default 0
        Do not separate clusters that split at a smaller distance than this.
    max_cluster_size : int, optional
        The maximum number of rows in a cluster that "eom" selects.
    metric : str or callable, default "euclidean"
        A metric's name in scikit-learn, "precomputed", or a function of two rows.
    metric_params : dict, optional
        The parameters of the metric.
    alpha : float, default 1
        A divisor of the distances between rows.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Used only if scikit-learn computes the fit.
    leaf_size : int, default 40
        Used only if scikit-learn computes the fit.
    n_jobs : int, optional
        Used only if scikit-learn computes the fit.
    cluster_selection_method : {"eom", "leaf"}, default "eom"
        Select the clusters with the greatest excess of mass, or the leaves of the hierarchy.
    allow_single_cluster : bool, default False
        Whether the root of the hierarchy may be the only cluster.
    store_centers : {"centroid", "medoid", "both"}, optional
        Which of `centroids_` and `medoids_` to compute.
    copy : bool, default True
        If False, scikit-learn may overwrite precomputed distances.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster: -1 for noise, -2 if it has an infinite value, and -3 if it has NaN.
    probabilities_ : ndarray of shape (n,)
        Each row's membership strength, which is 0 for the labels -1 and -2, and NaN for -3.
    centroids_ : ndarray of shape (n_clusters, d)
        Each cluster's mean, weighted by `probabilities_`.
    medoids_ : ndarray of shape (n_clusters, d)
        Each cluster's row with the least weighted distance to the others.
    {features_in}

    See Also
    --------
    hdbscan : The same clusters, with weights, outlier scores and `predict`.

    Notes
    -----
    Unlike scikit-learn, this merges tied distances at once and numbers clusters by their first
    rows. scikit-learn computes the fit if `alpha` is not 1, and for the same metrics as `DBSCAN`.

    References
    ----------
    .. [1] Campello, Moulavi and Sander (2013), "Density-based clustering based on hierarchical
       density estimates".

    Examples
    --------
    >>> HDBSCAN(3).fit_predict([[0], [1], [2], [20], [21], [22], [90], [np.nan]]).tolist()
    [0, 0, 0, 1, 1, 1, -1, -3]
    """

    _estimator_type = "clusterer"  # some libraries still read this instead of the tags

    def _fit_natively(self, X: Any, metric: str) -> Self:
        labels = _find_nonfinite_rows(X)
        is_finite = labels == 0
        rows = X if is_finite.all() else X[is_finite]
        if rows.shape[0] < 2:
            raise ValueError("X has fewer than 2 finite rows.")
        result = fit_like_peers(
            rows,
            self.min_cluster_size,
            self.min_samples or self.min_cluster_size,
            metric=metric,
            cluster_selection_method=self.cluster_selection_method,
            cluster_selection_epsilon=self.cluster_selection_epsilon,
            max_cluster_size=self.max_cluster_size,
            allow_single_cluster=self.allow_single_cluster,
        )
        # The inherited methods read these. The centers come from the finite rows alone.
        tree = np.rec.fromarrays(list(export_linkage(result, is_finite).T), HIERARCHY_dtype)
        self._single_linkage_tree_, self._metric_params = np.asarray(tree), dict[str, Any]()
        self.labels_, self.probabilities_ = result.labels, result.probabilities
        if self.store_centers:
            self._weighted_cluster_center(rows.astype(float, copy=False))
        probabilities = np.where(labels == _MISSING_LABEL, np.nan, 0)
        labels[is_finite], probabilities[is_finite] = result.labels, result.probabilities
        self.labels_, self.probabilities_ = labels, probabilities
        return self

    @fill_docstring
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the hierarchy and select its clusters.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d) or (n, n)
            The rows or, if `metric` is "precomputed", their distances.
        {y}

        Returns
        -------
        HDBSCAN
            This estimator, fitted.

        Examples
        --------
        >>> HDBSCAN(2).fit([[0], [1], [10], [11]]).labels_.tolist()
        [0, 0, 1, 1]
        """
        self._validate_params()
        with record_call("HDBSCAN"):
            if self.alpha != 1:
                record_fallback("alpha is not 1")
            elif metric := choose_metric(self, X):
                rows = read_search_rows(self, X, reset=True, allow_nonfinite=True)
                with suppress_rejection(rows):
                    return self._fit_natively(rows, metric)
            return super().fit(X)
