"""The three steps of DBSCAN, for each kind of search. None stores a neighborhood."""

from abc import ABC, abstractmethod

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.density import balls, dbscan_pairs, dbscan_tree
from .._kernels.density.dbscan_tree import EMPTY, MIXED, NO_LABEL, Components
from .._kernels.graph.concurrent_union_find import fill_roots
from .._kernels.jit import Array
from .._kernels.neighbors.kd_tree import LEAF_SIZE
from .._kernels.neighbors.packets import allocate_stack
from ..neighbors.base import Search
from ..neighbors.block_search import BlockSearch
from ..neighbors.blocks import PairFilter
from ..neighbors.points import Points
from ..neighbors.tree_search import TreeSearch, build_packet_tree, to_original_order
from .core_distances import weigh_tree


class DBSCANSteps[SearchType: Search](ABC):
    def __init__(self, search: SearchType, eps: float, workers: ThreadExecutor) -> None:
        self._search, self._radius, self._workers = search, search.points.to_reduced(eps), workers

    @abstractmethod
    def compute_deficits(self, weights: Array, min_weight: float) -> Array:
        """Return `min_weight` less the weight within `eps`. Counting stops once it is 0 or less."""

    @abstractmethod
    def connect_cores(self, is_core: Array) -> Array:
        """Return a key for the connected component of each core point, and -1 for the others."""

    @abstractmethod
    def _find_min_labels(self, queries: Points, labels: Array) -> Array: ...

    def label_queries(self, queries: Points, labels: Array) -> Array:
        """Return the lowest of the non-negative `labels` within `eps` of each query, or -1."""
        lowest = self._find_min_labels(queries, np.where(labels < 0, NO_LABEL, labels))
        return np.where(lowest == NO_LABEL, -1, lowest)

    def _find_roots(self, parents: Array) -> Array:
        roots = np.empty_like(parents)
        self._workers.parallel_for(fill_roots, len(parents), 3.0, parents, roots)
        return roots


class _TreeSteps(DBSCANSteps[TreeSearch]):
    def compute_deficits(self, weights: Array, min_weight: float) -> Array:
        search, index = self._search, weigh_tree(self._search, weights)
        deficits = np.empty(len(index.weights))

        def count(start: int, stop: int) -> None:
            buffers = balls.allocate_balls(), allocate_stack()
            balls.fill_deficits(start, stop, index, self._radius, min_weight, deficits, *buffers)

        search.map_leaves(count, search.tree, self._workers)
        return to_original_order(search.tree, deficits)

    def _connect_level(self, level: int, components: Components) -> None:
        tree = self._search.tree

        def summarize(start: int, stop: int) -> None:
            roots = np.empty(LEAF_SIZE, np.int32)
            dbscan_tree.update_leaf_representatives(start, stop, components, roots)

        def connect(start: int, stop: int) -> None:
            buffers = allocate_stack(), np.empty((2, LEAF_SIZE), np.int32)
            dbscan_tree.connect_siblings(
                start, stop, level, tree, self._radius, components, *buffers
            )

        self._workers.parallel_for(summarize, len(tree.leaves), 15.0)
        dbscan_tree.update_inner_representatives(components)
        self._search.map_leaves(connect, tree, self._workers, effort=0.15)

    def connect_cores(self, is_core: Array) -> Array:
        """Join subtrees from the leaves up, so that most are connected before they are searched."""
        search, n_nodes = self._search, len(self._search.tree.boxes)
        sorted_is_core, representatives = search.to_tree_order(is_core, 0), np.full(n_nodes, MIXED)
        representatives[n_nodes // 2 + len(search.tree.leaves) :] = EMPTY
        parents = np.arange(len(sorted_is_core), dtype=np.int32)
        for level in range(-1, n_nodes.bit_length() - 2):
            self._connect_level(level, Components(sorted_is_core, parents, representatives))
        return np.where(is_core, to_original_order(search.tree, self._find_roots(parents)), -1)

    def _find_min_labels(self, queries: Points, labels: Array) -> Array:
        search, packets = self._search, build_packet_tree(queries, self._workers)
        labels = search.to_tree_order(labels, NO_LABEL)
        node_labels = search.reduce_subtrees(labels, np.minimum, NO_LABEL)
        lowest = np.full(len(packets.indices), NO_LABEL, np.int32)
        arguments = search.tree, packets, self._radius, labels, node_labels, lowest

        def label(start: int, stop: int) -> None:
            dbscan_tree.lower_labels(start, stop, *arguments, allocate_stack())

        search.map_leaves(label, packets, self._workers)
        return to_original_order(packets, lowest)


class _BlockSteps(DBSCANSteps[BlockSearch]):
    def compute_deficits(self, weights: Array, min_weight: float) -> Array:
        deficits = min_weight - weights
        pair_filter = PairFilter.from_sets(None, self._search.points)

        def count(pairs: Array) -> None:
            dbscan_pairs.subtract_pair_weights(pairs, weights, deficits, pair_filter.groups)

        self._search.map_edges(None, self._radius, pair_filter, count, self._workers)
        return deficits

    def connect_cores(self, is_core: Array) -> Array:
        cores = self._search.take(np.flatnonzero(is_core), self._workers)
        pair_filter, keys = PairFilter.from_sets(None, cores.points), np.full(len(is_core), -1)
        parents = pair_filter.groups.copy()

        def connect(pairs: Array) -> None:
            dbscan_pairs.unite_pairs(pairs, parents, pair_filter.groups)

        cores.map_edges(None, self._radius, pair_filter, connect, self._workers)
        keys[is_core] = self._find_roots(parents)
        return keys

    def _find_min_labels(self, queries: Points, labels: Array) -> Array:
        cores, is_core = self._search, labels != NO_LABEL
        if not is_core.all():
            cores, labels = cores.take(np.flatnonzero(is_core), self._workers), labels[is_core]
        lowest = np.full(queries.n, NO_LABEL, np.int32)
        pair_filter = PairFilter(lowest, labels, np.zeros(len(labels)))

        def label(pairs: Array) -> None:
            dbscan_pairs.lower_pair_labels(pairs, labels, lowest)

        cores.map_edges(queries, self._radius, pair_filter, label, self._workers)
        return lowest


def create_steps(search: Search, eps: float, workers: ThreadExecutor) -> _TreeSteps | _BlockSteps:
    if isinstance(search, TreeSearch):
        return _TreeSteps(search, eps, workers)
    assert isinstance(search, BlockSearch)
    return _BlockSteps(search, eps, workers)
