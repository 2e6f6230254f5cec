"""Minimum-cost assignment of rows to size-constrained clusters, by successive shortest paths.

Each cluster has a price (its dual variable), and each row is always in the cluster that minimizes
cost + price. A search from a cluster with a surplus finds the cheapest chain of moves to one with a
deficit, and raises prices so that those moves have zero reduced cost. Once no surplus remains, the
prices certify that the assignment is optimal. Prices only increase here, so the rows' lower bounds
stay valid.

A cluster's quota is its target size, within its limits. One extra node, the pool, follows the
clusters and transfers quota between them.

Ahuja, Magnanti and Orlin (1993), "Network flows", section 9.7.
"""

from typing import Any, NamedTuple

import numpy as np

from ..argmin import find_argmin, pad_to_scan_width
from ..jit import Array, inline, kernel, routine
from .cluster_graph import (
    ACTIVATIONS,
    EDGE_READS,
    PATHS,
    SCANS,
    SETTLED_NODES,
    ClusterGraph,
    EdgeCache,
    expand_cluster,
    is_representative,
    load_edges,
    move_rows,
    recompute_edge,
)
from .pairing_heap import NONE


class FlowNetwork(NamedTuple):
    """The clusters and the pool."""

    prices: Array
    surplus: Array  # size minus quota
    quotas: Array
    min_sizes: Array
    max_sizes: Array


class DijkstraWorkspace(NamedTuple):
    """Buffers of Dijkstra's algorithm. Path lengths are in units of cost + price."""

    offsets: Array  # path length minus price at settled nodes, and infinity at the others
    open_prices: Array  # infinity at settled nodes, and the price at the others
    events: Array  # the length at which a node is settled or, after that, expanded
    predecessors: Array
    rows: Array  # the representative that moves from the predecessor to each settled node


def allocate_dijkstra_workspace(n_nodes: int) -> DijkstraWorkspace:
    events, indices = np.empty(pad_to_scan_width(n_nodes)), np.empty((2, n_nodes), np.intp)
    return DijkstraWorkspace(np.empty(n_nodes), np.empty(n_nodes), events, *indices)


@inline
def _relax_edge(search: DijkstraWorkspace, a: int, b: int, weight: float) -> None:
    length = search.offsets[a] + weight + search.open_prices[b]
    if length < search.events[b]:
        search.events[b], search.predecessors[b] = length, a


@routine
def _relax_edges(search: DijkstraWorkspace, a: int, edges: EdgeCache, slot: int) -> None:
    weights, degree = edges.weights[slot], edges.degrees[slot]
    if degree <= edges.neighbors.shape[1]:
        for b in edges.neighbors[slot, :degree]:
            _relax_edge(search, a, b, weights[b])
    else:
        for b in range(len(weights)):
            _relax_edge(search, a, b, weights[b])


@inline
def _relax_pool_edges(network: FlowNetwork, search: DijkstraWorkspace, a: int) -> None:
    pool = len(network.quotas)
    if a == pool:
        for b in range(pool):
            if network.quotas[b] > network.min_sizes[b]:
                _relax_edge(search, a, b, 0.0)
    elif network.quotas[a] < network.max_sizes[a]:
        _relax_edge(search, a, pool, 0.0)


@routine
def _validate_edge(
    X: Any, graph: ClusterGraph, network: FlowNetwork, search: DijkstraWorkspace, b: int
) -> bool:
    """Return whether the last edge to `b` is current. If it is stale, recompute the path length."""
    a, pool, edges = search.predecessors[b], len(network.quotas), graph.edges
    if a in (NONE, pool) or b == pool:
        return True
    search.rows[b] = edges.rows[load_edges(X, graph, a), b]
    weight = edges.weights[a % len(edges.clusters), b]
    is_current = search.offsets[a] + weight + search.open_prices[b] <= search.events[b]
    if is_current and is_representative(graph, a, search.rows[b]):
        return True
    recompute_edge(X, graph, a, b)
    search.events[b] = np.inf
    for a in range(pool):
        if search.offsets[a] < np.inf:
            slot = a % len(edges.clusters)
            is_cached = edges.clusters[slot] == a
            weight = edges.weights[slot, b] if is_cached else recompute_edge(X, graph, a, b)
            _relax_edge(search, a, b, weight)
    if network.quotas[b] > network.min_sizes[b]:
        _relax_edge(search, pool, b, 0.0)
    return False


@routine
def _find_path(
    X: Any, graph: ClusterGraph, network: FlowNetwork, search: DijkstraWorkspace, source: int
) -> int:
    """Return the node with a deficit that is nearest to `source`."""
    prices, events, pool = network.prices, search.events, len(network.quotas)
    events[:] = np.inf
    for a in range(pool + 1):
        search.offsets[a], search.open_prices[a] = np.inf, prices[a]
    events[source], search.predecessors[source] = 0.0, NONE
    while True:
        a = find_argmin(events)
        if search.offsets[a] < np.inf:
            expand_cluster(X, graph, a)
        elif _validate_edge(X, graph, network, search, a):
            graph.operation_counts[SETTLED_NODES] += 1
            if network.surplus[a] < 0:
                return a
            search.offsets[a], search.open_prices[a] = events[a] - prices[a], np.inf
            events[a] = np.inf
            _relax_pool_edges(network, search, a)
        else:
            continue
        if a != pool:
            if graph.groups.heads[a] != NONE:
                _relax_edges(search, a, graph.edges, load_edges(X, graph, a))
            root = graph.heaps.roots[a]
            events[a] = np.inf if root == NONE else search.offsets[a] + graph.heaps.keys[root]


@inline
def _find_bottleneck(
    graph: ClusterGraph, network: FlowNetwork, search: DijkstraWorkspace, target: int
) -> int:
    """Return the number of rows that the path to `target` can carry."""
    b, pool, flow = target, len(network.quotas), -network.surplus[target]
    while search.predecessors[b] != NONE:
        a = search.predecessors[b]
        if b == pool:
            flow = min(flow, network.max_sizes[a] - network.quotas[a])
        elif a == pool:
            flow = min(flow, network.quotas[b] - network.min_sizes[b])
        else:
            flow = min(flow, graph.groups.sizes[search.rows[b]])
        b = a
    return min(flow, network.surplus[b])


@routine
def _augment_path(
    X: Any, graph: ClusterGraph, network: FlowNetwork, search: DijkstraWorkspace, target: int
) -> None:
    """Raise the prices, and apply the moves on the path to `target`."""
    b, pool, flow = target, len(network.quotas), _find_bottleneck(graph, network, search, target)
    for a in range(pool + 1):
        network.prices[a] = max(network.prices[a], search.events[target] - search.offsets[a])
    network.surplus[target] += flow
    while search.predecessors[b] != NONE:
        a = search.predecessors[b]
        if b == pool:
            network.quotas[a] += flow
        elif a == pool:
            network.quotas[b] -= flow
        else:
            move_rows(X, graph, search.rows[b], a, b, flow)
        b = a
    network.surplus[b] -= flow
    graph.operation_counts[PATHS] += 1


@inline
def _estimate_elapsed_ns(graph: ClusterGraph) -> int:
    counts, k = graph.operation_counts, len(graph.groups.heads)
    return (
        (counts[ACTIVATIONS] + counts[SETTLED_NODES] + counts[SCANS]) * (100 + k)
        + counts[SCANS] * graph.packed.size // 4
        + counts[EDGE_READS] * (20 + len(graph.row))
    )


@kernel
def move_surplus(
    X: Any, graph: ClusterGraph, network: FlowNetwork, search: DijkstraWorkspace, budget_ns: int
) -> None:
    """Augment paths until no node has a surplus, or for about `budget_ns` nanoseconds.

    Sources are chosen round-robin, so that a deficit is usually near.
    """
    n_nodes, deadline, n_idle = len(network.prices), _estimate_elapsed_ns(graph) + budget_ns, 0
    source = graph.operation_counts[PATHS] % n_nodes
    while _estimate_elapsed_ns(graph) < deadline and n_idle < n_nodes:
        source, n_idle = (source + 1) % n_nodes, n_idle + 1
        if network.surplus[source] > 0:
            _augment_path(X, graph, network, search, _find_path(X, graph, network, search, source))
            n_idle = 0
