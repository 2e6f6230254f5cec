"""Train, save and serve an inverted-file index of 100,000 synthetic embeddings.

Each vector is stored in the list of its nearest center, and a query scans only the lists of its
`n_probe` nearest centers. Pass an output path to save a plot of recall against `n_probe`.
"""

import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastclust as fc

N_LISTS, N_NEIGHBORS = 1024, 10


def make_embeddings(n_rows: int) -> np.ndarray:
    """Return vectors around 300 topic centers, as float16, a common storage dtype."""
    rng = np.random.default_rng(0)
    topics = rng.standard_normal((300, 96), np.float32)
    noise = rng.standard_normal((n_rows, 96), np.float32)
    return (topics[rng.integers(len(topics), size=n_rows)] + noise).astype(np.float16)


def train_index(vectors: np.ndarray, directory: Path) -> None:
    """Save the centers, and the vectors sorted by list."""
    result = fc.kmeans(vectors, N_LISTS, algorithm="approximate", rng=0)
    fc.save(fc.KMeansResult.from_centers(result.centers), directory / "centers.npz")
    ids, offsets = result.labels.argsort(kind="stable"), np.append(0, result.sizes.cumsum())
    np.savez(directory / "lists.npz", vectors=vectors[ids], ids=ids, offsets=offsets)
    print(f"{len(vectors):,} vectors in {N_LISTS:,} lists, of up to {result.sizes.max()}")
    top_ids = result.representatives(vectors, 3)[0]  # padded with len(vectors)
    print(f"Representatives of the first list: vectors {top_ids[top_ids < len(vectors)].tolist()}")


class InvertedFileIndex:
    """An index that a server loads once. `search` is thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.centers = fc.load(directory / "centers.npz")
        with np.load(directory / "lists.npz") as lists:
            self.vectors, self.ids, self.offsets = lists["vectors"], lists["ids"], lists["offsets"]

    def search(self, query: np.ndarray, n_probe: int) -> np.ndarray:
        lists = self.centers.nearest(query[None], n_probe)[0][0]
        indices = np.concatenate([np.arange(self.offsets[i], self.offsets[i + 1]) for i in lists])
        differences = self.vectors[indices] - query.astype(np.float32)
        return self.ids[indices[(differences**2).sum(axis=1).argsort()[:N_NEIGHBORS]]]


def main(output_path: str | None = None) -> None:
    queries, vectors = np.split(make_embeddings(100_100), [100])
    print("Training (the first run compiles the kernels)...", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        train_index(vectors, Path(directory))
        index = InvertedFileIndex(Path(directory))

    # With every vector as a center, `nearest` is an exact search.
    expected_ids = fc.KMeansResult.from_centers(vectors).nearest(queries, N_NEIGHBORS)[0]
    index.search(queries[0], 2)  # loads the kernels, so that the timings exclude that
    recalls = {}
    for n_probe in (1, 2, 4, 8, 16):
        start = time.perf_counter()
        actual_ids = [index.search(query, n_probe) for query in queries]
        latency = (time.perf_counter() - start) / len(queries)
        pairs = zip(expected_ids, actual_ids, strict=True)
        recalls[n_probe] = recall = np.mean([np.isin(*pair) for pair in pairs])
        print(f"{n_probe:2} lists: {recall:.0%} of the true neighbors in {latency * 1e3:.2f} ms")
    if output_path:
        plt.bar(list(map(str, recalls)), list(recalls.values()))
        plt.gca().set(xlabel="Lists scanned", ylabel=f"Recall@{N_NEIGHBORS}")
        plt.savefig(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
