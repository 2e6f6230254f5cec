"""k-means with limits on cluster sizes."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import fastclust as fc
from fastclust._kernels.centroids import cluster_graph
from fastclust.centroids.constrained import assigner

from ..oracles.transport import compute_min_cost


def make_rows(kind, n=240, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "skewed": rng.lognormal(0, 1.5, (n, 2)),
        "ties": rng.integers(3, size=(n, 2)).astype(float),
        "normal": rng.normal(size=(n, 2)),
        "pareto": rng.pareto(1.2, (n, 2)),
        "half zeros": rng.normal(size=(n, 2)) * (rng.random((n, 1)) < 0.5),
        "rounded": rng.normal(size=(n, 2)).round(1),
        "equal": np.ones((n, 3)),
        "offset": rng.normal(size=(n, 5)) + 1e9,
        "islands": rng.normal(size=(n, 2)) + 100 * (rng.random((n, 2)) < 0.1),
    }[kind]


def assert_optimal_labels(costs, labels, size_min, size_max):
    sizes = np.bincount(labels, minlength=costs.shape[1])
    assert np.all((size_min <= sizes) & (sizes <= size_max))
    total = costs[np.arange(len(labels)), labels].sum()
    assert_allclose(total, compute_min_cost(costs, size_min, size_max), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", ["skewed", "ties", "equal", "offset", "islands"])
@pytest.mark.parametrize(
    ("k", "size_min", "size_max"),
    [
        (1, 1, 240),
        (3, [10, 100, 5], [20, 200, 60]),
        (12, 20, 20),
        (14, 17, 18),
        (14, 1, 20),
        (14, 14, 240),
        (15, np.arange(1, 16), np.arange(1, 16) * 3),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_size_limits_give_minimum_cost_labels(kind, k, size_min, size_max, is_weighted):
    X = make_rows(kind)
    weights = np.random.default_rng(1).integers(4, size=len(X)) if is_weighted else None
    limits = {"size_min": size_min, "size_max": size_max}

    result = fc.kmeans(X, k, max_iter=2, sample_weight=weights, rng=0, **limits)

    costs = cdist(X, result.centers, "sqeuclidean") * (weights[:, None] if is_weighted else 1)
    assert_optimal_labels(costs, result.labels, **limits)
    assert_allclose(result.inertia, costs[np.arange(len(X)), result.labels].sum())


@pytest.mark.parametrize("kind", ["skewed", "pareto", "ties", "half zeros", "rounded"])
@pytest.mark.parametrize("seed", range(12))
def test_random_size_limits_give_minimum_cost_labels(kind, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, k = make_rows(kind, 300, seed), [5, 20, 70][seed % 3]
    sizes = 1 + rng.multinomial(len(X) - k, rng.dirichlet(np.full(k, 3)))
    slack = rng.integers(rng.choice([1, 3, 30]), size=(2, k))
    limits = {"size_min": (sizes - slack[0]).clip(1), "size_max": sizes + slack[1]}
    weights = rng.integers(1, 3, len(X)) if seed % 4 == 0 else np.ones(len(X))
    if seed % 2:  # force cache evictions, as with over 4,096 clusters
        monkeypatch.setattr(cluster_graph, "_MAX_CACHED_EDGES", 3 * k)
        monkeypatch.setattr(cluster_graph, "_QUEUES_PER_CLUSTER", 0)

    result = fc.kmeans(X, k, max_iter=2, sample_weight=weights, rng=seed, **limits)

    costs = cdist(X, result.centers, "sqeuclidean") * weights[:, None]
    assert_optimal_labels(costs, result.labels, **limits)


@pytest.mark.parametrize("kind", ["skewed", "half zeros", "rounded"])
def test_shortest_paths_are_optimal_without_a_warm_start(kind, monkeypatch):
    monkeypatch.setattr(assigner, "maximize_dual", lambda *_: None)
    monkeypatch.setattr(assigner, "_MIN_SAMPLE_ROWS_PER_CLUSTER", np.inf)
    X, centers = make_rows(kind, 1200), make_rows("normal", 12, seed=1)
    labels = fc.KMeansResult.from_centers(centers).predict(X, size_max=100)
    assert_optimal_labels(cdist(X, centers, "sqeuclidean"), labels, 100, 100)


def count_operations(kind, n, k, capacity_factor=1):
    """Return the operation counts of all shortest-path searches in a fit."""
    counts = []

    def record_graph(*args):
        graph = cluster_graph.build_cluster_graph(*args)
        counts.append(graph.operation_counts)
        return graph

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(assigner, "build_cluster_graph", record_graph)
        size_max = capacity_factor * n // k
        fc.kmeans(make_rows(kind, n), k, "k-means++", size_max=size_max, max_iter=3, rng=0)
    return np.sum(counts, axis=0)


@pytest.mark.parametrize("kind", ["skewed", "pareto", "ties", "half zeros"])
@pytest.mark.parametrize("n", [10_000, 80_000])
def test_operation_count_is_linear_in_row_count(kind, n):
    assert count_operations(kind, n, 50).sum() < 25 * n


def test_duplicates_move_in_bulk():
    assert count_operations("ties", 40_000, 50)[cluster_graph.PATHS] < 4000


@pytest.mark.parametrize("k", [200, 1000])
@pytest.mark.parametrize("capacity_factor", [1, 2])
def test_searches_settle_few_nodes_with_many_small_clusters(k, capacity_factor):
    counts = count_operations("normal", 5 * k, k, capacity_factor)
    assert counts[cluster_graph.SETTLED_NODES] < 180 * k


@pytest.mark.parametrize(("max_iter", "dtype"), [(1, "f4"), (4, "f8"), (9, "f4"), (9, "f8")])
def test_candidate_lists_stay_valid_across_iterations(max_iter, dtype):
    rng = np.random.default_rng(0)
    X = (rng.lognormal(0, 0.5, (1920, 5)) @ rng.normal(size=(5, 128))).astype(dtype)
    X += rng.normal(size=X.shape)
    weights = rng.uniform(0.5, 2, len(X))

    result = fc.kmeans(X, 96, max_iter=max_iter, sample_weight=weights, size_max=20, rng=0)

    slot_costs = (cdist(X, result.centers, "sqeuclidean") * weights[:, None]).repeat(20, axis=1)
    assert_array_equal(result.labels, linear_sum_assignment(slot_costs)[1] // 20)


@pytest.mark.parametrize("kind", ["skewed", "ties", "equal"])
def test_size_limits_converge_monotonically_to_cluster_means(kind):
    X = make_rows(kind)
    result = fc.kmeans(X, 12, size_max=20, history=True, rng=0)
    assert result.converged
    assert np.all(np.diff(result.history) <= 1e-9)
    assert_allclose(result.centers, [X[result.labels == c].mean(axis=0) for c in range(12)])


def test_size_limits_have_no_effect_when_inactive():
    X = make_rows("skewed")
    assert_array_equal(fc.kmeans(X, 9, size_max=240, rng=0).labels, fc.kmeans(X, 9, rng=0).labels)


@pytest.mark.parametrize("algorithm", ["auto", "approximate"])
def test_size_limits_support_cosine(algorithm):
    X = make_rows("islands")
    result = fc.kmeans(X, 10, algorithm=algorithm, metric="cosine", size_max=25, rng=0)
    assert_optimal_labels(cdist(X, result.centers, "cosine"), result.labels, 1, 25)


def test_size_limits_are_independent_of_thread_count():
    X = make_rows("islands", 10_000).round(1)
    one, two = (fc.kmeans(X, 20, max_iter=3, size_max=550, rng=0, n_threads=n) for n in (1, 2))
    assert_array_equal(one.labels, two.labels)


def test_predict_applies_only_its_own_size_limits():
    result, Y = fc.kmeans(make_rows("skewed"), 12, size_max=20, rng=0), make_rows("islands", 30)
    costs = cdist(Y, result.centers, "sqeuclidean")
    assert_array_equal(result.predict(Y), costs.argmin(axis=1))
    assert_optimal_labels(costs, result.predict(Y, size_max=4), 0, 4)
    assert_optimal_labels(costs, result.predict(Y, size_min=2), 2, 30)
    assert_optimal_labels(costs[:3], result.predict(Y[:3], size_max=1), 0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_max": 50}, "4 × 50 = 200 rows, but X has 240"),
        ({"size_min": 61}, "4 × 61 = 244 rows, but X has 240"),
        ({"size_max": [1, 2, 3, 4]}, "10 rows in total"),
        ({"size_min": 9, "size_max": [99, 8, 99, 99]}, "9 for cluster 1, above"),
        ({"size_max": [100, 200]}, "one for each of the 4"),
        ({"size_min": 0.1}, "integer row counts"),
        ({"size_min": np.nan}, "integer row counts"),
        ({"size_max": "equal"}, "integer row counts"),
        ({"size_min": 2, "refine": True}, "combined with refine"),
        ({"size_min": 2, "allow_missing": True}, "combined with allow_missing"),
        ({"size_min": 2, "algorithm": "macqueen"}, "combined with algorithm 'macqueen'"),
    ],
)
def test_size_limits_raise_when_invalid(options, message):
    with pytest.raises(ValueError, match=message):
        fc.kmeans(make_rows("skewed"), 4, **options)


def test_size_limits_reject_sparse_input_and_cityblock():
    X = make_rows("skewed")
    with pytest.raises(ValueError, match="dense rows"):
        fc.kmeans(sparse.csr_array(X), 4, size_min=2)
    with pytest.raises(ValueError, match="'cityblock'"):
        fc.KMeansResult.from_centers(X[:4], "cityblock").predict(X, size_min=2)


def has_improving_cycle(costs, labels, size_min, size_max):
    """Search for a negative cycle of moves by Floyd-Warshall, in exact rational arithmetic."""
    k, exact = costs.shape[1], np.vectorize(Fraction, [object])(costs)
    sizes = np.bincount(labels, minlength=k)
    assert np.all((size_min <= sizes) & (sizes <= size_max))
    lengths = np.full((k + 1, k + 1), 10**400, object)  # node k passes spare capacity
    for c in np.flatnonzero(sizes):
        members = exact[labels == c]
        lengths[c, :k] = (members - members[:, [c]]).min(axis=0) + Fraction(1, 10**6)
    lengths[:k, k][sizes < size_max] = lengths[k, :k][sizes > size_min] = 0
    for node in range(k + 1):
        lengths = np.minimum(lengths, lengths[:, [node]] + lengths[[node]])
    return lengths.diagonal().min() < 0


@pytest.mark.parametrize(
    ("fill_value", "dtype"), [(1e15, float), (1e20, float), (1e140, float), (-3.4e38, np.float32)]
)
@pytest.mark.parametrize(
    ("fill_count", "size_min", "size_max"), [(3, 1, 24), (3, 20, 20), (3, 15, 200), (40, 1, 24)]
)
def test_size_limits_are_optimal_beside_fill_values(
    fill_value, dtype, fill_count, size_min, size_max
):
    clean = np.random.default_rng(5).normal(size=(200, 2)).astype(dtype)
    X, limits = clean.copy(), {"size_min": size_min, "size_max": size_max}
    X[:fill_count, 0], X[-1, 1] = fill_value, -fill_value / 1e4
    result, clean_result = fc.kmeans(X, 10, rng=0, **limits), fc.kmeans(clean, 10, rng=0)
    assert result.converged
    for data, centers, labels in (
        (X, result.centers, result.labels),
        (X, clean_result.centers, clean_result.predict(X, **limits)),
        (clean, result.centers, result.predict(clean, **limits)),
    ):
        assert not has_improving_cycle(cdist(data, centers, "sqeuclidean"), labels, **limits)


@pytest.mark.parametrize(
    "limits", [{"size_max": 800}, {"size_max": [2, 800]}, {"size_min": 600}, {"size_min": 3}]
)
def test_size_limits_in_units_of_weight_raise(limits):
    with pytest.raises(ValueError, match=f"{next(iter(limits))}.* counts rows"):
        fc.kmeans([[0], [1], [20], [21]], 2, sample_weight=[500, 500, 200, 200], **limits)


@pytest.mark.parametrize("size_max", [4, np.inf, [3, np.inf]])
def test_size_max_accepts_no_limit_with_weights(size_max):
    result = fc.kmeans(
        [[0], [1], [20], [21]], 2, sample_weight=[9, 9, 2, 2], size_max=size_max, rng=0
    )
    assert result.sizes.tolist() == [2, 2]


def test_size_limits_converge_when_huge_costs_differ_by_rounding():
    X = np.random.default_rng(0).normal(size=(200, 9))
    X[:6, 0], X[:2], X[7, 1] = 1e15, 1e15, -1e15
    result = fc.kmeans(X, 10, size_min=18, size_max=22, rng=0)
    assert result.converged
    assert not has_improving_cycle(cdist(X, result.centers, "sqeuclidean"), result.labels, 18, 22)


def test_size_limits_are_optimal_when_squares_of_fill_values_overflow():
    X = np.random.default_rng(5).normal(size=(200, 2))
    X[:3, 0] = 1e200
    result = fc.kmeans(X, 10, size_max=24, rng=0)
    inlier_centers = np.delete(result.centers, result.labels[0], axis=0)
    assert_allclose(
        result.inertia - 3 * X[:3, 1].var(),
        compute_min_cost(cdist(X[3:], inlier_centers, "sqeuclidean"), 1, 24),
    )
