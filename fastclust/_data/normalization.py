"""L2 normalization of rows, for the cosine and correlation metrics."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.distances import pairwise
from .._kernels.distances.euclidean import fill_normalized_rows
from .._kernels.jit import Array
from .matrix import as_read_only, map_rows


def check_nonzero_norms(
    is_zero: Array, metric: str, name: str = "X", *, center: bool = False
) -> None:
    if is_zero.any():
        kind = "constant" if center else "all zeros"
        raise ValueError(
            f"Row {is_zero.argmax()} of {name} is {kind}, so its {metric} distance is undefined "
            f"({is_zero.sum():,} such rows). Drop those rows, or use the Euclidean metric."
        )


def check_normalizable(X: Array, metric: str, workers: ThreadExecutor, *, center: bool) -> None:
    """Raise if a row has a norm of 0, after its mean is subtracted if `center` is True."""

    def is_nonzero(block: Array) -> Array:
        return (block != (block[:, :1] if center else 0)).any(axis=1, keepdims=True)

    check_nonzero_norms(map_rows(is_nonzero, X, 1, workers)[:, 0] == 0, metric, center=center)


def normalize_rows(
    X: Array,
    metric: str,
    dtype: Any,
    workers: ThreadExecutor,
    name: str = "X",
    *,
    center: bool = False,
) -> Array:
    """Normalize the rows, after centering each if `center` is True. Errors name the `metric`."""
    normalized, is_zero = np.empty(X.shape, dtype), np.empty(len(X), bool)
    arguments = as_read_only(X), center, normalized, is_zero
    workers.parallel_for(fill_normalized_rows, len(X), 10 + 2 * X.shape[1], *arguments)
    check_nonzero_norms(is_zero, metric, name, center=center)
    return normalized


def _try_append_norms(X: Array, center: bool, workers: ThreadExecutor) -> tuple[Array, bool]:
    """Return the rows with their norms as a last column, and whether all norms are in range."""
    rows, means = np.empty((len(X), X.shape[1] + 1)), None
    if center:
        with np.errstate(over="ignore", invalid="ignore"):
            means = X.sum(axis=1) / X.shape[1]
    fill, (n, n_features) = pairwise.fill_rows_with_norms, X.shape
    return rows, all(workers.parallel_for(fill, n, n_features, as_read_only(X), means, rows))


def append_row_norms(X: Array, center: bool, workers: ThreadExecutor) -> Array:
    """Append each row's nonzero norm, as SciPy's cosine computes it. Rescale extreme rows."""
    rows, is_in_range = _try_append_norms(X, center, workers)
    if is_in_range:
        return rows
    exponents = np.frexp(abs(X).max(axis=1, keepdims=True))[1]
    return _try_append_norms(np.ldexp(X, -exponents), center, workers)[0]
