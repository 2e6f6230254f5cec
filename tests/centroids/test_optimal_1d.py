"""The global optimum on one feature."""

import _thread
import pickle
import threading
import time

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastclust as fc
from fastclust._core import interrupts
from fastclust.centroids import optimal_1d

from ..oracles.optimal import compute_min_costs, compute_min_costs_float64, compute_partition_cost

FUNCTIONS = pytest.mark.parametrize(("function", "degree"), [(fc.kmeans, 2), (fc.kmedians, 1)])
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "even": lambda _, n: np.arange(n, dtype=float),
    "duplicates": lambda rng, n: rng.integers(n // 2, size=n) / 10,
    "sentinels": lambda rng, n: np.r_[rng.normal(size=n - 4), -1e15, 1e15, 1e30, 1e30],
    "groups": lambda rng, n: rng.normal(size=n) + 1e9 * rng.integers(3, size=n),
    "offset": lambda rng, n: 1e12 + rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(10 * rng.normal(size=n)),
}
WEIGHTS = {
    "none": lambda *_: None,
    "counts": lambda rng, n: rng.integers(4, size=n).astype(float),
    "wide": lambda rng, n: 10 ** rng.uniform(-6, 6, n),
}


@pytest.fixture
def x():
    return np.random.default_rng(0).lognormal(size=300)


@FUNCTIONS
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighting", WEIGHTS)
def test_optimal_matches_exact_oracle_for_every_k(function, degree, shape, weighting):
    rng = np.random.default_rng(1)
    x, weights = rng.permutation(SHAPES[shape](rng, 26)), WEIGHTS[weighting](rng, 26)
    n_distinct = len(set(x if weights is None else x[weights > 0]))
    for k, expected in enumerate(compute_min_costs(x, weights, degree)[:n_distinct], 1):
        result = function(x, k, algorithm="optimal", sample_weight=weights)
        assert compute_partition_cost(x, weights, result.labels, degree) <= expected * (1 + 1e-11)
        assert_array_equal(result.labels, result.predict(x))


@FUNCTIONS
@pytest.mark.parametrize("shape", ["normal", "even", "duplicates", "sentinels", "skewed"])
def test_optimal_matches_float_oracle_on_larger_input(function, degree, shape):
    x = SHAPES[shape](np.random.default_rng(2), 200)
    for k, expected in enumerate(compute_min_costs_float64(x, degree)[: len(set(x))], 1):
        result = function(x, k, algorithm="optimal")
        assert result.inertia == pytest.approx(expected, rel=1e-9, abs=1e-20)
        assert_array_equal(np.searchsorted(result.breaks, x), result.labels)


def test_optimal_balances_uniform_values_among_many_clusters():
    result = fc.kmeans(np.arange(100_000), 40_000, algorithm="optimal")
    assert np.bincount(result.sizes).tolist() == [0, 0, 20_000, 20_000]


@FUNCTIONS
def test_optimal_centers_match_cluster_members(function, degree, x):
    result, center = function(x, 7, algorithm="optimal"), {1: np.median, 2: np.mean}[degree]
    assert_allclose(result.centers[:, 0], [center(x[result.labels == c]) for c in range(7)])


@pytest.mark.parametrize(
    "convert", [list, pd.Series, pl.Series, pa.array, pd.DataFrame, lambda x: x[:, None]]
)
def test_optimal_is_independent_of_container(convert, x):
    expected, result = (fc.kmeans(v, 5, algorithm="optimal") for v in (x, convert(x)))
    assert_array_equal(result.centers, expected.centers)
    assert_array_equal(result.predict(convert(x)), expected.labels)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64"])
def test_optimal_is_independent_of_dtype(dtype, x):
    x = (10 * x).astype(dtype)
    expected, result = (fc.kmeans(v, 5, algorithm="optimal") for v in (x.astype(float), x))
    assert_array_equal(result.labels, expected.labels)
    assert_array_equal(result.predict(x), expected.labels)


@pytest.mark.parametrize(("factor", "scale"), [(1e-250, None), (1e250, None), (1, "zscore")])
def test_breaks_are_in_original_units(factor, scale, x):
    result = fc.kmeans(x * factor, 5, algorithm="optimal", scale=scale)
    assert_allclose(result.breaks / factor, fc.kmeans(x, 5, algorithm="optimal").breaks)
    assert_array_equal(result.predict(x * factor), result.labels)


def test_breaks_are_serialized_and_require_one_feature(x, tmp_path):
    result = fc.kmeans(x, 5, algorithm="optimal", history=True)
    assert result.history.tolist() == [result.inertia]
    fc.save(result, tmp_path / "model.npz")
    for copy in (fc.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(result))):
        assert_array_equal(copy.breaks, result.breaks)
    assert fc.kmeans(x.reshape(-1, 2), 2, rng=0).breaks is None


def test_optimal_warns_of_too_few_distinct_values():
    with pytest.warns(fc.ConvergenceWarning, match="too few distinct"):
        result = fc.kmeans([3, 1, 3, 1], 3, algorithm="optimal")
    assert (result.labels.tolist(), result.inertia) == ([1, 0, 1, 0], 0)


@pytest.mark.parametrize("refine", [True, "thorough"])
def test_refine_gives_the_optimum(refine, x, tmp_path):
    expected = fc.kmeans(x, 20, algorithm="optimal").centers
    for checkpoint in (None, tmp_path / "run.npz"):
        result = fc.kmeans(x[:, None], 20, refine=refine, rng=0, checkpoint=checkpoint)
        assert_array_equal(result.centers, expected)


def test_choose_k_compares_optima(x):
    choice = fc.choose_k(x[:100, None], range(2, 12), rng=0)
    assert_allclose(choice.table["within_scatter"], compute_min_costs_float64(x[:100], 2)[1:11])


def test_choose_k_uses_optimal_medians(x):
    choice = fc.choose_k(x[:, None], range(6, 9), metric="cityblock", rng=0)
    assert_array_equal(choice.labels, fc.kmedians(x, choice.k, algorithm="optimal").labels)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(3), {}, "needs one feature, but X has 3"),
        ([1, 2, 3], {"metric": "cosine"}, "metric='euclidean'"),
        (csr_array(np.ones((3, 1))), {}, "dense"),
        ([1, 2, 3], {"checkpoint": "unused"}, "checkpoint"),
        ([1, np.nan, 3], {}, "NaN"),
        ([1, np.nan, np.nan], {"allow_missing": True}, "only 1 values of X are not missing"),
        ([np.nan, 1, np.inf], {"allow_missing": True}, "infinity .*row 2"),
        ([1, 2, 3], {"sample_weight": [0, 0, 0]}, "sample_weight"),
    ],
)
def test_optimal_rejects_invalid_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        fc.kmeans(X, 2, algorithm="optimal", **options)


@FUNCTIONS
@pytest.mark.parametrize(
    "options", [{}, {"scale": "zscore"}, {"sample_weight": np.arange(300) % 4}]
)
def test_optimal_labels_missing_values_minus_one(function, degree, options, x):
    is_present = np.arange(300) % 7 > 0
    values = np.where(is_present, x, np.nan)
    result = function(values, 4, algorithm="optimal", allow_missing=True, **options)
    subset = {name: v if name == "scale" else v[is_present] for name, v in options.items()}
    expected = function(x[is_present], 4, algorithm="optimal", **subset)
    assert_array_equal(result.labels[is_present], expected.labels, strict=True)
    assert_array_equal(result.labels[~is_present], -1)
    assert_array_equal(result.sizes, expected.sizes)
    assert_allclose(result.inertia, expected.inertia)
    assert_array_equal(result.predict(values), result.labels, strict=True)
    assert_array_equal(result.nearest(values)[0][:, 0], result.labels)
    assert_array_equal(np.isnan(result.transform(values)).all(axis=1), ~is_present)
    indices = np.append(np.flatnonzero(is_present), 300)
    assert_array_equal(
        result.representatives(values, 99), indices[expected.representatives(x[is_present], 99)]
    )
    assert result.predict([np.nan]).tolist() == [-1]
    assert "257 rows in 4 clusters, 43 missing" in repr(result)


@pytest.mark.parametrize(
    "convert",
    [list, pd.Series, pl.Series, pa.array, lambda x: da.from_array(np.array(x, float), 2)],
)
def test_optimal_reads_missing_values_from_any_container(convert):
    values, options = convert([1, 2, None, 30, 31]), {"algorithm": "optimal", "allow_missing": True}
    for result in (fc.kmeans(values, 2, **options), *fc.kmeans_many([values], 2, **options)):
        assert result.labels.tolist() == [0, 0, -1, 1, 1]
        assert_array_equal(result.predict(values), result.labels)


@pytest.mark.parametrize("k", [2, 3, 50])
def test_optimal_search_is_canceled_by_an_interrupt(k, x, monkeypatch):
    search, finished, results = optimal_1d.find_optimal_centers, threading.Event(), []

    def interrupt_and_search(values, weights, centers, intervals, paths):
        if len(centers) == k:
            _thread.interrupt_main()
            deadline = time.monotonic() + 30
            while not intervals.is_canceled[0] and time.monotonic() < deadline:
                time.sleep(0.001)
            centers[:] = np.nan
            search(values, weights, centers, intervals, paths)
            results.append(centers)
            finished.set()

    monkeypatch.setattr(interrupts, "_MIN_BACKGROUND_SIZE", 1)
    assert fc.kmeans(x, k, algorithm="optimal").sizes.sum() == len(x)
    monkeypatch.setattr(optimal_1d, "find_optimal_centers", interrupt_and_search)
    with pytest.raises(KeyboardInterrupt):
        fc.kmeans(x, k, algorithm="optimal")
    assert finished.wait(60)
    assert np.isnan(results[0]).all()
