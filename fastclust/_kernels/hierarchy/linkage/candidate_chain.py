"""The nearest-neighbor chain on lists of candidates, and the scans that refill those lists."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import Array, inline, kernel, routine
from ...simd import bits, load_padded, lowest_bit
from .candidates import MergeLists, insert_candidate, merge_lists, refresh_list
from .chain import get_last_links, is_on_chain, push_link
from .cluster_costs import (
    ROUNDING_MARGIN,
    PointOwners,
    add_cached_costs,
    compute_cost,
    join_clusters,
    needs_refill,
    reduce_to_clusters,
)
from .merges import record_merge

_LANES = 16

# Why a chain stops: a list is exhausted or holds a tie; rounding caused a cycle; it has finished.
EXHAUSTED, TIED, LOOPED, DONE = -1, -2, -3, -4

_FIELDS = "merges depth start waiting choice round"
COUNTS = np.dtype([(name, np.int64) for name in _FIELDS.split()])


class CostLimits(NamedTuple):
    """The cost above which merges are not needed, and the tolerances of a near tie."""

    upper_bound: float  # no merge is needed at this cost or above
    initial_bound: float  # the lower bound of a new list: safely above `upper_bound`
    relative: float
    absolute: float
    errors: Array  # by slot: the rounding error of the means, in the square root of a cost


class ListSearch(NamedTuple):
    lists: MergeLists
    clusters: Any  # MeanCosts or MemberCosts
    limits: CostLimits


class CandidateChain(NamedTuple):
    links: Array  # see `chain.Chain`, as for the next
    depths: Array
    nearest_costs: Array  # by slot, as are the next two: a lower bound
    neighbors: Array  # the node that has that cost, or a negative number
    deferred_in: Array  # the last round in which the cluster was deferred
    waiting: Array  # the slots whose lists need a scan
    merges: Array
    counts: Array  # one COUNTS


@inline
def add_tolerance(limits: CostLimits, slot: int, cost: float) -> float:
    """Return the bound below which another cost nearly ties with `cost`."""
    if not limits.relative or cost == np.inf:
        return cost
    return cost * (1 + limits.relative) + limits.errors[slot] * np.sqrt(abs(cost)) + limits.absolute


@routine
def _search_list(search: ListSearch, slot: int) -> tuple[int, float]:
    """Return the nearest node and its cost, computing only the exact costs that could be it."""
    lists, clusters, limits = search
    forest, count, lower_bound = clusters.forest, lists.counts[slot], lists.lower_bounds[slot]
    entries, costs = lists.entries[slot], lists.costs[slot]
    while True:
        nearest, minimum, second, inexact, bound = EXHAUSTED, np.inf, np.inf, 0, np.inf
        for index in range(count):
            if entries[index] >= 0:
                if costs[index] < bound:
                    inexact, bound = index, costs[index]
            elif costs[index] < minimum:
                nearest, minimum, second = ~entries[index], costs[index], minimum
            else:
                second = min(second, costs[index])
        if not bound < add_tolerance(limits, slot, min(minimum, lower_bound)):
            break
        costs[inexact] = compute_cost(clusters, slot, forest.slots[entries[inexact]])
        entries[inexact] = ~entries[inexact]
    tie_bound = add_tolerance(limits, slot, minimum)
    if tie_bound > lower_bound:
        return EXHAUSTED, min(minimum, lower_bound)
    return TIED if second < tie_bound else nearest, minimum


@inline
def _merge(search: ListSearch, chain: CandidateChain, a: int, b: int) -> None:
    forest, sizes = search.clusters.forest, search.clusters.forest.sizes
    source, target, counts = min(a, b), max(a, b), chain.counts[0]
    fraction = 0.5 if forest.equal_weights else sizes[source] / (sizes[source] + sizes[target])
    merge_lists(search.lists, forest, source, target, fraction)
    join_clusters(search.clusters, source, target, fraction)
    union = len(sizes) + counts.merges
    for slot, part in ((source, fraction), (target, 1 - fraction)):
        forest.parents[forest.nodes[slot]], forest.fractions[forest.nodes[slot]] = union, part
        chain.neighbors[slot] = EXHAUSTED
    forest.nodes[source], forest.nodes[target], forest.slots[union] = -1, union, target
    sizes[target] += sizes[source]
    record_merge(chain.merges, counts.merges, source, target, chain.nearest_costs[a])
    chain.nearest_costs[source], chain.nearest_costs[target] = np.inf, chain.nearest_costs[a]
    counts.merges += 1


@inline
def _defer_chain(chain: CandidateChain) -> None:
    """Defer the whole chain until the next round."""
    counts = chain.counts[0]
    for slot in chain.links[: counts.depth]:
        chain.deferred_in[slot] = counts.round
    counts.depth = 0


@kernel
def run_chain(starts: Array, search: ListSearch, chain: CandidateChain, in_order: bool) -> int:
    """Run a chain from each of `starts`, until it is empty or needs a scan. Return a status.

    `TIED` asks the caller to set `counts.choice` to a node and resume. `EXHAUSTED` asks for a
    refill, and is returned only if the merges must be `in_order`.
    """
    lists, clusters, limits = search
    forest, counts = clusters.forest, chain.counts[0]
    costs, neighbors = chain.nearest_costs, chain.neighbors
    while True:
        if counts.depth == 0:
            if counts.start == len(starts):
                return DONE
            slot = starts[counts.start]
            if costs[slot] >= limits.upper_bound or chain.deferred_in[slot] == counts.round:
                counts.start += 1
                continue
            push_link(chain, slot)
        tip, previous = get_last_links(chain)
        # By reducibility, a unique nearest neighbor stays nearest until it merges.
        nearest = neighbors[tip]
        if counts.choice >= 0:
            nearest, counts.choice = counts.choice, -1
        elif needs_refill(clusters, tip):
            nearest = EXHAUSTED
        elif nearest < 0 or forest.parents[nearest] >= 0:
            refresh_list(lists, forest, tip)
            nearest, costs[tip] = _search_list(search, tip)
            neighbors[tip] = nearest

        next_slot = forest.slots[nearest] if nearest >= 0 else -1
        if costs[tip] >= limits.upper_bound:
            costs[previous] = costs[tip]  # they differ only by rounding
            _defer_chain(chain)
        elif nearest == TIED or (nearest == EXHAUSTED and in_order):
            return nearest
        elif nearest == EXHAUSTED:
            chain.waiting[counts.waiting] = tip
            counts.waiting += 1
            _defer_chain(chain)
        elif is_on_chain(chain, next_slot) or (
            counts.depth > 1 and costs[tip] >= costs[previous] and not limits.relative
        ):
            if next_slot != previous and limits.relative:
                return LOOPED
            counts.depth -= 2
            _merge(search, chain, previous, tip)
        elif chain.deferred_in[next_slot] == counts.round:
            _defer_chain(chain)
        else:
            push_link(chain, next_slot)


@routine
def _refill_list(
    search: ListSearch, slot: int, others: Array, bounds: Array, is_exact: bool
) -> bool:
    """Rebuild a list from `bounds` on the costs to `others`. Return False if too many tie."""
    lists, clusters, limits = search
    forest, tie_bound = clusters.forest, -np.inf
    for _ in range(2):
        lists.counts[slot], lists.lower_bounds[slot] = 0, limits.initial_bound
        for first in range(0, len(others), _LANES):
            lanes = bits(load_padded(bounds, first, _LANES) < lists.lower_bounds[slot])
            lanes &= (1 << min(len(others) - first, _LANES)) - 1
            while lanes:
                index, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
                other, cost = others[index], bounds[index]
                if other == slot:
                    continue
                if cost <= tie_bound and not is_exact:
                    cost = compute_cost(clusters, slot, other)
                    tie_bound = min(tie_bound, add_tolerance(limits, slot, cost))
                    insert_candidate(lists, slot, ~forest.nodes[other], cost)
                else:
                    node = forest.nodes[other]
                    insert_candidate(lists, slot, ~node if is_exact else node, cost)
        nearest, minimum = _search_list(search, slot)
        if nearest != EXHAUSTED or minimum >= limits.upper_bound:
            return True
        # More clusters may be nearest than a list holds, so compute exact costs in a second pass.
        tie_bound = np.inf
    return False


@kernel
def refill_from_means(
    start: int,
    stop: int,
    slots: Array,
    sq_bounds: Array,
    scale: float,
    others: Array,
    variances: Array,
    search: ListSearch,
    bounds: Array,
) -> bool:
    """`sq_bounds` times `scale` bounds the squared distances to the means of `others`."""
    succeeded = True
    for r in range(start, stop):
        row, variance = sq_bounds[r], search.clusters.variances[slots[r]]
        for index in range(len(others)):
            bounds[index] = row[index] * scale + (variances[index] + variance)
        succeeded &= _refill_list(search, slots[r], others, bounds, False)
    return succeeded


@kernel
def refill_from_members(
    start: int,
    stop: int,
    slots: Array,
    totals: Array,
    points: PointOwners,
    columns: PointOwners,
    others: Array,
    search: ListSearch,
    bounds: Array,
    members: Array,
) -> bool:
    """`totals` bounds the costs to `columns`, and is unused for a cluster with a cached row."""
    clusters, succeeded = search.clusters, True
    for r in range(start, stop):
        slot = slots[r]
        is_exact = clusters.cache_indices[slot] >= 0
        row = clusters.cache[clusters.cache_indices[slot]] if is_exact else totals[r]
        reduce_to_clusters(clusters.forest, row, points if is_exact else columns, bounds)
        add_cached_costs(clusters, slot, points.fractions, members, bounds)
        if not is_exact:
            for other in range(len(bounds)):
                bounds[other] *= ROUNDING_MARGIN
        succeeded &= _refill_list(search, slot, others, bounds, is_exact)
    return succeeded
