"""Handling of rows that differ by so little that their squared distance underflows."""

from dataclasses import replace

import numpy as np

from .._data.rescaling import Units
from .._kernels.data.factorize import factorize_rows
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .space import MetricSpace

TINY = 2.0**-500


def _find_underflowing_pair(X: Array, units: Units) -> tuple[int, int] | None:
    """Return two rows that differ only in values whose scaled squares may be 0, or None."""
    tiny = TINY / units.factor
    if not (is_tiny := (tiny > X) & (-tiny < X) & (X != 0)).any():
        return None
    codes, first_indices = factorize_rows(np.where(is_tiny | (X == 0), 0, X))
    duplicates = first_indices[codes]
    indices = np.flatnonzero((X[duplicates] != X).any(axis=1))
    return (duplicates[indices[0]], indices[0]) if len(indices) else None


def prevent_underflow(space: MetricSpace) -> MetricSpace:
    """Scale the rows up if some of their squared distances would underflow. Raise if that fails."""
    X, units = space.rows, space.row_units
    may_be_tiny = (
        isinstance(space.metric_kernel, pairwise.EuclideanDistance) and X.dtype == np.float64
    )
    if not (may_be_tiny and _find_underflowing_pair(X, units)):
        return space
    units = units.compose(Units.for_squares(abs(X).max() * units.factor, force=True))
    if pair := _find_underflowing_pair(X, units):
        raise ValueError(
            f"Rows {pair[0]} and {pair[1]} of X differ only in values below "
            f"{TINY / units.factor:.0e}, beside far larger ones, and float64 cannot hold "
            "the squares of both. Rescale the features, or round such values to 0."
        )
    return replace(space, row_units=units)
