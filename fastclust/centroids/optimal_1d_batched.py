"""Small 1-D problems, solved in batches to amortize the overhead of a `kmeans` call."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.centroids.optimal_1d import allocate_path_workspace
from .._kernels.centroids.optimal_1d_batched import label_batch, solve_batch
from .._kernels.jit import Array
from .objectives import MEANS
from .result import KMeansResult

_MAX_BATCH_VALUES = 2**15
_VALUE_COST = 100  # nanoseconds, approximately
_MAX_MAGNITUDE = 2.0**100  # within this factor of 1, values and weights need no rescaling


def _is_numeric_array(array: object) -> bool:
    return type(array) is np.ndarray and array.dtype.kind in "biuf" and array.itemsize <= 8


def _group_problems(problems: Any, counts: list[int], weights: Sequence[Any]) -> list[list[int]]:
    """Return batches of the indices of problems with the same shape, dtype and cluster count."""
    groups = defaultdict(list)
    for i, (X, k, w) in enumerate(zip(problems, counts, weights, strict=True)):
        is_column = _is_numeric_array(X) and X.ndim and X.shape[1:] in ((), (1,))
        if is_column and (w is None or (_is_numeric_array(w) and w.shape == X.shape[:1])):
            groups[len(X), k, X.ndim, X.dtype, w is None].append(i)
    return [
        list(batch)
        for (n, k, *_), indices in groups.items()
        if k <= n <= _MAX_BATCH_VALUES
        for batch in batched(indices, _MAX_BATCH_VALUES // n, strict=False)
    ]


def _is_in_range(magnitudes: Array, min_nonzero: float) -> Array:
    """Test each row's maximum, and that each of its entries is 0 or above `min_nonzero`."""
    maxima = magnitudes.max(axis=1)
    is_in_range = (maxima > 1 / _MAX_MAGNITUDE) & (maxima < _MAX_MAGNITUDE)
    if min_nonzero:
        is_in_range &= ((magnitudes == 0) | (magnitudes > min_nonzero)).all(axis=1)
    return is_in_range


def _solve_rows(batch: Array, k: int, weights: Array | None) -> dict[int, KMeansResult]:
    """Return results by row index, for the rows that need no rescaling, error or warning."""
    dtype = np.float32 if batch.dtype.kind == "f" and batch.itemsize == 4 else np.float64
    values = batch.astype(np.float64, copy=False)
    if weights is None:
        indices = np.flatnonzero(_is_in_range(np.abs(values), 0))
        values = values[indices]
        sorted_values, sorted_weights = np.sort(values), np.empty((len(values), 0))
    else:
        # `kmeans` scales weights by a power of two, which changes no bit unless costs underflow.
        tiny = _MAX_MAGNITUDE**-2
        indices = np.flatnonzero(_is_in_range(np.abs(values), tiny) & _is_in_range(weights, tiny))
        values, weights = values[indices], weights[indices]
        order = values.argsort()
        sorted_values, sorted_weights = (np.take_along_axis(a, order, 1) for a in (values, weights))
    centers, sizes = np.empty((len(values), k)), np.zeros((len(values), k), np.int64)
    workspace = allocate_path_workspace(values.shape[1], MEANS.degree)
    solve_batch(sorted_values, sorted_weights, centers, *workspace)
    centers, labels, costs = centers.astype(dtype), np.empty(values.shape, np.int32), sorted_values
    label_batch(values, centers.astype(np.float64), labels, sizes, costs)
    inertias = (costs if weights is None else costs * weights).sum(axis=1).tolist()
    original_indices = indices.tolist()
    return {
        original_indices[i]: KMeansResult(
            labels[i], centers[i, :, None].copy(), inertias[i], 1, True, sizes[i]
        )
        for i in np.flatnonzero(sizes.all(axis=1)).tolist()
    }


def solve_1d_batches(
    problems: Any,
    counts: list[int],
    weights: Sequence[Any],
    workers: ThreadExecutor,
    report_progress: Callable[[int], None],
) -> dict[int, KMeansResult]:
    """Return the results of `kmeans` by problem index, omitting large or irregular problems."""
    batches = _group_problems(problems, counts, weights)

    def solve_group(batch_index: int) -> dict[int, KMeansResult]:
        indices = batches[batch_index]
        values = np.array([problems[i] for i in indices]).reshape(len(indices), -1)
        is_weighted = weights[indices[0]] is not None
        batch_weights = np.array([weights[i] for i in indices], np.float64) if is_weighted else None
        results = _solve_rows(values, counts[indices[0]], batch_weights)
        report_progress(len(results))
        return {indices[row]: result for row, result in results.items()}

    cost = _VALUE_COST * sum(len(batch) * len(problems[batch[0]]) for batch in batches)
    parts = workers.map(solve_group, len(batches), cost)
    return {i: result for part in parts for i, result in part.items()}
