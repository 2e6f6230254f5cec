"""Each stage of k-means, and whole fits, on overlapping Gaussian clusters."""

import tempfile
import timeit

import numpy as np

import fastclust as fc

from .common import ROW_COUNTS, make_blobs

N_CLUSTERS = 100


class _KMeansSuite:
    """Measures `run`. `setup` calls it once, so that the timings exclude compilation."""

    params = (list(ROW_COUNTS), [3, 64])  # a feature count for each kind of distance bound
    param_names = ("size", "n_features")
    timeout = 300

    def setup(self, size, n_features):
        self.X = make_blobs(ROW_COUNTS[size], n_features)
        self.prepare_inputs()
        self.run()

    def prepare_inputs(self):
        pass

    def time_run(self, *_):
        self.run()

    def peakmem_run(self, *_):
        self.run()

    def track_rows_per_second(self, *_):
        return len(self.X) / min(timeit.repeat(self.run, number=1, repeat=3))

    track_rows_per_second.unit = "rows/s"


class FirstIteration(_KMeansSuite):
    def run(self):
        fc.kmeans(self.X, N_CLUSTERS, self.X[:N_CLUSTERS], max_iter=1)


class Iterations(_KMeansSuite):
    def run(self):
        fc.kmeans(self.X, N_CLUSTERS, self.X[:N_CLUSTERS], max_iter=10)


class Seeding(_KMeansSuite):
    def run(self):
        fc.kmeans_seeds(self.X, N_CLUSTERS, rng=0)


class Predict(_KMeansSuite):
    def prepare_inputs(self):
        self.result = fc.kmeans(self.X[:2000], N_CLUSTERS, rng=0)

    def run(self):
        self.result.predict(self.X)


class Fit(_KMeansSuite):
    def run(self):
        return fc.kmeans(self.X, N_CLUSTERS, tol=1e-4, rng=0)

    def track_inertia(self, *_):
        return self.run().inertia

    track_inertia.unit = "sum of squares"


class Estimator(_KMeansSuite):
    def run(self):
        return fc.KMeans(N_CLUSTERS, random_state=0).fit(self.X)


class FewClusters:
    """Default fits on ten isotropic Gaussian clusters, well separated or overlapping."""

    params = (list(ROW_COUNTS), [3.0, 0.5])
    param_names = ("size", "separation")

    def setup(self, size, separation):
        n_rows = {"small": 2000, "medium": 10_000, "large": 50_000}[size]
        rng = np.random.default_rng(0)
        centers = separation * rng.standard_normal((10, 12))
        self.X = rng.standard_normal((n_rows, 12)) + centers[rng.integers(10, size=n_rows)]
        self.time_fit()

    def time_fit(self, *_):
        fc.KMeans(10, random_state=0).fit(self.X)


class OutOfCore(_KMeansSuite):
    """A memory-mapped file, with a `memory_budget` of one label and one bound per row."""

    def prepare_inputs(self):
        with tempfile.TemporaryFile() as file:
            self.memmap = np.memmap(file, self.X.dtype, "w+", shape=self.X.shape)
        self.memmap[:] = self.X

    def run(self):
        return fc.kmeans(self.memmap, N_CLUSTERS, max_iter=10, rng=0, memory_budget=8 * len(self.X))
