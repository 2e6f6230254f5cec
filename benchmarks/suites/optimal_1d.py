"""Optimal 1-D clustering, with and without an outlier."""

from functools import partial
from typing import ClassVar

import numpy as np

import fastclust as fc

from .common import FitSuite


class Optimal1D(FitSuite):
    ROW_COUNTS: ClassVar = {"small": 2000, "medium": 200_000, "large": 2_000_000}
    params = (list(ROW_COUNTS), ["kmeans", "kmedians"], [8, 128], [False, True])
    param_names = ("size", "function", "n_clusters", "has_sentinel")

    def setup(self, size, function, n_clusters, has_sentinel):
        x = np.random.default_rng(0).lognormal(size=self.ROW_COUNTS[size])
        if has_sentinel:
            x[0] = 1e15
        solve = partial(getattr(fc, function), algorithm="optimal")
        solve(x[:99], 2)
        self.fit = partial(solve, x, n_clusters)
