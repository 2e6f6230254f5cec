"""Type checks for third-party containers, which import none of their libraries."""

import functools
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type CsrArray = csr_array

_PANDAS_FRAMES = "pandas.DataFrame", "modin.pandas.DataFrame"
_ARROW_TABLES = "pyarrow.Table", "pyarrow.RecordBatch"
_DASK_COLLECTIONS = "dask.array.Array", "dask.dataframe.DataFrame", "dask.dataframe.Series"


def is_instance(value: Any, *class_names: str) -> bool:
    """Like `isinstance`, with dotted `class_names`. Modules that are not imported are skipped."""
    return _is_subclass(value.__class__, class_names)


@functools.lru_cache(1024)
def _is_subclass(value_type: type, class_names: tuple[str, ...]) -> bool:
    for module, _, name in (class_name.rpartition(".") for class_name in class_names):
        if module in sys.modules and issubclass(value_type, getattr(sys.modules[module], name, ())):
            return True
    return False


def is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType"


def is_sparse(value: Any) -> bool:
    return is_instance(value, "scipy.sparse.sparray", "scipy.sparse.spmatrix")


def is_dask(value: Any) -> bool:
    return is_instance(value, *_DASK_COLLECTIONS)


def is_xarray(value: Any) -> bool:
    return is_instance(value, "xarray.DataArray", "xarray.Variable")


def is_pandas_frame(value: Any) -> bool:
    return is_instance(value, *_PANDAS_FRAMES)


def is_frame(value: Any) -> bool:
    """Return True for a pandas, Polars, Arrow or Dask table."""
    others = "polars.DataFrame", "dask.dataframe.DataFrame"
    return is_instance(value, *_PANDAS_FRAMES, *_ARROW_TABLES, *others)


def is_on_disk(value: Any) -> bool:
    """Return True if `value` has the interface that Zarr and HDF5 arrays share."""
    # Check the class first, as Zarr's property raises an error if the chunks differ in size.
    has_chunks = hasattr(type(value), "chunks") or hasattr(value, "chunks")
    is_labeled = is_xarray(value) or is_instance(value, "xarray.Dataset", "pandas.Series")
    return has_chunks and hasattr(value, "attrs") and not (is_labeled or is_frame(value))


def drop_saved_index(frame: Any) -> Any:
    """Drop a pandas index that Arrow stored as columns, which Polars also reads as columns."""
    if is_instance(frame, *_ARROW_TABLES):
        names, metadata = frame.column_names, frame.schema.pandas_metadata or {}
    elif is_instance(frame, "polars.DataFrame"):
        names, metadata = frame.columns, {}
    else:
        return frame
    index = metadata.get("index_columns", [])
    data_names = [
        n for n in names if n not in index and not re.fullmatch(r"__index_level_\d+__", n)
    ]
    return frame if len(data_names) == len(names) else frame.select(data_names)


def get_frame_columns(frame: Any) -> tuple[tuple[Any, ...], Iterable[Any]]:
    """Return the column names, and an iterator over the columns."""
    frame = drop_saved_index(frame)
    if is_instance(frame, *_ARROW_TABLES):
        return tuple(frame.column_names), frame.itercolumns()
    if is_instance(frame, "polars.DataFrame"):
        return tuple(frame.columns), frame.iter_columns()
    return tuple(frame.columns.tolist()), (column for _, column in frame.items())
