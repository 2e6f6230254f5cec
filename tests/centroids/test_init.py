import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.cluster import kmeans_plusplus

import fastclust as fc
from tests.oracles import kmeans as naive


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.float64, 1e9)])
@pytest.mark.parametrize(("n", "d", "k"), [(70, 1, 5), (9000, 3, 30), (2500, 17, 20)])
def test_kmeans_seeds_match_naive_greedy_kmeans_plusplus(n, d, k, dtype, offset, is_weighted):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, d)) + offset).astype(dtype)
    weights = rng.integers(4, size=n) / 3 if is_weighted else None
    expected = naive.run_kmeans_plusplus(X, k, np.random.default_rng(1), weights)
    assert_array_equal(fc.kmeans_seeds(X, k, sample_weight=weights, rng=1), expected)


@pytest.mark.parametrize("d", [4, 40])
def test_kmeans_seeds_match_sklearn_for_same_random_state(d):
    X = np.random.default_rng(0).normal(size=(3000, d))
    seeds = fc.kmeans_seeds(X, 25, rng=np.random.RandomState(0))
    assert_array_equal(seeds, kmeans_plusplus(X, 25, random_state=0)[1])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_init_never_selects_zero_weight_rows(init):
    X = np.arange(50.0)[:, None]
    result = fc.kmeans(X, 5, init, sample_weight=np.arange(50) % 10 == 0, rng=0)
    assert sorted(result.centers.ravel()) == [0, 10, 20, 30, 40]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_subsampled_seeds_cover_small_clusters_on_any_thread_count(is_weighted):
    rng = np.random.default_rng(0)
    X, outliers = rng.normal(size=(100_000, 2)), np.arange(7, 100_000, 11_000)
    X[outliers, 0] = 1e4 * np.arange(1, 1 + len(outliers))
    weights = np.arange(len(X)) % 2 if is_weighted else None
    first, *others = (
        fc.kmeans_seeds(X, 40, sample_weight=weights, rng=0, n_threads=n) for n in (1, 2, 7)
    )
    assert set(outliers) <= set(first)
    assert not is_weighted or weights[first].all()
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("init", [None, 3, lambda X, n_clusters, rng: None])
def test_scalar_init_raises_with_the_accepted_forms(init):
    with pytest.raises(ValueError, match=r"init is (None|3)\. Give a name such as"):
        fc.kmeans([[0], [1], [5]], 2, init)
