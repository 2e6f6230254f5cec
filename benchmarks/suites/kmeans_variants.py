"""Whole fits of each variant of k-means."""

from functools import partial

from scipy import sparse

import fastclust as fc

from .common import ROW_COUNTS, make_blobs

_FIT_FUNCTIONS = {
    "hartigan-wong": partial(fc.kmeans, algorithm="hartigan-wong"),
    "macqueen": partial(fc.kmeans, algorithm="macqueen"),
    "cosine": partial(fc.kmeans, metric="cosine"),
    "refine": partial(fc.kmeans, refine=True),
    "sparse": fc.kmeans,
    "kmedians": fc.kmedians,
    "minibatch": fc.minibatch_kmeans,
    "bisecting": fc.bisecting_kmeans,
}


class Variant:
    params = (list(ROW_COUNTS), list(_FIT_FUNCTIONS))
    param_names = ("size", "variant")
    timeout = 600

    def setup(self, size, variant):
        X = make_blobs(ROW_COUNTS[size], 16)
        self.X = sparse.csr_array(X * (X > 2)) if variant == "sparse" else X
        _FIT_FUNCTIONS[variant](self.X[:5000], 30, max_iter=10, rng=0)

    def time_fit(self, size, variant):
        _FIT_FUNCTIONS[variant](self.X, 30, max_iter=10, rng=0)


class ThoroughRefinement:
    params = (["small"], [10, 100])
    param_names = ("size", "n_clusters")

    def setup(self, size, n_clusters):
        self.X = make_blobs(2000, 2)
        fc.kmeans(self.X[:100], 3, refine="thorough", rng=0)

    def time_fit(self, size, n_clusters):
        fc.kmeans(self.X, n_clusters, refine="thorough", rng=0)

    def track_inertia(self, size, n_clusters):
        return fc.kmeans(self.X, n_clusters, refine="thorough", rng=0).inertia
