"""Lists of nearest neighbors, sorted by (distance, index), with vectorized insertion."""

from typing import Any, NamedTuple

import numpy as np

from ..emitter import Lowering, make_lowering, primitive
from ..jit import Array, inline
from ..simd import Vector, bits, load, maximum, minimum, splat, store, where

_LANES = 8
_MIN_SKIPPED_ENTRIES = 40  # fewer cost less than a mispredicted branch


class NeighborLists(NamedTuple):
    """One list per row, padded to whole vectors. An empty entry has index -1 and is infinite."""

    indices: Array
    distances: Array


def allocate_lists(n_rows: int, n_neighbors: int) -> NeighborLists:
    shape = n_rows, -(-n_neighbors // _LANES) * _LANES
    return NeighborLists(np.full(shape, -1, np.int32), np.full(shape, np.inf))


@primitive
def _shift_lanes(_: Any, previous: Any, current: Any) -> Lowering:
    """Return `current` moved up by one lane, with the last lane of `previous` in lane 0."""
    lanes = range(current.lanes - 1, 2 * current.lanes - 1)
    return make_lowering(
        current, (previous, current), lambda e: e.shuffle(e.values[0], e.values[1], lanes)
    )


@inline
def _load_entries(
    lists: NeighborLists, row: int, j: int, index: int, distance: float
) -> tuple[Vector, Vector, Vector]:
    """Return the distances, the indices, and 1 where an entry precedes the new one, or else 0."""
    distances = load(lists.distances, (row, j), _LANES)
    indices = load(lists.indices, (row, j), _LANES)
    precedes = (distances < distance) | ((distances == distance) & (indices < index))
    return distances, indices, where(precedes, splat(np.int32(1), _LANES), 0)


@inline
def insert_sorted(lists: NeighborLists, row: int, index: int, distance: float) -> None:
    """Insert a neighbor into the list of `row`, and drop that list's last entry."""
    j = lists.indices.shape[1] - _LANES
    distances, indices, kept = _load_entries(lists, row, j, index, distance)
    while j >= 0:
        previous = splat(-np.inf, _LANES), indices, splat(np.int32(1), _LANES)
        if j:
            previous = _load_entries(lists, row, j - _LANES, index, distance)
        is_new = _shift_lanes(previous[2], kept) > 0
        moved_distances = maximum(_shift_lanes(previous[0], distances), distance)
        moved_indices = where(is_new, index, _shift_lanes(previous[1], indices))
        store(lists.distances, (row, j), minimum(distances, moved_distances))
        store(lists.indices, (row, j), where(kept > 0, indices, moved_indices))
        if j >= _MIN_SKIPPED_ENTRIES and bits(is_new):
            return
        j, (distances, indices, kept) = j - _LANES, previous
