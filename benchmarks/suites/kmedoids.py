"""k-medoids on features, on precomputed distances, and with subsampling."""

from functools import partial
from typing import ClassVar

from scipy.spatial.distance import cdist

import fastclust as fc

from .common import FitSuite, make_blobs


class KMedoids(FitSuite):
    ROW_COUNTS: ClassVar = {"small": 500, "medium": 4000, "large": 10_000}
    params = (list(ROW_COUNTS), ["features", "precomputed", "sampled"], [10, 100])
    param_names = ("size", "source", "n_clusters")

    def setup(self, size, source, n_clusters):
        n_rows = self.ROW_COUNTS[size] * (100 if source == "sampled" else 1)
        X, metric = make_blobs(n_rows, 16), "euclidean"
        if source == "precomputed":
            X, metric = cdist(X, X), "precomputed"
        fc.kmedoids(X[:99, :99].copy(), 2, metric, rng=0)
        self.fit = partial(fc.kmedoids, X, n_clusters, metric, rng=0)

    def track_inertia(self, *_):
        return self.fit().inertia

    track_inertia.unit = "sum of distances"
