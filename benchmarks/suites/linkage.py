"""Linkage with and without a distance matrix, and functions of the linkage matrix."""

from typing import ClassVar

from scipy.spatial.distance import pdist

import fastclust as fc

from .common import make_blobs


class DistanceMatrix:
    ROW_COUNTS: ClassVar = {"small": 500, "medium": 3000, "large": 10_000}
    params = (list(ROW_COUNTS), ["single", "average", "centroid"])
    param_names = ("size", "method")
    timeout = 300

    def setup(self, size, method):
        self.X = make_blobs(self.ROW_COUNTS[size], 16)
        self.condensed = pdist(self.X)
        fc.linkage(self.X[:100], method, algorithm="matrix")

    def time_condensed(self, size, method):
        fc.linkage(self.condensed, method)

    def time_from_features(self, size, method):
        fc.linkage(self.X, method, algorithm="matrix")


class MatrixFree:
    ROW_COUNTS: ClassVar = {"small": 2000, "medium": 20_000, "large": 100_000}
    params = (list(ROW_COUNTS), ["single", "ward"], [2, 64])
    param_names = ("size", "method", "n_features")
    timeout = 600

    def setup(self, size, method, n_features):
        self.X = make_blobs(self.ROW_COUNTS[size], n_features)
        fc.linkage(self.X[:1000], method, algorithm="vector")

    def time_linkage(self, size, method, n_features):
        fc.linkage(self.X, method, algorithm="vector")

    def peakmem_linkage(self, size, method, n_features):
        fc.linkage(self.X, method, algorithm="vector")


class CandidateLists:
    ROW_COUNTS: ClassVar = {"small": 3000, "medium": 15_000, "large": 60_000}
    params = (list(ROW_COUNTS), ["average", "complete"], ["cosine", "euclidean"])
    param_names = ("size", "method", "metric")
    timeout = 600

    def setup(self, size, method, metric):
        self.X = make_blobs(self.ROW_COUNTS[size], 384).astype("float32")
        heights = fc.linkage(self.X[:3000], method, metric)[:, 2]
        self.threshold = heights[len(heights) // 20]

    def time_full_tree(self, size, method, metric):
        fc.linkage(self.X, method, metric)

    def peakmem_full_tree(self, size, method, metric):
        fc.linkage(self.X, method, metric)

    def time_threshold(self, size, method, metric):
        fc.agglomerate(self.X, None, method, metric, distance_threshold=self.threshold)


class TreeFunctions:
    ROW_COUNTS: ClassVar = {"small": 100, "medium": 2000, "large": 10_000}
    params = (list(ROW_COUNTS),)
    param_names = ("size",)
    timeout = 600

    def setup(self, size):
        self.X = make_blobs(self.ROW_COUNTS[size], 64)
        self.Z, _ = fc.hierarchy.branch_support(self.X, n_resamples=1, rng=0)
        fc.hierarchy.cophenetic_correlation(self.Z, self.X)

    def time_branch_support(self, size):
        fc.hierarchy.branch_support(self.X, n_resamples=20, rng=0)

    def time_cophenetic_correlation(self, size):
        fc.hierarchy.cophenetic_correlation(self.Z, self.X)

    def peakmem_cophenetic_correlation(self, size):
        fc.hierarchy.cophenetic_correlation(self.Z, self.X)

    def time_to_newick(self, size):
        fc.hierarchy.to_newick(self.Z)
