import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust.centroids.init import online
from tests.oracles.optimal import compute_min_costs_float64

VECTORS = np.random.default_rng(0).standard_normal((3000, 32), np.float32)
SUBSPACES = VECTORS.reshape(3000, 4, 8).transpose(1, 0, 2)


def assert_same_results(fits, expected):
    for fit, single in zip(fits, expected, strict=True):
        assert vars(fit).keys() == vars(single).keys()
        for name in ("labels", "centers", "sizes", "inertia", "n_iter", "converged", "columns"):
            assert_array_equal(getattr(fit, name), getattr(single, name), name, strict=True)


def spawn_generators(count):
    return np.random.default_rng(0).spawn(count)


@pytest.mark.parametrize("n_threads", [1, 3, 7])
def test_kmeans_many_matches_single_calls(n_threads):
    starts = SUBSPACES[:, :40]
    expected = [fc.kmeans(X, 40, start) for X, start in zip(SUBSPACES, starts, strict=True)]
    assert_same_results(fc.kmeans_many(SUBSPACES, 40, starts, n_threads=n_threads), expected)
    pairs = zip(SUBSPACES, spawn_generators(4), strict=True)
    expected = [fc.kmeans(X, 40, "online", max_iter=2, rng=rng) for X, rng in pairs]
    assert_same_results(
        fc.kmeans_many(SUBSPACES, 40, max_iter=2, rng=0, n_threads=n_threads), expected
    )


@pytest.mark.parametrize(
    ("convert", "options", "init"),
    [
        (np.asarray, {"metric": "cosine"}, "online"),
        (pd.DataFrame, {"scale": "zscore", "n_init": 2}, "online"),
        (np.asarray, {"refine": True}, "k-means++"),
        (sparse.csr_array, {}, "k-means++"),
    ],
)
def test_kmeans_many_accepts_heterogeneous_problems(convert, options, init):
    problems, counts = [convert(VECTORS[:90, :3]), convert(VECTORS[:200, 3:8])], [3, 5]
    weights = [np.arange(90) % 3, None]
    expected = [
        fc.kmeans(X, k, init, sample_weight=w, rng=rng, **options)
        for X, k, w, rng in zip(problems, counts, weights, spawn_generators(2), strict=True)
    ]
    assert_same_results(
        fc.kmeans_many(problems, counts, sample_weight=weights, rng=0, **options), expected
    )


def test_kmeans_many_default_outperforms_25_iterations_from_random_init(monkeypatch):
    X = np.random.default_rng(1).standard_normal((2, 16_000, 8), np.float32)
    monkeypatch.setattr("fastclust.centroids.batched._DISTANCE_BUDGET", 1)
    fits = fc.kmeans_many(X, 64, rng=0)
    assert [fit.n_iter for fit in fits] == [1, 1]
    baseline = fc.kmeans_many(X, 64, "random", max_iter=25, rng=0)
    assert sum(fit.inertia for fit in fits) < sum(fit.inertia for fit in baseline)


def test_online_init_finds_small_distant_clusters_and_skips_zero_weights():
    X = np.r_[VECTORS[:, :2].repeat(10, axis=0), [[500, 0], [0, 900], [-700, 0]]].astype("f4")
    weights = np.r_[np.ones(len(X) - 1), 0]
    fit = fc.kmeans(X, 3, "online", max_iter=1, sample_weight=weights, rng=0)
    assert sorted(fit.centers.round().tolist()) == [[0, 0], [0, 900], [500, 0]]


def test_online_init_is_identical_with_parallel_batches(monkeypatch):
    expected = fc.kmeans(SUBSPACES[0], 20, "online", max_iter=1, rng=0)
    monkeypatch.setattr(online, "_MIN_PARALLEL_BATCH_COST", 0)
    assert_same_results([fc.kmeans(SUBSPACES[0], 20, "online", max_iter=1, rng=0)], [expected])


def test_online_init_rejects_kmedians_and_sparse_input():
    for fit, X in ((fc.kmedians, SUBSPACES[0]), (fc.kmeans, sparse.csr_array(SUBSPACES[0]))):
        with pytest.raises(ValueError, match="init='online' is for k-means on dense rows"):
            fit(X, 3, "online")


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f8", "f2", "i2"])
@pytest.mark.parametrize("weights", [None, np.arange(300) % 5 * 370.3])
def test_optimal_batches_equal_single_calls(dtype, weights):
    columns = (30 * VECTORS.reshape(300, -1).T[:115]).astype(dtype)
    options = {"algorithm": "optimal", "sample_weight": weights}
    expected = [fc.kmeans(column, 7, **options) for column in columns]
    assert_same_results(fc.kmeans_many(columns, 7, n_threads=3, **options), expected)
    assert_same_results(fc.kmeans_many(columns[..., None], 7, n_threads=1, **options), expected)


def test_optimal_batches_reach_minimum_cost_at_any_length_and_scale():
    values = VECTORS[:, 0].astype(float)
    columns = [values[:30], values[30:60] * 1e-120, values[:9].tolist(), values[:45] + 1e6]
    for column, fit in zip(columns, fc.kmeans_many(columns, 4, algorithm="optimal"), strict=True):
        assert fit.inertia == pytest.approx(
            compute_min_costs_float64(column, 2)[3], rel=1e-8, abs=0
        )
        assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(column), fit.labels)


def test_kmeans_many_warns_of_empty_clusters():
    with warnings.catch_warnings(action="error"), pytest.raises(fc.ConvergenceWarning):
        fc.kmeans_many(np.array([[1, 2, 3], [1, 1, 2]]), 3, algorithm="optimal")


@pytest.mark.parametrize("algorithm", ["auto", "optimal"])
def test_kmeans_many_errors_include_problem_index(algorithm):
    columns = VECTORS[:5].copy()
    columns[3, 7] = np.nan
    with pytest.raises(ValueError, match=r"In problem 3: X has NaN"):
        fc.kmeans_many(columns, 2, algorithm=algorithm)
    with pytest.raises(ValueError, match=r"In problem 1: n_clusters is 4"):
        fc.kmeans_many([columns[0], columns[1, :3]], 4, algorithm=algorithm)
    with pytest.raises(ValueError, match=r"In problem 1: sample_weight has a negative"):
        fc.kmeans_many(columns[:2], 2, sample_weight=[[1], [-1]] * np.ones(32), algorithm=algorithm)


@pytest.mark.parametrize(
    ("stack", "options", "message"),
    [
        (VECTORS[0], {}, r"stack has shape \(32,\)"),
        (pd.DataFrame(VECTORS), {}, "stack is a table"),
        (SUBSPACES, {"init": VECTORS[:2, :8]}, "init has 2 entries, but there are 4 problems"),
        (SUBSPACES, {"checkpoint": "fit.npz"}, "does not support checkpoint"),
    ],
)
def test_kmeans_many_rejects_invalid_arguments(stack, options, message):
    with pytest.raises(ValueError, match=message):
        fc.kmeans_many(stack, 2, **options)


def test_kmeans_many_interrupt_cancels_pending_problems():
    calls = []

    def raise_interrupt(X, k, rng):
        calls.append(k)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fc.kmeans_many([SUBSPACES[0]] * 50, 40, raise_interrupt, n_threads=2)
    assert len(calls) <= 2


def test_kmeans_many_accepts_empty_list():
    assert fc.kmeans_many([], 2) == []
