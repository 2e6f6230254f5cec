"""Checks on the values and features of a matrix, with errors that locate the invalid value."""

import math
from typing import Any

import numpy as np

from ..._core.threads import ThreadExecutor
from ..._kernels.distances.euclidean import compute_max_abs
from ..._kernels.jit import Array
from ..._kernels.rows import STORAGE_DTYPES
from .layout import Matrix, as_read_only, is_low_precision
from .names import check_same_columns

_MAX_LISTED = 12  # columns in a message


def compute_magnitude(matrix: Matrix, workers: ThreadExecutor) -> float:
    """Return the largest absolute value of `matrix`, or infinity if any is NaN."""
    flat = as_read_only(matrix.values.ravel("K"))
    flat = flat.view(STORAGE_DTYPES[flat.dtype.name]) if is_low_precision(flat.dtype) else flat
    return max(workers.parallel_for(compute_max_abs, len(flat), 0.3, flat))


def format_columns(matrix: Matrix, indices: Any) -> str:
    """Format the columns at `indices` for a message, as in "columns 'age', 'mass'"."""
    names = [repr(matrix.columns[j] if matrix.columns else int(j)) for j in indices[:_MAX_LISTED]]
    suffix = f" and {len(indices) - len(names):,} more" * (len(indices) > len(names))
    return f"column{'s' * (len(indices) > 1)} {', '.join(names)}{suffix}"


def format_location(matrix: Matrix, is_invalid: Array) -> str:
    """Format the location of the cells where `is_invalid` is True for a message."""
    rows = np.flatnonzero(is_invalid.any(axis=1))
    column = format_columns(matrix, [is_invalid[rows[0]].argmax()])
    if matrix.first_row is None:
        return f"in {len(rows):,} of {len(is_invalid):,} rows (first at row {rows[0]}, {column})"
    return f"(at row {matrix.first_row + rows[0]}, {column})"


def check_finite_matrix(matrix: Matrix, name: str, workers: ThreadExecutor) -> float:
    """Return the largest absolute value of `matrix`. Raise for NaN or infinity."""
    if (magnitude := compute_magnitude(matrix, workers)) < math.inf:
        return magnitude
    message = (
        f"{name} has NaN or infinity {format_location(matrix, ~np.isfinite(matrix.values))}, so "
        "distances to them are undefined. Drop those rows or impute the values."
    )
    if name == "X" and len(incomplete := np.flatnonzero(np.isnan(matrix.values).any(axis=0))):
        message += (
            f" Values are missing in {format_columns(matrix, incomplete)}: to use the observed "
            "values, give allow_missing=True to a function such as fastclust.kmeans or "
            "fastclust.linkage, under its default metric."
        )
    raise ValueError(message)


def check_same_features(
    matrix: Matrix, name: str, n_features: int, columns: tuple[Any, ...] | None
) -> None:
    """Check that `matrix` has the `n_features` and `columns` of the fitted data."""
    if matrix.values.shape[1] != n_features:
        raise ValueError(
            f"{name} has {matrix.values.shape[1]} features, but the clustered data has "
            f"{n_features}. Give the same features, in the same order."
        )
    check_same_columns(matrix.columns, name, columns)
