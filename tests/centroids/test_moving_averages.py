"""The moving-average training behind `init="auto"` and `algorithm="approximate"`."""

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import fastclust as fc
from fastclust._core.threads import ThreadExecutor
from fastclust._data.validation import as_local_dataset, read_rows
from fastclust._kernels.centroids.moving_averages import ClusterAverages
from fastclust.centroids import moving_averages
from tests.support import assert_same_fit

K = 100


def make_separated_clusters(n_features=83, seed=0):
    """Return integer rows, and their clusters, whose sizes follow Zipf's law."""
    rng = np.random.default_rng(seed)
    frequencies = 1 / np.arange(5, 5 + K)
    labels = rng.choice(K, 6000, p=frequencies / frequencies.sum())
    means = rng.integers(-40, 40, (K, n_features))
    return (means[labels] + rng.integers(-9, 10, (6000, n_features))).astype(float), labels


X, LABELS = make_separated_clusters()


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_update_averages_matches_naive_formulas(container):
    rng, workers, decay, gain = np.random.default_rng(0), ThreadExecutor(1), 0.7, 0.4
    rows, means, axes = rng.normal(size=(50, 11)), rng.normal(size=(4, 11)), np.eye(4, 11)
    counts, costs, scatters = 1 + rng.random((3, 4))
    weights = rng.integers(3, size=50) / 2
    means[3] += 100  # receives no row
    sq_distances = cdist(rows, means, "sqeuclidean")
    nearest = sq_distances.argmin(axis=1).astype(np.int32), np.sort(sq_distances)[:, :2].copy()
    actual = ClusterAverages(*map(np.copy, (means, counts, costs, axes, scatters)))

    batch = as_local_dataset(read_rows(container(rows), workers), workers, weights)
    moving_averages.update_averages(actual, batch, nearest, decay, gain)

    def blend(old, new):
        return decay * old + gain * new

    for c in range(4):
        members = weights * (nearest[0] == c)
        count, residuals = blend(counts[c], members.sum()), rows - means[c]
        direction = blend(scatters[c] * axes[c], members * residuals.T @ residuals @ axes[c])
        assert_allclose(actual.counts[c], count)
        assert_allclose(actual.means[c], blend(counts[c] * means[c], members @ rows) / count)
        assert_allclose(actual.axes[c] * actual.axis_scatters[c], direction, atol=1e-12)
        expected_cost = blend(costs[c], members @ np.diff(nearest[1]))
        assert_allclose(actual.removal_costs[c], expected_cost)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"algorithm": "approximate"}])
def test_default_init_recovers_clusters_that_random_seeds_miss(options):
    result = fc.kmeans(X, K, rng=0, **options)
    assert fc.metrics.adjusted_rand_score(LABELS, result.labels) == 1
    assert_array_equal(result.labels, cdist(X, result.centers, result.metric).argmin(axis=1))
    assert result.inertia < 0.5 * fc.kmeans(X, K, "random", rng=0, **options).inertia


@pytest.mark.parametrize(
    "container",
    [csr_array, zarr.array, lambda X: da.from_array(X, (2500, -1)), lambda X: X.astype(np.int8)],
)
def test_default_init_is_independent_of_storage_and_threads(container):
    options = {"max_iter": 1, "rng": 0}
    expected = fc.kmeans(X[:, :60], 2 * K, n_threads=1, **options)
    actual = fc.kmeans(container(X[:, :60]), 2 * K, n_threads=3, **options)
    assert_array_equal(np.asarray(actual.labels), expected.labels)


@pytest.mark.parametrize("exponent", [-600, 600])
def test_default_init_is_invariant_to_units(exponent):
    expected = fc.kmeans(X, 2 * K, rng=0).centers
    assert_array_equal(
        fc.kmeans(np.ldexp(X, exponent), 2 * K, rng=0).centers, np.ldexp(expected, exponent)
    )


def test_default_init_ignores_rows_of_zero_weight():
    rows, weights = np.r_[X, make_separated_clusters(seed=1)[0]], np.repeat([2, 0], len(X))
    labels = fc.kmeans(rows, K, sample_weight=weights, max_iter=1, rng=0).labels
    assert fc.metrics.adjusted_rand_score(LABELS, labels[: len(X)]) == 1


@pytest.mark.parametrize(
    "rows", [X[:, :8], X[:300], X * np.random.default_rng(0).lognormal(size=(len(X), 1))]
)
def test_default_init_is_kmeans_plusplus_on_low_dimensional_small_or_skewed_rows(rows):
    assert_same_fit(fc.kmeans(rows, K, rng=0), fc.kmeans(rows, K, "k-means++", rng=0))


def test_checkpoint_gives_the_result_of_the_default_init(tmp_path):
    expected = fc.kmeans(X, 2 * K, rng=0)
    for _ in range(2):
        assert_same_fit(fc.kmeans(X, 2 * K, rng=0, checkpoint=tmp_path / "fit.npz"), expected)


def test_approximate_inertia_falls_with_more_passes():
    rows = np.random.default_rng(0).normal(size=(6000, 64))
    fits = [fc.kmeans(rows, 300, algorithm="approximate", max_iter=n, rng=0) for n in (2, 4, 16)]
    assert [fit.n_iter for fit in fits] == [2, 4, 16]
    assert fits[0].inertia > fits[1].inertia > fits[2].inertia


@pytest.mark.parametrize("defect", ["outliers", "zeros", "duplicates", "skew"])
@pytest.mark.parametrize(("shape", "k"), [((4000, 16), 500), ((40_000, 3), 900), ((6000, 64), 200)])
def test_approximate_inertia_is_near_a_full_fit(shape, k, defect):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=shape)
    match defect:
        case "outliers":
            rows[:5] *= 1000
        case "zeros":
            rows *= rng.random(shape) < 0.7 / shape[1]
        case "duplicates":
            rows = rows[rng.zipf(1.2, len(rows)) % len(rows)]
        case "skew":
            rows *= rng.lognormal(size=(len(rows), 1))
    actual = fc.kmeans(rows, k, algorithm="approximate", rng=0).inertia
    assert actual <= 1.2 * fc.kmeans(rows, k, "k-means++", max_iter=30, rng=0).inertia


def test_default_init_resumes_a_kmeans_plusplus_checkpoint(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = {"n_init": 2, "rng": 0, "checkpoint": tmp_path / "fit.npz"}
    with monkeypatch.context() as patch:
        patch.setattr("fastclust.centroids.runs.run_lloyd", interrupt)
        with pytest.raises(KeyboardInterrupt):
            fc.kmeans(X, K, "k-means++", **options)
    assert_same_fit(fc.kmeans(X, K, **options), fc.kmeans(X, K, "k-means++", n_init=2, rng=0))
