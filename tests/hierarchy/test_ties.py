"""On tied data the tree is SciPy's own, whichever path builds it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform

from fastclust import hierarchy
from fastclust._core.threads import ThreadExecutor
from fastclust.hierarchy import plan
from fastclust.hierarchy.algorithms import mst
from fastclust.hierarchy.algorithms.center_index import TieTolerance

REDUCIBLE = ("single", "complete", "average", "weighted", "ward")
METRICS = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")


def make_tied_rows(kind, n, seed):
    rng = np.random.default_rng(seed)
    n_features = int(rng.choice([1, 2, 3, 4, 7, 24]))
    side = 2 + int(rng.choice([0.7, 2, 10]) * n ** (1 / n_features))
    grid = rng.integers(side, size=(n, n_features))
    if kind == "duplicates":
        return rng.normal(size=(n, n_features))[rng.integers(n, size=n)]
    if kind == "mirrored":  # every merge has a duplicate, up to the largest
        half = rng.normal(size=(n // 2, n_features))
        return rng.permutation(np.vstack([half, -half]))
    return {
        "integers": grid,
        "rounded": grid * 0.1,
        "offset": grid * 0.1 + 1.7e9,
        "signed zeros": (grid - side // 2) * rng.choice([-1.0, 1.0], grid.shape),
    }[kind]


every_kind = pytest.mark.parametrize(
    "kind", ["integers", "rounded", "offset", "signed zeros", "duplicates", "mirrored"]
)


def assert_same_tree(Z, expected):
    """The same merges in the same order, and the same heights tie."""
    assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-11)
    assert_array_equal(np.diff(Z[:, 2]) == 0, np.diff(expected[:, 2]) == 0)


@every_kind
@pytest.mark.parametrize("method", REDUCIBLE[1:])
@pytest.mark.parametrize("n_features", [1, 8])
def test_ties_in_few_features_match_matrix(kind, method, n_features, monkeypatch):
    X = make_tied_rows(kind, 701, n_features)[:, :n_features]
    y, weights = pdist(X), np.random.default_rng(0).integers(1, 4, len(X))
    monkeypatch.delattr("fastclust._distances.MetricSpace.to_condensed")
    Z = hierarchy.linkage(X, method, algorithm="matrix")
    assert_same_tree(Z, scipy_hierarchy.linkage(y, method))
    assert_array_equal(Z, hierarchy.linkage(y, method))
    assert_array_equal(
        hierarchy.linkage(X, method, algorithm="matrix", sample_weight=weights),
        hierarchy.linkage(y, method, sample_weight=weights),
    )


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("exponent", [-400, 0, 400])
def test_ties_in_few_features_are_scale_invariant(metric, exponent):
    X = np.random.default_rng(0).integers(9, size=(450, 3)).astype(float)
    expected = scipy_hierarchy.linkage(X, "average", metric)
    expected[:, 2] = np.ldexp(expected[:, 2], exponent * (1 + (metric == "sqeuclidean")))
    assert_array_equal(hierarchy.linkage(np.ldexp(X, exponent), "average", metric), expected)


@pytest.fixture
def forbid_matrix(monkeypatch):
    """Fail if a search is skipped or abandoned."""
    monkeypatch.delattr(plan, "_plan_with_matrix")
    monkeypatch.delattr("fastclust.hierarchy.algorithms.single.link_on_rows")
    monkeypatch.delattr("fastclust.hierarchy.algorithms.row_cache.link")


@pytest.fixture
def disable_tie_fallback(monkeypatch):
    """Resolve ties by search even where a matrix would be faster."""
    monkeypatch.setattr(
        "fastclust.hierarchy.algorithms.replay._compute_budget", lambda n, n_features: 10**12
    )
    monkeypatch.setattr(mst, "_MAX_NEAR_TIES_PER_POINT", 10**6)


@pytest.fixture
def matrices(monkeypatch):
    """Record the jobs that allocate a matrix."""
    jobs, original = [], plan._plan_with_matrix
    monkeypatch.setattr(plan, "_plan_with_matrix", lambda job: jobs.append(job) or original(job))
    return jobs


@every_kind
@pytest.mark.parametrize("method", REDUCIBLE)
def test_ties_in_small_input_match_scipy(method, kind):
    for seed, n in enumerate([2, 3, 15, 16, 17, 33, 64, 130, 400]):
        X = make_tied_rows(kind, n, seed)
        expected = scipy_hierarchy.linkage(pdist(X), method)
        assert_array_equal(hierarchy.linkage(pdist(X), method), expected)
        if len(X) != X.shape[1]:
            assert_array_equal(hierarchy.linkage(X, method), expected)


@every_kind
@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.usefixtures("forbid_matrix", "disable_tie_fallback")
def test_ties_in_searches_match_scipy(method, kind, seed):
    X = make_tied_rows(kind, 2000 + 30 * seed, seed)
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", REDUCIBLE)
@pytest.mark.parametrize("n", [1200, 3100])
def test_ties_in_large_matrix_match_scipy(method, n):
    y = pdist(make_tied_rows("rounded", n, 1))
    assert_array_equal(hierarchy.linkage(y, method), scipy_hierarchy.linkage(y, method))


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("n_features", [2, 24])
@pytest.mark.usefixtures("forbid_matrix")
def test_moderate_ties_need_no_matrix(method, n_features):
    X = np.random.default_rng(0).integers(200 if n_features == 2 else 4, size=(2000, n_features))
    X[::50] = X[1::50]
    expected = scipy_hierarchy.linkage(X, method)
    assert_same_tree(hierarchy.linkage(X, method), expected)
    assert not np.array_equal(hierarchy.linkage(X, method, algorithm="vector"), expected)


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("kind", ["identical", "one-hot", "lattice", "shrinking"])
def test_ties_everywhere_match_scipy(method, kind):
    steps = np.arange(2000)
    X = {
        "identical": np.full((2000, 2), 0.1),
        "one-hot": np.eye(200)[steps % 200],
        "lattice": np.column_stack([steps // 32, steps % 32]),
        "shrinking": 0.95 ** steps[:, None],
    }[kind]
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("n_features", [3, 24])
@pytest.mark.parametrize("value", [-9999, 999999999, 1e30])
@pytest.mark.usefixtures("forbid_matrix")
def test_ties_from_sentinel_need_no_matrix(method, n_features, value):
    X = np.random.default_rng(0).normal(size=(2000, n_features))
    X[::3, 0] = value
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize(("n_features", "decimals"), [(3, 1), (3, 12), (24, 0)])
@pytest.mark.parametrize(
    ("rows", "value"), [(0, 999999999), (0, 1e30), (700, -1e12), ([3, 9], 3e38)]
)
@pytest.mark.usefixtures("forbid_matrix")
def test_ties_with_outlier_match_scipy_without_matrix(method, n_features, decimals, rows, value):
    X = (2 * np.random.default_rng(0).normal(size=(3000, n_features))).round(decimals)
    X[rows, 0] = value
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["ward", "centroid"])
@pytest.mark.parametrize("value", [0, -9999, 1e30])
@pytest.mark.usefixtures("forbid_matrix")
def test_ties_with_sentinel_timestamp_keep_precision(method, value):
    X = np.random.default_rng(0).normal(size=(2000, 2)) + np.array([1.7e9, 0])
    X[::400, 0] = value
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
def test_ties_alone_trigger_matrix_fallback(method, matrices, monkeypatch):
    monkeypatch.setattr(plan, "_MIN_ROWS_FOR_MEMBERS", 0)
    X = np.random.default_rng(0).normal(size=(700, 2))
    # Three rows at equal steps tie, though no two heights do. Long steps tie in the last stage.
    steps = np.array([[1, 0], [0, 0], [2, 0]])
    tied = [np.r_[X, 64 + steps * size] for size in (2.0**-9, 4)] + [X.round(1), np.r_[X, X[:2]]]
    for rows, n_matrices in [(X, 0), (np.r_[X, [[1e9, 0]]], 0), *((rows, 1) for rows in tied)]:
        matrices.clear()
        assert_same_tree(hierarchy.linkage(rows, method), scipy_hierarchy.linkage(rows, method))
        assert len(matrices) == n_matrices


@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "hamming"])
def test_single_linkage_stores_no_cheap_distances(metric, matrices):
    X = np.random.default_rng(0).integers(12, size=(4000, 4))
    expected = scipy_hierarchy.linkage(X, "single", metric)
    assert_array_equal(hierarchy.linkage(X, "single", metric), expected)
    assert not matrices


@pytest.mark.parametrize("method", REDUCIBLE)
def test_ties_fallback_respects_available_memory(method, matrices, monkeypatch):
    monkeypatch.setattr("fastclust._core.memory._MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr("fastclust._core.memory.get_available_memory", lambda: 10**6)
    X = np.eye(3)[np.arange(900) % 3] * [1, 2, 4]
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))
    assert not matrices


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.usefixtures("forbid_matrix")
def test_ties_are_independent_of_available_memory(method, monkeypatch):
    monkeypatch.setattr("fastclust._core.memory._MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr("fastclust._core.memory.get_available_memory", lambda: 10**6)
    X = np.random.default_rng(0).integers(200, size=(2000, 2))
    assert_same_tree(hierarchy.linkage(X, method), scipy_hierarchy.linkage(X, method))


@pytest.mark.parametrize("metric", [*METRICS, "hamming", "jaccard", "minkowski"])
@pytest.mark.parametrize("shape", [(90, 4), (90, 9), (1200, 3), (1200, 24)])
def test_ties_match_pdist_for_compiled_metrics(metric, shape):
    X = np.random.default_rng(0).integers(-2, 7, size=shape) * 0.3
    X = X[np.ptp(X, axis=1) > 0]
    params = {"p": 3} if metric == "minkowski" else {}
    y = pdist(X, metric, **params)
    for method, algorithm in [("single", "auto"), ("single", "rows"), ("average", "auto")]:
        Z = hierarchy.linkage(X, method, metric, metric_params=params, algorithm=algorithm)
        assert_array_equal(Z, scipy_hierarchy.linkage(y, method))


@pytest.mark.parametrize("use_tree", [True, False])
def test_compute_mst_lists_every_tied_edge(use_tree):
    X = np.indices((9, 7), float).reshape(2, -1).T.copy()
    edges, pairs = mst.compute_mst(X, ThreadExecutor(), use_tree, TieTolerance(1e-12, 1e-300))
    assert_allclose(edges[:, 2], np.ones(len(X) - 1))
    unit_edges = np.argwhere(squareform(pdist(X)) == 1)
    assert set(map(frozenset, pairs.tolist())) >= set(map(frozenset, unit_edges.tolist()))


def test_ties_give_scipy_flat_clusters():
    X, options = make_tied_rows("integers", 1300, 1), {"criterion": "maxclust", "method": "ward"}
    for t in (7, 300):
        expected = scipy_hierarchy.fclusterdata(X, t, **options)
        assert_array_equal(hierarchy.fclusterdata(X, t, **options), expected)


@pytest.mark.usefixtures("forbid_matrix")
def test_ties_in_many_heights_keep_scipy_order():
    X = np.random.default_rng(0).integers(150, size=(4500, 2))
    assert_array_equal(hierarchy.linkage(X), scipy_hierarchy.linkage(X))
