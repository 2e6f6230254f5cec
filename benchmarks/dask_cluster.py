"""k-means on a local Dask cluster: time against dask-ml and NumPy input, tasks and transfers."""

import argparse
import os
from functools import partial

import dask.array as da
import numpy as np
from dask_ml.cluster import KMeans
from distributed import Client, LocalCluster, get_task_stream, wait

import fastclust as fc

from .compare.timing import measure_best_times, time_call
from .realdata import load

N_ROWS, MAX_ITER = 10**7, 30


def _make_chunk(seed: int, n_rows: int) -> np.ndarray:
    rng, flights = np.random.default_rng(seed), load("flights")
    return flights[rng.integers(len(flights), size=n_rows)] + rng.normal(0, 0.1, (n_rows, 8))


def _make_dask_array(client: Client, n_chunks: int, n_rows: int) -> da.Array:
    chunk_size = n_rows // n_chunks
    futures = client.map(_make_chunk, range(n_chunks), n_rows=chunk_size)
    chunks = [da.from_delayed(future, (chunk_size, 8), float) for future in futures]
    X = da.concatenate(chunks).persist()
    wait(X)
    return X


def _fit_fastclust(
    X: np.ndarray | da.Array, init: np.ndarray, max_iter: int = MAX_ITER
) -> fc.KMeansResult:
    result = fc.kmeans(X, len(init), init, max_iter=max_iter, n_threads=os.cpu_count())
    wait(result.labels)
    return result


def _fit_dask_ml(X: da.Array, init: np.ndarray) -> np.ndarray:
    return KMeans(len(init), init=init, max_iter=MAX_ITER, tol=0).fit(X).cluster_centers_


def compare_fits(client: Client) -> None:
    X_dask = _make_dask_array(client, 2 * len(client.nthreads()), N_ROWS)
    X = X_dask.compute()
    for k in (8, 100):
        init = X[:k].copy()
        fits = [(_fit_fastclust, X_dask), (_fit_fastclust, X), (_fit_dask_ml, X_dask)]
        timings = measure_best_times([partial(fit, data, init) for fit, data in fits], 60)
        (seconds, actual), (local_seconds, expected), (peer_seconds, peer_centers) = timings
        labels_match = np.array_equal(actual.labels.compute(), expected.labels)
        passed = labels_match and np.allclose(peer_centers, expected.centers)
        print(
            f"k = {k}: {seconds:.2f} s, {seconds / local_seconds:.2f}× the time in memory, "
            f"{peer_seconds / seconds:.1f}× as fast as dask-ml{'' if passed else ', MISMATCH'}",
            flush=True,
        )


def _count_bytes_sent(client: Client) -> int:
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def measure_iteration_costs(client: Client) -> None:
    """Print the cost per iteration, from the difference between fits of 25 and 5 iterations."""
    for n_rows, n_chunks in [(N_ROWS, 4), (N_ROWS, 20), (10**5, 100)]:
        X, totals = _make_dask_array(client, n_chunks, n_rows), []
        _fit_fastclust(X, _make_chunk(0, 100), 2)  # loads the kernels
        for max_iter in (5, 25):
            init, bytes_before = _make_chunk(0, 100), _count_bytes_sent(client)
            with get_task_stream() as stream:
                seconds, _ = time_call(partial(_fit_fastclust, X, init, max_iter))
            compute_seconds = sum(
                span["stop"] - span["start"]
                for task in stream.data
                for span in task["startstops"]
                if span["action"] == "compute"
            )
            n_bytes = _count_bytes_sent(client) - bytes_before
            totals.append([seconds, compute_seconds, len(stream.data), n_bytes])
        seconds, compute_seconds, n_tasks, n_bytes = np.diff(totals, axis=0)[0] / 20
        print(
            f"{n_rows:,} rows in {n_chunks} chunks, per iteration: {seconds * 1e3:.0f} ms, "
            f"{compute_seconds / n_rows * 1e9:.1f} ns per row in {n_tasks:.0f} tasks, "
            f"{n_bytes / n_chunks / 1e3:.1f} kB per chunk",
            flush=True,
        )


if __name__ == "__main__":
    commands = {"compare": compare_fits, "costs": measure_iteration_costs}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dask_cluster", description=__doc__)
    parser.add_argument("command", choices=commands)
    command = commands[parser.parse_args().command]
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=os.cpu_count(), **options) as cluster, Client(cluster) as client:
        command(client)
