"""Borůvka's spanning tree: in each round, every component takes its shortest edge out.

`nearest_costs` holds each point's squared distance to the nearest point of another component or, if
its neighbor is -1, a lower bound on that. Components only grow, so a bound stays valid.

Every edge of every minimum spanning tree is, in some round, a shortest edge out of a component.
With a tolerance, all of those are therefore listed as near ties.
"""

import numpy as np

from ...graph.union_find import find_root, union_roots
from ...jit import Array, inline, kernel
from ...neighbors.distance_bounds import BATCH
from .merges import record_merge
from .search import Clusters, Index, Scratch, add_tolerance, record_near_tie, search

BOUND_CACHE_SIZE = 64  # components whose shortest edge a block caches


@inline
def _search_batch(
    index: Index, points: Clusters, scratch: Scratch, count: int, cache: Array
) -> None:
    search(index, points, scratch, count)
    for point in scratch.queries[:count]:
        group = points.groups[point]
        if points.neighbors[point] >= 0:
            entry = cache[group % BOUND_CACHE_SIZE]
            entry[0], entry[1] = group, points.nearest_costs[point]


@kernel
def search_block(
    start: int,
    stop: int,
    index: Index,
    points: Clusters,
    shortest: Array,
    batch_size: int,
    scratch: Scratch,
    cache: Array,
) -> None:
    """Search from the points that could beat their component's shortest known edge."""
    cache[:], count, costs = -1, 0, points.nearest_costs
    for point in range(start, stop):
        group = points.groups[point]
        entry = cache[group % BOUND_CACHE_SIZE]
        bound = entry[1] if entry[0] == group else shortest[group]
        if points.neighbors[point] < 0 and costs[point] < add_tolerance(points, point, bound):
            costs[point], scratch.queries[count] = bound, point
            count += 1
        if count == min(batch_size, BATCH) or (count and point == stop - 1):
            _search_batch(index, points, scratch, count, cache)
            count = 0
            if scratch.n_near_ties[0] > len(scratch.near_ties):  # the caller raises an error
                return


@inline
def _find_shortest(points: Clusters, shortest: Array, sources: Array) -> None:
    for point in range(len(points.nearest_costs)):
        group = points.groups[point]
        if points.neighbors[point] >= 0 and points.nearest_costs[point] < shortest[group]:
            shortest[group], sources[group] = points.nearest_costs[point], point


@kernel
def join_components(
    n_edges: int, points: Clusters, shortest: Array, work: Array, edges: Array, scratch: Scratch
) -> int:
    """Add the shortest edges, relabel the components from 0, and return the new edge count."""
    sources, parents = work[0], work[1]  # by component; `sources` is kept between rounds
    groups, costs, n_groups = points.groups, points.nearest_costs, len(points.neighbors) - n_edges
    _find_shortest(points, shortest, sources)
    for point in range(len(points.nearest_costs) if points.rtol else 0):
        is_close = costs[point] <= add_tolerance(points, point, shortest[groups[point]])
        if is_close and points.neighbors[point] >= 0:
            record_near_tie(scratch, point, points.neighbors[point])
    parents[:n_groups] = -1
    for group in range(n_groups):
        source = sources[group]
        target = points.neighbors[source]
        a, b = find_root(parents, group), find_root(parents, groups[target])
        if a != b:  # the edges of a cycle are equally long, so any one may be dropped
            union_roots(parents, a, b)
            record_merge(edges, n_edges, source, target, np.sqrt(costs[source]))
            n_edges += 1

    labels, n_labels = sources, 0
    for group in range(n_groups):
        labels[group] = n_labels if parents[group] < 0 else labels[parents[group]]
        n_labels += parents[group] < 0
    for point in range(len(groups)):
        groups[point] = labels[groups[point]]
    for point in range(len(points.nearest_costs)):
        if points.neighbors[point] >= 0 and groups[points.neighbors[point]] == groups[point]:
            points.neighbors[point] = -1
    shortest[:n_labels] = np.inf
    _find_shortest(points, shortest, sources)
    return n_edges
