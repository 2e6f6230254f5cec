"""Pairwise distances between sparse rows, from dot products accumulated with an inverted index.

Where the dot-product form suffers cancellation, the distance is recomputed from differences.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine
from .pairwise import get_condensed_offset
from .sparse import CANCELLATION_RATIO, Csr


class SparseMetricKernel(NamedTuple):
    cosine: bool
    root: bool


class InvertedIndex(NamedTuple):
    """A CSR matrix and, for each feature, the rows in which it is nonzero."""

    rows: Csr
    features: Csr  # the transpose
    large_features: Array  # indices of large-magnitude features, which always use differences
    large_values: Array  # (large features, rows)
    sq_norms: Array  # excluding the large features
    norms: Array


@inline
def _is_member(feature: int, large_features: Array) -> bool:
    is_member = False
    for other in large_features:
        is_member |= other == feature
    return is_member


@inline
def _compute_sq_norm(X: Csr, i: int, large_features: Array) -> float:
    total = 0.0
    for k in range(X.indptr[i], X.indptr[i + 1]):
        if not _is_member(X.indices[k], large_features):
            total += X.data[k] * X.data[k]
    return total


@inline
def _search_column(X: Csr, i: int, column: int) -> int:
    """Return the offset of the first entry of row `i` whose column is at least `column`."""
    low, high = X.indptr[i], X.indptr[i + 1]
    while column and low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if X.indices[middle] < column else (low, middle)
    return low


@inline
def _merge_rows(
    X: Csr, a: int, x_scale: float, Y: Csr, b: int, y_scale: float
) -> tuple[float, float]:
    """Return the squared distance between two scaled rows, and their unscaled dot product."""
    p, p_end, q, q_end = X.indptr[a], X.indptr[a + 1], Y.indptr[b], Y.indptr[b + 1]
    total = dot = 0.0
    while p < p_end and q < q_end:
        in_x, in_y = X.indices[p] <= Y.indices[q], Y.indices[q] <= X.indices[p]
        x, y = X.data[p] * in_x, Y.data[q] * in_y
        total, dot = total + (x * x_scale - y * y_scale) ** 2, dot + x * y
        p, q = p + in_x, q + in_y
    for x in X.data[p:p_end]:
        total += (x * x_scale) ** 2
    for y in Y.data[q:q_end]:
        total += (y * y_scale) ** 2
    return total, dot


@routine
def compute_sparse_sq_distance(X: Csr, a: int, b: int) -> float:
    """Return the squared Euclidean distance between rows `a` and `b`, computed from differences."""
    return _merge_rows(X, a, 1.0, X, b, 1.0)[0]


@routine
def _compute_cosine(X: Csr, a: int, x_norm: float, Y: Csr, b: int, y_norm: float) -> float:
    """Use SciPy's formula, which is exactly 1 for disjoint rows, unless it suffers cancellation."""
    sq_distance, dot = _merge_rows(X, a, 1 / x_norm, Y, b, 1 / y_norm)
    distance = min(1 - dot / (x_norm * y_norm), 2.0)
    return sq_distance / 2 if distance < CANCELLATION_RATIO else distance


@inline
def _convert_to_cosine(X: Csr, i: int, index: InvertedIndex, first: int, out: Array) -> None:
    norm, norms = np.sqrt(_compute_sq_norm(X, i, index.large_features)), index.norms[first:]
    for j in range(len(out)):
        out[j] = min(1 - out[j] / (norm * norms[j]), 2.0)
    for j in range(len(out)):
        if out[j] < CANCELLATION_RATIO:
            out[j] = _compute_cosine(X, i, norm, index.rows, first + j, norms[j])


@inline
def _convert_to_sq_euclidean(X: Csr, i: int, index: InvertedIndex, first: int, out: Array) -> None:
    sq_norm, sq_norms = _compute_sq_norm(X, i, index.large_features), index.sq_norms[first:]
    for j in range(len(out)):
        out[j] = sq_norm + sq_norms[j] - 2 * out[j]
    for slot, feature in enumerate(index.large_features):
        k, values = _search_column(X, i, feature), index.large_values[slot, first:]
        value = X.data[k] if k < X.indptr[i + 1] and X.indices[k] == feature else 0.0
        for j in range(len(out)):
            out[j] += (value - values[j]) ** 2
    for j in range(len(out)):
        if not out[j] >= CANCELLATION_RATIO * (sq_norm + sq_norms[j]):  # NaN after an overflow
            out[j] = _merge_rows(X, i, 1.0, index.rows, first + j, 1.0)[0]


@routine
def _fill_row_distances(
    metric: SparseMetricKernel, X: Csr, i: int, index: InvertedIndex, first: int, out: Array
) -> None:
    """Compute the distances from row `i` of `X` to `index.rows[first:]`."""
    features = index.features
    for j in range(len(out)):
        out[j] = 0.0
    for k in range(X.indptr[i], X.indptr[i + 1]):
        feature, value = X.indices[k], X.data[k]
        if not _is_member(feature, index.large_features):
            start, stop = _search_column(features, feature, first), features.indptr[feature + 1]
            rows, values = features.indices[start:stop], features.data[start:stop]
            for entry in range(len(rows)):
                out[np.uint32(rows[entry] - first)] += value * values[entry]
    if metric.cosine:
        _convert_to_cosine(X, i, index, first, out)
    else:
        _convert_to_sq_euclidean(X, i, index, first, out)
    if metric.root:
        for j in range(len(out)):
            out[j] = np.sqrt(out[j])


@kernel
def fill_sq_norms(start: int, stop: int, X: Csr, large_features: Array, out: Array) -> None:
    for i in range(start, stop):
        out[i] = _compute_sq_norm(X, i, large_features)


@kernel
def fill_cross(
    start: int, stop: int, metric: SparseMetricKernel, X: Csr, index: InvertedIndex, out: Array
) -> None:
    for i in range(start, stop):
        _fill_row_distances(metric, X, i, index, 0, out[i])


@kernel
def fill_condensed(
    start: int, stop: int, metric: SparseMetricKernel, index: InvertedIndex, out: Array
) -> None:
    """Compute the distances from a range of rows to all later rows."""
    n = len(index.norms)
    for i in range(start, stop):
        offset = get_condensed_offset(i, n)
        _fill_row_distances(metric, index.rows, i, index, i + 1, out[offset + i + 1 : offset + n])


@kernel
def fill_paired(
    start: int,
    stop: int,
    metric: SparseMetricKernel,
    index: InvertedIndex,
    pairs: Array,
    out: Array,
) -> None:
    X, norms = index.rows, index.norms
    for pair in range(start, stop):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if metric.cosine:
            out[pair] = _compute_cosine(X, a, norms[a], X, b, norms[b])
        else:
            sq_distance = compute_sparse_sq_distance(X, a, b)
            out[pair] = np.sqrt(sq_distance) if metric.root else sq_distance
