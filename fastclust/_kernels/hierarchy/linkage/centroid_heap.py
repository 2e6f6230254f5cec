"""Ward, centroid and median linkage from cluster centers, with no matrix.

A heap orders clusters by the cost to the neighbor from their last search. Of any two clusters, the
one that searched last has considered the other, so the heap's minimum is a lower bound on every
pair's cost. If the top cluster's neighbor is unchanged, those two are the closest pair. Otherwise
the top cluster searches again.
"""

from typing import NamedTuple

import numpy as np

from ...graph.heap import Heap, pop_min, sift_down
from ...jit import Array, inline, kernel
from ...neighbors.distance_bounds import BATCH
from .merges import record_merge
from .search import Clusters, Index, Scratch, compute_center_cost, search, update_index

MERGED = 2**31 - 1
HAS_TIES = -2  # in `searched_at`, for a search that found near ties


class SearchState(NamedTuple):
    structure: Index
    clusters: Clusters
    scratch: Scratch
    rows: Array  # a row of the data in each cluster
    created_at: Array  # the merge count at its creation, or MERGED
    searched_at: Array  # the merge count at its last search
    merges: Array
    equal_weights: bool  # median or weighted linkage


@inline
def is_stale(state: SearchState, cluster: int) -> bool:
    return state.created_at[state.clusters.neighbors[cluster]] > state.searched_at[cluster]


@inline
def search_batch(state: SearchState, count: int, n_merged: int) -> None:
    """Search anew from `count` of `scratch.queries`. A cluster with near ties stays stale."""
    clusters, scratch = state.clusters, state.scratch
    scratch.n_near_ties[0] = 0
    for query in scratch.queries[:count]:
        clusters.nearest_costs[query], state.searched_at[query] = np.inf, n_merged
    search(state.structure, clusters, scratch, count)
    for entry in range(min(scratch.n_near_ties[0], len(scratch.near_ties))):
        query, other = scratch.near_ties[entry]
        if compute_center_cost(clusters, query, other) < clusters.nearest_costs[query]:
            state.searched_at[query] = HAS_TIES


@kernel
def find_initial_neighbors(start: int, stop: int, state: SearchState, max_near_ties: int) -> int:
    """Search from a range of clusters and count the near ties, stopping above `max_near_ties`."""
    n_near_ties = 0
    for first in range(start, stop, BATCH):
        count = min(BATCH, stop - first)
        for slot in range(count):
            state.scratch.queries[slot] = first + slot
        search_batch(state, count, 0)
        n_near_ties += state.scratch.n_near_ties[0]
        if n_near_ties > max_near_ties:
            break
    return n_near_ties


@inline
def join_clusters(state: SearchState, target: int, source: int, step: int) -> None:
    clusters = state.clusters
    weight = clusters.weights[target] + clusters.weights[source]
    fraction = 0.5 if state.equal_weights else clusters.weights[source] / weight
    center, other = clusters.centers[target], clusters.centers[source]
    for j in range(len(center)):
        center[j] += (other[j] - center[j]) * fraction
    clusters.weights[target] = weight
    update_index(state.structure, clusters, state.scratch, target, source)
    state.created_at[target], state.created_at[source] = step, MERGED


@kernel
def merge_closest(
    n_merged: int, stop: int, max_searches: int, state: SearchState, heap: Heap, look_ahead: int
) -> int:
    """Resume after `n_merged` merges, up to `stop`, and return the new count.

    A batched index takes extra queries from the first `look_ahead` entries of the heap.
    """
    clusters, queries = state.clusters, state.scratch.queries
    while n_merged < stop and max_searches > 0:
        top = heap.items[0]
        if state.created_at[top] == MERGED:
            pop_min(heap)
            continue
        if clusters.nearest_costs[top] > heap.keys[0]:  # a batched search outdated its entry
            sift_down(heap, 0, clusters.nearest_costs[top], top)
            continue
        if not is_stale(state, top):
            source = clusters.neighbors[top]
            height = np.sqrt(clusters.nearest_costs[top])
            record_merge(state.merges, n_merged, state.rows[top], state.rows[source], height)
            n_merged += 1
            join_clusters(state, top, source, n_merged)

        queries[0], count = top, 1
        for other in heap.items[1 : min(look_ahead, heap.size[0])]:
            if state.created_at[other] != MERGED and is_stale(state, other):
                queries[count], count = other, count + 1
                if count == BATCH:
                    break
        search_batch(state, count, n_merged)
        sift_down(heap, 0, clusters.nearest_costs[top], top)
        max_searches -= 1
    return n_merged
