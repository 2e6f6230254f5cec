"""Dense rows with missing values. Distances use only the observed features of a row."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.distances import nan_distances, pairwise
from .._kernels.jit import Array
from .._kernels.rows import NanRows
from .columns import Schema
from .dense import DenseDataset
from .matrix import Matrix, as_read_only, format_location
from .rescaling import Units


def check_no_infinity(matrix: Matrix) -> None:
    if (is_infinite := np.isinf(matrix.values)).any():
        raise ValueError(
            f"X has infinity {format_location(matrix, is_infinite)}, which does not count as "
            "missing. Replace it with NaN or with a finite value."
        )


def check_allow_nan(matrix: Matrix, workers: ThreadExecutor) -> float:
    """Return the largest absolute observed value. Raise for infinity or an all-NaN row."""
    X = matrix.values
    parts = workers.parallel_for(nan_distances.summarize_rows, len(X), 2 + 0.3 * X.shape[1], X)
    magnitude, empty_row_count = max(part[0] for part in parts), sum(part[1] for part in parts)
    if magnitude == math.inf:
        check_no_infinity(matrix)
    if empty_row_count:
        row = (matrix.first_row or 0) + np.isnan(X).all(axis=1).argmax()
        raise ValueError(
            f"X has rows in which every value is missing (first at row {row}), so their "
            "distances are undefined. Drop those rows."
        )
    return magnitude


def find_missing_values(matrix: Matrix) -> Array | None:
    """Return the NaN mask of a dense one-feature `matrix` that allows NaN and has any, or None."""
    X = matrix.values
    if not (matrix.allow_missing and isinstance(X, np.ndarray) and X.shape[1] == 1):
        return None
    is_missing = np.isnan(X[:, 0])
    return is_missing if is_missing.any() else None


def select_observed_rows(matrix: Matrix, is_missing: Array) -> Matrix:
    """Drop the rows of a one-feature `matrix` where `is_missing` is True."""
    check_no_infinity(matrix)  # now, while the error can name the original row
    return matrix._replace(values=as_read_only(matrix.values[:, 0][~is_missing][:, None]))


@dataclass(frozen=True)
class IncompleteDataset(DenseDataset):
    """`X` is float32 or float64, with NaN for a missing value."""

    # The float64 value of a center in each feature where its cluster has no observed value.
    fill: Array = field(default_factory=lambda: np.empty(0))

    has_missing = True

    @classmethod
    def from_scaled(
        cls, X: Array, weights: Array | None, units: Units, workers: ThreadExecutor
    ) -> Self:
        if units.magnitude >= 2.0**60:  # the float32 range check requires complete rows
            X = X.astype(np.float64, copy=False)
        return super().from_scaled(X, weights, units, workers).with_fill(np.zeros(X.shape[1]))

    def with_fill(self, fill: Array) -> Self:
        return replace(self, fill=fill)

    def _get_kernel_rows(self, rows: slice) -> Array:
        X = self.X[rows]
        return cast(Array, NanRows(X, self.fill, X.shape))  # as kernels annotate all dense rows

    def get_rows(self, indices: Array | slice) -> Array:
        rows = super().get_rows(indices)
        return np.where(np.isnan(rows), self.fill, rows)

    def mean(self) -> Array:
        return self.fill[None]

    def compute_mean_variance(self, mean: Array | None = None) -> float:
        """Return the mean squared deviation of the observed values from `fill`."""
        scatter = self.with_weights(None).compute_inertia(self.mean(), np.zeros(self.n, np.int32))
        return scatter / (self.X.size - np.count_nonzero(np.isnan(self.X)))

    def compute_pairwise(
        self, metric_kernel: pairwise.MetricKernel, centers: Array, dtype: Any
    ) -> Array:
        out, packed = np.empty((self.n, len(centers))), pairwise.pack_rows(centers)
        arguments = self.X, packed, not isinstance(metric_kernel, pairwise.ManhattanDistance), out
        cost = 8 + 0.1 * packed.size
        self.workers.parallel_for(nan_distances.fill_distances, self.n, cost, *arguments)
        return self.units.to_original(out).astype(dtype, copy=False)


def find_mostly_missing_rows(rows: Array, schema: Schema | None = None) -> Array | None:
    """Return the mask of rows with under half the median count of observed values, or None.

    Such a row is close to all rows that match its few values, so it must not represent them.
    """
    is_observed = ~np.isnan(rows)
    if schema:
        is_observed = is_observed[:, schema.widths.cumsum() - 1]
    counts = is_observed.sum(axis=1)
    is_mostly_missing = counts < np.median(counts) / 2
    return is_mostly_missing if is_mostly_missing.any() else None
