"""Dates, large categories, skewed columns, column weights and column order."""

import io
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform
from scipy.stats import rankdata, zscore

import fastclust as fc

DAYS = np.array([-400, 0, 3, np.nan, 900, 905])
DATES, DURATIONS = pd.to_datetime(DAYS, unit="D").as_unit("s"), pd.to_timedelta(DAYS, unit="D")
ZONED = DATES.tz_localize("UTC").tz_convert("America/New_York")
PYTHON_DATES = [None if d != d else date(1970, 1, 1) + timedelta(d) for d in DAYS]
TIME_TABLES = {
    "numpy days": DATES.to_numpy().astype("M8[D]")[:, None],
    "numpy hours": DURATIONS.to_numpy().astype("m8[h]")[:, None],
    "pandas": pd.DataFrame({"t": DATES.as_unit("ns")}),
    "pandas zone": pd.DataFrame({"t": ZONED}),
    "pandas objects": pd.DataFrame({"t": ZONED}).astype(object),
    "pandas periods": pd.DataFrame({"t": DATES.to_period("D")}),
    "pandas durations": pd.DataFrame({"t": DURATIONS}),
    "pandas arrow": pa.table({"t": PYTHON_DATES}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars date": pl.DataFrame({"t": PYTHON_DATES}),
    "polars zone": pl.from_pandas(pd.DataFrame({"t": ZONED})),
    "polars durations": pl.from_pandas(pd.DataFrame({"t": DURATIONS})),
    "arrow date": pa.table({"t": PYTHON_DATES}),
    "arrow zone": pa.table({"t": ZONED}),
    "arrow durations": pa.table({"t": DURATIONS}),
    "python dates": [[item] for item in PYTHON_DATES],
    "python durations": [[None if d != d else timedelta(d)] for d in DAYS],
}
TRIPS = pd.DataFrame(
    {"plan": list("aabb"), "start": ZONED[[1, 2, 4, 5]], "length": DURATIONS[[1, 2, 4, 5]]}
)


def make_table(row_count=60):
    rng = np.random.default_rng(0)
    columns = {"a": rng.lognormal(0, 2, row_count), "b": rng.integers(5, size=row_count)}
    return pd.DataFrame(columns | {"c": rng.choice(list("xyz"), row_count)})


@pytest.mark.parametrize("name", TIME_TABLES)
def test_times_are_numbers(name):
    encoder, table = fc.TableEncoder(allow_missing=True), TIME_TABLES[name]
    assert_allclose(encoder.fit_transform(table)[:, 0], zscore(DAYS, nan_policy="omit"))
    assert_array_equal(encoder.transform(table), encoder.fit_transform(table))
    assert_allclose(encoder.scaling_.means, np.nanmean(DAYS) * 86_400)


def test_gower_measures_dates_as_numbers():
    dated, numeric = (pd.DataFrame({"t": t, "c": list("aabbcc")}) for t in (ZONED, DAYS))
    assert_allclose(fc.metrics.pdist(dated, "gower"), fc.metrics.pdist(numeric, "gower"))


def test_results_show_dates_and_durations():
    result = fc.kmeans(TRIPS, 2, init=[0, 2], scale="zscore")
    expected = TRIPS.groupby("plan")[["start", "length"]].mean()
    assert result.to_frame()[["start", "length"]].values.tolist() == expected.values.tolist()
    assert str(result.to_frame()["start"].dt.tz) == "America/New_York"
    refit = fc.kmeans(TRIPS, 2, init=result.to_frame()[::-1], scale="zscore")
    assert_array_equal(refit.labels, 1 - result.labels)
    assert "1972-06-21" in result._repr_html_()

    profile = fc.metrics.profile(TRIPS, result)
    assert profile.to_frame().iloc[2, 2:4].tolist() == expected["start"].tolist()
    assert "late start (1972-06-21 vs 1971-03-28)" in profile.descriptions[1]
    assert "902.5 days" in repr(profile)
    assert "1972-06-21" in [text.get_text() for text in fc.plot.profile(profile).texts]


@pytest.mark.parametrize("options", [{"metric": "gower"}, {"scale": "range"}])
def test_medoids_keep_dates_after_saving(options, tmp_path):
    fc.save(fc.kmedoids(TRIPS, 2, rng=0, **options), tmp_path / "model.npz")
    result = fc.load(tmp_path / "model.npz")
    assert result.to_frame().values.tolist() == TRIPS.iloc[result.medoids].values.tolist()
    assert_array_equal(result.predict(pl.from_pandas(TRIPS.iloc[:, ::-1])), result.labels)


def test_fitted_dates_accept_iso_text_and_reject_other_types():
    table = TRIPS.drop(columns="length")
    encoder = fc.TableEncoder().fit(table)
    text = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    assert_array_equal(encoder.transform(text), encoder.transform(table))
    for column, message in [
        (DATES[0], "without a time zone, but the fit had dates with"),
        (DURATIONS[0], "holds durations"),
        (5, "value 5 in place of a date"),
        ("01/02/2020", "in place of a date"),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.transform(table.assign(start=column))


def test_rare_levels_are_pooled():
    levels = ["b"] * 200 + ["a"] * 200 + [f"rare{i // 2}" for i in range(600)]
    encoder = fc.TableEncoder(allow_missing=True).fit(pd.DataFrame({"c": levels}))
    assert encoder.get_feature_names_out().tolist() == ["c=a", "c=b", "c=(other)"]
    deviation = np.sqrt(pd.get_dummies(levels).var(ddof=0).sum())
    actual = encoder.transform(pd.DataFrame({"c": ["a", "b", "rare7", "unseen", None]}))
    assert_allclose(actual * deviation, [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1], [np.nan] * 3])


def test_pooled_category_counts_as_one_column_with_missing_values():
    table = make_table(600).assign(c=[f"level{i // 2}" for i in range(600)])
    table.loc[0, "a"], options = np.nan, {"scale": "zscore", "allow_missing": True}
    expected = fc.metrics.pdist(table.assign(c="constant"), **options)
    assert_allclose(fc.metrics.pdist(table, **options), expected)


@pytest.mark.parametrize(("row_count", "tolerance"), [(60, 1e-12), (9000, 4e-3)])
def test_quantile_scale_gives_zscores_of_ranks(row_count, tolerance):
    X = make_table(row_count)[["a", "b"]].to_numpy()
    scaling = fc.scaling(X, "quantile")
    assert_allclose(scaling.transform(X), zscore(rankdata(X, axis=0)), atol=tolerance)
    assert_allclose(scaling.inverse_transform(scaling.transform(X)), X, rtol=1e-6, atol=1e-9)
    with pytest.raises(ValueError, match="infinity"):
        scaling.transform([[np.inf, 0]])


def test_quantile_scale_counts_weights_as_repeats():
    table, counts = make_table(), np.arange(60) % 3
    weighted = fc.TableEncoder("quantile").fit(table, sample_weight=counts)
    repeated = fc.TableEncoder("quantile").fit(table.loc[table.index.repeat(counts)])
    assert_allclose(weighted.transform(table), repeated.transform(table), atol=1e-12)


def test_mixture_under_quantile_scale_keeps_scaled_covariances():
    X = make_table()[["a", "b"]].to_numpy()
    result, scaling = fc.gaussian_mixture(X, 2, scale="quantile", rng=0), fc.scaling(X, "quantile")
    expected = fc.gaussian_mixture(scaling.transform(X), 2, rng=0)
    assert_allclose(result.covariances, expected.covariances)
    assert_allclose(result.means, scaling.inverse_transform(expected.means))


@pytest.mark.parametrize(
    "options", [{"scale": "quantile"}, {"scale": "range", "metric": "cityblock"}]
)
def test_feature_weights_count_as_copies_of_columns(options):
    table = make_table()
    actual = fc.metrics.pdist(table, feature_weights={"a": 0, "b": 3, "c": 2}, **options)
    copies = table[list("bbbcc")].set_axis(range(5), axis=1)
    assert_allclose(actual, fc.metrics.pdist(copies, **options), atol=1e-12)


def test_gower_weights_count_as_copies_of_columns(tmp_path):
    table = make_table().assign(d=np.arange(60) % 2 == 0)
    table.loc[::7, "b"], weights = np.nan, {"a": 0, "b": 3, "c": 2, "d": 2}
    copies = table[list("bbbccdd")].set_axis(range(7), axis=1)
    actual = fc.metrics.pdist(table, "gower", feature_weights=weights)
    assert_allclose(actual, fc.metrics.pdist(copies, "gower"), atol=1e-12)

    fc.save(fc.kmedoids(table, 3, "gower", feature_weights=weights, rng=0), tmp_path / "model.npz")
    result = fc.load(tmp_path / "model.npz")
    assert_allclose(result.transform(table), squareform(actual)[:, result.medoids], atol=1e-12)
    expected = fc.metrics.silhouette_score(copies, result.labels, metric="gower")
    assert fc.metrics.silhouette_score(table, result) == pytest.approx(expected)


@pytest.mark.parametrize("scale", ["zscore", "quantile"])
def test_scores_inherit_weights_and_detect_encoded_rows(scale):
    table, weights = make_table()[["a", "b"]], {"a": 0.01, "b": 30}
    result = fc.kmeans(table, 3, scale=scale, feature_weights=weights, rng=0)
    encoded = fc.standardize(table, scale, feature_weights=weights)
    expected = fc.metrics.silhouette_score(encoded, result.labels)
    for X in (table, encoded):
        assert fc.metrics.silhouette_score(X, result) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, (3,)) for name in ("kmeans", "kmedians", "minibatch_kmeans", "bisecting_kmeans")),
        *((name, (3,)) for name in ("kmedoids", "agglomerate", "hdbscan", "leiden")),
        ("dbscan", (0.5,)),
    ],
)
def test_entry_points_apply_feature_weights(name, arguments):
    seed = {} if name in ("agglomerate", "dbscan", "hdbscan") else {"rng": 0}
    table, fit = make_table(), partial(getattr(fc, name), scale="quantile", **seed)
    labels = fit(table, *arguments, feature_weights={"b": 0}).labels
    assert_array_equal(labels, fit(table.assign(b=1), *arguments).labels)
    assert (labels != fit(table, *arguments).labels).any()


@pytest.mark.parametrize(
    ("scale", "weights", "message"),
    [
        ("zscore", {"z": 1}, "key 'z', which is not a column"),
        ("zscore", {"a": -1}, "-1 for 'a'"),
        ("zscore", {"a": np.nan}, "nan for 'a'"),
        ("zscore", [1, 2], "is a list"),
        ("zscore", {"a": 0, "b": 0}, "0 for every column"),
        (None, {"a": 2}, "needs scale"),
    ],
)
def test_invalid_feature_weights_raise(scale, weights, message):
    with pytest.raises(ValueError, match=message):
        fc.kmeans(make_table()[["a", "b"]], 2, scale=scale, feature_weights=weights)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(("columns", "scale"), [("ab", None), ("ab", "range"), ("abc", "range")])
def test_predict_matches_columns_by_name(convert, columns, scale):
    table = make_table()[list(columns)]
    result = fc.kmeans(table, 3, scale=scale, rng=0)
    assert_array_equal(result.predict(convert(table.iloc[:, ::-1])), result.labels)
