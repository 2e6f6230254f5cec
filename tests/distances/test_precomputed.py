import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

import fastclust as fc

X = np.random.default_rng(0).normal(size=(70, 3))
D, LABELS = squareform(pdist(X)), X[:, 0] > 0
FUNCTIONS = {
    "linkage": lambda D, metric: fc.linkage(D, "average", metric),
    "ordered": lambda D, metric: fc.hierarchy.linkage(D, "complete", metric, True),
    "agglomerate": lambda D, metric: fc.agglomerate(D, 4, "average", metric).labels,
    "divisive": fc.divisive,
    "silhouette": lambda D, metric: fc.metrics.silhouette_score(D, LABELS, metric=metric),
    "estimator": lambda D, metric: fc.AgglomerativeClustering(
        4, linkage="average", metric=metric
    ).fit_predict(D),
}
parametrize_functions = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@parametrize_functions
@pytest.mark.parametrize(
    "distances",
    [
        D,
        np.tril(D),
        np.triu(D),
        np.where(np.tri(70, k=-1), D, np.nan),
        np.ma.array(D, mask=np.tri(70, k=-1)),
        D + np.triu(D) * 1e-14,
        pairwise_distances(X.astype(np.float32)),
    ],
)
def test_precomputed_matches_euclidean_rows(function, distances):
    assert_allclose(function(distances, "precomputed"), function(X, "euclidean"), rtol=1e-5)


def replace_entry(matrix, index, value):
    matrix = matrix.copy()
    matrix[index] = value
    return matrix


@parametrize_functions
@pytest.mark.parametrize(
    ("distances", "message"),
    [
        (replace_entry(D, (69, 2), D[69, 2] + 0.001), r"not symmetric: X\[2, 69\]"),
        (replace_entry(replace_entry(D, ([0, 1], [1, 0]), 1e30), (4, 2), 0), "not symmetric"),
        (kneighbors_graph(X, 5, mode="distance").toarray(), "not symmetric"),
        (kneighbors_graph(X, 5, mode="distance"), "(?i)sparse"),
        (sparse.csr_array(D * (D < 3)), "(?i)sparse"),
        (np.exp(-D / 5), "not nearest to itself"),
        (np.tril(np.exp(-D / 5)), "not nearest to itself"),
        (-D, "not nearest to itself"),
        (replace_entry(D, (3, 4), np.nan), "NaN"),
        (D[:, :9], "square"),
    ],
)
def test_precomputed_rejects_invalid_matrix(function, distances, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(distances, "precomputed")


@pytest.mark.parametrize("distances", [sparse.csr_array(D), squareform(D)])
def test_precomputed_accepts_sparse_and_condensed(distances):
    for name in ("linkage", "silhouette"):
        assert_allclose(FUNCTIONS[name](distances, "precomputed"), FUNCTIONS[name](X, "euclidean"))


@pytest.mark.parametrize("name", list(FUNCTIONS)[:-1])
def test_callable_metric_rejects_similarities(name):
    with pytest.raises(ValueError, match="not nearest to itself"):
        FUNCTIONS[name](X, lambda a, b: np.exp(-np.abs(a - b).sum()))


def test_callable_metric_accepts_negative_dot_products():
    expected = hierarchy.linkage(X, "average", lambda a, b: -a @ b)
    assert_allclose(fc.linkage(X, "average", lambda a, b: -a @ b), expected)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "ward", "median"])
def test_linkage_clips_negative_rounding_error(method):
    distances = replace_entry(pdist(X), 5, -2e-16)
    Z = fc.hierarchy.linkage(distances, method, optimal_ordering=True)
    assert 0 <= Z[0, 2] < 1e-15
    assert_allclose(Z[:, 2], hierarchy.linkage(distances, method)[:, 2], atol=1e-15)
    assert fc.hierarchy.fcluster(Z, 70, "maxclust").min() == 1
    assert fc.divisive(distances)[0, 2] >= 0


def test_linkage_warns_for_distance_matrix_as_rows():
    with pytest.warns(hierarchy.ClusterWarning, match="metric='precomputed'"):
        fc.hierarchy.linkage(D + np.eye(70) * 2e-16)


@pytest.mark.parametrize(
    "rows",
    [
        np.random.default_rng(0).dirichlet([2, 2, 2], 70),
        np.random.default_rng(0).dirichlet([2, 2, 2], 70).astype(np.float32),
        np.c_[X, np.full(70, 0.1)],
    ],
)
def test_mahalanobis_rejects_singular_covariance(rows):
    functions = [FUNCTIONS[name] for name in ("linkage", "divisive", "silhouette")]
    for function in (*functions, lambda X, metric: fc.linkage_vector(X, "single", metric)):
        with pytest.raises(ValueError, match="singular"):
            function(rows, "mahalanobis")


def test_mahalanobis_is_scale_invariant():
    Z = fc.linkage(X * [1e-9, 1, 1e9], "complete", "mahalanobis")
    assert_array_equal(Z[:, :2], hierarchy.linkage(X, "complete", "mahalanobis")[:, :2])


def test_silhouette_rejects_sample_with_one_cluster():
    labels = np.arange(70) == 69
    with pytest.raises(ValueError, match="larger sample_size"):
        fc.metrics.silhouette_score(X, labels, sample_size=5, random_state=0)
