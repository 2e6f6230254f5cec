"""DIANA, in steps that each read at most one row of distances, so that it can pause anywhere.

Splits often remove a few points from a large cluster. Recomputing the rest each time would be
cubic, so each point keeps its total distance and a bound on its maximum distance across splits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...jit import Array, inline, kernel
from ..tree.distances import choose_safe_scale

_FINDING_DIAMETER, _SUMMING, _SPLINTERING = range(3)
_MAX_SHRINKAGE = 64.0  # totals kept by subtraction lose accuracy as the diameter falls
_GAIN_RTOL = 2.0**-40  # a gain below this fraction of the diameter counts as zero

type ClusterRecord = Any  # a record of this type:
_CLUSTER = np.dtype(
    [
        ("start", np.intp),  # its slice of `members`
        ("stop", np.intp),
        ("diameter", np.float64),
        ("summed_size", np.intp),  # of the cluster in which its totals were last recomputed
        ("summed_diameter", np.float64),
        ("phase", np.intp),
        ("n_processed", np.intp),  # members summed, or moved to the splinter group
    ]
)


class DianaState(NamedTuple):
    distances: Array  # square
    row_sums: Array  # each point's total distance to all the others
    members: Array  # the points, in ascending order within each cluster
    max_distances: Array  # upper bounds, over the cluster's points with no larger row sum
    totals: Array  # the scaled total distance to its cluster
    to_splinter: Array  # and to the splinter group
    in_splinter: Array
    buffer: Array
    clusters: Array  # those of two points or more, parents first
    children: Array  # of each cluster: a point, or n plus a cluster
    n_clusters: Array  # shape (1,): the clusters created so far


@inline
def _find_argmax(values: Array, group: Array) -> int:
    best, largest = group[0], values[group[0]]
    for point in group:
        if values[point] > largest:
            best, largest = point, values[point]
    return best


@inline
def _tighten_diameter(state: DianaState, cluster: ClusterRecord, group: Array) -> None:
    """Tighten the largest of `max_distances`. If it was already tight, it is the diameter."""
    point = _find_argmax(state.max_distances, group)
    row, row_sum, bound = state.distances[point], state.row_sums[point], 0.0
    for other in group:
        # A pair counts for the larger row sum, so removing an outlier loosens few bounds.
        bound = max(bound, row[other] if state.row_sums[other] <= row_sum else 0.0)
    if bound < state.max_distances[point]:
        state.max_distances[point] = bound
        return
    cluster["diameter"], cluster["phase"] = bound, _SPLINTERING
    shrunk = bound < cluster["summed_diameter"] / _MAX_SHRINKAGE
    if shrunk or 2 * len(group) <= cluster["summed_size"]:
        cluster["summed_size"], cluster["summed_diameter"] = len(group), bound
        cluster["phase"] = _SUMMING


@inline
def _sum_next(state: DianaState, cluster: ClusterRecord, group: Array) -> None:
    point, scale = group[cluster["n_processed"]], choose_safe_scale(cluster["summed_diameter"])
    row, total = state.distances[point], 0.0
    for other in group:
        total += row[other] * scale
    state.totals[point] = total
    cluster["n_processed"] += 1
    if cluster["n_processed"] == len(group):
        cluster["phase"], cluster["n_processed"] = _SPLINTERING, 0


@inline
def _select_next_point(state: DianaState, group: Array, n_moved: int, min_gain: float) -> int:
    """Return the point whose mean distance most favors the splinter group, or -1."""
    if n_moved == 0:
        return _find_argmax(state.totals, group)
    n_others = len(group) - n_moved - 1
    if n_others == 0:
        return -1
    # Multiplied through by both counts, so that integer distances tie exactly.
    best, largest = -1, min_gain * n_moved * n_others
    for point in group:
        to_splinter = state.to_splinter[point]
        gain = (state.totals[point] - to_splinter) * n_moved - to_splinter * n_others
        if gain > largest and not state.in_splinter[point]:
            best, largest = point, gain
    return best


@inline
def _grow_splinter(state: DianaState, cluster: ClusterRecord, group: Array) -> bool:
    scale = choose_safe_scale(cluster["summed_diameter"])
    min_gain = cluster["diameter"] * scale * _GAIN_RTOL
    point = _select_next_point(state, group, cluster["n_processed"], min_gain)
    if point < 0:
        return False
    row = state.distances[point]
    for other in group:
        state.to_splinter[other] += row[other] * scale
    state.in_splinter[point] = True
    cluster["n_processed"] += 1
    return True


@inline
def _add_node(state: DianaState, parent: ClusterRecord, start: int, stop: int) -> int:
    if stop - start == 1:
        return state.members[start]
    index = state.n_clusters[0]
    state.n_clusters[0] += 1
    child = state.clusters[index]
    child["start"], child["stop"], child["phase"] = start, stop, _FINDING_DIAMETER
    child["summed_size"] = parent["summed_size"]
    child["summed_diameter"] = parent["summed_diameter"]
    return len(state.members) + index


@inline
def _apply_split(state: DianaState, cluster: ClusterRecord, group: Array, children: Array) -> None:
    n_moved = n_stayed = 0
    for point in group:
        if state.in_splinter[point]:
            state.totals[point] = state.to_splinter[point]
            state.buffer[n_moved] = point
            n_moved += 1
        else:
            state.totals[point] -= state.to_splinter[point]
            group[n_stayed] = point
            n_stayed += 1
        state.in_splinter[point], state.to_splinter[point] = False, 0.0
    for i in range(n_moved):
        group[n_stayed + i] = state.buffer[i]
    middle = cluster["start"] + n_stayed
    children[0] = _add_node(state, cluster, cluster["start"], middle)
    children[1] = _add_node(state, cluster, middle, cluster["stop"])


@kernel
def split_clusters(state: DianaState, n_split: int, budget: int) -> int:
    """Resume for about `budget` distance reads, and return the number of clusters split."""
    while budget > 0 and n_split < len(state.clusters):
        cluster = state.clusters[n_split]
        group = state.members[cluster["start"] : cluster["stop"]]
        budget -= len(group)
        if cluster["phase"] == _FINDING_DIAMETER:
            _tighten_diameter(state, cluster, group)
        elif cluster["phase"] == _SUMMING:
            _sum_next(state, cluster, group)
        elif not _grow_splinter(state, cluster, group):
            _apply_split(state, cluster, group, state.children[n_split])
            n_split += 1
    return n_split


def new_diana_state(distances: Array, row_sums: Array) -> DianaState:
    n = len(distances)
    clusters = np.zeros(n - 1, _CLUSTER)
    # Totals are recomputed once a cluster has halved, so this size forces that at the root.
    clusters["stop"][0], clusters["summed_size"][0] = n, 2 * n
    return DianaState(
        distances,
        row_sums,
        members=np.arange(n, dtype=np.uint32),
        max_distances=np.full(n, math.inf),
        totals=np.empty(n),
        to_splinter=np.zeros(n),
        in_splinter=np.zeros(n, bool),
        buffer=np.empty(n, np.uint32),
        clusters=clusters,
        children=np.empty((n - 1, 2), np.intp),
        n_clusters=np.ones(1, np.intp),
    )
