"""k-means with limits on sizes or weights."""

from functools import partial
from typing import ClassVar

import numpy as np

import fastclust as fc

from .common import FitSuite, make_blobs


class SizeConstraints(FitSuite):
    SHAPES: ClassVar = {"small": (2000, 20), "medium": (50_000, 100), "large": (256_000, 1000)}
    params = (list(SHAPES), [2, 128], [1.0, 1.5])
    param_names = ("size", "n_features", "capacity_factor")
    timeout = 600

    def setup(self, size, n_features, capacity_factor):
        n_rows, k = self.SHAPES[size]
        X, size_max = make_blobs(n_rows, n_features), int(capacity_factor * n_rows / k)
        fc.kmeans(X[:2000], 100, max_iter=5, size_max=20, rng=0)
        self.fit = partial(fc.kmeans, X, k, max_iter=10, size_max=size_max, rng=0)

    def track_inertia(self, *_):
        return self.fit().inertia

    track_inertia.unit = "sum of squares"


class WeightConstraints(SizeConstraints):
    params = (list(SizeConstraints.SHAPES), [2, 128], [1.01, 1.5])

    def setup(self, size, n_features, capacity_factor):
        n_rows, k = self.SHAPES[size]
        X, weights = make_blobs(n_rows, n_features), np.random.default_rng(0).lognormal(size=n_rows)
        fit = partial(fc.kmeans, max_iter=10, rng=0)
        fit(X[:2000], 100, sample_weight=np.ones(2000), weight_max=21)
        weight_max = capacity_factor * weights.sum() / k
        self.fit = partial(fit, X, k, sample_weight=weights, weight_max=weight_max)
