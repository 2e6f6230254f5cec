"""One pandas, Polars or Arrow column, converted without losing nulls or digits."""

from typing import Any

import numpy as np

from .._kernels.jit import Array
from .containers import get_frame_columns, is_dask, is_frame, is_instance

ARROW_COLUMNS = "pyarrow.Array", "pyarrow.ChunkedArray"
PANDAS_COLUMNS = "pandas.Series", "pandas.Index", "pandas.api.extensions.ExtensionArray"


def get_only_column(values: Any) -> Any:
    """Return the column of a one-column table, or any other `values` unchanged."""
    if is_frame(values) and not is_dask(values):
        # An Arrow or Polars table may have one column and a saved pandas index.
        may_be_single = values.shape[1] == 1 or not hasattr(values, "index")
        if may_be_single and len((names_and_columns := get_frame_columns(values))[0]) == 1:
            return next(iter(names_and_columns[1]))
    return values


def unwrap_column(column: Any) -> Any:
    """Return the column in the library that defines its type, without run-end encoding.

    An Arrow result is always a `ChunkedArray`.
    """
    if is_instance(column, *PANDAS_COLUMNS) and is_instance(column.dtype, "pandas.ArrowDtype"):
        column = getattr(column, "array", column).__arrow_array__()
    elif is_instance(column, "polars.Series") and is_instance(column.dtype, "polars.Extension"):
        column = column.to_arrow()
    if not is_instance(column, *ARROW_COLUMNS):
        return column
    import pyarrow as pa
    from pyarrow import compute

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_run_end_encoded(column.type):
        return compute.run_end_decode(column)
    if isinstance(column.type, pa.Bool8Type):
        return column.cast(pa.int8()).cast(pa.bool_())
    if not getattr(column.type, "extension_name", "").startswith("pandas."):
        return column
    # Arrow alone reads intervals as dictionaries, and pandas casts their null bounds to integers.
    observed = column.drop_null().to_pandas()
    return observed.set_axis(np.flatnonzero(column.is_valid())).reindex(range(len(column)))


def encode_arrow_column(column: Any) -> tuple[Array, list[Any]]:
    """Return the codes, with -1 for null, and the dictionaries that they index, concatenated.

    A chunk that has the dictionary of the previous chunk adds no dictionary.
    """
    import pyarrow as pa

    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    codes, dictionaries, offset = [np.empty(0, np.int64)], list[Any](), 0
    for chunk in encoded.chunks:
        if not (dictionaries and chunk.dictionary.equals(dictionaries[-1])):
            offset += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        indices = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        codes.append(np.where(indices < 0, -1, indices + offset))
    return np.concatenate(codes), dictionaries


def convert_to_numpy(values: Any) -> Array:
    """Like `np.asarray`, but for every column type. A null becomes NaN, NaT, NA or None."""
    values = unwrap_column(values)
    if is_instance(values, "polars.Series"):
        is_128_bit = is_instance(values.dtype, "polars.Int128", "polars.UInt128")
        return np.array(values.to_list(), object) if is_128_bit else np.asarray(values)
    if not (is_instance(values, *ARROW_COLUMNS) and hasattr(values.type, "index_type")):
        return np.asarray(values)
    # Arrow's own conversion of a chunked dictionary replaces each null with a category.
    codes, dictionaries = encode_arrow_column(values)
    items = np.concatenate([convert_to_numpy(part) for part in dictionaries] or [np.empty(0)])
    if (codes < 0).any():
        is_numeric = items.dtype.kind in "iuf"
        items = np.append(items, np.float32("nan") if is_numeric else np.array(None))
    return items[codes]
