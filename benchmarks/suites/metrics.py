"""The partition distance by label count and cluster count, and the silhouette."""

from typing import ClassVar

import numpy as np

import fastclust as fc

from .common import make_blobs


class PartitionDistance:
    ROW_COUNTS: ClassVar = {"small": 10**4, "medium": 10**6, "large": 10**7}
    params = (list(ROW_COUNTS), [10, 1000, 10**6])
    param_names = ("size", "n_clusters")
    timeout = 300

    def setup(self, size, n_clusters):
        rng = np.random.default_rng(0)
        self.a, self.b = rng.integers(n_clusters, size=(2, self.ROW_COUNTS[size]))
        self.table = fc.metrics.contingency_matrix(self.a, self.b, sparse=n_clusters > 1000)
        fc.partition_distance(self.a, self.b)

    def time_from_labels(self, size, n_clusters):
        fc.partition_distance(self.a, self.b)

    def time_from_table(self, size, n_clusters):
        fc.metrics.table_distance(self.table)


class Silhouette:
    ROW_COUNTS: ClassVar = {"small": 1000, "medium": 10_000, "large": 50_000}
    params = (list(ROW_COUNTS),)
    param_names = ("size",)
    timeout = 300

    def setup(self, size):
        self.X = make_blobs(self.ROW_COUNTS[size], 32)
        self.labels = np.arange(len(self.X)) % 10
        fc.metrics.silhouette_score(self.X[:100], self.labels[:100])

    def time_score(self, size):
        fc.metrics.silhouette_score(self.X, self.labels)

    def peakmem_score(self, size):
        fc.metrics.silhouette_score(self.X, self.labels)
