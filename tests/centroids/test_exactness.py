"""Every algorithm gives the naive answer, bit for bit."""

import warnings

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust._kernels.centroids import elkan
from fastclust.centroids.assign import ElkanAssigner
from fastclust.centroids.runs import BATCH_ALGORITHMS
from tests.oracles import kmeans as naive
from tests.support import assert_same_fit

pytestmark = pytest.mark.filterwarnings("ignore::fastclust.ConvergenceWarning")


@st.composite
def draw_problem(draw):
    """Return rows, initial centers and weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    n, d = draw(st.integers(1, 130)), draw(st.sampled_from([1, 2, 3, 8, 16, 17, 33]))
    k = draw(st.integers(1, min(n, 20)))
    kind = draw(st.sampled_from(["ties", "near ties", "duplicates", "smooth", "mixed scales"]))
    X = rng.integers(3, size=(n, d)) * 1.0 if "ties" in kind else rng.normal(size=(n, d))
    if kind == "near ties":
        X *= 1 + rng.integers(-2, 3, size=(n, d)) * 2.0**-22
    elif kind == "duplicates":
        X = X[rng.integers(1 + n // 10, size=n)]
    elif kind == "mixed scales":
        X *= 2.0 ** rng.integers(-10, 10, size=d)
    X += draw(st.sampled_from([0, 0, 1e3, 1.7e9 if dtype is np.float64 else 5e6]))
    init = X[rng.integers(n, size=k)]
    # Outliers come after `init`, so they join ordinary clusters and then leave them.
    X[: draw(st.integers(0, 2))] *= draw(st.sampled_from([1e3, 1e8, 1e14]))
    weights = draw(st.sampled_from([None, None, rng.integers(3, size=n) * 1.0, rng.random(n)]))
    if weights is not None:
        weights[-1] = 1
    return X.astype(dtype), init.astype(dtype), weights


@st.composite
def draw_outlier_problem(draw):
    """Return rows with sentinels, outliers or a large column, and initial centers among them."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d = draw(st.integers(40, 200)), draw(st.sampled_from([2, 5, 17, 40]))
    X = rng.integers(3, size=(n, d)) * 1.0 if draw(st.booleans()) else rng.normal(size=(n, d))
    for _ in range(draw(st.integers(1, 3))):
        rows = rng.random(n) < draw(st.sampled_from([0.02, 0.3, 0.7]))
        columns = draw(st.sampled_from([rng.integers(d), slice(None)]))
        size = draw(st.sampled_from([-9999, 999999999, 2.0**69, -(2.0**72), 1e30, -3e38]))
        X[rows, columns] = size * draw(st.sampled_from([1, rng.random(X[rows, columns].shape)]))
    X = X.astype(draw(st.sampled_from([np.float32, np.float64])))
    weights = draw(st.sampled_from([None, np.r_[rng.integers(2, size=n - 1), 1.0]]))
    return X, X[rng.integers(n, size=draw(st.integers(2, 20)))], weights


def assert_matches_naive(result, expected):
    assert_array_equal(result.labels, expected.labels)
    assert_array_equal(result.centers, expected.centers)
    assert_array_equal(result.sizes, np.bincount(expected.labels, minlength=len(result.centers)))
    assert result.inertia == pytest.approx(expected.inertia, rel=1e-12, abs=0)
    assert result.n_iter == expected.n_iter


@settings(max_examples=300)
@given(draw_problem(), st.sampled_from([1, 3, 30]))
def test_batch_algorithms_match_naive_lloyd(problem, max_iter):
    X, init, weights = problem
    expected = naive.run_lloyd(X, init, weights, max_iter)
    for algorithm in BATCH_ALGORITHMS:
        result = fc.kmeans(
            X, len(init), init, max_iter=max_iter, algorithm=algorithm, sample_weight=weights
        )
        assert_matches_naive(result, expected)
    assert_array_equal(result.predict(X), expected.labels)


@settings(max_examples=200)
@given(draw_outlier_problem())
def test_sentinels_and_outliers_change_no_label(problem):
    X, init, weights = problem
    k, options = len(init), {"max_iter": 6, "sample_weight": weights}
    for start in (init, "k-means++"):
        cases = [(X, "lloyd"), (X, "elkan"), (da.from_array(X, (50, -1)), "lloyd")]
        for rows, algorithm in cases[: 2 if isinstance(start, str) else 3]:
            result = fc.kmeans(rows, k, start, algorithm=algorithm, rng=0, **options)
            assert_array_equal(result.labels, naive.find_nearest(X, result.centers))
    repeated = np.tile(X, (30, 1))
    assert_array_equal(result.predict(repeated), np.tile(result.labels, 30))
    seeded = fc.kmeans(X, k, X[fc.kmeans_seeds(X, k, sample_weight=weights, rng=0)], **options)
    assert_same_fit(result, seeded)


@given(draw_outlier_problem())
def test_sparse_distances_are_accurate_with_large_columns(problem):
    X, init = (array.astype(float) for array in problem[:2])
    rows = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 900))]).tocsr()
    model = fc.KMeans(len(init), init=np.pad(init, [(0, 0), (0, 900)]), max_iter=3)
    with warnings.catch_warnings(action="ignore"):  # of duplicate initial centers
        model.fit(rows)
    squares = naive.compute_sq_distances(X, model.cluster_centers_[:, : X.shape[1]])
    assert_allclose(model.transform(rows) ** 2, squares, rtol=1e-11)
    for labels in (model.labels_, model.predict(rows)):
        assert_allclose(squares[np.arange(len(X)), labels], squares.min(axis=1), rtol=1e-11)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("d", "column"), [(4, 0), (4, 1), (30, 0), (30, 1)])
def test_predict_detects_non_finite_value_in_clipped_rows(d, column, value):
    X = np.random.default_rng(0).normal(size=(4000, d))
    X[::3, 0] = 1e9
    result = fc.kmeans(X, 20, rng=0, max_iter=2)
    X[1234, column] = value
    with pytest.raises(ValueError, match="row 1234"):
        result.predict(X)


@given(draw_problem(), st.sampled_from([-700, -210, -190, -60, 45, 130, 210, 800]))
def test_extreme_scales_change_only_the_exponents(problem, exponent):
    X, init, weights = problem
    if X.dtype == np.float32:
        exponent = min(max(exponent, -70), 45)
    expected = naive.run_lloyd(X, init, weights, 5)
    X, init = np.ldexp(X, exponent), np.ldexp(init, exponent)
    for algorithm in BATCH_ALGORITHMS:
        result = fc.kmeans(
            X, len(init), init, max_iter=5, algorithm=algorithm, sample_weight=weights
        )
        assert_array_equal(result.labels, expected.labels)
        assert_array_equal(result.centers, np.ldexp(expected.centers, exponent))
    assert_array_equal(result.predict(X), expected.labels)


@given(draw_problem(), st.integers(0, 100))
def test_seeded_fit_matches_lloyd_from_its_seeds(problem, seed):
    X, init, weights = problem
    seeds = fc.kmeans_seeds(X, len(init), sample_weight=weights, rng=seed)
    result = fc.kmeans(X, len(init), max_iter=3, algorithm="elkan", sample_weight=weights, rng=seed)
    assert_matches_naive(result, naive.run_lloyd(X, X[seeds], weights, 3))


@pytest.mark.parametrize(
    ("n", "d", "k", "dtype", "offset"),
    [(30_000, 2, 24, np.float64, 1e9), (12_000, 18, 9, np.float32, 0)],
)
def test_large_fit_matches_naive_lloyd(n, d, k, dtype, offset):
    X = (np.random.default_rng(0).integers(200, size=(n, d)) + offset).astype(dtype)
    expected = naive.run_lloyd(X, X[:k], max_iter=25)
    for algorithm in BATCH_ALGORITHMS:
        assert_matches_naive(fc.kmeans(X, k, X[:k], max_iter=25, algorithm=algorithm), expected)


def test_elkan_regrouping_and_triangle_bounds_match_lloyd(monkeypatch):
    calls, sort, triangles = set(), ElkanAssigner._sort, elkan.initialize_margins
    monkeypatch.setattr(ElkanAssigner, "_sort", lambda *a: calls.add(a[-1]) or sort(*a))
    monkeypatch.setattr(elkan, "initialize_margins", lambda *a: calls.add(0) or triangles(*a))
    X = np.random.default_rng(0).normal(size=(150_000, 3))

    result = fc.kmeans(X, 80, X[:80], max_iter=60, algorithm="elkan", n_threads=3)

    assert len(calls) == 3, "the fit must sort by labels, sort by keys and use triangles"
    assert_same_fit(result, fc.kmeans(X, 80, X[:80], max_iter=60, algorithm="lloyd"))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(60_000, 4, 20), (8_000, 40, 150), (1_500, 700, 5)])
def test_fit_is_independent_of_thread_count_and_algorithm(n, d, k, weighted):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(n, d)), rng.random(n) if weighted else None
    first, *others = (
        fc.kmeans(X, k, max_iter=15, algorithm=a, sample_weight=weights, rng=0, n_threads=threads)
        for a in ("lloyd", "elkan")
        for threads in (1, 2, 7)
    )
    for other in others:
        assert_same_fit(other, first)


@pytest.mark.parametrize("fit", [fc.kmeans, fc.kmedians])
@pytest.mark.parametrize("seed", range(4))
def test_labels_match_returned_centers_for_subnormal_input(fit, seed):
    steps = np.random.default_rng(seed).integers(4, size=(60, 3))
    result = fit(np.ldexp(steps, -1074), 4, rng=0)
    differences = abs(steps[:, None] - np.ldexp(result.centers, 1074))
    costs = (differences ** (2 if fit is fc.kmeans else 1)).sum(axis=2)
    assert result.labels.tolist() == costs.argmin(axis=1).tolist()
