"""Detection of columns whose values differ only by rounding error."""

from typing import Any

import numpy as np

from .._kernels.jit import Array

# In units of eps times the magnitude. Float64 allows for long sums. Float32 has so few digits that
# a larger tolerance would discard real variation.
_TOLERANCE_FLOAT32, _TOLERANCE_FLOAT64 = 8, 64


def is_rounding_error(lows: Any, highs: Any, is_float32: Any) -> Array:
    """Return True for each range from `lows` to `highs` that is empty or only rounding error.

    Different integers that the dtype holds exactly are data, such as counters or timestamps.
    """
    eps = np.where(is_float32, np.finfo(np.float32).eps, np.finfo(np.float64).eps)
    tolerance = np.where(is_float32, _TOLERANCE_FLOAT32, _TOLERANCE_FLOAT64)
    unit = eps * np.maximum(np.abs(lows), np.abs(highs))
    are_exact = (lows % 1 == 0) & (highs % 1 == 0) & (unit <= 2)
    with np.errstate(over="ignore"):
        return np.asarray(highs - lows <= np.where(are_exact, 0, tolerance * unit))
