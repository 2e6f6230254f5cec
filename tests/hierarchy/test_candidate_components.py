"""Threshold linkage of rows with groups of duplicates and near-duplicates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.sparse import csr_array

import fastclust as fc
from fastclust.hierarchy import plan
from fastclust.hierarchy.algorithms import candidate_chain, candidate_scans

from ..oracles.linkage import compute_labels

THRESHOLDS = {"cosine": 0.05, "euclidean": 2.0}
every_method = pytest.mark.parametrize("method", ["complete", "average", "weighted"])
every_metric = pytest.mark.parametrize("metric", THRESHOLDS)


def make_groups(row_count, group_sizes, noise, feature_count=40):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, feature_count))
    members = np.arange(len(group_sizes)).repeat(group_sizes)
    X[: len(members)] = X[members] + noise * rng.normal(size=(len(members), feature_count))
    return rng.permutation(X)


def compute_expected_merges(X, method, metric, threshold):
    Z = scipy_hierarchy.linkage(X, method, metric)
    return Z[Z[:, 2] < threshold]


@every_method
@every_metric
@pytest.mark.parametrize("noise", [1e-3, 0.22])
@pytest.mark.parametrize("group_sizes", [[200, 60, 30, 12, 12, 5, 2], [560]])
@pytest.mark.parametrize(
    ("convert", "budget"), [(np.asarray, None), (np.asarray, 1e5), (csr_array, 1e5)]
)
def test_components_give_scipy_merges(method, metric, noise, group_sizes, convert, budget):
    X, threshold = make_groups(600, group_sizes, noise), THRESHOLDS[metric]
    options = {"distance_threshold": threshold, "algorithm": "scan", "memory_budget": budget}
    result = fc.agglomerate(convert(X), None, method, metric, **options)
    expected = compute_expected_merges(X, method, metric, threshold)
    assert_allclose(result.merges, expected, rtol=1e-6)


@every_method
@pytest.mark.parametrize("threshold", [1.1, 1.5, 9.0])
@pytest.mark.parametrize("n_clusters", [None, 150])
def test_tied_components_give_scipy_labels(method, threshold, n_clusters, monkeypatch):
    rng = np.random.default_rng(0)
    X = 50.0 * rng.integers(8, size=(300, 1)) + rng.integers(2, size=(300, 16)) * (
        np.arange(16) < 6
    )
    options = {"distance_threshold": threshold}
    expected = fc.agglomerate(X, n_clusters, method, algorithm="matrix", **options)
    monkeypatch.setattr(plan, "_should_skip_matrix", lambda job, options: True)
    assert_array_equal(fc.agglomerate(X, n_clusters, method, **options).labels, expected.labels)


@every_method
@every_metric
@pytest.mark.parametrize("noise", [0, 1e-7, 1e-2])
def test_duplicates_need_no_full_matrix_or_refill(method, metric, noise, monkeypatch):
    X = make_groups(3000, [600, *[60] * 10], noise).astype(np.float32)
    bounds, build_initial_lists = [], candidate_chain.build_initial_lists
    monkeypatch.setattr(
        candidate_chain,
        "build_initial_lists",
        lambda *args: bounds.append(args[0]) or build_initial_lists(*args),
    )
    monkeypatch.delattr(plan, "_plan_matrix_or_equivalent")
    monkeypatch.delattr(candidate_scans.MeanScanner, "refill")
    monkeypatch.delattr(candidate_scans.MemberScanner, "refill")
    result = fc.agglomerate(X, None, method, metric, distance_threshold=THRESHOLDS[metric])
    assert np.sort(result.sizes)[-12:].tolist() == [1, *[60] * 10, 600]
    assert [type(screen) for screen in bounds] == [candidate_scans.QuantizedBounds]


@every_method
def test_kdtree_accepts_copies_under_a_threshold(method, monkeypatch):
    X = make_groups(600, [90, 20], 0, feature_count=2)
    monkeypatch.setattr(plan, "_MIN_ROWS_FOR_MEMBERS", 0)
    monkeypatch.delattr(plan, "_plan_matrix_or_equivalent")
    monkeypatch.delattr(candidate_chain, "link")
    expected = compute_labels(compute_expected_merges(X, method, "euclidean", 0.3), len(X))
    assert fc.agglomerate(X, None, method, distance_threshold=0.3).labels.tolist() == expected
