"""`hdbscan` against its definition and against scikit-learn."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import HDBSCAN

import fastclust as fc
from fastclust.density.common import number_clusters
from tests.density.support import make_rows
from tests.oracles.density import run_hdbscan

ALGORITHMS = ["kd_tree", "brute"]


def assert_same_result(actual, expected, rows=slice(None)):
    """Compare `actual` with the given `rows` of `expected`, whatever the clusters' numbers."""
    assert_array_equal(actual.labels, number_clusters(expected.labels[rows]))
    assert_array_equal(actual.probabilities, expected.probabilities[rows])
    assert_array_equal(actual.outlier_scores, expected.outlier_scores[rows])


@pytest.mark.parametrize("kind", ["normal", "grid", "duplicates"])
@pytest.mark.parametrize("n_features", [1, 2, 9])
@pytest.mark.parametrize(("min_size", "min_samples"), [(2, 1), (6, 4), (4, 20)])
def test_hdbscan_matches_oracle(kind, n_features, min_size, min_samples):
    X = make_rows(kind, 70, n_features, seed=min_size)
    D = cdist(X, X)
    epsilon = float(np.quantile(D, 0.1)) + 1e-3
    for method, epsilon_factor in [("eom", 0), ("leaf", 1)][:: 1 if min_size > 2 else 2]:
        labels, strengths = run_hdbscan(D, min_size, min_samples, method, epsilon * epsilon_factor)
        for algorithm in ALGORITHMS:
            options = {
                "cluster_selection_epsilon": epsilon * epsilon_factor,
                "algorithm": algorithm,
            }
            result = fc.hdbscan(
                X, min_size, min_samples, cluster_selection_method=method, **options
            )
            assert_array_equal(result.labels, labels)
            assert_allclose(result.probabilities, strengths)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 60},
        {"min_cluster_size": 400, "allow_single_cluster": True},
        {"cluster_selection_epsilon": 50.0, "allow_single_cluster": True},
    ],
)
def test_hdbscan_matches_scikit_learn_without_ties(options):
    # A larger `min_samples` makes mutual reachability distances tie.
    X, options = make_rows("normal", 600, 2), {"min_cluster_size": 8, "min_samples": 1} | options
    result, expected = fc.hdbscan(X, **options), HDBSCAN(**options, copy=True).fit(X)
    assert_array_equal(result.labels, number_clusters(expected.labels_))
    assert_allclose(result.probabilities, expected.probabilities_)


@pytest.mark.parametrize("kind", ["normal", "grid", "duplicates"])
@pytest.mark.parametrize(("n_features", "min_samples"), [(2, 5), (2, 90), (48, 5), (48, 40)])
def test_hdbscan_is_independent_of_row_order_algorithm_and_threads(kind, n_features, min_samples):
    X, order = make_rows(kind, 1500, n_features), np.random.default_rng(0).permutation(1500)
    expected = fc.hdbscan(X, 10, min_samples, algorithm="kd_tree", n_threads=1)
    assert expected.n_clusters > 1
    for algorithm in ALGORITHMS:
        actual = fc.hdbscan(X[order], 10, min_samples, algorithm=algorithm, n_threads=4)
        assert_same_result(actual, expected, order)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", [1, 2**-20])
def test_weights_equal_repeated_rows(algorithm, unit):
    X = make_rows("normal", 300, 2)
    counts = np.random.default_rng(0).choice([0, 1, 1, 2, 3, 70], 300, p=[0.2] * 4 + [0.18, 0.02])
    repeated = fc.hdbscan(X.repeat(counts, axis=0), 60, 40)
    result = fc.hdbscan(X, 60 * unit, 40 * unit, sample_weight=counts * unit, algorithm=algorithm)
    labels = result.labels.repeat(counts)
    assert_array_equal(number_clusters(labels), repeated.labels)
    assert_array_equal(result.probabilities.repeat(counts), repeated.probabilities)
    assert_array_equal(result.predict(X), result.labels)
    assert_array_equal(result.weights, np.bincount(labels[labels >= 0]) * unit)


def test_hdbscan_reads_sparse_rows_precomputed_distances_and_cosine():
    X = make_rows("grid", 120, 5)
    expected = fc.hdbscan(X, 6)
    assert_same_result(fc.hdbscan(sparse.csr_array(X), 6), expected)
    assert_same_result(fc.hdbscan(cdist(X, X), 6, metric="precomputed"), expected)
    X = make_rows("normal", 80, 5)
    D = cdist(X, X, "cosine") * ~np.eye(80, dtype=bool)
    assert_array_equal(fc.hdbscan(X, 6, metric="cosine").labels, run_hdbscan(D, 6, 6)[0])


@pytest.mark.parametrize("X", [[[1.0]] * 6, [[0], [1], [2], [3], [4]]])
def test_hdbscan_without_split_is_noise_unless_single_cluster_is_allowed(X):
    assert fc.hdbscan(X, 3, 2).labels.tolist() == [-1] * len(X)
    assert fc.hdbscan(X, 3, 2, allow_single_cluster=True).labels.tolist() == [0] * len(X)
    assert fc.hdbscan(X, 7, 2, allow_single_cluster=True).labels.tolist() == [-1] * len(X)
    assert fc.hdbscan(X, 3, 2).predict_proba([[1]]).shape == (1, 0)


def test_extract_clusters_equals_new_fit():
    X, options = make_rows("normal", 400, 2), {"cluster_selection_method": "leaf"}
    actual = fc.hdbscan(X, 5, 4).extract_clusters(12, **options)
    assert_same_result(actual, fc.hdbscan(X, 12, 4, **options))


@pytest.mark.parametrize("eps", [0, 1, 2, 100])
def test_cut_equals_core_rows_of_dbscan(eps):
    X = make_rows("grid", 300, 2)
    dbscan, expected = fc.dbscan(X, eps, 6), np.full(300, -1)
    expected[dbscan.core_indices] = dbscan.labels[dbscan.core_indices]
    assert_array_equal(fc.hdbscan(X, 9, 6).cut(eps, min_cluster_size=1), expected)


def test_condensed_tree_describes_selected_clusters():
    result = fc.hdbscan(make_rows("normal", 400, 2), 10)
    tree = result.condensed_tree
    selected = np.sort(tree[tree["label"] >= 0], order="label")
    assert_array_equal(selected["size"], result.sizes)
    assert_array_equal(selected["stability"], result.stabilities)
    assert_array_equal(tree["birth_distance"][:-1], tree["split_distance"][tree["parent"][:-1]])
    assert tree["size"][-1] == 400


def test_outlier_scores_follow_definition():
    # Each group's densest distance is 1, and the last row joins them at 64.
    result = fc.hdbscan([[0], [1], [3], [20], [21], [25], [89]], 3, 1)
    assert_allclose(result.outlier_scores, [0, 0, 0, 0, 0, 0, 1 - 2 / 64])
    result = fc.hdbscan([[0], [1], [3], [20], [21], [25], [89]], 2, 1)
    assert_allclose(result.outlier_scores, [0, 0, 1 / 2, 0, 0, 3 / 4, 1 - 1 / 64])


@pytest.mark.parametrize("kind", ["normal", "duplicates"])
@pytest.mark.parametrize("n_features", [2, 30])
def test_predictions_agree_with_fit(kind, n_features, tmp_path):
    X = make_rows(kind, 500, n_features)
    fc.save(fc.hdbscan(X, 6, 3), tmp_path / "model")
    result = pickle.loads(pickle.dumps(fc.load(tmp_path / "model")))
    assert_array_equal(result.predict(X), result.labels)
    assert_array_equal(result.score_outliers(X), result.outlier_scores)
    memberships, is_member = result.predict_proba(X), result.labels >= 0
    assert_array_equal(memberships.argmax(axis=1)[is_member], result.labels[is_member])
    assert memberships.min() > 0
    assert memberships.sum(axis=1).max() < 1 + 1e-12
    if kind == "normal":
        assert_allclose(memberships.sum(axis=1)[is_member], result.probabilities[is_member])
    assert result.predict(X[:3] + 1000).tolist() == [-1] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_cluster_size": 1}, "min_cluster_size is 1"),
        ({"min_cluster_size": None}, "min_cluster_size is None"),
        ({"min_samples": 0}, "min_samples is 0"),
        ({"min_samples": 7}, "min_samples is 7, but the number of rows is only 6"),
        ({"sample_weight": 0.5}, "total sample_weight is only 3"),
        ({"cluster_selection_method": "best"}, "cluster_selection_method is 'best'"),
        ({"cluster_selection_epsilon": -1}, "cluster_selection_epsilon is -1"),
        ({"max_cluster_size": 4}, "max_cluster_size is 4, below"),
    ],
)
def test_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fc.hdbscan(np.arange(6)[:, None], **options)
