"""The silhouette's intra-cluster and nearest-cluster distances, for many partitions at once.

Rows are sorted into cells: groups that have the same label in every partition. One pass sums the
distances by cell, and adds each cell's sum to its cluster in every partition.
"""

from typing import Any, NamedTuple

import numpy as np

from ..distances.pairwise import WIDTH, compute_four_rows_to_tile, compute_row_to_tile
from ..jit import Array, inline, kernel
from ..simd import Vector, load, minimum, splat, store, store_within, where

TILES_PER_BLOCK = 4  # tiles that reuse each row that is loaded


class SilhouetteCells(NamedTuple):
    is_last: Array  # whether each row is the last of its cell
    clusters: Array  # (partitions, rows padded to whole tiles): IDs unique across partitions
    offsets: Array  # partition p has the clusters offsets[p]:offsets[p + 1]
    sizes: Array  # float64


@inline
def _flush_cell(cells: SilhouetteCells, i: int, cell_sum: Vector, sums: Array) -> Vector:
    """If row `i` ends its cell, add `cell_sum` to `sums` and return 0. Otherwise return it."""
    if not cells.is_last[i]:
        return cell_sum
    for p in range(len(cells.clusters)):
        index = cells.clusters[p, i], 0
        store(sums, index, load(sums, index, WIDTH) + cell_sum)
    return splat(0.0, WIDTH)


@inline
def _reduce_tile(
    cells: SilhouetteCells, t: int, sums: Array, within: Array, between: Array
) -> None:
    for p in range(len(cells.clusters)):
        labels = load(cells.clusters, (p, t * WIDTH), WIDTH)
        own_sum = splat(0.0, WIDTH)
        min_mean = splat(np.inf, WIDTH)
        for c in range(cells.offsets[p], cells.offsets[p + 1]):
            total = load(sums, (c, 0), WIDTH)
            own_sum = where(labels == c, total, own_sum)
            min_mean = where(labels == c, min_mean, minimum(total / cells.sizes[c], min_mean))
        store_within(within[p], t * WIDTH, own_sum)
        store_within(between[p], t * WIDTH, min_mean)


@kernel
def fill_silhouette_terms(
    start: int,
    stop: int,
    stride: int,
    metric_kernel: Any,
    X: Array,
    packed: Array,
    cells: SilhouetteCells,
    sums: Array,
    within: Array,
    between: Array,
) -> None:
    """Fill the intra-cluster distance sums `within` and the nearest-cluster means `between`.

    Block b is the TILES_PER_BLOCK tiles that start at b * stride * TILES_PER_BLOCK. `sums` is a
    (TILES_PER_BLOCK, clusters + 1, WIDTH) buffer, whose last row holds the current cell's sum.
    """
    carry, is_last = sums.shape[1] - 1, cells.is_last
    for block in range(start, stop):
        first = block * stride * TILES_PER_BLOCK
        tiles = range(first, min(first + TILES_PER_BLOCK, len(packed)))
        sums[:] = 0
        for i in range(0, len(X), 4):
            has_boundary = i + 4 > len(X) or is_last[i] | is_last[i + 1] | is_last[i + 2]
            for t in tiles:
                tile_sums = sums[t - first]
                cell_sum = load(tile_sums, (carry, 0), WIDTH)
                if i + 4 <= len(X):
                    a, b, c, d = compute_four_rows_to_tile(metric_kernel, X, i, packed, t)
                    if has_boundary:
                        cell_sum = _flush_cell(cells, i, cell_sum + a, tile_sums)
                        cell_sum = _flush_cell(cells, i + 1, cell_sum + b, tile_sums)
                        cell_sum = _flush_cell(cells, i + 2, cell_sum + c, tile_sums)
                    else:
                        cell_sum = cell_sum + a + b + c
                    cell_sum = _flush_cell(cells, i + 3, cell_sum + d, tile_sums)
                else:
                    for row in range(i, len(X)):
                        distances = compute_row_to_tile(metric_kernel, X[row], packed, t)
                        cell_sum = _flush_cell(cells, row, cell_sum + distances, tile_sums)
                store(tile_sums, (carry, 0), cell_sum)
        for t in tiles:
            _reduce_tile(cells, t, sums[t - first], within, between)
