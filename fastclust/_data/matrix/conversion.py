"""Conversion of any supported container to a numeric NumPy array."""

import math
import numbers
import reprlib
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

from ..._core import memory
from ..._kernels.jit import Array
from ..containers import (
    get_frame_columns,
    is_dask,
    is_frame,
    is_instance,
    is_missing,
    is_on_disk,
    is_pandas_frame,
    is_sparse,
    is_xarray,
)
from ..series import convert_to_numpy
from ..shards import Shards, is_in_file, is_shard_list
from ..vectors import is_vector_column, stack_vectors
from .names import check_same_columns, get_column_names

_MEMORY_HINT = "This function needs it in memory. Use a sample."
_NUMERIC_KINDS = "biuf"


def check_fits_in_memory(values: Any, name: str) -> None:
    if isinstance(size := getattr(values, "nbytes", 0), int):  # Dask may not know it
        memory.check_available(size, None, f"Reading all of {name}", _MEMORY_HINT)


def load_lazy_array(values: Any, name: str) -> Any:
    """Read a lazy array into memory, with the mask that `np.asarray` would drop."""
    if is_xarray(values):
        values = values.data
    if is_on_disk(values) or (is_dask(values) and not is_frame(values)):
        check_fits_in_memory(values, name)
    if is_dask(values):
        return values.compute()
    if is_instance(values, "netCDF4.Variable"):
        return values[...]
    has_arrays = isinstance(values, list | tuple) and values and isinstance(values[0], np.ndarray)
    return np.ma.stack(values) if has_arrays and any(map(np.ma.isMaskedArray, values)) else values


def is_real_dtype(dtype: np.dtype[Any]) -> bool:
    """Return True for a real dtype. NumPy reports some, such as bfloat16, as kind "V"."""
    return dtype.kind in _NUMERIC_KINDS or (dtype.kind == "V" and np.can_cast(dtype, np.float32))


def as_numbers(values: Any, name: str) -> Array:
    """Convert `values` to an array of any shape and real dtype, with NaN for missing values."""
    if type(values) is np.ndarray and values.dtype.kind in _NUMERIC_KINDS:
        return values
    if is_vector_column(values := load_lazy_array(values, name)):
        return as_numbers(stack_vectors(values, name), name)
    if is_frame(values):
        return _read_frame(values, name)
    if is_sparse(values):
        raise ValueError(f"{name} is a sparse matrix, but must be dense. Use {name}.toarray().")
    try:
        array = convert_to_numpy(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths. Make them equal.") from error
    if isinstance(values, np.ma.MaskedArray) and array.dtype.kind in _NUMERIC_KINDS + "O":
        array = np.where(values.mask, np.nan, array)
    if is_real_dtype(array.dtype):
        return array
    if array.dtype.kind == "O":
        cells = [math.nan if is_missing(cell) else cell for cell in array.flat]
        invalid = [c for c in cells if not isinstance(c, numbers.Real | Decimal | np.bool_)]
        if not invalid:
            return np.array(cells, np.float64).reshape(array.shape)
        if not array.ndim and not isinstance(values, np.ndarray):
            kind = type(values).__name__
            raise ValueError(f"{name} is a {kind}. Give an array, a list or a frame in memory.")
        kind = "text" if isinstance(invalid[0], str) else f"{type(invalid[0]).__name__} values"
        example = reprlib.Repr(maxstring=80, maxother=80).repr(invalid[0])
        description = "dates" if isinstance(invalid[0], date) else f"{kind} such as {example}"
    elif array.dtype.names:
        raise ValueError(f"{name} holds records. Give them as a table: pandas.DataFrame({name}).")
    else:
        kinds = {"c": "complex numbers", "M": "dates", "m": "durations", "V": "raw bytes"}
        description = kinds.get(array.dtype.kind, "text")
    message = f"{name} holds {description}, not real numbers. Drop it, or encode it as numbers."
    if description.startswith("text") and name.split()[-1] == "X":
        message += (
            " To treat it as categorical, give scale='zscore' to a function such as kmeans, under "
            "its default metric, or metric='gower' to one such as linkage."
        )
    elif description in ("dates", "durations") and name.split()[-1] == "X":
        message += " For a table in memory, scale='zscore' and metric='gower' do that."
    raise ValueError(message)


def raise_column_errors(messages: list[str]) -> None:
    """Raise one ValueError with all `messages`, if any. Advice that they share is stated once."""
    problems_by_hint: dict[str, list[str]] = {}
    for message in messages:
        problem, separator, hint = message.partition(". ")
        problems_by_hint.setdefault(separator + hint, []).append(problem)
    if messages:
        lines = (". ".join(problems) + hint for hint, problems in problems_by_hint.items())
        raise ValueError("\n".join(lines))


def _has_numpy_dtypes(frame: Any) -> bool:
    dtypes = set(frame.dtypes.to_numpy())
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _read_frame(frame: Any, name: str) -> Array:
    # With other dtypes, `to_numpy` gives Python objects, or casts a missing value to an integer.
    if is_pandas_frame(frame) and _has_numpy_dtypes(frame):
        return frame.to_numpy()
    arrays, errors = [], []
    for label, column in zip(*get_frame_columns(frame), strict=True):
        try:
            arrays.append(as_numbers(column, f"Column {label!r} of {name}"))
        except ValueError as error:
            errors.append(str(error))
            continue
        if arrays[-1].ndim != 1:
            errors.append(
                f"Column {label!r} of {name} holds vectors, but is not the only column. "
                f"Give it alone, as {name}[{label!r}], or use scalar cells."
            )
    raise_column_errors(errors)
    return np.array(arrays).T


def as_shards(values: Any, name: str) -> Shards:
    """Return a lazy concatenation of a list of tables. Those in files are not read."""
    parts = [v if is_in_file(v) else as_numbers(v, f"{name}[{i}]") for i, v in enumerate(values)]
    shards = Shards(parts, name)
    names = [get_column_names(value, shards.shape[1]) for value in values]
    for index, shard_names in enumerate(names):
        check_same_columns(shard_names, f"Shard {index} of {name}", names[0], "shard 0")
    return shards


def is_nested_input(values: Any) -> bool:
    """Return True for a column of vectors or a list of shards, which `np.asarray` misreads."""
    return is_shard_list(values) or is_vector_column(values)


def as_rows(values: Any, name: str) -> Array:
    """Like `as_numbers`, but also concatenate a list of tables."""
    if is_shard_list(values):
        shards = as_shards(values, name)
        memory.check_available(shards.nbytes, None, f"Joining the shards of {name}", _MEMORY_HINT)
        values = shards[:]
    return as_numbers(values, name)
