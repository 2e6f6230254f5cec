"""Neighbor search in a block of the distance matrix, whose values may be only lower bounds.

A block is an array of exact distances, or a `QuantizedBlock` that is computed tile by tile in the
cache. Its pairs are ranked by the key max(distance, the column's floor), and a pair in the same
group is ignored.
"""

from typing import Any, NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, dispatch_by_type, inline, kernel
from ..rows import get_row, prefetch_row
from ..simd import bits, load, load_padded, lowest_bit, maximum
from .distance_bounds import allocate_aligned
from .lists import NeighborLists, insert_sorted
from .quantized import LANES, ROW_BATCH, QuantizedRows, fill_all_bounds

SCAN_WIDTH = 32
TILE_WIDTH = 128  # so that a tile stays in the L1 cache


class Span(NamedTuple):
    """A block's range of rows and of columns."""

    top: int
    bottom: int
    left: int
    right: int


class QuantizedBlock(NamedTuple):
    rows: QuantizedRows  # of all queries
    columns: QuantizedRows  # of all points, packed
    slots: Array  # a buffer of `ROW_BATCH` indices


class Axis(NamedTuple):
    """The state of all queries or all points."""

    groups: Array
    floors: Array  # in the dtype of the block and padded by `SCAN_WIDTH`, as are `limits`
    limits: Array  # finite: only keys up to a row's limit are of interest


def allocate_tile(dtype: type) -> Array:
    return allocate_aligned((ROW_BATCH, TILE_WIDTH), dtype)


@inline
def _count_tiles(span: Span) -> int:
    return -((span.top - span.bottom) // ROW_BATCH) * -((span.left - span.right) // TILE_WIDTH)


@inline
def _get_tile(span: Span, index: int) -> Span:
    column, row = divmod(index, -((span.top - span.bottom) // ROW_BATCH))
    top, left = span.top + row * ROW_BATCH, span.left + column * TILE_WIDTH
    return Span(top, min(top + ROW_BATCH, span.bottom), left, min(left + TILE_WIDTH, span.right))


@inline
def _copy_tile(block: Array, span: Span, tile: Span, out: Array) -> None:
    for r in range(tile.bottom - tile.top):
        source = block[tile.top - span.top + r, tile.left - span.left : tile.right - span.left]
        for j in range(len(source)):
            out[r, j] = source[j]


@inline
def _compute_tile(block: QuantizedBlock, span: Span, tile: Span, out: Array) -> None:
    for r in range(tile.bottom - tile.top):
        block.slots[r] = tile.top + r
    blocks = slice(tile.left // LANES, -(-tile.right // LANES))
    columns = QuantizedRows(block.columns.codes[blocks], block.columns.stats[blocks])
    fill_all_bounds(block.rows, block.slots[: tile.bottom - tile.top], columns, out)


# Fill `out` with one tile of the block at `span`.
_fill_tile = dispatch_by_type({np.ndarray: _copy_tile, QuantizedBlock: _compute_tile})


@inline
def _find_hits(values: Any, i: int, j: int, right: int, rows: Axis, columns: Axis) -> int:
    """Return the mask of the columns from `j` whose keys are within the limit of row `i`."""
    is_near = maximum(values, load(columns.floors, j, SCAN_WIDTH)) <= rows.limits[i]
    is_other = load_padded(columns.groups, j, SCAN_WIDTH) != rows.groups[i]
    return bits(is_near & is_other) & ((1 << min(right - j, SCAN_WIDTH)) - 1)


@inline
def _insert_candidate(lists: NeighborLists, axis: Axis, row: int, index: int, key: float) -> None:
    if key <= axis.limits[row]:
        insert_sorted(lists, row, index, np.float64(key))
        axis.limits[row] = min(axis.limits[row], lists.distances[row, -1])


@inline
def merge_row(
    row: Array,
    i: int,
    left: int,
    right: int,
    rows: Axis,
    columns: Axis,
    is_mirrored: bool,
    lists: NeighborLists,
) -> None:
    """Merge the values of row `i`, for the columns `left` to `right`, into `lists`."""
    for j in range(left, right, SCAN_WIDTH):
        values = load(row, j - left, SCAN_WIDTH)
        is_near_column = values <= load(columns.limits, j, SCAN_WIDTH)
        if not bits((values <= rows.limits[i]) | is_near_column):
            continue
        hits = _find_hits(values, i, j, right, rows, columns)
        while hits:
            column = j + lowest_bit(hits)
            hits &= hits - 1
            key = max(row[column - left], columns.floors[column])
            _insert_candidate(lists, rows, i, column, key)
        hits = bits(is_near_column) if is_mirrored else 0
        while hits:
            column = j + lowest_bit(hits)
            hits &= hits - 1
            if column < right and columns.groups[column] != rows.groups[i]:
                key = max(row[column - left], rows.floors[i])
                _insert_candidate(lists, columns, column, i, key)


@kernel
def select_nearest(
    block: Any,
    span: Span,
    rows: Axis,
    columns: Axis,
    is_mirrored: bool,
    lists: NeighborLists,
    buffer: Array,
) -> None:
    """Merge a block into the `lists` of its rows and, if `is_mirrored`, of its columns too."""
    for index in range(_count_tiles(span)):
        top, bottom, left, right = tile = _get_tile(span, index)
        _fill_tile(block, span, tile, buffer)
        for i in range(top, bottom):
            merge_row(buffer[i - top], i, left, right, rows, columns, is_mirrored, lists)


@kernel
def collect_pairs(
    block: Any,
    span: Span,
    rows: Axis,
    columns: Axis,
    buffer: Array,
    pairs: Array,
    pair_values: Array,
) -> int:
    """List the pairs whose keys are within their row's limit, and return their count."""
    n_pairs = 0
    for index in range(_count_tiles(span)):
        top, bottom, left, right = tile = _get_tile(span, index)
        _fill_tile(block, span, tile, buffer)
        for i in range(top, bottom):
            row = buffer[i - top]
            for j in range(left, right, SCAN_WIDTH):
                values = load(row, j - left, SCAN_WIDTH)
                if not bits(values <= rows.limits[i]):
                    continue
                hits = _find_hits(values, i, j, right, rows, columns)
                while hits:
                    column = j + lowest_bit(hits)
                    hits &= hits - 1
                    pairs[0, n_pairs], pairs[1, n_pairs] = i, column
                    pair_values[n_pairs] = row[column - left]
                    n_pairs += 1
    return n_pairs


@kernel
def refine_candidates(
    start: int,
    stop: int,
    queries: Array,
    points: Any,
    floors: Array,
    candidates: NeighborLists,
    sq_scale: float,
    n_neighbors: int,
    lists: NeighborLists,
) -> None:
    """Fill a range of `lists` with the exact keys of the `candidates` that could be nearest.

    `queries` holds only the rows of that range. `candidates` has lower bounds times `sq_scale`.
    """
    width = candidates.indices.shape[1]
    for i in range(start, stop):
        for rank in range(width):
            index, limit = candidates.indices[i, rank], lists.distances[i, n_neighbors - 1]
            if index < 0 or candidates.distances[i, rank] > limit * sq_scale:
                break
            prefetch_row(points, max(candidates.indices[i, min(rank + 2, width - 1)], 0))
            distance = compute_sq_distance(queries[i - start], get_row(points, index))
            insert_sorted(lists, i, index, max(distance, floors[index]))


@kernel
def fill_pair_distances(queries: Array, points: Any, pairs: Array, out: Array) -> None:
    for pair in range(len(out)):
        out[pair] = compute_sq_distance(queries[pairs[0, pair]], get_row(points, pairs[1, pair]))


@kernel
def insert_pairs(pairs: Array, keys: Array, lists: NeighborLists) -> None:
    for pair in range(len(keys)):
        if keys[pair] <= lists.distances[pairs[0, pair], -1]:
            insert_sorted(lists, pairs[0, pair], pairs[1, pair], keys[pair])


@kernel
def fill_code_sq_norms(start: int, stop: int, codes: Array, out: Array) -> None:
    for i in range(start, stop):
        total, row = np.int64(0), codes[i]
        for j in range(len(row)):
            total += np.int32(row[j]) * np.int32(row[j])
        out[i] = total
