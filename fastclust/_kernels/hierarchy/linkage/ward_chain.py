"""SciPy's Ward tree, ties included, from cluster centers.

This is SciPy's nearest-neighbor chain, step for step, with an index instead of the matrix. Where a
search finds near ties, their entries in SciPy's matrix are reproduced bit for bit, by replaying the
Lance–Williams updates that led to them.

All clusters nearly tie as neighbors of a distant outlier, and the chain returns to it every few
merges. So the near ties of one link are cached in a heap, until a search could find a nearer one.
"""

from typing import NamedTuple

import numpy as np

from ...distances.pairwise import EuclideanDistance
from ...graph.heap import Heap, pop_min, push
from ...jit import Array, inline, kernel, routine
from ...neighbors.distance_bounds import BATCH
from ...simd import bits, load_padded, lowest_bit
from .centroid_heap import HAS_TIES, MERGED, SearchState, is_stale, join_clusters, search_batch
from .chain import get_last_links, is_on_chain, push_link
from .lance_williams import WARD, Rule
from .merges import record_merge
from .replay import MergeHistory, append_merge, replay_distance
from .search import Clusters, Scratch, compute_center_cost

_LANES = 32  # neighbors compared at once
_MIN_CACHED_TIES = 8

_FIELDS = "depth first target source cache_owner"
COUNTS = np.dtype([(name, np.int64) for name in _FIELDS.split()])


class WardChain(NamedTuple):
    """A cluster's slot is its highest row. Its node is as in a linkage matrix, before sorting."""

    history: MergeHistory
    links: Array  # see `chain.Chain`, as for the next
    depths: Array
    positions: Array  # by slot, as is the next: in the index, or -1
    nodes: Array
    errors: Array  # by node: a bound on the rounding error of its center
    counts: Array  # one COUNTS
    cache: Heap  # the near ties of the slot `counts.cache_owner`, by SciPy's distance
    cached_nodes: Array  # by slot: the node that it held when it was cached
    cached_costs: Array  # the minimum cost at that time, and the cost below which all were cached


@inline
def _replay_ward(chain: WardChain, a: int, b: int) -> float:
    rule = Rule(WARD, True, 0.0, 0.0, 0.0, 0.0)
    return replay_distance(chain.history, EuclideanDistance(True, 1.0), rule, a, b)


@kernel
def replay_heights(chain: WardChain, steps: Array) -> None:
    heights, children = chain.history.heights, chain.history.children
    for step in steps:
        if np.isnan(heights[step]):
            heights[step] = _replay_ward(chain, children[step, 0], children[step, 1])


@inline
def _fill_batch(state: SearchState, chain: WardChain) -> int:
    """Add to the first query the stale clusters that the chain may visit next. Return the count.

    Those are the newest union, and the nearest of the clusters that pointed to its children.
    """
    clusters, queries = state.clusters, state.scratch.queries
    costs, tip, count = clusters.nearest_costs, queries[0], 1
    target, source = chain.counts[0].target, chain.counts[0].source
    for first in range(0, len(costs), _LANES):
        targets = load_padded(clusters.neighbors, first, _LANES)
        is_affected = (targets == target) | (targets == source)
        lanes = bits(is_affected | (targets == clusters.neighbors[tip]))
        while lanes:
            other, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
            if other >= len(costs) or other == tip or state.created_at[other] == MERGED:
                continue
            if is_stale(state, other) and state.searched_at[other] != HAS_TIES:
                for position in range(1, count):
                    if costs[other] < costs[queries[position]]:
                        queries[position], other = other, queries[position]
                if count < BATCH:
                    queries[count], count = other, count + 1
    return count


@routine
def _break_tie(
    clusters: Clusters, rows: Array, chain: WardChain, scratch: Scratch, tip: int, previous: int
) -> int:
    """Return the nearest slot as SciPy does: on a tie `previous`, or else the lowest."""
    node, best, min_distance = chain.nodes[rows[tip]], -1, np.inf
    is_caching = scratch.n_near_ties[0] >= max(_MIN_CACHED_TIES, chain.cache.size[0])
    if is_caching:
        chain.counts[0].cache_owner, chain.cache.size[0] = rows[tip], 0
        chain.cached_costs[0] = compute_center_cost(clusters, tip, clusters.neighbors[tip])
        chain.cached_costs[1] = clusters.nearest_costs[tip]
    for entry in range(-1, scratch.n_near_ties[0]):
        other = clusters.neighbors[tip] if entry < 0 else scratch.near_ties[entry, 1]
        if entry >= 0 and not (
            scratch.near_ties[entry, 0] == tip
            and compute_center_cost(clusters, tip, other) < clusters.nearest_costs[tip]
        ):
            continue
        slot = rows[other]
        distance = _replay_ward(chain, node, chain.nodes[slot])
        wins_tie = best != previous and (slot == previous or slot < best)
        if best < 0 or distance < min_distance or (distance == min_distance and wins_tie):
            best, min_distance = slot, distance
        if is_caching and slot == previous:  # the heap cannot give it priority on ties
            is_caching, chain.cache.size[0] = False, 0
        if is_caching:
            push(chain.cache, distance, slot)
            chain.cached_nodes[slot] = chain.nodes[slot]
    return best


@inline
def _find_cached_nearest(chain: WardChain) -> int:
    """Return the nearest unchanged cluster in the cache, or -1 if another may be nearer."""
    heap = chain.cache
    while heap.size[0]:
        slot = heap.items[0]
        if chain.positions[slot] >= 0 and chain.nodes[slot] == chain.cached_nodes[slot]:
            if 2 * heap.keys[0] ** 2 <= chain.cached_costs[0] + chain.cached_costs[1]:
                return slot
            break
        pop_min(heap)
    heap.size[0] = 0
    return -1


@inline
def _invalidate_cache(clusters: Clusters, chain: WardChain, target: int) -> None:
    """Empty the cache if its owner has merged, or if the new union is another near tie."""
    owner, limit = chain.counts[0].cache_owner, chain.cached_costs[1]
    if chain.cache.size[0] and (
        not is_on_chain(chain, owner)
        or compute_center_cost(clusters, chain.positions[owner], target) < limit
    ):
        chain.cache.size[0] = 0


@inline
def _record_union(chain: WardChain, n_merged: int, low: int, high: int) -> None:
    i, j = chain.nodes[low], chain.nodes[high]
    node = chain.nodes[high] = append_merge(chain.history, n_merged, i, j)
    chain.errors[node] = max(chain.errors[i], chain.errors[j])
    chain.counts[0].target, chain.counts[0].source = chain.positions[high], chain.positions[low]
    chain.positions[low] = -1


@kernel
def run_chain(
    n_merged: int, stop: int, max_searches: int, state: SearchState, chain: WardChain, is_scan: bool
) -> int:
    """Resume after `n_merged` merges, up to `stop`, and return the new count.

    `chain.history.budget[0] < 0` means that the budget of distance evaluations is exhausted or the
    chain has cycled. The caller must then fall back to the matrix algorithm.
    """
    clusters, scratch = state.clusters, state.scratch
    counts, budget = chain.counts[0], chain.history.budget
    while n_merged < stop and max_searches > 0 and budget[0] >= 0:
        if counts.depth == 0:
            while chain.positions[counts.first] < 0:
                counts.first += 1
            push_link(chain, counts.first)
        slot, previous = get_last_links(chain)
        tip = chain.positions[slot]
        nearest = _find_cached_nearest(chain) if slot == counts.cache_owner else -1
        if nearest < 0:
            # By reducibility, a unique nearest neighbor stays nearest until it merges.
            if is_stale(state, tip):
                scratch.queries[0] = tip
                count = _fill_batch(state, chain) if is_scan else 1
                search_batch(state, count, n_merged)
                max_searches -= 1
                budget[0] -= scratch.n_near_ties[0]
            nearest = state.rows[clusters.neighbors[tip]]
            if state.searched_at[tip] == HAS_TIES:
                nearest = _break_tie(clusters, state.rows, chain, scratch, tip, previous)

        if nearest == previous:
            low, high = min(slot, previous), max(slot, previous)
            target, source = chain.positions[high], chain.positions[low]
            height = np.sqrt(compute_center_cost(clusters, target, source))
            record_merge(state.merges, n_merged, low, high, height)
            _record_union(chain, n_merged, low, high)
            n_merged, counts.depth = n_merged + 1, counts.depth - 2
            join_clusters(state, target, source, n_merged)
            state.searched_at[target], node = -1, chain.nodes[high]
            clusters.errors[target] = chain.errors[node] * np.sqrt(chain.history.sizes[node])
            _invalidate_cache(clusters, chain, target)
        elif is_on_chain(chain, nearest):  # rounding caused a cycle
            budget[0] = -1
        else:
            push_link(chain, nearest)
    return n_merged
