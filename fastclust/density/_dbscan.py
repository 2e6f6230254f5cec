"""DBSCAN and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_non_negative
from .._core.docstrings import fill_docstring
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec
from ..neighbors.model import SearchInput
from ..neighbors.search import build_search
from .common import DensityResult, as_positive, count_members, number_clusters, round_weights
from .dbscan_steps import create_steps


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class DBSCANResult(DensityResult):
    """Dense regions and noise, as found by `dbscan`.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each row's cluster, or -1 for noise. Clusters are numbered by their first core rows.
    sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster.
    weights : ndarray of shape (n_clusters,), or None
        The total `sample_weight` of each cluster, if that was given.
    core_indices : ndarray
        The indices of the core rows, in ascending order.
    eps : float
        The radius of a neighborhood.
    min_samples : float
        The minimum weight in the neighborhood of a core row.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.dbscan([[0], [1], [2], [10], [11], [20]], eps=1, min_samples=2)
    cluster  rows
          0     3
          1     2
    2 clusters. Noise, labeled -1: 1 of 6 rows (16.7%).
    """

    labels: NDArray[np.int32]
    sizes: NDArray[np.intp]
    weights: NDArray[np.float64] | None
    core_indices: NDArray[np.intp]
    eps: float
    min_samples: float
    _reference: dict[str, Any] | None  # the core rows, or any one row if there are none
    _reference_labels: NDArray[np.int32]
    _spec: InputSpec

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Label each new row as if it were a border row, without changing the clusters.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows like those that were clustered.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The lowest cluster that has a core row within `eps`, or -1 if there is none. The rows
            that were clustered get their `labels`.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.dbscan([[0], [1], [10], [11]], 1, 2).predict([[12], [5]]).tolist()
        [1, -1]
        """
        workers = ThreadExecutor(n_threads)
        queries = self._read_queries(X, workers)
        if not self.n_clusters:
            return np.full(queries.n, -1, np.int32)
        steps = create_steps(self._get_search(workers), self.eps, workers)
        return steps.label_queries(queries, self._reference_labels)

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Score each row by its distance to the nearest core row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            As for `predict`.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            0 for a core row, at most `eps` for a border row, and above `eps` for noise. All are
            infinite if there is no core row.

        Examples
        --------
        >>> import fastclust as fc
        >>> X = [[0], [1], [2], [50]]
        >>> fc.dbscan(X, 1, 3).score_outliers(X).tolist()
        [1.0, 0.0, 1.0, 49.0]
        """
        workers = ThreadExecutor(n_threads)
        queries = self._read_queries(X, workers)
        if not self.n_clusters:
            return np.full(queries.n, np.inf)
        return self._get_search(workers).query(queries, 1, workers)[1][:, 0]


@fill_docstring
def dbscan(
    X: ArrayLike,
    eps: float,
    min_samples: float = 5,
    *,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    algorithm: str = "auto",
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> DBSCANResult:
    """Find the regions in which rows are dense, and label the other rows as noise.

    A core row has at least `min_samples` rows within `eps`. Core rows within `eps` of each other
    are in one cluster [1]_. Any other row joins the lowest cluster that has a core row within
    `eps`, or else is noise. These are the labels that scikit-learn gives.

    Parameters
    ----------
    {search_rows}
    eps : float
        The radius of a neighborhood, inclusive. `fastclust.plot.k_distances` helps to choose it.
        Under "haversine" it is in radians: divide kilometers by 6,371.
    min_samples : float, default 5
        The number of rows, or their total `sample_weight`, that makes a row a core row. It counts
        the row itself.
    {search_metric}
        With "precomputed", `X` is a square matrix of distances.
    {metric_params}
    algorithm : {"auto", "kd_tree", "brute"}, default "auto"
        As for `NeighborIndex`. All give the same result.
    {scale}
    {feature_weights}
    {allow_missing}
    {sample_weight}
    {n_threads}

    Returns
    -------
    DBSCANResult
        The labels and the core rows, and `predict` for new rows.

    See Also
    --------
    hdbscan : Clusters of different densities, with no `eps` to choose.

    Notes
    -----
    Memory is linear in the number of rows for any `eps`, since no neighborhood is stored.

    References
    ----------
    .. [1] Ester, Kriegel, Sander and Xu (1996), "A density-based algorithm for discovering clusters
       in large spatial databases with noise".

    Examples
    --------
    >>> result = dbscan([[0], [1], [2], [10], [11], [12], [20]], eps=1, min_samples=3)
    >>> result.labels.tolist(), result.core_indices.tolist()
    ([0, 0, 0, 1, 1, 1, -1], [1, 4])
    """
    eps, min_samples = as_non_negative(eps, "eps"), as_positive(min_samples, "min_samples")
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    workers = ThreadExecutor(n_threads)
    rows = SearchInput.from_arguments(X, spec, workers, sample_weight)
    points, weights = rows.points, np.ones(rows.points.n)
    if rows.weights is not None:  # a larger weight would only coarsen the rounding of the others
        weights = round_weights(np.minimum(rows.weights, min_samples))

    steps = create_steps(build_search(points, workers, algorithm), eps, workers)
    deficits, labels = steps.compute_deficits(weights, min_samples), np.full(points.n, -1, np.int32)
    if len(core_indices := np.flatnonzero(deficits <= 0)):
        labels = number_clusters(steps.connect_cores(deficits <= 0))
        may_have_neighbor = (deficits < min_samples - weights) | (weights.min() == 0)
        if len(others := np.flatnonzero(may_have_neighbor & (deficits > 0))):
            labels[others] = steps.label_queries(points.take(others), labels)
    del steps

    stored = core_indices if len(core_indices) else np.zeros(1, np.intp)
    model = rows.copy_rows(stored), labels.take(stored), rows.spec
    totals = None if rows.weights is None else count_members(labels, rows.weights)
    return DBSCANResult(
        labels, count_members(labels), totals, core_indices, eps, min_samples, *model
    )
