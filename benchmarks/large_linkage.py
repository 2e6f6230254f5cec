"""Time and peak memory of linkage on large inputs, each in a new process."""

import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import fastclust as fc

from .realdata import load

JOBS = [  # (dataset name or number of uniform 2-D points, method)
    ("pixels", "ward"),
    ("flights", "ward"),
    (10**5, "ward"),
    (10**6, "ward"),
    (10**7, "ward"),
    ("cities", "average"),
    ("cities", "complete"),
    ("multilingual", "average"),
]


def _measure_linkage(dataset: str | int, method: str) -> str:
    rng = np.random.default_rng(0)
    X = load(dataset) if isinstance(dataset, str) else rng.random((dataset, 2))
    metric = "cosine" if dataset == "multilingual" else "euclidean"
    fc.linkage(X[:5000], method, metric, algorithm="vector")  # loads the kernels
    start = time.perf_counter()
    fc.linkage(X, method, metric)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{time.perf_counter() - start:.1f} s, {peak_bytes / 1e9:.2f} GB at peak"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for dataset, method in JOBS:
            title = f"{dataset}, {method}"
            if re.search(sys.argv[1] if sys.argv[1:] else "", title):
                summary = executor.submit(_measure_linkage, dataset, method).result()
                print(f"{title}: {summary}", flush=True)
