"""Conversion of a column with a vector in each cell to a 2-D array of the same dtype."""

import math
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .containers import is_instance, is_missing
from .series import ARROW_COLUMNS, PANDAS_COLUMNS, convert_to_numpy, get_only_column, unwrap_column

_ARROW_VECTORS = tuple(
    f"pyarrow.{kind}Type"
    for kind in (
        "List",
        "LargeList",
        "ListView",
        "LargeListView",
        "FixedSizeList",
        "FixedShapeTensor",
    )
)
_NULL = -1  # the length of a missing vector


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or len(getattr(cell, "shape", ())) > 0


def _is_null(cell: Any) -> bool:
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return is_nan or is_missing(cell)


def _unwrap_single_column(values: Any) -> Any:
    """Return a single column as an Arrow, Polars or NumPy object."""
    column = unwrap_column(get_only_column(values))
    is_object = is_instance(column, *PANDAS_COLUMNS) and column.dtype == object
    return np.asarray(column) if is_object else column


def _has_vector_type(column: Any) -> bool:
    if is_instance(column, "polars.Series"):
        return is_instance(column.dtype, "polars.List", "polars.Array")
    return is_instance(column, *ARROW_COLUMNS) and is_instance(column.type, *_ARROW_VECTORS)


def is_vector_column(values: Any) -> bool:
    """Return True for an in-memory column of vectors, or a table of only such a column."""
    if isinstance(values, list | tuple):
        return False
    column = _unwrap_single_column(values)
    if isinstance(column, np.ndarray):
        cells = column if column.dtype == object and column.ndim == 1 else ()
        return _is_vector(next((cell for cell in cells if not _is_null(cell)), None))
    return _has_vector_type(column)


def _check_common_length(lengths: Array, name: str, first_row: int, width: int | None) -> int:
    if (is_null := lengths == _NULL).any():
        raise ValueError(
            f"{name} has no vector at row {first_row + is_null.argmax()}. "
            "Drop the rows whose vectors are missing."
        )
    if not len(lengths):
        return width or 0
    width = int(np.bincount(lengths).argmax()) if width is None else width
    if (is_mismatched := lengths != width).any():
        row = is_mismatched.argmax()
        raise ValueError(
            f"{name} has a vector of length {lengths[row]:,} at row {first_row + row}, but others "
            f"of length {width:,}. Give every row the same length."
        )
    return width


def _flatten_once(column: Any) -> tuple[Array, Any]:
    """Return the length of each vector of an Arrow or Polars column, and their elements."""
    if is_instance(column, "polars.Series"):
        vectors = column.list if is_instance(column.dtype, "polars.List") else column.arr
        lengths = vectors.len().cast(int).fill_null(_NULL).to_numpy()
        return lengths, vectors.explode(empty_as_null=False, keep_nulls=False)
    import pyarrow as pa
    from pyarrow import compute

    if isinstance(column.type, pa.FixedShapeTensorType):
        chunks = [chunk.storage for chunk in column.chunks]
        column = pa.chunked_array(chunks, column.type.storage_type)
    lengths = compute.list_value_length(column).fill_null(_NULL).to_numpy()
    return lengths, compute.list_flatten(column)


def _stack_typed(column: Any, name: str, first_row: int, width: int | None) -> Array:
    lengths, elements = _flatten_once(column)
    while _has_vector_type(elements):
        size = _check_common_length(lengths, name, first_row, None)
        inner_lengths, elements = _flatten_once(elements)
        inner_lengths = inner_lengths.reshape(len(column), size)
        has_null = (inner_lengths == _NULL).any(axis=1)
        lengths = np.where(has_null, _NULL, inner_lengths.sum(axis=1))
    width, rows = _check_common_length(lengths, name, first_row, width), convert_to_numpy(elements)
    tensor_type: Any = getattr(column, "type", None)
    if permutation := getattr(tensor_type, "permutation", None):  # of the axes in the storage
        rows = rows.reshape(-1, *tensor_type.shape).transpose(0, *np.add(permutation, 1))
    return rows.reshape(len(column), width)


def _flatten_cell(cell: Any) -> Array:
    vector = np.asanyarray(cell).ravel()
    # pandas reads a nested Arrow list as an object array of arrays.
    is_nested = vector.dtype == object and len(vector) and _is_vector(vector[0])
    return np.concatenate(list(map(_flatten_cell, vector))) if is_nested else vector


def _stack_objects(column: Array, *context: Any) -> Array:
    vectors = [_flatten_cell(cell) if _is_vector(cell) else None for cell in column]
    lengths = np.array([_NULL if vector is None else vector.size for vector in vectors])
    width = _check_common_length(lengths, *context)
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, vectors)) else np.concatenate
    return join(vectors).reshape(len(column), width)


def stack_vectors(values: Any, name: str, first_row: int = 0, width: int | None = None) -> Array:
    """Return a column of vectors as a 2-D array, without a copy if they are contiguous.

    A multidimensional cell is flattened, and a null inside a vector becomes NaN or None.
    For part of a column, `first_row` is its offset and `width` the expected vector length.
    """
    column = _unwrap_single_column(values)
    read = _stack_objects if isinstance(column, np.ndarray) else _stack_typed
    return read(column, name, first_row, width)
