"""Code paths that only large input or low memory reaches."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn import metrics as sklearn_metrics

import fastclust as fc
from fastclust._core import memory
from fastclust._data.chunked import on_dask
from tests.oracles import kmeans as naive
from tests.support import make_blobs, make_gaussian_data


def assert_matches_lloyd(result, X, init, max_iter=300):
    expected = naive.run_lloyd(X, init, max_iter=max_iter)
    assert_array_equal(np.asarray(result.labels), expected.labels)
    assert_allclose(result.centers, expected.centers, rtol=1e-12)
    assert result.inertia == pytest.approx(expected.inertia)


def test_kmeans_recomputes_dask_array_that_exceeds_memory(monkeypatch):
    X, reads = make_blobs(0, 300, 3), []

    def record_read(block):
        reads.append(len(block))
        return block

    rows = da.from_array(X, (100, 3)).map_blocks(record_read, meta=X[:0])
    monkeypatch.setattr(memory, "can_allocate", lambda *_, **__: False)
    result = fc.kmeans(rows, 4, X[:4], max_iter=5)
    assert_matches_lloyd(result, X, X[:4], max_iter=5)
    assert sum(reads) > 5 * len(X)


def test_kmeans_handles_centers_too_large_to_copy_into_dask_tasks():
    X = make_gaussian_data(200, 1500)
    init, n_chunks = X[:40], 10
    assert init.nbytes * n_chunks > on_dask._MAX_COPIED_BYTES
    rows = da.from_array(X, (len(X) // n_chunks, -1))
    assert_matches_lloyd(fc.kmeans(rows, 40, init, max_iter=2), X, init, max_iter=2)


def test_finished_checkpoint_labels_chunked_input(tmp_path):
    X = make_blobs(0, 300, 3)
    for rows in (X, da.from_array(X, (70, 3))):
        assert_matches_lloyd(fc.kmeans(rows, 4, X[:4], checkpoint=tmp_path / "fit"), X, X[:4])
    with pytest.raises(ValueError, match="other settings: init"):
        fc.kmeans(X, 4, X[1:5], checkpoint=tmp_path / "fit")


@pytest.mark.parametrize("exponent", [-600, 600])
def test_kmeans_rescales_extreme_sparse_values(exponent):
    X = make_gaussian_data(200, 900) * (make_gaussian_data(200, 900, seed=1) > 2.3)
    expected, rows = naive.run_lloyd(X, X[:5]), sparse.csr_array(np.ldexp(X, exponent))
    result = fc.kmeans(rows, 5, "first")
    assert_array_equal(result.labels, expected.labels)
    assert_allclose(np.ldexp(result.centers, -exponent), expected.centers, atol=1e-15)
    assert_array_equal(rows.toarray(), np.ldexp(X, exponent))


def test_sparse_seeding_with_more_clusters_than_distinct_rows():
    rows = sparse.csr_array(np.eye(3, 900)[np.arange(30) % 3])
    with pytest.warns(fc.ConvergenceWarning, match="3 of the 5"):
        result = fc.kmeans(rows, 5, rng=0)
    assert_array_equal(result.centers[result.labels], rows.toarray())


def test_minibatch_reassignment_limit_matches_sklearn():
    X = make_blobs(0, 400, 3)
    options = {"init": X[:30], "batch_size": 10, "reassignment_ratio": 0.9, "random_state": 0}
    actual, expected = (
        library.MiniBatchKMeans(30, n_init=1, **options) for library in (fc, cluster)
    )
    for batch in np.split(X, range(40, 400, 10)):
        actual.partial_fit(batch)
        expected.partial_fit(batch)
    assert_allclose(actual.cluster_centers_, expected.cluster_centers_)


def test_minibatch_seeding_handles_sample_of_zero_weight():
    X, weights = make_gaussian_data(3000, 2), np.r_[1.0, 1, np.zeros(2998)]
    model = fc.MiniBatchKMeans(1, init_size=3, random_state=0).fit(X, sample_weight=weights)
    assert_allclose(model.cluster_centers_, [X[:2].mean(axis=0)], atol=0.05)


@pytest.mark.parametrize("method", ["centroid", "median"])
def test_matrix_linkage_stops_at_threshold_after_several_batches(method):
    X = make_gaussian_data(3300, 2)  # too many rows for one batch of merges
    actual = fc.agglomerate(X, method=method, distance_threshold=0.05, algorithm="matrix")
    expected = scipy_hierarchy.fcluster(scipy_hierarchy.linkage(X, method), 0.05, "distance")
    assert sklearn_metrics.adjusted_rand_score(actual.labels, expected) == 1


@pytest.mark.parametrize("metric", ["precomputed", "canberra"])
def test_silhouettes_from_several_blocks_of_distances(metric):
    X, labels = make_blobs(0, 1600, 3), np.arange(1600) % 7
    D = cdist(X, X, "canberra")
    actual = fc.metrics.silhouette_samples(
        D if metric == "precomputed" else X, labels, metric=metric
    )
    expected = sklearn_metrics.silhouette_samples(D, labels, metric="precomputed")
    assert_allclose(actual, expected, atol=1e-12)


def test_memory_error_names_memory_budget():
    with pytest.raises(MemoryError, match="memory_budget is 1 MB"):
        fc.linkage(make_gaussian_data(2500, 2), "average", algorithm="matrix", memory_budget=1e6)
