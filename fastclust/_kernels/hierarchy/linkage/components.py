"""Connected components of the graph that links points closer than a threshold."""

from typing import Any

import numpy as np

from ...graph.union_find import find_root, union_roots
from ...jit import Array, kernel
from ...simd import bits, convert, load_padded, lowest_bit
from .cluster_costs import get_sq_distance

_LANES = 16


@kernel
def union_tile(
    bounds: Array,
    top: int,
    left: int,
    scale: float,
    lower_bounds: Array,
    limit: float,
    points: Any,
    parents: Array,
    column_roots: Array,
) -> bool:
    """Union the pairs of a tile whose squared distance is below `limit`.

    `bounds` times `scale` are lower bounds on those distances. `column_roots` is a float64
    workspace with the tile's width. Return whether any bound is below both `limit` and
    `lower_bounds` at either of its points, so that a candidate list would accept it.
    """
    width, scaled_limit, has_candidates = len(column_roots), limit / scale, False
    for column in range(width):
        column_roots[column] = find_root(parents, left + column)
    for r in range(len(bounds)):
        row, root = bounds[r], find_root(parents, top + r)
        for j in range(max(0, top + r + 1 - left), width, _LANES):
            values = convert(load_padded(row, j, _LANES), np.float64)
            lanes = bits(values < scaled_limit) & ((1 << min(width - j, _LANES)) - 1)
            if not lanes:
                continue
            accepted = bits(values < load_padded(lower_bounds, left + j, _LANES))
            has_candidates |= lanes & (accepted | bits(values < lower_bounds[top + r])) != 0
            # In a dense component, nearly all pairs are already connected.
            roots = load_padded(column_roots, j, _LANES)
            lanes &= bits(roots < float(root)) | bits(roots > float(root))
            while lanes:
                column, lanes = j + lowest_bit(lanes), lanes & (lanes - 1)
                other = find_root(parents, left + column)
                if other != root and get_sq_distance(points, top + r, left + column) < limit:
                    union_roots(parents, root, other)
                    root = other = min(root, other)
                column_roots[column] = other
    return has_candidates
