"""Leiden's refinement, which splits each community into connected groups."""

import numpy as np

from ..jit import Array, kernel
from .graph import (
    Accumulator,
    Graph,
    add_weights,
    clear_weights,
    find_best_label,
    gather_labels,
    prefetch_edges,
)

_MIN_RATE = 1e-300  # since 0 times infinity is NaN


@kernel
def refine_communities(
    graph: Graph,
    labels: Array,
    nodes: Array,
    penalty: float,
    groups: Array,
    totals: Array,
    is_single: Array,
    accumulator: Accumulator,
) -> None:
    """Merge each of `nodes` that is still alone into the best adjacent group in its community.

    `groups` starts as the node indices, and `totals` as the strengths and then infinity. Only the
    communities of `nodes` have any effect, so threads can refine different ones.
    """
    edge_labels = accumulator.edge_labels
    for position, node in enumerate(nodes):
        prefetch_edges(graph, nodes, position)
        if not is_single[node]:
            continue
        # The neighbors in other communities count as a spare group, whose total is infinite.
        count = gather_labels(graph, node, labels, edge_labels)
        for edge, target in enumerate(graph.targets[graph.starts[node] : graph.stops[node]]):
            group = groups[np.uint32(target)]
            edge_labels[edge] = group if edge_labels[edge] == labels[node] else len(groups)
        add_weights(graph, node, accumulator)
        rate = max(penalty * graph.strengths[node], _MIN_RATE)
        group, gain = find_best_label(accumulator, count, totals, rate)
        clear_weights(accumulator, count)
        if gain > 0:
            groups[node], is_single[group] = group, False
            totals[group] += graph.strengths[node]
