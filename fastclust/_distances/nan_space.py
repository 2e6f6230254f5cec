"""Rows with missing values, measured over the features that each pair shares.

Dixon (1979), "Pattern recognition with partly missing data".
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.columns import Schema
from .._data.containers import is_sparse
from .._data.matrix import Matrix, as_read_only
from .._data.rescaling import Units
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .registry import EUCLIDEAN, Metric, list_metrics
from .space import MetricSpace

_SAMPLE_SIZE = 500  # rows, whose pairs give the mean distance


def check_no_empty_row(is_missing: Array) -> None:
    if (is_empty := is_missing.all(axis=1)).any():
        raise ValueError(
            f"Row {is_empty.argmax()} of X has no value present, so it has no distance to any "
            f"other ({is_empty.sum():,} such rows). Drop those rows."
        )


def estimate_mean_distance(space: MetricSpace) -> float:
    """Return the mean distance in a fixed sample, by a kernel that gives NaN if it is undefined."""
    n = min(space.n, _SAMPLE_SIZE)
    sample = space.take(np.sort(np.random.default_rng(0).choice(space.n, n, replace=False)))
    distances = sample.compute_cross(sample.X, space.workers)[~np.tri(n, dtype=bool)]
    distances = distances[~np.isnan(distances)]
    if n > 1 and not len(distances):
        raise ValueError(
            "The rows of X share too few features to be compared. Drop the columns and rows "
            "with the most missing values, or impute their values."
        )
    return float(distances.mean()) if n > 1 else 0.0


def _impute(rows: Array, metric: Metric) -> Array:
    """Replace NaN by values that change no row's norm, or under correlation its mean."""
    is_missing = np.isnan(rows)
    if not is_missing.any():
        return rows
    check_no_empty_row(is_missing)
    fill_values: Any = 0
    if metric.centers:
        # The clip keeps a constant row constant, whichever way its mean rounds.
        finite = np.clip(rows, -np.finfo(float).max, np.finfo(float).max, dtype=float)
        limits = np.nanmin(finite, axis=1), np.nanmax(finite, axis=1)
        fill_values = np.nansum(finite / (~is_missing).sum(axis=1, keepdims=True), axis=1)
        fill_values = fill_values.clip(*limits)[:, None]
    return as_read_only(np.where(is_missing, fill_values, rows))


class NanMetricSpace(MetricSpace):
    """Rows that may hold NaN. If they hold none, their distances are those of any `MetricSpace`.

    The metric's `state` holds "typical", the mean distance, for pairs that share too few features,
    and "shares", the feature weights by which a partial sum is scaled up.
    """

    allows_missing = True

    @classmethod
    def from_incomplete(
        cls,
        matrix: Matrix,
        metric: Metric,
        build_space: Callable[[Matrix], MetricSpace],
        schema: Schema | None,
    ) -> Self:
        """`build_space` checks the imputed rows. A category in `schema` counts as one feature."""
        if is_sparse(matrix.values):
            raise ValueError("X is sparse, but allow_missing needs dense rows. Give X.toarray().")
        complete = build_space(matrix._replace(values=_impute(matrix.values, metric)))
        if complete.metric_kernel is None or not metric.supports_missing:
            raise ValueError(
                f"allow_missing cannot be used with the metric {metric!r}. "
                f"Use one of {list_metrics(lambda m: m.is_mixed or m.supports_missing)}."
            )
        widths = np.ones(complete.n_features, int) if schema is None else schema.widths
        metric = metric.with_state(shares=np.repeat(1 / widths, widths), typical=math.nan)
        space = cls(
            matrix.values, metric, complete.metric_kernel, complete.row_units, complete.workers
        )
        typical = estimate_mean_distance(space._with_kernel())
        return replace(space, metric=metric.with_state(typical=typical))._with_kernel()

    @classmethod
    def from_rows(cls, rows: Array, metric: Metric, row_units: Units) -> Self:
        return super().from_rows(rows, metric, row_units)._with_kernel()

    def _with_kernel(self) -> Self:
        has_missing = np.isnan(self.rows).any()
        return replace(
            self, metric_kernel=self._nan_kernel if has_missing else self._complete_kernel
        )

    def with_rows(self, matrix: Matrix, workers: ThreadExecutor) -> Self:
        imputed = matrix._replace(values=_impute(matrix.values, self.metric))
        return replace(super().with_rows(imputed, workers), rows=matrix.values)._with_kernel()

    @property
    def _complete_kernel(self) -> pairwise.MetricKernel:
        assert self.metric_kernel is not None
        return getattr(self.metric_kernel, "base_metric", self.metric_kernel)

    @property
    def _nan_kernel(self) -> pairwise.MetricKernel:
        """The kernel over the features that both rows have."""
        metric, typical = self.metric, self.metric.state["typical"]
        if self.is_normalized:
            return pairwise.NanCosineDistance(
                self._complete_kernel, self.n_features, metric.centers, typical
            )
        weights = as_read_only(metric.state["shares"])
        total = float(weights.cumsum()[-1]) if metric.is_additive else 0.0  # in the kernels' order
        return pairwise.NanSumDistance(self._complete_kernel, weights, total, typical)

    @property
    def is_euclidean(self) -> bool:
        return self.metric == EUCLIDEAN and not self.has_missing

    @property
    def is_cosine(self) -> bool:
        return isinstance(self._complete_kernel, pairwise.CosineDistance)

    @property
    def pair_cost(self) -> float:
        return super().pair_cost * (1 + self.has_missing)

    def check_euclidean(self, operation: str) -> None:
        """Accept distances over shared features, which estimate the Euclidean ones."""
        if self.metric != EUCLIDEAN:
            super().check_euclidean(operation)

    def _preprocess(self, block: Array) -> Array:
        converted = super()._preprocess(_impute(block, self.metric)).astype(np.float64)
        converted[:, : self.n_features][np.isnan(block)] = np.nan
        return converted

    def compute_cross(self, rows: Array, workers: ThreadExecutor) -> Array:
        has_missing = self.has_missing or np.isnan(rows).any()
        kernel = self._nan_kernel if has_missing else self._complete_kernel
        return self._compute_cross_with(kernel, rows, workers)
