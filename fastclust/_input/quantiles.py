"""The piecewise linear maps between a column's values and their ranks, for `scale="quantile"`."""

from collections.abc import Sequence

import numpy as np

from .._core.interrupts import run_interruptibly
from .._core.threads import ThreadExecutor
from .._kernels.jit import Array

type Knots = Array | None  # ascending values, then their ranks in (0, 1); None for the identity

_GRID_SIZE = 1001  # interpolation changes a fitted value's rank by less than 1 / (this - 1)
_VALUE_COST = 30  # nanoseconds


def fit_knots(values: Array, weights: Array | None) -> Array:
    """Give tied `values` their mean rank, and keep the distinct values around each grid point."""
    distinct, counts = run_interruptibly(lambda: np.unique(values, return_counts=True), len(values))
    if weights is not None:
        counts = np.bincount(distinct.searchsorted(values), weights / weights.max())
    ends = counts.cumsum()
    knots = np.array([distinct, (ends - counts / 2) / ends[-1]], np.float64)
    if len(distinct) <= 2 * _GRID_SIZE:
        return knots
    above = knots[1].searchsorted(np.linspace(0, 1, _GRID_SIZE))
    return knots[:, np.unique(np.clip([above - 1, above], 0, len(distinct) - 1))]


def interpolate_columns(
    X: Array, knots: Sequence[Knots], workers: ThreadExecutor, inverse: bool = False
) -> Array:
    """Map values to ranks, or back, in float64. Values beyond the knots are clipped."""
    out, step = np.empty(X.shape), -1 if inverse else 1

    def fill_rows(start: int, stop: int) -> None:
        for source, target, pair in zip(X[start:stop].T, out[start:stop].T, knots, strict=True):
            target[:] = source if pair is None else np.interp(source, *pair[::step])

    workers.parallel_for(fill_rows, len(X), _VALUE_COST * X.shape[1])
    return out
