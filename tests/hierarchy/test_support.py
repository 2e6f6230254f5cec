import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastclust.hierarchy import branch_support, linkage
from tests.oracles import support as oracle

METRICS = ["euclidean", "sqeuclidean", "cosine", "correlation", "cityblock"]


def make_rows(n, d=40):
    rng = np.random.default_rng(n)
    return rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) + rng.normal(size=(n, d)) + 2


def assert_matches_oracle(X, method, metric, n_resamples=12, **params):
    Z, support = branch_support(
        X, method, metric, n_resamples=n_resamples, metric_params=params, rng=1
    )
    assert_array_equal(Z, linkage(X, method, metric, metric_params=params))
    assert_array_equal(
        support, oracle.compute_branch_support(Z, X, method, metric, n_resamples, 1, **params)
    )


@pytest.mark.parametrize("n", [2, 3, 17, 33, 330])
@pytest.mark.parametrize(
    "method", ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
)
def test_support_matches_scipy_loop(method, n):
    assert_matches_oracle(make_rows(n), method, "euclidean")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("max_batched_rows", [0, 100])
def test_support_weighting_matches_copying(metric, max_batched_rows, monkeypatch):
    monkeypatch.setattr("fastclust.hierarchy.resampling._MAX_BATCHED_ROWS", max_batched_rows)
    assert_matches_oracle(make_rows(37), "average", metric)


def test_support_resamples_metric_params():
    X, weights = make_rows(20), np.linspace(0.1, 9, 40)
    assert_matches_oracle(X, "average", "canberra")
    assert_matches_oracle(X, "average", "seuclidean")
    assert_matches_oracle(X, "average", "minkowski", p=3)
    assert_matches_oracle(X, "average", "euclidean", w=weights)
    assert_matches_oracle(X[:8], "average", lambda a, b: np.abs(a - b).sum())


def test_support_is_independent_of_threads_format_and_scale():
    X = make_rows(60, 300)
    expected = branch_support(X, n_resamples=200, rng=0, n_threads=1)[1]
    assert 0 < expected.min() < 1
    for form in (X, pd.DataFrame(X), X * 2.0**600, X * 2.0**-600):
        assert_array_equal(branch_support(form, n_resamples=200, rng=0, n_threads=3)[1], expected)


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_support_is_zero_for_tied_branch(method):
    X = make_rows(2)[[0, 0, 0, 1]]
    assert branch_support(X, method, n_resamples=9, rng=0)[1].tolist() == [0, 1, 1]


@pytest.mark.parametrize("method", ["average", "flexible"])
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_support_rejects_zero_norm_resample(method, metric):
    with pytest.raises(ValueError, match=f"In a resample.*{metric} distance is undefined"):
        branch_support(np.eye(5, 6), method, metric, rng=0)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([1.0, 2.0, 3.0], {}, "holds distances"),
        (make_rows(5, 1), {}, "one feature"),
        (sparse.csr_array(make_rows(5)), {}, "is sparse"),
        (make_rows(30, 3), {"metric": "mahalanobis"}, "drawn twice"),
        (make_rows(5), {"n_resamples": 0}, "n_resamples is 0"),
        (make_rows(5), {"method": "ward", "metric": "cosine"}, "Euclidean"),
    ],
)
def test_support_rejects_invalid_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        branch_support(X, **options)
