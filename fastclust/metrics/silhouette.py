"""Exact silhouette coefficients in O(n) memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import memory
from .._core.arguments import as_count
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.containers import is_sparse
from .._data.labels import Partition, as_partition, get_labels
from .._data.matrix import Matrix, as_read_only
from .._distances import COSINE, EUCLIDEAN, Metric, MetricLike, MetricSpace, build_space
from .._input import FROM_RESULT, FromResult, InputSpec, resolve_spec, validate_input
from .._kernels.jit import Array
from .labeled import RowIndexer, drop_noise, read_labels, take_finite_rows
from .silhouette_blocks import (
    compute_blockwise_silhouettes,
    compute_silhouettes,
    compute_sparse_silhouettes,
)

_SKLEARN_OPTIONS = {"n_jobs", "working_memory"}


def check_cluster_count(partition: Partition) -> None:
    if not 1 < len(partition.sizes) < partition.sizes.sum():
        raise ValueError(
            f"Number of labels is {len(partition.sizes)}. Valid values are 2 to n_samples - 1 "
            "(inclusive), since the score compares distances within and between clusters."
        )


def _check_zero_diagonal(matrix: Matrix) -> None:
    """Apply scikit-learn's tolerance, which is stricter than that of `validate_input`."""
    if matrix.values.diagonal().max() > 100 * np.finfo(matrix.dtype).eps:
        raise ValueError(
            "The precomputed distance matrix contains non-zero elements on the diagonal. "
            "Use np.fill_diagonal(X, 0)."
        )


def _densify_if_needed(X: Any, metric: Metric) -> Any:
    if not is_sparse(X) or metric.is_precomputed:
        return X
    size = math.prod(X.shape)
    # The dense path is faster above 5% density, and holds X and two copies of it.
    prefers_sparse = X.nnz <= 0.05 * size or not memory.can_allocate(24 * size, None, fraction=0.9)
    if metric in (EUCLIDEAN, COSINE) and prefers_sparse:
        return X
    hint = "Use the metric 'euclidean' or 'cosine', which keep it sparse."
    memory.check_available(8 * size, None, "Making X dense", hint)
    return X.toarray()


class SilhouetteScorer:
    """The validated rows or precomputed distances of one call, without the noise rows."""

    def __init__(
        self, X: Any, labels: Any, spec: InputSpec, noise_label: Any, workers: ThreadExecutor
    ) -> None:
        fits_columns = spec.is_scaled or spec.metric.is_mixed  # which the noise must not affect
        if fits_columns:
            X, self.partition, self.clustered = drop_noise(X, labels, noise_label, workers)
        else:
            X = _densify_if_needed(X, spec.metric)
        validated = validate_input(X, spec, workers, square=True, keep_low_precision=False)
        self._spec, self._workers, matrix = validated.spec, workers, validated.matrix
        self.dtype, metric = matrix.dtype, self._spec.metric
        self._source: Matrix | MetricSpace = validated.to_space() if metric.is_mixed else matrix
        if metric.is_precomputed:
            _check_zero_diagonal(matrix)
        if fits_columns:
            return
        self.partition, self.clustered = read_labels(labels, validated.n_rows, noise_label, workers)
        if metric.is_precomputed or spec.allow_missing or is_sparse(matrix.values):
            self._source = self._take_rows(self.clustered)
        else:
            self._source = take_finite_rows(matrix, self.clustered, workers)

    def _take_rows(self, rows: RowIndexer) -> Matrix | MetricSpace:
        source = self._source
        if isinstance(rows, slice):
            return source
        if isinstance(source, MetricSpace):
            return source.take(rows)
        values = source.values[np.ix_(rows, rows) if self._spec.metric.is_precomputed else rows]
        return source._replace(values=values if is_sparse(values) else as_read_only(values))

    def compute_scores(self, sample: Array | None = None) -> Array:
        """Return the silhouettes of all rows, or within the rows at the indices `sample`."""
        source, partition = self._source, self.partition
        metric, workers = self._spec.metric, self._workers
        check_cluster_count(partition)
        if sample is not None:
            source = self._take_rows(sample)
            partition = as_partition(partition.codes[sample], len(sample), workers)
            if not 1 < len(partition.sizes) < len(sample):
                raise ValueError(
                    f"Number of labels is {len(partition.sizes)} in the sample of {len(sample):,} "
                    "rows, so the sample has no silhouette. Use a larger sample_size, or None for "
                    "all rows."
                )
        if isinstance(source, MetricSpace):
            space = source
        elif metric.is_precomputed:
            return compute_blockwise_silhouettes(source.values.__getitem__, partition)
        elif is_sparse(source.values) and not source.allow_missing:
            rows = source._replace(dtype=np.dtype(float))
            return compute_sparse_silhouettes(rows, partition, metric, workers)
        else:
            space = build_space(source, metric, workers, self._spec.schema, as_scipy=False)
        if space.metric_kernel is not None:
            return compute_silhouettes(space, [partition], workers)[0]

        def compute_distances(rows: slice) -> Array:
            distances = space.compute_cross(space.X[rows], workers)
            if not callable(metric.name):  # as in scikit-learn. Russell–Rao has d(x, x) > 0
                np.fill_diagonal(distances[:, rows], 0)
            return distances

        return compute_blockwise_silhouettes(compute_distances, partition)


def _resolve_spec(X: Any, labels: Any, kwds: dict[str, Any], **options: Any) -> InputSpec:
    params = {key: value for key, value in kwds.items() if key not in _SKLEARN_OPTIONS}
    return resolve_spec(labels, X, metric_params=params, **options)


@fill_docstring
def silhouette_samples(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    noise_label: Any = None,
    n_threads: int | None = None,
    **kwds: Any,
) -> NDArray[np.floating[Any]]:
    """Compute the silhouette coefficient of each row.

    A row's silhouette is (b - a) / max(a, b). Here a is its mean distance to the rest of its
    cluster, and b is its minimum mean distance to the rows of another cluster.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows or, if `metric` is "precomputed", their square or condensed distances.
    {fitted_labels}
    {metric}
        It may also be "gower" for a table of mixed columns, "spearman", "haversine" or
        "precomputed".
    {scale}
    {allow_missing}
    {noise_label}
    {n_threads}
    **kwds : dict
        Arguments for the metric, such as Minkowski's `p`.

    Returns
    -------
    ndarray of shape (n,)
        The silhouettes, from -1 to 1. A row that is alone in its cluster scores 0, and a noise
        row NaN.

    Raises
    ------
    ValueError
        Unless there are from 2 to n - 1 clusters, or if the metric does not give distances.

    See Also
    --------
    fastclust.metrics.silhouette_score : The mean silhouette.
    fastclust.plot.silhouette : Draw the silhouettes.

    Notes
    -----
    Time grows as n²d, but the matrix of distances is never built. Rows that are mostly zeros stay
    sparse under the Euclidean and cosine metrics.

    {cite_rousseeuw}

    Examples
    --------
    >>> silhouette_samples([[0], [1], [5]], [0, 0, 1]).tolist()
    [0.8, 0.75, 0.0]
    """
    spec = _resolve_spec(X, labels, kwds, metric=metric, scale=scale, allow_missing=allow_missing)
    scorer = SilhouetteScorer(X, labels, spec, noise_label, ThreadExecutor(n_threads))
    n = len(scorer.partition.codes if isinstance(scorer.clustered, slice) else get_labels(labels))
    scores = np.full(n, np.nan, scorer.dtype)
    scores[scorer.clustered] = scorer.compute_scores()
    return scores


@fill_docstring
def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    noise_label: Any = None,
    sample_size: int | None = None,
    random_state: Any = None,
    n_threads: int | None = None,
    **kwds: Any,
) -> float:
    """Compute the mean of `silhouette_samples`, over all rows or within a random sample.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows or, if `metric` is "precomputed", their square or condensed distances.
    {fitted_labels}
    {metric}
        It may also be "gower" for a table of mixed columns, "spearman", "haversine" or
        "precomputed".
    {scale}
    {allow_missing}
    {noise_label}
    sample_size : int, optional
        Score this many random rows against each other. By default all rows are used.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        The source of the sample. A seed selects the same rows as in scikit-learn.
    {n_threads}
    **kwds : dict
        Arguments for the metric, such as Minkowski's `p`.

    Returns
    -------
    float
        The mean silhouette, from -1 to 1, for which higher is better.

    Raises
    ------
    ValueError
        Unless there are from 2 to n - 1 clusters, in the sample too.

    See Also
    --------
    fastclust.metrics.silhouette_samples : The silhouette of each row.
    fastclust.metrics.silhouette_scorer : The silhouette for a grid search.
    fastclust.choose_k : Recommend a number of clusters.

    Notes
    -----
    Time is quadratic in the number of rows scored, and memory is linear.

    {cite_rousseeuw}

    Examples
    --------
    >>> round(silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.9
    """
    spec = _resolve_spec(X, labels, kwds, metric=metric, scale=scale, allow_missing=allow_missing)
    scorer = SilhouetteScorer(X, labels, spec, noise_label, ThreadExecutor(n_threads))
    sample = None
    if sample_size is not None:
        # A RandomState, so that a seed selects the same rows as in scikit-learn.
        random_state = np.random if random_state is None else random_state
        if not hasattr(random_state, "permutation"):
            random_state = np.random.RandomState(random_state)
        order = random_state.permutation(len(scorer.partition.codes))
        sample = order[: as_count(sample_size, "sample_size")]
    return float(scorer.compute_scores(sample).mean())
