"""`kmeans_many` on the subspaces of a product quantizer, and on the rows of a weight matrix."""

from functools import partial
from typing import ClassVar

import numpy as np

import fastclust as fc

from .common import FitSuite


class BatchedKMeans(FitSuite):
    PROBLEM_COUNTS: ClassVar = {"small": 2, "medium": 12, "large": 48}
    params = (list(PROBLEM_COUNTS), ["quantizer", "optimal"])
    param_names = ("size", "workload")

    def setup(self, size, workload):
        n_problems, rng = self.PROBLEM_COUNTS[size], np.random.default_rng(0)
        if workload == "quantizer":
            datasets = rng.standard_normal((65_000, n_problems, 8), np.float32).transpose(1, 0, 2)
            fit = partial(fc.kmeans_many, n_clusters=256, rng=0)
        else:
            datasets = rng.standard_normal((64 * n_problems, 768), np.float32)
            fit = partial(fc.kmeans_many, n_clusters=16, algorithm="optimal")
        fit(datasets[:1])
        self.fit = partial(fit, datasets)

    def track_inertia(self, *_):
        return sum(result.inertia for result in self.fit())

    track_inertia.unit = "sum of squares"
