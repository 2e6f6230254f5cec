"""Each search behind `CentroidIndex` returns the naive neighbors and distances, bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fastclust._core.threads import ThreadExecutor
from fastclust._data.validation import as_local_dataset, read_rows
from fastclust.neighbors import brute
from fastclust.neighbors.index import CentroidIndex, find_two_nearest
from fastclust.neighbors.kd_tree import KdTreeIndex
from fastclust.neighbors.scalar_quantizer import ScalarQuantizer
from tests.oracles import kmeans as naive

WORKERS = ThreadExecutor(2)


def find_naive_neighbors(X, points, n_neighbors):
    sq_distances = naive.compute_sq_distances(X, points)
    indices = sq_distances.argsort(axis=1, kind="stable")[:, :n_neighbors]
    return indices, np.take_along_axis(sq_distances, indices, axis=1)


def assert_index_is_naive(X, points, n_neighbors):
    index, matrix = CentroidIndex(points), read_rows(X, WORKERS)
    expected_indices, expected_squares = find_naive_neighbors(X, points, n_neighbors)
    indices, distances = index.query(matrix, n_neighbors, WORKERS)
    assert_array_equal(indices, expected_indices)
    assert_array_equal(distances, np.sqrt(expected_squares))
    assert_array_equal(index.label_rows(matrix, WORKERS)[1], expected_indices[:, 0])


@pytest.fixture
def force_tree(monkeypatch):
    monkeypatch.setattr("fastclust.neighbors.index._should_use_tree", lambda *_: True)


@st.composite
def draw_search(draw):
    """Return queries, points and `n_neighbors`, with ties, duplicates, offsets and outliers."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    point_count = draw(st.sampled_from([1, 15, 16, 17, 70, 300]))
    shape = point_count + 120, draw(st.sampled_from([1, 2, 3, 5, 8, 11]))
    kind = draw(st.sampled_from(["continuous", "ties", "near ties", "duplicates"]))
    X = rng.integers(3, size=shape) * 0.1 if "ties" in kind else rng.normal(size=shape)
    if kind == "near ties":
        X *= 1 + rng.integers(-2, 3, size=shape) * 2.0**-52
    elif kind == "duplicates":
        X = X[rng.integers(4, size=len(X))]
    X += draw(st.sampled_from([0, 1e9]))
    X[draw(st.sampled_from([0, -1]))] *= draw(st.sampled_from([1, 1e-30, 1e20]))
    return X, X[:point_count].copy(), draw(st.integers(1, min(point_count, 40)))


@settings(max_examples=200)
@given(draw_search())
def test_kd_tree_matches_naive_search(search):
    X, points, n_neighbors = search
    indices, sq_distances = KdTreeIndex(points, WORKERS).query(X, n_neighbors, WORKERS)
    expected_indices, expected_squares = find_naive_neighbors(X, points, n_neighbors)
    assert_array_equal(indices, expected_indices)
    assert_array_equal(sq_distances, expected_squares)


@given(draw_search())
def test_index_matches_naive_search(search):
    assert_index_is_naive(*search)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_kd_tree_reads_low_precision_queries(dtype, force_tree):
    X = np.random.default_rng(0).uniform(0, 99, (700, 3)).astype(dtype)
    assert_index_is_naive(X, X[:200].astype(np.float32), 4)


def test_index_uses_kd_tree_only_for_large_searches_with_few_features():
    rng = np.random.default_rng(0)
    for row_count, n_features, expected in [(20_000, 2, True), (9, 2, False), (2000, 40, False)]:
        index = CentroidIndex(rng.random((3000, n_features)))
        index.query(read_rows(rng.random((row_count, n_features)), WORKERS), 5, WORKERS)
        assert ("_tree_index" in vars(index)) == expected


@pytest.mark.parametrize("n_features", [2, 128])
@pytest.mark.parametrize("exponent", [-700, 700])
def test_index_rescales_extreme_magnitudes(n_features, exponent):
    X = np.random.default_rng(0).normal(size=(2000, n_features))
    index, matrix = (
        CentroidIndex(np.ldexp(X[:80], exponent)),
        read_rows(np.ldexp(X, exponent), WORKERS),
    )
    expected_indices, expected_squares = find_naive_neighbors(X, X[:80], 3)
    indices, distances = index.query(matrix, 3, WORKERS)
    assert_array_equal(indices, expected_indices)
    assert_array_equal(distances, np.ldexp(np.sqrt(expected_squares), exponent))
    assert_array_equal(index.label_rows(matrix, WORKERS)[1], expected_indices[:, 0])


def test_index_answers_query_that_kd_tree_rejects(force_tree):
    X = np.random.default_rng(0).normal(size=(700, 2))
    X[-1] = 1e70
    assert_index_is_naive(X, X[:200], 3)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_kd_tree_query_reports_non_finite_value(value, force_tree):
    X = np.random.default_rng(0).normal(size=(700, 2))
    X[650, 1] = value
    with pytest.raises(ValueError, match="row 650, column 1"):
        CentroidIndex(X[:200]).query(read_rows(X, WORKERS), 3, WORKERS)


def test_index_answers_sparse_queries():
    X = sparse.random_array((200, 900), density=0.02, rng=0, format="csr")
    points = X[:30].toarray()
    expected_indices, expected_squares = find_naive_neighbors(X.toarray(), points, 3)
    indices, distances = CentroidIndex(points).query(read_rows(X, WORKERS), 3, WORKERS)
    assert_array_equal(indices, expected_indices)
    assert_allclose(distances, np.sqrt(expected_squares), rtol=1e-11)


@pytest.mark.parametrize("workers", [None, WORKERS])
@pytest.mark.parametrize("n_neighbors", [1, 7, 600])
def test_find_nearest_matches_stable_argsort_across_blocks(n_neighbors, workers):
    D = np.random.default_rng(0).integers(50, size=(2000, 600)).astype(float)
    indices, distances = brute.find_nearest(
        lambda rows: D[rows], *D.shape, n_neighbors, workers=workers, row_cost=1e3
    )
    assert_array_equal(indices, D.argsort(axis=1, kind="stable")[:, :n_neighbors])
    assert_array_equal(distances, np.sort(D)[:, :n_neighbors])


@pytest.mark.parametrize(
    ("shape", "point_count", "container"),
    [
        ((203, 5), 9, np.asarray),  # the scan
        ((203, 5), 9, sparse.csr_array),
        ((203, 40), 300, np.asarray),  # the quantized index
        ((2100, 2), 4000, np.asarray),  # the kd-tree
    ],
)
def test_find_two_nearest_matches_naive_search(shape, point_count, container):
    rng = np.random.default_rng(0)
    X, points = rng.integers(9, size=shape) * 1.0, rng.integers(9, size=(point_count, shape[1]))
    data = as_local_dataset(read_rows(container(X), WORKERS), WORKERS)
    quantizer = ScalarQuantizer.fit(X) if container is np.asarray else None
    labels, sq_distances = find_two_nearest(data, points * 1.0, quantizer)
    expected = cdist(X, points, "sqeuclidean")
    assert_array_equal(labels, expected.argmin(axis=1))
    assert_allclose(sq_distances, np.sort(expected)[:, :2])
