"""Hierarchies of sparse rows, against SciPy on the dense form."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform

import fastclust as fc
from fastclust import hierarchy
from fastclust._core.threads import ThreadExecutor
from fastclust._distances import as_metric
from fastclust._input import InputSpec, validate_input

METRICS = "cosine", "euclidean", "sqeuclidean"
CASES = [
    *[(m, metric) for m in ("single", "complete", "average", "weighted") for metric in METRICS],
    *[(m, "euclidean") for m in ("ward", "centroid", "median")],
]


def make_documents(n=90, seed=0):
    """Every two rows share a feature, so that no distances tie."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, 60)) * (rng.random((n, 60)) < 0.12)
    X[:, 7] = rng.uniform(0.1, 0.3, n)
    return X


def assert_same_tree(Z, expected):
    assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-10)


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_sparse_linkage_matches_scipy(method, metric):
    X = make_documents()
    expected = scipy_hierarchy.linkage(X, method, metric)
    has_centers = method in ("ward", "centroid", "median")
    for algorithm in ["auto", "matrix"] + ([] if has_centers else ["rows", "vector"]):
        Z = hierarchy.linkage(sparse.csr_array(X), method, metric, algorithm=algorithm)
        assert_same_tree(Z, expected)


@pytest.mark.parametrize(("method", "metric"), CASES[:-2])
def test_sparse_linkage_matches_scipy_on_ties(method, metric):
    X = np.unique(np.random.default_rng(1).poisson(0.1, (80, 40)), axis=0)
    X = X[(X > 0).sum(axis=1) > 1]
    Z = hierarchy.linkage(sparse.csr_array(X), method, metric)
    assert_same_tree(Z, scipy_hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("edge_case", ["copies", "years", "many years", "outlier", "huge", "small"])
def test_sparse_distances_are_accurate(metric, edge_case):
    rng, X = np.random.default_rng(2), make_documents(40) * np.resize([1, -1, 1], (40, 1))
    if edge_case == "copies":
        X[20:] = X[:20] * (1 + 1e-6 * rng.random((20, 60)))
        X[5] = X[4]
    if "years" in edge_case:
        X[1:, 20 : 21 if edge_case == "years" else 60] += rng.integers(2020, 2023, (39, 1))
    if edge_case == "outlier":
        X[3, 9] = 1e12
    scale = {"huge": 2.0**300, "small": 2.0**-300}.get(edge_case, 1)
    workers = ThreadExecutor()
    space = validate_input(
        sparse.csr_array(X * scale), InputSpec(as_metric(metric)), workers
    ).to_space()
    if metric == "cosine":
        expected = pdist(X / np.linalg.norm(X, axis=1, keepdims=True), "sqeuclidean") / 2
    else:
        expected = pdist(X * scale, metric)
    expected, indices = np.ldexp(expected, space.units.exponent), np.arange(39, 0, -3)
    pairs = np.column_stack(np.triu_indices(40, 1))
    assert_allclose(space.to_condensed(workers).values, expected, rtol=1e-8)
    assert_allclose(space.compute_paired(pairs, workers), expected, rtol=1e-8)
    actual = space.take(indices).compute_cross(space.X, workers)
    assert_allclose(actual, squareform(expected)[:, indices], rtol=1e-8)
    squares = pdist(space.compute_points(workers).toarray(), "sqeuclidean")
    from_points = {"cosine": squares / 2, "euclidean": squares**0.5, "sqeuclidean": squares}
    assert_allclose(from_points[metric], expected, rtol=1e-8)


def test_sparse_distances_do_not_underflow():
    X = sparse.csr_array([[1, 0], [1, 1e-200], [0, 0]])
    assert_allclose(hierarchy.linkage(X)[:, 2], [1e-200, 1])


def test_sparse_distances_of_empty_rows_are_zero():
    assert not hierarchy.linkage(sparse.csr_array((4, 4)), "average")[:, 2].any()


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_array", "lil_matrix", "shards"])
def test_sparse_linkage_accepts_every_format(kind):
    X = make_documents().astype(np.float32)
    if kind == "shards":
        rows = [sparse.csr_array(X[:30]), sparse.coo_matrix(X[30:])]
    else:
        rows = getattr(sparse, kind)(X)
    assert_same_tree(fc.linkage(rows, "average"), scipy_hierarchy.linkage(X, "average"))


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_linkage_sums_duplicates_without_mutation(metric):
    X = sparse.csr_array(make_documents())[::-1]
    parts = (X.data[::-1].repeat(2) / 2, X.indices[::-1].repeat(2), 2 * (X.nnz - X.indptr[::-1]))
    rows = sparse.csr_array(tuple(part.copy() for part in parts), X.shape)
    Z = hierarchy.linkage(rows, "average", metric)
    assert_same_tree(Z, scipy_hierarchy.linkage(make_documents(), "average", metric))
    for actual, original in zip((rows.data, rows.indices, rows.indptr), parts, strict=True):
        assert_array_equal(actual, original)


def test_sparse_rows_are_never_densified():
    X = sparse.csr_array(make_documents(200))
    wide = sparse.csr_array((X.data, X.indices * 5000, X.indptr), (200, 300_000))

    def fit_and_query(rows):
        results = fc.agglomerate(rows, 40), fc.agglomerate(rows, 9, "average", "cosine")
        return [(r.predict(rows).tolist(), r.representatives(rows).tolist()) for r in results]

    expected = fit_and_query(X)
    tracemalloc.start()
    actual, peak = fit_and_query(wide), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert actual == expected
    assert peak < 40e6


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_sparse_agglomeration_matches_dense(method, metric, tmp_path):
    X, queries = make_documents(), make_documents(30, seed=5)
    options = {"sample_weight": np.random.default_rng(3).uniform(1, 3, len(X))}
    expected = fc.agglomerate(X, 6, method, metric, **options)
    rows = sparse.csr_array(X)
    result = fc.agglomerate(rows, 6, method, metric, **options)
    fc.save(result, tmp_path / "result")
    rows.data[:] = 1
    for copy in (result, pickle.loads(pickle.dumps(result)), fc.load(tmp_path / "result")):
        assert_array_equal(copy.labels, expected.labels)
        assert_array_equal(copy.predict(sparse.coo_matrix(queries)), expected.predict(queries))
        assert_array_equal(copy.predict(queries), expected.predict(queries))
        large = expected.sizes > 2  # rounding may rank the two rows of a pair
        actual = copy.representatives(sparse.csr_array(X), 2)
        assert_array_equal(actual[large], expected.representatives(X, 2)[large])


def test_tree_functions_accept_sparse_rows():
    X, chain = make_documents(40), sparse.eye_array(40, k=1)
    for build in (
        lambda rows: hierarchy.divisive(rows, "cosine"),
        lambda rows: hierarchy.linkage(rows, "average", "cosine", optimal_ordering=True),
        lambda rows: hierarchy.optimal_leaf_ordering(hierarchy.ward(X), rows),
        lambda rows: hierarchy.linkage(rows, "flexible"),
        lambda rows: hierarchy.linkage(rows, "ward", connectivity=chain),
        lambda rows: hierarchy.linkage(rows, "average", "cosine", connectivity=chain),
    ):
        assert_same_tree(build(sparse.csr_array(X)), build(X))


def test_sparse_linkage_rejects_invalid_input():
    X = sparse.csr_array(make_documents())
    with pytest.raises(ValueError, match="sparse, but metric is 'cityblock'"):
        hierarchy.linkage(X, "average", "cityblock")
    with pytest.raises(ValueError, match="NaN"):
        hierarchy.linkage(X * np.nan)
    with pytest.raises(MemoryError, match="for rows under single, complete"):
        hierarchy.linkage(X, "ward", memory_budget=100)
    with pytest.raises(ValueError, match="59 features"):
        fc.agglomerate(X, 2).predict(X[:, 1:])
    with pytest.warns(scipy_hierarchy.ClusterWarning):
        hierarchy.linkage(sparse.csr_array(squareform(pdist(make_documents(9)))))
    X.data[X.indptr[4] : X.indptr[5]] = 0
    with pytest.raises(ValueError, match="Row 4 of X is all zeros"):
        hierarchy.linkage(X, "average", "cosine")


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("graph", [None, sparse.eye_array(90, k=1)])
def test_estimator_accepts_sparse_rows(method, graph):
    cluster = pytest.importorskip("sklearn.cluster")
    X, metric = make_documents(), "euclidean" if method == "ward" else "cosine"
    options = {"metric": metric, "linkage": method, "connectivity": graph}
    actual = fc.AgglomerativeClustering(5, **options).fit(sparse.csc_matrix(X))
    expected = cluster.AgglomerativeClustering(5, **options).fit(X)
    assert_array_equal(actual.children_, expected.children_)
    assert_array_equal(actual.labels_, expected.labels_)
    assert actual.n_features_in_ == 60


def test_fastcluster_functions_accept_sparse_rows():
    X = make_documents()
    assert_same_tree(fc.linkage_vector(sparse.csr_array(X)), scipy_hierarchy.linkage(X))
    expected = scipy_hierarchy.ward(pdist(X, "cosine"))
    assert_same_tree(fc.linkage(sparse.csr_array(X), "ward", "cosine"), expected)
    assert fc.linkage(sparse.csr_array(X[:1])).shape == (0, 4)
