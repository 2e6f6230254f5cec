"""A spanning tree from approximate neighbor lists, completed and improved by exact searches.

Kruskal (1956), "On the shortest spanning subtree of a graph and the traveling salesman problem".
"""

from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.graph.concurrent_union_find import fill_roots, unite_edges
from .._kernels.jit import Array
from .._kernels.neighbors.lists import NeighborLists
from ..neighbors.block_search import BlockSearch
from .common import number_clusters

# The lists most often miss the edges between clusters, so the longest of those are searched again.
_CHECKED_EDGES, _MIN_CHECKED_SIZE = 32, 16


class _Edges(NamedTuple):
    sources: Array
    targets: Array
    costs: Array

    def take(self, indices: Array) -> _Edges:
        return _Edges._make(values[indices] for values in self)

    def unite(self, n: int) -> tuple[Array, Array]:
        """Return the size of the smaller set that each edge joins or 0, and the final sets."""
        parents, sizes = np.arange(n, dtype=np.int32), np.empty(len(self.costs), np.int32)
        sources, targets = (values.astype(np.int32, copy=False) for values in self[:2])
        unite_edges(sources, targets, parents, np.ones(n, np.int32), sizes)
        fill_roots(0, n, parents, parents)
        return sizes, parents

    def span(self, n: int) -> _Edges:
        """Return the edges of a minimum spanning forest, from the shortest."""
        edges = self.take(self.costs.argsort(kind="stable"))
        return edges.take(edges.unite(n)[0] > 0)


def span_neighbor_graph(
    search: BlockSearch, cores: Array, lists: NeighborLists, workers: ThreadExecutor
) -> tuple[Array, Array]:
    """Return the edges and their mutual reachability distances."""
    n, width = lists.indices.shape
    costs = np.maximum(np.maximum(lists.distances, cores[:, None]), cores[lists.indices]).ravel()
    sources = np.arange(n, dtype=np.int32).repeat(width)
    forest = _Edges(sources, lists.indices.ravel(), costs).span(n)
    del sources
    checked = np.flatnonzero(forest.unite(n)[0] >= _MIN_CHECKED_SIZE)[-_CHECKED_EDGES:]
    roots = forest.take(np.delete(np.arange(len(forest.costs)), checked)).unite(n)[1]
    while roots.any():
        bridges = search.find_bridges(number_clusters(roots), cores, workers)
        forest = _Edges._make(map(np.concatenate, zip(forest, bridges, strict=True))).span(n)
        roots = forest.unite(n)[1]
    return np.column_stack(forest[:2]).astype(np.int32), forest.costs
