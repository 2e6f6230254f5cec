"""Validation of `sample_weight`."""

import math
from typing import Any

import numpy as np

from ..._kernels.jit import Array
from .conversion import as_numbers


def check_max_weight(max_weight: float) -> None:
    if not max_weight:
        raise ValueError("sample_weight is zero for every row. Give some row a positive weight.")


def as_weights(sample_weight: Any, n_rows: int, first_row: int | None = None) -> Array | None:
    """Validate `sample_weight`. All zeros is valid only in a block, which has a `first_row`."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight").astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_rows:,} rows. "
            "Give one weight for each row."
        )
    if not (weights.min() >= 0 and weights.max() < math.inf):
        row = np.argmin((weights >= 0) & (weights < math.inf))
        problem = "a negative weight" if weights[row] < 0 else "NaN or infinity"
        raise ValueError(
            f"sample_weight has {problem} ({weights[row]} at row {row + (first_row or 0)}). "
            "Give finite weights of 0 or more."
        )
    if first_row is None:
        check_max_weight(weights.max())
    return weights
