"""The range, mean and scatter (sum of squared deviations) of each feature, and standardization.

Means and scatters are computed after min-max scaling to [0, 1], where a large offset causes no
cancellation and no square overflows or underflows float64.
"""

import numpy as np

from ..jit import Array, inline, kernel
from ..simd import (
    DOUBLES,
    bits,
    convert,
    lane_max,
    lane_min,
    lane_sum,
    load,
    load_padded,
    maximum,
    minimum,
    splat,
    store,
    store_within,
)

BLOCK = 512  # rows
MINIMA, MAXIMA, SCALED_MEANS, SCALED_SCATTERS, COUNTS, MEANS, STDS, N_STATISTICS = range(8)
_LANES = 16  # on every processor, so that the summation order is fixed


@inline
def _fill_padding(values: Array, count: int, fill_value: float) -> None:
    for i in range(count, len(values)):
        values[i] = fill_value


@inline
def _compute_moments(values: Array, count: int, out: Array) -> None:
    """Write the moments of `values[:count]` to `out`. Overwrites all of `values`."""
    _fill_padding(values, count, values[0])
    minima = maxima = splat(values[0], _LANES)
    for i in range(0, len(values), _LANES):
        x = load(values, i, _LANES)
        minima, maxima = minimum(x, minima), maximum(x, maxima)
    low, high = lane_min(minima), lane_max(maxima)
    span = high - low if high > low else 1.0
    scale = 1 / max(span, 2.0**-1000)

    _fill_padding(values, count, low)
    totals = scatters = splat(0.0, _LANES)
    for i in range(0, len(values), _LANES):
        scaled = (load(values, i, _LANES) - low) * scale
        store(values, i, scaled)
        totals += scaled
    mean = lane_sum(totals) / count

    _fill_padding(values, count, mean)
    for i in range(0, len(values), _LANES):
        deviations = load(values, i, _LANES) - mean
        scatters += deviations * deviations
    scaled_span = span * scale  # 1, unless `span` is close to underflow
    out[MINIMA], out[MAXIMA], out[COUNTS] = low, high, count
    out[SCALED_MEANS] = mean / scaled_span
    out[SCALED_SCATTERS] = lane_sum(scatters) / (scaled_span * scaled_span)


@kernel
def fill_moments(start: int, stop: int, X: Array, column: Array, block_moments: Array) -> None:
    """Fill `block_moments` (blocks, N_STATISTICS, features). `column` is a scratch buffer."""
    for block in range(start, stop):
        first = block * BLOCK
        count = min(BLOCK, len(X) - first)
        for j in range(X.shape[1]):
            for i in range(count):
                column[i] = X[np.uintp(first + i), j]
            _compute_moments(
                column[: (count + _LANES - 1) & -_LANES], count, block_moments[block, :, j]
            )


@kernel
def merge_moments(block_moments: Array, out: Array) -> bool:
    """Merge `block_moments` into `out`, and return whether every mean is finite."""
    is_finite = True
    for j in range(out.shape[1]):
        low, high, count, mean, scatter = np.inf, -np.inf, 0.0, 0.0, 0.0
        for block in block_moments:
            low, high = min(low, block[MINIMA, j]), max(high, block[MAXIMA, j])
        span = high - low if high > low else 1.0
        for block in block_moments:
            span_ratio, size = (block[MAXIMA, j] - block[MINIMA, j]) / span, block[COUNTS, j]
            delta = (block[MINIMA, j] - low) / span + block[SCALED_MEANS, j] * span_ratio - mean
            count += size
            mean += delta * (size / count)
            between_scatter = delta * delta * size * (count - size) / count
            scatter += block[SCALED_SCATTERS, j] * span_ratio * span_ratio + between_scatter
        out[MINIMA, j], out[MAXIMA, j], out[COUNTS, j] = low, high, count
        out[SCALED_MEANS, j], out[SCALED_SCATTERS, j] = mean, scatter
        out[MEANS, j] = low + (high - low) * mean
        out[STDS, j] = (high - low) * np.sqrt(scatter / count)
        is_finite &= abs(out[MEANS, j]) < np.inf
    return is_finite


@kernel
def standardize_rows(
    start: int,
    stop: int,
    X: Array,
    is_transposed: bool,
    means: Array,
    scales: Array,
    inverse: bool,
    out: Array,
) -> bool:
    """Standardize a range of samples, or invert that. Return whether all inputs are finite.

    If `is_transposed`, `X` and `out` are (features, samples), so that reads are contiguous.
    """
    first, last = (start, stop) if is_transposed else (0, X.shape[1])
    nonfinite_mask = 0
    for i in range(0 if is_transposed else start, len(X) if is_transposed else stop):
        source, target = X[i, first:last], out[i, first:last]
        for j in range(0, len(source), DOUBLES):
            x = convert(load_padded(source, j, DOUBLES), np.float64)
            mean = splat(means[i], DOUBLES) if is_transposed else load_padded(means, j, DOUBLES)
            scale = splat(scales[i], DOUBLES) if is_transposed else load_padded(scales, j, DOUBLES)
            scaled = x * scale + mean if inverse else (x - mean) / scale
            store_within(target, j, convert(scaled, out.dtype.type))
            nonfinite_mask |= bits(x - x != 0)
    return not nonfinite_mask
