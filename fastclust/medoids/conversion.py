"""Conversion between medoid indices and rows in the format of the input."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.columns import read_table
from .._data.containers import is_sparse
from .._data.matrix import as_matrix
from .._data.times import convert_to_objects
from .._distances import MetricSpace
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from .distances import compute_cross_matrix


def find_initial_rows(
    init: Any, source: MetricSpace | Array, spec: InputSpec, weights: Array, workers: ThreadExecutor
) -> Array:
    """Return, for each row of `init`, the nearest unused row index with a positive weight."""
    n, init = len(weights), init.toarray() if is_sparse(init) else init
    try:
        if isinstance(source, MetricSpace):
            rows = validate_input(init, spec, workers, keep_low_precision=False).matrix
            centers = source.with_rows(rows, workers)
        else:
            distance_rows = as_matrix(init, "X", workers).values
            if distance_rows.shape[1] != n or not np.isfinite(distance_rows).all():
                raise ValueError(f"Each needs its finite distances to all {n:,} rows.")
    except ValueError as error:
        raise ValueError(f"The rows of init must be like the rows of X. {error}") from error
    indices, candidates = [], np.flatnonzero(weights)
    for i in range(np.shape(init)[0]):
        if isinstance(source, MetricSpace):
            distances = compute_cross_matrix(
                centers.take(np.array([i])), source, candidates, workers
            )
        else:
            distances = distance_rows[i, candidates]
        indices.append(candidates[nearest := distances.argmin()])
        candidates = np.delete(candidates, nearest)
    return np.array(indices)


def take_original_rows(X: Any, rows: Array) -> Array:
    """Return `X[rows]` as floats, or as objects if `X` has categories, dates or durations."""
    if type(X) is np.ndarray and X.dtype.kind in "iuf":
        return X[rows].astype(np.float64)
    table = read_table(X)
    has_objects = any(column.kind != "number" or column.time_type for column in table.columns)
    values = np.empty((len(rows), len(table.columns)), object if has_objects else np.float64)
    for column, (_, kind, cells, levels, time_type) in zip(values.T, table.columns, strict=True):
        if time_type:
            column[:] = convert_to_objects(cells[rows], time_type)
        else:
            categories = np.fromiter((*levels, None), object)  # the code of a missing value is -1
            column[:] = cells[rows] if kind == "number" else categories[cells[rows]]
    return values
