"""Mergeable per-feature statistics: range, mean and standard deviation."""

from typing import Any, NamedTuple

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.data import moments
from .._kernels.jit import Array


class Moments(NamedTuple):
    table: Array
    is_finite: bool  # a feature that holds NaN or infinity has NaN for its mean and deviation

    @property
    def means(self) -> Array:
        return self.table[moments.MEANS]

    @property
    def deviations(self) -> Array:
        return self.table[moments.STDS]

    @property
    def ranges(self) -> Array:
        return self.table[moments.MAXIMA] - self.table[moments.MINIMA]


def _merge_tables(parts: Array) -> Moments:
    table = np.empty(parts.shape[1:])
    is_finite = moments.merge_moments(parts, table)
    if not is_finite:
        extremes = table[[moments.MINIMA, moments.MAXIMA]]
        half_ranges = np.diff(extremes[:, np.isfinite(extremes).all(axis=0)] / 2, axis=0)
        if (half_ranges > np.finfo(float).max / 2).any():
            raise ValueError(
                "A feature of X spans more than float64 can hold. Drop its extreme values."
            )
    return Moments(table, is_finite)


def merge_moments(parts: list[Moments]) -> Moments:
    return _merge_tables(np.stack([part.table for part in parts]))


def compute_moments(X: Array, workers: ThreadExecutor) -> Moments:
    """Compute the statistics of each feature, with the same bits for any memory layout of `X`."""
    parts = np.empty((-(-len(X) // moments.BLOCK), moments.N_STATISTICS, X.shape[1]))

    def fill(start: int, stop: int) -> None:
        moments.fill_moments(start, stop, X, np.empty(moments.BLOCK), parts)

    workers.parallel_for(fill, len(parts), 0.4 * X.size / len(parts))
    return _merge_tables(parts)


def standardize_features(
    X: Array, means: Array, scales: Array, dtype: Any, workers: ThreadExecutor, undo: bool = False
) -> tuple[Array, bool]:
    """Return `(X - means) / scales` or its inverse, computed in float64, and whether `X` is finite.

    The rows or the columns of `X` must each be contiguous. The result has the same layout.
    """
    by_column = X.strides[0] == X.itemsize
    source = X.T if by_column else X
    out = np.empty(source.shape, dtype)
    arguments = source, by_column, means, scales, undo, out
    are_finite = workers.parallel_for(
        moments.standardize_rows, len(X), 0.3 * X.shape[1], *arguments
    )
    return out.T if by_column else out, all(are_finite)
