"""Predictions on a table that went through a CSV or Parquet file after the fit, or before it."""

import io
from datetime import date, time
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv, parquet

import fastclust as fc
from tests.data.test_column_types import CASES, make_frame

CSV_READERS = {
    "pandas": pd.read_csv,
    "pandas text": lambda file: pd.read_csv(file, dtype={"value": str}),
    "polars": lambda file: pl.read_csv(file, try_parse_dates=True),
    "arrow": lambda file: csv.read_csv(
        file, convert_options=csv.ConvertOptions(strings_can_be_null=True)
    ),
}
LEVELS = {
    "leading zeros": ["01", "02", "10"],
    "trailing zeros": ["1.10", "1.20", "2.0"],
    "signs and exponents": ["+1", "1e3", "-.5"],
    "boolean text": ["TRUE", "FALSE"],
    "date text": ["2020-01-01", "2020-02-01"],
    "datetime text": ["2020-01-01T10:00:00", "2020-01-01T11:00:00"],
    "time text": ["10:00:00", "11:30:00"],
    "integers": [1, 2, 4_006_381_333_931, 4_006_381_333_932],
    "floats": [0.1 + 0.2, 1 / 3, 1e-7],
    "float32": np.float32([0.1, 0.7]),
    "decimals": [Decimal("1.10"), Decimal("2.00")],
    "booleans": [False, True],
    "dates": [date(2020, 1, 1), date(2020, 2, 1)],
    "times": [time(10), time(11, 30)],
    "timestamps": pd.date_range("2020", periods=2),
    "zoned timestamps": pd.date_range("2020", periods=2, tz="Europe/Oslo"),
    "durations": pd.to_timedelta([1, 2], "D"),
    "periods": pd.period_range("2020", periods=2, freq="M"),
    "intervals": pd.interval_range(0, 2),
}


def fit_model(table):
    return fc.kmeans(table, 2, init=[0, 2], scale="zscore", allow_missing=True)


@pytest.mark.parametrize("read_csv", CSV_READERS.values(), ids=CSV_READERS)
@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
@pytest.mark.parametrize("last_code", [0, -1])
def test_levels_match_after_csv(levels, read_csv, last_code):
    table = make_frame(
        pd.Series(pd.Categorical.from_codes([*range(len(levels)), last_code], levels))
    )
    reloaded = read_csv(io.BytesIO(table.to_csv(index=False).encode()))
    model = fit_model(table)
    assert_array_equal(model.transform(reloaded), model.transform(table))
    if isinstance(reloaded, pd.DataFrame):  # the opposite type change
        model = fit_model(reloaded := reloaded.astype({"value": "category"}))
        assert_array_equal(model.transform(table), model.transform(reloaded))


def get_writers(table):
    if isinstance(table, pd.DataFrame):
        return partial(table.to_csv, index=False), table.to_parquet
    if isinstance(table, pl.DataFrame):
        return table.write_csv, table.write_parquet
    return partial(csv.write_csv, table), partial(parquet.write_table, table)


@pytest.mark.parametrize(("make_column", "cells", "floats"), CASES)
def test_column_types_match_after_csv_and_parquet(make_column, cells, floats):
    table = make_frame(make_column(cells))
    model = fit_model(table)
    # Arrow cannot read Polars' 128-bit integers, nor pandas its own Arrow dictionary dtype.
    read_parquet = pl.read_parquet if isinstance(table, pl.DataFrame) else parquet.read_table
    readers = CSV_READERS.values(), [read_parquet, pl.read_parquet]
    writers, fallbacks = get_writers(table), get_writers(make_frame(pa.array(cells)))
    for write, fallback, own_readers in zip(writers, fallbacks, readers, strict=True):
        try:
            write(file := io.BytesIO())
        except TypeError, NotImplementedError, pa.ArrowException, pl.exceptions.PolarsError:
            fallback(file := io.BytesIO())  # the library cannot write this type
        for read in own_readers:
            distances = model.transform(read(io.BytesIO(file.getvalue())))
            assert_allclose(distances, model.transform(table), atol=1e-6)


def make_table(values):
    return make_frame(pd.Series(values))


@pytest.mark.parametrize(
    ("fitted", "later", "message"),
    [
        (["01", "1", "2"], [1, 2], "'01', '1'"),
        (["1.1", "1.10", "2"], [1.1], r"'1\.1', '1\.10'"),
        (["True", "true", "false"], [True], "'True', 'true'"),
        (["9007199254740992", "9007199254740993", "1"], [2.0**53], "'9007199254740992', '9007"),
        (pd.Categorical([1, 1, 2]), ["01", "1"], "'01' and '1'"),
        (["01/02/2020", "01/02/2020", "02/02/2020"], [date(2020, 2, 1)], "only ISO 8601"),
        (["2020-02-01", "2020-02-01", "2020-02-02"], ["01/02/2020"], "only ISO 8601"),
        (["2020-02-01", "2020-02-01", "2020-02-02"], [43862], "only ISO 8601"),
    ],
)
def test_ambiguous_levels_raise(fitted, later, message):
    with pytest.raises(ValueError, match=f"Column 'value' .*{message}"):
        fit_model(make_table(fitted)).predict(make_table(later))


@pytest.mark.parametrize(
    ("fitted", "later", "expected"),
    [
        (["01", "1", "2"], ["1", "001", "01"], [1, None, 0]),
        (["01", "1", "2"], [2, 3], [2, None]),
        (["1", "9007199254740992", "9007199254740993"], [2**53 + 1], [2]),
        (["2020-01-01", "2020-01-01", "2020-01-02"], ["unknown", "2021-01-01"], [None, None]),
        (["a b", "a b", "c"], ["a\xa0b"], [0]),
        (["a", "b", "\xe5"], [" a", "b ", "a\u030a", "A"], [0, 1, 2, None]),
    ],
)
def test_unambiguous_levels_match(fitted, later, expected):
    indicators = fit_model(make_table(fitted)).scaling.transform(make_table(later))[:, 1:]
    assert [row.argmax() if row.any() else None for row in indicators] == expected


def test_numeric_column_reads_numerals():
    model = fit_model(make_table([1, 2, 30]))
    expected = model.transform(make_table([1, None, 30]))
    assert_array_equal(model.transform(make_table(["01", None, "30.0"])), expected)
    with pytest.raises(ValueError, match="'1,5', but was numeric in the fit"):
        model.predict(make_table(["1,5"]))
