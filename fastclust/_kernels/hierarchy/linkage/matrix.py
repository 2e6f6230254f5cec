"""The distances between clusters, over a read-only condensed matrix.

Updating a condensed matrix in place traverses two columns for each merge, and every step misses the
cache. Here each active cluster has a full row of its own, so a merge writes one row. The distance
between two clusters is current in the row of the newer one, and the older one copies it from there
when its own row is next needed.

A cluster's slot is its highest row index. Columns are in slot order, and are compacted as clusters
merge.

A matrix that fits the cache is instead copied into a square, in which a merge also writes columns.
Points with few features need no condensed matrix: computing a distance is faster than reading one.
"""

from typing import NamedTuple

import numpy as np

from ...argmin import SCAN_WIDTH, find_argmin
from ...distances.pairwise import (
    WIDTH,
    EuclideanDistance,
    compute_row_to_tile,
    get_condensed_offset,
)
from ...jit import Array, inline, kernel, routine
from ...simd import Vector, load, load_padded, prefetch, store_within, where
from .lance_williams import Rule, merge_rows
from .merges import record_merge

SPARE_ROWS = 40  # for singletons, beyond one for each merged cluster
N_LISTS = 8
_TRANSPOSE_BLOCK = 256  # columns
_COLUMN_PREFETCH = 64  # reads in flight along a column
_ROW_PREFETCH = 512  # the prefetch distance along a row
_SCATTER_COST = 64  # columns that a sequential pass covers in the time of one scattered write
_MAX_CACHED_ROWS = 500  # rows, up to which a matrix needs no prefetching

_FIELDS = "merges n_columns singletons unions free used depth first second"
COUNTS = np.dtype([(name, np.int64) for name in _FIELDS.split()])


class Arena(NamedTuple):
    """The state of a matrix algorithm. Its width is the row count, padded for `find_argmin`."""

    condensed: Array
    lower_triangle: Array  # stored row by row, so that no column is traversed; or empty
    points: Array  # packed by column, if they replace both triangles; or empty
    metric_kernel: EuclideanDistance  # for `points`
    scale: float  # a power of two that keeps squares in range
    sizes: Array  # by column; 0 for padding and for a merged cluster
    columns: Array  # by slot
    lists: Array  # (N_LISTS, width): the memory of the last N_LISTS fields
    rows: Array
    is_square: bool  # whether `rows` starts with all the distances, and infinity elsewhere
    counts: Array  # one COUNTS, all zero at the start
    merges: Array  # (rows - 1, 3)
    slots: Array  # by column
    row_indices: Array  # by slot, as are the next two: the cluster's row, or -1
    created_at: Array  # the merge count at its creation: 0 for a singleton, -1 once merged
    updated_at: Array  # the merge count when its row was last refreshed
    singletons: Array  # the slots of unmerged rows, ascending
    unions: Array  # the slots of merged clusters, oldest first
    free: Array  # rows to reuse
    old_columns: Array  # scratch space for compaction


@inline
def initialize_arena(arena: Arena) -> None:
    """Make every row a singleton, unless the merging has begun."""
    counts, n = arena.counts[0], len(arena.merges) + 1
    if counts.n_columns == 0:
        counts.n_columns = counts.singletons = n
        for slot in range(n):
            arena.slots[slot] = arena.columns[slot] = arena.singletons[slot] = slot
            arena.row_indices[slot], arena.created_at[slot] = slot if arena.is_square else -1, 0


@kernel
def fill_square(condensed: Array, scale: float, square: Array) -> None:
    """Expand the distances, with infinity on the diagonal and in the padding."""
    n, offset = len(square), 0
    for i in range(n):
        row, segment = square[i], condensed[offset : offset + n - 1 - i]
        row[i], row[n:], offset = np.inf, np.inf, offset + len(segment)
        for j in range(len(segment)):
            row[np.uintp(i + 1 + j)] = square[np.uintp(i + 1 + j), i] = segment[j] * scale


@inline
def _bisect(slots: Array, count: int, keys: Array, key: int) -> int:
    """Count the first `count` of `slots`, sorted by `keys`, whose key is below `key`."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[slots[middle]] < key else (low, middle)
    return low


@inline
def _remove_at(slots: Array, position: int, count: int) -> None:
    tail = slots[position:count]
    for i in range(len(tail) - 1):
        tail[i] = tail[i + 1]


@inline
def remove_active(arena: Arena, slot: int) -> None:
    counts = arena.counts[0]
    if arena.created_at[slot]:
        position = _bisect(arena.unions, counts.unions, arena.created_at, arena.created_at[slot])
        _remove_at(arena.unions, position, counts.unions)
        counts.unions -= 1
    else:
        _remove_at(arena.singletons, count_lower_singletons(arena, slot), counts.singletons)
        counts.singletons -= 1


@kernel
def fill_lower_triangle(start: int, stop: int, condensed: Array, n: int, out: Array) -> None:
    """Copy a range of columns into rows, in blocks that use whole cache lines on both sides."""
    for first in range(start, stop, _TRANSPOSE_BLOCK):
        last = min(first + _TRANSPOSE_BLOCK, stop)
        for top in range(0, last - 1, 8):
            for j in range(max(first, top + 1), last):
                prefetch(condensed, get_condensed_offset(top + 8 + (j & 7), n) + j)
                segment = out[(j * (j - 1) >> 1) + top :]
                prefetch(segment, 16)  # the cache line that is written two passes later
                if top + 8 <= j:
                    for i in range(8):
                        segment[i] = condensed[np.uintp(get_condensed_offset(top + i, n) + j)]
                else:
                    for i in range(j - top):
                        segment[i] = condensed[get_condensed_offset(top + i, n) + j]


@inline
def load_prefetched(segment: Array, first: int) -> Vector:
    """Load a vector from a segment that is too short for the hardware prefetcher."""
    for offset in range(0, SCAN_WIDTH, 8):
        prefetch(segment, first + offset + _ROW_PREFETCH)
    return load_padded(segment, first, SCAN_WIDTH)


@inline
def _store_active(sizes: Array, row: Array, first: int, distances: Vector) -> None:
    """Store a vector of distances, with infinity where there is no cluster."""
    store_within(row, first, where(load_padded(sizes, first, SCAN_WIDTH) > 0, distances, np.inf))


@inline
def _copy_segment(arena: Arena, segment: Array, first: int, singletons: Array, out: Array) -> None:
    """Copy the distances to `singletons` into `out`. `segment` starts at slot `first`."""
    scale, columns = arena.scale, arena.columns
    if arena.counts[0].n_columns <= len(arena.merges):
        for slot in singletons:
            prefetch(segment, slot - first + _ROW_PREFETCH)
            out[np.uintp(columns[np.uintp(slot)])] = segment[np.uintp(slot - first)] * scale
        return
    # Before the first compaction, columns are slots. Distances to unions are overwritten later.
    sizes, target = arena.sizes[first:], out[first : first + len(segment)]
    for j in range(0, len(segment), SCAN_WIDTH):
        _store_active(sizes, target, j, load_prefetched(segment, j) * scale)


@inline
def get_upper_slice(arena: Arena, slot: int) -> slice:
    """Locate the distances from `slot` to all higher slots in the condensed matrix."""
    n = len(arena.merges) + 1
    return slice(get_condensed_offset(slot, n) + slot + 1, get_condensed_offset(slot, n) + n)


@inline
def get_lower_slice(slot: int) -> slice:
    """Locate the distances from `slot` to all lower slots in the lower triangle."""
    return slice(slot * (slot - 1) >> 1, slot * (slot + 1) >> 1)


@inline
def count_lower_singletons(arena: Arena, slot: int) -> int:
    return _bisect(arena.singletons, arena.counts[0].singletons, arena.columns, arena.columns[slot])


@inline
def copy_column(arena: Arena, slot: int, before: Array, out: Array) -> None:
    """Copy the distances from `slot` to the lower slots `before` into their columns of `out`."""
    condensed, scale, n = arena.condensed, arena.scale, len(arena.merges) + 1
    ahead = before[_COLUMN_PREFETCH:] if n > _MAX_CACHED_ROWS else before[:0]
    for i in range(len(before)):
        if i < len(ahead):
            prefetch(condensed, get_condensed_offset(ahead[i], n) + slot)
        distance = condensed[np.uintp(get_condensed_offset(before[i], n) + slot)]
        out[np.uintp(arena.columns[np.uintp(before[i])])] = distance * scale


@inline
def _read_distances(arena: Arena, slot: int, out: Array) -> None:
    """Copy the distances from a singleton to the others into their columns of `out`."""
    before = arena.singletons[: count_lower_singletons(arena, slot)]
    after = arena.singletons[len(before) + 1 : arena.counts[0].singletons]
    _copy_segment(arena, arena.condensed[get_upper_slice(arena, slot)], slot + 1, after, out)
    if len(arena.lower_triangle):
        _copy_segment(arena, arena.lower_triangle[get_lower_slice(slot)], 0, before, out)
    else:
        copy_column(arena, slot, before, out)


@inline
def _compute_distances(arena: Arena, slot: int, out: Array) -> None:
    """Compute a singleton's distance to every column. Those to unions are overwritten later."""
    points, column = arena.points, arena.columns[slot]
    point = points[column // WIDTH, :, column % WIDTH]
    for first in range(0, len(out), WIDTH):
        distances = compute_row_to_tile(arena.metric_kernel, point, points, first // WIDTH)
        store_within(out, first, where(load(arena.sizes, first, WIDTH) > 0, distances, np.inf))
    out[column] = np.inf


@inline
def compute_ward_factor(a: float, b: float) -> float:
    """Return Ward's squared distance over that between centroids, for weights `a` and `b`."""
    return 2 * a * b / (a + b)


@inline
def _fill_row(arena: Arena, slot: int, row: Array, is_weighted: bool) -> None:
    if len(arena.points):
        _compute_distances(arena, slot, row)
    else:
        row[:] = np.inf
        _read_distances(arena, slot, row)
    if is_weighted:
        size = arena.sizes[arena.columns[slot]]
        for other in arena.singletons[: arena.counts[0].singletons]:
            column = arena.columns[other]
            row[column] *= np.sqrt(compute_ward_factor(size, arena.sizes[column]))


@inline
def _copy_union_distances(arena: Arena, slot: int, row: Array, step: int) -> None:
    """Copy the distances to the clusters created after merge `step`, from their own rows."""
    rows, column = arena.rows, arena.columns[slot]
    count = arena.counts[0].unions
    unions = arena.unions[_bisect(arena.unions, count, arena.created_at, step + 1) : count]
    for i, other in enumerate(unions):
        upcoming = np.uintp(unions[min(i + _COLUMN_PREFETCH, len(unions) - 1)])
        prefetch(rows, (arena.row_indices[upcoming], column))
        row_index = np.uintp(arena.row_indices[np.uintp(other)])
        row[np.uintp(arena.columns[np.uintp(other)])] = rows[row_index, column]


@inline
def _mask_merged(arena: Arena, row: Array, step: int) -> None:
    """Write infinity in the columns of the clusters removed after merge `step`."""
    merges = arena.merges[step : arena.counts[0].merges]
    if len(merges) > len(row) // _SCATTER_COST:
        for first in range(0, len(row), SCAN_WIDTH):
            _store_active(arena.sizes, row, first, load_prefetched(row, first))
        return
    for slot in merges[:, 0]:
        column = arena.columns[int(slot)]
        if column >= 0:
            row[column] = np.inf


@inline
def _round_up(count: int) -> int:
    return (count + SCAN_WIDTH - 1) & -SCAN_WIDTH


@inline
def refresh_row(arena: Arena, slot: int, is_weighted: bool) -> int:
    """Bring a cluster's row up to date, and return its index.

    `is_weighted` scales the distances between singletons, as Ward needs with sample weights.
    """
    if arena.is_square:
        return slot
    counts, is_new = arena.counts[0], arena.row_indices[slot] < 0
    if is_new and counts.free:
        counts.free -= 1
        arena.row_indices[slot] = arena.free[counts.free]
    elif is_new:
        arena.row_indices[slot] = counts.used
        counts.used += 1
    row = arena.rows[arena.row_indices[slot]][: _round_up(counts.n_columns)]
    if is_new:
        _fill_row(arena, slot, row, is_weighted)
    else:
        _mask_merged(arena, row, arena.updated_at[slot])
    _copy_union_distances(arena, slot, row, 0 if is_new else arena.updated_at[slot])
    arena.updated_at[slot] = counts.merges
    return arena.row_indices[slot]


@inline
def find_nearest(arena: Arena, slot: int, is_weighted: bool) -> tuple[int, float]:
    """Return the nearest cluster's slot, the lowest on a tie, and its distance."""
    row = arena.rows[refresh_row(arena, slot, is_weighted)]
    column = find_argmin(row[: _round_up(arena.counts[0].n_columns)])
    return arena.slots[column], row[column]


@inline
def release_row(arena: Arena, slot: int) -> None:
    counts = arena.counts[0]
    if arena.row_indices[slot] >= 0 and not arena.is_square:
        arena.free[counts.free], arena.row_indices[slot] = arena.row_indices[slot], -1
        counts.free += 1


@inline
def _move_points(points: Array, sources: Array) -> None:
    for column, source in enumerate(sources):
        for j in range(points.shape[1]):
            points[column // WIDTH, j, column % WIDTH] = points[source // WIDTH, j, source % WIDTH]


@routine
def _compact_columns(arena: Arena) -> None:
    """Drop the columns of merged clusters, so that rows become shorter."""
    counts, sources, n_active = arena.counts[0], arena.old_columns, 0
    for column in range(counts.n_columns):
        slot = arena.slots[column]
        if arena.created_at[slot] < 0:
            arena.columns[slot] = -1
        else:
            arena.slots[n_active], arena.sizes[n_active] = slot, arena.sizes[column]
            arena.columns[slot], sources[n_active] = n_active, column
            n_active += 1
    counts.n_columns, arena.sizes[n_active:] = n_active, 0
    _move_points(arena.points, sources[:n_active])
    for slot in arena.slots[:n_active]:
        if arena.row_indices[slot] >= 0:
            row = arena.rows[arena.row_indices[slot]]
            for column in range(n_active):
                prefetch(row, sources[column] + _ROW_PREFETCH)
                row[column] = row[np.uintp(sources[column])]
            row[n_active : _round_up(n_active)] = np.inf


@inline
def _write_columns(arena: Arena, low: int, high: int) -> None:
    """Update a square, in which `singletons` starts with all active clusters, and drop `low`."""
    rows, count = arena.rows, np.uintp(0)
    for slot in arena.singletons[: len(rows) - arena.counts[0].merges]:
        row = rows[np.uintp(slot)]
        row[np.uintp(low)], row[np.uintp(high)] = np.inf, rows[high, np.uintp(slot)]
        arena.singletons[count] = slot
        count += np.uintp(slot != low)


@inline
def merge_clusters(
    arena: Arena, rule: Rule, is_weighted: bool, table: Array, low: int, high: int
) -> None:
    """Merge the clusters in two slots. The union keeps the higher."""
    counts, sizes = arena.counts[0], arena.sizes
    row_i = arena.rows[refresh_row(arena, low, is_weighted)]
    row_j = arena.rows[refresh_row(arena, high, is_weighted)]
    i, j = arena.columns[low], arena.columns[high]
    height, n_i, n_j = row_j[i], sizes[i], sizes[j]
    sizes[i] = sizes[j] = 0
    merge_rows(rule, row_i, row_j, height, n_i, n_j, sizes[: _round_up(counts.n_columns)], table)
    sizes[j] = n_i + n_j
    record_merge(arena.merges, counts.merges, low, high, height)

    if arena.is_square:
        _write_columns(arena, low, high)
    else:
        remove_active(arena, low)
        remove_active(arena, high)
        arena.unions[counts.unions] = high
        counts.unions += 1
        release_row(arena, low)
    counts.merges += 1
    arena.created_at[low] = -1
    arena.created_at[high] = arena.updated_at[high] = counts.merges
    if 2 * (counts.singletons + counts.unions + SCAN_WIDTH) < counts.n_columns:
        _compact_columns(arena)
