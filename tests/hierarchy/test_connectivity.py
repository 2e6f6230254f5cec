"""A graph limits which clusters may merge, and all the pairs of their rows are measured."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph, csr_array, eye_array
from scipy.spatial.distance import cdist, pdist

import fastclust as fc
from fastclust._kernels.hierarchy.linkage import connectivity
from tests.oracles.linkage import compute_labels, link_on_graph
from tests.support import TRIPLES, make_gaussian_data

COMBINE = {"single": np.min, "complete": np.max, "average": np.mean}


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *((method, metric) for method in (*COMBINE, "ward") for metric in ("euclidean", None)),
        *(
            (method, metric)
            for method in COMBINE
            for metric in ("cityblock", "cosine", lambda u, v: abs(u - v).max())
        ),
    ],
)
def test_connectivity_matches_brute_force(method, metric):
    X = make_gaussian_data(50, 3, seed=1)
    linked = np.eye(50, k=1) + (np.random.default_rng(0).random((50, 50)) < 0.03)
    Z = fc.linkage(X if metric else pdist(X), method, metric or "euclidean", connectivity=linked)
    expected = link_on_graph(cdist(X, X, metric or "euclidean"), linked + linked.T, method)
    assert_allclose(Z[:, :3], expected)


@pytest.mark.parametrize("method", COMBINE)
def test_connectivity_heights_use_all_pairs(method):
    X = make_gaussian_data(1500, 2)
    Z = fc.linkage(X, method, connectivity=eye_array(1500, k=1) + eye_array(1500, k=50))
    members = [[row] for row in range(len(X))]
    for a, b, height, size in Z:
        first, second = members[int(a)], members[int(b)]
        assert height == pytest.approx(COMBINE[method](cdist(X[first], X[second])))
        members.append(first + second)
        assert size == len(members[-1])


@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_connectivity_respects_threshold_under_inversions(method):
    X, chain = [[0], [10], [0.5], [30], [31]], np.eye(5, k=1)
    result = fc.agglomerate(X, method=method, distance_threshold=8, connectivity=chain)
    assert result.labels.tolist() == [0, 1, 2, 3, 3]
    X, chain = make_gaussian_data(200, 2), eye_array(200, k=1)
    Z = fc.linkage(X, method, connectivity=chain)
    assert (np.diff(Z[:, 2]) < 0).any()
    for height in Z[::20, 2]:
        result = fc.agglomerate(X, method=method, distance_threshold=height, connectivity=chain)
        assert result.labels.tolist() == compute_labels(Z[: np.argmax(Z[:, 2] >= height)], 200)
        assert_array_equal(result.labels, fc.hierarchy.cut_tree(Z, height=height)[:, 0])


def test_connectivity_without_edges_is_unconstrained():
    X = make_gaussian_data(40, 2)
    with pytest.warns(UserWarning, match="40 connected components.*every two"):
        Z = fc.linkage(X, "average", connectivity=csr_array((40, 40)))
    assert_allclose(Z, fc.linkage(X, "average"))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", None])
def test_connectivity_joins_many_components_by_spanning_tree(metric):
    X = make_gaussian_data(1200, 3)
    linked = np.diag(np.arange(1199) % 10 == 0, k=1)
    y, options = X if metric else pdist(X), ("average", metric or "euclidean")
    with pytest.warns(UserWarning, match="1,080 connected components.*spanning tree"):
        Z = fc.linkage(y, *options, connectivity=linked)
    spanning = csgraph.minimum_spanning_tree(csr_array(cdist(X, X, options[1]))).toarray() > 0
    assert_allclose(Z, fc.linkage(y, *options, connectivity=linked | spanning))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "median"}, "median linkage cannot follow a graph"),
        ({"sample_weight": 2}, "sample_weight are both given"),
        ({"algorithm": "kdtree"}, "algorithm is 'kdtree'"),
        ({"connectivity": np.ones(6)}, r"shape \(6,\), but there are 6 rows"),
        ({"connectivity": np.full((6, 6), np.nan)}, "connectivity has NaN"),
    ],
)
def test_connectivity_rejects_invalid_input(options, message):
    with pytest.raises(ValueError, match=message):
        fc.linkage(TRIPLES, **{"connectivity": np.eye(6, k=1)} | options)


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_connectivity_suspends_and_resumes_large_merges(metric, monkeypatch):
    X = np.random.default_rng(0).random((2100, 1)) + np.repeat([1, 10, 1000], 700)[:, None]
    counts, merge = [], connectivity.merge_adjacent

    def merge_with_minimal_work(done, _, *state):
        counts.append(done)
        return merge(done, 1, *state)

    monkeypatch.setattr(connectivity, "merge_adjacent", merge_with_minimal_work)
    Z = fc.linkage(X, "average", metric, connectivity=np.eye(2100, k=1))
    assert counts.count(2097) > 1
    assert_allclose(Z[-1, 2], cdist(X[:1400], X[1400:], metric).mean())


@pytest.mark.parametrize(
    "convert",
    [
        lambda A: (128 * A).astype(np.uint8),
        np.float16,
        lambda A: csr_array(np.tril(A) - np.triu(A)),
    ],
)
def test_connectivity_ignores_edge_weights_and_dtype(convert):
    X, path = make_gaussian_data(20, 2), np.eye(20, k=1) + np.eye(20, k=-1)
    expected = fc.linkage(X, "ward", connectivity=path)
    assert_array_equal(fc.linkage(X, "ward", connectivity=convert(path)), expected)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, **options: fc.linkage(X, **options),
        lambda X, **options: fc.hierarchy.linkage(X, **options),
        lambda X, **options: fc.agglomerate(X, 2, **options),
    ],
)
def test_disconnected_graph_warning_names_calling_line(fit):
    with pytest.warns(UserWarning, match="connected components") as records:
        fit(TRIPLES, connectivity=np.eye(len(TRIPLES)))
    assert (records[0].filename, records[0].lineno) == (__file__, fit.__code__.co_firstlineno)
