"""Pairwise distances for mixed types, ranks, coordinates and missing values."""

from typing import ClassVar

import numpy as np
import pandas as pd

import fastclust as fc


class Distances:
    ROW_COUNTS: ClassVar = {"small": 500, "medium": 5000, "large": 20_000}
    params = (list(ROW_COUNTS), ["gower", "spearman", "haversine", "euclidean", "correlation"])
    param_names = ("size", "metric")
    timeout = 300

    def setup(self, size, metric):
        rng = np.random.default_rng(0)
        X = rng.uniform(-1, 1, (self.ROW_COUNTS[size], 2 if metric == "haversine" else 12))
        self.allow_missing = metric not in ("spearman", "haversine")
        if self.allow_missing:
            X[:, 6:][rng.random((len(X), 6)) < 0.2] = np.nan
        if metric == "gower":
            categories = rng.choice(list("abcde"), len(X))
            X = pd.DataFrame(X).assign(kind=categories, member=X[:, 0] > 0)
        self.X = X
        fc.metrics.pdist(X[:100], metric, allow_missing=self.allow_missing)

    def time_pdist(self, size, metric):
        fc.metrics.pdist(self.X, metric, allow_missing=self.allow_missing)

    def peakmem_pdist(self, size, metric):
        fc.metrics.pdist(self.X, metric, allow_missing=self.allow_missing)
