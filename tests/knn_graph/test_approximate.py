"""Approximate neighbors meet their recall, with exact distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from fastclust.knn_graph.approximate import _GraphBuilder


def make_embeddings(kind, n_rows=9000):
    """Return separated groups on a 7-dimensional manifold, or rows with no structure."""
    rng = np.random.default_rng(0)
    if kind == "noise":
        return rng.normal(size=(n_rows, 64)).astype(np.float32)
    latent = rng.normal(size=(n_rows, 7)) + 3 * rng.normal(size=(5, 7))[np.arange(n_rows) % 5]
    X = (latent @ rng.normal(size=(7, 64))).astype(np.float32)
    if kind == "dirty":
        X[::3], X[1:9] = X[0], X[1:9] * 1e4
    return X


@pytest.fixture
def is_approximate(monkeypatch):
    outcomes, original = [], _GraphBuilder.run

    def record(*args):
        outcomes.append(original(*args))
        return outcomes[-1]

    monkeypatch.setattr(_GraphBuilder, "run", record)
    return outcomes


@pytest.mark.parametrize(
    ("kind", "metric", "recall"),
    [
        ("clean", "euclidean", 0.7),
        ("clean", "cosine", 0.98),
        ("dirty", "euclidean", 0.95),
        ("noise", "euclidean", 0.95),
    ],
)
def test_knn_graph_meets_recall(kind, metric, recall, is_approximate):
    X = make_embeddings(kind)
    graph = fc.build_knn_graph(X, 10, metric, recall=recall, n_threads=3)
    indices, distances = graph.indices.reshape(-1, 10), graph.data.reshape(-1, 10)
    radii = fc.build_knn_graph(X, 10, metric).data.reshape(-1, 10)[:, -1:]
    assert (distances <= radii).mean() >= recall
    assert is_approximate[0] == (kind != "noise")  # there the exact search is faster

    points = X / np.linalg.norm(X.astype(float), axis=1, keepdims=True) if metric == "cosine" else X
    squares = ((points[::50, None].astype(float) - points[indices[::50]]) ** 2).sum(axis=2)
    assert_allclose(distances[::50], squares / 2 if metric == "cosine" else np.sqrt(squares))
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(np.c_[indices, np.arange(len(X))])) > 0).all()
    serial = fc.build_knn_graph(X, 10, metric, recall=recall, n_threads=1)
    assert_array_equal(serial.indices, graph.indices)


def test_hdbscan_with_recall_approaches_exact_hierarchy(is_approximate):
    X = make_embeddings("clean")
    expected, actual = fc.hdbscan(X, 50, 10), fc.hdbscan(X, 50, 10, recall=0.95)
    assert is_approximate[0]
    heights = (result.condensed_tree["split_distance"] for result in (actual, expected))
    assert_allclose(*heights, rtol=0.05)
    assert fc.metrics.adjusted_rand_score(expected.cut(12), actual.cut(12)) > 0.95


@pytest.mark.parametrize("recall", [0, 95, None, np.nan])
def test_bad_recall_is_named(recall):
    with pytest.raises(ValueError, match=f"recall is {recall}"):
        fc.build_knn_graph([[0], [1]], 1, recall=recall)
