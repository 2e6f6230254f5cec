"""Local search by shifts and swaps of whole rows, with penalties for violated weight limits."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine

_NONE = -1
_MIN_RELATIVE_GAIN = 2.0**-30  # above rounding errors, so that ties do not cycle


class MovableRows(NamedTuple):
    costs: Array  # (rows, k): weight × (squared distance + price)
    weights: Array
    labels: Array
    members: Array  # (k, capacity): the rows of each cluster
    counts: Array
    min_costs: Array  # (k, k): the lowest increase in cost from moving a row between two clusters


class ClusterLoads(NamedTuple):
    weights: Array
    min_weights: Array
    max_weights: Array
    prices: Array
    penalties: Array  # per unit of weight outside the limits
    is_active: Array  # whether a move to or from the cluster may be an improvement


@inline
def _compute_loss(loads: ClusterLoads, c: int, change: float) -> float:
    """Return the cluster's term of the duality gap and its penalty after a `change` in weight."""
    weight, price = loads.weights[c] + change, loads.prices[c]
    excess, deficit = weight - loads.max_weights[c], loads.min_weights[c] - weight
    gap = abs(price * (excess if price > 0 else deficit))
    return gap + loads.penalties[c] * max(excess, deficit, 0.0)


@inline
def _compute_gain(
    loads: ClusterLoads, a: int, b: int, amount: float, cost: float, loss: float
) -> float:
    """Return the gain of moving `amount` at this `cost` from `a` to `b`, which have this `loss`."""
    after = _compute_loss(loads, a, -amount) + _compute_loss(loads, b, amount)
    return loss - after - cost - _MIN_RELATIVE_GAIN * (loss + abs(cost))


@inline
def _add_row(rows: MovableRows, i: int, a: int) -> None:
    costs, min_costs = rows.costs[i], rows.min_costs[a]
    rows.labels[i], rows.members[a, rows.counts[a]] = a, i
    rows.counts[a] += 1
    own_cost = costs[a]
    for b in range(len(costs)):
        min_costs[b] = min(min_costs[b], costs[b] - own_cost)


@kernel
def add_rows(rows: MovableRows) -> None:
    for i, a in enumerate(rows.labels):
        _add_row(rows, i, a)


@routine
def _move_row(rows: MovableRows, loads: ClusterLoads, i: int, target: int) -> None:
    a, costs = rows.labels[i], rows.costs
    loads.weights[a] -= rows.weights[i]
    loads.weights[target] += rows.weights[i]
    loads.is_active[a] = loads.is_active[target] = True
    rows.counts[a] -= 1
    members = rows.members[a, : rows.counts[a]]
    for index in range(len(members)):
        if members[index] == i:
            members[index] = rows.members[a, len(members)]
    for b in range(costs.shape[1]):
        if costs[i, b] - costs[i, a] == rows.min_costs[a, b]:
            rows.min_costs[a, b] = np.inf
            for j in members:
                rows.min_costs[a, b] = min(rows.min_costs[a, b], costs[j, b] - costs[j, a])
    _add_row(rows, i, target)


@routine
def _find_best_move(
    rows: MovableRows, loads: ClusterLoads, a: int, b: int, best_gain: float
) -> tuple[float, int, int]:
    """Return the highest gain above `best_gain`, and the rows that would leave `a` and `b`."""
    costs, weights, leaving, entering = rows.costs, rows.weights, _NONE, _NONE
    loss = _compute_loss(loads, a, 0.0) + _compute_loss(loads, b, 0.0)
    members, others = rows.members[a, : rows.counts[a]], rows.members[b, : rows.counts[b]]
    max_count = rows.members.shape[1] - 1  # a swap needs one more slot
    for i in members:
        cost = costs[i, b] - costs[i, a]
        if loss - cost > best_gain and len(others) < max_count:
            gain = _compute_gain(loads, a, b, weights[i], cost, loss)
            if gain > best_gain:
                best_gain, leaving = gain, i
    for j in others:
        cost = costs[j, a] - costs[j, b]
        if loss - cost > best_gain and len(members) < max_count:
            gain = _compute_gain(loads, a, b, -weights[j], cost, loss)
            if gain > best_gain:
                best_gain, leaving, entering = gain, _NONE, j
        if loss - cost - rows.min_costs[a, b] > best_gain:
            for i in members:
                swap_cost = cost + (costs[i, b] - costs[i, a])
                if loss - swap_cost > best_gain:
                    gain = _compute_gain(loads, a, b, weights[i] - weights[j], swap_cost, loss)
                    if gain > best_gain:
                        best_gain, leaving, entering = gain, i, j
    return best_gain, leaving, entering


@kernel
def apply_best_moves(rows: MovableRows, loads: ClusterLoads) -> None:
    """Apply the best shift or swap of each active cluster."""
    for a in range(len(loads.weights)):
        if not loads.is_active[a]:
            continue
        best_gain, leaving, entering, other = 0.0, _NONE, _NONE, _NONE
        own_loss, loads.is_active[a] = _compute_loss(loads, a, 0.0), False
        for b in range(len(loads.weights)):
            exit_cost, entry_cost = rows.min_costs[a, b], rows.min_costs[b, a]
            min_cost = min(exit_cost, entry_cost, exit_cost + entry_cost)
            if b != a and own_loss + _compute_loss(loads, b, 0.0) - min_cost > best_gain:
                gain, i, j = _find_best_move(rows, loads, a, b, best_gain)
                if gain > best_gain:
                    best_gain, leaving, entering, other = gain, i, j, b
        if leaving != _NONE:
            _move_row(rows, loads, leaving, other)
        if entering != _NONE:
            _move_row(rows, loads, entering, a)
