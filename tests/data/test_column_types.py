"""Every column type of pandas, Polars and Arrow, with a null, against the same data as floats."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import compute

import fastclust as fc
from fastclust._data.columns import read_table
from fastclust._data.matrix import as_numbers


def make_decimals(values):
    return [None if value is None else Decimal(value) for value in values]


def make_dictionary_chunks(values, **options):
    parts = values[:3], values[3:]
    return pa.chunked_array([pa.array(part).dictionary_encode(**options) for part in parts])


def make_sparse(values, dtype, fill_value=np.nan):
    cells = np.array([fill_value if value is None else value for value in values], object)
    return pd.Series(pd.arrays.SparseArray(cells, dtype=pd.SparseDtype(dtype, fill_value)))


def wrap_in_pandas(make_column):
    return lambda v: pd.Series(pd.arrays.ArrowExtensionArray(make_column(v)))


def list_typed(library, constructor, dtypes):
    return {f"{library} {d}": lambda v, d=d: constructor(v, d) for d in dtypes}


def list_pandas(*dtypes):
    return list_typed("pandas", lambda v, dtype: pd.Series(v, dtype=dtype), dtypes)


def list_polars(*dtypes):
    return list_typed("polars", lambda v, dtype: pl.Series(v).cast(dtype), dtypes)


def list_arrow(*dtypes):
    columns = list_typed("arrow", lambda v, dtype: pa.array(v).cast(dtype), dtypes) | {
        "arrow chunks": lambda v: pa.chunked_array([v[:3], v[3:]]),
        "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
        "arrow dictionary chunks": make_dictionary_chunks,
        "arrow null in dictionary": lambda v: make_dictionary_chunks(v, null_encoding="encode"),
        "arrow run-end": lambda v: compute.run_end_encode(pa.array(v)),
    }
    return columns | {f"pandas {name}": wrap_in_pandas(make) for name, make in columns.items()}


NUMERIC = {
    **list_pandas("float32", "float64", "Int8", "UInt64", "Float32", "category", "object"),
    **list_polars(
        pl.Int8, pl.UInt64, pl.Int128, pl.UInt128, pl.Float16, pl.Float64, pl.Decimal(9, 2)
    ),
    **list_arrow(pa.int8(), pa.uint64(), pa.float16(), pa.float64(), pa.decimal128(22, 2)),
    "pandas nullable category": lambda v: pd.Series(v, dtype="Int64").astype("category"),
    "pandas sparse int": lambda v: make_sparse(v, int),
    "pandas sparse float": lambda v: pd.Series(v, dtype=pd.SparseDtype(float, 1.0)),
    "pandas decimal": lambda v: pd.Series(make_decimals(v)),
    "polars object": lambda v: pl.Series(v, dtype=pl.Object),
}
BOOLEAN = {
    **list_pandas("boolean", "category", "object"),
    **list_polars(pl.Boolean),
    **list_arrow(pa.bool_()),
    "pandas sparse": lambda v: make_sparse(v, bool),
    "arrow bool8": lambda v: pa.ExtensionArray.from_storage(pa.bool8(), pa.array(v).cast("int8")),
}
TEXT = {
    **list_pandas("str", "string[python]", "string[pyarrow]", "category", "object"),
    **list_polars(pl.String, pl.Categorical, pl.Enum(["a", "b", "c"]), pl.Binary),
    **list_arrow(pa.string(), pa.large_string(), pa.string_view(), pa.binary()),
    "pandas sparse": lambda v: make_sparse(v, object),
}
CASES = [
    pytest.param(make_column, cells, floats, id=f"{kind}, {name}")
    for kind, columns, cells, floats in [
        ("numeric", NUMERIC, [1, None, 5, 5, 2, 1], [1, np.nan, 5, 5, 2, 1]),
        ("boolean", BOOLEAN, [True, None, False, False, True, True], [1, np.nan, 0, 0, 1, 1]),
        ("text", TEXT, ["a", None, "c", "c", "b", "a"], [0, np.nan, 2, 2, 1, 0]),
    ]
    for name, make_column in columns.items()
]
NUMBER_CASES = [case for case in CASES if not case.id.startswith("text")]
sizes = pytest.mark.parametrize("repeat_count", [1, 1000])


def make_frame(column):
    """Put `column` beside an integer one, to whose dtype pandas would cast it."""
    columns = {"index": np.arange(len(column)), "value": column}
    if isinstance(column, pd.Series):
        return pd.DataFrame(columns)
    return pl.DataFrame(columns) if isinstance(column, pl.Series) else pa.table(columns)


@sizes
@pytest.mark.parametrize(("make_column", "cells", "floats"), NUMBER_CASES)
def test_null_feature_is_nan(make_column, cells, floats, repeat_count):
    frame = make_frame(make_column(cells * repeat_count))
    assert_array_equal(as_numbers(frame, "X")[:, 1], floats * repeat_count)
    with pytest.raises(ValueError, match="first at row 1, column 'value'"):
        fc.kmeans(frame, 2)


@sizes
@pytest.mark.parametrize(("make_column", "cells", "floats"), CASES)
def test_read_table_keeps_null(make_column, cells, floats, repeat_count):
    frame = make_frame(make_column(cells * repeat_count))
    table = read_table(frame)
    for column in table.columns[1], read_table(frame, "X", table.schema).columns[1]:
        values = np.where(column.is_missing, np.nan, column.values)
        if column.kind == "category" and not isinstance(cells[0], str):
            values = np.array([*column.levels, np.nan], float)[column.values]
        assert_array_equal(values, floats * repeat_count)


@sizes
@pytest.mark.parametrize(("make_column", "cells", "floats"), CASES)
def test_null_label_raises(make_column, cells, floats, repeat_count):
    with pytest.raises(ValueError, match=r"missing labels .* \(first at row 1\)"):
        fc.metrics.adjusted_rand_score(make_column(cells * repeat_count), [0] * 6 * repeat_count)
    labels = make_column(cells[2:] * repeat_count + cells[:1])
    assert fc.metrics.adjusted_rand_score(labels, floats[2:] * repeat_count + floats[:1]) == 1


@sizes
@pytest.mark.parametrize(("make_column", "cells", "floats"), NUMBER_CASES)
def test_null_weight_raises(make_column, cells, floats, repeat_count):
    X = np.arange(6.0 * repeat_count)[:, None]
    with pytest.raises(ValueError, match=r"sample_weight has NaN or infinity \(nan at row 1\)"):
        fc.kmeans(X, 1, sample_weight=make_column(cells * repeat_count))
    weights = make_column([cells[0], cells[0], *cells[2:]] * repeat_count)
    expected = np.average(X, 0, [floats[0], floats[0], *floats[2:]] * repeat_count)
    assert_allclose(fc.kmeans(X, 1, sample_weight=weights).centers[0], expected)


def test_null_label_raises_in_one_column_table_and_on_dask():
    table = pa.table({"label": make_dictionary_chunks([1, None, 5, 5])})
    series = table.to_pandas(types_mapper=pd.ArrowDtype)["label"]
    for labels in table, dd.from_pandas(series, 2, sort=False):
        with pytest.raises(ValueError, match="missing labels"):
            fc.metrics.adjusted_rand_score(labels, [0, 1, 1, 1])


def test_int128_labels_keep_all_digits():
    labels = pl.Series([2**100, 2**100 + 1] * 2, dtype=pl.Int128)
    assert fc.metrics.adjusted_rand_score(labels, [0, 1, 0, 1]) == 1


@pytest.mark.parametrize("convert", [pa.table, lambda frame: pl.from_arrow(pa.table(frame))])
def test_interval_categories_match_pandas(convert):
    frame = pd.DataFrame({"band": pd.cut([11, 1, np.nan, 5, 11], [0, 3, 10, 20]), "x": range(5)})
    assert_array_equal(fc.metrics.pdist(convert(frame), "gower"), fc.metrics.pdist(frame, "gower"))
    model = fc.kmeans(frame, 3, scale="zscore", allow_missing=True, rng=0)
    assert_array_equal(model.transform(convert(frame)), model.transform(frame))


def test_gower_treats_boolean_categorical_as_factor():
    frame = pd.DataFrame({"x": [0, 10, 5], "flag": pd.Categorical([False, False, True])})
    for table in frame, pa.table(frame):
        assert_allclose(fc.metrics.pdist(table, "gower"), [0.5, 0.75, 0.75])


def make_ordered_table(*dictionaries):
    chunks = [pa.DictionaryArray.from_arrays(range(len(d)), d, ordered=True) for d in dictionaries]
    return pa.table({"grade": pa.chunked_array(chunks)})


def test_gower_merges_ordered_dictionaries():
    table = make_ordered_table(["low", "high"], ["mid", "high"], ["low", "mid"])
    assert_allclose(fc.metrics.pdist(table, "gower")[:5], [1, 0.5, 1, 0, 0.5])


@pytest.mark.parametrize("second", [["high", "low"], ["low", "mid"]])
def test_gower_rejects_undetermined_order(second):
    table = make_ordered_table(["low", "high"], second)
    with pytest.raises(ValueError, match=r"'grade' .* do not determine one order"):
        fc.metrics.pdist(table, "gower")
    assert fc.metrics.pdist(table, scale="range")[0] == pytest.approx(1)


TENSORS = np.arange(24.0).reshape(4, 2, 3)
TENSOR_COLUMN = pa.FixedShapeTensorArray.from_numpy_ndarray(TENSORS)


@pytest.mark.parametrize(
    "column",
    [
        pa.array(TENSORS.tolist()),
        pa.array(TENSORS[:, None].tolist()),
        pa.array(TENSORS.tolist()).to_pandas(),
        pl.Series(TENSORS).to_arrow(),
        pl.Series(TENSORS.tolist()),
        pl.Series(TENSORS).cast(pl.Array(pl.Int128, (2, 3))),
        pl.from_arrow(pa.table({"tensor": TENSOR_COLUMN})),
    ],
)
def test_nested_vector_cells_are_flattened(column):
    assert_array_equal(as_numbers(column, "X"), TENSORS.reshape(4, 6))
    assert_array_equal(as_numbers(column[1:], "X"), TENSORS.reshape(4, 6)[1:])


@pytest.mark.parametrize("make_column", [pa.array, pl.Series])
@pytest.mark.parametrize("cell", [None, [[1, 2], None], [[1, 2], [3]], [[1, 2]]])
def test_incomplete_nested_cell_raises(make_column, cell):
    with pytest.raises(ValueError, match="at row 1"):
        as_numbers(make_column([[[1, 2], [3, 4]], cell, [[5, 6], [7, 8]]]), "X")


@pytest.mark.parametrize("options", [{}, {"scale": "zscore"}, {"metric": "gower"}])
def test_error_names_every_unusable_column(options):
    table = pd.DataFrame({f"phase{index}": np.arange(600) * 1j for index in range(15)})
    table = table.assign(id=[f"N{index}" for index in range(600)], usable=1.0)
    if "scale" in options:
        table = table.assign(empty=np.nan)
    with pytest.raises(ValueError, match="'phase0' of X holds complex numbers, not") as caught:
        fc.kmedoids(table, 2, **options)
    assert {name for name in table if repr(name) not in str(caught.value)} == {"usable"}
