"""Optimal leaf ordering, by the dynamic program of Bar-Joseph, Gifford and Jaakkola (2001).

Leaves are indexed by position in a layout that puts the smaller child first. A node's `bounds` are
(start, middle, stop), with middle = stop for a leaf. `costs[u, w]` is the minimum length of an
ordering from u to w of the subtree at their lowest common ancestor.
"""

import math

from ...jit import Array, inline, kernel
from .minplus import Span, multiply_min_plus, multiply_min_plus_symmetric


@inline
def _get_opposite_span(bounds: Array, node: int, endpoint: int) -> Span:
    """Return the leaves at which an ordering of `node` can end if it starts at `endpoint`."""
    start, middle, stop = bounds[node, 0], bounds[node, 1], bounds[node, 2]
    return (middle, stop) if endpoint < middle < stop else (start, middle)


@inline
def _fill_cost_block(
    small: int,
    large: int,
    endpoints: Span,
    bounds: Array,
    distances: Array,
    costs: Array,
    partial_costs: Array,
    packed: Array,
) -> None:
    """Fill the costs from `endpoints`, all in one child of `small`, to each leaf of `large`."""
    rows = costs[endpoints[0] : endpoints[1]]
    start, middle, stop = bounds[large, 0], bounds[large, 1], bounds[large, 2]
    # `partial_costs` gets the cost of traversing `small`, plus the edge into `large`.
    exits = _get_opposite_span(bounds, small, endpoints[0])
    multiply_min_plus(rows, distances, exits, (start, stop), packed, partial_costs[: len(rows)])
    for half in ((start, middle), (middle, stop)):
        multiply_min_plus_symmetric(
            partial_costs, costs, _get_opposite_span(bounds, large, half[0]), half, packed, rows
        )
    for w in range(start, stop):
        for u in range(endpoints[0], endpoints[1]):
            costs[w, u] = costs[u, w]


@kernel
def fill_ordering_costs(
    children: Array,
    leaf_span: Span,
    bounds: Array,
    distances: Array,
    costs: Array,
    partial_costs: Array,
    packed: Array,
) -> None:
    """For each row of `children`, fill the costs from `leaf_span` of the smaller child's leaves."""
    for row in range(len(children)):
        small, large = children[row, 0], children[row, 1]
        start, middle = bounds[small, 0], bounds[small, 1]
        first, stop = start + leaf_span[0], min(start + leaf_span[1], bounds[small, 2])
        while first < stop:
            last = min(first + len(partial_costs), middle if first < middle else stop, stop)
            _fill_cost_block(
                small, large, (first, last), bounds, distances, costs, partial_costs, packed
            )
            first = last


@kernel
def backtrack_endpoints(
    start: int,
    stop: int,
    children: Array,
    bounds: Array,
    distances: Array,
    costs: Array,
    endpoints: Array,
) -> None:
    """Propagate each node's first and last leaf to its children, from row `stop - 1` to `start`."""
    n = len(children) + 1
    for row in range(stop - 1, start - 1, -1):
        small, large = children[row, 0], children[row, 1]
        first, last = endpoints[n + row, 0], endpoints[n + row, 1]
        u, w = min(first, last), max(first, last)
        exits, entries = _get_opposite_span(bounds, small, u), _get_opposite_span(bounds, large, w)
        min_cost, best_exit, best_entry = math.inf, exits[0], entries[0]
        for m in range(exits[0], exits[1]):
            for k in range(entries[0], entries[1]):
                cost = costs[u, m] + distances[m, k] + costs[w, k]
                if cost < min_cost:
                    min_cost, best_exit, best_entry = cost, m, k
        side = 0 if first < last else 1
        endpoints[small, side], endpoints[small, 1 - side] = u, best_exit
        endpoints[large, side], endpoints[large, 1 - side] = best_entry, w
