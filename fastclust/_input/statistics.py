"""The location and the scale of each column, over its non-missing values of positive weight."""

from typing import Any, NamedTuple

import numpy as np

from .._core.interrupts import run_interruptibly
from .._core.threads import ThreadExecutor
from .._data.chunked import Block, ChunkedArray
from .._data.containers import is_dask
from .._data.matrix import Matrix, as_read_only, as_weights, check_finite_matrix, check_max_weight
from .._data.moments import Moments, compute_moments, merge_moments
from .._data.rounding import is_rounding_error
from .._kernels.data import moments as fields
from .._kernels.jit import Array
from .quantiles import Knots, fit_knots, interpolate_columns

LINEAR_METHODS = ("range", "robust", "zscore")
METHODS = ("quantile", *LINEAR_METHODS)
_NORMAL_IQR = 1.3489795003921634  # in standard deviations


class ColumnStatistics(NamedTuple):
    locations: Array
    scales: Array  # 1 for a constant column
    is_constant: Array
    knots: tuple[Knots, ...] | None = None  # if present, the locations and scales are of ranks


def _compute_weighted_moments(values: Array, weights: Array) -> Moments:
    values, statistics = values.astype(np.float64), np.zeros(fields.N_STATISTICS)
    low, high = float(values.min()), float(values.max())
    with np.errstate(over="ignore", invalid="ignore"):  # merging raises if the range overflows
        normalized = (values - low) / (high - low or 1.0)
    mean = np.average(normalized, weights=weights)
    statistics[[fields.MINIMA, fields.MAXIMA, fields.COUNTS]] = low, high, weights.sum()
    statistics[fields.SCALED_MEANS] = mean
    statistics[fields.SCALED_SCATTERS] = (weights * (normalized - mean) ** 2).sum()
    return merge_moments([Moments(statistics[:, None], True)])


def _select_present(values: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Return the non-missing values of positive weight and their weights, or else a single 0."""
    is_used = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if not is_used.any():
        return np.zeros(1), None
    return values[is_used], None if weights is None else weights[is_used]


def _compute_moments(X: Array, weights: Array | None, workers: ThreadExecutor) -> Moments:
    if weights is None and (moments := compute_moments(X, workers)).is_finite:
        return moments

    def compute_column_moments(j: int) -> Array:
        values, column_weights = _select_present(X[:, j], weights)
        if column_weights is None:
            return compute_moments(as_read_only(values[:, None]), ThreadExecutor(1)).table
        return _compute_weighted_moments(values, column_weights).table

    return Moments(np.hstack(workers.map(compute_column_moments, X.shape[1], X.size)), True)


def _compute_block_moments(block: Block, columns: Any) -> list[Moments]:
    """Return the moments in a list, which is empty if all weights in `block` are 0."""
    matrix, workers, weights = block.matrix(columns), ThreadExecutor(1), None
    check_finite_matrix(matrix, "X", workers)
    if len(block.arrays) > 1:
        weights = as_weights(block.arrays[1], len(matrix.values), block.first)
    has_weight = weights is None or weights.any()
    return [_compute_moments(matrix.values, weights, workers)] if has_weight else []


def _merge_blocks(parts: list[list[Moments]]) -> list[Moments]:
    merged = [moments for part in parts for moments in part]
    return merged and [merge_moments(merged)]


def _compute_chunked_moments(X: ChunkedArray, sample_weight: Any) -> Moments:
    if sample_weight is not None:
        is_lazy = X.storage == "dask" and is_dask(sample_weight)
        weights = sample_weight if is_lazy else as_weights(sample_weight, len(X))
        X = X.zip_blocks(weights, "sample_weight")
    merged = X.fold_blocks(_compute_block_moments, _merge_blocks, X.columns)
    check_max_weight(len(merged))
    return merged[0]


def _compute_quartiles(values: Array, weights: Array | None) -> Array:
    """Interpolate linearly. Weights are repeat counts, scaled up if the smallest is below 1."""
    probabilities, values = np.array([0.25, 0.5, 0.75]), values.astype(np.float64, copy=False)
    if weights is None:
        return np.quantile(values, probabilities)
    order = run_interruptibly(lambda: values.argsort(kind="stable"), len(values))
    ends = np.cumsum(weights[order] / max(min(1.0, weights.min()), weights.max() * 2.0**-32))
    fractions, positions = np.modf(probabilities * (ends[-1] - 1))
    ranks = ends.searchsorted([positions, positions + 1], "right").clip(max=len(ends) - 1)
    below, above = values[order[ranks]]
    return below + (above - below) * fractions


def compute_locations_and_scales(
    matrix: Matrix,
    method: str,
    workers: ThreadExecutor,
    sample_weight: Any = None,
    is_float32: Any = None,
) -> ColumnStatistics:
    """Fit `method` to each column.

    Rows in memory may have NaN, but no infinity. `is_float32` marks the columns that were float32,
    if `matrix` was made of several dtypes.
    """
    is_float32 = matrix.dtype == np.float32 if is_float32 is None else is_float32
    X, weights = matrix.values, None
    if isinstance(X, ChunkedArray):
        if method in ("quantile", "robust"):
            raise ValueError(
                f"Scaling by {method!r} needs X in memory, to find its quantiles. Use 'zscore' or "
                "'range', or fit the scaling on a sample."
            )
        moments = _compute_chunked_moments(X, sample_weight)
    else:
        weights = as_weights(sample_weight, len(X))
        moments = _compute_moments(X, None if weights is None else weights / weights.max(), workers)
    locations, scales = moments.means, moments.ranges if method == "range" else moments.deviations
    if method == "robust":
        quartiles = workers.map(
            lambda j: _compute_quartiles(*_select_present(X[:, j], weights)), X.shape[1], X.size
        )
        lower, locations, upper = np.array(quartiles).T.copy()
        is_tied = is_rounding_error(lower, upper, is_float32)
        scales = np.where(is_tied, _NORMAL_IQR * scales, upper - lower)
    scales = np.where(scales, scales, moments.ranges)  # the tiniest deviations round to 0
    minima, maxima = moments.table[[fields.MINIMA, fields.MAXIMA]]
    is_constant = is_rounding_error(minima, maxima, is_float32)
    knots = None
    if method == "quantile":

        def fit_column(j: int) -> Knots:
            return None if is_constant[j] else fit_knots(*_select_present(X[:, j], weights))

        knots = tuple(workers.map(fit_column, X.shape[1], 20 * X.size))
        ranks = matrix._replace(values=as_read_only(interpolate_columns(X, knots, workers)))
        of_ranks = compute_locations_and_scales(ranks, "zscore", workers, weights, False)
        locations, scales = of_ranks.locations, of_ranks.scales
    return ColumnStatistics(locations, np.where(is_constant, 1.0, scales), is_constant, knots)


def compute_indicator_scale(codes: Array, method: str, weights: Array | None) -> float:
    """Return the divisor of a category's indicators, so that together they count as one column.

    Under "range", two levels are then 1 apart. Otherwise the indicators' variances add up to that
    of a normal column, scaled by the same method.
    """
    if method == "range":
        return 2**0.5
    level_weights = np.bincount(codes + 1, None if weights is None else weights / weights.max())[1:]
    level_weights = np.sort(level_weights[level_weights > 0])  # for sums independent of level order
    fractions = level_weights / level_weights.sum()
    deviation = float(np.sqrt((fractions * (1 - fractions)).sum()))
    return deviation * (_NORMAL_IQR if method == "robust" else 1.0) or 1.0
