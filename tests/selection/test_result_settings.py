"""`stability` and `means_test` reuse the metric and the scaling of a fitted result."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist

import fastclust as fc

TRUTH = np.arange(150) % 3
NOISE = np.random.default_rng(0).normal(size=(150, 4))
ROWS = (NOISE + 20 * np.eye(4)[TRUTH]) * [1, 1, 1, 1000]  # the last column dominates unless scaled
TABLE = pd.DataFrame(np.where(np.eye(150, 4, -9), np.nan, ROWS), columns=list("wxyz")).assign(
    town=np.array(list("abc"))[TRUTH]
)
RUNS = {"n_runs": 4, "rng": 0}
SCALED = {"scale": "zscore", "allow_missing": True}


def choose_k(X, k, **options):
    return fc.choose_k(X, [k], n_references=2, n_subsamples=1, rng=0, **options)


@pytest.mark.parametrize(
    ("fit", "X", "options", "method"),
    [
        (lambda X, k, **options: fc.kmeans(X, k, rng=0, **options), TABLE, SCALED, "kmeans"),
        (fc.agglomerate, ROWS, {"scale": "range"}, "kmeans"),
        (choose_k, TABLE, SCALED, "kmeans"),
        (choose_k, NOISE + 9 * np.eye(4)[TRUTH], {"metric": "cosine"}, "kmeans"),
        (lambda X, k, **options: fc.stability(X, k, **RUNS, **options), TABLE, SCALED, "kmeans"),
        (lambda X, k, metric: fc.kmedians(X, k, rng=0), NOISE, {"metric": "cityblock"}, "kmedians"),
        (lambda X, k, metric: fc.kmedoids(X, k, metric, rng=0), TABLE, {"metric": "gower"}, None),
        (lambda X, k, metric: fc.kmedoids(X, k, metric), NOISE, {"metric": "canberra"}, "kmedoids"),
        (
            lambda X, k, metric: fc.agglomerate(X, k, "complete", metric),
            NOISE,
            {"metric": "chebyshev"},
            "complete",
        ),
        (
            lambda X, k, metric: fc.agglomerate(X, k, "weighted", metric),
            NOISE,
            {"metric": "chebyshev"},
            "weighted",
        ),
        (
            lambda X, k, metric: choose_k(X, k, method="divisive", metric=metric),
            NOISE + 9 * np.eye(4)[TRUTH],
            {"metric": "chebyshev"},
            "divisive",
        ),
    ],
)
def test_stability_uses_the_settings_of_labels(fit, X, options, method):
    result = pickle.loads(pickle.dumps(fit(X, 3, **options)))
    expected = fc.stability(X, 3, method, labels=result.labels, **options, **RUNS)
    assert_array_equal(fc.stability(X, 3, labels=result, **RUNS).results, expected.results)


def test_stability_uses_the_settings_of_start():
    result = fc.kmeans(ROWS, 3, scale="zscore", rng=0)
    expected = fc.stability(ROWS, 3, start=result.labels, scale="zscore", **RUNS)
    assert_array_equal(fc.stability(ROWS, 3, start=result, **RUNS).results, expected.results)


@pytest.mark.parametrize("method", [None, "kmedoids", "divisive"])
@pytest.mark.parametrize(
    ("metric", "params"), [("minkowski", {"p": 3}), ("euclidean", {"w": [9, 1, 0.1, 0.01]})]
)
def test_stability_uses_the_metric_params_of_labels(metric, params, method):
    X = NOISE[:50]
    result = fc.agglomerate(X, 3, "average", metric, metric_params=params)
    distances = pdist(X, metric, **params)
    expected = fc.stability(
        distances, 3, method, metric="precomputed", labels=result.labels, **RUNS
    )
    with ThreadPoolExecutor(1) as executor:
        actual = fc.stability(X, 3, method, labels=result, executor=executor, **RUNS)
    assert_array_equal(actual.results, expected.results)
    with pytest.raises(ValueError, match="Use 'kmedoids'"):
        fc.stability(X, 3, "kmeans", labels=result)


@pytest.mark.parametrize("options", [{"scale": None}, {"scale": None, "method": "kmedians"}])
def test_stability_prefers_explicit_settings(options):
    result = fc.kmeans(ROWS, 3, scale="zscore", rng=0)
    expected = fc.stability(ROWS, 3, labels=result.labels, **options, **RUNS)
    actual = fc.stability(ROWS, 3, labels=result, **options, **RUNS)
    assert_array_equal(actual.results, expected.results)


def test_stability_with_lambda_metric_can_be_pickled():
    study = fc.stability(NOISE[:20], 2, metric=lambda a, b: abs(a - b).max(), **RUNS)
    restored = pickle.loads(pickle.dumps(study))
    assert restored.verdicts == study.verdicts
    with pytest.raises(ValueError, match="Give metric"):
        fc.stability(NOISE[:20], 2, labels=restored, **RUNS)
    assert (
        fc.stability(NOISE[:20], 2, labels=restored, metric="chebyshev", **RUNS).counts.sum() == 4
    )


@pytest.mark.parametrize(("fit", "cluster"), [(fc.kmeans, None), (fc.kmedians, "kmedians")])
def test_means_test_uses_the_settings_of_labels(fit, cluster):
    result = fit(ROWS, 3, rng=0, n_init=5, **SCALED)
    actual = fc.means_test(ROWS, result, rng=0)
    assert actual == fc.means_test(ROWS, result.labels, cluster=cluster, scale="zscore", rng=0)
    assert actual.p_value < 0.05 < fc.means_test(ROWS, result, scale=None, rng=0).p_value


@pytest.mark.parametrize("metric", ["cosine", "gower", "mahalanobis"])
def test_means_test_rejects_a_metric_that_is_not_a_norm_of_the_rows(metric):
    result = fc.kmedoids(ROWS, 3, metric, rng=0)
    with pytest.raises(ValueError, match=f"{metric}.*metric='euclidean'"):
        fc.means_test(ROWS, result)
    actual = fc.means_test(ROWS, result, metric="euclidean", rng=0)
    assert actual == fc.means_test(ROWS, result.labels, rng=0)


def test_means_test_rejects_the_categories_of_a_scaled_result():
    table = TABLE.dropna()
    result = fc.kmeans(table, 3, scale="zscore", rng=0)
    with pytest.raises(ValueError, match="other columns, and scale"):
        fc.means_test(table, result)
    assert fc.means_test(table.drop(columns="town"), result, scale="zscore", rng=0).apart
