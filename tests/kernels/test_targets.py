"""Short end-to-end checks, which slow tests repeat in a new process for each instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.metrics import silhouette_samples

import fastclust as fc
from fastclust._kernels import host
from tests.oracles import density, mixture
from tests.oracles import kmeans as naive
from tests.support import call_in_subprocess

TARGETS = {
    # Native on an AVX-512 host. Elsewhere LLVM splits each vector across registers.
    "AVX-512": {"FASTCLUST_VECTOR_BITS": "512"},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "1"},
    "baseline": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_clusters"), [(9001, 3, 70), (1003, 37, 9), (5, 17, 2), (1, 1, 1)]
)
def test_kmeans_matches_oracle(n_rows, n_features, n_clusters):
    X = np.random.default_rng(0).integers(1000, size=(n_rows, n_features)).astype(np.float32)
    expected = naive.run_lloyd(
        X, X[naive.run_kmeans_plusplus(X, n_clusters, np.random.default_rng(0))], max_iter=8
    )
    result = fc.kmeans(X, n_clusters, max_iter=8, algorithm="elkan", rng=0)
    assert_array_equal(result.centers, expected.centers)
    assert_array_equal(result.labels, expected.labels)
    assert_array_equal(result.predict(X), expected.labels)


def test_float16_kmeans_matches_oracle():
    X = np.random.default_rng(0).normal(size=(9001, 75)).astype(np.float16)
    X[0, :2] = 6e-8, -6e-8
    result = fc.kmeans(X, 401, max_iter=9, rng=0)
    sq_distances = naive.compute_sq_distances(X, result.centers)
    assert_array_equal(result.labels, sq_distances.argmin(axis=1))
    assert_array_equal(result.nearest(X, 3)[0], sq_distances.argsort()[:, :3])
    assert_array_equal(fc.kmeans(X[:1], 1).centers, X[:1])
    X[7, 74] = np.inf
    with pytest.raises(ValueError, match="row 7"):
        result.predict(X)


@pytest.mark.parametrize(
    ("method", "algorithm"), [("ward", "matrix"), ("ward", "scan"), ("single", "kdtree")]
)
def test_linkage_matches_scipy(method, algorithm):
    X = np.random.default_rng(0).normal(size=(803, 19))
    assert_allclose(fc.linkage(X, method, algorithm=algorithm), linkage(X, method))


@pytest.mark.parametrize(
    ("n_features", "algorithm"),
    [(3, "kd_tree"), (3, "brute"), (131, "brute")],
    ids=["tree", "exact blocks", "quantized blocks"],
)
def test_neighbors_and_density_match_oracle(n_features, algorithm):
    rng = np.random.default_rng(0)
    X = 1.0 * rng.integers(20, size=(5, n_features))[rng.integers(5, size=211)]
    X += rng.integers(9, size=X.shape)
    D = cdist(X, X)
    eps = np.sort(D[0])[5]
    graph = fc.build_knn_graph(X, 9, algorithm=algorithm)
    assert_array_equal(graph.indices, density.find_neighbors(D, 9, exclude_self=True)[0].ravel())
    graph = fc.NeighborIndex(X, algorithm=algorithm).query_radius(X, eps)
    assert_array_equal(graph.tocoo().coords, np.nonzero(eps >= D))
    labels = fc.dbscan(X, eps, 6, algorithm=algorithm).labels
    assert_array_equal(labels, density.run_dbscan(D, eps, 6)[0])
    for min_samples in (4, 150):  # a tree finds the larger core distances without neighbor lists
        result = fc.hdbscan(X, 5, min_samples, algorithm=algorithm)
        assert_array_equal(result.labels, density.run_hdbscan(D, 5, min_samples)[0])
        is_core = np.sort(D)[:, min_samples - 1] <= np.median(D)
        assert_array_equal(result.cut(np.median(D), 1) >= 0, is_core)


def test_approximate_neighbors_meet_recall(monkeypatch):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(8201, 4)) @ rng.normal(size=(4, 131))).astype(np.float32)
    # The exact search of all rows would also pass, without running the probe kernels.
    monkeypatch.delattr("fastclust.neighbors.block_search.BlockSearch.map_neighbors")
    graph, D = fc.build_knn_graph(X, 9, recall=0.9), cdist(X[::20], X)
    indices, distances = (values.reshape(-1, 9)[::20] for values in (graph.indices, graph.data))
    assert_allclose(distances, np.take_along_axis(D, indices, axis=1))
    assert (distances < np.sort(D)[:, 9:11].mean(axis=1, keepdims=True)).mean() >= 0.9


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag"])
@pytest.mark.parametrize(("n_features", "has_missing"), [(2, False), (11, False), (11, True)])
def test_mixture_step_matches_oracle(covariance_type, n_features, has_missing):
    X = np.random.default_rng(0).normal(size=(139, n_features))
    if has_missing:
        X[::3, 0], X[::4, -1] = np.nan, np.nan
    options = {"max_iter": 1, "tol": 0, "reg_covar": 0, "allow_missing": has_missing, "rng": 0}

    def get_parameters(result):
        covariances = mixture.expand_covariances(result.covariances, covariance_type, 3, n_features)
        return result.weights, result.means, covariances

    start = fc.gaussian_mixture(X, 3, covariance_type, **options)
    result = fc.gaussian_mixture(X, 3, covariance_type, init=start, **options)
    expected = mixture.take_em_step(
        X, np.ones(len(X)), *get_parameters(start), covariance_type, np.zeros(n_features)
    )
    for actual_values, expected_values in zip(get_parameters(result), expected, strict=True):
        assert_allclose(actual_values, expected_values, atol=1e-10)
    log_densities = mixture.compute_log_densities(X, *expected)
    assert_allclose(result.score_samples(X), logsumexp(log_densities, axis=1))


def test_standardize_matches_numpy():
    X = np.random.default_rng(0).normal(size=(531, 11))
    for rows in (X, np.asfortranarray(X)):
        assert_allclose(fc.standardize(rows), (X - X.mean(axis=0)) / X.std(axis=0), atol=1e-14)


def test_silhouette_matches_sklearn():
    X, labels = np.random.default_rng(0).normal(size=(103, 3)), np.arange(103) % 5
    assert_allclose(fc.metrics.silhouette_samples(X, labels), silhouette_samples(X, labels))


def run_kernel_tests(vector_bits):
    assert vector_bits == host.VECTOR_BITS
    paths = ["tests/kernels/test_simd.py", "tests/kernels/test_targets.py"]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider"]
    assert pytest.main([*options, *paths]) == pytest.ExitCode.OK


@pytest.mark.slow
@pytest.mark.parametrize(("target", "bits"), [("AVX-512", 512), ("AVX2", 256), ("baseline", 128)])
def test_kernel_tests_pass_on_target(target, bits):
    if target == "AVX2" and host.REGISTER_BITS < 256:
        pytest.skip("requires AVX2")
    call_in_subprocess(run_kernel_tests, bits, **TARGETS[target])


def fit_float16():
    assert_array_equal(fc.kmeans(np.float16([[1], [4]]), 1).centers, [[2.5]])


@pytest.mark.slow
@pytest.mark.skipif(host.INSTRUCTION_SET not in ("AVX2", "AVX-512"), reason="requires AVX2")
def test_float16_works_on_avx2_without_f16c():
    call_in_subprocess(fit_float16, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,-f16c,-fma")
