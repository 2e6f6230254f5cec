"""The rows nearest each center."""

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import fastclust as fc

X = np.random.default_rng(0).normal(size=(90, 5))


def select_lowest_cost(labels, costs, k, m):
    ranked = sorted(range(len(labels)), key=lambda row: costs[row])
    padding = [len(labels)] * m
    return [([row for row in ranked if labels[row] == c] + padding)[:m] for c in range(k)]


@pytest.mark.parametrize("m", [1, 4, 100])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_representatives_are_nearest_rows_with_ties_by_index(metric, m):
    rows = np.r_[X, X[::2]]
    is_medians = metric == "cityblock"
    result = fc.kmedians(rows, 4, rng=0) if is_medians else fc.kmeans(rows, 4, metric=metric, rng=0)
    costs = cdist(rows, result.centers, metric).min(axis=1)
    forms = [rows, zarr.array(rows), da.from_array(rows, (7, 5))]
    for form in forms if is_medians else [*forms, sparse.csr_array(rows)]:
        assert_array_equal(
            result.representatives(form, m), select_lowest_cost(result.labels, costs, 4, m)
        )


def test_representatives_are_padded_for_empty_cluster():
    result = fc.kmeans([[0], [10], [20]], 3, "first")
    assert result.representatives([[23], [2], [19]]).tolist() == [[1], [3], [2]]


@pytest.mark.parametrize(
    ("method", "is_weighted"), [("ward", True), ("ward", False), ("complete", False)]
)
def test_representatives_of_euclidean_hierarchy_are_nearest_to_means(method, is_weighted):
    weights = np.arange(1.0, 91) ** 2 if is_weighted else np.ones(90)
    result = fc.agglomerate(X, 4, method, sample_weight=weights if is_weighted else None)
    means = np.array([np.average(X, 0, weights * (result.labels == c)) for c in range(4)])
    costs = np.linalg.norm(X - means[result.labels], axis=1)
    assert_array_equal(
        result.representatives(X, 30), select_lowest_cost(result.labels, costs, 4, 30)
    )


@pytest.mark.parametrize("metric", ["cosine", "cityblock", "seuclidean", "canberra"])
def test_representatives_of_other_hierarchies_minimize_summed_distance(metric):
    condensed = pdist(X, metric)
    square = squareform(condensed)
    for data, name in ((X, metric), (condensed, "euclidean"), (square, "precomputed")):
        result = fc.agglomerate(data, 4, "complete", name)
        costs = (square * (result.labels[:, None] == result.labels)).sum(axis=1)
        assert_array_equal(
            result.representatives(data, 5), select_lowest_cost(result.labels, costs, 4, 5)
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.kmeans(X, 2).representatives(X, 0), "m "),
        (lambda: fc.kmeans(X, 2).representatives(X[:, :3]), "3 features"),
        (lambda: fc.agglomerate(X, 2).representatives(X[:9]), "9 rows, but 90"),
        (lambda: fc.agglomerate(pdist(X), 2).representatives(X), "came from distances"),
    ],
)
def test_representatives_reject_mismatched_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
