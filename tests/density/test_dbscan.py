"""`dbscan` against its definition and against scikit-learn."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

import fastclust as fc
from tests.density.support import make_rows
from tests.oracles.density import run_dbscan


def assert_matches_oracle(result, D, weights=None):
    labels, core_indices = run_dbscan(D, result.eps, result.min_samples, weights)
    assert_array_equal(result.labels, labels)
    assert_array_equal(result.core_indices, core_indices)
    assert_array_equal(result.sizes, np.bincount(labels[labels >= 0]))
    if weights is not None:
        assert_array_equal(result.weights, np.bincount(labels + 1, weights)[1:])


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("n_features", [1, 2, 5, 40])
@pytest.mark.parametrize("seed", range(3))
def test_dbscan_matches_oracle_with_distances_at_eps(algorithm, n_features, seed):
    X, rng = make_rows("grid", 450, n_features, seed), np.random.default_rng(seed)
    D, weights = cdist(X, X), [None, rng.integers(4, size=450), rng.random(450) * 3][seed]
    for quantile, min_samples in [(0.001, 1), (0.01, 4), (0.05, 30), (0.5, 250), (1, 451)]:
        eps = np.quantile(D, quantile, method="lower")
        options = {"algorithm": algorithm, "sample_weight": weights, "n_threads": 3}
        result = fc.dbscan(X, eps, min_samples, **options)
        assert_matches_oracle(result, D, weights)
        assert_array_equal(result.predict(X), result.labels)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("eps", [0.07, 0.2, 1.0])
def test_dbscan_matches_scikit_learn_across_threads(algorithm, eps):
    X = make_rows("duplicates", 6000, 2)
    expected = DBSCAN(eps, min_samples=7).fit(X)
    result = fc.dbscan(X, eps, 7, algorithm=algorithm, n_threads=4)
    assert_array_equal(result.labels, expected.labels_)
    assert_array_equal(result.core_indices, expected.core_sample_indices_)


@pytest.mark.parametrize("metric", ["cosine", "cityblock", "chebyshev", "sqeuclidean", "canberra"])
@pytest.mark.parametrize("n_features", [3, 70])
def test_dbscan_supports_metric(metric, n_features):
    X = make_rows("normal", 300, n_features)
    D = cdist(X, X, metric)
    assert_matches_oracle(fc.dbscan(X, np.quantile(D, 0.02), 6, metric=metric), D)


def test_dbscan_reads_sparse_rows_and_precomputed_distances():
    X = make_rows("grid", 200, 3)
    D = cdist(X, X)
    assert_matches_oracle(fc.dbscan(sparse.csr_array(X), 1.5, 5), D)
    result = fc.dbscan(D, 1.5, 5, metric="precomputed")
    assert_matches_oracle(result, D)
    with pytest.raises(ValueError, match="fitted to precomputed distances"):
        result.predict(X)


def test_dbscan_counts_fractional_weights_that_sum_to_min_samples():
    assert fc.dbscan(np.arange(50)[:, None], 50, 5, sample_weight=0.1).sizes.tolist() == [50]


def test_predict_gives_lowest_cluster_within_eps(tmp_path):
    X, queries = make_rows("grid", 300, 2), make_rows("grid", 100, 2, seed=0) + 0.5
    result = fc.dbscan(X, 1.0, 12)
    is_near = cdist(queries, X[result.core_indices]) <= 1.0
    lowest = np.where(is_near, result.labels[result.core_indices], len(X)).min(axis=1)
    fc.save(result, tmp_path / "model")
    X[:] = 0
    for copy in (result, pickle.loads(pickle.dumps(result)), fc.load(tmp_path / "model")):
        assert_array_equal(copy.predict(queries), np.where(is_near.any(axis=1), lowest, -1))


def test_scores_omit_noise():
    X = make_rows("normal", 300, 2)
    result = fc.dbscan(X, 0.5, 6)
    is_member = result.labels >= 0
    expected = fc.metrics.silhouette_score(X[is_member], result.labels[is_member])
    assert not is_member.all()
    assert fc.metrics.silhouette_score(X, result) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": -1}, "eps is -1"),
        ({"eps": np.nan}, "eps is nan"),
        ({"min_samples": 0}, "min_samples is 0"),
        ({"min_samples": "5"}, "min_samples is '5'"),
        ({"algorithm": "grid"}, "algorithm is 'grid'"),
        ({"sample_weight": [1, -1, 1]}, "negative weight"),
    ],
)
def test_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fc.dbscan([[0], [1], [2]], **{"eps": 1} | options)
