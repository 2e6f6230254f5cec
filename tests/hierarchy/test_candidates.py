"""Complete, average and weighted linkage from lists of candidates."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import fastclust as fc
from fastclust.hierarchy import plan
from fastclust.hierarchy.algorithms import candidate_chain, pairwise_bounds

from ..oracles.linkage import assert_valid_merges, compute_labels

METHODS = ["average", "weighted", "complete"]
METRICS = ["cosine", "correlation", "sqeuclidean", "euclidean"]


def make_rows(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    if kind == "hub":  # short rows are near everything, and one cluster takes the rest in turn
        return X * rng.uniform(0.2, 3, (n, 1)) + 0.3
    if kind == "groups":  # more rows are within rounding of each other than a list holds
        X[: n // 3] = X[0] + 1e-4 * X[: n // 3]
    if kind == "duplicates":
        X[: n // 2] = X[rng.integers(5, size=n // 2)]
    if kind == "pairs":
        X[: n // 8] = X[-(n // 8) :]
    if kind == "grid":
        X = rng.integers(1, 4, (n, d)).astype(float)
        X[:, :2] = 0, 5
    if kind == "outlier":
        X[3], X[:, 1] = 1e6 * X[3], X[:, 1] + 1e3
    return rng.permutation(X)


def assert_same_tree(Z, expected):
    assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-10, atol=1e-14)


@pytest.fixture
def force_candidate_lists(monkeypatch):
    monkeypatch.setattr(plan, "_should_skip_matrix", lambda job, options: True)


@pytest.fixture
def forbid_matrix(monkeypatch, force_candidate_lists):
    monkeypatch.delattr(plan, "_plan_matrix_or_equivalent")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("kind", "d"), [("gaussian", 5), ("gaussian", 70), ("hub", 70)])
def test_candidates_match_scipy_when_lists_are_exhausted(kind, d, method, metric):
    X = make_rows(kind, 1100, d)
    Z = fc.hierarchy.linkage(X, method, metric, algorithm="scan")
    assert_same_tree(Z, scipy_hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["groups", "outlier"])
def test_candidates_match_scipy_despite_quantization_error(kind, method, metric):
    X = make_rows(kind, 400, 40)
    Z = fc.hierarchy.linkage(X, method, metric, algorithm="scan")
    assert_same_tree(Z, scipy_hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("kind", "d"), [("duplicates", 40), ("grid", 7), ("grid", 40)])
def test_candidates_merge_closest_pair_under_ties(kind, d, form, method, metric):
    X = make_rows(kind, 260, d)
    Z = fc.hierarchy.linkage(form(X), method, metric, algorithm="scan")
    assert_valid_merges(Z, pdist(X, metric), method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_distinct", [1, 2, 3])
def test_candidates_handle_few_distinct_rows(n_distinct, method):
    X = make_rows("gaussian", n_distinct, 4).repeat(2, axis=0)
    assert_valid_merges(
        fc.hierarchy.linkage(X, method, "sqeuclidean", algorithm="scan"), pdist(X) ** 2, method
    )


@pytest.mark.parametrize("metric", ["cosine", "sqeuclidean"])
@pytest.mark.parametrize("method", ["average", "weighted"])
@pytest.mark.parametrize("kind", ["pairs", "rounded"])
def test_candidates_break_mean_ties_like_scipy(forbid_matrix, kind, method, metric):
    X = make_rows(kind, 900, 6)
    X = np.round(4 * X) + 0.5 if kind == "rounded" else X
    assert_same_tree(
        fc.hierarchy.linkage(X, method, metric), scipy_hierarchy.linkage(X, method, metric)
    )


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["duplicates", "pairs", "grid"])
def test_candidates_match_scipy_cuts_under_ties(force_candidate_lists, kind, method, metric):
    X = make_rows(kind, 300, 33)
    expected = scipy_hierarchy.linkage(X, method, metric)
    Z = fc.hierarchy.linkage(X, method, metric)
    assert_same_tree(Z, expected)
    for k in (5, 120, 290):
        labels = fc.agglomerate(X, k, method, metric).labels
        assert_array_equal(labels, fc.hierarchy.cut_tree(Z, k)[:, 0])
        height = Z[-k, 2]
        labels = fc.agglomerate(X, None, method, metric, distance_threshold=height).labels
        assert_array_equal(labels, compute_labels(Z[Z[:, 2] < height], len(X)))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["hub", "groups", "duplicates"])
def test_candidates_cut_duplicates_without_matrix(forbid_matrix, kind, method, metric):
    X = make_rows(kind, 500, 48)
    Z = scipy_hierarchy.linkage(X, method, metric)
    for count in (270, 400, 490):
        expected, height = compute_labels(Z[:count], len(X)), Z[count - 1 : count + 1, 2].mean()
        for stop in ({"distance_threshold": height}, {"n_clusters": len(X) - count}):
            result = fc.agglomerate(X, method=method, metric=metric, **stop)
            assert_array_equal(result.labels, expected)
            assert_allclose(result.merges[:, 2], Z[:count, 2], rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("stop", [{"distance_threshold": 0.6}, {"n_clusters": 900}])
def test_candidates_skip_merges_above_cut(monkeypatch, stop):
    made, link = [], candidate_chain.link
    monkeypatch.setattr(candidate_chain, "link", lambda *a: made.append(link(*a)) or made[-1])
    X = make_rows("gaussian", 1000, 64)
    fc.agglomerate(X, method="average", metric="cosine", algorithm="scan", **stop)
    assert len(made[0]) < 700


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("method", METHODS)
def test_candidates_match_matrix_for_sparse_and_weighted_rows(method, metric):
    rng = np.random.default_rng(0)
    X = rng.random((500, 60)) * (rng.random((500, 60)) < 0.2)
    X[:, 0] += rng.random(500)
    options = {"method": method, "metric": metric, "sample_weight": rng.uniform(0.1, 9, 500)}
    expected = fc.hierarchy.linkage(X, algorithm="matrix", **options)
    for rows in (X, csr_array(X)):
        assert_same_tree(fc.hierarchy.linkage(rows, algorithm="scan", **options), expected)


@pytest.mark.parametrize("method", ["average", "complete"])
def test_candidates_are_independent_of_threads_and_budget(method):
    X = make_rows("grid", 2500, 40)
    trees = [fc.hierarchy.linkage(X, method, algorithm="scan", n_threads=n) for n in (1, 5)]
    assert_array_equal(*trees)
    X = make_rows("hub", 600, 40)
    Z = fc.hierarchy.linkage(X, method, memory_budget=2e4)
    assert_same_tree(Z, scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["average", "complete"])
def test_candidates_bound_memory_of_giant_component(method):
    X, options = make_rows("groups", 12_000, 32), {"method": method, "metric": "cosine"}
    X[:3000] = X[-1]
    fc.agglomerate(X[:999], distance_threshold=0.1, algorithm="scan", **options)
    tracemalloc.start()
    result = fc.agglomerate(X, distance_threshold=0.1, memory_budget=2**24, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.sizes.max() >= 3000
    assert peak < len(X) ** 2


@pytest.mark.parametrize("method", ["average", "complete"])
@pytest.mark.parametrize(("metric", "threshold"), [("cosine", 0.1), ("euclidean", 5.0)])
def test_candidates_use_leading_features_for_low_threshold(method, metric, threshold, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 128))[rng.integers(500, size=1200)]
    X += rng.normal(size=X.shape) * rng.uniform(0.1, 0.4, (1200, 1))
    X[1:4, :96] = X[0, :96]  # near in the leading features alone
    widths, original = [], pairwise_bounds.build_distance_bounds
    monkeypatch.setattr(pairwise_bounds, "_MIN_POINTS_FOR_LEADING", 0)
    monkeypatch.setattr(
        "fastclust.hierarchy.algorithms.candidate_scans.build_distance_bounds",
        lambda space, workers: widths.append(space.n_features) or original(space, workers),
    )
    result = fc.agglomerate(X, None, method, metric, distance_threshold=threshold, algorithm="scan")
    Z = scipy_hierarchy.linkage(X, method, metric)
    assert min(widths) <= 96
    assert_allclose(result.merges[:, 2], Z[Z[:, 2] < threshold, 2])
    assert fc.partition_distance(result, scipy_hierarchy.fcluster(Z, threshold, "distance")) == 0
