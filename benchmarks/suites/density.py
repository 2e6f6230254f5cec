"""Exact neighbors, DBSCAN and HDBSCAN, in a kd-tree and by blocks."""

from functools import partial

import numpy as np

import fastclust as fc

from .common import ROW_COUNTS, FitSuite, make_blobs

_ROW_DIVISORS = {2: 1, 8: 5, 128: 10}  # by feature count, since more features prune less
_PARAMS = (list(ROW_COUNTS), list(_ROW_DIVISORS))
_WARMUP_ROWS = 1000


def _make_rows(size: str, n_features: int) -> np.ndarray:
    return make_blobs(ROW_COUNTS[size] // _ROW_DIVISORS[n_features], n_features)


def estimate_radius(X: np.ndarray, n_neighbors: int) -> float:
    """Return a radius within which a typical row has `n_neighbors`."""
    distances = [np.linalg.norm(X - row, axis=1) for row in X[:9]]
    return float(np.median(np.partition(distances, n_neighbors)[:, n_neighbors]))


class KNNGraph(FitSuite):
    params, param_names = _PARAMS, ("size", "n_features")

    def setup(self, size, n_features):
        X = _make_rows(size, n_features)
        fc.build_knn_graph(X[:_WARMUP_ROWS])
        self.fit = partial(fc.build_knn_graph, X)


class RadiusQuery(FitSuite):
    params, param_names = _PARAMS, ("size", "n_features")

    def setup(self, size, n_features):
        X = _make_rows(size, n_features)
        index, radius = fc.NeighborIndex(X), estimate_radius(X, 10)
        index.query_radius(X[:_WARMUP_ROWS], radius)
        self.fit = partial(index.query_radius, X, radius)


class DBSCAN(FitSuite):
    params, param_names = (*_PARAMS, ["small", "large"]), ("size", "n_features", "eps")

    def setup(self, size, n_features, eps):
        X = _make_rows(size, n_features)
        fc.dbscan(X[:_WARMUP_ROWS], estimate_radius(X[:_WARMUP_ROWS], 4))
        self.fit = partial(fc.dbscan, X, estimate_radius(X, 4 if eps == "small" else len(X) // 10))


class HDBSCAN(FitSuite):
    params, param_names = _PARAMS, ("size", "n_features")

    def setup(self, size, n_features):
        X = _make_rows(size, n_features)
        fc.hdbscan(X[:_WARMUP_ROWS], 25, 10)
        self.fit = partial(fc.hdbscan, X, 25, 10)
