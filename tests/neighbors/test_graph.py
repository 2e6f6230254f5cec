"""`NeighborIndex` and `build_knn_graph` against a full matrix of distances."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import fastclust as fc
from fastclust._core import memory
from fastclust.neighbors.block_search import BlockSearch
from tests.oracles.density import find_neighbors

ALGORITHMS = ["kd_tree", "brute"]


def make_rows(kind, n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "grid":
        return rng.integers(6 if n_features < 5 else 2, size=(n_rows, n_features)).astype(float)
    X = rng.normal(size=(n_rows, n_features))
    if kind == "duplicates":
        X[rng.random(n_rows) < 0.4] = 0
    elif kind == "near duplicates":
        X[: n_rows // 3] = X[0] + 1e-6 * X[: n_rows // 3]
    elif kind == "outlier":
        X[5] *= 1e9
    elif kind == "huge value":
        X[5, 0] = 3e38
    elif kind == "large column":
        X[:, 1] *= 1e4
    return X + 1e9 * (kind == "offset")


def assert_graph_matches(graph, D, n_neighbors, rtol=1e-12):
    indices, distances = find_neighbors(D, n_neighbors, exclude_self=True)
    assert graph.shape == D.shape
    assert_array_equal(graph.indices.reshape(indices.shape), indices)
    assert_allclose(graph.data.reshape(indices.shape), distances, rtol=rtol)


KINDS = ["normal", "grid", "duplicates", "near duplicates", "outlier", "large column", "offset"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n_features", [2, 11, 40])
def test_knn_graph_matches_naive_search(kind, algorithm, n_features):
    X = make_rows(kind, 531, n_features)
    graph = fc.build_knn_graph(X, 9, algorithm=algorithm, n_threads=3)
    assert_graph_matches(graph, cdist(X, X), 9)


@pytest.mark.parametrize("kind", ["normal", "grid", "duplicates", "huge value"])
@pytest.mark.parametrize("n_neighbors", [5, 140, 599])
def test_block_search_matches_kd_tree(kind, n_neighbors):
    X = make_rows(kind, 600, 40)
    actual, expected = (fc.build_knn_graph(X, n_neighbors, algorithm=name) for name in ALGORITHMS)
    assert_array_equal(actual.indices, expected.indices)
    assert_array_equal(actual.data, expected.data)


def test_signatures_can_be_inspected():
    assert "radius" in inspect.signature(fc.NeighborIndex.query_radius).parameters


@pytest.mark.parametrize("kind", ["normal", "grid", "near duplicates"])
def test_quantized_search_matches_kd_tree_across_blocks(kind, monkeypatch):
    X, rescanned, original = make_rows(kind, 2100, 64), [], BlockSearch._search_within
    monkeypatch.setattr(
        BlockSearch, "_search_within", lambda *a: rescanned.append(a[1].n) or original(*a)
    )
    expected = fc.build_knn_graph(X, 5, algorithm="kd_tree")
    for n_threads in (1, 4):
        actual = fc.build_knn_graph(X, 5, algorithm="brute", n_threads=n_threads)
        assert_array_equal(actual.indices, expected.indices)
        assert_array_equal(actual.data, expected.data)
    assert rescanned or kind != "near duplicates"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n_neighbors", [1, 8, 60, 150])
def test_query_matches_naive_search(algorithm, n_neighbors):
    X, queries = make_rows("grid", 150, 3), make_rows("grid", 37, 3, seed=1) * 1.5
    actual = fc.NeighborIndex(X, algorithm=algorithm).query(queries, n_neighbors)
    assert_array_equal(actual, find_neighbors(cdist(queries, X), n_neighbors))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("n_features", "radius"), [(3, 0), (3, 3**0.5), (3, np.inf), (40, 13**0.5)]
)
def test_query_radius_includes_distances_at_radius(algorithm, n_features, radius):
    X = make_rows("grid", 400, n_features)
    graph, D = (
        fc.NeighborIndex(X, algorithm=algorithm).query_radius(X[:90], radius),
        cdist(X[:90], X),
    )
    assert_array_equal(graph.tocoo().coords, np.nonzero(radius >= D))
    assert_array_equal(graph.data, D[radius >= D])


def test_query_radius_splits_leaves_with_many_pairs():
    X = make_rows("normal", 1500, 2)
    graph = fc.NeighborIndex(X, n_threads=1).query_radius(X, 100)
    assert_allclose(graph.toarray(), cdist(X, X))


METRICS = ["sqeuclidean", "cosine", "correlation", "cityblock", "chebyshev", "canberra"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_features", [4, 70])
def test_knn_graph_supports_metric(metric, n_features):
    X = make_rows("normal", 300, n_features)
    assert_graph_matches(fc.build_knn_graph(X, 4, metric), cdist(X, X, metric), 4, rtol=1e-9)


def test_knn_graph_supports_metric_params_and_precomputed_distances():
    X = make_rows("normal", 80, 3)
    D = cdist(X, X, "minkowski", p=3)
    assert_graph_matches(fc.build_knn_graph(X, 4, "minkowski", metric_params={"p": 3}), D, 4)
    assert_graph_matches(fc.build_knn_graph(D, 4, "precomputed"), D, 4)


def test_haversine_neighbors_cross_date_line():
    X = np.random.default_rng(0).uniform([-1.5, -np.pi], [1.5, np.pi], (300, 2))
    D, table = haversine_distances(X), pd.DataFrame(X[:, ::-1], columns=["lon", "lat"])
    assert_graph_matches(fc.build_knn_graph(table, 6, "haversine"), D, 6, rtol=1e-9)
    assert fc.NeighborIndex(X, "haversine").query_radius(X, 0.3).nnz == (D <= 0.3).sum()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_knn_graph_is_independent_of_storage(metric):
    X = (make_rows("normal", 300, 70) * (make_rows("grid", 300, 70) > 0)).astype(np.float16)
    expected = fc.build_knn_graph(X.astype(float), 5, metric)
    actual = fc.build_knn_graph(X, 5, metric)
    assert_array_equal(actual.indices, expected.indices)
    assert_array_equal(actual.data, expected.data)
    actual = fc.build_knn_graph(sparse.csr_array(X.astype(float)), 5, metric)
    assert_array_equal(actual.indices, expected.indices)
    assert_allclose(actual.data, expected.data)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_neighbors_are_independent_of_magnitude(factor, metric):
    X = make_rows("normal", 60, 3)
    indices, distances = fc.NeighborIndex(X * factor, metric).query(X[:9] * 1.1 * factor, 3)
    expected = find_neighbors(cdist(X[:9] * 1.1, X, metric), 3)
    assert_array_equal(indices, expected[0])
    assert_allclose(distances / (factor if metric == "euclidean" else 1), expected[1], atol=1e-15)


def test_index_scales_tables_and_allows_missing_values():
    X = make_rows("large column", 90, 4)
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = find_neighbors(cdist(standardized[:7], standardized), 3)[0]
    assert_array_equal(fc.NeighborIndex(X, scale="zscore").query(X[:7], 3)[0], expected)
    standardized[::3, 0] = np.nan
    graph = fc.build_knn_graph(standardized, 3, allow_missing=True)
    assert_graph_matches(graph, nan_euclidean_distances(standardized), 3, rtol=1e-9)


def test_index_ignores_later_edits_and_survives_storage(tmp_path):
    X = make_rows("normal", 50, 2)
    queries, index = X[:5].copy(), fc.NeighborIndex(X)
    X[:] = 0
    fc.save(index, tmp_path / "index")
    for copy in (index, pickle.loads(pickle.dumps(index)), fc.load(tmp_path / "index")):
        assert copy.query(queries)[0].ravel().tolist() == [0, 1, 2, 3, 4]


def test_query_radius_refuses_graph_beyond_memory(monkeypatch):
    monkeypatch.setattr(memory, "get_available_memory", lambda: 10**7)
    X = make_rows("normal", 3000, 2)
    with pytest.raises(MemoryError, match="Reduce radius"):
        fc.NeighborIndex(X).query_radius(X, 100)


ROWS = make_rows("normal", 10, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.build_knn_graph(ROWS, 10), "n_neighbors is 10, but there are only 9 other"),
        (lambda: fc.build_knn_graph(ROWS, 0), "n_neighbors is 0"),
        (lambda: fc.build_knn_graph(ROWS, 2, algorithm="ball"), "algorithm is 'ball'"),
        (lambda: fc.NeighborIndex(ROWS, "hamming", "kd_tree"), "'kd_tree', which needs"),
        (lambda: fc.NeighborIndex(ROWS, "precomputed"), "needs rows"),
        (lambda: fc.NeighborIndex(ROWS).query(ROWS, 11), "only 10 indexed rows"),
        (lambda: fc.NeighborIndex(ROWS).query([[1, 2, 3]]), "3 features"),
        (lambda: fc.NeighborIndex(ROWS).query([[1, np.nan]]), "NaN"),
        (lambda: fc.NeighborIndex(ROWS).query([[1, 1e300]]), "overflow"),
        (lambda: fc.NeighborIndex(ROWS).query_radius(ROWS, -1), "radius is -1"),
    ],
)
def test_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
