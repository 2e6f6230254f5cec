"""`GaussianMixture` against scikit-learn's estimator."""

import logging
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from sklearn.utils.estimator_checks import check_estimator

import fastclust as fc
from fastclust.mixture import COVARIANCE_TYPES

pytestmark = pytest.mark.filterwarnings("ignore:Best performing initialization")

RNG = np.random.default_rng(0)
# The groups overlap, so that restarts differ by more than rounding.
X = RNG.normal(size=(150, 3)) @ RNG.normal(size=(3, 3)) + np.tile(2 * np.eye(3), (50, 1))
INIT_METHODS = ("kmeans", "k-means++", "random", "random_from_data")
PARAMETERS = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


@pytest.fixture(autouse=True)
def capture_debug_log(caplog):
    caplog.set_level(logging.DEBUG, "fastclust")


def fit_both(rows=X, **options):
    return [
        module.GaussianMixture(3, random_state=0, **options).fit(rows) for module in (fc, mixture)
    ]


def assert_same_fit(actual, expected):
    assert (actual.n_iter_, actual.converged_) == (expected.n_iter_, expected.converged_)
    for name in (*PARAMETERS, "lower_bound_", "lower_bounds_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), 1e-6, 1e-9, strict=True)


def assert_same_predictions(actual, expected, rows=X):
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        outputs = (getattr(model, method)(rows) for model in (actual, expected))
        assert_allclose(*outputs, 1e-6, 1e-9, strict=True)


def test_estimator_passes_sklearn_checks():
    results = check_estimator(fc.GaussianMixture(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("init_params", INIT_METHODS)
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_fit_matches_sklearn(covariance_type, init_params, caplog):
    models = fit_both(covariance_type=covariance_type, init_params=init_params, n_init=2)
    assert_same_fit(*models)
    assert_same_predictions(*models)
    for model in models:
        model.set_params(warm_start=True, max_iter=3).fit(X[::2])
    assert_same_fit(*models)
    assert "the original ran" not in caplog.text


@pytest.mark.parametrize("covariance_type", ["diag", "tied"])
def test_many_features_match_sklearn(covariance_type, caplog):
    """109 features take two tiles in the E step, and both strip widths in the M step."""
    rows = np.random.default_rng(0).normal(size=(300, 109))
    assert_same_fit(*fit_both(rows, covariance_type=covariance_type, max_iter=3))
    assert "the original ran" not in caplog.text


@pytest.mark.parametrize("names", ["weights", "means", "precisions", "weights means precisions"])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_initial_parameters_match_sklearn(covariance_type, names, caplog):
    source = fc.GaussianMixture(3, covariance_type=covariance_type, random_state=1).fit(X[:40])
    options = {f"{name}_init": getattr(source, f"{name}_") for name in names.split()}
    assert_same_fit(*fit_both(covariance_type=covariance_type, **options))
    assert "the original ran" not in caplog.text


@pytest.mark.parametrize("init_params", INIT_METHODS)
def test_zero_iterations_match_sklearn(init_params):
    assert_same_fit(*fit_both(init_params=init_params, max_iter=0))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, int])
def test_output_dtypes_match_sklearn(dtype, container):
    rows = container((X * 5 + 100).astype(dtype))
    # scikit-learn's predictions truncate the distances to the dtype of the rows.
    queries = rows, rows if dtype is np.float32 else rows.astype(float)
    outputs = [
        [getattr(model, name) for name in PARAMETERS]
        + [model.fit_predict(rows), model.predict_proba(Y), model.score_samples(Y)]
        for model, Y in zip(fit_both(rows, max_iter=2), queries, strict=True)
    ]
    for actual, expected in zip(*outputs, strict=True):
        assert_allclose(actual, expected, 1e-3, 1e-3, strict=True)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_weights_equal_repeated_rows(covariance_type):
    weights, options = np.arange(len(X)) % 4, {"covariance_type": covariance_type}
    source = fc.GaussianMixture(3, random_state=0, **options).fit(X[:40])
    options |= {f"{n}_init": getattr(source, f"{n}_") for n in ("weights", "means", "precisions")}
    assert_same_fit(
        fc.GaussianMixture(3, **options).fit(X, sample_weight=weights),
        mixture.GaussianMixture(3, **options).fit(X.repeat(weights, axis=0)),
    )


@pytest.mark.parametrize("init_params", INIT_METHODS)
def test_initial_means_ignore_rows_of_zero_weight(init_params):
    rows, weights = np.vstack([X, X + 1000]), np.repeat([1, 0], len(X))
    options = {"covariance_type": "tied", "init_params": init_params, "random_state": 0}
    model = fc.GaussianMixture(5, max_iter=0, **options).fit(rows, sample_weight=weights)
    assert model.means_.max() < 20
    assert model.covariances_.max() < 1e4


@pytest.mark.parametrize("is_upper", [True, False])
def test_predictions_use_assigned_attributes(is_upper):
    models = fit_both()
    factors = np.linalg.cholesky(models[1].precisions_ / 2, upper=is_upper)
    for model in models:
        model.means_, model.precisions_cholesky_ = X[:3], factors
    assert_same_predictions(*models)


def test_subclass_keeps_its_m_step():
    class FixedMeans(fc.GaussianMixture):
        def _m_step(self, *args, **kwargs):
            super()._m_step(*args, **kwargs)
            self.means_ = X[:3]

    assert_array_equal(FixedMeans(3, random_state=0).fit(X).means_, X[:3])
    with pytest.raises(ValueError, match="overrides no private method"):
        FixedMeans(3).fit(X, sample_weight=np.ones(len(X)))


def test_verbose_output_matches_sklearn(capsys):
    fit_both(verbose=1, verbose_interval=2, n_init=2)
    lines = capsys.readouterr().out.splitlines()
    assert lines[: len(lines) // 2] == lines[len(lines) // 2 :] != []


def test_fit_allocates_no_responsibility_matrix():
    rows, k = np.random.default_rng(0).normal(size=(20_000, 3)), 200
    model = fc.GaussianMixture(k, init_params="random_from_data", max_iter=1, random_state=0)
    model.fit_predict(rows[:k])
    tracemalloc.start()
    try:
        model.fit_predict(rows)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(rows) * k
    finally:
        tracemalloc.stop()


def test_patch_replaces_estimator_and_keeps_instances():
    original = fit_both()[1]
    with fc.patch():
        assert mixture.GaussianMixture is fc.GaussianMixture
        assert isinstance(pickle.loads(pickle.dumps(original)), mixture.GaussianMixture)
        assert_same_fit(mixture.GaussianMixture(3, random_state=0).fit(X), original)
    assert not isinstance(original, fc.GaussianMixture)
