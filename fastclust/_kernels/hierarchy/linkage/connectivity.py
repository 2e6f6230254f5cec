"""Agglomeration in which only clusters that share an edge may merge.

Nodes are numbered as in a linkage matrix. A heap holds each node's cheapest edge to an older one.
Under single, complete and average linkage an edge stores the minimum, maximum or sum of all
distances between its two clusters. A union inherits these totals, so no distance is computed twice.
With `EdgeLengths` as the data, only the distances along the graph's edges are used.
"""

from typing import Any, NamedTuple

import numpy as np

from ...distances.pairwise import (
    WIDTH,
    compute_pair_distance,
    compute_row_to_tile,
    get_condensed_offset,
)
from ...graph.adjacency import AdjacencyLists, add_half_edge, new_graph
from ...graph.heap import Heap, new_heap, pop_min, push, sift_down
from ...jit import Array, dispatch_by_type, inline, kernel, routine
from ...simd import (
    Vector,
    lane_max,
    lane_min,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from .matrix import compute_ward_factor
from .merges import record_merge

MERGED = -2  # replaces the head of a merged node's adjacency list
_MIN_TILED_SIZE = WIDTH // 2  # members, from which a cluster is stored in tiles
_PAIRS_PER_SLICE = 2**18  # row pairs, after which a reduction can be suspended

# A suspended merge: the current half-edge, and the next row or tile. Each is -1 if none.
_CURSOR = np.dtype([("half", np.int64), ("position", np.int64), ("within", np.float64)])


class GraphState(NamedTuple):
    graph: AdjacencyLists  # a removed edge has the target -1
    totals: Array  # by edge, as is the next
    costs: Array
    sizes: Array  # by node, as are the next three
    first_rows: Array  # the row under which the cluster's sums or members are stored
    nearest_nodes: Array  # the nearest older neighbor
    union_edges: Array  # during a merge, the union's half-edge to this node; else -1
    is_single: bool
    is_complete: bool
    heap: Heap
    Z: Array
    cursor: Array  # one _CURSOR
    partial_totals: Array  # by lane, of the suspended reduction


def new_graph_state(n: int, pairs: Array, method: str, n_merges: int) -> GraphState:
    return GraphState(
        new_graph(pairs, 2 * n - 1),
        totals=np.empty(len(pairs)),
        costs=np.empty(len(pairs)),
        sizes=np.ones(2 * n - 1, np.intp),
        first_rows=np.arange(2 * n - 1),
        nearest_nodes=np.empty(2 * n - 1, np.intp),
        union_edges=np.full(2 * n - 1, -1, np.intp),
        is_single=method == "single",
        is_complete=method == "complete",
        heap=new_heap(n),
        Z=np.empty((n_merges, 4)),
        cursor=np.array([(-1, -1, 0.0)], _CURSOR),
        partial_totals=np.empty(WIDTH),
    )


class WardSums(NamedTuple):
    """Ward's criterion from the sums of rows, which rounds as in scikit-learn."""

    sums: Array  # by first row


class MatrixData(NamedTuple):
    """Precomputed distances or, for Ward, their squares."""

    condensed: Array
    next_rows: Array  # each cluster's rows as a linked list
    within: Array  # for Ward, by first row: the total within the cluster. Otherwise empty


class TiledData(NamedTuple):
    """Rows under a metric. All but small clusters also have their rows in a list of tiles."""

    metric_kernel: Any
    X: Array
    next_rows: Array
    first_tiles: Array  # by first row, or -1. Only the first tile may be partly full
    next_tiles: Array  # the last entry starts the list of free tiles
    packed: Array
    lanes: Array  # 0 .. WIDTH - 1


class EdgeLengths(NamedTuple):
    """As in scikit-learn: a union inherits its children's edges, and combines parallel ones."""

    lengths: Array


CostData = WardSums | MatrixData | TiledData | EdgeLengths


@inline
def _combine(state: GraphState, a: float, b: float) -> float:
    return max(a, b) if state.is_complete else min(a, b) if state.is_single else a + b


@inline
def _get_identity(state: GraphState) -> float:
    return -np.inf if state.is_complete else np.inf if state.is_single else 0.0


@inline
def _combine_lanes(state: GraphState, a: Vector, b: Vector) -> Vector:
    return maximum(a, b) if state.is_complete else minimum(a, b) if state.is_single else a + b


@inline
def _merge_totals(data: CostData, state: GraphState, a: int, b: int, x: float, y: float) -> float:
    return _combine(state, x, y)


@inline
def _merge_lengths(
    edges: EdgeLengths, state: GraphState, a: int, b: int, x: float, y: float
) -> float:
    n_a, n_b = state.sizes[a], state.sizes[b]
    return max(x, y) if state.is_complete else (n_a * x + n_b * y) / (n_a + n_b)


# The total for the union of a and b, from their totals x and y to the same neighbor.
_merge_edges = dispatch_by_type(
    dict.fromkeys([WardSums, MatrixData, TiledData], _merge_totals) | {EdgeLengths: _merge_lengths}
)


@inline
def _read_distance(matrix: MatrixData, a: int, b: int) -> float:
    return matrix.condensed[get_condensed_offset(min(a, b), len(matrix.next_rows)) + max(a, b)]


_get_distance = dispatch_by_type(
    {
        MatrixData: _read_distance,
        TiledData: inline(
            lambda tiled, a, b: compute_pair_distance(tiled.metric_kernel, tiled.X, a, b)
        ),
    }
)


@inline
def _reduce_by_rows(data: MatrixData | TiledData, state: GraphState, a: int, b: int) -> float:
    cursor, total, row, pair_count = state.cursor[0], _get_identity(state), state.first_rows[a], 0
    if cursor.position >= 0:
        total, row = state.partial_totals[0], cursor.position
    while row >= 0 and pair_count < _PAIRS_PER_SLICE:
        other = state.first_rows[b]
        while other >= 0:
            total = _combine(state, total, _get_distance(data, row, other))
            other = data.next_rows[other]
        row, pair_count = data.next_rows[row], pair_count + state.sizes[b]
    cursor.position, state.partial_totals[0] = row, total
    return total


@routine
def _reduce_by_tiles(tiled: TiledData, state: GraphState, a: int, b: int) -> float:
    large, small = (a, b) if state.sizes[a] >= state.sizes[b] else (b, a)
    if state.sizes[large] < _MIN_TILED_SIZE:
        return _reduce_by_rows(tiled, state, a, b)
    t, filled = tiled.first_tiles[state.first_rows[large]], (state.sizes[large] - 1) % WIDTH + 1
    total = identity = splat(_get_identity(state), WIDTH)
    cursor, pair_count = state.cursor[0], 0
    if cursor.position >= 0:
        total, t, filled = load(state.partial_totals, 0, WIDTH), cursor.position, WIDTH
    while t >= 0 and pair_count < _PAIRS_PER_SLICE:
        part, row = identity, state.first_rows[small]
        while row >= 0:
            distances = compute_row_to_tile(
                tiled.metric_kernel, tiled.X[np.uintp(row)], tiled.packed, t
            )
            part = _combine_lanes(state, part, distances)
            row = tiled.next_rows[np.uintp(row)]
        part = where(load(tiled.lanes, 0, WIDTH) < filled, part, identity)
        total = _combine_lanes(state, total, part)
        t, filled = tiled.next_tiles[np.uintp(t)], WIDTH
        pair_count += WIDTH * state.sizes[small]
    cursor.position = t
    store(state.partial_totals, 0, total)
    if state.is_single:
        return lane_min(total)
    return lane_max(total) if state.is_complete else lane_sum(total)


_reduce_nothing = inline(lambda data, state, a, b: _get_identity(state))
# The total between two clusters. While `cursor.position >= 0`, it is partial: call it again.
_reduce_distances = dispatch_by_type(
    dict.fromkeys([WardSums, EdgeLengths], _reduce_nothing)
    | {MatrixData: _reduce_by_rows, TiledData: _reduce_by_tiles}
)


@inline
def _compute_ward_cost(data: WardSums, state: GraphState, a: int, b: int, total: float) -> float:
    x, y = data.sums[state.first_rows[a]], data.sums[state.first_rows[b]]
    n_a, n_b, squares = float(state.sizes[a]), float(state.sizes[b]), 0.0
    for j in range(len(x)):
        squares += (x[j] / n_a - y[j] / n_b) ** 2
    return squares * compute_ward_factor(n_a, n_b)


@inline
def _normalize_total(data: CostData, state: GraphState, a: int, b: int, total: float) -> float:
    is_sum = not (state.is_complete or state.is_single)
    return total / (state.sizes[a] * state.sizes[b]) if is_sum else total


@inline
def _compute_matrix_cost(
    matrix: MatrixData, state: GraphState, a: int, b: int, total: float
) -> float:
    cost = _normalize_total(matrix, state, a, b, total)
    if not len(matrix.within):
        return cost
    n_a, n_b = float(state.sizes[a]), float(state.sizes[b])
    within_a, within_b = matrix.within[state.first_rows[a]], matrix.within[state.first_rows[b]]
    variances = within_a / n_a**2 + within_b / n_b**2
    return max(cost - variances, 0.0) * compute_ward_factor(n_a, n_b)


_compute_cost = dispatch_by_type(
    {
        WardSums: _compute_ward_cost,
        MatrixData: _compute_matrix_cost,
        TiledData: _normalize_total,
        EdgeLengths: inline(lambda edges, state, a, b, total: total),
    }
)


@inline
def _join_sums(data: WardSums, target: int, source: int, n_target: int, total: float) -> None:
    for j in range(data.sums.shape[1]):
        data.sums[target, j] += data.sums[source, j]


@inline
def _splice_lists(next_rows: Array, target: int, source: int) -> None:
    last = source
    while next_rows[last] >= 0:
        last = next_rows[last]
    next_rows[last], next_rows[target] = next_rows[target], source


@inline
def _join_in_matrix(
    matrix: MatrixData, target: int, source: int, n_target: int, total: float
) -> None:
    _splice_lists(matrix.next_rows, target, source)
    if len(matrix.within):
        matrix.within[target] += matrix.within[source] + total


@inline
def _add_to_tiles(tiled: TiledData, first_row: int, count: int, row: int) -> None:
    """Append the list that starts at `row` to the `count` rows in the tiles of `first_row`."""
    heads, next_tiles = tiled.first_tiles, tiled.next_tiles
    while row >= 0:
        if count % WIDTH == 0:
            t = next_tiles[-1]
            next_tiles[-1], next_tiles[t], heads[first_row] = next_tiles[t], heads[first_row], t
        for j in range(tiled.X.shape[1]):
            tiled.packed[heads[first_row], j, count % WIDTH] = tiled.X[row, j]
        count, row = count + 1, tiled.next_rows[row]


@inline
def _join_tiled(tiled: TiledData, target: int, source: int, n_target: int, total: float) -> None:
    next_tiles, t = tiled.next_tiles, tiled.first_tiles[source]
    while t >= 0:
        next_tiles[t], next_tiles[-1], t = next_tiles[-1], t, next_tiles[t]
    if n_target >= _MIN_TILED_SIZE:
        _add_to_tiles(tiled, target, n_target, source)
    _splice_lists(tiled.next_rows, target, source)
    if n_target < _MIN_TILED_SIZE:
        count, row = 0, target
        while row >= 0:
            count, row = count + 1, tiled.next_rows[row]
        if count >= _MIN_TILED_SIZE:
            _add_to_tiles(tiled, target, 0, target)


_join = dispatch_by_type(
    {
        WardSums: _join_sums,
        MatrixData: _join_in_matrix,
        TiledData: _join_tiled,
        EdgeLengths: inline(lambda edges, target, source, n_target, total: None),
    }
)


def count_tiles(n: int) -> int:
    """Return the maximum number of tiles that the clusters of `n` rows can use."""
    return n // _MIN_TILED_SIZE + 1


@routine
def _find_nearest(state: GraphState, node: int) -> float:
    """Record the node's nearest older neighbor, the lowest on a tie, and return its cost."""
    graph, minimum, nearest = state.graph, np.inf, -1
    half = graph.heads[node]
    while half >= 0:
        other, cost = graph.targets[half], state.costs[half >> 1]
        if 0 <= other < node and (cost < minimum or (cost == minimum and other < nearest)):
            minimum, nearest = cost, other
        half = graph.next_halves[half]
    state.nearest_nodes[node] = nearest
    return minimum


@kernel
def compute_edge_costs(start: int, stop: int, data: CostData, state: GraphState) -> None:
    for edge in range(start, stop):
        a, b = state.graph.targets[2 * edge], state.graph.targets[2 * edge + 1]
        state.totals[edge] = _reduce_distances(data, state, a, b)
        state.costs[edge] = _compute_cost(data, state, a, b, state.totals[edge])


@kernel
def fill_heap(state: GraphState) -> None:
    for node in range((len(state.sizes) + 1) // 2):
        push(state.heap, _find_nearest(state, node), node)


@routine
def _move_edges(data: CostData, state: GraphState, a: int, b: int, union: int) -> int:
    """Give `union` one edge to each neighbor of `a` or `b`. Return the work, in row pairs."""
    graph, totals, union_edges = state.graph, state.totals, state.union_edges
    within, work = 0.0, 0
    for side in range(2):
        part = b if side else a
        next_half, graph.heads[part] = graph.heads[part], MERGED
        while next_half >= 0:
            half, next_half, work = next_half, graph.next_halves[next_half], work + WIDTH
            other, edge = graph.targets[half], half >> 1
            if other < 0:
                continue
            if other != b and union_edges[other] < 0:
                # Until `_finish_merge`, the reverse half names the child whose total is missing.
                union_edges[other], graph.targets[half ^ 1] = half, a + b - part
                add_half_edge(graph, union, half)
                continue
            if other == b:
                within = totals[edge]
            else:
                existing = union_edges[other] >> 1
                totals[existing] = _merge_edges(data, state, a, b, totals[existing], totals[edge])
                graph.targets[union_edges[other] ^ 1] = union
            graph.targets[half] = graph.targets[half ^ 1] = -1
    state.cursor[0].half, state.cursor[0].within = graph.heads[union], within
    return work


@routine
def _finish_merge(
    data: CostData, state: GraphState, a: int, b: int, union: int, max_work: int
) -> int:
    """Complete the edges of `union`, and return the work. Suspend beyond `max_work`."""
    graph, totals, sizes, cursor = state.graph, state.totals, state.sizes, state.cursor[0]
    within, work = cursor.within, 0
    while cursor.half >= 0:
        if work >= max_work:
            return work
        half = cursor.half
        other, part, edge = graph.targets[half], graph.targets[half ^ 1], half >> 1
        if part != union:
            total = _reduce_distances(data, state, part, other)
            work += min(sizes[part] * sizes[other], _PAIRS_PER_SLICE)
            if cursor.position >= 0:
                continue
            totals[edge] = _combine(state, totals[edge], total)
        state.union_edges[other], graph.targets[half ^ 1] = -1, union
        cursor.half = graph.next_halves[half]

    large, small = (a, b) if sizes[a] >= sizes[b] else (b, a)
    _join(data, state.first_rows[large], state.first_rows[small], sizes[large], within)
    sizes[union], state.first_rows[union] = sizes[a] + sizes[b], state.first_rows[large]
    half = graph.heads[union]
    while half >= 0:
        other, edge = graph.targets[half], half >> 1
        state.costs[edge] = _compute_cost(data, state, union, other, totals[edge])
        half = graph.next_halves[half]
    return work


@inline
def merge_nodes(data: CostData, state: GraphState, a: int, b: int, union: int) -> int:
    """Merge `a` and `b` without suspending, and return the work."""
    work = _move_edges(data, state, a, b, union)
    return work + _finish_merge(data, state, a, b, union, 2**62)


@kernel
def merge_adjacent(n_merged: int, max_work: int, data: CostData, state: GraphState) -> int:
    """Resume after `n_merged` merges until `Z` is full or `max_work` is done. Return the count."""
    heap, heads, n = state.heap, state.graph.heads, (len(state.sizes) + 1) // 2
    while n_merged < len(state.Z) and max_work > 0:
        top, cost = heap.items[0], heap.keys[0]
        other = state.nearest_nodes[top]
        is_suspended = state.cursor[0].half >= 0
        if not is_suspended and (heads[top] == MERGED or other < 0):
            pop_min(heap)
        elif not is_suspended and heads[other] == MERGED:
            sift_down(heap, 0, _find_nearest(state, top), top)
        else:
            if not is_suspended:
                max_work -= _move_edges(data, state, top, other, n + n_merged)
            max_work -= _finish_merge(data, state, top, other, n + n_merged, max(max_work, 1))
            if state.cursor[0].half >= 0:
                break
            record_merge(state.Z, n_merged, other, top, cost)
            state.Z[n_merged, 3] = state.sizes[n + n_merged]
            sift_down(heap, 0, _find_nearest(state, n + n_merged), n + n_merged)
            n_merged += 1
    return n_merged
