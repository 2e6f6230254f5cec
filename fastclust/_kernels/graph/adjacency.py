"""Sparse graphs as linked lists of half-edges, and Prim's algorithm on them."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel
from .heap import Heap, pop_min, push


class AdjacencyLists(NamedTuple):
    """Edge e has the half-edges 2e and 2e + 1, each in the list of the other's target."""

    targets: Array  # by half-edge, as is the next
    next_halves: Array  # -1 ends a list
    heads: Array  # by node


def new_graph(pairs: Array, n_nodes: int) -> AdjacencyLists:
    targets = pairs.astype(np.intp, order="C").reshape(-1)
    graph = AdjacencyLists(targets, np.empty_like(targets), np.full(n_nodes, -1, np.intp))
    _link_half_edges(graph)
    return graph


@inline
def add_half_edge(graph: AdjacencyLists, node: int, half: int) -> None:
    graph.next_halves[half], graph.heads[node] = graph.heads[node], half


@kernel
def _link_half_edges(graph: AdjacencyLists) -> None:
    for half in range(len(graph.targets)):
        add_half_edge(graph, graph.targets[half ^ 1], half)


@kernel
def fill_prim_order(
    graph: AdjacencyLists, lengths: Array, heap: Heap, min_distances: Array, merges: Array
) -> None:
    """Grow a spanning tree from node 0. Of the nearest nodes, add the lowest, as SciPy does."""
    min_distances[:], newest = np.inf, 0
    for step in range(len(merges)):
        min_distances[newest], half = -np.inf, graph.heads[newest]
        while half >= 0:
            other, length = graph.targets[half], lengths[half >> 1]
            if length < min_distances[other]:
                min_distances[other] = length
                push(heap, length, other)
            half = graph.next_halves[half]
        while min_distances[heap.items[0]] == -np.inf:
            pop_min(heap)
        merges[step, 0], merges[step, 1], merges[step, 2] = newest, heap.items[0], heap.keys[0]
        newest = heap.items[0]
        pop_min(heap)
