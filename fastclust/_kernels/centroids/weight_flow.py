"""The linear program of assignment under weight limits, by successive shortest paths.

The nodes are the clusters, and a *pool* node that absorbs changes in their quotas. A *portion* is
the amount of one row's weight in one cluster. Edge (a, b) moves the portion of cluster a whose
squared distance increases least at center b.

Ahuja, Magnanti and Orlin (1993), "Network flows", section 9.7.
"""

from typing import Any, NamedTuple

import numpy as np

from ..argmin import find_argmin
from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel, routine
from ..rows import get_row
from .transport import CandidateCenters

NONE = -1
_TIE_BREAKER = 1e-300  # at distance 0, nodes with a deficit come first


class Portions(NamedTuple):
    """Each portion is in the linked list of its row, and in the circular list of its cluster.

    In `successors` and `predecessors`, a sentinel for each cluster follows the portions. The last
    sentinel is that of the free list.
    """

    rows: Array
    clusters: Array
    amounts: Array  # a portion of amount 0 never moves
    siblings: Array  # the next portion of the same row
    heads: Array  # each row's first portion
    successors: Array
    predecessors: Array


class EdgeQueues(NamedTuple):
    """For each pair of clusters, the rows of lowest cost. Entries are removed lazily."""

    rows: Array  # int32 (k, k, capacity)
    keys: Array  # their costs, in descending order
    counts: Array
    bounds: Array  # a lower bound on the cost of the rows that are not in the queue
    min_costs: Array  # a lower bound on the cost of all rows


class WeightNetwork(NamedTuple):
    centers: Array
    prices: Array  # of the k + 1 nodes
    surplus: Array  # likewise: the weight minus the quota
    quotas: Array
    min_weights: Array
    max_weights: Array


class PathTree(NamedTuple):
    distances: Array
    parents: Array
    rows: Array  # the row that the edge from the parent moves
    is_settled: Array
    keys: Array  # the priorities of the nodes, padded with infinity


@inline
def _link(portions: Portions, portion: int, cluster: int) -> None:
    """Move `portion` from its circular list to that of `cluster`."""
    successors, predecessors = portions.successors, portions.predecessors
    successors[predecessors[portion]] = successors[portion]
    predecessors[successors[portion]] = predecessors[portion]
    sentinel = len(portions.rows) + cluster
    last = predecessors[sentinel]
    successors[last], predecessors[sentinel] = portion, portion
    successors[portion], predecessors[portion] = sentinel, last
    portions.clusters[portion] = cluster


@inline
def _find_portion(portions: Portions, row: int, cluster: int) -> int:
    portion = portions.heads[row]
    while portion != NONE and portions.clusters[portion] != cluster:
        portion = portions.siblings[portion]
    return portion


@routine
def _push_row(queues: EdgeQueues, a: int, b: int, row: int, key: float) -> None:
    """Insert a row whose `key` is below the edge's bound. A full queue evicts its highest key."""
    rows, keys, index = queues.rows[a, b], queues.keys[a, b], queues.counts[a, b]
    queues.min_costs[a, b] = min(queues.min_costs[a, b], key)
    if index < len(keys):
        queues.counts[a, b] += 1
        while index and keys[index - 1] < key:
            rows[index], keys[index], index = rows[index - 1], keys[index - 1], index - 1
    else:
        queues.bounds[a, b], index = max(key, keys[0]), 0
        if key >= keys[0]:
            return
        while index + 1 < len(keys) and keys[index + 1] >= key:
            rows[index], keys[index], index = rows[index + 1], keys[index + 1], index + 1
    rows[index], keys[index] = row, key


@kernel
def initialize_flow(candidates: CandidateCenters, portions: Portions, queues: EdgeQueues) -> None:
    """Link the portions, and queue each row on the edges to its candidates."""
    for portion, cluster in enumerate(portions.clusters):
        _link(portions, portion, cluster)
    for row in range(len(portions.heads)):
        a, own_cost = portions.clusters[row], 0.0
        for rank in range(candidates.centers.shape[1]):
            own_cost = (
                candidates.costs[row, rank] if candidates.centers[row, rank] == a else own_cost
            )
        for rank in range(candidates.centers.shape[1]):
            b, key = candidates.centers[row, rank], candidates.costs[row, rank] - own_cost
            if b != a and key < queues.bounds[a, b] and portions.amounts[row] > 0:
                _push_row(queues, a, b, row, key)


@routine
def _find_edge_row(
    X: Any, centers: Array, portions: Portions, queues: EdgeQueues, a: int, b: int
) -> int:
    """Return the row of lowest cost on edge (a, b), if any, and make `min_costs[a, b]` exact."""
    counts = queues.counts
    while counts[a, b] and _find_portion(portions, queues.rows[a, b, counts[a, b] - 1], a) == NONE:
        counts[a, b] -= 1
    if not counts[a, b] and queues.bounds[a, b] < np.inf:
        queues.bounds[a, b] = np.inf
        portion = portions.successors[len(portions.rows) + a]
        while portion < len(portions.rows):
            x = get_row(X, portions.rows[portion])
            key = compute_sq_distance(x, centers[b]) - compute_sq_distance(x, centers[a])
            if key < queues.bounds[a, b] and portions.amounts[portion] > 0:
                _push_row(queues, a, b, portions.rows[portion], key)
            portion = portions.successors[portion]
    top = counts[a, b] - 1
    queues.min_costs[a, b] = queues.keys[a, b, top] if top >= 0 else np.inf
    return queues.rows[a, b, top] if top >= 0 else NONE


@inline
def _get_reduced_cost(network: WeightNetwork, queues: EdgeQueues, a: int, b: int) -> float:
    pool = len(network.quotas)
    if a == pool:
        cost = 0.0 if network.quotas[b] > network.min_weights[b] else np.inf
    elif b == pool:
        cost = 0.0 if network.quotas[a] < network.max_weights[a] else np.inf
    else:
        cost = queues.min_costs[a, b]
    return max(cost + (network.prices[b] - network.prices[a]), 0.0)


@routine
def _relax_edges(network: WeightNetwork, queues: EdgeQueues, tree: PathTree, a: int) -> None:
    distances, parents, _, is_settled, keys = tree
    prices, surplus, pool, start = (
        network.prices,
        network.surplus,
        len(network.quotas),
        distances[a],
    )
    if a != pool:  # the common case has no branches, so that it is vectorized
        costs, price = queues.min_costs[a], prices[a]
        for b in range(pool):
            distance = start + max(costs[b] + (prices[b] - price), 0.0)
            is_shorter = (distance < distances[b]) & ~is_settled[b]
            parents[b] = a if is_shorter else parents[b]
            distances[b] = distance if is_shorter else distances[b]
    for b in range(0 if a == pool else pool, pool + (a != pool)):
        distance = start + _get_reduced_cost(network, queues, a, b)
        if distance < distances[b] and not is_settled[b]:
            distances[b], parents[b] = distance, a
    for b in range(pool + 1):
        key = distances[b] + (0.0 if surplus[b] < 0 else _TIE_BREAKER)
        keys[b] = np.inf if is_settled[b] else key


@routine
def _find_path(
    X: Any,
    network: WeightNetwork,
    portions: Portions,
    queues: EdgeQueues,
    tree: PathTree,
    source: int,
) -> int:
    """Return the nearest node with a deficit, if any, by Dijkstra's algorithm on lazy edges."""
    distances, parents, rows, is_settled, keys = tree
    pool, node, is_new = len(network.quotas), source, True
    for b in range(pool + 1):
        distances[b], keys[b], is_settled[b], rows[b] = np.inf, np.inf, False, NONE
    distances[source], is_settled[source] = 0.0, True
    while network.surplus[node] >= 0:
        if is_new:
            _relax_edges(network, queues, tree, node)
        nearest = find_argmin(keys)
        if keys[nearest] == np.inf:
            return NONE
        a, row = parents[nearest], NONE
        if a != pool and nearest != pool:
            row = _find_edge_row(X, network.centers, portions, queues, a, nearest)
        is_new = distances[a] + _get_reduced_cost(network, queues, a, nearest) <= distances[nearest]
        if not is_new:  # the edge's cost was only a lower bound
            distances[nearest] = np.inf
            for a in range(pool + 1):
                if is_settled[a]:
                    distance = distances[a] + _get_reduced_cost(network, queues, a, nearest)
                    if distance < distances[nearest]:
                        distances[nearest], parents[nearest] = distance, a
            keys[nearest] = distances[nearest]
            continue
        node, rows[nearest], is_settled[nearest], keys[nearest] = nearest, row, True, np.inf
        if row != NONE and rows[a] == row:  # or the row's portion in `a` would limit the flow
            parents[node] = parents[a]
    return node


@routine
def _move_amount(
    X: Any,
    centers: Array,
    portions: Portions,
    queues: EdgeQueues,
    origin: int,
    b: int,
    amount: float,
) -> None:
    """Move `amount` from the portion `origin` to cluster `b`."""
    row, k, siblings = portions.rows[origin], len(centers), portions.siblings
    target = _find_portion(portions, row, b)
    if target == NONE:
        target = portions.successors[len(portions.rows) + k]
        _link(portions, target, b)
        portions.rows[target], portions.amounts[target] = row, 0.0
        siblings[target], portions.heads[row] = portions.heads[row], target
        x = get_row(X, row)
        own_cost = compute_sq_distance(x, centers[b])
        for c in range(k):
            key = compute_sq_distance(x, centers[c]) - own_cost
            if c != b and key < queues.bounds[b, c]:
                _push_row(queues, b, c, row, key)
    portions.amounts[target] += amount
    portions.amounts[origin] -= amount
    if portions.amounts[origin] <= 0:
        previous = portions.heads[row]
        if previous == origin:
            portions.heads[row] = siblings[origin]
        else:
            while siblings[previous] != origin:
                previous = siblings[previous]
            siblings[previous] = siblings[origin]
        siblings[origin] = NONE
        _link(portions, origin, k)


@kernel
def augment_paths(
    X: Any,
    network: WeightNetwork,
    portions: Portions,
    queues: EdgeQueues,
    tree: PathTree,
    tolerance: float,
    max_paths: int,
) -> bool:
    """Move surplus above `tolerance` along up to `max_paths` paths. Return False if blocked."""
    surplus, quotas, pool = network.surplus, network.quotas, len(network.quotas)
    free_sentinel = len(portions.rows) + pool
    for _ in range(max_paths):
        source = int(surplus.argmax())
        if surplus[source] <= tolerance:
            break
        target = _find_path(X, network, portions, queues, tree, source)
        if target == NONE:
            return False
        for node in range(pool + 1):
            if tree.is_settled[node]:
                network.prices[node] += tree.distances[target] - tree.distances[node]
        amount, b = min(surplus[source], -surplus[target]), target
        while b != source:
            a = tree.parents[b]
            if a == pool:
                amount = min(amount, quotas[b] - network.min_weights[b])
            elif b == pool:
                amount = min(amount, network.max_weights[a] - quotas[a])
            else:
                amount = min(amount, portions.amounts[_find_portion(portions, tree.rows[b], a)])
            b = a
        b = target
        while b != source:
            a = tree.parents[b]
            if a == pool:
                quotas[b] -= amount
            elif b == pool:
                quotas[a] += amount
            elif portions.successors[free_sentinel] == free_sentinel:
                return False
            else:
                origin = _find_portion(portions, tree.rows[b], a)
                _move_amount(X, network.centers, portions, queues, origin, b, amount)
            b = a
        surplus[source] -= amount
        surplus[target] += amount
    return True
