"""`scale`, on raw tables."""

import copy
import dataclasses
import io
import pickle
from decimal import Decimal
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

import fastclust as fc
from fastclust._core import serializable
from fastclust._core.threads import ThreadExecutor
from fastclust._input import InputSpec, validate_input
from tests.oracles.tables import NORMAL_IQR, compute_scaled_features

METHODS = "zscore", "range", "robust"
FITS = fc.kmeans, fc.kmedians, fc.minibatch_kmeans, fc.bisecting_kmeans


def make_columns(seed=0, n=120, missing_fraction=0.0):
    rng = np.random.default_rng(seed)
    columns = {
        "price": rng.lognormal(8, 1, n).round(2),
        "city": rng.choice(["Oslo", "Bern", "Åre", "Lima"], n, p=[0.5, 0.3, 0.1, 0.1]),
        "visits": rng.poisson(3, n),
        "member": rng.random(n) < 0.3,
        "claims": (rng.random(n) < 0.1) * rng.integers(1, 9, n),
        "plan": rng.choice(["paid", "free"], n),
    }
    return {
        name: [None if rng.random() < missing_fraction else value for value in column.tolist()]
        for name, column in columns.items()
    }


def to_csv_buffer(table):
    return io.BytesIO(pd.DataFrame(table).to_csv(index=False).encode())


def make_typed_arrow(table):
    """Each chunk has a dictionary of its member_distances."""
    prices = [None if price is None else Decimal(str(price)) for price in table["price"]]
    cities = [pa.array(part).dictionary_encode() for part in (table["city"][:7], table["city"][7:])]
    typed = {
        "price": pa.array(prices, pa.decimal128(12, 2)),
        "city": pa.chunked_array(cities),
        "plan": pa.array(table["plan"], pa.string_view()),
    }
    return pa.table(table | typed)


CITIES = pd.CategoricalDtype(["Oslo", "Rome", "Åre", "Lima", "Bern"])
CONTAINERS = {
    "pandas": pd.DataFrame,
    "objects": lambda t: pd.DataFrame(t, dtype=object),
    "nullable": lambda t: pd.DataFrame(t).convert_dtypes(),
    "categorical": lambda t: pd.DataFrame(t).astype({"city": CITIES, "member": "category"}),
    "pandas on arrow": lambda t: make_typed_arrow(t).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "typed polars": lambda t: pl.from_arrow(make_typed_arrow(t)),
    "arrow": pa.table,
    "typed arrow": make_typed_arrow,
    "record batch": pa.record_batch,
    "pandas csv": lambda t: pd.read_csv(to_csv_buffer(t)),
    "polars csv": lambda t: pl.read_csv(to_csv_buffer(t)),
    "arrow csv": lambda t: csv.read_csv(
        to_csv_buffer(t), convert_options=csv.ConvertOptions(strings_can_be_null=True)
    ),
    "lists": lambda t: [list(row) for row in zip(*t.values(), strict=True)],
}


@pytest.fixture
def table():
    return pd.DataFrame(make_columns())


@pytest.fixture
def numbers():
    return np.random.default_rng(1).normal(size=(600, 3)) * [1, 100, 1e4] + [0, 5, 1e6]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_encoder_distances_match_oracle(container, method):
    fitted, queries = make_columns(missing_fraction=0.1), make_columns(1, 40, missing_fraction=0.1)
    queries["city"][0] = "Rome"
    validated = validate_input(
        container(fitted), InputSpec(scale=method, allow_missing=True), ThreadExecutor()
    )
    rows, encoder = validated.matrix.values, validated.spec.encoder
    actual = np.vstack([rows, encoder.encode(container(queries), ThreadExecutor())])
    expected = np.vstack(
        [compute_scaled_features(fitted, method, part) for part in (fitted, queries)]
    )
    assert_array_equal(np.isnan(actual), np.delete(np.isnan(expected), 6, axis=1))
    assert_allclose(pdist(actual), pdist(expected), atol=1e-12)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_scale_gives_same_fit_for_every_container(container, table):
    expected, result = (
        fc.kmeans(X, 4, scale="zscore", rng=0) for X in (table, container(make_columns()))
    )
    assert_array_equal(result.labels, expected.labels)
    assert_allclose(result.centers, expected.centers)
    assert_array_equal(expected.predict(container(make_columns())), expected.labels)
    assert_array_equal(result.predict(table[::-1][:3]), expected.labels[::-1][:3])


@pytest.mark.parametrize("method", METHODS)
def test_scale_keeps_centers_in_original_units(method, table):
    result = fc.kmeans(table, 4, scale=method, rng=0)
    means = pd.get_dummies(table, prefix_sep="=").groupby(result.labels).mean()
    frame = result.to_frame()
    assert_allclose(frame, means[frame.columns], atol=1e-9)
    rows = compute_scaled_features(make_columns(), method)
    distances = cdist(rows, [rows[result.labels == c].mean(axis=0) for c in range(4)])
    assert_array_equal(result.labels, distances.argmin(axis=1))
    assert_allclose(result.transform(table), distances, atol=1e-9)
    assert_allclose(result.nearest(table, 2)[1], np.sort(distances)[:, :2], atol=1e-9)
    assert result.inertia == pytest.approx((distances.min(axis=1) ** 2).sum())
    member_distances = np.where(result.labels[:, None] == range(4), distances, np.inf)
    assert_allclose(
        member_distances[result.representatives(table)[:, 0], range(4)],
        member_distances.min(axis=0),
    )


def test_scale_weights_columns_equally(table):
    assert fc.kmeans(table, 1, scale="zscore").inertia == pytest.approx(table.size)
    extremes = pd.DataFrame({"a": [0, 50], "b": ["x", "y"], "c": [True, False]})
    for fit, distance in (fc.kmeans, 3**0.5), (fc.kmedians, 3):
        assert fit(extremes, 2, init="first", scale="range").transform(extremes)[
            0, 1
        ] == pytest.approx(distance)


@pytest.mark.parametrize("fit", FITS)
def test_encoder_survives_serialization(fit, table, tmp_path):
    table["band"] = pd.cut(table["visits"], [-1, 2, 4, 99])
    before, result = table.copy(), fit(table, 5, scale="robust", rng=0)
    fc.save(result, tmp_path / "model")
    for model in result, fc.load(tmp_path / "model"), pickle.loads(pickle.dumps(result)):
        assert_array_equal(model.predict(table), result.labels)
        assert_array_equal(model.transform(table), result.transform(table))
        assert model.to_frame().equals(result.to_frame())
        assert repr(model.scaling) == repr(result.scaling)
    assert table.equals(before)


def test_predict_uses_replaced_centers(table):
    result = fc.kmeans(table, 3, scale="zscore", rng=0)
    reversed_result = dataclasses.replace(result, centers=result.centers[::-1])
    assert_array_equal(reversed_result.predict(table), 2 - result.labels)


def test_init_is_in_original_units(table):
    seeds = fc.kmeans_seeds(table, 3, scale="range", rng=0)
    result = fc.kmeans(table, 3, scale="range", rng=0)
    for init in seeds, table.iloc[seeds], lambda X, k, rng: X.iloc[seeds]:
        assert_array_equal(fc.kmeans(table, 3, init, scale="range").labels, result.labels)
    for init in result.centers, result.to_frame():
        refitted = fc.kmeans(table, 3, init, max_iter=1, scale="range")
        assert_array_equal(refitted.labels, result.labels)


@pytest.mark.parametrize("method", METHODS)
def test_sample_weight_matches_repeated_rows(method, table):
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    repeated = fc.kmeans(table.loc[table.index.repeat(weights)], 3, table[:3], scale=method)
    weighted = fc.kmeans(table, 3, table[:3], scale=method, sample_weight=weights)
    assert_allclose(weighted.scaling.scales, repeated.scaling.scales)
    assert_allclose(weighted.centers, repeated.centers, atol=1e-9)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("store", ["dask", "dask frame", "zarr"])
def test_scale_accepts_chunked_input(store, is_weighted, numbers):
    X = (
        zarr.array(numbers, chunks=(100, 3))
        if store == "zarr"
        else da.from_array(numbers, (100, 3))
    )
    X = dd.from_dask_array(X, columns=list("abc")) if store == "dask frame" else X
    weights = np.arange(600) // 150 if is_weighted else None
    options = {"init": numbers[-3:], "scale": "zscore", "sample_weight": weights}
    result, expected = (
        fc.kmeans(X, 3, memory_budget=1e4, **options),
        fc.kmeans(numbers, 3, **options),
    )
    assert_allclose(result.centers, expected.centers)
    assert_array_equal(np.asarray(result.predict(X)), expected.labels)
    assert_array_equal(result.representatives(X), expected.representatives(numbers))
    with pytest.raises(ValueError, match="'robust' needs X in memory"):
        fc.kmeans(X, 3, scale="robust")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scale_matches_standardize(dtype, method, numbers):
    X = numbers.astype(dtype)
    expected = fc.kmeans(fc.standardize(X, method), 6, rng=0)
    for container in X, pd.DataFrame(X):
        result = fc.kmeans(container, 6, scale=method, rng=0)
        assert (result.inertia, result.centers.dtype) == (expected.inertia, dtype)
        assert_array_equal(result.predict(container), expected.labels)


def test_robust_scaling_falls_back_on_the_deviation():
    X = np.array([[1, 0, 7], [2, 0, 7], [3, 0, 7], [4, 0, 7], [900, 10, 7]])
    fitted = fc.scaling(X, "robust")
    assert_array_equal(fitted.to_frame()["median"], [3, 0, 7])
    assert_allclose(fitted.scales, [2, 4 * NORMAL_IQR, 1])


def test_encoder_matches_levels_across_dtypes():
    table = pd.DataFrame({"zone": ["1", "2", "10"] * 2, "floor": pd.Categorical([3, 3, 4] * 2)})
    result = fc.kmeans(table, 3, "first", scale="zscore")
    queries = pd.DataFrame({"zone": [10.0, 2.0, 1.0], "floor": ["4", "3", "3"]})
    assert_array_equal(result.nearest(queries), [[[2], [1], [0]], [[0], [0], [0]]])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"id{i}" for i in [0, *range(599)]], "Column 'odd' of X has 599 .* identifier"),
        ([pd.Timestamp(0), pd.Timedelta(0)] * 300, "Column 'odd' of X mixes dates with durations"),
        ([1.5, "?"] * 300, "Column 'odd' of X mixes text"),
        (["?", *"0123456789", "1.5"] * 50, r"Column 'odd' of X holds numbers as text.*'\?'"),
        ([[1], [2]] * 300, "Column 'odd' of X holds lists"),
        ([1, np.inf] * 300, "Column 'odd' of X has infinity"),
        (["a", None] * 300, "column 'odd'.*allow_missing=True"),
    ],
)
def test_encoder_error_names_invalid_column(column, message, numbers):
    with pytest.raises(ValueError, match=message):
        fc.kmeans(pd.DataFrame(numbers).assign(odd=column), 2, scale="zscore")


def test_scale_rejects_unsupported_input(table, numbers):
    for X, options, message in [
        (table, {"scale": None}, "Column 'city' of X .* scale="),
        (table, {"scale": True}, "scale"),
        (numbers, {"metric": "cosine"}, "metric='euclidean'"),
        (sparse.csr_array(numbers), {}, "scale needs dense rows"),
        (dd.from_pandas(table, 2), {}, "only numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            fc.kmeans(X, 2, **{"scale": "zscore"} | options)


def test_predict_validates_query_columns(table):
    result = fc.kmeans(table, 2, scale="zscore", rng=0)
    for queries, message in [
        (table.rename(columns={"city": "town"}), "same columns"),
        (table.iloc[:, 1:], "has 5 columns"),
        (table.assign(member="yes"), "'member' of X was fitted as booleans"),
        (table.assign(price="dear"), "'price' of X holds text"),
        (table.assign(city=np.nan), "missing values in column 'city'"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.predict(queries)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_result_scaling_encodes_table(container, tmp_path):
    columns = make_columns(missing_fraction=0.1)
    result = fc.kmeans(container(columns), 3, scale="zscore", allow_missing=True, rng=0)
    spec = InputSpec(scale="zscore", allow_missing=True)
    expected = validate_input(container(columns), spec, ThreadExecutor()).matrix.values
    fc.save(result.scaling, tmp_path / "scaling")
    for scaling in result.scaling, fc.load(tmp_path / "scaling"):
        assert_array_equal(scaling.transform(container(columns)), expected)
        assert_array_equal(
            scaling.transform(container(columns), out=np.empty_like(expected)), expected
        )
        assert_allclose(scaling.transform(scaling.inverse_transform(expected)), expected, atol=1e-9)


def test_result_scaling_encodes_table_after_loading_older_state(table, monkeypatch):
    result = fc.kmeans(table, 3, scale="zscore", rng=0)
    expected = result.scaling.transform(table)
    del vars(result.scaling)["_table"], vars(result.scaling)["is_constant"]
    with monkeypatch.context() as patch:
        patch.setattr(serializable, "FORMAT", 1)
        pickled = pickle.dumps(result)
    assert_array_equal(pickle.loads(pickled).scaling.transform(table), expected)


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        *((fit, {"scale": "zscore"}) for fit in (*FITS, fc.kmedoids, fc.agglomerate)),
        (fc.kmedoids, {"metric": "gower"}),
        (fc.kmedoids, {"allow_missing": True}),
        (fc.agglomerate, {"metric": "gower", "method": "average"}),
        (fc.agglomerate, {}),
    ],
)
def test_predict_accepts_series_row(fit, options, table):
    numeric = table[["price", "visits", "member"]]
    for X in (table, numeric) if options.keys() & {"scale", "metric"} else (numeric,):
        model = fit(X, 3, **options)
        assert [model.predict(X.iloc[i]).item() for i in range(5)] == model.predict(X[:5]).tolist()
        assert model.predict(X.iloc[0][::-1]) == model.predict(X.iloc[0])
        with pytest.raises(ValueError, match="must be 2-D"):
            model.predict(X["price"][: X.shape[1]])


@pytest.mark.parametrize(
    "fit",
    [
        *(partial(fit, n_clusters=3) for fit in FITS),
        lambda X: fc.KMeansStream(3).partial_fit(X),
        lambda X: fc.choose_k(X, [2, 3], rng=0),
        *(kind(3).fit for kind in (fc.KMeans, fc.KMedians, fc.BisectingKMeans, fc.KMedoids)),
    ],
)
def test_unscaled_predict_accepts_series_row(fit, table):
    X = table[["price", "visits", "member"]]
    model = fit(X)
    assert [model.predict(X.iloc[i]).item() for i in range(5)] == model.predict(X[:5]).tolist()


@pytest.mark.parametrize("fit", [fc.kmeans, fc.kmedians, fc.kmedoids, fc.agglomerate])
def test_older_state_ignores_constant_column(fit):
    table = pd.DataFrame({"x": [0, 1, 2, 8, 9], "time": 1.7e12})
    result = fit(table, 2, scale="zscore")
    encoder = copy.deepcopy(result._spec.encoder)
    del vars(encoder.scaling)["is_constant"]
    vars(encoder.scaling).pop("_divisors", None)
    state = result.__getstate__() | {"_fastclust_format": 1, "_encoder": encoder}
    if state.pop("_spec", None):
        state["_reference"] = state["_reference"] | {
            "metric": "euclidean",
            "params": {},
            "columns": None,
        }
    loaded = object.__new__(type(result))
    loaded.__setstate__(state)
    assert_array_equal(loaded.predict(table.assign(time=1.8e12)), result.labels)
