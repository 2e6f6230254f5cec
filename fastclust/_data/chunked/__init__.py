"""Arrays that are read a block at a time: in files, or on the workers of a Dask cluster."""

import math
from typing import Any

import numpy as np

from ..._core.threads import ThreadExecutor
from ..containers import is_dask, is_on_disk
from ..labels import as_label_vector, check_vector
from ..matrix import Matrix, as_matrix, as_shards, check_shape, get_column_names
from ..shards import is_in_file, is_shard_list
from .array import Block, ChunkedArray, Shard, reduce_tree
from .on_disk import FileArray

_MAX_SMALL_MEMMAP = 2**24  # values. These count as in memory, since joblib creates many.


def is_chunked(values: Any) -> bool:
    """Return True for a Dask collection, a Zarr or HDF5 array, or a large memory map.

    A list of shards is treated as one file if any of them is in a file.
    """
    if isinstance(values, np.ndarray):
        return isinstance(values, np.memmap) and values.size > _MAX_SMALL_MEMMAP
    if is_shard_list(values):
        size = sum(math.prod(shard.shape) for shard in values if is_in_file(shard))
        return size > _MAX_SMALL_MEMMAP or any(map(is_on_disk, values))
    return is_dask(values) or is_on_disk(values)


def _as_one_array(values: Any, name: str) -> Any:
    """Return a lazy array for a list of shards or a Dask column of vectors, or else `values`."""
    if is_dask(values):
        from .on_dask import unpack_vectors

        return unpack_vectors(values, name)
    return as_shards(values, name) if is_shard_list(values) else values


def as_chunked(values: Any, name: str, workers: ThreadExecutor) -> ChunkedArray:
    if not is_dask(values):
        return FileArray.from_array(values, workers)
    from .on_dask import DaskArray

    return DaskArray.from_collection(values, name, workers)


def as_chunked_matrix(values: Any, name: str, workers: ThreadExecutor) -> Matrix:
    """Like `as_matrix`, with a `ChunkedArray` for the values."""
    original, values = values, _as_one_array(values, name)
    if values.ndim != 2:
        check_shape(values.shape, name)
    rows: Any = as_chunked(values, name, workers)
    check_shape(rows.shape, name)
    dtype = as_matrix(np.zeros((1, 1), rows.dtype), name, workers).dtype
    if is_shard_list(original):
        rows.columns = get_column_names(original, rows.shape[1])
    return Matrix(rows, dtype, rows.columns)


def as_chunked_labels(values: Any, name: str, workers: ThreadExecutor) -> ChunkedArray:
    check_vector(values, name)
    return as_chunked(values, name, workers)


def as_chunked_pair(
    first: Any, second: Any, names: tuple[str, str], workers: ThreadExecutor
) -> ChunkedArray:
    """Zip the blocks of two labelings, at least one of which is chunked."""
    first, second = (
        labels if is_chunked(labels) else as_label_vector(labels, name)
        for labels, name in zip((first, second), names, strict=True)
    )
    if is_dask(second) and not is_dask(first):
        from dask.array import from_array

        first = from_array(first, name=False, chunks=2**22)
    check_vector(second, names[1])
    return as_chunked_labels(first, names[0], workers).zip_blocks(second, names[1])
