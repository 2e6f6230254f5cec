"""Complete and average linkage on a graph's edge lengths alone, in scikit-learn's order."""

from ...graph import edge_heap
from ...graph.heap import pop_min, push
from ...jit import kernel
from .connectivity import MERGED, EdgeLengths, GraphState, merge_nodes
from .merges import record_merge

_STEPS_PER_CALL = 2**17  # Ctrl-C waits for one call


@kernel
def initialize_edges(edges: EdgeLengths, state: GraphState, queue: edge_heap.EdgeHeap) -> None:
    """Initialize. `queue` must list the edges by their higher and then their lower row."""
    for edge, length in enumerate(edges.lengths):
        state.totals[edge] = length
    edge_heap.heapify(queue)


@kernel
def merge_on_edges(
    n_merged: int, edges: EdgeLengths, state: GraphState, queue: edge_heap.EdgeHeap
) -> int:
    """Resume after `n_merged` merges, and return the new count. Pause if `queue` may overflow.

    The queue receives scikit-learn's sequence of pushes and pops, which decides ties.
    """
    graph, by_node, n = state.graph, state.heap, (len(state.sizes) + 1) // 2
    steps, max_size = 0, len(queue.keys) - n
    while n_merged < len(state.Z) and queue.size[0] <= max_size and steps < _STEPS_PER_CALL:
        cost, newer, older = edge_heap.pop(queue)
        steps += 1
        if graph.heads[newer] == MERGED or graph.heads[older] == MERGED:
            continue
        union = n + n_merged
        merge_nodes(edges, state, newer, older, union)
        record_merge(state.Z, n_merged, older, newer, cost)
        state.Z[n_merged, 3] = state.sizes[union]
        n_merged, half = n_merged + 1, graph.heads[union]
        while half >= 0:
            push(by_node, float(graph.targets[half]), half >> 1)
            half, steps = graph.next_halves[half], steps + 1
        while by_node.size[0]:
            edge_heap.push(queue, state.costs[by_node.items[0]], union, int(by_node.keys[0]))
            pop_min(by_node)
    return n_merged
