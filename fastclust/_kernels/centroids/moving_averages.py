"""One mini-batch step of the moving averages. The arithmetic rounds alike on every processor."""

from typing import Any, NamedTuple

import numpy as np

from ..distances.sparse import Csr
from ..jit import Array, dispatch_by_type, inline, kernel
from ..rows import (
    LowPrecisionRows,
    NanRows,
    get_row,
    get_value,
    has_missing,
    load_float64x8,
    prefetch_row,
)
from ..simd import fma, lane_sum, load, load_padded, splat, store, where


class ClusterAverages(NamedTuple):
    """Exponential moving averages of each cluster's statistics in a batch."""

    means: Array
    counts: Array
    removal_costs: Array  # the rise in inertia if the rows went to their second-nearest centers
    axes: Array  # unit vectors that approach the first principal axes
    axis_scatters: Array  # the sum of squares along each axis


@inline
def _compute_dot(x: Array, y: Array, scale: float) -> float:
    """Return the dot product of `scale * x` and `scale * y`."""
    total = splat(0.0, 8)
    for j in range(0, len(x), 8):
        total = fma(load_padded(x, j, 8) * scale, load_padded(y, j, 8) * scale, total)
    return lane_sum(total)


@inline
def _sum_dense_residuals(
    X: Any, rows: Array, weights: Array, indices: Array, mean: Array, axis: Array, sums: Array
) -> None:
    vector_stop, residuals = len(mean) & -8, sums[2]
    for position, i in enumerate(indices):
        prefetch_row(X, rows[indices[min(position + 1, len(indices) - 1)]])
        x, products = get_row(X, rows[i]), splat(0.0, 8)
        for j in range(0, vector_stop, 8):
            part = load_float64x8(x, j) - load(mean, j, 8)
            part = where(part == part, part, 0) if has_missing(x) else part
            products = fma(part, load(axis, j, 8), products)
            store(residuals, j, part)
        projection = lane_sum(products)
        for j in range(vector_stop, len(mean)):
            residual = get_value(x, j) - mean[j]
            residuals[j] = residual if residual == residual else 0.0
            projection += residuals[j] * axis[j]
        weight = weights[i]
        projection *= weight
        for j in range(0, len(residuals), 8):
            part = load(residuals, j, 8)
            store(sums, (0, j), fma(part, weight, load(sums, (0, j), 8)))
            store(sums, (1, j), fma(part, projection, load(sums, (1, j), 8)))


@inline
def _sum_sparse_residuals(
    X: Csr, rows: Array, weights: Array, indices: Array, mean: Array, axis: Array, sums: Array
) -> None:
    mean_projection, projection_sum, weight_sum = _compute_dot(mean, axis, 1.0), 0.0, 0.0
    for i in indices:
        projection, row = -mean_projection, rows[i]
        for entry in range(X.indptr[row], X.indptr[row + 1]):
            projection += X.data[entry] * axis[X.indices[entry]]
        projection *= weights[i]
        for entry in range(X.indptr[row], X.indptr[row + 1]):
            sums[0, X.indices[entry]] += X.data[entry] * weights[i]
            sums[1, X.indices[entry]] += X.data[entry] * projection
        projection_sum += projection
        weight_sum += weights[i]
    for j in range(len(mean)):
        sums[0, j] -= weight_sum * mean[j]
        sums[1, j] -= projection_sum * mean[j]


# Add each row's weighted residual from `mean` to `sums[0]`, and that times its projection on `axis`
# to `sums[1]`. A missing value has no residual.
_sum_residuals = dispatch_by_type(
    {
        **dict.fromkeys((np.ndarray, LowPrecisionRows, NanRows), _sum_dense_residuals),
        Csr: _sum_sparse_residuals,
    }
)


@kernel
def update_averages(
    start: int,
    stop: int,
    X: Any,
    rows: Array,
    weights: Array,
    order: Array,
    ends: Array,
    sq_distances: Array,
    decay: float,
    gain: float,
    scale: float,
    averages: ClusterAverages,
    sums: Array,
) -> None:
    """Blend the batch `X[rows]` into a range of clusters. Those of c end at `order[ends[c]]`.

    Each average becomes `decay` times itself plus `gain` times the batch's statistic.
    `sq_distances` are to each row's two nearest centers. `scale` keeps fourth powers of the rows
    in range. `sums` is a zeroed scratch buffer of three rows, padded to a multiple of 8.
    """
    means, counts, removal_costs, axes, axis_scatters = averages
    for c in range(start, stop):
        indices, weight, removal_cost = order[ends[c - 1] if c else 0 : ends[c]], 0.0, 0.0
        for i in indices:
            weight += weights[i]
            removal_cost += weights[i] * (sq_distances[i, 1] - sq_distances[i, 0])
        removal_costs[c] = decay * removal_costs[c] + gain * removal_cost
        counts[c] = decay * counts[c] + gain * weight
        axis_scatters[c] *= decay
        if not weight:
            continue
        mean, axis, shift, direction = means[c], axes[c], sums[0], sums[1]
        _sum_residuals(X, rows, weights, indices, mean, axis, sums)
        rate, scatter = gain / counts[c], axis_scatters[c]
        for j in range(len(mean)):
            mean[j] += rate * shift[j]
            direction[j] = scatter * axis[j] + gain * direction[j]  # Oja's rule
        axis_scatters[c] = scatter = np.sqrt(_compute_dot(direction, direction, scale)) / scale
        if scatter * scale > 2.0**-500:
            factor = 1 / scatter
            for j in range(len(mean)):
                axis[j] = direction[j] * factor
        sums[:2] = 0


@kernel
def fill_centers(start: int, stop: int, means: Array, normalize: bool, centers: Array) -> None:
    """Round a range of `means` to `centers`. With `normalize`, a zero mean leaves its center."""
    for c in range(start, stop):
        mean, center = means[c], centers[c]
        norm = np.sqrt(_compute_dot(mean, mean, 1.0)) if normalize else 1.0
        if norm:
            factor = 1 / norm
            for j in range(len(mean)):
                center[j] = mean[j] * factor
