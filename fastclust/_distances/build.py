"""Selection of the `MetricSpace` class, for new rows and for the rows that a result stores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.columns import Schema
from .._data.containers import is_sparse
from .._data.matrix import Matrix
from .._data.rescaling import Units
from .gower import GowerSpace
from .nan_space import NanMetricSpace
from .registry import Metric
from .space import MetricSpace
from .sparse_space import SparseSpace
from .underflow import prevent_underflow


def build_space(
    matrix: Matrix,
    metric: Metric,
    workers: ThreadExecutor,
    schema: Schema | None = None,
    *,
    as_scipy: bool = True,
) -> MetricSpace:
    """Check the values of `matrix`, which was encoded from a table with this `schema`, if any."""

    def build_complete(rows: Matrix) -> MetricSpace:
        if is_sparse(rows.values):
            return SparseSpace.from_matrix(rows, metric, workers)
        space = MetricSpace.from_matrix(rows, metric, workers, as_scipy=as_scipy)
        return prevent_underflow(space) if as_scipy else space

    if metric.is_mixed:
        return GowerSpace.from_matrix(matrix, metric, workers)
    if matrix.allow_missing:
        return NanMetricSpace.from_incomplete(matrix, metric, build_complete, schema)
    return build_complete(matrix)


def restore_space(reference: Mapping[str, Any], metric: Metric) -> MetricSpace:
    """Rebuild a space from `MetricSpace.to_reference` and its fitted `metric`.

    `reference` holds preprocessed points in "X", or original ones in "rows". If it holds both, the
    mask "is_row" interleaves them.
    """
    X: Any = reference.get("X")
    rows, units = reference.get("rows"), Units(exponent=reference["row_exponent"])
    cls = SparseSpace if is_sparse(X) or is_sparse(rows) else MetricSpace
    if "typical" in metric.state:
        cls = GowerSpace if metric.is_mixed else NanMetricSpace
    if rows is not None:
        space = cls.from_rows(rows, metric, units)
        space.estimate_params()
        if X is None:
            return space
        from scipy.sparse import vstack

        X = vstack([X, space.X], "csr") if space.is_sparse else np.concatenate([X, space.X])
        X = X[reference["is_row"].argsort(kind="stable").argsort()]
    return cls.from_preprocessed(X, metric, units)
