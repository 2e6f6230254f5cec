"""`gaussian_mixture` against a naive EM, and on awkward data."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp, softmax

import fastclust as fc
from tests.oracles import mixture as naive

each_type = pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])


def make_rows(n_rows, n_features, separation=2.0, missing_fraction=0.0):
    """Return three correlated groups, and their classes."""
    rng, classes = np.random.default_rng(0), np.arange(n_rows) % 3
    mixing = np.eye(n_features) + rng.normal(size=(3, n_features, n_features)) / n_features
    X = np.einsum("ia,iab->ib", rng.normal(size=(n_rows, n_features)), mixing[classes])
    X += separation * np.sin(np.outer([1, 3, 5], 1 + np.arange(n_features)))[classes]
    is_missing = rng.random(X.shape) < missing_fraction
    is_missing[np.arange(n_rows), np.arange(n_rows) % n_features] = False
    return np.where(is_missing, np.nan, X), classes


def expand(result):
    shape = result.means.shape
    covariances = naive.expand_covariances(result.covariances, result.covariance_type, *shape)
    return result.weights, result.means, covariances


def assert_same_model(actual, expected, rtol=1e-9):
    for a, b in zip(expand(actual), expand(expected), strict=True):
        assert_allclose(a, b, rtol=rtol, atol=rtol)


@each_type
@pytest.mark.parametrize(("n_features", "missing_fraction"), [(1, 0), (3, 0.4), (8, 0), (11, 0.3)])
def test_step_and_outputs_match_naive_em(covariance_type, n_features, missing_fraction):
    X = make_rows(270, n_features, missing_fraction=missing_fraction)[0]
    row_weights = np.random.default_rng(0).integers(4, size=len(X)) * 0.7
    options = {"sample_weight": row_weights, "allow_missing": True, "tol": 0, "reg_covar": 1e-3}
    start = fc.gaussian_mixture(X, 3, covariance_type, max_iter=1, rng=0, **options)
    result = fc.gaussian_mixture(X, 3, covariance_type, max_iter=1, init=start, **options)

    observed = np.ma.masked_invalid(X)
    mean = np.ma.average(observed, axis=0, weights=row_weights)
    added = 1e-3 * np.asarray(np.ma.average((observed - mean) ** 2, axis=0, weights=row_weights))
    expected = naive.take_em_step(X, row_weights, *expand(start), covariance_type, added)
    for actual_values, expected_values in zip(expand(result), expected, strict=True):
        assert_allclose(actual_values, expected_values, rtol=1e-9, atol=1e-12)

    logs = naive.compute_log_densities(X, *expected)
    assert_array_equal(result.labels, logs.argmax(axis=1))
    assert_array_equal(result.sizes, np.bincount(result.labels))
    assert_allclose(result.predict_proba(X), softmax(logs, axis=1), rtol=1e-8)
    assert_allclose(result.score_samples(X), logsumexp(logs, axis=1))
    assert_allclose(result.log_likelihood, row_weights @ logsumexp(logs, axis=1))
    assert_allclose(result.history[0] * row_weights.sum(), start.log_likelihood)
    certainties = np.log(softmax(logs, axis=1).max(axis=1))
    assert_allclose(result.icl, result.bic - 2 * row_weights @ certainties)


@each_type
@pytest.mark.parametrize("missing_fraction", [0, 0.3])
def test_likelihood_never_falls(covariance_type, missing_fraction):
    X = make_rows(600, 4, 1, missing_fraction)[0]
    options = {"tol": 0, "max_iter": 40, "reg_covar": 0, "allow_missing": True, "rng": 0}
    history = fc.gaussian_mixture(X, 4, covariance_type, **options).history
    assert np.diff(history).min() > -1e-12
    assert history[-1] > history[0] + 1e-3


@each_type
def test_weights_equal_repeated_rows(covariance_type):
    X, counts = make_rows(300, 3)[0], np.random.default_rng(0).integers(4, size=300)
    actual = fc.gaussian_mixture(X, 3, covariance_type, init=X[:3], sample_weight=counts)
    expected = fc.gaussian_mixture(X.repeat(counts, axis=0), 3, covariance_type, init=X[:3])
    assert_same_model(actual, expected)
    assert_allclose(
        [actual.bic, actual.aic, actual.icl], [expected.bic, expected.aic, expected.icl]
    )


@pytest.mark.parametrize(
    ("covariance_type", "n_free"), [("full", 17), ("tied", 11), ("diag", 14), ("spherical", 11)]
)
def test_criteria_count_free_parameters(covariance_type, n_free):
    result = fc.gaussian_mixture(make_rows(90, 2)[0], 3, covariance_type, rng=0)
    assert_allclose(result.aic, 2 * n_free - 2 * result.log_likelihood)
    assert_allclose(result.bic, np.log(90) * n_free - 2 * result.log_likelihood)


@each_type
def test_fit_has_same_bits_for_any_thread_count(covariance_type):
    X, options = make_rows(70_000, 5)[0], {"max_iter": 2, "tol": 0, "rng": 0}
    a, b = (fc.gaussian_mixture(X, 7, covariance_type, n_threads=n, **options) for n in (1, 5))
    assert_array_equal(a.covariances, b.covariances)
    assert_array_equal(a.labels, b.labels)
    assert a.log_likelihood == b.log_likelihood


def test_fit_is_independent_of_storage():
    X, weights = make_rows(900, 3)[0].astype(np.float16), np.arange(900) % 4
    expected = fc.gaussian_mixture(X.astype(float), 3, init=X[:3], sample_weight=weights)
    for rows in (X, zarr.array(X, chunks=(200, 3)), da.from_array(X, chunks=(250, 3))):
        actual = fc.gaussian_mixture(rows, 3, init=X[:3], sample_weight=weights)
        assert_same_model(actual, expected)
        assert_array_equal(actual.labels, expected.labels)
        assert_allclose(actual.predict_proba(rows), expected.predict_proba(X))
        assert_allclose(actual.bic, expected.bic)
        assert_same_model(*(fc.gaussian_mixture(data, 3, rng=0) for data in (rows, X)))


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag"])
def test_fit_is_independent_of_offsets_units_and_constant_columns(covariance_type):
    X, classes = make_rows(600, 3, 9)
    expected = fc.gaussian_mixture(X, 3, covariance_type, rng=0)
    assert fc.metrics.adjusted_rand_score(classes, expected) == 1
    units = np.array([1e-3, 1, 1e6])
    actual = fc.gaussian_mixture(
        np.c_[X * units + [0, 1e9, 0], np.full(600, 0.1)], 3, covariance_type, rng=0
    )
    assert fc.metrics.adjusted_rand_score(classes, actual) == 1
    order = actual.labels[[expected.labels.tolist().index(c) for c in range(3)]]
    covariances = expand(actual)[2][order, :3, :3] / np.outer(units, units)
    assert_allclose(covariances, expand(expected)[2], atol=1e-6)


def test_distant_initial_mean_keeps_variance_accurate():
    X = make_rows(100, 2)[0]
    result = fc.gaussian_mixture(X, 1, init=[[1e9, 0]], reg_covar=0, max_iter=1, tol=0)
    assert_allclose(result.covariances[0], np.cov(X.T, bias=True))


@each_type
def test_collapsed_component_is_regularized_or_named(covariance_type):
    X = np.r_[make_rows(100, 2)[0] * (covariance_type != "tied"), np.full((50, 2), 50.0)]
    options = {"init": [[0, 0], [50, 50]]}
    assert np.isfinite(fc.gaussian_mixture(X, 2, covariance_type, **options).log_likelihood)
    with pytest.raises(ValueError, match=r"(component 1|tied covariance) is singular.*reg_covar"):
        fc.gaussian_mixture(X, 2, covariance_type, reg_covar=0, **options)


def test_unused_component_and_iteration_limit_warn():
    with pytest.warns(fc.ConvergenceWarning, match="has no rows"):
        result = fc.gaussian_mixture([[0], [1], [2]], 2, init=[[0], [99]])
    assert result.predict_proba([[99]]).tolist() == [[1, 0]]
    with pytest.warns(fc.ConvergenceWarning, match="too few distinct rows"):
        fc.gaussian_mixture(np.eye(3).repeat(20, axis=0), 5, rng=0)
    with pytest.warns(fc.ConvergenceWarning, match="max_iter=1"):
        fc.gaussian_mixture(make_rows(90, 2)[0], 3, max_iter=1)


def test_restarts_keep_highest_likelihood():
    X, rng = make_rows(300, 2, 1)[0], np.random.default_rng(0)
    likelihoods = [fc.gaussian_mixture(X, 6, rng=rng).log_likelihood for _ in range(4)]
    assert fc.gaussian_mixture(X, 6, n_init=4, rng=0).log_likelihood == max(likelihoods)
    assert len(set(likelihoods)) > 1


@each_type
def test_samples_have_fitted_moments(covariance_type):
    result = fc.gaussian_mixture(make_rows(300, 2)[0], 3, covariance_type, rng=0)
    X, labels = result.sample(60_000, rng=0)
    weights, means, covariances = expand(result)
    assert_allclose(np.bincount(labels) / 60_000, weights, atol=0.01)
    assert_allclose(X[labels == 1].mean(axis=0), means[1], atol=0.05)
    assert_allclose(np.cov(X[labels == 1].T), covariances[1], atol=0.1)


def test_scaled_table_reports_original_units_and_survives_storage(tmp_path):
    X = make_rows(300, 2, 9)[0] * [1, 100]
    table = pd.DataFrame(X, columns=["a", "b"])
    fc.save(fc.gaussian_mixture(table, 3, init=X[:3], scale="zscore"), tmp_path / "model")
    result = pickle.loads(pickle.dumps(fc.load(tmp_path / "model")))
    assert_same_model(result, fc.gaussian_mixture(X, 3, init=X[:3]), rtol=1e-6)
    assert_array_equal(result.predict(table), result.labels)
    assert_same_model(fc.gaussian_mixture(table, 3, init=result, scale="zscore"), result, 1e-6)


ROWS = make_rows(9, 2)[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 10}, "n_components is 10"),
        ({"covariance_type": "diagonal"}, "covariance_type is 'diagonal'"),
        ({"init": "random"}, "init is 'random'"),
        ({"init": ROWS[:3]}, r"init has shape \(3, 2\)"),
        ({"reg_covar": -1}, "reg_covar is -1"),
        ({"X": ROWS * 1e100}, "above 1e60"),
        ({"X": ROWS * [1, np.nan]}, "NaN"),
        ({"X": ROWS * [1, np.nan], "allow_missing": True}, "no value at all"),
        ({"X": sparse.csr_array(ROWS)}, "sparse"),
    ],
)
def test_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fc.gaussian_mixture(**{"X": ROWS, "n_components": 2} | options)


def test_full_covariances_beyond_memory_are_refused():
    with pytest.raises(MemoryError, match="covariance_type='diag'"):
        fc.gaussian_mixture(np.zeros((9, 200_000)), 9)


@each_type
@pytest.mark.parametrize("sentinel_rows", [slice(1), slice(100)])
def test_sentinels_do_not_inflate_regularization(covariance_type, sentinel_rows):
    classes = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 3)) + 12 * classes[:, None]
    X[sentinel_rows, :2], classes[sentinel_rows] = 999_999_999, 2
    result = fc.gaussian_mixture(X, 3, covariance_type, rng=0)
    assert fc.metrics.adjusted_rand_score(classes, result) == 1
    assert expand(result)[2][result.labels[-1], 0, 0] < 2
    assert np.isfinite(fc.gaussian_mixture(X, 1, covariance_type).log_likelihood)
