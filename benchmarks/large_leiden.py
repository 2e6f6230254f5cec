"""Time and peak memory of `leiden` on a million rows of 384 float16 features."""

import argparse
import resource
import time

import numpy as np

import fastclust as fc

N_FEATURES, N_LATENT_FEATURES, N_TOPICS = 384, 24, 200
_BLOCK_ROWS = 10_000


def _make_embeddings(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unit rows from overlapping topics near a subspace, and the topic of each."""
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((N_TOPICS, N_LATENT_FEATURES), np.float32)
    basis = rng.standard_normal((N_LATENT_FEATURES, N_FEATURES), np.float32)
    X, topics = np.empty((n_rows, N_FEATURES), np.float16), rng.integers(N_TOPICS, size=n_rows)
    for start in range(0, n_rows, _BLOCK_ROWS):
        latent = centers[topics[start : start + _BLOCK_ROWS]]
        block = (latent + 0.7 * rng.standard_normal(latent.shape, np.float32)) @ basis
        block += rng.standard_normal(block.shape, np.float32)
        X[start : start + _BLOCK_ROWS] = block / np.linalg.norm(block, axis=1, keepdims=True)
    return X, topics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_rows", nargs="?", type=int, default=10**6)
    X, topics = _make_embeddings(parser.parse_args().n_rows)
    fc.leiden(X[:20_000], recall=0.5, rng=0)  # loads the kernels
    start = time.perf_counter()
    result = fc.leiden(X, rng=0)
    seconds = time.perf_counter() - start
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{len(X):,} rows: {seconds:.1f} s, {peak_bytes / 1e9:.2f} GB at peak, of which X is "
        f"{X.nbytes / 1e9:.2f} GB. {result.n_clusters} communities for {N_TOPICS} topics, "
        f"ARI {fc.metrics.adjusted_rand_score(topics, result.labels):.3f}."
    )


if __name__ == "__main__":
    main()
