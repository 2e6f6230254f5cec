import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform

from fastclust.hierarchy import optimal_leaf_ordering
from tests.oracles.trees import (
    find_shortest_by_dynamic_programming,
    find_shortest_by_enumeration,
    make_chain,
    make_points,
    sum_path_distances,
)


def compute_path_length(Z, y, scale=1.0):
    ordered = optimal_leaf_ordering(Z, y * scale)
    assert_array_equal(np.sort(ordered[:, :2]), np.sort(Z[:, :2]))
    assert_array_equal(ordered[:, 2:], Z[:, 2:])
    return sum_path_distances(leaves_list(ordered), squareform(y))


def test_ordering_is_optimal_for_five_points():
    y = pdist([[6, 17], [11, 8], [0, 4], [19, 13], [3, 8]], "cityblock")
    assert compute_path_length(linkage(y, "complete"), y) == 45


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("method", ["single", "complete", "centroid"])
def test_ordering_matches_brute_force(method, tied):
    for n in range(2, 12):
        y = pdist(make_points(n, tied, seed=n))
        Z = linkage(y, method)
        assert compute_path_length(Z, y) == pytest.approx(
            find_shortest_by_enumeration(Z, squareform(y))
        )


@pytest.mark.parametrize("method", ["single", "average", "ward"])
@pytest.mark.parametrize("scale", [1.0, 2.0**1012])
def test_ordering_is_optimal_for_large_trees(method, scale):
    Z = linkage(make_points(700, False), method)
    y = np.random.default_rng(0).integers(1000, 2000, size=700 * 699 // 2).astype(float)
    assert compute_path_length(Z, y, scale) == find_shortest_by_dynamic_programming(
        Z, squareform(y)
    )


def test_ordering_is_independent_of_format_and_threads():
    X = make_points(600, True)
    Z = linkage(X, "ward")
    expected = optimal_leaf_ordering(Z, pdist(X, "cityblock"), n_threads=1)
    assert_array_equal(optimal_leaf_ordering(Z, X, "cityblock", n_threads=3), expected)


def test_ordering_sorts_deep_chain():
    order = leaves_list(optimal_leaf_ordering(make_chain(1500), np.arange(1500.0)[:, None]))
    assert_array_equal(order, np.arange(1500)[::-1])


def test_ordering_rejects_wrong_row_count():
    with pytest.raises(ValueError, match="3 points, but Z has 4 leaves"):
        optimal_leaf_ordering(make_chain(4), np.ones(3))
