"""Time and peak memory of DBSCAN and HDBSCAN on ten million 2-D points, each in a new process."""

import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

import fastclust as fc

N_ROWS = 10**7
JOBS = {  # in the unit square, these radii hold about 0.003, 5 and several million other points
    "DBSCAN, tiny eps": lambda X: fc.dbscan(X, 1e-5),
    "DBSCAN, medium eps": lambda X: fc.dbscan(X, 4e-4),
    "DBSCAN, huge eps": lambda X: fc.dbscan(X, 0.5),
    "HDBSCAN": lambda X: fc.hdbscan(X, 25, 10),
}
DUPLICATE_COUNTS = {"no duplicates": 0, "half duplicates": N_ROWS // 2}


def _make_points(n_duplicates: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    X = rng.random((N_ROWS, 2))
    X[N_ROWS - n_duplicates :] = X[rng.integers(N_ROWS - n_duplicates, size=n_duplicates)]
    return X


def _measure_job(name: str, n_duplicates: int) -> str:
    X = _make_points(n_duplicates)
    JOBS[name](X[:5000].round(2))  # loads the kernels
    start = time.perf_counter()
    JOBS[name](X)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{time.perf_counter() - start:.1f} s, {peak_bytes / 1e9:.2f} GB at peak"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for name, (kind, n_duplicates) in product(JOBS, DUPLICATE_COUNTS.items()):
            title = f"{name}, {kind}"
            if re.search(sys.argv[1] if sys.argv[1:] else "", title):
                summary = executor.submit(_measure_job, name, n_duplicates).result()
                print(f"{title}: {summary}", flush=True)
