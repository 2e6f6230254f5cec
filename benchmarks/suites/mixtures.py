"""Ten iterations of a Gaussian mixture, from a fixed start."""

from functools import partial

import fastclust as fc

from .common import ROW_COUNTS, FitSuite, make_blobs

_N_COMPONENTS, _START_ROWS = 16, 5000


class GaussianMixture(FitSuite):
    params = list(ROW_COUNTS), ["full", "tied", "diag"], [4, 32]
    param_names = "size", "covariance_type", "n_features"

    def setup(self, size, covariance_type, n_features):
        X = make_blobs(ROW_COUNTS[size], n_features)
        options = {"n_components": _N_COMPONENTS, "covariance_type": covariance_type, "tol": 0}
        start = fc.gaussian_mixture(X[:_START_ROWS], max_iter=1, rng=0, **options)
        self.fit = partial(fc.gaussian_mixture, X, init=start, max_iter=10, **options)

    def track_negative_log_likelihood(self, size, *_):
        return -self.fit().log_likelihood / ROW_COUNTS[size]

    track_negative_log_likelihood.unit = "nats per row"
