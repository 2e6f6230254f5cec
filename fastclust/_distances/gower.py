"""Gower's distance between the rows of a table of mixed columns, as in R's `cluster::daisy`.

Gower (1971), "A general coefficient of similarity and some of its properties".
"""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.columns import UNSEEN, Column, Schema, read_table
from .._data.feature_weights import FeatureWeights, as_column_weights
from .._data.matrix import Matrix, as_read_only
from .._data.rescaling import Units
from .._data.rounding import is_rounding_error
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .nan_space import check_no_empty_row, estimate_mean_distance
from .registry import Metric
from .space import MetricSpace


def _find_limits(column: Column) -> tuple[float, float]:
    """Return the values that map to 0 and 1. The codes of unordered categories are unchanged."""
    present = column.values[~column.is_missing]
    if column.kind == "category" or not len(present):
        return 0.0, 1.0
    low, high = float(present.min()), float(present.max())
    return low, low if is_rounding_error(low, high, present.dtype == np.float32) else high


def _encode_column(column: Column, low: float, high: float) -> Array:
    # The range of the halves cannot overflow.
    values = (column.values.astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2 or 0.5)
    is_unseen = (column.values == UNSEEN) & (column.kind != "number")
    if column.kind == "boolean":
        if is_unseen.any():
            raise ValueError(
                f"Column {column.name!r} of X held booleans in the clustered data, but row "
                f"{is_unseen.argmax()} is neither true nor false. Make it one, or missing."
            )
        # As in `daisy`, a column that is always True is shifted to 0, and so counts as False.
        values = np.where(values == 0, pairwise.GOWER_FALSE, 1.0)
    elif low == high:  # a column that was constant in the fit adds no difference
        values[:] = 0
    values[is_unseen], values[column.is_missing] = UNSEEN, np.nan
    return values


def encode_gower(
    X: Any, metric: Metric, columns: tuple[Any, ...] | None, feature_weights: FeatureWeights | None
) -> tuple[Matrix, Metric]:
    """Encode a table for `pairwise.GowerDistance`, and fit `metric` to it unless already fitted.

    The metric's `state` holds the columns' "kinds", "levels", "limits" and "order". It has
    "time_types" if there are dates or durations, and "weights" if `feature_weights` is given.
    """
    if metric.state:
        state = metric.state
        schema = Schema(columns, state["kinds"], state["levels"], state.get("time_types"))
        table = read_table(X, "X", schema)
    else:
        table = read_table(X, for_gower=True)
        keys: Any = [(c.is_missing.any(), c.kind == "boolean") for c in table.columns]
        metric = metric.with_state(
            kinds=table.schema.kinds,
            levels=table.schema.levels,
            limits=np.array([_find_limits(column) for column in table.columns]),
            order=np.lexsort(np.transpose(keys)),
        )
        if table.schema.time_types:
            metric = metric.with_state(time_types=table.schema.time_types)
        if feature_weights is not None:
            weights = as_column_weights(feature_weights, table.schema.column_labels)
            metric = metric.with_state(weights=weights / weights.max())  # so that no sum overflows
    limits = metric.state["limits"]
    rows = np.column_stack(
        [_encode_column(table.columns[j], *limits[j]) for j in metric.state["order"]]
    )
    check_no_empty_row(np.isnan(rows))
    return Matrix(as_read_only(rows), rows.dtype, table.schema.names), metric


def _make_kernel(metric: Metric, rows: Array) -> pairwise.GowerDistance:
    first_boolean = rows.shape[1] - metric.state["kinds"].count("boolean")
    n_complete = np.append(np.isnan(rows[:, :first_boolean]).any(axis=0), True).argmax()
    weights = metric.state.get("weights", np.ones(rows.shape[1]))[metric.state["order"]]
    # In the kernel's order, so that distances do not depend on `n_complete`.
    complete_weight = float(np.append(0, weights).cumsum()[n_complete])
    default_distance = metric.state["typical"]
    return pairwise.GowerDistance(
        int(n_complete), first_boolean, default_distance, complete_weight, as_read_only(weights)
    )


class GowerSpace(MetricSpace):
    """Rows from `encode_gower`. The metric's `state` also holds the mean distance, as "typical"."""

    metric_kernel: pairwise.GowerDistance
    allows_missing = True

    @classmethod
    def from_matrix(
        cls, matrix: Matrix, metric: Metric, workers: ThreadExecutor, *, as_scipy: bool = False
    ) -> Self:
        unfitted = cls.from_rows(matrix.values, metric.with_state(typical=math.nan), Units())
        metric = metric.with_state(typical=estimate_mean_distance(unfitted))
        return replace(cls.from_rows(matrix.values, metric, Units()), workers=workers)

    @classmethod
    def from_rows(cls, rows: Array, metric: Metric, row_units: Units) -> Self:
        return cls(
            as_read_only(rows), metric, _make_kernel(metric, rows), row_units, ThreadExecutor(1)
        )

    def with_rows(self, matrix: Matrix, workers: ThreadExecutor) -> Self:
        return replace(self.from_rows(matrix.values, self.metric, Units()), workers=workers)

    def compute_cross(self, rows: Array, workers: ThreadExecutor) -> Array:
        kernels = self.metric_kernel, _make_kernel(self.metric, rows)
        kernel = min(kernels, key=lambda kernel: kernel.n_complete)
        return self._compute_cross_with(kernel, rows, workers)
