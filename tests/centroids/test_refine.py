import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import fastclust as fc
from tests.support import assert_same_fit, make_gaussian_data

IRIS = load_iris().data
IRIS_OPTIMA = {3: 78.8514, 5: 46.4462, 10: 25.8341}  # proved by Aloise, Hansen and Liberti (2012)
REFINE_MODES = pytest.mark.parametrize("refine", [True, "thorough"])


def compute_min_inertia(X, weights, k):
    """Enumerate every labeling."""
    members = np.eye(k)[list(itertools.product(range(k), repeat=len(X)))] * weights[:, None]
    sums, cluster_weights = np.einsum("lic,if->lcf", members, X), members.sum(axis=1).clip(1e-300)
    return (
        weights @ (X**2).sum(axis=1) - ((sums**2).sum(axis=2) / cluster_weights).sum(axis=1).max()
    )


@pytest.mark.parametrize(("k", "optimum"), IRIS_OPTIMA.items())
def test_refine_reaches_published_iris_optima(k, optimum):
    inertias = [fc.kmeans(IRIS, k, refine=True, rng=seed).inertia for seed in range(10)]
    assert np.mean(inertias) < optimum * 1.002
    assert fc.kmeans(IRIS, k, refine="thorough", rng=0).inertia == pytest.approx(optimum, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_thorough_matches_exhaustive_search_with_weights(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(9, 3)), rng.lognormal(0, 2, 9) * (np.arange(9) != 4)
    fit = fc.kmeans(X, 3, "first", sample_weight=weights, refine="thorough", rng=seed)
    assert fit.inertia == pytest.approx(compute_min_inertia(X, weights, 3))


def test_thorough_tiles_a_grid_with_squares():
    X = np.indices((20, 20)).reshape(2, -1).T
    squares = 100 * 4 * 0.5  # no four points of a grid lie closer than a square's corners
    assert fc.kmeans(X, 100, refine=True, rng=0).inertia > squares * 1.01
    assert fc.kmeans(X, 100, refine="thorough", rng=0).inertia == pytest.approx(squares)


def test_thorough_gives_fixed_point_independent_of_thread_count():
    X = np.random.default_rng(0).random((600, 2))
    one, three = (fc.kmeans(X, 30, refine="thorough", rng=1, n_threads=t) for t in (1, 3))
    assert_same_fit(one, three)
    assert_array_equal(one.labels, cdist(X, one.centers).argmin(axis=1))
    assert_allclose(one.centers, [X[one.labels == c].mean(axis=0) for c in range(30)])


@REFINE_MODES
@pytest.mark.parametrize("variant", ["cosine", "missing", "float32", "int8", "offset"])
def test_refine_lowers_inertia_for_input_variants(variant, refine):
    X = np.random.default_rng(0).normal(size=(150, 3))
    X, options = {
        "cosine": (X, {"metric": "cosine"}),
        "missing": (np.where(np.eye(150, 3), np.nan, X), {"allow_missing": True}),
        "float32": (X.astype(np.float32), {}),
        "int8": ((X * 20).astype(np.int8), {}),
        "offset": (X + 1e9, {}),
    }[variant]
    baseline, refined = (
        fc.kmeans(X, 12, "first", refine=r, rng=0, **options) for r in (False, refine)
    )
    assert refined.inertia < baseline.inertia * 0.98
    assert_array_equal(refined.predict(X), refined.labels)
    if variant == "cosine":
        assert_allclose(np.linalg.norm(refined.centers, axis=1), 1)


def test_thorough_uses_coreset_for_large_input(monkeypatch):
    monkeypatch.setattr("fastclust.centroids.refine._MAX_GENETIC_WORK", 25_000)
    monkeypatch.setattr("fastclust.centroids.refine._THOROUGH_ROUNDS", 0)
    X, weights = IRIS.repeat(40, axis=0), np.tile([0.5, 1.5], 3000)
    fit = fc.kmeans(X, 10, "first", sample_weight=weights, refine="thorough", rng=0)
    assert fit.inertia < 40 * IRIS_OPTIMA[10] * 1.02


def test_thorough_is_robust_to_distant_outlier():
    fit = fc.kmeans(np.vstack([IRIS, np.full(4, 1e12)]), 11, refine="thorough", rng=0)
    assert fit.inertia == pytest.approx(IRIS_OPTIMA[10], abs=1e-4)


@REFINE_MODES
def test_refine_handles_degenerate_problems(refine):
    X = make_gaussian_data(6, 2)
    assert fc.kmeans(X, 6, refine=refine, rng=0).inertia == 0
    assert fc.kmeans(X, 1, refine=refine, rng=0).inertia == pytest.approx(6 * X.var(axis=0).sum())
    with pytest.warns(fc.ConvergenceWarning, match="too few distinct rows"):
        assert fc.kmeans(X.repeat(3, axis=0), 8, refine=refine, rng=0).inertia < 1e-20


def test_refine_rejects_unknown_mode():
    with pytest.raises(ValueError, match="False, True or 'thorough', not 'deep'"):
        fc.kmeans(IRIS, 3, refine="deep")
