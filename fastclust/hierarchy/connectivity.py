"""Validation of a connectivity graph, and completion of one with several connected components."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.matrix import as_numbers
from .._distances import DistanceSource
from .._kernels.jit import Array
from ..neighbors.brute import find_nearest
from .plan import compute_mst_edges

_MAX_PAIRWISE_COMPONENTS = 1000  # up to this count, every pair of components gets an edge


def _find_closest_pairs(
    source: DistanceSource, order: Array, starts: Array, component: int, workers: ThreadExecutor
) -> Array:
    """Return the closest pair of rows between `component` and each earlier component.

    Component c has the rows `order[starts[c] : starts[c + 1]]`. A tie goes to the lowest indices.
    """
    earlier, members = np.split(order[: starts[component + 1]], [starts[component]])
    compute_distances = source.make_distance_function(members, workers)
    nearest, distances = find_nearest(
        lambda block: compute_distances(earlier[block]), len(earlier), max(len(members), 64)
    )
    minima = np.minimum.reduceat(distances[:, 0], starts[:component])
    is_closest = distances[:, 0] == minima.repeat(np.diff(starts[: component + 1]))
    keys = np.where(is_closest, members[nearest[:, 0]], len(order)) * len(order) + earlier
    return np.column_stack(np.divmod(np.minimum.reduceat(keys, starts[:component]), len(order)))


def _connect_components(
    source: DistanceSource, components: Array, workers: ThreadExecutor
) -> Array:
    """Return edges that connect the graph whose rows have the labels `components`, and warn."""
    count = components.max() + 1
    if count <= _MAX_PAIRWISE_COMPONENTS:
        order = components.argsort(kind="stable")
        starts = components[order].searchsorted(np.arange(count + 1))
        edges = np.concatenate(
            [_find_closest_pairs(source, order, starts, c, workers) for c in range(1, count)]
        )
        method = "the closest rows of every two"
    else:
        edges = compute_mst_edges(source, workers)
        edges = edges[components[edges[:, 0]] != components[edges[:, 1]]]
        method = "a minimum spanning tree"
    warnings.warn(
        f"The connectivity graph has {count:,} connected components. "
        f"Completing it to avoid stopping the tree early, through {method}.",
        skip_file_prefixes=(f"{Path(__file__).parents[1]}{os.sep}",),
    )
    return np.sort(edges, axis=1)


def validate_connectivity(
    matrix: Any, source: DistanceSource, workers: ThreadExecutor
) -> tuple[Array, int]:
    """Return the edges of a connected graph, and the component count of the adjacency `matrix`.

    Each edge has its lower row index first, and the edges are sorted.
    """
    from scipy.sparse import csgraph, csr_array, issparse

    n, is_sparse = source.n, issparse(matrix)
    matrix = csr_array(matrix, copy=True) if is_sparse else as_numbers(matrix, "connectivity")
    if matrix.shape != (n, n):
        raise ValueError(
            f"connectivity has shape {matrix.shape}, but there are {n:,} rows. "
            "Give a row and a column for each."
        )
    if not np.isfinite(matrix.data if is_sparse else matrix).all():
        raise ValueError("connectivity has NaN or infinity. Give 1 for an edge, and 0 for none.")
    adjacency = csr_array(matrix != 0)  # a sum of edge weights could overflow or cancel
    adjacency = csr_array(adjacency + adjacency.T)
    adjacency.sum_duplicates()
    rows = np.repeat(np.arange(n), np.diff(adjacency.indptr))
    edges = np.column_stack([rows, adjacency.indices])[rows < adjacency.indices]
    n_components, components = csgraph.connected_components(adjacency, directed=False)
    if n_components > 1:
        edges = np.concatenate([edges, _connect_components(source, components, workers)])
        edges = edges[np.lexsort(edges.T[::-1])]
    return edges, n_components
