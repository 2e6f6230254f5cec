"""Elkan's bounds, stored per group of nearby rows so that the computation stays vectorized.

A group is a range of tiles. Its margin for a center is a lower bound, over its rows, on the
distance to that center minus the distance to the assigned one. Centers with a positive margin are
skipped.

When centers move, a margin decreases by the drift of its center and by that of the row's assigned
center. A center assigned to any row of the group has no positive margin, so the maximum drift among
the centers without one bounds the second term.
"""

from typing import NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel
from ..neighbors.distance_bounds import CLIP, TILE, TileQuantizer, Tiles, compute_error_bound
from ..neighbors.tile_search import (
    QuantizedCenters,
    TileWorkspace,
    estimate_tile,
    pad_candidates,
    select_nearest,
)
from ..rows import get_row, prefetch_row
from ..simd import (
    bits,
    lane_max,
    lane_min,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)

MIN_DRIFT = 2.0**-100
ROUND_DOWN = 1 - 2.0**-21


class RowGroups(NamedTuple):
    tiles: Tiles
    row_indices: Array  # (tiles, TILE): the row index in each lane
    labels: Array  # (tiles, TILE)
    margins: Array  # float32 (groups, centers padded with infinity to a multiple of TILE)
    tiles_per_group: int


@kernel
def fill_drift(sq_shifts: Array, scale: float, drift: Array) -> None:
    """Fill `drift` with each center's scaled shift, rounded up so that it is an upper bound."""
    for c, sq_shift in enumerate(sq_shifts):
        drift[c] = np.sqrt(sq_shift) * scale / ROUND_DOWN + (MIN_DRIFT if sq_shift else 0)


@inline
def _decrease_margins(margins: Array, drift: Array, candidates: Array) -> int:
    """Subtract the drift from `margins`, and write the centers with margin <= 0 to `candidates`.

    Return their count, or 0 if no label can change.
    """
    own_drift = splat(np.float32(0), TILE)
    for c in range(0, len(margins), TILE):
        own_drift = maximum(own_drift, where(load(margins, c, TILE) <= 0, load(drift, c, TILE), 0))
    max_own_drift = lane_max(own_drift)
    n_candidates = moved = 0
    for c in range(0, len(margins), TILE):
        decrement = load(drift, c, TILE) + max_own_drift
        remaining = load(margins, c, TILE) * ROUND_DOWN - decrement
        store(margins, c, remaining)
        exhausted = bits(remaining <= 0)
        moved |= exhausted & bits(decrement > 0)
        while exhausted:
            candidates[n_candidates] = c + lowest_bit(exhausted)
            exhausted &= exhausted - 1
            n_candidates += 1
    return n_candidates if moved and n_candidates > 1 else 0


@kernel
def relabel_groups(
    start: int,
    stop: int,
    X: Array,
    quantizer: TileQuantizer,
    centers: QuantizedCenters,
    drift: Array,
    groups: RowGroups,
    labels: Array,
    workspace: TileWorkspace,
) -> int:
    """Update `labels` after the centers moved by `drift`. Return the tile-center pair count."""
    sq_margins = workspace.margins
    tiles, n_evaluations, factor = groups.tiles, 0, 1 - quantizer.relative
    for g in range(start, stop):
        margins = groups.margins[g]
        count = _decrease_margins(margins, drift, workspace.candidates)
        if count == 0:
            continue
        pad_candidates(workspace.candidates, count)
        for slot in range(count):
            store(sq_margins, (slot, 0), splat(np.float32(np.inf), TILE))

        max_threshold = splat(np.float32(0), TILE)
        first = g * groups.tiles_per_group
        for t in range(first, min(first + groups.tiles_per_group, len(groups.row_indices))):
            row_indices, error = groups.row_indices[t], compute_error_bound(tiles, t, quantizer)
            threshold = estimate_tile(X, row_indices, tiles, t, centers, workspace, count, error)
            select_nearest(X, row_indices, centers, workspace, count, threshold)
            max_threshold = maximum(max_threshold, threshold)
            for slot in range(count):
                difference = load(workspace.estimates, (slot, 0), TILE) - threshold
                store(sq_margins, (slot, 0), minimum(difference, load(sq_margins, (slot, 0), TILE)))
            new_labels = load(workspace.labels, 0, TILE)
            changed = bits(new_labels != load(groups.labels, (t, 0), TILE))
            store(groups.labels, (t, 0), new_labels)
            while changed:
                lane = lowest_bit(changed)
                changed &= changed - 1
                labels[row_indices[lane]] = workspace.labels[lane]
            n_evaluations += count

        for slot in range(count):
            # A difference of squares gives the smallest margin at the largest threshold.
            distance = (
                sqrt(maximum(load(sq_margins, (slot, 0), TILE) + max_threshold, 0)) * ROUND_DOWN
            )
            margins[workspace.candidates[slot]] = lane_min(distance - sqrt(max_threshold)) * factor
    return n_evaluations


@kernel
def initialize_margins(
    start: int,
    stop: int,
    X: Array,
    centers: Array,
    scale: float,
    groups: RowGroups,
    separations: Array,
) -> None:
    """Use the triangle inequality: a row within r of center a has margin >= |a - c| - 2r at c."""
    row_indices, labels = groups.row_indices.flat, groups.labels.flat
    group_size, cached_label = groups.tiles_per_group * TILE, -1
    for g in range(start, stop):
        margins, end, sq_radius = groups.margins[g], min((g + 1) * group_size, X.shape[0]), 0.0
        margins[:] = np.inf
        for index in range(g * group_size, end):
            prefetch_row(X, row_indices[min(index + 16, X.shape[0] - 1)])
            label = labels[index]
            squared = compute_sq_distance(get_row(X, row_indices[index]), centers[label])
            sq_radius = max(sq_radius, squared)
            if index + 1 < end and labels[index + 1] == label:
                continue
            if label != cached_label:
                cached_label = label
                for c in range(len(centers)):
                    squared = compute_sq_distance(centers[label], centers[c])
                    separation = np.sqrt(squared) * scale * ROUND_DOWN
                    separations[c] = min(separation, CLIP)  # infinity would never decrease to 0
            diameter, sq_radius = 2 * np.sqrt(sq_radius) * scale / ROUND_DOWN, 0.0
            for c in range(0, len(margins), TILE):
                bounds = load(separations, c, TILE) - diameter
                store(margins, c, minimum(bounds, load(margins, c, TILE)))
