"""Nearest-neighbor search among cluster centers that move and are removed.

Two indexes have the same interface: a kd-tree for few features, and for many a scan of quantized
tiles, in which only the candidates for the nearest get exact distances.

With a tolerance, `nearest_costs` includes it, and a search also lists the near ties: all other
clusters that rounding might have made the nearest.
"""

from typing import NamedTuple

import numpy as np

from ...distances.euclidean import compute_sq_distance
from ...jit import Array, dispatch_by_type, inline, routine
from ...neighbors.distance_bounds import (
    BATCH,
    TILE,
    EncodedRows,
    TileQuantizer,
    Tiles,
    compute_error_bound,
    encode_row,
    estimate_sq_distances,
    fill_tile,
)
from ...neighbors.kd_tree import (
    LEAF_SIZE,
    KdTree,
    compute_box_sq_distance,
    compute_leaf_sq_distances,
    move_point,
)
from ...simd import bits, lane_min, load, lowest_bit, muladd, where
from .matrix import compute_ward_factor
from .member_bounds import MemberLists, compute_sq_linkage, join_members


class Clusters(NamedTuple):
    """One entry per cluster. `weights` and `groups` are padded for vector loads."""

    centers: Array
    weights: Array
    groups: Array  # int32: a search skips the query's own group
    nearest_costs: Array  # a squared distance, times Ward's factor if `ward`
    neighbors: Array  # int32
    errors: Array  # the rounding error of the centers, in the square root of a cost
    ward: bool
    rtol: float
    atol: float


class TreeIndex(NamedTuple):
    tree: KdTree
    min_weights: Array  # under each node
    groups: Array  # the group common to all clusters under each node, or -1


class MemberIndex(NamedTuple):
    """A `TreeIndex` in which the distance between centers is only a bound on the cost."""

    tree: KdTree
    min_weights: Array
    groups: Array
    heads: Array  # each cluster's first member
    members: MemberLists


class ScanIndex(NamedTuple):
    tiles: Tiles
    members: Array  # (tiles, TILE)
    quantizer: TileQuantizer
    inverse_weights: Array  # float32, padded; NaN where there is no cluster


class Scratch(NamedTuple):
    queries: Array  # (BATCH,)
    slots: Array  # 0 .. BATCH - 1
    encoded: EncodedRows  # TILE rows
    nodes: Array  # a stack, as is the next
    bounds: Array
    limits: Array  # float32 (BATCH, 2)
    near_ties: Array  # (query, cluster) pairs, which may include false positives
    n_near_ties: Array  # shape (1,): keeps counting when the list is full
    min_tie_cost: Array  # shape (1,): the lowest cost at which a `MemberIndex` search met a tie


Index = TreeIndex | MemberIndex | ScanIndex


@inline
def add_tolerance(clusters: Clusters, query: int, cost: float) -> float:
    if clusters.rtol and clusters.errors[query]:
        cost = (np.sqrt(cost) + clusters.errors[query]) ** 2
    return cost * (1 + clusters.rtol) + clusters.atol


@inline
def compute_center_cost(clusters: Clusters, a: int, b: int) -> float:
    cost = compute_sq_distance(clusters.centers[a], clusters.centers[b])
    weight_a, weight_b = clusters.weights[a], clusters.weights[b]
    return cost * compute_ward_factor(weight_a, weight_b) if clusters.ward else cost


@inline
def record_near_tie(scratch: Scratch, query: int, other: int) -> None:
    entry = scratch.n_near_ties[0]
    if entry < len(scratch.near_ties):
        scratch.near_ties[entry, 0], scratch.near_ties[entry, 1] = query, other
    scratch.n_near_ties[0] += 1


@inline
def _update_nearest(
    clusters: Clusters, scratch: Scratch, query: int, other: int, cost: float
) -> None:
    """Record a `cost` that is below `nearest_costs[query]`."""
    key, nearest_cost = add_tolerance(clusters, query, cost), clusters.nearest_costs[query]
    if key >= nearest_cost:
        record_near_tie(scratch, query, other)
        return
    if add_tolerance(clusters, query, key) >= nearest_cost and clusters.neighbors[query] >= 0:
        record_near_tie(scratch, query, clusters.neighbors[query])
    clusters.nearest_costs[query], clusters.neighbors[query] = key, other


@inline
def _search_centers(
    index: TreeIndex, clusters: Clusters, scratch: Scratch, query: int, leaf: int
) -> None:
    costs = compute_leaf_sq_distances(index.tree, leaf, clusters.centers[query])
    if clusters.ward:
        weight, weights = (
            clusters.weights[query],
            load(clusters.weights, leaf * LEAF_SIZE, LEAF_SIZE),
        )
        costs *= 2 * (weight * weights) / (weight + weights)
    costs = where(
        load(clusters.groups, leaf * LEAF_SIZE, LEAF_SIZE) == clusters.groups[query], np.inf, costs
    )
    if bits(costs < clusters.nearest_costs[query]):
        minimum = lane_min(costs)
        position = lowest_bit(bits(costs == minimum))
        _update_nearest(clusters, scratch, query, leaf * LEAF_SIZE + position, minimum)
        others = bits(costs < clusters.nearest_costs[query]) & ~(1 << position)
        while others:
            record_near_tie(scratch, query, leaf * LEAF_SIZE + lowest_bit(others))
            others &= others - 1


@inline
def _search_members(
    index: MemberIndex, clusters: Clusters, scratch: Scratch, query: int, leaf: int
) -> None:
    bounds = compute_leaf_sq_distances(index.tree, leaf, clusters.centers[query])
    groups = load(clusters.groups, leaf * LEAF_SIZE, LEAF_SIZE)
    bounds = where(groups == query, np.inf, bounds)
    while bits(bounds < clusters.nearest_costs[query]):
        other = leaf * LEAF_SIZE + lowest_bit(bits(bounds == lane_min(bounds)))
        bounds = where(groups == other, np.inf, bounds)
        limit = clusters.nearest_costs[query]
        cost = compute_sq_linkage(index.members, index.heads[query], index.heads[other], limit)
        if cost < clusters.nearest_costs[query]:
            key = add_tolerance(clusters, query, cost)
            if add_tolerance(clusters, query, key) >= clusters.nearest_costs[query]:
                scratch.min_tie_cost[0] = min(scratch.min_tie_cost[0], cost)
            if key < clusters.nearest_costs[query]:
                clusters.nearest_costs[query], clusters.neighbors[query] = key, other


_search_leaf = dispatch_by_type({TreeIndex: _search_centers, MemberIndex: _search_members})


@inline
def _compute_node_bound(index: TreeIndex, clusters: Clusters, query: int, node: int) -> float:
    if index.groups[node] == clusters.groups[query]:
        return np.inf
    bound = compute_box_sq_distance(index.tree, node, clusters.centers[query])
    if clusters.ward:
        return bound * compute_ward_factor(clusters.weights[query], index.min_weights[node])
    return bound


@routine
def _search_tree(index: TreeIndex, clusters: Clusters, scratch: Scratch, count: int) -> None:
    first_leaf, nodes, bounds = len(index.groups) >> 1, scratch.nodes, scratch.bounds
    for query in scratch.queries[:count]:
        # Climb from the query's own leaf, descending into each sibling that could hold better.
        branch = first_leaf + query // LEAF_SIZE
        _search_leaf(index, clusters, scratch, query, query // LEAF_SIZE)
        while branch > 1:
            node, depth = branch ^ 1, 0
            bound = _compute_node_bound(index, clusters, query, node)
            while True:
                if bound < clusters.nearest_costs[query]:
                    if node < first_leaf:
                        left = _compute_node_bound(index, clusters, query, 2 * node)
                        right = _compute_node_bound(index, clusters, query, 2 * node + 1)
                        node, bound = 2 * node + (right < left), min(left, right)
                        nodes[depth], bounds[depth] = node ^ 1, max(left, right)
                        depth += bounds[depth] < clusters.nearest_costs[query]
                        continue
                    _search_leaf(index, clusters, scratch, query, node - first_leaf)
                if depth == 0:
                    break
                depth -= 1
                node, bound = nodes[depth], bounds[depth]
            branch >>= 1


# (D + error)² <= D²·(1 + ε) + error²·(1 + 1/ε) avoids a square root in the scan's inner loop.
_YOUNG_EPSILON = 2.0**-8


@inline
def _set_limit(index: ScanIndex, clusters: Clusters, scratch: Scratch, slot: int) -> None:
    """Bound a nearer cluster's estimate by limits[0] + limits[1] / its weight + an error term."""
    query, quantizer = scratch.queries[slot], index.quantizer
    bound = clusters.nearest_costs[query] * quantizer.scale**2
    bound = bound * (1 + 2 * _YOUNG_EPSILON) / (1 - quantizer.relative) ** 2
    scratch.limits[slot, 0] = bound / 2 / clusters.weights[query] if clusters.ward else bound
    scratch.limits[slot, 1] = bound / 2 if clusters.ward else 0


@routine
def _check_candidates(
    index: ScanIndex, clusters: Clusters, scratch: Scratch, slot: int, t: int, lanes: int
) -> None:
    query = scratch.queries[slot]
    while lanes:
        other = t * TILE + lowest_bit(lanes)
        lanes &= lanes - 1
        cost = compute_center_cost(clusters, query, other)
        if cost < clusters.nearest_costs[query]:
            _update_nearest(clusters, scratch, query, other, cost)
    _set_limit(index, clusters, scratch, slot)


@routine
def _scan(index: ScanIndex, clusters: Clusters, scratch: Scratch, count: int) -> None:
    quantizer, limits, queries = index.quantizer, scratch.limits, scratch.queries
    for slot in range(BATCH):
        queries[slot] = queries[min(slot, count - 1)]
        encode_row(scratch.encoded, slot, clusters.centers[queries[slot]], quantizer)
        _set_limit(index, clusters, scratch, slot)
    limits[count:] = np.nan
    absolute_factor = (2 + 1 / _YOUNG_EPSILON) / (1 - quantizer.relative) ** 2
    for t in range(len(index.members)):
        estimates = estimate_sq_distances(
            index.tiles, t, scratch.encoded, scratch.slots, len(quantizer.origin)
        )
        error = compute_error_bound(index.tiles, t, quantizer)
        inverses = load(index.inverse_weights, t * TILE, TILE)
        error_term = muladd(error.absolute * error.absolute, absolute_factor, error.cancellation)
        near = (
            estimates[0] <= muladd(inverses, limits[0, 1], error_term + limits[0, 0]),
            estimates[1] <= muladd(inverses, limits[1, 1], error_term + limits[1, 0]),
            estimates[2] <= muladd(inverses, limits[2, 1], error_term + limits[2, 0]),
            estimates[3] <= muladd(inverses, limits[3, 1], error_term + limits[3, 0]),
        )
        if bits(near[0] | near[1] | near[2] | near[3]):
            groups = load(clusters.groups, t * TILE, TILE)
            masks = bits(near[0]), bits(near[1]), bits(near[2]), bits(near[3])
            for slot, lanes in enumerate(masks):
                candidates = lanes & bits(groups != clusters.groups[queries[slot]])
                if candidates:
                    _check_candidates(index, clusters, scratch, slot, t, candidates)


# Update `nearest_costs` and `neighbors` for the first `count` of `scratch.queries`.
search = dispatch_by_type({TreeIndex: _search_tree, MemberIndex: _search_tree, ScanIndex: _scan})


@inline
def _merge_in_tree(
    index: TreeIndex | MemberIndex, clusters: Clusters, scratch: Scratch, target: int, source: int
) -> None:
    index.tree.leaves[source // LEAF_SIZE, 0, source % LEAF_SIZE] = np.inf
    move_point(index.tree, target, clusters.centers[target])


@inline
def _merge_members(
    index: MemberIndex, clusters: Clusters, scratch: Scratch, target: int, source: int
) -> None:
    _merge_in_tree(index, clusters, scratch, target, source)
    fraction = clusters.weights[source] / clusters.weights[target]
    join_members(index.members, index.heads[target], index.heads[source], fraction)


@inline
def _merge_in_scan(
    index: ScanIndex, clusters: Clusters, scratch: Scratch, target: int, source: int
) -> None:
    index.inverse_weights[target] = 1 / clusters.weights[target]
    index.inverse_weights[source] = np.nan
    t = target // TILE
    fill_tile(index.tiles, t, clusters.centers, index.members[t], index.quantizer, scratch.encoded)


update_index = dispatch_by_type(
    {TreeIndex: _merge_in_tree, MemberIndex: _merge_members, ScanIndex: _merge_in_scan}
)
