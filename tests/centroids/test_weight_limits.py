"""k-means with limits on each cluster's total weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastclust as fc
from fastclust._kernels.centroids import transport
from fastclust.centroids.constrained.candidates import CandidateLists
from fastclust.centroids.constrained.relaxation import Relaxation, RowGroups
from fastclust.centroids.constrained.weight_limits import WeightLimits
from fastclust.centroids.objectives import MEANS
from fastclust.centroids.problem import KMeansProblem
from tests.oracles.transport import compute_min_cost

KINDS = ["normal", "skewed", "blobs", "grid", "half zeros"]


def make_weighted_rows(kind, n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    rows = {
        "normal": X,
        "skewed": np.exp(X),
        "blobs": X + 30 * rng.geometric(0.5, (n, 1)).clip(0, 3),
        "grid": X.round(),
        "half zeros": X * (np.arange(n) % 2)[:, None],
    }
    return rows[kind], rng.lognormal(size=n).clip(0, 8) * (np.arange(n) % 9 > 0)


def compute_costs(X, centers, weights):
    return cdist(X, centers, "sqeuclidean") * weights[:, None]


def assert_within_limits(labels, weights, k, lower, upper):
    totals = np.bincount(labels, weights, k)
    assert np.all((lower <= totals) & (totals <= upper))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("min_ratio", "max_ratio"),
    [(0.99, 1.01), (0, 1.05), (0.9, 9), (np.linspace(0.4, 1.5, 9), np.linspace(0.5, 1.6, 9))],
)
def test_limits_hold_within_one_percent_of_linear_program(kind, min_ratio, max_ratio):
    X, weights = make_weighted_rows(kind, 900)
    lower, upper = min_ratio * weights.sum() / 9, max_ratio * weights.sum() / 9

    result = fc.kmeans(
        X, 9, max_iter=4, sample_weight=weights, weight_min=lower, weight_max=upper, rng=0
    )

    costs = compute_costs(X, result.centers, weights)
    assert_within_limits(result.labels, weights, 9, lower, upper)
    assert_allclose(result.cluster_weights, np.bincount(result.labels, weights, 9))
    assert_allclose(result.inertia, costs[np.arange(900), result.labels].sum())
    assert result.inertia <= 1.01 * compute_min_cost(costs, lower, upper, weights)


@pytest.mark.parametrize("kind", KINDS)
def test_relaxation_from_zero_prices_reaches_linear_program_bound(kind):
    X, weights = make_weighted_rows(kind, 300)
    weights /= weights.max()
    centers, mean = X[1:40:2] + 0.1, weights.sum() / 20
    data = KMeansProblem(X, 20, "first", MEANS, None, np.random.default_rng(0), 1).data
    groups = RowGroups.from_rows(data, weights)
    lists = CandidateLists(groups.data, 20, transport.NO_REDUCTION)
    lists.set_centers(centers, np.zeros(20), None)
    limits = WeightLimits.from_arguments(0.8 * mean, 1.1 * mean, weights, 20)
    relaxation = Relaxation(groups, lists, limits)

    assert relaxation.solve()

    prices, squares = relaxation.get_prices(), cdist(X, centers, "sqeuclidean")
    dual = weights @ (squares + prices).min(axis=1) - prices @ np.where(prices > 0, 1.1, 0.8) * mean
    costs = compute_costs(X, centers, weights)
    assert_allclose(dual, compute_min_cost(costs, 0.8 * mean, 1.1 * mean, weights), 1e-6)


def test_predict_agrees_with_integer_program_on_small_problems():
    rng, ratios, infeasible_count = np.random.default_rng(0), [], 0
    for _ in range(30):
        X, centers, weights = rng.random((8, 2)), rng.random((3, 2)), rng.integers(1, 30, 8)
        lower, upper = weights.sum() // 3 - 1, weights.sum() // 3 + 2
        arguments = {"sample_weight": weights, "weight_min": lower, "weight_max": upper}
        model, costs = fc.KMeansResult.from_centers(centers), compute_costs(X, centers, weights)
        if (optimum := compute_min_cost(costs, lower, upper, weights, True)) is None:
            infeasible_count += 1
            with pytest.raises(ValueError, match="weight_m"):
                model.predict(X, **arguments)
        else:
            labels = model.predict(X, **arguments)
            assert_within_limits(labels, weights, 3, lower, upper)
            ratios.append(costs[np.arange(8), labels].sum() / optimum)
    assert infeasible_count
    assert np.mean(np.isclose(ratios, 1)) > 0.8


def test_equal_integer_weights_give_optimum_of_size_limits():
    X = make_weighted_rows("blobs", 300)[0]
    model = fc.KMeansResult.from_centers(X[:6])
    labels = model.predict(X, sample_weight=np.full(300, 4), weight_min=190, weight_max=210)
    assert_array_equal(labels, model.predict(X, size_min=48, size_max=52))


def test_result_is_independent_of_thread_count():
    X, weights = make_weighted_rows("skewed", 30_000)
    arguments = {"sample_weight": weights, "weight_max": weights.sum() / 19.9, "max_iter": 3}
    first, second = (fc.kmeans(X, 20, rng=0, n_threads=n, **arguments) for n in (1, 3))
    assert_array_equal(first.labels, second.labels)
    assert_array_equal(first.centers, second.centers)


def test_inertia_never_increases():
    X, weights = make_weighted_rows("skewed", 500)
    limit = weights.sum() / 7.9
    result = fc.kmeans(X, 8, sample_weight=weights, weight_max=limit, history=True, rng=0)
    assert result.converged
    assert np.all(np.diff(result.history) <= 1e-9)


@pytest.mark.parametrize("unit", [0.1, 1e-200, 1e200])
def test_equal_limits_tolerate_rounding(unit):
    X = make_weighted_rows("skewed", 9)[0]
    limits = {"weight_min": 3 * unit, "weight_max": 3 * unit}
    result = fc.kmeans(X, 3, sample_weight=np.full(9, unit), rng=0, **limits)
    assert result.sizes.tolist() == [3, 3, 3]


def test_empty_cluster_is_relocated():
    X, init = [[0.0], [1.0], [10.0], [11.0]], [[0.0], [10.0], [99.0]]
    assert fc.kmeans(X, 3, init, sample_weight=[1, 2, 3, 4], weight_max=9).sizes.all()


def test_repr_shows_cluster_weights():
    result = fc.kmeans([[0], [1], [20], [21]], 2, sample_weight=[5, 5, 2, 3], weight_max=8, rng=0)
    assert "of weight 7 to 8" in repr(result)
    assert ">weight<" in result._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weight_max": 5}, "allows a total of only 15, but sample_weight sums to 20"),
        ({"weight_min": 7}, "needs a total of 21"),
        ({"weight_max": 7, "sample_weight": [1, 9, 1, 1]}, "Row 1 has the sample_weight 9"),
        ({"weight_min": 3, "sample_weight": [1, 9, 1, 1]}, "too little weight remains"),
        ({"weight_min": 1, "sample_weight": [0, 9, 0, 1]}, "only 2 rows"),
        ({"weight_max": 9}, "multiple of 5"),
        ({"weight_max": 9, "sample_weight": [5, 5, 5, 6]}, "miss the limits by a total of 1,"),
        ({"weight_min": 3, "weight_max": [20, 2, 20]}, "3 for cluster 1, above"),
        ({"weight_max": [20, 20]}, "one for each of the 3"),
        ({"weight_max": np.nan}, "non-negative"),
        ({"weight_min": "equal"}, "non-negative"),
        ({"weight_max": 10, "sample_weight": None}, "Give sample_weight"),
        ({"weight_max": 10, "size_min": 1}, "cannot be combined with weight_min"),
        ({"size_max": 10}, "use weight_max"),
    ],
)
def test_invalid_limits_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        fc.kmeans([[0], [1], [2], [3]], 3, **{"sample_weight": [5] * 4} | arguments)
