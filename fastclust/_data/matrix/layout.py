"""Conversion to the shape, dtype and memory order that kernels require."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from ..._core.threads import ThreadExecutor
from ..._kernels.jit import Array
from ..._kernels.rows import STORAGE_DTYPES, LowPrecisionRows
from .conversion import as_rows
from .names import get_column_names

_MAX_FEATURES = 10**7  # the error bounds of quantized distances hold up to this
_TILE_SIZE = 2**16  # values, which stay in the L2 cache
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Matrix(NamedTuple):
    """Input rows in the layout that kernels require, before their values are checked."""

    values: Array  # read-only, C order, and float32 or float64 unless of a low-precision dtype
    dtype: np.dtype[Any]  # of results: float32 for float32 input, and otherwise float64
    columns: tuple[Any, ...] | None  # a DataFrame's column names
    first_row: int | None = None  # if it is one block of a larger table
    allow_missing: bool = False  # if `as_dataset` treats NaN as missing, and does not raise

    @property
    def for_kernels(self) -> Array:
        return as_kernel_rows(self.values)


def is_low_precision(dtype: np.dtype[Any]) -> bool:
    """Return True for the 8- and 16-bit dtypes that the k-means kernels read directly."""
    return dtype.itemsize <= 2 and dtype.name in STORAGE_DTYPES and dtype.isnative


def as_kernel_rows(X: Array, norms: Array | None = None) -> Array:
    """Wrap `X` for `_kernels.rows`. Low-precision rows are divided by `norms` when read."""
    if X.itemsize > 2:
        return X
    divisors = np.empty((0, 1)) if norms is None else norms[:, None]
    raw = X.view(STORAGE_DTYPES[X.dtype.name])
    rows = LowPrecisionRows(raw, np.ascontiguousarray(divisors), (len(X), X.shape[1]))
    return cast(Array, rows)  # as kernels annotate all dense rows


def as_read_only(array: Array) -> Array:
    """Return a read-only view, so that kernels are not recompiled for writable input."""
    view = array.view()
    view.setflags(write=False)
    return view


def _format_shape_hint(shape: tuple[int, ...], name: str) -> str:
    """State when each reshape applies, since the wrong one gives a meaningless result."""
    if len(shape) > 2:
        return (
            f"If it is a stack of blocks of rows, give a list of 2-D arrays. If each {name}[i] "
            "is one item, such as an image, flatten each to a row."
        )
    n = math.isqrt(2 * math.prod(shape)) + 1
    if n > 3 and shape == (math.comb(n, 2),):
        return (
            f"If it holds the condensed distances among {n:,} rows, give the rows themselves: this "
            f"function cannot use distances. If it holds one feature, use {name}[:, None]."
        )
    return f"Use {name}.reshape(-1, 1) if it holds one feature, or (1, -1) if it is one row."


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2 and all(shape):
        raise ValueError(
            f"{name} has shape {shape}, but must be 2-D: (rows, features). "
            + _format_shape_hint(shape, name)
        )
    if not all(shape):
        missing = "columns" if shape[0] else "rows"
        raise ValueError(f"{name} has no {missing}: its shape is {shape}. Give at least one.")
    if shape[1] > _MAX_FEATURES:
        raise ValueError(
            f"{name} has {shape[1]:,} features, and the limit is {_MAX_FEATURES:,}. "
            "Check that it is not transposed, or reduce the dimension."
        )


def as_matrix(
    values: Any,
    name: str,
    workers: ThreadExecutor,
    *,
    any_order: bool = False,
    keep_low_precision: bool = False,
) -> Matrix:
    """Check the dtype and shape of `values`. `check_finite_matrix` checks the values.

    With `any_order`, either the rows or the columns may be contiguous. With
    `keep_low_precision`, float16, bfloat16, int8 and uint8 keep their dtype.
    """
    array = as_rows(values, name)
    check_shape(array.shape, name)
    columns = None if array is values else get_column_names(values, array.shape[1])
    dtype = _FLOAT32 if array.dtype.kind == "f" and array.itemsize == 4 else _FLOAT64
    storage_dtype = _FLOAT32 if array.itemsize <= 2 else dtype  # float32 holds 16 bits exactly
    if keep_low_precision and is_low_precision(array.dtype):
        storage_dtype = array.dtype
    is_in_order = array.itemsize in array.strides if any_order else array.flags.c_contiguous
    if not (array.dtype == storage_dtype and is_in_order and array.flags.aligned):
        source, array = array, np.empty_like(array, storage_dtype, "K" if any_order else "C")
        workers.parallel_for(_copy_rows, len(array), 0.8 * source.shape[1], source, array)
    return Matrix(as_read_only(array), dtype, columns)


def _copy_rows(start: int, stop: int, source: Array, target: Array) -> None:
    step = max(16, _TILE_SIZE // target.shape[1])  # small tiles keep a transposing copy in cache
    for first in range(start, stop, step):
        rows = slice(first, min(first + step, stop))
        target[rows] = source[rows]


def map_rows(
    convert: Callable[[Array], Array],
    X: Array,
    width: int,
    workers: ThreadExecutor,
    indices: Array | None = None,
) -> Array:
    """Apply `convert` to float64 blocks of `X`, or of `X[indices]`, to bound temporary memory."""
    out = np.empty((len(X if indices is None else indices), width))
    step = 1 + _TILE_SIZE // X.shape[1]

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            part = slice(first, min(first + step, stop))
            block = X[part] if indices is None else X.take(indices[part], axis=0)
            out[part] = convert(block.astype(np.float64, copy=False))

    workers.parallel_for(fill, len(out), 2 * X.shape[1])
    return out
