"""`allow_missing=True` in the center-based functions, against a naive oracle."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust.centroids.minibatch import _run_minibatch
from fastclust.centroids.objectives import MEANS
from fastclust.centroids.policy import Sampler
from fastclust.centroids.problem import KMeansProblem

from ..oracles import missing as oracle

nan = np.nan
kmeans = partial(fc.kmeans, allow_missing=True)
FITS = {
    "kmeans": partial(fc.kmeans, n_init=2, tol=1e-4),
    "refine": partial(fc.kmeans, refine=True),
    "maximin": partial(fc.kmeans, init="maximin"),
    "kmedians": fc.kmedians,
    "minibatch": partial(fc.minibatch_kmeans, batch_size=200),
    "bisecting": fc.bisecting_kmeans,
}


def make_incomplete_blobs(n, d, missing_fraction=0.25, n_blobs=6):
    """Return overlapping blobs far from zero, so that reading NaN as 0 would be detected."""
    rng = np.random.default_rng(0)
    X = 50 + 2 * rng.normal(size=(n_blobs, d))[rng.integers(n_blobs, size=n)]
    X += rng.normal(size=(n, d))
    is_missing = rng.random((n, d)) < missing_fraction
    is_missing[np.arange(n), rng.integers(d, size=n)] = False
    return np.where(is_missing, nan, X)


def assert_exact(result, X):
    costs = oracle.compute_costs(X, result.centers, 1 if result.metric == "cityblock" else 2)
    assert_array_equal(result.labels, costs.argmin(axis=1))
    assert_array_equal(result.predict(X), result.labels)
    assert result.inertia == pytest.approx(costs.min(axis=1).sum(), rel=1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("d", [3, 21])
@pytest.mark.parametrize(
    ("fit", "algorithm", "degree"),
    [(fc.kmeans, "lloyd", 2), (fc.kmeans, "elkan", 2), (fc.kmedians, "auto", 1)],
)
def test_allow_missing_matches_oracle(fit, algorithm, degree, d, is_weighted):
    X, rows = make_incomplete_blobs(901, d), np.arange(9)
    weights = np.random.default_rng(1).integers(4, size=len(X)) if is_weighted else None
    result = fit(X, 9, rows, algorithm=algorithm, sample_weight=weights, allow_missing=True)
    labels, centers = oracle.run_lloyd(
        X, rows, weights if is_weighted else np.ones(901, int), degree
    )
    assert_array_equal(result.labels, labels)
    assert_allclose(result.centers, centers, rtol=1e-14)


@pytest.mark.parametrize("name", FITS)
def test_allow_missing_is_exact_and_recovers_blobs(name):
    X = make_incomplete_blobs(1500, 12)
    result = FITS[name](X, 8, rng=0, allow_missing=True)
    assert_exact(result, X)
    assert result.inertia < 1.05 * np.count_nonzero(~np.isnan(X))


@pytest.mark.parametrize("name", FITS)
def test_allow_missing_has_no_effect_on_complete_rows(name):
    X = make_incomplete_blobs(500, 4, missing_fraction=0)
    actual, expected = (FITS[name](X, 5, rng=0, allow_missing=flag) for flag in (True, False))
    assert_array_equal(actual.centers, expected.centers)
    assert actual.inertia == expected.inertia
    row = [[nan, 50, 51, nan]]
    assert actual.predict(row) == oracle.compute_costs(np.array(row), actual.centers).argmin()
    with pytest.raises(ValueError, match=r"missing in columns 0, 3.*allow_missing=True"):
        expected.predict(row)


@pytest.mark.parametrize("anomaly", ["none", "ties", "sentinel", "large column", "outlier"])
@pytest.mark.parametrize(("d", "k"), [(5, 30), (70, 64)])
def test_allow_missing_bounds_do_not_change_result(d, k, anomaly):
    X = make_incomplete_blobs(2500, d, n_blobs=40).astype(np.float32)
    if anomaly == "ties":
        X = np.round(X / 3)
    elif anomaly == "sentinel":
        X[::7, 1] = -9999
    elif anomaly == "large column":
        X[:, 2] *= 1e6
    elif anomaly == "outlier":
        X[-1, 0] = 1e15
    result = kmeans(X, k, max_iter=12, rng=0, n_threads=3)
    assert_exact(result, X)
    plain = kmeans(X, k, max_iter=12, rng=0, n_threads=1, algorithm="lloyd")
    assert_array_equal(result.centers, plain.centers)


def test_estimated_seeding_is_as_good_as_exact(monkeypatch):
    X = make_incomplete_blobs(3000, 40, n_blobs=50).astype(np.float32)
    exact = kmeans(X, 50, max_iter=1, rng=0)
    monkeypatch.setattr(Sampler, "min_estimation_work", 0)
    assert kmeans(X, 50, max_iter=1, rng=0).inertia < 1.15 * exact.inertia


@pytest.mark.parametrize("power", [-500, 500])
def test_allow_missing_handles_extreme_scales(power):
    X = make_incomplete_blobs(200, 3)
    expected = np.ldexp(kmeans(X, 4, rng=0).centers, power)
    assert_array_equal(kmeans(np.ldexp(X, power), 4, rng=0).centers, expected)


@pytest.mark.parametrize(("fit", "middle"), [(fc.kmeans, 3), (fc.kmedians, 2)])
def test_center_without_observed_values_uses_overall_center(fit, middle):
    X = [[0, 1], [0, 2], [0, 6], [100, nan], [102, nan]]
    for init in ([0, 3], [0, 0, 0, 1, 1]):
        assert fit(X, 2, init, allow_missing=True).centers.tolist() == [[0, middle], [101, middle]]


def test_running_means_skip_batches_without_observed_values():
    X = np.array([[0.0, 0.0], [100.0, nan]]).repeat(200, axis=0)
    X[-20:, 1] = 40
    problem = KMeansProblem(
        X, 2, [0, 399], MEANS, None, np.random.default_rng(0), 1, allow_missing=True
    )
    centers = _run_minibatch(problem.data, X[[0, -1]], problem.sampler.rng, 8, 60, 0)[0]
    assert_allclose(centers, X[[0, -1]])


@pytest.mark.parametrize(("fit", "degree"), [(fc.kmeans, 2), (fc.kmedians, 1)])
def test_loaded_result_measures_incomplete_rows(fit, degree, tmp_path):
    X = make_incomplete_blobs(403, 9)
    fc.save(fit(X[:200], 19, rng=0, allow_missing=True), tmp_path / "model")
    result = pickle.loads(pickle.dumps(fc.load(tmp_path / "model")))
    distances = oracle.compute_costs(X, result.centers, degree) ** (1 / degree)
    assert_allclose(result.transform(X), distances, rtol=1e-13)
    labels, nearest = result.nearest(X, 3)
    assert_array_equal(labels, distances.argsort(axis=1, kind="stable")[:, :3])
    assert_allclose(nearest, np.sort(distances)[:, :3], rtol=1e-13)
    own = np.where(labels[:, :1] == np.arange(19), distances, np.inf)
    assert_array_equal(result.representatives(X)[:, 0], own.argmin(axis=0))


def test_allow_missing_resumes_from_checkpoint(tmp_path):
    X = make_incomplete_blobs(300, 3)
    fit = partial(kmeans, n_clusters=4, scale="zscore", n_init=2, rng=0)
    for _ in range(2):
        assert_array_equal(fit(X, checkpoint=tmp_path / "fit").centers, fit(X).centers)
    with pytest.raises(ValueError, match="belongs to other data"):
        fit(make_incomplete_blobs(300, 3, missing_fraction=0.1), checkpoint=tmp_path / "fit")


def test_predict_labels_incomplete_dask_array():
    import dask.array as da

    X = make_incomplete_blobs(300, 3)
    result = kmeans(X, 4, rng=0)
    assert_array_equal(result.predict(da.from_array(X, (70, 3))).compute(), result.labels)


def test_allow_missing_rejects_chunked_input(tmp_path):
    np.save(tmp_path / "rows.npy", make_incomplete_blobs(5000, 4))
    with pytest.raises(ValueError, match="needs rows in memory"):
        kmeans(np.load(tmp_path / "rows.npy", mmap_mode="r"), 3, memory_budget=60_000)


def test_allow_missing_accepts_all_missing_markers():
    X = np.round(make_incomplete_blobs(60, 3))
    cells = np.where(np.isnan(X), None, X)
    columns = dict(zip("abc", cells.T.tolist(), strict=True))
    masked = np.ma.array(np.nan_to_num(X).astype(int), mask=np.isnan(X))
    tables = pd.DataFrame(columns, dtype="Int64"), pl.DataFrame(columns), pa.table(columns)
    for form in (cells.tolist(), masked, X.astype(np.float16), *tables):
        assert_array_equal(kmeans(form, 3, rng=0).centers, kmeans(X, 3, rng=0).centers)


@pytest.mark.parametrize("name", FITS)
def test_allow_missing_supports_scale(name):
    X = make_incomplete_blobs(300, 3) * [1, 100, 0.01]
    table = pd.DataFrame(X, columns=list("abc"))
    table["kind"] = np.resize(np.array(["x", "y", None, "y", "z"]), len(X))
    result = FITS[name](table, 4, rng=0, scale="zscore", allow_missing=True)
    assert_array_equal(result.predict(table), result.labels)
    assert_array_equal(result.nearest(table)[0][:, 0], result.labels)
    assert_array_equal(result.labels[result.representatives(table)[:, 0]], range(4))
    if name == "refine":
        means = oracle.compute_centers(X, result.labels, np.ones(len(X), int))
        assert_allclose(result.centers[:, :3], means)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2], [nan, nan]], {}, r"every value is missing \(first at row 1\)"),
        ([[1, nan], [np.inf, 2]], {}, "infinity.*row 1, column 0"),
        (pd.DataFrame({"a": [1, 2], "b": nan}), {}, "no value at all in column 'b'"),
        ([[1, nan], [1, 2]], {"sample_weight": [1, 0]}, "column 1 among the rows that have weight"),
        ([[1, 2]], {"metric": "cosine"}, "Use metric='euclidean'"),
        ([[1, 2]], {"algorithm": "macqueen"}, "Use algorithm='auto'"),
        ([[1, 2]], {"algorithm": "approximate"}, "Use algorithm='auto'"),
        (sparse.eye_array(2), {}, "dense rows"),
    ],
)
def test_allow_missing_rejects_invalid_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        kmeans(X, 1, **options)
