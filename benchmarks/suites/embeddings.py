"""k-means on high-dimensional data: training, serving, and float16 in memory and in files."""

import tempfile
from functools import partial

import h5py
import numpy as np
import zarr

import fastclust as fc

from .common import ROW_COUNTS, FitSuite, make_blobs, measure_peak_memory

N_FEATURES = 384


def _fit_kmeans(X, metric="euclidean"):
    return fc.kmeans(X, 256, max_iter=10, metric=metric, rng=0)


class Training:
    params = (list(ROW_COUNTS), ["euclidean", "cosine"])
    param_names = ("size", "metric")
    timeout = 300

    def setup(self, size, metric):
        self.X = make_blobs(ROW_COUNTS[size] // 5, N_FEATURES)
        self.X_float16 = self.X.astype(np.float16)
        self.inertia = _fit_kmeans(self.X, metric).inertia
        _fit_kmeans(self.X_float16, metric)

    def time_fit(self, size, metric):
        _fit_kmeans(self.X, metric)

    def track_inertia(self, size, metric):
        return self.inertia

    track_inertia.unit = "sum of squares"

    def track_float16_memory_ratio(self, size, metric):
        return (
            measure_peak_memory(partial(_fit_kmeans, self.X_float16, metric))
            / self.X_float16.nbytes
        )

    track_float16_memory_ratio.unit = "times the input"


class Serving:
    params = (list(ROW_COUNTS), [256, 16_384])
    param_names = ("size", "n_clusters")
    timeout = 300

    def setup(self, size, n_clusters):
        centers, self.Y = np.split(
            make_blobs(n_clusters + ROW_COUNTS[size] // 20, N_FEATURES), [n_clusters]
        )
        self.index = fc.KMeansResult.from_centers(centers)
        self.index.predict(self.Y), self.index.predict(self.Y[:1]), self.index.nearest(self.Y, 8)

    def time_predict(self, *_):
        self.index.predict(self.Y)

    def time_predict_one_row(self, *_):
        self.index.predict(self.Y[:1])

    def time_8_nearest(self, *_):
        self.index.nearest(self.Y, 8)


class Fit(FitSuite):
    """Tracks inertia beside time, because either can be traded for the other."""

    params = (list(ROW_COUNTS), ["auto", "approximate"])
    param_names = ("size", "algorithm")

    def setup(self, size, algorithm):
        many_clusters = {"small": 1024, "medium": 2048, "large": 16_384}[size]
        n_clusters = many_clusters if algorithm == "approximate" else 256
        X = make_blobs(ROW_COUNTS[size] // 2, N_FEATURES)
        self.fit = partial(fc.kmeans, X, n_clusters, algorithm=algorithm, rng=0)
        self.inertia = self.fit().inertia

    def track_inertia(self, *_):
        return self.inertia

    track_inertia.unit = "sum of squares"


class Float16Files:
    """Below the size "large", the memory map is small enough to be treated as in-memory data."""

    params = (list(ROW_COUNTS), ["memory", "memmap", "HDF5", "Zarr"])
    param_names = ("size", "storage")
    timeout = 300

    def setup(self, size, storage):
        self.X = X = make_blobs(ROW_COUNTS[size] // 5, N_FEATURES).astype(np.float16)
        self.directory = tempfile.TemporaryDirectory()
        path = f"{self.directory.name}/rows"
        if storage == "memmap":
            np.save(path, X)
            self.X = np.load(f"{path}.npy", mmap_mode="r")
        elif storage == "HDF5":
            self.X = h5py.File(path, "w").create_dataset("X", data=X)
        elif storage == "Zarr":
            self.X = zarr.create_array(path, data=X, chunks=(2048, N_FEATURES), compressors=None)
        _fit_kmeans(self.X)

    def teardown(self, *_):
        del self.X
        self.directory.cleanup()

    def time_fit(self, *_):
        _fit_kmeans(self.X)
