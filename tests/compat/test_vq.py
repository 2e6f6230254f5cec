"""`fastclust.vq` matches SciPy, except where SciPy's results are inexact."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import vq as scipy_vq

from fastclust import vq
from tests.support import TRIPLE_LABELS, TRIPLES

SHAPES = [(300,), (300, 2), (3000, 7), (10, 20)]


def assert_same(actual, expected, rtol=1e-9):
    for a, b in zip(actual, expected, strict=True):
        assert_allclose(a, b, rtol=rtol, atol=rtol * 1e3, strict=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize("shape", SHAPES)
def test_vq_and_whiten_match_scipy(shape, dtype):
    X = (np.random.default_rng(0).normal(size=shape) * 100).astype(dtype)
    assert_same(vq.vq(X, X[:5] + 1), scipy_vq.vq(X, X[:5] + 1), rtol=1e-4)
    assert_allclose(vq.whiten(X), scipy_vq.whiten(X), rtol=1e-5, strict=True)


@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
@pytest.mark.parametrize("seeding", [{"rng": 3}, {"seed": 3}])
@pytest.mark.parametrize("shape", SHAPES)
def test_kmeans_matches_scipy_for_same_seed(shape, seeding):
    X = np.random.default_rng(1).normal(size=shape)
    for minit in ("random", "points", "++"):
        assert_same(
            vq.kmeans2(X, 4, minit=minit, **seeding), scipy_vq.kmeans2(X, 4, minit=minit, **seeding)
        )
    assert_same(vq.kmeans(X, 4, 3, 0, **seeding), scipy_vq.kmeans(X, 4, 3, 0, **seeding))
    assert_allclose(vq.kmeans(X, X[:4], thresh=0.01)[0], scipy_vq.kmeans(X, X[:4], thresh=0.01)[0])


@pytest.mark.parametrize("module", [vq, scipy_vq])
@pytest.mark.parametrize("name", ["kmeans", "kmeans2"])
@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
def test_kmeans_uses_global_rng_unless_rng_is_passed(module, name, monkeypatch):
    def uses_global_rng(**arguments):
        global_rng = np.random.RandomState(0)
        monkeypatch.setattr(np.random.mtrand, "_rand", global_rng)
        getattr(module, name)(TRIPLES.astype(float), 2, **arguments)
        return global_rng.random() != np.random.RandomState(0).random()

    assert uses_global_rng()
    assert uses_global_rng(seed=None)
    assert not uses_global_rng(rng=None)
    with pytest.raises(TypeError):
        uses_global_rng(rng=None, seed=1)


def test_kmeans_drops_or_reports_empty_clusters():
    assert vq.kmeans(TRIPLES, [[0.0], [99.0], [12.0]])[0].tolist() == [[1], [11]]
    with pytest.warns(UserWarning, match="empty"):
        assert vq.kmeans2(TRIPLES, [[0.0], [99.0], [12.0]])[0].tolist() == [[1], [99], [11]]
    with pytest.raises(scipy_vq.ClusterError):
        vq.kmeans2(TRIPLES, [[0.0], [99.0]], missing="raise")


def test_vq_is_exact_for_float32_far_from_origin():
    X = np.tile(5e6 + TRIPLES, (10, 8)).astype(np.float32)
    codes, distances = vq.vq(X, X[[1, 4]])
    assert codes[:6].tolist() == TRIPLE_LABELS
    assert_allclose(distances[:6], np.sqrt(8) * np.array([1, 0, 1, 1, 0, 1]), rtol=1e-7)


def test_kmeans2_and_whiten_accumulate_float32_exactly():
    X = np.repeat(np.float32([[0.1, 1], [100.7, 3]]), 1_000_000, axis=0)
    assert_array_equal(vq.kmeans2(X, X[[0, -1]], iter=1)[0], X[[0, -1]])
    assert_allclose(vq.whiten(X)[0], [0.1 / 50.3, 1], rtol=1e-6)


@pytest.mark.parametrize("X", [TRIPLES * 1e160, TRIPLES * 1e-170, np.float32(TRIPLES * 1e20)])
def test_vq_handles_extreme_magnitudes(X):
    codes, distances = vq.vq(X, X[[1, 4]])
    assert codes.tolist() == TRIPLE_LABELS
    assert_allclose(distances, X[1] * [1, 0, 1, 1, 0, 1], rtol=1e-5)
    assert_allclose(np.sort(vq.kmeans(X, 2, rng=0)[0], axis=0), X[[1, 4]], rtol=1e-6)
    assert_allclose(vq.whiten(X), TRIPLES / TRIPLES.std(), rtol=1e-6)


def test_kmeans_distortion_matches_returned_code_book():
    X = np.arange(10.0)[:, None] ** 2 * 1e-7
    code_book, distortion = vq.kmeans(X, X[:2])
    assert distortion == pytest.approx(np.abs(X - code_book.T).min(axis=1).mean(), rel=1e-12, abs=0)


@pytest.mark.parametrize("thresh", [1e-5, 0.02])
def test_kmeans_ranks_runs_by_final_centers(thresh):
    X = np.random.default_rng(0).normal(size=(150, 3))
    for seed in range(5):
        actual, expected = (
            module.kmeans(X, 4, thresh=thresh, rng=seed) for module in (vq, scipy_vq)
        )
        assert_allclose(actual[0], expected[0])
