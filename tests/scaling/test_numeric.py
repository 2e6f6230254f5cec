import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from tests.support import make_gaussian_data

METHODS = "zscore", "range", "robust"


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_standardize_matches_numpy(scale):
    X = np.c_[make_gaussian_data(30, 2) + np.array([0, 1e3]), np.full(30, 0.1)]
    centered = X[:, :2] - X[:, :2].mean(axis=0)
    for method, divisor in [("zscore", centered.std(axis=0)), ("range", np.ptp(centered, axis=0))]:
        scaled = fc.standardize(X * scale, method)
        assert_allclose(scaled[:, :2], centered / divisor, atol=1e-10)
        assert not scaled[:, 2].any()
        assert_allclose(fc.scaling(X * scale, method).inverse_transform(scaled), X * scale)


@pytest.mark.parametrize("shape", [(5003, 1), (70_000, 3), (2048, 16), (1300, 45)])
def test_standardize_merges_blocks_of_any_shape(shape):
    X = make_gaussian_data(*shape).cumsum(axis=0)
    assert_array_equal(fc.standardize(np.asfortranarray(X)), fc.standardize(X))
    assert_allclose(fc.standardize(X), (X - X.mean(axis=0)) / X.std(axis=0), atol=1e-11)
    assert_allclose(
        fc.standardize(X, "range"), (X - X.mean(axis=0)) / np.ptp(X, axis=0), atol=1e-11
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("invalid", [np.nan, np.inf])
def test_scaling_error_locates_non_finite_value(invalid, order):
    X = np.array(make_gaussian_data(1100, 11), order=order)
    fitted, X[1099, 10] = fc.scaling(X), invalid
    for call in (fc.scaling, fitted.transform, fitted.inverse_transform):
        with pytest.raises(ValueError, match="row 1099, column 10"):
            call(X)


def test_standardize_rejects_overflowing_range():
    with pytest.raises(ValueError, match="spans more than float64"):
        fc.standardize([[1e308], [-1e308]])


def make_constant_column_rows(dtype=np.float64, magnitude=1.0):
    """Three groups in column 0, and in column 1 sums that equal `magnitude` up to rounding."""
    rng = np.random.default_rng(0)
    totals = rng.dirichlet(np.ones(7), 90).astype(dtype).sum(axis=1) * dtype(magnitude)
    assert np.ptp(totals) > 0
    return np.column_stack([rng.normal(5 * (np.arange(90) % 3), 0.5), totals]).astype(dtype)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("magnitude", [1e-9, 1, -1e5, 1e20])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaling_treats_rounding_error_as_constant(dtype, magnitude, method):
    X = make_constant_column_rows(dtype, magnitude)
    fitted = fc.scaling(X, method)
    assert fitted.is_constant.tolist() == [False, True]
    assert not fitted.transform(2 * X)[:, 1].any()
    assert_allclose(fitted.inverse_transform(fitted.transform(X)), X, 1e-5)
    table = pd.DataFrame({"x": X[:, 0].astype(float), "total": X[:, 1]})
    assert fc.kmeans(table, 3, scale=method, rng=0).scaling.is_constant.tolist() == [False, True]
    expected = fc.metrics.pdist(table.assign(total=1), "gower")
    assert_array_equal(fc.metrics.pdist(table, "gower"), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("offset", "step", "dtype"),
    [(1.7e9, 1e-3, float), (1.7e18, 1e6, float), (1.7e15, 1, float), (1e7, 1, np.float32)],
)
def test_standardize_keeps_variation_on_large_offset(offset, step, dtype, method):
    X = (offset + step * np.arange(4.0)[:, None]).astype(dtype)
    assert np.ptp(fc.standardize(X, method)) > 0.99
    assert fc.metrics.pdist(X, "gower").max() == 1


def test_robust_scaling_ignores_quartiles_that_differ_by_rounding():
    X = make_constant_column_rows()
    X[0, 1] = 5
    assert fc.scaling(X, "robust").scales[1] == pytest.approx(1.349 * X[:, 1].std(), 1e-3)


@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame, zarr.array, da.from_array])
def test_constant_detection_skips_zero_weights(store):
    X, weights = make_constant_column_rows(), np.arange(90) % 5
    X[weights == 0, 1] = 1e12
    result = fc.kmeans(store(X), 3, init=X[1:4], scale="zscore", sample_weight=weights)
    assert_array_equal(np.asarray(result.labels), (np.arange(90) - 1) % 3)
    assert_allclose(result.centers[:, 1], 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fit", [fc.kmeans, fc.kmedians, fc.kmedoids, fc.agglomerate])
def test_predict_ignores_constant_columns(fit, method, tmp_path):
    table = pd.DataFrame({"x": [0, 1, 2, 8, 9], "time": 1.7e12, "site": "a", "flag": False})
    result, queries = fit(table, 2, scale=method), table.assign(time=1.8e12, site="b", flag=True)
    fc.save(result, tmp_path / "model")
    for model in result, fc.load(tmp_path / "model"):
        assert_array_equal(model.predict(queries), result.labels)
        if hasattr(model, "transform"):
            assert_array_equal(model.transform(queries), model.transform(table))
    if fit is fc.kmeans:
        assert_array_equal(result.centers[:, 1:], [[1.7e12, 1, 0]] * 2)


def test_gower_predict_ignores_constant_column():
    table = pd.DataFrame({"x": [0, 1, 2, 8, 9], "time": 1.7e12})
    result = fc.kmedoids(table, 2, "gower", rng=0)
    assert_array_equal(result.transform(table.assign(time=1.8e12)), result.transform(table))
