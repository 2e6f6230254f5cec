"""Conversion from user input to a `Matrix`, and from a `Matrix` to a validated `Dataset`."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .chunked import ChunkedArray, as_chunked, as_chunked_matrix, is_chunked
from .chunked.dataset import ChunkedDataset
from .containers import is_frame, is_instance, is_on_disk, is_sparse
from .dataset import Dataset, LocalDataset
from .dense import DenseDataset
from .matrix import (
    Matrix,
    as_matrix,
    as_numbers,
    check_finite_matrix,
    is_low_precision,
    is_nested_input,
)
from .matrix.checks import compute_magnitude
from .matrix.conversion import check_fits_in_memory
from .missing import IncompleteDataset, check_allow_nan, check_no_infinity
from .rescaling import Units
from .shards import join_if_sparse
from .sparse import SparseDataset, as_sparse_matrix, check_finite_sparse


def as_column(X: Any) -> Any:
    """Reshape 1-D `X` to (n, 1). Return any other input unchanged."""
    if len(getattr(X, "shape", ())) > 1 or is_frame(X) or is_sparse(X) or is_nested_input(X):
        return X
    values = X if is_instance(X, "dask.array.Array") else as_numbers(X, "X")
    return values[:, None] if values.ndim == 1 else X


def read_rows(X: Any, workers: ThreadExecutor, keep_low_precision: bool = True) -> Matrix:
    """Load dense or sparse `X` into memory, and check its dtype and shape."""
    if is_on_disk(X) and X.ndim == 2 and all(X.shape) and is_low_precision(np.dtype(X.dtype)):
        check_fits_in_memory(X, "X")
        template = np.empty((0, X.shape[1]), X.dtype)
        X = as_chunked(X, "X", workers).map_blocks(lambda block: block.arrays[0], template)
    X = join_if_sparse(X, "X")
    if is_sparse(X):
        return as_sparse_matrix(X)
    return as_matrix(X, "X", workers, keep_low_precision=keep_low_precision)


def read_dense(
    X: Any, workers: ThreadExecutor, name: str = "X", in_blocks: bool | None = None, **layout: bool
) -> Matrix:
    """Check the type and shape of `X`. By default, rows in a file or on Dask are not loaded.

    `layout` holds the options of `as_matrix`.
    """
    if is_chunked(X) if in_blocks is None else in_blocks:
        return as_chunked_matrix(X, name, workers)
    return as_matrix(X, name, workers, **layout)


def check_values(matrix: Matrix, workers: ThreadExecutor, allow_missing: bool = False) -> None:
    """Raise for infinity, and for NaN unless allowed. Chunked rows are checked block by block."""
    if isinstance(matrix.values, ChunkedArray):
        return
    if is_sparse(matrix.values):
        check_finite_sparse(matrix.values, workers)
    elif allow_missing:
        check_no_infinity(matrix)
    else:
        check_finite_matrix(matrix, "X", workers)


def as_dataset(
    matrix: Matrix,
    workers: ThreadExecutor,
    weights: Array | None = None,
    normalized: bool = False,
    centers: Array | None = None,
    memory_budget: float | None = None,
) -> Dataset:
    """Check the values of `matrix`, and choose units that also suit `centers` and `weights`."""
    if isinstance(matrix.values, ChunkedArray):
        return ChunkedDataset.from_matrix(matrix, weights, normalized, centers, memory_budget)
    return as_local_dataset(matrix, workers, weights, normalized, centers)


def as_local_dataset(
    matrix: Matrix,
    workers: ThreadExecutor,
    weights: Array | None = None,
    normalized: bool = False,
    centers: Array | None = None,
) -> LocalDataset:
    """Like `as_dataset`, for a dense or sparse `matrix` in memory."""
    X = matrix.values
    if is_sparse(X):
        max_weight = 1.0 if weights is None else weights.max()
        magnitude = check_finite_sparse(X, workers)
        units = Units.from_magnitude(matrix.dtype, magnitude, normalized, centers, max_weight)
        return SparseDataset.from_csr(X, weights, units, workers, centers)
    return as_dense_dataset(matrix, workers, weights, normalized, centers)


def as_dense_dataset(
    matrix: Matrix,
    workers: ThreadExecutor,
    weights: Array | None = None,
    normalized: bool = False,
    centers: Array | None = None,
) -> DenseDataset:
    """Like `as_dataset`, for a dense `matrix` in memory."""
    X, max_weight = matrix.values, 1.0 if weights is None else weights.max()
    magnitude = compute_magnitude(matrix, workers)
    if magnitude == np.inf and matrix.allow_missing:
        matrix = matrix._replace(values=as_matrix(X, "X", workers).values)
        magnitude = check_allow_nan(matrix, workers)
        units = Units.from_magnitude(matrix.dtype, magnitude, False, centers, max_weight)
        data = IncompleteDataset.from_original(matrix.values, weights, units, workers)
        return data if centers is None else data.with_fill(units.to_scaled(centers[0]))
    if magnitude == np.inf:
        check_finite_matrix(matrix, "X", workers)
    units = Units.from_magnitude(matrix.dtype, magnitude, normalized, centers, max_weight)
    return DenseDataset.from_original(X, weights, units, workers)
