"""Entries of SciPy's matrix, bit for bit, by replaying the updates that led to them."""

from typing import Any, NamedTuple

import numpy as np

from ...distances.pairwise import compute_pair_distance, get_condensed_offset
from ...jit import Array, inline, kernel, routine
from .lance_williams import Rule, update_distance


class MergeHistory(NamedTuple):
    """Nodes are numbered as in a linkage matrix, but in the order of merging."""

    X: Array
    sizes: Array  # by node
    children: Array  # by merge, as is the next: the lower slot first
    heights: Array  # as SciPy rounds them, or NaN until they are needed
    calls: Array  # (rows, 3): a stack of two nodes and a stage
    values: Array  # a stack of results
    budget: Array  # shape (1,): remaining distance evaluations. Below 0, results are invalid


@inline
def append_merge(history: MergeHistory, step: int, i: int, j: int) -> int:
    """Record the union of nodes `i` and `j`, and return its node."""
    history.children[step, 0], history.children[step, 1], node = i, j, len(history.X) + step
    history.sizes[node] = history.sizes[i] + history.sizes[j]
    return node


@kernel
def append_merges(start: int, history: MergeHistory, merges: Array, nodes: Array) -> None:
    """Record the `merges` of slots from `start` on. `nodes` has each slot's node."""
    for step in range(start, len(merges)):
        low, high = int(merges[step, 0]), int(merges[step, 1])
        nodes[high] = append_merge(history, step, nodes[low], nodes[high])


@inline
def _push_call(calls: Array, depth: int, a: int, b: int) -> int:
    calls[depth, 0], calls[depth, 1], calls[depth, 2] = max(a, b), min(a, b), 0
    return depth + 1


@routine
def replay_distance(history: MergeHistory, metric_kernel: Any, rule: Rule, a: int, b: int) -> float:
    """Return SciPy's distance between two nodes, as updated when the newer one was created."""
    X, sizes, children, heights, calls, values, budget = history
    n, depth, count = len(X), _push_call(calls, 0, a, b), 0
    while depth and budget[0] >= 0:
        newer, older, stage = calls[depth - 1]
        if newer < n:
            values[count] = compute_pair_distance(metric_kernel, X, newer, older)
            depth, count = depth - 1, count + 1
            budget[0] -= 1
            continue
        i, j = children[newer - n]
        calls[depth - 1, 2] += 1
        if stage < 2:
            depth = _push_call(calls, depth, j if stage else i, older)
        elif stage == 2 and rule.squared and np.isnan(heights[newer - n]):
            depth = _push_call(calls, depth, i, j)
        else:
            if stage == 3:
                count -= 1
                heights[newer - n] = values[count]
            depth, count = depth - 1, count - 1
            d_ij = heights[newer - n] if rule.squared else 0.0
            parts = values[count - 1], values[count], d_ij, sizes[i], sizes[j], sizes[older]
            values[count - 1] = update_distance(rule, *parts)
    return values[0]


@kernel
def replay_pairs(
    history: MergeHistory, metric_kernel: Any, rule: Rule, pairs: Array, out: Array
) -> None:
    for index in range(len(pairs)):
        out[index] = replay_distance(history, metric_kernel, rule, pairs[index, 0], pairs[index, 1])


@kernel
def has_near_ties(
    is_complete: bool, equal_weights: bool, values: Array, sizes: Array, merges: Array, rtol: float
) -> bool:
    """Return whether a third cluster was within `rtol` of any merge's height from either side.

    This replays a chain's `merges` on the condensed `values` and the `sizes`, and overwrites both.
    """
    n = len(sizes)
    for step in range(len(merges)):
        a, b = int(merges[step, 0]), int(merges[step, 1])
        source, target, limit = min(a, b), max(a, b), merges[step, 2] * (1 + rtol)
        size = sizes[source] + sizes[target]
        fraction = 0.5 if equal_weights else sizes[source] / size
        sizes[source] = sizes[target] = 0
        for other in range(n):
            if sizes[other]:
                index = get_condensed_offset(min(target, other), n) + max(target, other)
                x, y = (
                    values[get_condensed_offset(min(source, other), n) + max(source, other)],
                    values[index],
                )
                if min(x, y) <= limit:
                    return True
                values[index] = max(x, y) if is_complete else y + (x - y) * fraction
        sizes[target] = size
    return False
