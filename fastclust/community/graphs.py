"""The graphs of `leiden`: a user's adjacency matrix, or the nearest neighbors of rows."""

import math
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.containers import CsrArray, is_sparse
from .._data.matrix import as_matrix
from .._kernels.jit import Array
from ..neighbors.block_search import BlockSearch
from ..neighbors.graph import to_graph
from ..neighbors.points import Points
from ..neighbors.search import fit_quantizer

_BRIDGE_WEIGHT = 1e-6  # of an edge between components, so that it changes no other choice


def read_adjacency(adjacency: Any, workers: ThreadExecutor) -> CsrArray:
    """Validate `adjacency`, and return it symmetric. Its arrays may be shared."""
    from scipy.sparse import csr_array

    values = (
        adjacency if is_sparse(adjacency) else as_matrix(adjacency, "adjacency", workers).values
    )
    if values.ndim != 2 or not 0 < values.shape[0] == values.shape[1] or values.dtype.kind == "c":
        raise ValueError(
            f"adjacency has shape {values.shape} and dtype {values.dtype}. Give a square matrix of "
            "real edge weights, or pass rows as X."
        )
    matrix = csr_array(values, dtype=np.float64)
    matrix.check_format()
    low, high = matrix.data.min(initial=math.inf), matrix.data.max(initial=0)
    if not (low >= 0 and high < math.inf):
        raise ValueError(
            f"adjacency has the weight {low if low < 0 else high}. Give finite weights of 0 or "
            "more, which are larger for more similar nodes."
        )
    if matrix.nnz and not 2.0**-200 < low <= high < 2.0**200:
        matrix = csr_array(
            (matrix.data / (high or 1), matrix.indices, matrix.indptr), matrix.shape, copy=True
        )
        matrix.data[matrix.data < 2.0**-400] = 0  # products of these would underflow
        matrix.eliminate_zeros()
    # Two products with a random vector detect asymmetry in far less time than a transposition.
    probe = np.random.default_rng(0).random(matrix.shape[0])
    is_symmetric = np.allclose(matrix @ probe, probe @ matrix, rtol=1e-12, atol=0)
    return matrix if is_symmetric else (matrix + matrix.T) / 2


def connect_neighbors(neighbors: Array) -> CsrArray:
    """Return the undirected graph of neighbor lists. A mutual pair has twice the weight."""
    directed = to_graph(neighbors, np.ones(neighbors.shape), len(neighbors))
    return directed + directed.T


def bridge_components(matrix: CsrArray, points: Points, workers: ThreadExecutor) -> CsrArray:
    """Add light edges from each component to a near one, until the graph is connected."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    search = BlockSearch(points, fit_quantizer(points), workers)
    while (groups := connected_components(matrix, directed=False)[1]).any():
        sources, targets, _ = search.find_bridges(groups, np.zeros(points.n), workers)
        bridges = csr_array(
            (np.full(len(sources), _BRIDGE_WEIGHT), (sources, targets)), matrix.shape
        )
        matrix = matrix + bridges + bridges.T
    return matrix
