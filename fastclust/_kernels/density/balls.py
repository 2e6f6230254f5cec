"""The weight of the points in a ball, by a kd-tree that counts whole subtrees at once.

Per-point arrays are in tree order, and padded to whole leaves.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel
from ..neighbors.kd_tree import LEAF_SIZE
from ..neighbors.packets import (
    PacketTree,
    Stack,
    compute_distances,
    load_leaf_values,
    push_children,
    push_root,
    read_entry,
)
from ..simd import (
    bits,
    lane_max,
    lane_min,
    lane_sum,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    where,
)

# The rows of `balls`, which has a lane for each query. A negative radius disables its lane.
_RADIUS, _DEFICIT, _MAX_INSIDE, _MIN_OUTSIDE = range(4)
_MAX_GROWTH = 16.0  # of a radius, while none is known to be large enough


class WeightedTree(NamedTuple):
    tree: PacketTree
    weights: Array
    node_weights: Array


def allocate_balls() -> Array:
    return np.empty((4, LEAF_SIZE))


@inline
def _weigh_balls(
    index: WeightedTree,
    queries: PacketTree,
    query_leaf: int,
    balls: Array,
    stack: Stack,
    is_full: bool,
) -> None:
    """Subtract the weight in each ball from its deficit, at least until that is not positive.

    If `is_full`, subtract all of it, and bound the distances inside and outside of the ball.
    """
    (tree, weights, node_weights), packet = index, queries.leaves[query_leaf]
    radii, depth = load(balls, (_RADIUS, 0), LEAF_SIZE), push_root(tree, 1, packet, stack)
    while depth:
        depth -= 1
        node, leaf, bounds = read_entry(tree, stack, depth)
        deficits, is_active = load(balls, (_DEFICIT, 0), LEAF_SIZE), bounds <= radii
        if is_full:
            outside = load(balls, (_MIN_OUTSIDE, 0), LEAF_SIZE)
            store(
                balls, (_MIN_OUTSIDE, 0), where(bounds > radii, minimum(bounds, outside), outside)
            )
        else:
            is_active = is_active & (deficits > 0)
        if not bits(is_active):
            continue
        farthest = compute_distances(packet, tree.boxes[node, 1], tree.boxes[node, 0], tree.p)
        is_inside, is_active = is_active & (farthest <= radii), is_active & (farthest > radii)
        store(balls, (_DEFICIT, 0), where(is_inside, deficits - node_weights[node], deficits))
        if is_full:
            inside = load(balls, (_MAX_INSIDE, 0), LEAF_SIZE)
            store(balls, (_MAX_INSIDE, 0), where(is_inside, maximum(farthest, inside), inside))
        active = bits(is_active)
        if active and leaf < 0:
            depth = push_children(tree, node, packet, is_active, stack, depth)
            continue
        while active:
            ball = balls[:, lowest_bit(active)]
            x = queries.points[query_leaf * LEAF_SIZE + lowest_bit(active)]
            active &= active - 1
            distances = compute_distances(tree.leaves[leaf], x, None, tree.p)
            is_near = distances <= ball[_RADIUS]
            ball[_DEFICIT] -= lane_sum(where(is_near, load_leaf_values(weights, leaf), 0))
            if is_full:
                ball[_MAX_INSIDE] = max(ball[_MAX_INSIDE], lane_max(where(is_near, distances, 0)))
                nearest_outside = lane_min(where(is_near, np.inf, distances))
                ball[_MIN_OUTSIDE] = min(ball[_MIN_OUTSIDE], nearest_outside)


@kernel
def fill_deficits(
    start: int,
    stop: int,
    index: WeightedTree,
    radius: float,
    min_weight: float,
    deficits: Array,
    balls: Array,
    stack: Stack,
) -> None:
    """Subtract the weight within `radius` from `min_weight`, until the result is not positive."""
    for leaf in range(start, stop):
        balls[_RADIUS], balls[_DEFICIT] = radius, min_weight
        _weigh_balls(index, index.tree, leaf, balls, stack, False)
        store(deficits, leaf * LEAF_SIZE, load(balls, (_DEFICIT, 0), LEAF_SIZE))


@kernel
def fill_core_radii(
    start: int,
    stop: int,
    index: WeightedTree,
    queries: PacketTree,
    min_weight: float,
    out: Array,
    balls: Array,
    stack: Stack,
) -> None:
    """Find the smallest radius that holds `min_weight` around each query in a range of leaves.

    Each trial radius moves one end of a bracket past itself, to a bound on the next distance.
    Trials interpolate the weights, and every third one bisects.
    """
    zeros = radii = splat(0.0, LEAF_SIZE)
    for leaf in range(start, stop):
        low, low_weights, high_weights, step = zeros, zeros, zeros, 0
        high = where(load(queries.leaves[leaf], (0, 0), LEAF_SIZE) < np.inf, np.inf, zeros)
        while bits(low < high):
            is_open, step = low < high, step + 1
            radii = where((low <= radii) & (radii < high), radii, low)
            store(balls, (_RADIUS, 0), where(is_open, radii, -1))
            balls[_DEFICIT], balls[_MAX_INSIDE], balls[_MIN_OUTSIDE] = min_weight, 0, np.inf
            _weigh_balls(index, queries, leaf, balls, stack, True)
            deficits = load(balls, (_DEFICIT, 0), LEAF_SIZE)
            totals = min_weight - deficits
            is_large, is_small = is_open & (deficits <= 0), is_open & (deficits > 0)
            high = where(is_large, load(balls, (_MAX_INSIDE, 0), LEAF_SIZE), high)
            low = where(is_small, load(balls, (_MIN_OUTSIDE, 0), LEAF_SIZE), low)
            low_weights = where(is_small, totals, low_weights)
            high_weights = where(is_large, totals, high_weights)
            fractions = zeros + 0.5
            if step % 3:
                fractions = 0.98 * (min_weight - low_weights) / (high_weights - low_weights)
            growth = minimum((1 + 0.02 * step * step) * min_weight / low_weights, _MAX_GROWTH)
            radii = where(high < np.inf, low + (high - low) * fractions, low * growth)
        store(out, leaf * LEAF_SIZE, high)
        radii = high  # the next leaf is near, so these are good first trials
