"""Columns of vectors, and lists of shards, as rows."""

import tracemalloc

import dask
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust._data.matrix import as_numbers, as_shards
from tests.support import assert_same_fit

X = np.random.default_rng(0).integers(100, size=(30, 6))


def make_fixed_size_lists(rows):
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def make_lists(rows, list_type=pa.list_):
    return make_fixed_size_lists(rows).cast(list_type(pa.from_numpy_dtype(rows.dtype)))


def wrap_in_pandas(column):
    return pd.Series(pd.arrays.ArrowExtensionArray(column))


def wrap_in_dask(column):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(column, npartitions=3)


ZERO_COPY = {
    "FixedSizeList": make_fixed_size_lists,
    "List": make_lists,
    "LargeList": lambda rows: make_lists(rows, pa.large_list),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray,
    "table": lambda rows: pa.table({"vector": make_lists(rows)}),
    "saved index": lambda rows: pa.table(
        {"vector": make_fixed_size_lists(rows), "__index_level_0__": range(30)}
    ),
    "batch": lambda rows: pa.record_batch({"vector": make_fixed_size_lists(rows)}),
    "Arrow-backed": lambda rows: wrap_in_pandas(make_lists(rows)),
    "Polars Array": lambda rows: pl.from_arrow(make_fixed_size_lists(rows)),
    "Polars List": lambda rows: pl.from_arrow(make_lists(rows, pa.large_list)),
}
COPIED = {
    "chunks": lambda rows: pa.chunked_array(
        [make_lists(rows)[:11], make_lists(rows)[:0], make_lists(rows)[11:]]
    ),
    "chunked tensors": lambda rows: pa.chunked_array(
        map(pa.FixedShapeTensorArray.from_numpy_ndarray, np.split(rows.reshape(-1, 2, 3), 2))
    ),
    "series": lambda rows: pd.Series(list(rows)),
    "series of single rows": lambda rows: pd.Series(list(rows[:, None])),
    "objects": lambda rows: pd.Series(list(rows)).to_numpy(),
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "uint8"])
@pytest.mark.parametrize("container", ZERO_COPY | COPIED)
def test_vector_column_keeps_dtype_and_avoids_copy(container, dtype):
    rows = X.astype(dtype)
    actual = as_numbers((ZERO_COPY | COPIED)[container](rows)[3:28], "X")
    assert_array_equal(actual, rows[3:28], strict=True)
    assert np.shares_memory(actual, rows) == (container in ZERO_COPY)


def test_permuted_tensor_is_flattened_in_logical_order():
    tensors = X.reshape(-1, 2, 3).transpose(0, 2, 1)
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)
    assert_array_equal(as_numbers(column, "X"), tensors.reshape(-1, 6))


@pytest.mark.parametrize(
    "container",
    [
        pd.Series,
        pl.Series,
        lambda cells: pa.chunked_array([pa.array(cells)[:5], pa.array(cells)[5:]]),
        lambda cells: wrap_in_pandas(pa.array(cells)).to_frame(),
        lambda cells: wrap_in_dask(pd.Series(cells)),
    ],
)
@pytest.mark.parametrize("row", [0, 23])
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, "no vector at row {}"),
        ([1, 2], "length 2 at row {}, but others of length 6"),
        ([], "length 0 at row {}"),
        ([1, 2, None, 4, 5, 6], "NaN .* row {}, column 2"),
    ],
)
def test_ragged_or_null_vector_error_names_row(container, row, cell, message):
    cells = X.tolist()
    cells[row] = cell
    for call in (lambda rows: fc.kmeans(rows, 2), fc.KMeans(2).fit, fc.linkage):
        with pytest.raises(ValueError, match=message.format(row)):
            call(container(cells))


def test_null_fixed_size_vector_error_names_row():
    column = pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2))
    for container in (column, pl.from_arrow(column)):
        with pytest.raises(ValueError, match="no vector at row 1"):
            fc.kmeans(container, 2)


def test_vector_column_with_other_columns_raises():
    with pytest.raises(ValueError, match=r"Give it alone, as X\['vector'\]"):
        fc.kmeans(pd.DataFrame({"id": range(30), "vector": list(X)}), 2)


def test_vector_column_name_is_not_feature_name():
    table, renamed = pd.DataFrame({"a": list(X)}), pl.DataFrame({"b": X})
    result, model = fc.kmeans(table, 3, rng=0), fc.KMeans(3, random_state=0).fit(table)
    assert (result.columns, model.n_features_in_) == (None, 6)
    assert_array_equal(result.predict(renamed), result.labels)
    assert_array_equal(model.predict(renamed), model.labels_)


def test_shards_slice_matches_concatenation():
    shards = as_shards([X[:0], X[:4].astype("i1"), X[4:4], X[4:5] * 1.0, X[5:9]], "X")
    for start in range(9):
        for stop in range(start + 1, 11):
            assert_array_equal(shards[start:stop], X[:9][start:stop] * 1.0, strict=True)


def test_mapped_shards_are_not_joined(tmp_path):
    rows = np.random.default_rng(0).integers(256, size=(2**17 + 99, 256), dtype="u1")
    for index, part in enumerate(np.array_split(rows, 3)):
        np.save(tmp_path / f"{index}.npy", part)
    shards = [np.load(tmp_path / f"{index}.npy", "r") for index in range(3)]
    options = {"init": "first", "max_iter": 1, "n_threads": 1}
    expected = fc.kmeans(rows, 2, **options)
    fc.kmeans(shards, 2, **options)  # so that nothing is compiled below
    tracemalloc.start()
    try:
        actual, peak = fc.kmeans(shards, 2, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(actual.labels, expected.labels)
    assert peak < rows.nbytes / 2


def test_sparse_shards_stay_sparse():
    shards = [sparse.csr_array(X[:9]), sparse.coo_matrix(X[9:])]
    assert_same_fit(fc.kmeans(shards, 3, rng=0), fc.kmeans(sparse.csr_array(X), 3, rng=0))


def test_mismatched_shard_error_names_index(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        cases = {
            r"Shard 2 of X has shape \(30, 5\)": [X, X, X[:, :5]],
            r"Shard 1 of X has shape \(30, 4\)": [X, file.create_dataset("X", data=X[:, :4])],
            r"Shard 1 of X has shape \(6,\)": [X, X[0]],
            "Shard 1 of X has column 'f' where shard 0 has 'a'": [frame, frame.iloc[:, ::-1]],
            "NaN .* row 31": [X, np.ma.masked_array(X, np.indices(X.shape)[0] == 1)],
        }
        for message, shards in cases.items():
            for call in (lambda rows: fc.kmeans(rows, 2), fc.KMeans(2).fit, fc.linkage):
                with pytest.raises(ValueError, match=message):
                    call(shards)


def test_list_of_rows_is_not_shard_list():
    for rows in (list(X), [pd.Series(row) for row in X]):
        assert_same_fit(fc.kmeans(rows, 3, rng=0), fc.kmeans(X, 3, rng=0))
