"""Validation of rows together with their labels, and removal of noise rows."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.chunked import Block, as_chunked_labels, is_chunked
from .._data.containers import is_dask, is_frame, is_sparse
from .._data.labels import (
    Partition,
    as_labels,
    as_partition,
    get_labels,
    has_noise,
    merge_label_names,
)
from .._data.matrix import (
    Matrix,
    as_read_only,
    check_finite_matrix,
    is_nested_input,
    load_lazy_array,
)
from .._data.validation import as_dataset
from .._input import Input, load_input
from .._kernels.jit import Array
from .scatter import Scatter

RowIndexer = slice | Array


def list_label_names(names: Array) -> list[Any]:
    """Return `names.tolist()`, except for times in nanoseconds, which it turns into integers."""
    values = names.tolist()
    return list(names) if names.dtype.kind in "Mm" and int in map(type, values) else values


def read_labels(
    labels: Any, n_rows: int, noise_label: Any, workers: ThreadExecutor
) -> tuple[Partition, RowIndexer]:
    """Return the partition of the rows that are not noise, and the indexer of those rows."""
    partition = as_partition(labels, n_rows, workers)
    codes, names, sizes = partition
    if noise_label is None and has_noise(labels):
        noise_label = -1  # a result's label for a row that is in no cluster
    if noise_label is None or noise_label not in list_label_names(names):
        return partition, slice(None)
    if len(names) == 1:
        raise ValueError(f"Every row has the noise label {noise_label!r}, so no cluster is left.")
    noise = list_label_names(names).index(noise_label)
    clustered = np.flatnonzero(codes != noise)
    codes = codes[clustered]
    codes = codes - (codes > noise)
    return Partition(codes, np.delete(names, noise), np.delete(sizes, noise)), clustered


def drop_noise(
    X: Any, labels: Any, noise_label: Any, workers: ThreadExecutor
) -> tuple[Any, Partition, RowIndexer]:
    """Drop the noise from a table of any column types, so that it cannot affect the scaling."""
    X = load_input(X) if is_nested_input(X) else load_lazy_array(X, "X")
    X = X.tocsr() if is_sparse(X) else X  # not every format can be indexed
    X = np.array(X, object) if isinstance(X, list | tuple) else X
    partition, clustered = read_labels(labels, (np.shape(X) or (0,))[0], noise_label, workers)
    if not isinstance(clustered, slice):
        X = X.take(clustered) if is_frame(X) and hasattr(X, "take") else X[clustered]
    return X, partition, clustered


def take_finite_rows(matrix: Matrix, clustered: RowIndexer, workers: ThreadExecutor) -> Matrix:
    """Return the `clustered` rows, which must be finite. Errors give row indices in `matrix`."""
    if isinstance(clustered, slice):
        return matrix
    rows = matrix.values[clustered]
    if not np.isfinite(rows).all():
        without_noise = np.zeros_like(matrix.values)
        without_noise[clustered] = rows
        check_finite_matrix(matrix._replace(values=without_noise), "X", workers)
    return matrix._replace(values=as_read_only(rows))


def _count_labels(block: Block) -> tuple[Array, Array]:
    return as_labels(block.arrays[0], "labels", ThreadExecutor(1)).compact()[1:]


def _merge_counts(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    names, indices = merge_label_names([names for names, _ in parts])
    sizes = np.zeros(len(names), np.int64)
    for index, (_, counts) in zip(indices, parts, strict=True):
        sizes[index] += counts
    return names, sizes


def compute_chunked_scatter(validated: Input, labels: Any, noise_label: Any) -> Scatter:
    """Return the scatter of rows in a file or a Dask collection."""
    spec, workers = validated.spec, validated.workers
    if noise_label is not None or spec.allow_missing or has_noise(labels):
        raise ValueError(
            "A result with noise, noise_label and allow_missing need X in memory, but it is in a "
            "file or a Dask collection. Load X or a sample of it."
        )
    labels = get_labels(labels)
    matrix = validated.matrix._replace(dtype=np.dtype(float))
    data = as_dataset(matrix, workers, normalized=spec.metric.normalizes)
    if is_chunked(labels) and (data.storage == "dask" or not is_dask(labels)):
        blocks = as_chunked_labels(labels, "labels", workers)
        partition = Partition(labels, *blocks.fold_blocks(_count_labels, _merge_counts))
    else:
        partition = as_partition(labels, data.n, workers)
    return Scatter(data, partition)
