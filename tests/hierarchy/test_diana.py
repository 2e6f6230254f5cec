import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from scipy.spatial.distance import pdist, squareform

from fastclust.hierarchy import divisive
from fastclust.hierarchy.algorithms import diana as driver
from tests.oracles.trees import list_members, make_points, run_diana


def assert_is_diana(y):
    Z = divisive(y)
    assert is_valid_linkage(Z)
    assert is_monotonic(Z)
    assert (Z[:, 0] < Z[:, 1]).all()
    clusters = list_members(Z)[len(Z) + 1 :]
    assert_array_equal(Z[:, 3], list(map(len, clusters)))
    assert dict(zip(map(frozenset, clusters), Z[:, 2], strict=True)) == run_diana(squareform(y))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("n", [2, 3, 4, 7, 20, 45])
def test_diana_matches_definition(n, tied):
    for seed in range(3):
        assert_is_diana(pdist(make_points(n, tied, seed), "cityblock" if tied else "euclidean"))


@pytest.mark.parametrize("distance", [0.0, 0.1, 1.7e308])
def test_diana_splits_singletons_on_equal_distances(distance):
    assert_is_diana(np.full(30 * 29 // 2, distance))


@pytest.mark.parametrize(("bulk", "outlier"), [(1, 1e18), (1e-300, 1e300), (1e306, 1e308)])
def test_diana_keeps_precision_after_outlier(bulk, outlier):
    D = squareform(pdist(make_points(30, False))) * bulk
    D[0, 1:] = D[1:, 0] = outlier
    assert_is_diana(squareform(D))


def test_diana_is_independent_of_format_threads_and_batching(monkeypatch):
    X = make_points(300, True)
    expected = divisive(pdist(X, "cityblock"), n_threads=1)
    monkeypatch.setattr(driver, "_DISTANCES_PER_CALL", 1)
    assert_array_equal(divisive(X, "cityblock", n_threads=3), expected, strict=True)


@pytest.mark.parametrize("kind", ["duplicates", "equidistant", "nested", "many features"])
def test_diana_is_quadratic_on_unbalanced_trees(kind, monkeypatch):
    n, rng = 600, np.random.default_rng(0)
    radii = rng.permutation(n) + 1.0
    data = {
        "duplicates": rng.integers(2, size=(n, 1)),
        "equidistant": np.ones(n * (n - 1) // 2),
        "nested": squareform(np.maximum.outer(radii, radii), checks=False),
        "many features": rng.normal(size=(n, 500)) * rng.uniform(1, 2, size=(n, 1)),
    }[kind]
    calls, divide = [], driver.split_clusters
    monkeypatch.setattr(driver, "_DISTANCES_PER_CALL", n * n)
    monkeypatch.setattr(driver, "split_clusters", lambda *args: calls.append(1) or divide(*args))
    divisive(data)
    assert len(calls) < 20
