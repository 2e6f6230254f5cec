"""The residual graph on clusters, built lazily from their rows.

The weight of edge (a, b) is the minimum increase in cost from moving a row of a to b. It does not
depend on prices, so all searches share it. A row contributes in two stages, each when a search
reaches its key in its cluster's heap: *activation* adds the edges to its candidate centers, and a
*scan* adds those to all centers. Equal active rows of a cluster form a group, which one of them
represents.

An edge whose row has left is *stale*. Its weight is still a lower bound, so it is recomputed only
if a shortest path uses it. A short queue of its next cheapest rows amortizes that work.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..distances.pairwise import WIDTH, EuclideanDistance, compute_row_to_tile, pack_rows
from ..jit import Array, inline, routine
from ..rows import get_row, get_value
from ..simd import store
from .pairing_heap import NONE, PairingHeaps, allocate_heaps, fill_heaps, push_item, remove_item
from .transport import CandidateCenters, PricedAssignment, compute_reduced_cost, reduce_cost_row

_SQUARES = EuclideanDistance(False, 1.0)
_MAX_CACHED_EDGES = 2**24  # 12 bytes each; all edges of up to 4,096 clusters
_QUEUES_PER_CLUSTER = 16
_SPARSE_RATIO = 8  # of the cluster count to a degree below which a list is faster than a dense row
ACTIVATIONS, SCANS, EDGE_READS, SETTLED_NODES, PATHS = range(5)  # indices of operation counts


class EdgeCache(NamedTuple):
    """A direct-mapped cache of each cluster's outgoing edges."""

    clusters: Array  # the cluster in each slot
    weights: Array  # (slots, clusters)
    rows: Array  # int32 (slots, clusters): the representative that attains each weight
    degrees: Array  # the count of finite weights, or an upper bound if it exceeds `neighbors`
    neighbors: Array  # int32 (slots, capacity): the columns of the finite weights


class EdgeQueues(NamedTuple):
    """A direct-mapped cache of the cheapest rows of recomputed edges, in ascending order."""

    edges: Array  # a * clusters + b for the edge (a, b) in each slot
    timestamps: Array  # groups with later timestamps have not been inserted
    lengths: Array
    thresholds: Array  # a lower bound on the weights of the omitted rows
    weights: Array  # (slots, capacity)
    rows: Array  # (slots, capacity)


class RowGroups(NamedTuple):
    """The active rows. `sizes` and `is_scanned` are zero except at representatives."""

    heads: Array  # the latest representative of each cluster
    timestamps: Array  # the count of activations and scans at a group's own last one
    next_groups: Array  # the next representative of the same cluster
    previous_groups: Array  # undefined at the head
    next_members: Array  # the next row of the same group
    sizes: Array
    is_scanned: Array
    hash_table: Array  # of representatives, which may be stale


class ClusterGraph(NamedTuple):
    candidates: CandidateCenters
    labels: Array
    costs: Array
    heaps: PairingHeaps  # inactive rows and unscanned representatives, keyed by exit price
    groups: RowGroups
    edges: EdgeCache
    queues: EdgeQueues
    packed: Array  # the centers, in tiles
    row: Array  # a float64 copy of one row
    distance_row: Array  # the squared distances from `row` to `packed`
    operation_counts: Array


def build_cluster_graph(
    candidates: CandidateCenters, assignment: PricedAssignment, centers: Array
) -> ClusterGraph:
    """Return a graph with no active rows, which updates `assignment` in place."""
    (labels, costs, exit_prices), packed = assignment, pack_rows(centers)
    n, k = len(labels), len(centers)
    heaps = allocate_heaps(exit_prices, k)
    fill_heaps(heaps, labels)
    shape = min(k, max(1, _MAX_CACHED_EDGES // k)), k
    groups = RowGroups(
        heads=np.full(k, NONE),
        timestamps=np.empty(n, np.int64),
        next_groups=np.empty(n, np.intp),
        previous_groups=np.empty(n, np.intp),
        next_members=np.empty(n, np.intp),
        sizes=np.zeros(n, np.intp),
        is_scanned=np.zeros(n, bool),
        hash_table=np.zeros(n | 1, np.intp),
    )
    edges = EdgeCache(
        clusters=np.full(shape[0], NONE),
        weights=np.empty(shape),
        rows=np.empty(shape, np.int32),
        degrees=np.empty(shape[0], np.intp),
        neighbors=np.empty((shape[0], k // _SPARSE_RATIO), np.int32),
    )
    shape = _QUEUES_PER_CLUSTER * k + 1, math.isqrt(n // k) + 2
    queues = EdgeQueues(
        edges=np.full(shape[0], NONE),
        timestamps=np.empty(shape[0], np.int64),
        lengths=np.empty(shape[0], np.intp),
        thresholds=np.empty(shape[0]),
        weights=np.empty(shape),
        rows=np.empty(shape, np.intp),
    )
    buffers = np.empty(centers.shape[1]), np.empty(len(packed) * WIDTH), np.zeros(5, np.int64)
    return ClusterGraph(candidates, labels, costs, heaps, groups, edges, queues, packed, *buffers)


# Costs


@inline
def _load_row(X: Any, graph: ClusterGraph, i: int) -> None:
    for j in range(len(graph.row)):
        graph.row[j] = get_value(get_row(X, i), j)


@inline
def _fill_distance_tile(graph: ClusterGraph, tile: int) -> None:
    squares = compute_row_to_tile(_SQUARES, graph.row, graph.packed, tile)
    store(graph.distance_row, tile * WIDTH, squares)


@inline
def _get_candidate_cost(candidates: CandidateCenters, i: int, c: int) -> float:
    """Return the cost of row `i` at center `c`, or infinity if `c` is not a candidate."""
    cost = np.inf
    for rank in range(candidates.centers.shape[1]):
        cost = candidates.costs[i, rank] if candidates.centers[i, rank] == c else cost
    return cost


@inline
def _compute_cost(X: Any, graph: ClusterGraph, i: int, c: int) -> float:
    """Return the cost of row `i` at center `c`, rounded as in a scan."""
    candidates = graph.candidates
    _load_row(X, graph, i)
    _fill_distance_tile(graph, c // WIDTH)
    if not len(candidates.reduction.offsets):
        return graph.distance_row[c] * candidates.weights[i]
    reference = candidates.reduction.references[i]
    _fill_distance_tile(graph, reference // WIDTH)
    return compute_reduced_cost(
        candidates, i, c, graph.distance_row[c], graph.distance_row[reference]
    )


# Edges


@routine
def _add_edges(X: Any, graph: ClusterGraph, slot: int, i: int) -> None:
    """Merge the edges of representative `i` into a slot of the cache."""
    weights, rows, candidates = graph.edges.weights[slot], graph.edges.rows[slot], graph.candidates
    own_cost, distance_row, factor = graph.costs[i], graph.distance_row, candidates.weights[i]
    if not graph.groups.is_scanned[i]:
        for rank, b in enumerate(candidates.centers[i]):
            if weights[b] == np.inf:
                if graph.edges.degrees[slot] < graph.edges.neighbors.shape[1]:
                    graph.edges.neighbors[slot, graph.edges.degrees[slot]] = b
                graph.edges.degrees[slot] += 1
            if candidates.costs[i, rank] - own_cost < weights[b]:
                weights[b], rows[b] = candidates.costs[i, rank] - own_cost, i
        return
    graph.operation_counts[SCANS] += 1
    graph.edges.degrees[slot] = len(weights)
    _load_row(X, graph, i)
    for tile in range(len(graph.packed)):
        _fill_distance_tile(graph, tile)
    if len(candidates.reduction.offsets):
        reduce_cost_row(candidates, i, distance_row)
        factor = 1.0
    for b in range(len(weights)):
        weight = distance_row[b] * factor - own_cost
        if weight < weights[b]:
            weights[b], rows[b] = weight, i


@routine
def load_edges(X: Any, graph: ClusterGraph, a: int) -> int:
    """Return the cache slot of cluster `a`, and rebuild it on a miss."""
    slot = a % len(graph.edges.clusters)
    if graph.edges.clusters[slot] != a:
        graph.edges.clusters[slot], i = a, graph.groups.heads[a]
        graph.edges.weights[slot] = np.inf
        graph.edges.degrees[slot] = 0
        while i != NONE:
            _add_edges(X, graph, slot, i)
            i = graph.groups.next_groups[i]
    return slot


@inline
def is_representative(graph: ClusterGraph, a: int, i: int) -> bool:
    return bool(graph.labels[i] == a and graph.groups.sizes[i] > 0)


@inline
def _get_timestamp(graph: ClusterGraph) -> int:
    return graph.operation_counts[ACTIVATIONS] + graph.operation_counts[SCANS]


@inline
def _enqueue_row(queues: EdgeQueues, slot: int, weight: float, i: int) -> None:
    """Insert row `i`. An entry that reaches the last column is omitted, and sets the threshold."""
    weights, rows, rank = queues.weights[slot], queues.rows[slot], queues.lengths[slot]
    while rank and weight < weights[rank - 1]:
        weights[rank], rows[rank], rank = weights[rank - 1], rows[rank - 1], rank - 1
    weights[rank], rows[rank] = weight, i
    if queues.lengths[slot] + 1 < len(weights):
        queues.lengths[slot] += 1
    else:
        queues.thresholds[slot] = weights[-1]


@inline
def _drop_stale_rows(graph: ClusterGraph, slot: int, a: int) -> None:
    """Remove the rows that have left cluster `a` from the front of a queue."""
    queues, n_stale = graph.queues, 0
    weights, rows, lengths = queues.weights[slot], queues.rows[slot], queues.lengths
    while n_stale < lengths[slot] and not is_representative(graph, a, rows[n_stale]):
        n_stale += 1
    lengths[slot] -= n_stale
    for rank in range(lengths[slot]):
        weights[rank], rows[rank] = weights[rank + n_stale], rows[rank + n_stale]


@inline
def _update_queue(X: Any, graph: ClusterGraph, a: int, b: int) -> int:
    """Return the slot of a queue that starts with the cheapest row of edge (a, b), if any."""
    queues, groups, edge = graph.queues, graph.groups, a * len(graph.groups.heads) + b
    slot, i = (edge * 40503 >> 4) % len(queues.edges), groups.heads[a]
    if queues.edges[slot] == edge:
        _drop_stale_rows(graph, slot, a)
    if queues.edges[slot] != edge or not queues.lengths[slot]:
        queues.edges[slot], queues.timestamps[slot] = edge, -1
        queues.lengths[slot], queues.thresholds[slot] = 0, np.inf
    while i != NONE and groups.timestamps[i] > queues.timestamps[slot]:
        graph.operation_counts[EDGE_READS] += 1
        if groups.is_scanned[i]:
            weight = _compute_cost(X, graph, i, b) - graph.costs[i]
        else:
            weight = _get_candidate_cost(graph.candidates, i, b) - graph.costs[i]
        if weight < queues.thresholds[slot]:
            _enqueue_row(queues, slot, weight, i)
        i = groups.next_groups[i]
    queues.timestamps[slot] = _get_timestamp(graph)
    return slot


@routine
def recompute_edge(X: Any, graph: ClusterGraph, a: int, b: int) -> float:
    """Return the weight of edge (a, b), and update the edge cache if it holds that edge."""
    queues, slot = graph.queues, _update_queue(X, graph, a, b)
    min_weight = queues.weights[slot, 0] if queues.lengths[slot] else np.inf
    min_row = queues.rows[slot, 0]
    slot = a % len(graph.edges.clusters)
    if graph.edges.clusters[slot] == a and graph.edges.weights[slot, b] < np.inf:
        graph.edges.weights[slot, b], graph.edges.rows[slot, b] = min_weight, min_row
    return min_weight


# Groups


@inline
def _have_equal_costs(X: Any, candidates: CandidateCenters, i: int, j: int) -> bool:
    """Return whether rows `i` and `j` have equal costs at every center."""
    weights, references = candidates.weights, candidates.reduction.references
    if candidates.hashes[i] != candidates.hashes[j] or weights[i] != weights[j]:
        return False
    if len(references) and references[i] != references[j]:
        return False
    return bool(weights[i] == 0 or compute_sq_distance(get_row(X, i), get_row(X, j)) == 0)


@inline
def _link_group(graph: ClusterGraph, a: int, i: int) -> None:
    groups = graph.groups
    if groups.heads[a] != NONE:
        groups.previous_groups[groups.heads[a]] = i
    groups.next_groups[i], groups.heads[a] = groups.heads[a], i
    groups.timestamps[i] = _get_timestamp(graph)


@inline
def _unlink_group(groups: RowGroups, a: int, i: int) -> None:
    previous, next_group = groups.previous_groups[i], groups.next_groups[i]
    if groups.heads[a] == i:
        groups.heads[a] = next_group
    else:
        groups.next_groups[previous] = next_group
    if next_group != NONE:
        groups.previous_groups[next_group] = previous


@routine
def _activate_rows(
    X: Any, graph: ClusterGraph, a: int, first: int, last: int, row_count: int
) -> None:
    """Add a linked list of equal rows to cluster `a`'s group of them, or start that group."""
    groups = graph.groups
    bucket = (graph.candidates.hashes[first] + 7919 * a) % len(groups.hash_table)
    j = groups.hash_table[bucket]
    if is_representative(graph, a, j) and _have_equal_costs(X, graph.candidates, first, j):
        groups.next_members[last], groups.next_members[j] = groups.next_members[j], first
        groups.sizes[j] += row_count
        return
    graph.operation_counts[ACTIVATIONS] += 1
    _add_edges(X, graph, load_edges(X, graph, a), first)
    groups.hash_table[bucket], groups.sizes[first] = first, row_count
    _link_group(graph, a, first)
    graph.heaps.keys[first] = graph.candidates.lower_bounds[first] - graph.costs[first]
    push_item(graph.heaps, a, first)


@routine
def expand_cluster(X: Any, graph: ClusterGraph, a: int) -> None:
    """Activate or scan all rows of minimum key in cluster `a`, so that groups are complete."""
    heaps, i = graph.heaps, graph.heaps.roots[a]
    key = heaps.keys[i]
    while i != NONE and heaps.keys[i] <= key:
        remove_item(heaps, a, i)
        if graph.groups.sizes[i]:
            slot = load_edges(X, graph, a)
            graph.groups.is_scanned[i] = True
            _add_edges(X, graph, slot, i)
            _unlink_group(graph.groups, a, i)
            _link_group(graph, a, i)
        else:
            _activate_rows(X, graph, a, i, i, 1)
        i = heaps.roots[a]


@routine
def move_rows(X: Any, graph: ClusterGraph, i: int, a: int, b: int, row_count: int) -> None:
    """Move `row_count` rows of the group that `i` represents from cluster `a` to `b`."""
    groups, cost = graph.groups, _get_candidate_cost(graph.candidates, i, b)
    if cost == np.inf:
        cost = _compute_cost(X, graph, i, b)
    groups.sizes[i] -= row_count
    if not groups.sizes[i]:
        _unlink_group(groups, a, i)
        if not groups.is_scanned[i]:
            remove_item(graph.heaps, a, i)
        groups.is_scanned[i] = False
    first = last = groups.next_members[i] if groups.sizes[i] else i
    graph.labels[first], graph.costs[first] = b, cost
    for _ in range(row_count - 1):
        last = groups.next_members[last]
        graph.labels[last], graph.costs[last] = b, cost
    if groups.sizes[i]:
        groups.next_members[i] = groups.next_members[last]
    _activate_rows(X, graph, b, first, last, row_count)
