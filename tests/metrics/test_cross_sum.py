import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import fastclust as fc
from fastclust import metrics
from tests.oracles import partitions as oracle

label_pairs = st.lists(st.tuples(st.integers(-2, 3), st.integers(-90, 90)), min_size=1, max_size=90)


@given(label_pairs)
def test_cross_sum_functions_match_set_definition(pairs):
    a, b = zip(*pairs, strict=True)
    expected, table = oracle.compute_distance(a, b), metrics.contingency_matrix(a, b)
    assert fc.partition_distance(a, b) == fc.partition_distance(b, a) == expected
    assert type(fc.partition_distance(a, b)) is int
    assert (
        metrics.table_distance(table) == metrics.table_distance(sparse.csr_array(table)) == expected
    )
    assert (table * metrics.cross_sums(table)).sum() == expected
    assert metrics.object_distances(a, b).tolist() == oracle.compute_object_distances(a, b)
    assert metrics.pairwise_partition_distances([a, b])[0, 1] == expected
    assert fc.partition_distance(a, b, normalize=True) == pytest.approx(
        1 - metrics.rand_score(a, b)
    )


def test_partition_distance_matches_known_values():
    labels = [1, 1, 1, 2, 2, 2, 3, 3]
    assert fc.partition_distance(labels, [1, 2, 3, 1, 3, 1, 3, 3]) == 24
    assert fc.partition_distance(labels, [1, 1, 1, 2, 3, 2, 3, 3]) == 8


@pytest.mark.parametrize("n", [3, 4, 5, 6])
def test_partition_distance_satisfies_axioms_and_theorems(n):
    partitions = list(oracle.enumerate_partitions(n))
    D, ks = metrics.pairwise_partition_distances(partitions), np.max(partitions, axis=1) + 1
    assert_array_equal(D, D.T)
    assert_array_equal(D == 0, np.eye(len(D), dtype=bool))
    assert all((D[:, [via]] + D[via] >= D).all() for via in range(len(D)))
    assert np.argwhere(n * (n - 1) <= D).tolist() == [[0, len(D) - 1], [len(D) - 1, 0]]
    for labels, row, k in zip(partitions, D, ks, strict=True):
        if 1 < k < n:
            nearest = metrics.nearest_partition(labels)
            assert nearest.distance == row[(ks == k) & (row > 0)].min() >= 4
            assert oracle.compute_distance(labels, nearest.labels) == nearest.distance
            assert len(set(nearest.labels)) == k
        for to in range(k + 1):
            assert metrics.move_cost(labels, 0, to) == oracle.compute_distance(
                labels, (to, *labels[1:])
            )


def test_label_metrics_handle_million_clusters():
    rows = np.arange(2_000_000)
    assert fc.partition_distance(rows // 2, (rows + 1) // 2) == 2 * (len(rows) - 1)
    assert metrics.best_match_accuracy(rows // 2, -(rows // 2)) == 1


def test_table_distance_is_exact_beyond_int64():
    assert metrics.table_distance([[2**40, 2**40]]) == 2**81


def test_pairwise_distances_and_medoid_match_oracle():
    rng = np.random.default_rng(0)
    for k in (3, 200):
        partitions = rng.integers(k, size=(5, 150))
        expected = np.array(
            [[oracle.compute_distance(a, b) for b in partitions] for a in partitions]
        )
        assert_array_equal(metrics.pairwise_partition_distances(partitions), expected)
        assert_array_equal(
            metrics.pairwise_partition_distances(pd.DataFrame(partitions.T)), expected
        )
        assert metrics.medoid_partition(partitions) == expected.sum(axis=1).argmin()


def test_partition_distance_merges_signed_zeros():
    assert fc.partition_distance(np.array([0.0, -0.0, 1]), [0, 0, 1]) == 0


def test_partition_distance_separates_mixed_types():
    assert fc.partition_distance([1, "1", 1, "1"], [0, 1, 0, 1]) == 0


def test_cross_sum_functions_reject_invalid_input():
    for call, message in [
        (lambda: fc.partition_distance([0, 1], [0]), r"\[2, 1\], in a and b"),
        (lambda: fc.partition_distance([[0, 1]], [0]), "a must be 1D"),
        (lambda: metrics.table_distance([[1, -1]]), "must hold counts"),
        (lambda: metrics.table_distance([[1, 0.5]]), "must hold counts"),
        (lambda: metrics.nearest_partition([0, 0]), "only one way"),
        (lambda: metrics.move_cost([0, 1], 2, 0), "row is 2"),
        (lambda: metrics.medoid_partition([]), "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("seed", range(30))
def test_best_match_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(1 + seed % 5, size=25)
    b = np.where(rng.random(25) < seed / 30, (a + 1) % 4, rng.integers(4, size=25))
    best = max((np.array(names)[b] == a).mean() for names in itertools.permutations(range(5)))
    assert metrics.best_match_accuracy(a, b) == best
    renamed = metrics.match_labels(a, b)
    assert ((renamed == a).mean(), oracle.compute_distance(renamed, b)) == (best, 0)


@pytest.mark.parametrize("n_clusters", [150, 900])
def test_best_match_equals_dense_assignment(n_clusters):
    rng = np.random.default_rng(0)
    a, noise = rng.integers(n_clusters, size=(2, 4000))
    b = np.where(a % 3, noise, a)
    table = metrics.contingency_matrix(a, b)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert metrics.best_match_accuracy(a, b) == best / 4000
    assert (metrics.match_labels(a, b) == a).sum() == best
