"""Dask collections give the same results as arrays in memory, on real worker processes."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from fastclust import metrics
from fastclust.centroids.distributed_state import ShardedState
from tests.support import assert_same_clusters, make_blobs

X = make_blobs(0, 3000, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))
CONTAINERS = {
    "even": lambda: da.from_array(X, (500, 4)),
    "uneven, empty and split by columns": lambda: da.from_array(X, ((0, 1, 2000, 0, 999), (1, 3))),
    "unknown": lambda: (rows := da.from_array(np.r_[X, X + 99], (1400, 2)))[rows[:, 0] < 50],
    "frame": lambda: dd.from_pandas(
        pd.concat([FRAME, FRAME + 99], ignore_index=True).convert_dtypes(), 5
    ).query("a < 50"),
}


@contextlib.contextmanager
def start_local_client(n_workers=2):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),  # it depends on timing
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **settings,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with start_local_client() as client:
        yield client


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield client


@pytest.mark.parametrize("container", CONTAINERS)
def test_dask_chunk_layouts_match_in_memory(container, on_cluster):
    rows, start = CONTAINERS[container](), np.r_[X[:4], [[30.0] * 4]]
    result, expected = (fc.kmeans(data, 5, start, max_iter=8) for data in (rows, X))
    assert isinstance(result.labels, da.Array)
    assert_same_clusters(result, expected)
    assert_array_equal(result.predict(rows).compute(), expected.labels)
    assert vars(metrics.criteria(rows, result.labels)) == pytest.approx(
        vars(metrics.criteria(X, expected.labels))
    )
    other = np.arange(len(X)) % 7
    distance = fc.partition_distance(expected.labels, other)
    assert fc.partition_distance(result.labels, da.from_array(other, 700)) == distance
    assert fc.partition_distance(other, result.labels) == distance


@pytest.mark.parametrize("algorithm", ["auto", "lloyd"])
@pytest.mark.parametrize("lazy_weights", [False, True])
def test_dask_weights_cosine_and_tol_match_without_cluster(lazy_weights, algorithm):
    weights = np.maximum(np.arange(len(X)) - 1000, 0)
    arguments = {"metric": "cosine", "tol": 1e-3, "algorithm": algorithm}
    sample_weight = da.from_array(weights, 333) if lazy_weights else weights
    result = fc.kmeans(CONTAINERS["even"](), 5, "maximin", sample_weight=sample_weight, **arguments)
    assert_same_clusters(result, fc.kmeans(X, 5, "maximin", sample_weight=weights, **arguments))


def test_parallel_seeding_finds_every_separate_cluster():
    groups = np.repeat(np.arange(20), np.arange(20) ** 2 + 3)
    rows = da.from_array(
        groups[:, None] * 1e3 + np.random.default_rng(0).random((len(groups), 2)), 400
    )
    for seed in range(3):
        assert fc.partition_distance(fc.kmeans(rows, 20, rng=seed).labels, groups) == 0
    assert_same_clusters(*(fc.kmeans(rows, 7, "random", 2, rng=0) for _ in range(2)))
    with pytest.warns(fc.ConvergenceWarning):
        assert fc.kmeans(da.ones((50, 2), chunks=20), 3, rng=0).inertia == 0


def test_dask_estimator_and_scaling_match_in_memory(on_cluster):
    frame = dd.from_pandas(FRAME, 3)
    model = fc.KMeans(3, init=X[:3]).fit(frame)
    expected = fc.KMeans(3, init=X[:3]).fit(FRAME)
    assert list(model.feature_names_in_) == list("abcd")
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_array_equal(model.predict(frame).compute(), expected.labels_)
    assert_array_equal(model.transform(frame).compute(), expected.transform(FRAME))
    assert_allclose(fc.standardize(frame).compute(), fc.standardize(X), atol=1e-12)
    assert fc.KMeans(3, random_state=0).fit(frame).inertia_ < 1.2 * expected.inertia_


def test_invalid_dask_column_is_named_in_error():
    with pytest.raises(ValueError, match="Column 'town' of X holds text"):
        fc.kmeans(dd.from_pandas(FRAME.assign(town="Ely"), 2), 2)
    with pytest.raises(ValueError, match="at row 2222, column 'b'"):
        fc.kmeans(dd.from_pandas(FRAME.assign(b=FRAME.b.mask(FRAME.index == 2222)), 4), 2)


def test_client_memory_excludes_rows_and_labels(on_cluster):
    rows = da.random.default_rng(0).random((4_000_000, 4), chunks=(1_000_000, 4))
    fc.kmeans(rows[:100], 3, max_iter=1, rng=0)  # imports and compiles
    tracemalloc.start()
    try:
        result = fc.kmeans(rows, 3, max_iter=3, rng=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.sizes.sum() == len(result.labels) == 4_000_000
    assert peak < 4_000_000, "less than a byte for each row"


def test_workers_transfer_only_centers_and_sums(on_cluster):
    def count_sent_bytes():
        return sum(
            on_cluster.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    rows = on_cluster.persist(da.random.default_rng(0).random((2_000_000, 4), chunks=(500_000, 4)))
    before = count_sent_bytes()
    assert fc.kmeans(rows, 5, max_iter=10, rng=0).n_iter == 10
    assert count_sent_bytes() - before < 500_000, "less than a byte for each row of one chunk"


def test_kmeans_recovers_from_killed_worker(monkeypatch):
    expected, assign, calls = fc.kmeans(X, 9, X[:9]), ShardedState.assign, []

    def kill_worker_and_assign(state, *arguments):
        calls.append(arguments)
        if len(calls) == 4:
            (holder, *_), *_ = client.who_has(client.futures_of(state._shards.items)).values()
            [nanny] = (n for n in client.cluster.workers.values() if n.worker_address == holder)
            nanny.close_gracefully()  # no restart, which closing the cluster could wait on forever
            os.kill(nanny.pid, signal.SIGKILL)
        return assign(state, *arguments)

    monkeypatch.setattr(ShardedState, "assign", kill_worker_and_assign)
    with start_local_client() as client, dask.config.set(scheduler=client):
        assert_same_clusters(fc.kmeans(CONTAINERS["even"](), 9, X[:9]), expected)
        assert len(client.nthreads()) == 1
    assert len(calls) > 6


def test_selection_is_independent_of_executor(client):
    def run_selection(executor):
        reports = (
            fc.choose_k(X[:200], 4, rng=0, executor=executor),
            *(
                fc.stability(X[:200], 4, over=over, n_runs=5, rng=0, executor=executor)
                for over in ("starts", "resamples")
            ),
        )
        return list(map(repr, reports))

    expected = run_selection(None)
    with (
        ThreadPoolExecutor(2) as threads,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes,
    ):
        for executor in (threads, processes, client):
            assert run_selection(executor) == expected


def test_out_is_filled_from_a_cluster(on_cluster, tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, X.shape)
    for out in (np.zeros_like(X), mapped):
        assert fc.standardize(CONTAINERS["uneven, empty and split by columns"](), out=out) is out
        assert_allclose(out, (X - X.mean(axis=0)) / X.std(axis=0))


def test_labels_on_closed_cluster_raise_with_predict_hint():
    rows = CONTAINERS["even"]()
    with start_local_client(n_workers=1) as client, dask.config.set(scheduler=client):
        model = fc.KMeans(3, init=X[:3]).fit(rows)
        labels, saved = model.labels_.compute(), pickle.dumps(model)
    for copy in (model, pickle.loads(saved)):
        with pytest.raises(ValueError, match=r"predict\(X\)"):
            np.asarray(copy.labels_)
        assert_array_equal(copy.predict(rows).compute(), labels)
