"""`leiden` on graphs and on rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import fastclust as fc
from tests.oracles.community import compute_modularity, maximize_modularity
from tests.oracles.density import find_neighbors


def make_planted_graph(n_nodes, n_groups, mixing, seed=0):
    """Each node links to 6 others, of which the fraction `mixing` may be in any group."""
    rng, sources = np.random.default_rng(seed), np.arange(n_nodes).repeat(6)
    targets = rng.integers(n_nodes, size=len(sources))
    targets += (sources % n_groups - targets % n_groups) * (rng.random(len(sources)) >= mixing)
    directed = sparse.csr_array((rng.random(len(sources)) + 0.5, (sources, targets)))
    directed.resize((n_nodes, n_nodes))
    return directed + directed.T


def make_blobs(n_rows=600, n_blobs=6):
    rng, classes = np.random.default_rng(0), np.arange(n_rows) % n_blobs
    return 6 * rng.normal(size=(n_blobs, 6))[classes] + rng.normal(size=(n_rows, 6)), classes


def assert_connected(A, labels):
    edges = sparse.coo_array(A)
    edges.data = edges.data * (labels[edges.row] == labels[edges.col])
    edges.eliminate_zeros()
    assert connected_components(edges)[0] == labels.max() + 1


@pytest.mark.parametrize("resolution", [0.5, 1, 2])
def test_leiden_reaches_maximum_modularity_of_small_graphs(resolution):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        A = np.triu(rng.random((7, 7)) * (rng.random((7, 7)) < 0.5))
        A += A.T
        results = [fc.leiden(adjacency=A, resolution=resolution, rng=i) for i in range(5)]
        assert_allclose(max(r.modularity for r in results), maximize_modularity(A, resolution))


@pytest.mark.parametrize("mixing", [0.2, 0.4, 1])
@pytest.mark.parametrize("resolution", [0, 0.3, 1, 30])
def test_communities_are_connected_and_have_reported_modularity(mixing, resolution):
    A = make_planted_graph(1200, 8, mixing)
    result = fc.leiden(adjacency=A, resolution=resolution, rng=0)
    assert_connected(A, result.labels)
    assert_allclose(result.modularity, compute_modularity(A.toarray(), result.labels, resolution))
    planted = compute_modularity(A.toarray(), np.arange(1200) % 8, resolution)
    assert result.modularity > planted - 0.01
    assert_array_equal(result.sizes, np.sort(np.bincount(result.labels))[::-1])


def test_labels_are_independent_of_threads():
    A = make_planted_graph(40_000, 20, 0.4)
    expected = fc.leiden(adjacency=A, rng=1, n_threads=1)
    assert fc.metrics.adjusted_rand_score(np.arange(40_000) % 20, expected) > 0.8
    for n_threads in (2, 5):
        assert_array_equal(
            fc.leiden(adjacency=A, rng=1, n_threads=n_threads).labels, expected.labels
        )


def test_adjacency_is_symmetrized_and_never_modified():
    A = make_planted_graph(300, 5, 0.2)
    expected, upper = (
        fc.leiden(adjacency=A, rng=0),
        sparse.triu(A, 1) * 2 + sparse.diags_array(A.diagonal()),
    )
    with_zeros = sparse.csr_array(A.toarray() + 1e-300)
    with_zeros.data[with_zeros.data < 1e-200] = 0
    for matrix in (upper, A.toarray(), A * 1e300, A * 1e-300, with_zeros):
        result = fc.leiden(adjacency=matrix, rng=0)
        assert_array_equal(result.labels, expected.labels)
        assert_allclose(result.modularity, expected.modularity)
    assert with_zeros.nnz == 300**2
    assert fc.leiden(adjacency=np.zeros((3, 3))).labels.tolist() == [0, 1, 2]


def test_rows_give_communities_of_their_neighbor_graph():
    X, classes = make_blobs()
    A = np.zeros((len(X), len(X)))
    np.put_along_axis(A, find_neighbors(cdist(X, X), 15, exclude_self=True)[0], 1, axis=1)
    results = fc.leiden(X, resolution=[1, 4], rng=0)
    for result, resolution in zip(results, [1, 4], strict=True):
        assert_allclose(result.modularity, compute_modularity(A + A.T, result.labels, resolution))
        assert_array_equal(result.labels, fc.leiden(X, resolution=resolution, rng=0).labels)
    assert fc.metrics.adjusted_rand_score(classes, results[0]) == 1
    assert results[1].n_clusters > 6


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_duplicate_rows_share_community_of_their_neighbors(convert):
    X, classes = make_blobs()
    rows = np.r_[np.arange(len(X)), np.arange(3000) % 2]
    assert fc.metrics.adjusted_rand_score(classes[rows], fc.leiden(convert(X[rows]), rng=0)) == 1
    assert fc.leiden(convert(X[[0] * 9])).predict(X[:2]).tolist() == [0, 0]


@pytest.mark.parametrize("n_clusters", [1, 2, 6, 7, 40])
def test_n_clusters_is_met(n_clusters):
    assert fc.leiden(make_blobs()[0], n_clusters=n_clusters, rng=0).n_clusters == n_clusters
    A = make_planted_graph(600, 6, 0.2)
    result = fc.leiden(adjacency=A, n_clusters=n_clusters, rng=0)
    assert result.n_clusters == n_clusters
    assert_connected(A, result.labels)


def test_unreachable_n_clusters_warns():
    with pytest.warns(fc.ConvergenceWarning, match="3 communities, not n_clusters=2: the graph"):
        fc.leiden(adjacency=np.eye(3), n_clusters=2)
    with pytest.warns(fc.ConvergenceWarning, match="too few rows differ"):
        fc.leiden([[0], [0], [1]], n_clusters=3)


def test_min_cluster_size_merges_small_communities():
    A = make_planted_graph(600, 6, 0.2)
    assert fc.leiden(adjacency=A, resolution=20, rng=0).sizes.min() < 30
    result = fc.leiden(adjacency=A, resolution=20, min_cluster_size=30, rng=0)
    assert result.sizes.min() >= 30
    assert_connected(A, result.labels)
    X = np.r_[make_blobs()[0], make_blobs(20, 1)[0] + 500]  # a separate component
    assert fc.leiden(X, min_cluster_size=30, rng=0).sizes.tolist() == [120] + [100] * 5


def test_result_predicts_and_scores_outliers(tmp_path):
    X, _ = make_blobs()
    X[0] += 9
    fc.save(fc.leiden(X, rng=0), tmp_path / "model")
    result = pickle.loads(pickle.dumps(fc.load(tmp_path / "model")))
    assert_array_equal(result.predict(X), result.labels)
    assert_array_equal(result.predict(X[1:] + 0.1), result.labels[1:])
    indices, distances = find_neighbors(cdist(X, X), 15, exclude_self=True)
    expected = distances.mean(axis=1) / distances.mean(axis=1)[indices].mean(axis=1)
    assert_allclose(result.outlier_scores, expected)
    assert_allclose(result.score_outliers(X), expected)
    assert expected.argmax() == 0


ROWS = [[0], [1], [2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.leiden(), "either the rows as X or a graph"),
        (lambda: fc.leiden(ROWS, adjacency=np.eye(3)), "not both"),
        (lambda: fc.leiden(ROWS, resolution=-1), "resolution is -1"),
        (lambda: fc.leiden(ROWS, resolution=[1, np.inf]), "resolution is inf"),
        (lambda: fc.leiden(ROWS, resolution=[[1, 2]]), "resolution is "),
        (lambda: fc.leiden(ROWS, resolution=2, n_clusters=2), "only one of the two"),
        (lambda: fc.leiden(ROWS, n_clusters=4), "n_clusters is 4"),
        (lambda: fc.leiden(ROWS, n_neighbors=0), "n_neighbors is 0"),
        (lambda: fc.leiden(ROWS, min_cluster_size=0.5), "min_cluster_size is 0.5"),
        (lambda: fc.leiden(adjacency=ROWS), r"shape \(3, 1\)"),
        (lambda: fc.leiden(adjacency=-np.eye(2)), "the weight -1"),
        (lambda: fc.leiden(adjacency=[[np.nan]]), "the weight nan"),
        (lambda: fc.leiden(adjacency=np.eye(2), metric="cosine"), "apply to X"),
        (lambda: fc.leiden(adjacency=np.eye(2)).predict(ROWS), "or a graph"),
    ],
)
def test_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_that_differ_by_rounding_form_no_islands(metric):
    X, classes = make_blobs(300, 3)
    rng = np.random.default_rng(0)
    copies = X.repeat(20, axis=0) * (1 + 1e-7 * rng.normal(size=(6000, 6)))
    copies *= rng.integers(1, 9, (6000, 1)) if metric == "cosine" else 1
    result = fc.leiden(copies, metric=metric, resolution=0.2, rng=0)
    assert fc.metrics.adjusted_rand_score(classes.repeat(20), result) == 1
    assert_array_equal(result.predict(copies), result.labels)


def test_chain_of_close_rows_is_not_one_duplicate():
    X = np.r_[np.arange(1000) * 0.1, 1e3 * np.arange(1, 9000)][:, None]
    assert len(set(fc.leiden(X, rng=0).labels[:1000])) > 2
