"""Leiden's local moves, in synchronous batches that do not depend on the thread count.

The nodes of a batch choose their communities in parallel. One thread then applies the moves that
still gain, and the neighbors of the moved nodes become active again.

The gain of joining a community is the edge weight to it, less `penalty` times the product of the
two strengths.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel
from ..task_queue import TaskQueue, claim_task, close_queue, finish_task, get_range
from .graph import (
    Accumulator,
    Graph,
    add_weights,
    clear_weights,
    find_best_label,
    gather_labels,
    prefetch_edges,
)

_PROPOSE, _APPLY, _ACTIVATE = range(3)
_NEW_COMMUNITY, _NO_MOVE = -1, -2
_MIN_GAIN = 1e-12  # of the node's strength, so that rounding causes no cycle of moves


class Communities(NamedTuple):
    labels: Array
    totals: Array  # of the strengths in each community
    sizes: Array
    empty_labels: Array  # a stack
    n_empty: Array  # one element


class Sweep(NamedTuple):
    nodes: Array
    batch_size: int
    targets: Array  # for each of `nodes`, as is the next
    weight_changes: Array  # the edge weight to the target, less that to the node's own community
    is_active: Array  # by node
    gain: Array  # one element


@inline
def _propose_move(
    graph: Graph,
    state: Communities,
    penalty: float,
    sweep: Sweep,
    position: int,
    accumulator: Accumulator,
) -> None:
    node = sweep.nodes[position]
    prefetch_edges(graph, sweep.nodes, position)
    count = gather_labels(graph, node, state.labels, accumulator.edge_labels)
    add_weights(graph, node, accumulator)
    own, strength = state.labels[node], graph.strengths[node]
    own_weight, rate = accumulator.weights[own], penalty * strength
    target, gain = find_best_label(accumulator, count, state.totals, rate)
    sweep.weight_changes[position] = (accumulator.weights[target] if gain > 0 else 0) - own_weight
    clear_weights(accumulator, count)
    own_gain = own_weight - rate * (state.totals[own] - strength) + _MIN_GAIN * strength
    target = target if gain > 0 else _NEW_COMMUNITY
    sweep.targets[position] = target if max(gain, 0.0) > own_gain else _NO_MOVE
    sweep.is_active[node] = False


@inline
def _apply_move(
    graph: Graph, state: Communities, penalty: float, sweep: Sweep, position: int
) -> None:
    node, target = sweep.nodes[position], sweep.targets[position]
    own, strength = state.labels[node], graph.strengths[node]
    is_possible = state.sizes[own] > 1
    if target != _NEW_COMMUNITY:
        is_possible = state.sizes[target] > 0
    change = strength - state.totals[own] + (state.totals[target] if target >= 0 else 0.0)
    gain = sweep.weight_changes[position] - penalty * strength * change
    if not (is_possible and gain > 0):  # an earlier move in the batch has outdated this one
        sweep.targets[position], sweep.is_active[node] = _NO_MOVE, True
        return
    if target == _NEW_COMMUNITY:
        state.n_empty[0] -= 1
        target = state.empty_labels[state.n_empty[0]]
    state.labels[node] = target
    state.totals[own], state.totals[target] = (
        state.totals[own] - strength,
        state.totals[target] + strength,
    )
    state.sizes[own], state.sizes[target] = state.sizes[own] - 1, state.sizes[target] + 1
    if not state.sizes[own]:
        state.empty_labels[state.n_empty[0]], state.totals[own] = own, 0.0
        state.n_empty[0] += 1
    sweep.gain[0] += gain


@inline
def _activate_neighbors(graph: Graph, labels: Array, node: int, is_active: Array) -> None:
    label = labels[node]
    for target in graph.targets[graph.starts[node] : graph.stops[node]]:
        if labels[np.uint32(target)] != label:
            is_active[np.uint32(target)] = True


@kernel
def run_sweep(
    queue: TaskQueue,
    graph: Graph,
    state: Communities,
    penalty: float,
    sweep: Sweep,
    accumulator: Accumulator,
) -> None:
    """Run tasks of a sweep, whose steps are its batches."""
    for _ in range(queue.max_tasks):
        step, phase, part, n_parts = claim_task(queue)
        first = step * sweep.batch_size
        if phase < 0:
            return
        if first >= len(sweep.nodes):
            close_queue(queue)
            return
        start, stop = get_range(part, n_parts, min(sweep.batch_size, len(sweep.nodes) - first))
        for position in range(first + start, first + stop):
            if phase == _PROPOSE:
                _propose_move(graph, state, penalty, sweep, position, accumulator)
            elif sweep.targets[position] == _NO_MOVE:
                continue
            elif phase == _APPLY:
                _apply_move(graph, state, penalty, sweep, position)
            else:
                _activate_neighbors(graph, state.labels, sweep.nodes[position], sweep.is_active)
        finish_task(queue)
