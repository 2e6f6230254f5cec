"""Approximate neighbors, and Leiden on rows and on a given graph."""

from functools import partial

import numpy as np
from scipy import sparse

import fastclust as fc

from .common import ROW_COUNTS, FitSuite, make_blobs

_N_FEATURES = 128
_WARMUP_ROWS = 10_000  # enough for the approximate search


def build_adjacency(X: np.ndarray, n_neighbors: int) -> sparse.csr_array:
    """Return the undirected neighbor graph of `X`, in which mutual neighbors have weight 2."""
    graph = fc.build_knn_graph(X, n_neighbors, recall=0.9)
    graph.data[:] = 1
    return graph + graph.T


class ApproximateKNNGraph(FitSuite):
    params, param_names = (list(ROW_COUNTS), [0.8, 0.95]), ("size", "recall")

    def setup(self, size, recall):
        X = make_blobs(ROW_COUNTS[size], _N_FEATURES)
        fc.build_knn_graph(X[:_WARMUP_ROWS], recall=recall)
        self.fit = partial(fc.build_knn_graph, X, recall=recall)


class Leiden(FitSuite):
    params, param_names = (list(ROW_COUNTS), ["rows", "adjacency"]), ("size", "input")

    def setup(self, size, input_kind):
        if input_kind == "rows":
            X = make_blobs(ROW_COUNTS[size], _N_FEATURES)
            fc.leiden(X[:_WARMUP_ROWS], rng=0)
            self.fit = partial(fc.leiden, X, rng=0)
        else:
            adjacency = build_adjacency(make_blobs(ROW_COUNTS[size], 4), 15)
            fc.leiden(adjacency=adjacency[:_WARMUP_ROWS, :_WARMUP_ROWS], rng=0)
            self.fit = partial(fc.leiden, adjacency=adjacency, rng=0)

    def track_modularity_deficit(self, *_):
        """asv reports an increase as a regression."""
        return 1 - self.fit().modularity

    track_modularity_deficit.unit = "1 - modularity"
