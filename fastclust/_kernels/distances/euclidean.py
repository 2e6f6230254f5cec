"""Euclidean distances and norms in float64. These distances define which center is nearest."""

import math
from typing import Any

import numpy as np

from ..jit import Array, inline, kernel
from ..rows import get_row, get_storage, get_value, has_missing, load_float64x8, widen
from ..simd import (
    FLOATS,
    absolute,
    bits,
    convert,
    lane_max,
    lane_sum,
    load,
    load_padded,
    maximum,
    splat,
)

_STRIDE = 2 * FLOATS


@inline
def compute_sq_distance(x: Any, y: Any) -> float:
    """Return the squared Euclidean distance, summed in the same order on every processor.

    Up to 128 features this is also NumPy's order, so `((x - y) ** 2).sum()` has the same bits.
    A missing value in `x` contributes zero.
    """
    vector_stop = len(get_storage(x)) & -8
    total = 0.0
    if vector_stop:
        partial = splat(0.0, 8)
        for j in range(0, vector_stop, 8):
            differences = load_float64x8(x, j) - load_float64x8(y, j)
            partial += (
                maximum(differences * differences, 0)
                if has_missing(x)
                else differences * differences
            )
        total = lane_sum(partial)
    for j in range(len(get_storage(x)) & 7):
        difference = np.float64(get_value(x, vector_stop + j)) - np.float64(
            get_value(y, vector_stop + j)
        )
        square = difference * difference
        total += square if square > 0 or not has_missing(x) else 0.0
    return total


@inline
def _reduce_max_abs(values: Array) -> float:
    max_abs, nan_mask = widen(splat(values.dtype.type(0), _STRIDE)), 0
    for j in range(0, len(values), _STRIDE):
        x = widen(load_padded(values, j, _STRIDE))
        max_abs = maximum(absolute(x), max_abs)
        nan_mask |= bits(x != x)
    return np.inf if nan_mask else np.float64(lane_max(max_abs))


@kernel
def fill_normalized_rows(
    start: int, stop: int, X: Array, subtract_mean: bool, out: Array, is_zero: Array
) -> None:
    """Scale rows to unit L2 norm, and set `is_zero` for those whose norm is zero."""
    for i in range(start, stop):
        x, mean = X[i], 0.0
        # Scaling by a power of two is exact, and keeps the squares from overflow and underflow.
        scale = math.ldexp(1.0, min(-math.frexp(_reduce_max_abs(x))[1], 1000))
        origin = x[0] * scale if subtract_mean else 0.0
        if subtract_mean:
            for value in x:
                mean += value * scale - origin
            mean /= len(x)
        squares, vector_stop = splat(0.0, 8), len(x) & -8
        for j in range(0, vector_stop, 8):
            values = convert(load(x, j, 8), np.float64) * scale - origin - mean
            squares += values * values
        total = lane_sum(squares)
        for value in x[vector_stop:]:
            total += (value * scale - origin - mean) ** 2
        is_zero[i], norm, out_row = total == 0, np.sqrt(total), out[i]
        for j in range(len(x)):
            out_row[j] = (x[j] * scale - origin - mean) / norm


@kernel
def compute_max_abs(start: int, stop: int, values: Array) -> float:
    """Return the maximum absolute value in a range, or infinity if any value is NaN."""
    return _reduce_max_abs(values[start:stop])


@kernel
def fill_assigned_sq_distances(
    start: int, stop: int, X: Array, centers: Array, labels: Array, sq_distances: Array
) -> None:
    """Compute the squared distance from each row `i` to `centers[labels[i]]`."""
    for i in range(start, stop):
        sq_distances[i] = compute_sq_distance(get_row(X, i), centers[labels[i]])
