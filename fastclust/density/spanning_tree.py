"""Core distances, and the minimum spanning tree under the mutual reachability distance.

All distances here are reduced ones.

Borůvka (1926), "O jistém problému minimálním".
McInnes and Healy (2017), "Accelerated hierarchical density based clustering".
"""

from abc import ABC, abstractmethod

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._kernels.density import boruvka
from .._kernels.density.boruvka import Forest
from .._kernels.jit import Array
from .._kernels.neighbors.kd_tree import LEAF_SIZE, reduce_subtrees
from .._kernels.neighbors.lists import NeighborLists, allocate_lists
from .._kernels.neighbors.packets import allocate_stack
from ..knn_graph import ApproximateSearch
from ..neighbors.base import Search
from ..neighbors.block_search import BlockSearch
from ..neighbors.blocks import PairFilter
from ..neighbors.tree_search import TreeSearch
from .approximate_tree import span_neighbor_graph
from .core_distances import CoreDistances

_LIST_LENGTH = 8  # a multiple of the lists' padding. Longer lists save few searches


class _Boruvka(ABC):
    """In each round, components other than the largest take their shortest edges out."""

    def __init__(self, n: int, costs: Array, workers: ThreadExecutor) -> None:
        """`costs` has a lower bound on the edges of each of `n` points, and may be padded."""
        groups = np.arange(len(costs), dtype=np.int32).clip(max=n - 1)
        targets, sizes = np.full(len(costs), -1, np.int32), np.ones(n, np.int32)
        self._forest = Forest(groups, targets, costs, np.empty(n), sizes)
        self._sources, self._n_groups, self._workers = np.empty(n, np.int32), n, workers

    @abstractmethod
    def _choose_edges(self, largest: int) -> None:
        """Set `_sources` to the points with their components' shortest edges, or to -1."""

    def _find_shortest_edges(self) -> None:
        boruvka.find_shortest_edges(self._forest, self._n_groups, self._sources)

    def run(self) -> tuple[Array, Array]:
        n, sources = self._n_groups, self._sources
        edges, lengths = np.empty((n - 1, 2), np.int32), np.empty(n - 1)
        with Progress("spanning tree", n - 1, "edges") as progress:
            while (n_groups := self._n_groups) > 1:
                forest, unused = self._forest, slice(n - n_groups, None)
                self._choose_edges(int(forest.sizes[:n_groups].argmax()))
                outputs = np.empty(n_groups, np.int32), edges[unused], lengths[unused]
                self._n_groups = boruvka.join_components(forest, n_groups, sources, *outputs)
                if self._n_groups == n_groups:
                    raise ValueError("Some distances in X overflow float64. Rescale its features.")
                groups = np.empty_like(forest.groups)
                arguments = forest, sources, groups
                self._workers.parallel_for(boruvka.relabel_points, len(groups), 3.0, *arguments)
                self._forest = forest._replace(groups=groups)
                progress.advance(n_groups - self._n_groups)
        return edges, lengths


class _TreeBoruvka(_Boruvka):
    """Points are numbered in tree order."""

    def __init__(self, search: TreeSearch, cores: Array, workers: ThreadExecutor) -> None:
        self._search, self._cores = search, search.to_tree_order(cores, np.inf)
        self._node_cores = search.reduce_subtrees(self._cores, np.minimum, np.inf)
        super().__init__(len(cores), self._cores.copy(), workers)

    def _choose_edges(self, largest: int) -> None:
        tree, forest = self._search.tree, self._forest
        node_groups = np.empty_like(tree.min_indices)
        reduce_subtrees(forest.groups, node_groups, True)
        self._find_shortest_edges()
        forest.shortest[largest] = 0
        arguments = tree, forest, self._cores, self._node_cores, node_groups

        def search_leaves(start: int, stop: int) -> None:
            boruvka.search_tree(start, stop, *arguments, allocate_stack(), np.empty(LEAF_SIZE))

        self._search.map_leaves(search_leaves, tree, self._workers, effort=0.5)
        self._find_shortest_edges()
        self._sources[largest] = -1


class _ListBoruvka(_Boruvka):
    """Edges come from lists of neighbors, which are renewed only when they settle no component."""

    def __init__(
        self, search: BlockSearch, cores: Array, lists: NeighborLists, workers: ThreadExecutor
    ) -> None:
        super().__init__(len(cores), np.empty(len(cores)), workers)
        self._search, self._cores, self._lists = search, cores, lists

    def _find_unsettled_points(self) -> Array:
        """Choose edges from the lists, and return the points that may have shorter ones."""
        forest, bounds = self._forest, np.empty(len(self._cores))
        arguments = self._lists, self._cores, forest, bounds
        self._workers.parallel_for(
            boruvka.search_lists, len(bounds), 2.0 * _LIST_LENGTH, *arguments
        )
        self._find_shortest_edges()
        return np.flatnonzero(bounds < forest.shortest[forest.groups])

    def _choose_edges(self, largest: int) -> None:
        groups, rows = self._forest.groups, self._find_unsettled_points()
        self._sources[groups[rows]] = -1
        if self._sources[: self._n_groups].max() >= 0:
            return
        if len(rows := rows[groups[rows] != largest]):
            queries = self._search.points.take(rows)
            pair_filter = PairFilter(groups[rows], groups, self._cores)
            lists = self._search.find_neighbors(queries, _LIST_LENGTH, pair_filter, self._workers)
            self._lists.indices[rows], self._lists.distances[rows] = lists
            self._sources[groups[self._find_unsettled_points()]] = -1


def compute_spanning_tree(
    search: Search, weights: Array, min_weight: float, workers: ThreadExecutor
) -> tuple[Array, Array, Array]:
    """Return the (n - 1, 2) edges, their lengths and the core distances."""
    core_distances = CoreDistances(search, weights, min_weight, workers)
    if isinstance(search, TreeSearch):
        cores = core_distances.compute(None)
        edges, lengths = _TreeBoruvka(search, cores, workers).run()
        return search.order[edges], lengths, cores
    assert isinstance(search, BlockSearch)
    is_approximate = isinstance(search, ApproximateSearch)
    lists = allocate_lists(len(weights), _LIST_LENGTH * (1 + is_approximate))
    cores = core_distances.compute(None, lists)
    if is_approximate:
        return *span_neighbor_graph(search, cores, lists, workers), cores
    return *_ListBoruvka(search, cores, lists, workers).run(), cores
