"""Prim's spanning tree on a matrix."""

import numpy as np

from ...argmin import SCAN_WIDTH, find_argmin
from ...jit import Array, inline, kernel
from ...simd import load_padded, minimum, store_within
from . import matrix
from .matrix import Arena, initialize_arena, load_prefetched
from .merges import record_merge


@inline
def _relax_distances(min_distances: Array, segment: Array, scale: float) -> None:
    for j in range(0, len(segment), SCAN_WIDTH):
        # A row in the tree keeps its NaN, which `find_argmin` skips.
        closer = minimum(
            load_prefetched(segment, j) * scale, load_padded(min_distances, j, SCAN_WIDTH)
        )
        store_within(min_distances[: len(segment)], j, closer)


@kernel
def run_prim(stop: int, arena: Arena, min_distances: Array, row: Array) -> None:
    """Resume until there are `stop` merges, with SciPy's ties.

    `min_distances` are those to the tree, and `row` is a workspace. Both start as infinity.
    """
    initialize_arena(arena)
    counts = arena.counts[0]
    while counts.merges < stop:
        newest = counts.first
        min_distances[newest] = np.nan
        upper = arena.condensed[matrix.get_upper_slice(arena, newest)]
        _relax_distances(min_distances[newest + 1 :], upper, arena.scale)
        if len(arena.lower_triangle):
            _relax_distances(
                min_distances, arena.lower_triangle[matrix.get_lower_slice(newest)], arena.scale
            )
        else:
            matrix.remove_active(arena, newest)
            lower = arena.singletons[: matrix.count_lower_singletons(arena, newest)]
            matrix.copy_column(arena, newest, lower, row)
            _relax_distances(min_distances, row[:newest], 1.0)
        counts.first = find_argmin(min_distances)
        record_merge(arena.merges, counts.merges, newest, counts.first, min_distances[counts.first])
        counts.merges += 1
