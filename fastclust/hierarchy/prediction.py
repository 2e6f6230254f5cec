"""What an `Agglomeration` stores of its clusters, and the prediction of labels from that.

A reference is plain data for `restore_space`. Its points are grouped by cluster, with the groups
beginning at "starts". The distances to those points are multiplied by "factors" and combined for
each cluster by "reduction"; then any "offsets" are added. A cluster at or beyond any
"threshold" is not assigned. "row_count" of the points are training rows; the others are means.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.containers import is_frame
from .._data.matrix import as_read_only
from .._distances import SQEUCLIDEAN, MetricSpace
from .._kernels.jit import Array
from ..neighbors.brute import find_nearest
from .methods import LinkageMethod

_SUM_BLOCK_SIZE = 2**18  # values. It fixes the order of the sums, and so their rounding
_REDUCTIONS: dict[str, np.ufunc] = {"minimum": np.minimum, "maximum": np.maximum, "add": np.add}


def _preprocess_points(space: MetricSpace, indices: Array) -> Array:
    """Return preprocessed rows. For SciPy's cosine, normalize them by their last column."""
    points = space.preprocess_rows(indices)
    if space.is_cosine:
        points /= points[:, -1:].copy()
    return points


def _split_indices(space: MetricSpace, indices: Array) -> list[Array]:
    step = 1 + _SUM_BLOCK_SIZE // space.n_features
    return [indices[start : start + step] for start in range(0, len(indices), step)]


def _compute_nan_means(rows: Array, fractions: Array, starts: Array) -> Array:
    """Average `rows`, sorted by cluster. A feature missing in a whole cluster stays NaN."""
    weights = np.where(np.isnan(rows), 0, fractions[:, None])
    sums = np.add.reduceat(np.nan_to_num(rows) * weights, starts)
    with np.errstate(invalid="ignore"):
        return as_read_only(sums / np.add.reduceat(weights, starts))


def _compute_means(
    space: MetricSpace, labels: Array, fractions: Array, order: Array, starts: Array
) -> Any:
    """Return cluster means, accumulated relative to each first row to avoid cancellation."""
    if space.is_sparse:
        from scipy.sparse import csr_array

        means = csr_array((fractions, (labels, np.arange(space.n)))) @ space.X
        return means.sorted_indices()
    if space.has_missing:
        return _compute_nan_means(space.preprocess_rows(order), fractions[order], starts)
    means = _preprocess_points(space, order[starts])
    totals = fractions[order[starts]] + np.finfo(float).tiny
    for indices in _split_indices(space, np.delete(order, starts)):
        block_labels, block_starts = np.unique(labels[indices], return_index=True)
        deltas = _preprocess_points(space, indices) - means[labels[indices]]
        deltas = deltas * fractions[indices, None]
        totals[block_labels] += np.add.reduceat(fractions[indices], block_starts)
        means[block_labels] += np.add.reduceat(deltas, block_starts) / totals[block_labels, None]
    return as_read_only(means)


def _compute_variances(space: MetricSpace, labels: Array, fractions: Array, means: Array) -> Array:
    """Return the mean squared distance of each cluster's rows from their mean."""
    squares = [
        ((space.preprocess_rows(indices) - means[labels[indices]]) ** 2).sum(axis=1)
        for indices in _split_indices(space, np.arange(space.n))
    ]
    return np.bincount(labels, fractions * np.concatenate(squares))


def _copy_rows(space: MetricSpace, indices: Array, input_dtype: np.dtype | None) -> Any:
    """Copy unconverted rows, and cast them back to `input_dtype` if that is lossless."""
    rows: Any = space.rows[indices]
    if rows.dtype.kind != "f" and rows.dtype.itemsize == 2:  # NumPy alone cannot load bfloat16
        return rows.astype(np.float32)
    if input_dtype is None or input_dtype.itemsize >= rows.dtype.itemsize:
        return rows
    with np.errstate(invalid="ignore", over="ignore"):
        cast_rows = rows.astype(input_dtype)
    values = (cast_rows.data, rows.data) if space.is_sparse else (cast_rows, rows)
    return cast_rows if np.array_equal(*values, equal_nan=True) else rows


def get_input_dtype(X: Any) -> np.dtype | None:
    """Return the NumPy dtype of a numeric array, or the common one of a frame's columns."""
    dtypes = [X.dtype] if hasattr(X, "dtype") and not is_frame(X) else getattr(X, "dtypes", [None])
    is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    return np.result_type(*set(dtypes)) if is_numeric else None


def describe_clusters(
    space: MetricSpace,
    method: LinkageMethod,
    labels: Array,
    fractions: Array,
    weights: Array | None,
    input_dtype: np.dtype | None = None,
) -> dict[str, Any]:
    """Return the reference: cluster means if they determine the linkage, otherwise all rows."""
    space.clear_cache()
    order = labels.argsort(kind="stable")
    starts = labels[order].searchsorted(np.arange(labels.max() + 1))
    reduction = {"single": "minimum", "complete": "maximum"}.get(method.name, "add")
    reference: dict[str, Any] = {"reduction": reduction, "factors": np.ones(1)}
    # The mean of the cosines is a dot product with the mean of the directions.
    is_quadratic = space.ranks_as_euclidean and not (space.is_euclidean or space.is_sparse)
    has_means = reduction == "add" and is_quadratic and not space.allows_missing
    if not (method.has_centers or has_means):
        factors = {"factors": fractions[order]} if reduction == "add" else {}
        points = space.to_reference(rows=_copy_rows(space, order, input_dtype))
        return reference | factors | points | {"starts": starts, "row_count": space.n}
    means = _compute_means(space, labels, fractions, order, starts)
    if method.name == "ward":
        sizes = np.bincount(labels, weights)
        reference["factors"] = np.sqrt(2 * sizes / (sizes + 1))
    if space.metric == SQEUCLIDEAN:
        reference["offsets"] = _compute_variances(space, labels, fractions, means)
    # The mean of a one-row cluster is that row, so it is stored as one.
    is_row = np.bincount(labels) == 1
    arrays = {"X": means}
    if is_row.any():
        rows = _copy_rows(space, order[starts[is_row]], input_dtype)
        arrays = {"X": means[~is_row], "rows": rows, "is_row": is_row}
    groups = {"starts": np.arange(len(starts)), "row_count": int(is_row.sum())}
    return reference | space.to_reference(**arrays) | groups


def compute_min_distances(
    queries: MetricSpace,
    space: MetricSpace,
    reference: Mapping[str, Any],
    clusters: Array | slice,
    workers: ThreadExecutor,
) -> tuple[Array, Array]:
    """Return each query's nearest of `clusters`, as an index into them, and the scaled distance."""

    def compute_distances(rows: Array) -> Array:
        distances = space.compute_cross(queries.X[rows], workers)
        distances *= reference["factors"]
        combine = _REDUCTIONS[reference["reduction"]]
        by_cluster = combine.reduceat(distances, reference["starts"], axis=1)
        return (by_cluster + reference.get("offsets", 0))[:, clusters]

    indices, minima = find_nearest(compute_distances, queries.n, space.n)
    return indices[:, 0], minima[:, 0]


def find_nearest_clusters(
    queries: MetricSpace, space: MetricSpace, reference: Mapping[str, Any], workers: ThreadExecutor
) -> Array:
    """Label the `queries`. `space` holds the points of `reference`."""
    labels, minima = compute_min_distances(queries, space, reference, slice(None), workers)
    if "threshold" in reference:
        with np.errstate(over="ignore"):
            labels[~(space.units.to_original(minima) < reference["threshold"])] = -1
    elif np.isinf(minima).any():
        raise ValueError("X is too far from the clustered data for float64. Check its units.")
    return labels
