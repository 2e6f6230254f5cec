"""Undirected graphs, the weights from a node to its neighbors' communities, and aggregation."""

from typing import NamedTuple

import numpy as np

from ..graph.concurrent_union_find import unite_shared
from ..jit import Array, inline, kernel
from ..simd import prefetch


class Graph(NamedTuple):
    """Node i has the edges `starts[i]` to `stops[i]`. Each edge is listed at both its nodes."""

    starts: Array
    stops: Array
    targets: Array
    weights: Array  # positive
    strengths: Array  # of the nodes, including self-loops, which are not listed


class Accumulator(NamedTuple):
    """Edge weights by community.

    Each step is a loop of its own, so that no address of a store depends on a slow load.
    """

    weights: Array  # by community, and zero between uses
    edge_labels: Array  # of one node's edges
    communities: Array  # those with a nonzero weight, while a graph is aggregated


@inline
def gather_labels(graph: Graph, node: int, labels: Array, out: Array) -> int:
    """Write the label of each neighbor of `node` to `out`, and return their count."""
    targets = graph.targets[graph.starts[node] : graph.stops[node]]
    for edge, target in enumerate(targets):
        out[edge] = labels[np.uint32(target)]
    return len(targets)


@inline
def add_weights(graph: Graph, node: int, accumulator: Accumulator) -> None:
    for edge, weight in enumerate(graph.weights[graph.starts[node] : graph.stops[node]]):
        accumulator.weights[accumulator.edge_labels[edge]] += weight


@inline
def find_best_label(
    accumulator: Accumulator, count: int, totals: Array, rate: float
) -> tuple[int, float]:
    """Return the label with the highest weight less `rate` times its total, and that gain."""
    best_label, best_gain = np.uint32(0), -np.inf
    for label in accumulator.edge_labels[:count]:
        gain = accumulator.weights[label] - rate * totals[label]
        best_label, best_gain = (label if gain > best_gain else best_label), max(best_gain, gain)
    return np.int64(best_label), best_gain  # type: ignore[return-value]


@inline
def clear_weights(accumulator: Accumulator, count: int) -> None:
    for label in accumulator.edge_labels[:count]:
        accumulator.weights[label] = 0


@inline
def prefetch_edges(graph: Graph, nodes: Array, position: int) -> None:
    """Prefetch for the nodes that follow `position`, since they are in random order."""
    later, soon = nodes[min(position + 8, len(nodes) - 1)], nodes[min(position + 3, len(nodes) - 1)]
    prefetch(graph.starts, later)
    prefetch(graph.stops, later)
    for offset in (0, 8, 16):
        prefetch(graph.weights, graph.starts[soon] + offset)
    for offset in (0, 16):
        prefetch(graph.targets, graph.starts[soon] + offset)


@kernel
def aggregate_groups(
    start: int,
    stop: int,
    graph: Graph,
    groups: Array,
    members: Array,
    ends: Array,
    out: Graph,
    accumulator: Accumulator,
) -> None:
    """Fill in the edges of a range of groups, from `out.starts`. Their `members` end at `ends`."""
    for group in range(start, stop):
        count = 0
        for position in range(ends[group - 1] if group else 0, ends[group]):
            node = members[position]
            prefetch_edges(graph, members, position)
            gather_labels(graph, node, groups, accumulator.edge_labels)
            for edge, weight in enumerate(graph.weights[graph.starts[node] : graph.stops[node]]):
                label = accumulator.edge_labels[edge]
                if not accumulator.weights[label]:
                    accumulator.communities[count], count = label, count + 1
                accumulator.weights[label] += weight
        edge = out.starts[group]
        for target in accumulator.communities[:count]:
            if target != group:
                out.targets[edge], out.weights[edge] = target, accumulator.weights[target]
                edge += 1
            accumulator.weights[target] = 0
        out.stops[group] = edge


@kernel
def unite_members(start: int, stop: int, graph: Graph, labels: Array, parents: Array) -> None:
    """Unite each node with its neighbors that have the same label."""
    for node in range(start, stop):
        for target in graph.targets[graph.starts[node] : graph.stops[node]]:
            if target < node and labels[target] == labels[node]:
                unite_shared(parents, node, target)


@kernel
def fill_internal_weights(start: int, stop: int, graph: Graph, labels: Array, out: Array) -> None:
    for node in range(start, stop):
        total = 0.0
        for edge in range(graph.starts[node], graph.stops[node]):
            total += graph.weights[edge] * (labels[np.uint32(graph.targets[edge])] == labels[node])
        out[node] = total
