"""Müllner's generic algorithm on a matrix.

Each pair of clusters belongs to one of the two: a singleton has its pairs with higher singletons,
and a union has its pairs with all older clusters. `min_distances` is a lower bound on the distances
of a cluster's pairs, and is exact until the neighbor that attained it is merged.
"""

from typing import NamedTuple

import numpy as np

from ...argmin import SCAN_WIDTH, find_argmin
from ...jit import Array, inline, kernel, routine
from ...simd import Vector, bits, lane_min, load_padded, lowest_bit, minimum, splat, where
from . import matrix
from .lance_williams import Rule
from .matrix import Arena, initialize_arena, load_prefetched


class RowMinima(NamedTuple):
    """Each slot's candidate for its nearest neighbor."""

    min_distances: Array  # infinity in the padding
    neighbors: Array
    searched_at: Array  # the merge count at its last search
    is_singleton: Array  # 1.0 or 0.0


@inline
def _load_singletons(segment: Array, is_singleton: Array, first: int) -> Vector:
    distances = load_prefetched(segment, first)
    return where(load_padded(is_singleton, first, SCAN_WIDTH) > 0, distances, np.inf)


@routine
def _find_min_singleton(segment: Array, is_singleton: Array) -> tuple[int, float]:
    lanes = splat(np.inf, SCAN_WIDTH)
    for first in range(0, len(segment), SCAN_WIDTH):
        lanes = minimum(_load_singletons(segment, is_singleton, first), lanes)
    min_distance = lane_min(lanes)
    for first in range(0, len(segment), SCAN_WIDTH):
        matches = bits(_load_singletons(segment, is_singleton, first) == min_distance)
        if matches:
            return first + lowest_bit(matches), min_distance
    return 0, min_distance


@inline
def _search_higher_singletons(arena: Arena, minima: RowMinima, slot: int) -> None:
    segment = arena.condensed[matrix.get_upper_slice(arena, slot)]
    column, min_distance = _find_min_singleton(segment, minima.is_singleton[slot + 1 :])
    minima.min_distances[slot] = min_distance * arena.scale
    minima.neighbors[slot] = slot + 1 + column
    minima.searched_at[slot] = arena.counts[0].merges


@kernel
def find_row_minima(start: int, stop: int, arena: Arena, minima: RowMinima) -> None:
    for slot in range(start, stop):
        _search_higher_singletons(arena, minima, slot)


@kernel
def run_generic(stop: int, arena: Arena, minima: RowMinima, rule: Rule, table: Array) -> bool:
    """Merge closest pairs until there are `stop` merges. Return False if the distances overflow.

    The slots of the next pair are left in the arena's counts, as `first` and `second`.
    """
    initialize_arena(arena)
    counts = arena.counts[0]
    min_distances, neighbors, searched_at, is_singleton = minima
    while counts.merges < len(arena.merges):
        slot = find_argmin(min_distances)
        if not abs(min_distances[slot]) < np.inf:
            return False
        other = neighbors[slot]
        if 0 <= arena.created_at[other] <= searched_at[slot]:
            counts.first, counts.second = min(slot, other), max(slot, other)
            if counts.merges == stop:
                break
            matrix.merge_clusters(arena, rule, False, table, counts.first, counts.second)
            min_distances[counts.first], is_singleton[slot], is_singleton[other] = np.inf, 0, 0
            slot = counts.second
        if arena.created_at[slot]:
            neighbors[slot], min_distances[slot] = matrix.find_nearest(arena, slot, False)
            searched_at[slot] = counts.merges
        else:
            _search_higher_singletons(arena, minima, slot)
    return True
