"""From a spanning tree to the condensed tree of HDBSCAN. Merges at one height happen at once.

A height is a mutual reachability distance, and a density (λ) is its reciprocal.
"""

from typing import NamedTuple

import numpy as np

from ..graph.union_find import find_root, union_roots
from ..jit import Array, inline, kernel
from ..simd import prefetch


class Dendrogram(NamedTuple):
    """The pointer representation of Sibson (1973), which is the same for every spanning tree.

    At `heights[i]`, point i stops being the lowest index in its component, and `parents[i]` is.
    """

    parents: Array
    heights: Array  # infinite for point 0
    cores: Array
    weights: Array


CLUSTER_DTYPE = np.dtype(
    [
        ("parent", np.int32),
        ("point", np.int32),  # its lowest index at `split_height`
        ("birth_height", float),  # at which it splits from its parent
        ("split_height", float),  # at which it splits into clusters, or ends
        ("weight", float),  # just below `birth_height`
        ("stability", float),
    ]
)


class Condensation(NamedTuple):
    """The state of a bottom-up pass. The arrays describe each component at its root point."""

    clusters: Array  # of `CLUSTER_DTYPE`. `birth_height` is that of the latest merge so far
    n_clusters: Array  # one element
    exit_clusters: Array  # the lowest cluster that contains the point, or -1 if not yet known
    exit_heights: Array  # below which the point is in no cluster
    cluster_indices: Array  # -1 while the component is too small
    weights: Array
    added_weights: Array  # in the merge at the current height
    large_children: Array  # in that merge: the only child cluster, or one of the constants below


NO_MERGE, _NO_CLUSTER, _SEVERAL_CLUSTERS = -3, -1, -2


@inline
def _find_run_end(heights: Array, order: Array, first: int) -> int:
    last = first + 1
    while last < len(order) and heights[order[last]] == heights[order[first]]:
        last += 1
    return last


@inline
def _look_ahead(order: Array, position: int) -> tuple[int, int]:
    """Return an item to prefetch, and a nearer one whose own data has been prefetched."""
    return order[min(position + 16, len(order) - 1)], order[min(position + 8, len(order) - 1)]


@kernel
def link_edges(
    start: int,
    stop: int,
    order: Array,
    edges: Array,
    lengths: Array,
    forest: Array,
    out: Dendrogram,
) -> int:
    """Merge the edges `order[start:stop]` and any that tie with them. Return the next position."""
    while start < stop:
        run = order[start : _find_run_end(lengths, order, start)]
        for position, edge in enumerate(run):
            later, soon = _look_ahead(order, start + position)
            prefetch(edges, (later, 0))
            prefetch(lengths, later)
            prefetch(forest, edges[soon, 0])
            prefetch(forest, edges[soon, 1])
            a, b = find_root(forest, edges[edge, 0]), find_root(forest, edges[edge, 1])
            union_roots(forest, a, b)
            edges[edge, 0] = max(a, b)
        for edge in run:
            point = edges[edge, 0]
            out.parents[point], out.heights[point] = find_root(forest, point), lengths[edge]
        start += len(run)
    return start


@inline
def _create_cluster(state: Condensation, point: int, height: float, weight: float) -> int:
    index = state.n_clusters[0]
    state.n_clusters[0] += 1
    cluster = state.clusters[index]
    cluster.parent, cluster.point, cluster.weight, cluster.stability = -1, point, weight, 0.0
    cluster.birth_height = cluster.split_height = height
    return index


@inline
def _extend_cluster(state: Condensation, index: int, height: float) -> None:
    """Add the excess of mass between the cluster's latest merge and `height`."""
    cluster = state.clusters[index]
    cluster.stability += cluster.weight * (1 / cluster.birth_height - 1 / height)
    cluster.birth_height = height


@inline
def _count_child(
    tree: Dendrogram, state: Condensation, child: int, root: int, height: float, min_weight: float
) -> None:
    # A heavy point is like many equal rows, which are a cluster from their core distance up.
    is_heavy = state.cluster_indices[child] < 0 and state.weights[child] >= min_weight
    if is_heavy and tree.cores[child] < height:
        index = _create_cluster(state, child, tree.cores[child], state.weights[child])
        state.cluster_indices[child] = state.exit_clusters[child] = index
        state.exit_heights[child] = tree.cores[child]
    if state.cluster_indices[child] >= 0:
        is_first = state.large_children[root] == _NO_CLUSTER
        state.large_children[root] = state.cluster_indices[child] if is_first else _SEVERAL_CLUSTERS
    state.added_weights[root] += state.weights[child]


@inline
def _attach_child(state: Condensation, child: int, index: int, height: float) -> None:
    own = state.cluster_indices[child]
    if own < 0:
        state.exit_clusters[child], state.exit_heights[child] = index, height
    elif own != index:
        _extend_cluster(state, own, height)
        state.clusters[own].parent = index


@inline
def _merge_root(state: Condensation, root: int, height: float, min_weight: float) -> None:
    index, weight = state.large_children[root], state.added_weights[root]
    if index >= 0:
        _extend_cluster(state, index, height)
        state.clusters[index].weight = weight
    elif weight >= min_weight:
        index = _create_cluster(state, root, height, weight)
    _attach_child(state, root, index, height)
    state.cluster_indices[root], state.weights[root] = index, weight
    state.large_children[root] = NO_MERGE


@kernel
def condense_merges(
    start: int, stop: int, order: Array, tree: Dendrogram, min_weight: float, state: Condensation
) -> int:
    """Merge the points `order[start:stop]` and any that tie with them. Return the next position."""
    while start < stop:
        run = order[start : _find_run_end(tree.heights, order, start)]
        height = tree.heights[run[0]]
        for position, child in enumerate(run):
            later, soon = _look_ahead(order, start + position)
            prefetch(tree.parents, later)
            prefetch(tree.heights, later)
            for point in (np.intp(soon), np.intp(tree.parents[soon])):
                prefetch(state.weights, point)
                prefetch(state.cluster_indices, point)
            prefetch(state.large_children, tree.parents[soon])
            prefetch(state.added_weights, tree.parents[soon])
            root = tree.parents[child]
            if state.large_children[root] == NO_MERGE:
                state.large_children[root], state.added_weights[root] = _NO_CLUSTER, 0.0
                _count_child(tree, state, root, root, height, min_weight)
            _count_child(tree, state, child, root, height, min_weight)
        for child in run:
            root = tree.parents[child]
            if state.large_children[root] != NO_MERGE:
                _merge_root(state, root, height, min_weight)
            _attach_child(state, child, state.cluster_indices[root], height)
        start += len(run)
    return start


@kernel
def finish_condensation(tree: Dendrogram, top_height: float, state: Condensation) -> None:
    """Complete the root cluster, and pass the exits of small components to their other points."""
    if state.cluster_indices[0] < 0:  # all the points together are too light, or there is only one
        index = _create_cluster(state, 0, top_height, state.weights[0])
        _attach_child(state, 0, index, top_height)
    _extend_cluster(state, state.n_clusters[0] - 1, np.inf)
    for point in range(1, len(tree.parents)):
        if state.exit_clusters[point] < 0:
            state.exit_clusters[point] = state.exit_clusters[tree.parents[point]]
            state.exit_heights[point] = state.exit_heights[tree.parents[point]]
