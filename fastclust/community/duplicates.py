"""One node for each set of duplicate rows, which would otherwise be each other's only neighbors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.blocks import split_into_blocks
from .._kernels.graph.concurrent_union_find import fill_roots, unite_edges
from .._kernels.jit import Array
from .._kernels.neighbors.distance_bounds import sample_indices
from ..neighbors.points import Coordinates, Points

# Of a short distance between random rows. It is above the rounding of float32 embeddings, which
# differs between the batches in which copies of one text were embedded.
_DUPLICATE_RTOL = 1e-5
_SAMPLE_SIZE = 64


class DistinctRows(NamedTuple):
    points: Points
    codes: Array  # the point of each row
    first_rows: Array
    neighbors: Array
    distances: Array


def _find_originals(points: Points, neighbors: Array, distances: Array) -> Array:
    """Return the first point that each point equals except for rounding."""
    n, originals = points.n, np.arange(points.n, dtype=np.int32)
    if not (isinstance(points, Coordinates) and points.p == 2):
        return originals
    sample = points.take(np.unique(sample_indices(n, _SAMPLE_SIZE)))
    if not len(squares := sample.compute_cross(sample)[~np.tri(sample.n, dtype=bool)]):
        return originals
    max_square = _DUPLICATE_RTOL**2 * np.quantile(squares, 0.1)
    sources, ranks = np.nonzero(distances <= points.to_distances(np.array([max_square])))
    sizes = np.ones(n, np.int32), np.empty(len(sources), np.int32)
    unite_edges(sources.astype(np.int32), neighbors[sources, ranks], originals, *sizes)
    fill_roots(0, n, originals, originals)
    copies = np.flatnonzero(originals != np.arange(n))
    is_chain = np.zeros(n, bool)  # close rows that extend beyond rounding are a dense region
    for block in split_into_blocks(len(copies), points.n_features):
        rows = copies[block]
        differences = points.get_rows(rows) - points.get_rows(originals[rows])
        is_chain[originals[rows[(differences**2).sum(axis=1) > 4 * max_square]]] = True
    return np.where(is_chain[originals], np.arange(n), originals)


def find_distinct_neighbors(
    points: Points, find_neighbors: Callable[[Points], tuple[Array, Array]]
) -> DistinctRows:
    """Merge duplicates, and search again while many have been found that differ by rounding."""
    codes, first_rows = points.factorize()
    while True:
        distinct = points if len(first_rows) == points.n else points.take(first_rows)
        neighbors, distances = find_neighbors(distinct)
        originals = _find_originals(distinct, neighbors, distances)
        if 2 * (np.bincount(originals).max() - 1) < neighbors.shape[1]:
            return DistinctRows(distinct, codes, first_rows, neighbors, distances)
        kept, merged_codes = np.unique(originals, return_inverse=True)
        codes, first_rows = merged_codes[codes], first_rows[kept]
