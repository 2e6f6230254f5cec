"""k-means with and without missing values."""

import numpy as np

import fastclust as fc

from .common import ROW_COUNTS, make_blobs


def add_missing_values(X, fraction):
    """Return a copy of `X` with about `fraction` of its values NaN, but no all-NaN row."""
    is_missing = np.random.default_rng(0).random(X.shape) < fraction
    is_missing[is_missing.all(axis=1), 0] = False
    return np.where(is_missing, np.nan, X)


class MissingValues:
    params = (list(ROW_COUNTS), [8, 64], [0.0, 0.2])
    param_names = ("size", "n_features", "missing_fraction")
    timeout = 600

    def setup(self, size, n_features, missing_fraction):
        self.X = add_missing_values(make_blobs(ROW_COUNTS[size], n_features), missing_fraction)
        self.model = fc.kmeans(self.X[:5000], 100, max_iter=10, rng=0, allow_missing=True)

    def time_fit(self, size, n_features, missing_fraction):
        fc.kmeans(self.X, 100, max_iter=10, rng=0, allow_missing=True)

    def time_predict(self, size, n_features, missing_fraction):
        self.model.predict(self.X)
