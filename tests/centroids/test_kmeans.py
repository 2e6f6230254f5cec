"""Stopping, restarts, predict, and inputs that are known to trip k-means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from tests.oracles import kmeans as naive
from tests.support import TRIPLE_LABELS, TRIPLES, assert_same_fit


def test_kmeans_avoids_cancellation_on_timestamps():
    X = 1.7e9 + TRIPLES
    result = fc.kmeans(X, 2, X[[0, 5]])
    assert result.labels.tolist() == result.predict(X).tolist() == TRIPLE_LABELS
    assert result.inertia == 4


def test_kmeans_float32_sums_are_accurate():
    X = np.repeat(np.float32([[0.1], [100.7]]), 2_000_000, axis=0)
    result = fc.kmeans(X, 2, X[[0, -1]])
    assert_array_equal(result.centers, X[[0, -1]], strict=True)
    assert result.inertia == 0


@pytest.mark.parametrize(("scale", "dtype"), [(1e160, float), (1e-170, float), (1e20, np.float32)])
def test_kmeans_handles_overflow_and_underflow_of_squares(scale, dtype):
    X = (TRIPLES * scale).astype(dtype)
    result = fc.kmeans(X, 2, rng=0)
    assert_allclose(result.centers[result.labels].ravel(), np.repeat([1, 11], 3) * scale, 1e-6)
    assert_array_equal(result.predict(X), result.labels)


def test_kmeans_labels_match_centers_after_empty_cluster_relocation():
    X = np.array([3.0, 8, 0, 8, 4])[:, None]
    result = fc.kmeans(X, 3, [[12.0], [3.0], [-7.0]])
    assert_array_equal(result.labels, naive.find_nearest(X, result.centers))
    assert result.inertia == 0.5


@pytest.mark.parametrize("tol", [0, 1e-4])
def test_kmeans_tol_is_robust_to_outlier(tol):
    X = np.r_[np.arange(100.0), 1e6][:, None]
    result = fc.kmeans(X, 3, X[[0, 1, 100]], tol=tol)
    assert result.converged
    # Row 49 ties between 24 and 74, where it goes to the lower index.
    assert (result.centers.ravel().tolist(), result.inertia) == ([24.5, 74.5, 1e6], 20825)


def test_kmeans_warns_and_stops_with_too_few_distinct_rows():
    with pytest.warns(fc.ConvergenceWarning, match="Only 3 of the 5"):
        result = fc.kmeans(np.r_[np.zeros(10), 50, 60][:, None], 5, rng=0)
    assert (len(set(result.labels)), result.inertia) == (3, 0)
    assert result.n_iter <= 2
    assert np.isfinite(result.centers).all()


@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_predict_accepts_other_float_dtype(types):
    result = fc.kmeans(TRIPLES.astype(types[0]), 2, TRIPLES[[0, 5]])
    assert result.predict(TRIPLES.astype(types[1])).tolist() == TRIPLE_LABELS


def test_kmeans_float32_is_independent_of_thread_count():
    X = np.random.default_rng(0).random((20000, 4), dtype=np.float32)
    assert_same_fit(*(fc.kmeans(X, 20, X[:20], max_iter=100, n_threads=n) for n in (1, 2)))


def test_tol_and_max_iter_stop_early():
    X = np.random.default_rng(0).random((3000, 2))
    full, loose, cut = (fc.kmeans(X, 9, X[:9], **o) for o in ({}, {"tol": 1e-2}, {"max_iter": 2}))
    assert (full.converged, loose.converged, cut.converged) == (True, True, False)
    assert cut.n_iter == 2 < loose.n_iter < full.n_iter
    assert_array_equal(loose.labels, naive.find_nearest(X, loose.centers))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_kmeans_restarts_keep_lowest_inertia(init):
    X, rng = np.random.default_rng(0).random((500, 2)), np.random.default_rng(1)
    best = min((fc.kmeans(X, 12, init, rng=rng) for _ in range(5)), key=lambda r: r.inertia)
    assert_same_fit(fc.kmeans(X, 12, init, n_init=5, rng=1), best)


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e5, 1e7, 1e30, 1e150])
def test_predict_is_exact_far_from_the_centers(d, scale):
    rng = np.random.default_rng(0)
    result, Y = fc.kmeans(rng.normal(size=(200, d)), 7, rng=0), rng.normal(size=(9999, d))
    Y[::3] *= scale
    assert_array_equal(result.predict(Y), naive.find_nearest(Y, result.centers))


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_predict_rejects_non_finite_rows(d, bad):
    X = np.random.default_rng(0).normal(size=(9999, d))
    result = fc.kmeans(X, 3, rng=0)
    X[-1, -1] = bad
    with pytest.raises(ValueError, match=r"X has NaN or infinity.*row 9998"):
        result.predict(X)
