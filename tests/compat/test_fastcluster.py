import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform

import fastclust as fc
from tests.support import TRIPLES

fastcluster = pytest.importorskip("fastcluster")

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
X = np.random.default_rng(0).normal(size=(60, 5))


@pytest.mark.parametrize("method", METHODS)
def test_linkage_and_shortcuts_match_fastcluster(method):
    y, expected = pdist(X), fastcluster.linkage(X, method)
    assert_allclose(fc.linkage(X=y, method=method, preserve_input=False), expected)
    assert_allclose(fc.linkage(X, method, "euclidean", True), expected)
    assert_allclose(getattr(fc, method)(D=y), expected)
    assert_array_equal(y, pdist(X))
    assert_allclose(fc.linkage(X, method, "cityblock"), fastcluster.linkage(X, method, "cityblock"))
    assert fc.linkage(X[:1], method).shape == (0, 4)


@pytest.mark.parametrize("method", METHODS[:3])
def test_linkage_accepts_infinite_distances(method):
    y = pdist(np.vstack([X[:20], X[20:40] + 100]))
    y[y > 50] = np.inf
    assert_allclose(fc.linkage(y, method), fastcluster.linkage(y, method))


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "median"])
@pytest.mark.parametrize("n", [1, 2, 60, 1500])
def test_linkage_vector_matches_fastcluster(method, n):
    rows = np.random.default_rng(n).normal(size=(n, 3))
    assert_allclose(fc.linkage_vector(rows, method), fastcluster.linkage_vector(rows, method))


@pytest.mark.parametrize(
    ("metric", "extraarg"),
    [
        *((name, None) for name in ("sqeuclidean", "cityblock", "chebychev", "canberra")),
        *((name, None) for name in ("cosine", "correlation", "braycurtis")),
        *(("minkowski", p) for p in (0.5, 3, np.inf)),
        ("seuclidean", None),
        ("seuclidean", np.arange(1.0, 6)),
        ("mahalanobis", None),
        ("mahalanobis", np.eye(5) + 0.5),
        (lambda u, v: abs(u - v).sum() ** 0.5, None),
    ],
)
def test_linkage_vector_supports_metrics_and_extraarg(metric, extraarg):
    expected = fastcluster.linkage_vector(abs(X), "single", metric, extraarg)
    assert_allclose(fc.linkage_vector(abs(X), metric=metric, extraarg=extraarg), expected)


@pytest.mark.parametrize(
    "metric",
    [
        *("hamming", "jaccard", "yule", "matching", "sokalmichener", "dice"),
        *("rogerstanimoto", "russellrao", "sokalsneath", "kulsinski"),
    ],
)
def test_linkage_vector_supports_boolean_metrics(metric):
    rows = np.random.default_rng(0).integers(3, size=(50, 30))
    Z, expected = (module.linkage_vector(rows, "single", metric) for module in (fc, fastcluster))
    assert_allclose(scipy_hierarchy.cophenet(Z), scipy_hierarchy.cophenet(expected))


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_ward_handles_extreme_magnitudes(scale):
    heights = scale * np.array([1, 1, 3**0.5, 3**0.5, 10 * 3**0.5])
    assert_allclose(fc.linkage_vector(TRIPLES * scale, "ward")[:, 2], heights)
    assert_allclose(fc.ward(pdist(TRIPLES) * scale)[:, 2], heights)


@pytest.mark.parametrize("n", [5, 1500])
def test_cosine_distance_never_rounds_below_zero(n):
    rows = np.outer(np.resize([1, 3, 7, 0.1, 11], n), [0.1, 0.2, 0.7])
    Z = fc.linkage_vector(rows, "single", "cosine")
    assert scipy_hierarchy.is_valid_linkage(Z)
    assert 0 <= Z[:, 2].min() <= Z[:, 2].max() <= 1e-15


@pytest.mark.parametrize("function_name", ["linkage", "linkage_vector"])
def test_linkage_warns_and_reads_square_distance_matrix_as_rows(function_name):
    D = squareform(pdist(np.array([0.0, 1, 3, 7, 15])[:, None]))
    with pytest.warns(scipy_hierarchy.ClusterWarning, match="squareform"):
        assert_allclose(getattr(fc, function_name)(D)[:, 2], 5**0.5 * np.array([1, 2, 4, 8]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, "average"), "method is 'average'"),
        ((X, "ward", "cosine"), "requires the Euclidean"),
        ((X, "single", "cosine", 3), "extraarg is given"),
        ((pdist(X),), "must be 2-D"),
        ((X * [0, 1, 1, 1, 1], "single", "seuclidean"), "positive variance"),
        ((X, "single", "mahalanobis", -np.eye(5)), "positive semi-definite"),
        ((X * np.nan, "single", "dice"), "NaN"),
    ],
)
def test_linkage_vector_rejects_invalid_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fc.linkage_vector(*arguments)


def test_linkage_allows_missing_values_under_ward_with_any_metric():
    rows = [[0, 0], [3, None], [1, 1]]
    expected = fastcluster.linkage(np.array([6.0, 2.0, 4.0]), "ward")
    assert_allclose(fc.linkage(rows, "ward", "cityblock", allow_missing=True), expected)
    assert fc.linkage(rows[1:2], allow_missing=True).shape == (0, 4)


@pytest.mark.parametrize("method", ["average", "ward"])
@pytest.mark.parametrize("convert", [list, lambda rows: np.array(rows, object)])
def test_linkage_reads_mixed_cells_under_gower(method, convert):
    rows = convert([[0, "a", False], [1, "a", False], [4, "b", True]])
    expected = fastcluster.linkage(np.array([1 / 8, 1, 11 / 12]), method)
    assert_allclose(fc.linkage(rows, method, "gower"), expected)
    assert fc.linkage(rows[:1], method, "gower").shape == (0, 4)
