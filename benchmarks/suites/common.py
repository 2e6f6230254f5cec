"""Synthetic data, memory tracing and a base class that the suites share."""

import tracemalloc
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

ROW_COUNTS = {"small": 10_000, "medium": 100_000, "large": 1_000_000}
N_BLOBS = 100
CENTER_METHODS = ("ward", "centroid", "median")
LINKAGE_METHODS = ("single", "complete", "average", "weighted", *CENTER_METHODS)


def make_blobs(n_rows: int, n_features: int) -> np.ndarray:
    """Return overlapping Gaussian clusters, built in place because `peakmem_` includes `setup`."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    centers = 2 * rng.standard_normal((N_BLOBS, n_features), np.float32)
    for block in np.array_split(X, 100):
        block += centers[rng.integers(N_BLOBS, size=len(block))]
    return X


def measure_peak_memory(call: Callable[[], object]) -> int:
    """Return the peak bytes that `call` allocates. Kernels allocate nothing, so all are traced."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class FitSuite(ABC):
    """Measures the time and peak memory of `self.fit()`. asv skips abstract classes."""

    timeout = 300

    @abstractmethod
    def setup(self, *params):
        """Compile the kernels and assign `self.fit`."""

    def time_fit(self, *_):
        self.fit()

    def peakmem_fit(self, *_):
        self.fit()
