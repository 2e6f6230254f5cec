import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import fastclust as fc
from fastclust.hierarchy import METHODS, link_small_input


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [2, 3, 15, 16, 17, 33, 300])
def test_small_input_gives_the_planned_tree(method, n_rows):
    rng = np.random.default_rng(n_rows)
    untied = rng.normal(size=(n_rows, 5))
    tied = np.asfortranarray(rng.integers(3, size=(n_rows, 4)), np.float32)
    for y in (untied, tied, 1e90 * untied, 1e-90 * untied, pdist(untied), pdist(tied)):
        original = y.copy()
        actual = link_small_input(y, method, "euclidean")
        assert_array_equal(actual, fc.hierarchy.linkage(y, method, algorithm="matrix"))
        assert_array_equal(y, original)
    assert_allclose(fc.linkage(untied, method), hierarchy.linkage(untied, method))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200, 1e-200])
@pytest.mark.parametrize("shape", [(6,), (6, 2)])
def test_extreme_values_take_the_general_path(value, shape):
    y = np.ones(shape)
    y.flat[-1] = value
    assert link_small_input(y, "ward", "euclidean") is None


@pytest.mark.parametrize(
    "y", [np.ones(4), -np.ones(3), np.ones((3, 3)), np.ones((1, 2)), np.ones((301, 2)), np.ones(0)]
)
def test_unusual_input_takes_the_general_path(y):
    assert link_small_input(y, "average", "euclidean") is None
