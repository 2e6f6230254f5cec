import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform

import fastclust as fc
from tests.oracles.linkage import COEFFICIENTS, assert_valid_merges
from tests.support import TRIPLES, make_gaussian_data

SEARCHED = ("single", "ward", "centroid", "median")
BY_ROWS = ("single", "complete", "average", "weighted")
METHODS = (*BY_ROWS, *SEARCHED[1:])
PATHS = [
    *((method, "matrix") for method in METHODS),
    *((method, index) for method in SEARCHED for index in ("kdtree", "scan")),
    *((method, "rows") for method in BY_ROWS),
    *((method, "kdtree") for method in BY_ROWS[1:]),
]
every_path = pytest.mark.parametrize(("method", "algorithm"), PATHS)


@every_path
@pytest.mark.parametrize("shape", [(2, 1), (33, 3), (900, 2), (600, 19)])
def test_linkage_matches_scipy_without_ties(method, algorithm, shape):
    X = make_gaussian_data(*shape)
    # The small budget makes the row cache drop rows and compute them again.
    budget = 1e5 if algorithm == "rows" else None
    Z = fc.linkage(X, method, algorithm=algorithm, memory_budget=budget)
    assert_allclose(Z, scipy_hierarchy.linkage(X, method), rtol=1e-11)


@every_path
@settings(max_examples=40)
@given(
    grid=arrays(
        np.int8,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=24),
        elements=st.integers(-2, 3),
        fill=st.nothing(),
    ),
    offset=st.sampled_from([0.0, 1.7e9]),
    exponent=st.sampled_from([0, -560, 530]),
)
def test_linkage_is_valid_under_ties_offsets_and_scales(method, algorithm, grid, offset, exponent):
    X = np.vstack([grid, grid[:3] + 1]) + offset
    Z = fc.linkage(np.ldexp(X, exponent), method, algorithm=algorithm)
    Z[:, 2] = np.ldexp(Z[:, 2], -exponent)
    assert_valid_merges(Z, pdist(X), method)


@every_path
@pytest.mark.parametrize("kind", ["even", "geometric", "shrinking", "lattice", "identical"])
def test_linkage_is_valid_on_degenerate_shapes(method, algorithm, kind):
    steps = np.arange(330.0)[:, None]
    X = {
        "even": steps,
        "geometric": 1.02**steps,
        "shrinking": 0.98**steps,  # makes one chain through every row
        "lattice": np.hstack([steps // 18, steps % 18]),
        "identical": 0 * steps + 0.1,
    }[kind]
    assert_valid_merges(fc.linkage(X, method, algorithm=algorithm), pdist(X), method)


@pytest.mark.parametrize("method", [*BY_ROWS, "ward"])
@pytest.mark.parametrize("seed", range(8))
def test_linkage_matrix_breaks_ties_like_scipy(method, seed):
    X = np.random.default_rng(seed).integers(5, size=(40 * seed + 9, 3))
    expected = scipy_hierarchy.linkage(X, method)
    assert_array_equal(fc.linkage(pdist(X), method), expected)
    assert_array_equal(fc.linkage(X, method, algorithm="matrix"), expected)


@pytest.mark.parametrize(("method", "n_features"), [("single", 4), ("ward", 4), ("single", 20)])
def test_linkage_is_independent_of_thread_count(method, n_features):
    X = np.random.default_rng(0).integers(12, size=(6000, n_features))
    assert_array_equal(fc.linkage(X, method, n_threads=1), fc.linkage(X, method, n_threads=5))


@every_path
def test_linkage_weights_match_repeated_rows(method, algorithm):
    X, counts = make_gaussian_data(70, 3), np.random.default_rng(1).integers(1, 5, 70)
    repeated = scipy_hierarchy.linkage(np.repeat(X, counts, axis=0), method)
    Z = fc.linkage(X, method, sample_weight=counts, algorithm=algorithm)
    assert_allclose(Z[:, 2], repeated[-69:, 2], rtol=1e-9)
    assert scipy_hierarchy.is_valid_linkage(Z)


def test_linkage_supports_custom_coefficients():
    y = pdist(make_gaussian_data(90, 4))
    assert_valid_merges(fc.linkage(y, "flexible"), y, "flexible")
    assert_array_equal(fc.linkage(y, "flexible", beta=0.5), fc.linkage(y, (0.25, 0.25, 0.5, 0)))
    inverting = (0.5, 0.5, -0.1, 0.1)
    assert_valid_merges(fc.linkage(y, inverting), y, lambda *_: inverting)
    ward = fc.linkage(y**2, COEFFICIENTS["ward"])
    assert_allclose(ward[:, 2] ** 0.5, scipy_hierarchy.linkage(y, "ward")[:, 2])


@pytest.mark.parametrize("algorithm", ["matrix", "vector"])
@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *(
            (name, {})
            for name in ("sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")
        ),
        *((name, {}) for name in ("hamming", "jaccard", "canberra", "seuclidean", "mahalanobis")),
        *(("minkowski", {"p": p}) for p in (0.5, 1, 2, 3, 3.5, np.inf)),
        (lambda a, b: abs(a - b).sum() ** 0.5, {}),
    ],
)
def test_linkage_metrics_match_scipy(metric, params, method, algorithm):
    X = np.random.default_rng(0).integers(-1, 3, size=(43, 21))
    Z = fc.linkage(X, method, metric, metric_params=params, algorithm=algorithm)
    assert_valid_merges(Z, pdist(X, metric, **params), method)


def test_linkage_matches_textbook_example():
    printed = [1.62, 1.39, 2.77, 0.63, 2.86, 4.19, 2.11, 1.39, 0.77, 2.15]
    textbook = np.array([[0, 4, 0.63, 2], [2, 3, 1.39, 2], [1, 5, 2.11, 3], [6, 7, 4.19, 5]])
    actual = fc.linkage(printed, "complete")
    assert actual[:, 2].tolist() == [0.63, 1.39, 2.77, 4.19]
    assert_valid_merges(actual, printed, "complete")
    assert_valid_merges(textbook, printed, "complete")
    printed[7] = textbook[1, 2] = 1.38
    assert_array_equal(fc.linkage(printed, "complete"), textbook)
    with pytest.raises(AssertionError):
        assert_valid_merges(actual, printed, "complete")


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_linkage_handles_overflow_and_underflow(scale):
    heights = scale * np.array([1, 1, 3**0.5, 3**0.5, 10 * 3**0.5])
    assert_allclose(fc.linkage(pdist(TRIPLES) * scale, "ward")[:, 2], heights)
    assert_allclose(fc.linkage(TRIPLES * scale, "ward", algorithm="vector")[:, 2], heights)
    assert fc.agglomerate(TRIPLES * scale, 2, "single").labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("algorithm", ["matrix", "vector"])
def test_cosine_distance_never_rounds_below_zero(algorithm):
    X = np.outer([1, 3, 7, 0.1, 11], [0.1, 0.2, 0.7])
    heights = fc.linkage(X, "single", "cosine", algorithm=algorithm)[:, 2]
    assert 0 <= heights.min() <= heights.max() <= 1e-15


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_linkage_angles_are_scale_invariant(metric):
    X, exponents = make_gaussian_data(30, 5), np.resize([0, 1020, -900], (30, 1))
    expected = scipy_hierarchy.linkage(X, "average", metric)
    assert_array_equal(fc.linkage(np.ldexp(X, exponents), "average", metric), expected)


@every_path
def test_linkage_keeps_tiny_heights_with_constant_feature(method, algorithm):
    steps = np.array([[0.0], [5], [1], [7], [30]])
    X, expected = np.c_[np.ones(5), steps * 1e-200], scipy_hierarchy.linkage(steps, method)
    for Z in (fc.linkage(X, method, algorithm=algorithm), fc.linkage(X, method)):
        assert_allclose(Z, expected * [1, 1, 1e-200, 1])


@every_path
def test_linkage_rejects_underflowing_differences(method, algorithm):
    X = np.c_[np.ones(6), TRIPLES * 1e-300]
    for options in ({"algorithm": algorithm}, {}):
        with pytest.raises(ValueError, match=r"Rows 0 and 1 .* cannot hold the squares"):
            fc.linkage(X, method, **options)
    X[:, 0] = [0, 1, 3, 7, 15, 31]
    expected = scipy_hierarchy.linkage(X[:, :1], method)
    assert_allclose(fc.linkage(X, method, algorithm=algorithm), expected)


def test_linkage_warns_on_square_distance_matrix():
    D = squareform(pdist(np.array([0.0, 1, 3, 7, 15])[:, None]))
    with pytest.warns(scipy_hierarchy.ClusterWarning, match="squareform"):
        assert_allclose(fc.linkage(D)[:, 2], 5**0.5 * np.array([1, 2, 4, 8]))


@every_path
def test_linkage_accepts_layouts_without_modifying_input(method, algorithm):
    X = make_gaussian_data(40, 3).astype(np.float32) + np.float32(1000)
    expected = fc.linkage(X.tolist(), method, algorithm=algorithm)
    for form in (X, X.astype(float), np.asfortranarray(X), pd.DataFrame(X)):
        assert_array_equal(fc.linkage(form, method, algorithm=algorithm), expected)
    assert_array_equal(X, make_gaussian_data(40, 3).astype(np.float32) + np.float32(1000))


def test_linkage_shortcuts_and_ordering_match_scipy():
    X = make_gaussian_data(30, 2)
    for method in METHODS:
        assert_allclose(getattr(fc.hierarchy, method)(X), scipy_hierarchy.linkage(X, method))
    assert_array_equal(fc.hierarchy.fclusterdata(X, 1), scipy_hierarchy.fclusterdata(X, 1))
    ordered = fc.hierarchy.optimal_leaf_ordering(fc.linkage(X), X)
    assert_array_equal(fc.linkage(X, optimal_ordering=True), ordered)
    assert set(scipy_hierarchy.__all__) <= set(dir(fc.hierarchy))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones(4), {}, "no n gives 4"),
        ([], {}, "no n gives 0"),
        ([1, np.nan, 2], {}, "NaN or infinity"),
        ([1, -1, 2], {"method": "ward"}, "negative distance"),
        ([1e308, 1, 1], {"method": "ward"}, "cannot hold the squares"),
        ([[1e308], [1], [2]], {}, "cannot hold the squares"),
        ([[1e308], [-1e308]], {}, "beyond the range"),
        ([[1, 2]], {}, "only one row"),
        ([[1, np.inf], [1, 2]], {}, "NaN or infinity"),
        ([[1, 2], [0, 0]], {"metric": "cosine"}, "Row 1 of X is all zeros"),
        ([[1, 2], [3, 3]], {"metric": "correlation"}, "Row 1 of X is constant"),
        (TRIPLES, {"metric": lambda a, b: np.nan}, "NaN or infinity"),
        (TRIPLES, {"metric": lambda a, b: -1, "algorithm": "rows"}, "gave a negative"),
        (TRIPLES, {"metric": lambda a, b: np.nan, "algorithm": "rows"}, "NaN distance"),
        (TRIPLES, {"metric": "minkowski", "metric_params": {"p": 0}}, "p is 0"),
        (TRIPLES, {"method": "ward", "metric": "cityblock"}, "requires the Euclidean"),
        (TRIPLES, {"method": "nearest"}, "method is 'nearest'"),
        (TRIPLES, {"method": (1, 2)}, "four finite numbers"),
        (TRIPLES, {"method": lambda i, j, k: (1, 2)}, "must return"),
        (TRIPLES, {"method": (1e200, 1e200, 0, 0)}, "to infinity"),
        (TRIPLES, {"beta": 0.1}, "flexible"),
        (TRIPLES, {"method": "flexible", "beta": 1}, "below 1"),
        (TRIPLES, {"method": "flexible", "sample_weight": 2}, "no meaning"),
        (TRIPLES, {"sample_weight": [0, 1, 1, 1, 1, 1]}, "zero weight"),
        (TRIPLES, {"metric": "cityblock", "algorithm": "scan"}, "'vector', 'rows'"),
    ],
)
def test_linkage_rejects_invalid_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        fc.hierarchy.linkage(data, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [2, 16, 17, 300, 301, 500])
def test_linkage_fast_path_matches_general_path(method, n):
    X = make_gaussian_data(n, 3).round(1)
    expected = fc.linkage(X, method, sample_weight=1, algorithm="matrix")
    for y in (X, pdist(X), np.repeat(pdist(X), 2)[::2]):
        assert_array_equal(fc.linkage(y, method), expected)


def test_linkage_avoids_or_rejects_oversized_matrix():
    X = make_gaussian_data(300, 2)
    Z = fc.linkage(X, "average", memory_budget=1e5)
    assert_allclose(Z, scipy_hierarchy.linkage(X, "average"))
    with pytest.raises(MemoryError, match=r"needs 8,000\.\d GB.*algorithm='vector'"):
        fc.linkage(np.arange(1e6)[:, None], "flexible")


@pytest.mark.parametrize("metric", ["canberra", "braycurtis", "SEuclidean", "se", "mahal"])
@pytest.mark.parametrize("algorithm", ["matrix", "rows"])
def test_linkage_blockwise_metrics_match_scipy(metric, algorithm):
    X = make_gaussian_data(531, 9)
    actual = fc.linkage(X, "complete", metric, algorithm=algorithm, n_threads=3)
    assert_allclose(actual, scipy_hierarchy.linkage(X, "complete", metric), rtol=1e-12)


@pytest.mark.parametrize(
    "metric", ["cityblock", "sqeuclidean", "chebyshev", "cosine", "correlation", "canberra"]
)
@pytest.mark.parametrize("n", [2, 17, 300, 301])
def test_linkage_small_inputs_match_scipy(metric, n):
    X = make_gaussian_data(n, 5).round(1)
    for method in BY_ROWS:
        expected = scipy_hierarchy.linkage(X, method, metric)
        assert_array_equal(fc.linkage(X, method, metric), expected)
    X[1, 0] = np.nan
    with pytest.raises(ValueError, match="row 1, column 0"):
        fc.linkage(X, "average", metric)


@pytest.mark.parametrize("method", METHODS)
def test_linkage_is_identical_with_transposed_copy(method, monkeypatch):
    y = pdist(make_gaussian_data(531, 3))
    expected = fc.linkage(y, method, sample_weight=1)
    monkeypatch.setattr("fastclust.hierarchy.algorithms.matrix._MIN_TRANSPOSED_ROWS", 0)
    assert_array_equal(fc.linkage(y, method, sample_weight=1), expected)
