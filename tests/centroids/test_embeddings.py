"""Many features: quantized search, sampled seeding, low-precision dtypes and prediction."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import fastclust as fc
from fastclust.centroids.assign import quantized
from tests.data.test_chunked import Chunked
from tests.oracles import kmeans as naive
from tests.support import assert_same_clusters, assert_same_fit, make_blobs, make_gaussian_data

pytestmark = pytest.mark.filterwarnings("ignore::fastclust.ConvergenceWarning")


@st.composite
def draw_search(draw):
    """Return rows and centers, with ties and extremes that quantization could rank wrongly."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    d, k = draw(st.sampled_from([3, 32, 47, 128])), draw(st.sampled_from([1, 9, 70, 270]))
    kind = draw(st.sampled_from(["smooth", "ties", "near ties", "spiky", "duplicates"]))
    n = 2**16 // (k * d) + 60 + k
    X = rng.integers(2, size=(n, d)) * 1.0 if "ties" in kind else rng.normal(size=(n, d))
    if kind == "near ties":
        X *= 1 + rng.integers(-2, 3, size=X.shape) * 2.0**-22
    elif kind == "spiky":
        X **= 5
    elif kind == "duplicates":
        X = X[rng.integers(30, size=n)]
    X += draw(st.sampled_from([0, 0, 1e3]))
    X[draw(st.sampled_from([0, -1]))] *= draw(st.sampled_from([1, 1e-30, 1e6, 1e11, 1e20]))
    X *= 2.0 ** draw(st.sampled_from([0, 0, -70, -40, 20]))
    X = X.astype(draw(st.sampled_from([np.float32, np.float64])))
    return X, X[:k].astype(draw(st.sampled_from([np.float32, np.float64])))


@settings(max_examples=200)
@given(draw_search(), st.sampled_from([1, 3, 9]))
def test_predict_and_nearest_match_naive_search(search, m):
    X, centers = search
    model, squares = fc.KMeansResult.from_centers(centers), naive.compute_sq_distances(X, centers)
    assert_array_equal(model.predict(X), squares.argmin(axis=1))
    labels, distances = model.nearest(X, min(m, len(centers)))
    actual_squares = np.take_along_axis(squares, labels, axis=1)
    assert_allclose(actual_squares, np.sort(squares)[:, :m], rtol=1e-14)
    assert_allclose(distances, np.sqrt(actual_squares), rtol=1e-6, atol=1e-44)
    assert_array_equal(labels[:, 0], squares.argmin(axis=1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize(
    "container", [np.asarray, sparse.csr_array, zarr.array, lambda X: da.from_array(X, (70, -1))]
)
def test_nearest_and_transform_follow_the_metric(metric, container):
    X, centers = make_gaussian_data(200, 40), make_gaussian_data(30, 40, seed=1)
    if metric == "cityblock" and container is sparse.csr_array:
        with pytest.raises(ValueError, match="dense rows"):
            fc.KMeansResult.from_centers(centers, metric).nearest(container(X), 4)
        return
    model, expected = fc.KMeansResult.from_centers(centers, metric), cdist(X, centers, metric)
    labels, distances = model.nearest(container(X), 4)
    assert_array_equal(labels, expected.argsort()[:, :4])
    assert_allclose(distances, np.sort(expected)[:, :4], rtol=1e-11)
    assert_allclose(model.transform(container(X)), expected, rtol=1e-11)


def test_nearest_breaks_ties_by_lowest_index():
    centers = np.tile(np.eye(40), (3, 1))
    for n in (1, 50):
        labels = fc.KMeansResult.from_centers(centers).nearest(np.tile(centers[7], (n, 1)), 5)[0]
        assert labels.tolist() == [[7, 47, 87, 0, 1]] * n


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_prediction_errors_name_invalid_rows_and_arguments(value, dtype):
    X, model = (
        make_gaussian_data(99, 64).astype(dtype),
        fc.KMeansResult.from_centers(make_gaussian_data(170, 64)),
    )
    X[60, 63] = value
    for method in (model.predict, model.nearest, model.transform):
        with pytest.raises(ValueError, match="row 60, column 63"):
            method(X)
    with pytest.raises(ValueError, match="only 170 cent"):
        model.nearest(X, 171)
    with pytest.raises(ValueError, match="centers has NaN"):
        fc.KMeansResult.from_centers(X)


def test_predict_is_thread_safe():
    X = make_gaussian_data(400, 128).astype(np.float32)
    model = fc.KMeansResult.from_centers(make_gaussian_data(600, 128, seed=1))
    with ThreadPoolExecutor(4) as pool:
        labels = np.concatenate(list(pool.map(model.predict, X[:, None])))
    assert_array_equal(labels, naive.find_nearest(X, model.centers))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["cloud", "ties", "outlier", "blobs", "large column"])
def test_quantized_assigner_matches_lloyd(kind, dtype, monkeypatch):
    X = make_blobs(0, 6000, 48) if kind == "blobs" else make_gaussian_data(6000, 48)
    X = np.sign(X) if kind == "ties" else X
    X[17, 3] *= 1e9 if kind == "outlier" else 1
    X[:, 0] *= 1e4 if kind == "large column" else 1
    X, weights, calls = X.astype(dtype), np.arange(6000) % 3, []
    original = quantized.CenterDrift
    monkeypatch.setattr(quantized, "CenterDrift", lambda *a: calls.append(a) or original(*a))
    options = {"init": X[np.r_[:199, 0]], "max_iter": 40, "sample_weight": weights}
    result = fc.kmeans(X, 200, **options, n_threads=3)
    assert_same_fit(result, fc.kmeans(X, 200, **options, algorithm="lloyd"))
    assert_array_equal(result.labels, naive.find_nearest(X, result.centers))
    has_fast_centers = any(len(fast.codes) for _, _, fast, _ in calls)
    assert has_fast_centers or kind in ("blobs", "large column")


LOW_PRECISION_DTYPES = [np.float16, ml_dtypes.bfloat16, np.int8, np.uint8]


def make_low_precision_rows(dtype, n, d):
    X = 9 * make_blobs(0, n, d).clip(-9, 9)
    return (X + 100 if dtype is np.uint8 else X).astype(dtype)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("dtype", "d", "k"), [*((dtype, 70, 130) for dtype in LOW_PRECISION_DTYPES), (np.uint8, 5, 9)]
)
def test_low_precision_fit_matches_float64_fit(dtype, d, k, metric):
    X = make_low_precision_rows(dtype, 4000, d)
    options = {"metric": metric, "max_iter": 8, "rng": 0}
    result, expected = fc.kmeans(X, k, **options), fc.kmeans(X.astype(float), k, **options)
    assert_same_fit(result, expected)
    assert_array_equal(result.predict(X), expected.labels)
    assert_array_equal(result.transform(X[:9]), expected.transform(X[:9].astype(float)))


def test_float16_decoding_is_exact():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values)][None]
    assert_array_equal(fc.kmeans(X, 1).centers, X.astype(float))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: fc.kmedians(X, 3, rng=0).centers,
        lambda X: fc.kmeans(X, 3, rng=0, algorithm="hartigan-wong").centers,
        lambda X: fc.kmeans(X, 3, rng=0, refine=True, tol=1e-3, metric="cosine").centers,
        lambda X: fc.minibatch_kmeans(X, 3, rng=0, metric="cosine").centers,
        lambda X: fc.bisecting_kmeans(X, 3, rng=0).centers,
        lambda X: fc.KMeans(3, random_state=0).fit(X).score(X),
        lambda X: fc.kmeans(da.from_array(X, (99, -1)), 3, "first", metric="cosine").centers,
    ],
)
def test_centroid_methods_accept_float16(function):
    X = make_low_precision_rows(np.float16, 300, 70)
    assert_allclose(function(X), function(X.astype(float)), rtol=1e-13)


def test_kmeans_does_not_upcast_float16():
    X = make_gaussian_data(20_000, 256).astype(np.float16)
    for _ in range(2):  # the first run compiles
        tracemalloc.start()
        fc.kmeans(X, 60, metric="cosine", max_iter=3, rng=0, n_threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1.5 * X.nbytes


def make_tiny_far_clusters(n, d):
    """Return twenty clusters, of which eight have three rows each."""
    rng = np.random.default_rng(0)
    labels = np.r_[rng.integers(12, size=n - 24), np.arange(12, 20).repeat(3)]
    return rng.normal(size=(n, d)) + 3000 * rng.normal(size=(20, d))[labels], labels


@pytest.mark.parametrize(("n", "d"), [(40_000, 4), (70_000, 200)])
def test_sampled_seeds_find_tiny_clusters(n, d):
    X, labels = make_tiny_far_clusters(n, d)
    for seed in range(3):
        assert sorted(labels[fc.kmeans_seeds(X, 20, rng=seed)]) == list(range(20))


@pytest.mark.parametrize(("n", "d", "k"), [(40_000, 4, 60), (20_000, 64, 250)])
def test_sampled_seeds_are_as_good_as_greedy_ones(n, d, k):
    X, weights = (make_blobs(0, n, d) * np.linspace(0.2, 2, d)).astype(np.float32), np.arange(n) % 3
    options = {"sample_weight": weights, "max_iter": 15}
    seeds = fc.kmeans_seeds(X, k, sample_weight=weights, rng=0)
    assert len(set(seeds)) == k
    assert weights[seeds].all()
    result = fc.kmeans(X, k, "k-means++", rng=0, n_threads=1, **options)
    assert_same_fit(result, fc.kmeans(X, k, X[seeds], **options))
    greedy = fc.kmeans_plusplus(X, k, sample_weight=weights, random_state=0)[0]
    assert result.inertia < 1.015 * fc.kmeans(X, k, greedy, **options).inertia


@pytest.mark.parametrize("n", [9_000, 40_000])
def test_seeding_reads_file_in_few_passes(n):
    X = make_blobs(0, n, 4)
    file = Chunked(X, n)
    assert_array_equal(fc.kmeans_seeds(file, 60, rng=0), fc.kmeans_seeds(X, 60, rng=0))
    assert len(file.reads) <= 8
    assert_same_clusters(
        fc.kmeans(file, 60, rng=0, max_iter=2), fc.kmeans(X, 60, rng=0, max_iter=2)
    )


def test_sampled_seeds_of_few_distinct_rows():
    X = make_gaussian_data(7, 40)[np.arange(70_000) % 7]
    assert np.count_nonzero(fc.kmeans(X, 100, rng=0, max_iter=2).sizes) == 7


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_approximate_fits_have_exact_labels(metric, container):
    X, options = (
        make_blobs(0, 9000, 40),
        {"metric": metric, "rng": 0, "sample_weight": np.arange(9000) % 4},
    )
    result = fc.kmeans(container(X), 800, algorithm="approximate", **options)
    distances = cdist(X, result.centers, metric) ** (1 + (metric == "euclidean"))
    assert_array_equal(result.labels, distances.argmin(axis=1))
    assert result.inertia == pytest.approx(distances.min(axis=1) @ options["sample_weight"])
    assert result.sizes.all()
    assert result.inertia < 1.05 * fc.kmeans(X, 800, max_iter=10, **options).inertia
    assert_same_fit(
        result, fc.kmeans(container(X), 800, algorithm="approximate", n_threads=1, **options)
    )


@pytest.mark.parametrize(("n", "n_distinct", "k"), [(600, 600, 600), (900, 5, 700), (9, 9, 1)])
def test_approximate_fit_handles_extreme_cluster_counts(n, n_distinct, k):
    X = make_gaussian_data(n_distinct, 3)[np.arange(n) % n_distinct]
    result = fc.kmeans(X, k, algorithm="approximate", rng=0)
    assert len(result.centers) == k
    assert np.count_nonzero(result.sizes) == min(k, n_distinct)
    with pytest.raises(ValueError, match="named init"):
        fc.kmeans(X, k, X[:k], algorithm="approximate")


def test_kmedians_raises_if_float16_file_exceeds_memory():
    with pytest.raises(MemoryError, match="Reading all of X"):
        fc.kmedians(zarr.zeros((10**10, 512), chunks=(10**4, 512), dtype="float16"), 3)
