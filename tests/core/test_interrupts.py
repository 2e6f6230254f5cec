"""Ctrl-C is handled between kernel calls, so no single call may be a large part of a long job."""

import contextlib
import gc
import itertools
import signal
import time
from functools import cache

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, eye_array
from threadpoolctl import threadpool_limits

import fastclust as fc

pytestmark = [
    pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="requires interval timers"),
    pytest.mark.filterwarnings("ignore::fastclust.ConvergenceWarning"),
]
# A fraction of CPU time, which depends on neither the processor's speed nor its load.
MAX_UNINTERRUPTIBLE_FRACTION = 0.5


@cache
def make_rows(row_count):
    return np.random.default_rng(0).random((row_count, 12))


def fit_kmeans(X, n_clusters=2000, **options):
    """Run one iteration, so that the loop over iterations cannot hide a long kernel call."""
    return fc.kmeans(X, n_clusters, "random", max_iter=1, rng=0, **options).centers


def fit_estimator(estimator, X, **parameters):
    return estimator(**parameters).fit(X).labels_


def find_approximate_neighbors(X):
    """Repeat a few columns, since rows with no structure would get the exact search."""
    return fc.build_knn_graph(np.tile(X[:, :5], 20), recall=0.9).indices


def find_graph_communities(X):
    offsets = np.arange(0, X.size + 1, X.shape[1])
    adjacency = csr_array((X.ravel(), np.intp(X.ravel() * len(X)), offsets), (len(X), len(X)))
    return fc.leiden(adjacency=adjacency, n_iter=1, rng=0).labels


# The row count and function of each job. Each is sized so that its longest legitimate kernel
# call, of 30 to 150 ms, takes less than half of the allowed fraction.
JOBS = {
    "kmeans": (200_000, fit_kmeans),
    "seeds": (50_000, lambda X: fc.kmeans_seeds(X, 1000, rng=0)),
    "zarr": (200_000, lambda X: fit_kmeans(zarr.array(X), memory_budget=2**22)),
    "sparse": (50_000, lambda X: fit_kmeans(csr_array(X))),
    "dask": (200_000, lambda X: fit_kmeans(da.from_array(X, (20_000, -1)))),
    "hartigan-wong": (100_000, lambda X: fit_kmeans(X, 500, algorithm="hartigan-wong")),
    "size_max": (60_000, lambda X: fit_kmeans(X, 100, size_max=600)),
    "optimal": (200_000, lambda X: fc.kmeans(X.ravel(), 50, algorithm="optimal").centers),
    "refine": (15_000, lambda X: fc.kmeans(X, 50, refine=True, rng=0).centers),
    "kmedians": (100_000, lambda X: fc.kmedians(X, 1000, "random", max_iter=1, rng=0).centers),
    "kmedoids": (5000, lambda X: fc.kmedoids(X, 30, rng=0).centers),
    "minibatch": (120_000, lambda X: fc.minibatch_kmeans(X, 1500, max_iter=3, rng=0).centers),
    "bisecting": (100_000, lambda X: fc.bisecting_kmeans(X, 200, rng=0).centers),
    "KMeans": (40_000, lambda X: fit_estimator(fc.KMeans, X, n_clusters=200, random_state=0)),
    "MiniBatchKMeans": (
        120_000,
        lambda X: fit_estimator(fc.MiniBatchKMeans, X, n_clusters=500, random_state=0),
    ),
    "BisectingKMeans": (
        50_000,
        lambda X: fit_estimator(fc.BisectingKMeans, X, n_clusters=200, random_state=0),
    ),
    "connectivity": (
        400_000,
        lambda X: fit_estimator(fc.AgglomerativeClustering, X, connectivity=eye_array(len(X), k=1)),
    ),
    "vq": (50_000, lambda X: fc.vq.kmeans(X, 100, 2, rng=0)[0]),
    "ward": (15_000, lambda X: fc.linkage(X, "ward")),
    "single": (12_000, lambda X: fc.linkage(X, "single", "cityblock")),
    "average": (10_000, lambda X: fc.linkage(X, "average")),
    "canberra": (6000, lambda X: fc.linkage(X, "complete", "canberra")),
    "divisive": (6000, fc.divisive),
    "ordering": (3000, lambda X: fc.linkage(X, "ward", optimal_ordering=True)),
    "neighbors in a tree": (15_000, lambda X: fc.build_knn_graph(X).indices),
    "neighbors by blocks": (20_000, lambda X: fc.build_knn_graph(X, algorithm="brute").indices),
    "radius": (15_000, lambda X: fc.NeighborIndex(X).query_radius(X, 0.6).indices),
    "dbscan in a tree": (15_000, lambda X: fc.dbscan(X, 0.55).labels),
    "dbscan by blocks": (20_000, lambda X: fc.dbscan(X, 0.55, algorithm="brute").labels),
    "hdbscan in a tree": (10_000, lambda X: fc.hdbscan(X).outlier_scores),
    "hdbscan by blocks": (15_000, lambda X: fc.hdbscan(X, algorithm="brute").outlier_scores),
    "approximate neighbors": (20_000, find_approximate_neighbors),
    "leiden": (40_000, lambda X: fc.leiden(X[:, :3], rng=0).labels),
    "leiden on a graph": (50_000, find_graph_communities),
    "mixture": (100_000, lambda X: fc.gaussian_mixture(X, 60, init=X[:60], max_iter=1).means),
    "silhouette": (20_000, lambda X: fc.metrics.silhouette_samples(X, X[:, 0] > 0.5)),
    "stability": (25_000, lambda X: fc.stability(X, 9, over="restarts", n_runs=4, rng=0).counts),
    "choose_k": (5000, lambda X: fc.choose_k(X, 8, rng=0).labels),
    "means_test": (40_000, lambda X: fc.means_test(X, X[:, 0] > 0.5, rng=0).noise_share),
}


@contextlib.contextmanager
def call_periodically(handler):
    """Request `handler` after each 2 ms of CPU time. Like Ctrl-C, it waits for a running kernel."""
    previous_handler = signal.signal(signal.SIGPROF, lambda *_: handler())
    signal.setitimer(signal.ITIMER_PROF, 0.002, 0.002)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)


def measure_uninterruptible_fraction(job, X):
    timestamps = []

    def record_time():
        timestamps.append(time.process_time())

    gc.disable()  # a full collection after many tests can take longer than the job
    try:
        with threadpool_limits(1), call_periodically(record_time):
            record_time()
            job(X)
            record_time()
    finally:
        gc.enable()
    return np.diff(timestamps).max() / (timestamps[-1] - timestamps[0])


def test_measurement_detects_an_uninterruptible_job(monkeypatch):
    row_count, job = JOBS["silhouette"]
    job(make_rows(row_count))
    monkeypatch.setattr("fastclust._core.threads._MAX_TASK_COST", np.finfo(float).max)
    fraction = measure_uninterruptible_fraction(job, make_rows(row_count))
    assert fraction > MAX_UNINTERRUPTIBLE_FRACTION


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", JOBS)
def test_job_is_interruptible_and_repeatable(name):
    row_count, job = JOBS[name]
    X, ticks = make_rows(row_count), itertools.count(1)
    expected = job(X)  # compiles the kernels

    def interrupt():
        # Python discards an exception in a finalizer, and a user would then press Ctrl-C again.
        if next(ticks) in (3, 30):
            raise KeyboardInterrupt

    # An exception at an arbitrary point of these libraries' schedulers can leave a lock held.
    if name not in ("dask", "zarr"):
        with pytest.raises(KeyboardInterrupt), call_periodically(interrupt):  # noqa: PT012
            for _ in range(100):
                job(X)
    results = []
    fraction = measure_uninterruptible_fraction(lambda X: results.append(job(X)), X)
    assert fraction < MAX_UNINTERRUPTIBLE_FRACTION
    assert_array_equal(results[0], expected)
