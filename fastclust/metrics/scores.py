"""Scores based on the within-cluster and between-cluster scatter."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.chunked import ChunkedArray, is_chunked
from .._data.labels import has_noise
from .._data.matrix import Matrix, as_matrix, as_read_only
from .._distances import Metric, MetricLike, MetricSpace
from .._input import FROM_RESULT, FromResult, InputSpec, resolve_spec, validate_input
from .labeled import RowIndexer, compute_chunked_scatter, drop_noise, read_labels, take_finite_rows
from .missing import compute_incomplete_scatter
from .scatter import Criteria, Scatter, as_float64_dataset
from .silhouette import check_cluster_count


def _check_metric(metric: Metric) -> None:
    """Raise unless cluster means are defined under `metric`."""
    if metric.is_precomputed:
        raise ValueError(
            "This score is computed from cluster means, so X must hold rows, not precomputed "
            "distances. Give the rows without metric, or use silhouette_score."
        )
    if metric.params or not (metric.is_l2 or metric.normalizes):
        raise ValueError(
            f"This score is computed from cluster means, which the metric {metric!r} "
            "does not define. Use silhouette_score, or "
            "give metric='euclidean' for Euclidean scatter. If X has categories, add "
            "scale='zscore'."
        )


def _normalize_rows(
    matrix: Matrix, clustered: RowIndexer, metric: Metric, workers: ThreadExecutor
) -> Matrix:
    """Return the `clustered` rows as unit vectors, whose squared distances are 2 times `metric`."""
    values = matrix.values
    if not isinstance(clustered, slice):  # a placeholder for noise keeps the row indices in errors
        values = np.tile(np.arange(1.0, values.shape[1] + 1), (len(values), 1))
        values[clustered] = matrix.values[clustered]
    space = MetricSpace.from_matrix(matrix._replace(values=as_read_only(values)), metric, workers)
    return as_matrix(space.compute_points(workers)[clustered], "X", workers)


def _compute_scatter(
    X: Any, labels: Any, spec: InputSpec, noise_label: Any, n_threads: int | None
) -> Scatter:
    workers, metric, allow_missing = ThreadExecutor(n_threads), spec.metric, spec.allow_missing
    _check_metric(metric)
    if spec.is_scaled and (noise_label is not None or has_noise(labels)):
        X, partition, _ = drop_noise(X, labels, noise_label, workers)
        labels, noise_label = partition.codes, None
    in_blocks = is_chunked(X) and not metric.centers
    validated = validate_input(
        X, spec, workers, accept_sparse=False, keep_low_precision=False, in_blocks=in_blocks
    )
    matrix = validated.matrix._replace(allow_missing=False)
    if isinstance(matrix.values, ChunkedArray):
        return compute_chunked_scatter(validated, labels, noise_label)
    partition, clustered = read_labels(labels, len(matrix.values), noise_label, workers)
    if metric.normalizes:
        if allow_missing and np.isnan(matrix.values[clustered]).any():
            raise ValueError(
                f"Under the metric {metric!r} this score normalizes each row, but the norm of a "
                "row with missing values is undefined. Use silhouette_score, or give "
                "metric='euclidean'."
            )
        matrix = _normalize_rows(matrix, clustered, metric, workers)
    elif allow_missing:
        is_empty = np.isnan(matrix.values).min(axis=1)
        if len(empty := np.arange(len(is_empty))[clustered][is_empty[clustered]]):
            raise ValueError(
                f"X has no value at all in {len(empty):,} rows (first at row {empty[0]}), so "
                "they cannot be scored. Drop them, or give them the noise_label."
            )
        return compute_incomplete_scatter(matrix, clustered, partition, workers)
    else:
        matrix = take_finite_rows(matrix, clustered, workers)
    return Scatter(as_float64_dataset(matrix, workers), partition)


@fill_docstring
def calinski_harabasz_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    noise_label: Any = None,
    n_threads: int | None = None,
) -> float:
    """Compute the ratio of between-cluster to within-cluster scatter, per degree of freedom.

    Parameters
    ----------
    {X}
    {fitted_labels}
    metric : {"euclidean", "sqeuclidean", "cosine", "correlation", "spearman"}, default "euclidean"
        The last three score the normalized rows. A result with another metric raises ValueError.
    {scale}
    {allow_missing}
    {noise_label}
    {n_threads}

    Returns
    -------
    float
        The ratio, for which higher is better. It is 1 if there is no scatter within clusters.

    Raises
    ------
    ValueError
        Unless there are from 2 to n - 1 clusters.

    See Also
    --------
    fastclust.metrics.silhouette_score : The mean silhouette.
    fastclust.metrics.davies_bouldin_score : The similarity of each cluster to its nearest.

    Notes
    -----
    Time grows as nd. Files and Dask collections are read in blocks. With missing values, both
    scatters are sums over the observed values.

    References
    ----------
    .. [1] Caliński and Harabasz (1974), "A dendrite method for cluster analysis".

    Examples
    --------
    >>> calinski_harabasz_score([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1])
    150.0
    """
    spec = resolve_spec(labels, X, metric=metric, scale=scale, allow_missing=allow_missing)
    scatter = _compute_scatter(X, labels, spec, noise_label, n_threads)
    check_cluster_count(scatter.partition)
    return scatter.compute_calinski_harabasz()


@fill_docstring
def davies_bouldin_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    noise_label: Any = None,
    n_threads: int | None = None,
) -> float:
    """Compute the mean overlap of each cluster with its most similar cluster.

    A cluster's radius is the mean distance from its rows to its mean. Two clusters' overlap is the
    sum of their radii over the distance between their means.

    Parameters
    ----------
    {X}
    {fitted_labels}
    metric : {"euclidean", "sqeuclidean", "cosine", "correlation", "spearman"}, default "euclidean"
        The last three score the normalized rows. A result with another metric raises ValueError.
    {scale}
    {allow_missing}
    {noise_label}
    {n_threads}

    Returns
    -------
    float
        The score, of 0 or more, for which lower is better.

    Raises
    ------
    ValueError
        Unless there are from 2 to n - 1 clusters.

    See Also
    --------
    fastclust.metrics.silhouette_score : The mean silhouette.
    fastclust.metrics.calinski_harabasz_score : Between-cluster over within-cluster variance.

    Notes
    -----
    Time grows as nd + k²d. Two clusters with the same mean are not compared. Files and Dask
    collections are read in blocks. With missing values, a row's squared distance is multiplied by
    d over its number of observed features.

    References
    ----------
    .. [1] Davies and Bouldin (1979), "A cluster separation measure".

    Examples
    --------
    >>> davies_bouldin_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    spec = resolve_spec(labels, X, metric=metric, scale=scale, allow_missing=allow_missing)
    scatter = _compute_scatter(X, labels, spec, noise_label, n_threads)
    check_cluster_count(scatter.partition)
    return scatter.compute_davies_bouldin()


@fill_docstring
def criteria(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    noise_label: Any = None,
    n_threads: int | None = None,
) -> Criteria:
    """Compute three classical scatter criteria and the unexplained fraction of the scatter.

    Parameters
    ----------
    {X}
    {fitted_labels}
    metric : {"euclidean", "sqeuclidean", "cosine", "correlation", "spearman"}, default "euclidean"
        The last three score the normalized rows. A result with another metric raises ValueError.
    {scale}
    {allow_missing}
    {noise_label}
    {n_threads}

    Returns
    -------
    Criteria
        The within-cluster scatter, pairwise scatter, generalized variance and unexplained share.

    Notes
    -----
    All tend to decrease with k, so compare partitions with the same number of clusters. Time
    grows as nd², for the scatter matrix. Files and Dask collections are read in blocks. Sums omit
    missing values, and a pair counts the features that both rows have.

    References
    ----------
    .. [1] Friedman and Rubin (1967), "On some invariant criteria for grouping data".

    Examples
    --------
    >>> criteria([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1]).pairwise_scatter
    12.0
    """
    spec = resolve_spec(labels, X, metric=metric, scale=scale, allow_missing=allow_missing)
    return _compute_scatter(X, labels, spec, noise_label, n_threads).compute_criteria()
