"""The latency of a first call in a new process, with an empty and with a warm kernel cache."""

import os
import subprocess
import sys
import tempfile

SCRIPT = """
import time, numpy as np, fastclust as fc
X, labels = np.random.default_rng(0).random((20_000, 4)), np.arange(20_000) % 3
embeddings = np.random.default_rng(0).random((4000, 128), np.float32)
X_missing = np.where(X < [0, 0.2, 0.2, 0.2], np.nan, X)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
CALLS = [
    "fc.kmeans(X, 30)",
    "fc.kmeans(embeddings, 128)",
    "fc.kmeans(X, 30, size_max=700)",
    "fc.kmeans(X[:2000], 30, refine='thorough')",
    "fc.kmeans(X[:, 0], 30, algorithm='optimal')",
    "fc.kmeans(X_missing, 30, scale='zscore', allow_missing=True)",
    "fc.kmeans_many([X, X], 30)",
    "fc.kmedoids(X[:2000], 30, 'gower')",
    "fc.linkage(X[:3000], 'average')",
    "fc.linkage(embeddings, 'average', 'cosine')",
    "fc.linkage(X, 'ward')",
    "fc.dbscan(X, 0.05)",
    "fc.hdbscan(X)",
    "fc.leiden(X)",
    "fc.gaussian_mixture(X, 5, tol=0.01)",
    "fc.metrics.silhouette_score(X, labels)",
    "fc.choose_k(X[:2000])",
    "fc.stability(X[:500], 3)",
]


def _time_first_call(call: str, cache_directory: str) -> float:
    command = [sys.executable, "-c", SCRIPT.format(call)]
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache_directory}
    return float(subprocess.check_output(command, env=environment))


if __name__ == "__main__":
    for call in CALLS:
        with tempfile.TemporaryDirectory() as cache_directory:
            cold_seconds = _time_first_call(call, cache_directory)
            warm_seconds = _time_first_call(call, cache_directory)
        print(f"| `{call}` | {cold_seconds:.1f} s | {warm_seconds:.1f} s |", flush=True)
