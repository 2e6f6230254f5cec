"""The exact cost of joining two clusters, from their means or from their members."""

from typing import Any, NamedTuple

import numpy as np

from ...distances.euclidean import compute_sq_distance
from ...distances.sparse import Csr
from ...distances.sparse_pairwise import compute_sparse_sq_distance
from ...jit import Array, dispatch_by_type, inline, kernel, routine
from .candidates import MergeForest, accumulate_cost, find_weighted_root

_MAX_PENDING = 24  # members that are added to a cached row at once
PENDING, INCLUDED = range(2)
ROUNDING_MARGIN = 1 - 2.0**-32  # a cost times this is below the same cost summed in any order


class PointOwners(NamedTuple):
    """The cluster of each of some points, and the point's fraction of that cluster's weight."""

    slots: Array
    fractions: Array


class MeanCosts(NamedTuple):
    """The mean squared distance of two clusters is that of their means, plus both variances."""

    forest: MergeForest
    means: Array  # by slot, as is the next
    variances: Array  # the members' mean squared distance to their mean


class MemberCosts(NamedTuple):
    """Each cluster has a linked list of pending members, and one of included members.

    A cluster with at least `min_cached_size` members caches a row of aggregated costs to every
    point. Including a member accumulates its costs to the pending points into that row. So each
    pair is counted in the row of the point included first, and only pending pairs are left to
    compute.
    """

    forest: MergeForest
    points: Any
    takes_root: bool  # whether a pair's cost is its distance, and not the square
    next_points: Array  # by point: -1 at the end of a list
    heads: Array  # (2, slots), as is the next
    tails: Array
    n_pending: Array  # by slot, as is the next
    cache_indices: Array  # its row in `cache`, or -1
    cache: Array
    is_used: Array  # by row of `cache`
    min_cached_size: int


@inline
def _compute_mean_cost(clusters: MeanCosts, a: int, b: int) -> float:
    variances = clusters.variances[a] + clusters.variances[b]
    return compute_sq_distance(clusters.means[a], clusters.means[b]) + variances


@inline
def _join_means(clusters: MeanCosts, source: int, target: int, fraction: float) -> None:
    mean, other, variances = clusters.means[target], clusters.means[source], clusters.variances
    cross_term = fraction * (1 - fraction) * compute_sq_distance(mean, other)
    variances[target] = fraction * variances[source] + (1 - fraction) * variances[target]
    variances[target] += cross_term
    variances[source] = np.inf
    for j in range(len(mean)):
        mean[j] += fraction * (other[j] - mean[j])


get_sq_distance = dispatch_by_type(
    {
        np.ndarray: inline(lambda X, a, b: compute_sq_distance(X[a], X[b])),
        Csr: compute_sparse_sq_distance,
    }
)


@inline
def _add_member_cost(forest: MergeForest, total: float, point: int, cost: float) -> float:
    return accumulate_cost(forest, total, find_weighted_root(forest, point)[1], cost)


@routine
def _compute_member_cost(clusters: MemberCosts, a: int, b: int) -> float:
    forest, next_points, total = clusters.forest, clusters.next_points, 0.0
    for owner, other in ((a, b), (b, a)):
        if clusters.cache_indices[owner] >= 0:
            row = clusters.cache[clusters.cache_indices[owner]]
            for point in clusters.heads[:, other]:
                while point >= 0:
                    total = _add_member_cost(forest, total, point, row[point])
                    point = next_points[point]
    point = clusters.heads[PENDING, a]
    while point >= 0:
        other, part = clusters.heads[PENDING, b], 0.0
        while other >= 0:
            cost = get_sq_distance(clusters.points, point, other)
            cost = np.sqrt(cost) if clusters.takes_root else cost
            part, other = _add_member_cost(forest, part, other, cost), next_points[other]
        total, point = _add_member_cost(forest, total, point, part), next_points[point]
    return total


@inline
def _move_list(clusters: MemberCosts, kind: int, slot: int, new_kind: int, new_slot: int) -> None:
    heads, tails = clusters.heads, clusters.tails
    if heads[kind, slot] >= 0:
        clusters.next_points[tails[kind, slot]] = heads[new_kind, new_slot]
        if heads[new_kind, new_slot] < 0:
            tails[new_kind, new_slot] = tails[kind, slot]
        heads[new_kind, new_slot], heads[kind, slot] = heads[kind, slot], -1


@routine
def _join_members(clusters: MemberCosts, source: int, target: int, fraction: float) -> None:
    for kind in (PENDING, INCLUDED):
        _move_list(clusters, kind, source, kind, target)
    clusters.n_pending[target] += clusters.n_pending[source]
    forest = clusters.forest
    cached, other_cached = clusters.cache_indices[source], clusters.cache_indices[target]
    if cached < 0:
        cached, other_cached, fraction = other_cached, cached, 1 - fraction
    clusters.cache_indices[source], clusters.cache_indices[target] = -1, cached
    if other_cached >= 0:
        row, other = clusters.cache[cached], clusters.cache[other_cached]
        clusters.is_used[other_cached] = False
        for p in range(len(row)):
            scaled = accumulate_cost(forest, 0.0, fraction, row[p])
            row[p] = accumulate_cost(forest, scaled, 1 - fraction, other[p])
    elif cached >= 0 and not forest.is_complete:
        row = clusters.cache[cached]
        for p in range(len(row)):
            row[p] *= fraction


@inline
def _has_too_many_pending(clusters: MemberCosts, slot: int) -> bool:
    limit = _MAX_PENDING if clusters.cache_indices[slot] >= 0 else clusters.min_cached_size
    return clusters.n_pending[slot] >= limit


compute_cost = dispatch_by_type({MeanCosts: _compute_mean_cost, MemberCosts: _compute_member_cost})
join_clusters = dispatch_by_type({MeanCosts: _join_means, MemberCosts: _join_members})
needs_refill = dispatch_by_type(
    {MeanCosts: inline(lambda _, slot: False), MemberCosts: _has_too_many_pending}
)


@kernel
def list_pending(clusters: MemberCosts, slots: Array, points: Array) -> None:
    """Fill `points` with the pending members of each of `slots` in turn."""
    index = 0
    for slot in slots:
        point = clusters.heads[PENDING, slot]
        while point >= 0:
            points[index], point, index = point, clusters.next_points[point], index + 1


@kernel
def include_pending(
    clusters: MemberCosts, slots: Array, points: Array, costs: Array, is_pending: Array
) -> None:
    """Include each cluster's pending members, given their `costs` to these `points`."""
    for r, slot in enumerate(slots):
        row, member = clusters.cache[clusters.cache_indices[slot]], clusters.heads[PENDING, slot]
        while member >= 0:
            is_pending[member], member = False, clusters.next_points[member]
        for index in range(len(points)):
            point = np.uintp(points[index])
            cost = costs[r, index] * is_pending[point]
            row[point] = accumulate_cost(clusters.forest, row[point], 1.0, cost)
        _move_list(clusters, PENDING, slot, INCLUDED, slot)
        clusters.n_pending[slot] = 0


@kernel
def reduce_member_rows(
    start: int,
    stop: int,
    sq_distances: Array,
    scale: float,
    owners: Array,
    fractions: Array,
    clusters: MemberCosts,
    totals: Array,
) -> None:
    """Accumulate a range of columns of members' `sq_distances` into their `owners`' `totals`."""
    for r, owner in enumerate(owners):
        row, total, fraction = sq_distances[r, start:stop], totals[owner, start:stop], fractions[r]
        if clusters.forest.is_complete:
            for p in range(len(row)):
                total[p] = max(total[p], row[p] * scale)
        elif clusters.takes_root:
            for p in range(len(row)):
                total[p] += fraction * np.sqrt(max(row[p] * scale, 0.0))
        else:
            for p in range(len(row)):
                total[p] += fraction * (row[p] * scale)


@inline
def reduce_to_clusters(forest: MergeForest, row: Array, owners: PointOwners, costs: Array) -> None:
    """Reduce a `row` of costs to the points of `owners` to cluster `costs`."""
    for slot in range(len(costs)):
        costs[slot] = 0.0 if forest.nodes[slot] >= 0 else np.inf
    for p in range(len(row)):
        owner = np.uintp(owners.slots[p])
        costs[owner] = accumulate_cost(forest, costs[owner], owners.fractions[p], row[p])


@inline
def add_cached_costs(
    clusters: MemberCosts, slot: int, fractions: Array, members: Array, costs: Array
) -> None:
    """Add to `costs` the pairs in other clusters' cached rows. `members` is a workspace."""
    count = 0
    for point in clusters.heads[:, slot]:
        while point >= 0:
            members[count], point, count = point, clusters.next_points[point], count + 1
    for other, cached in enumerate(clusters.cache_indices):
        if cached >= 0 and other != slot:
            row, total = clusters.cache[cached], costs[other]
            for member in members[:count]:
                p = np.uintp(member)
                total = accumulate_cost(clusters.forest, total, fractions[p], row[p])
            costs[other] = total
