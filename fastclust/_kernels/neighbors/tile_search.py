"""Nearest-center search by tiles: estimate all distances, and resolve ambiguous rows exactly."""

from typing import NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel, routine
from ..rows import get_row
from ..simd import (
    Vector,
    bits,
    convert,
    load,
    load_padded,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    store_within,
    where,
)
from .distance_bounds import (
    BATCH,
    TILE,
    EncodedRows,
    ErrorBound,
    TileQuantizer,
    Tiles,
    allocate_aligned,
    compute_error_bound,
    compute_lower_bound,
    compute_max_estimate,
    compute_upper_bound,
    estimate_sq_distances,
    fill_tile,
    may_be_clipped,
)

_LABEL_BINS, _RATIO_BINS = 16, 8
KEYS_PER_LABEL = _LABEL_BINS * _RATIO_BINS


class QuantizedCenters(NamedTuple):
    exact: Array  # float64 (k, features)
    quantized: EncodedRows
    scale: float


class TileWorkspace(NamedTuple):
    """One thread's buffers: the candidate centers of a tile, and the results for its rows."""

    candidates: Array  # ascending, and padded to whole batches by repeating the last
    estimates: Array  # (candidates, TILE)
    margins: Array  # (candidates, TILE): used by the Elkan and Hamerly kernels
    labels: Array  # (TILE,)
    sq_distances: Array  # (TILE,)


def allocate_tile_workspace(n_centers: int) -> TileWorkspace:
    size = n_centers + BATCH
    estimates, margins = allocate_aligned((2, size, TILE), np.float32)
    return TileWorkspace(
        np.empty(size, np.uint32), estimates, margins, np.empty(TILE, np.int32), np.empty(TILE)
    )


@inline
def pad_candidates(candidates: Array, n_candidates: int) -> None:
    for slot in range(n_candidates, n_candidates + BATCH):
        candidates[slot] = candidates[n_candidates - 1]


@inline
def _fill_estimates(
    tiles: Tiles, t: int, centers: QuantizedCenters, workspace: TileWorkspace, n_candidates: int
) -> Vector:
    """Fill `workspace.estimates`, and return each row's minimum."""
    min_estimate = splat(np.float32(np.inf), TILE)
    for first in range(0, n_candidates, BATCH):
        batch = workspace.candidates[first:]
        q0, q1, q2, q3 = estimate_sq_distances(
            tiles, t, centers.quantized, batch, centers.exact.shape[1]
        )
        store(workspace.estimates, (first, 0), q0)
        store(workspace.estimates, (first + 1, 0), q1)
        store(workspace.estimates, (first + 2, 0), q2)
        store(workspace.estimates, (first + 3, 0), q3)
        min_estimate = minimum(min_estimate, minimum(minimum(q0, q1), minimum(q2, q3)))
    return min_estimate


@routine
def _compute_exact_radii(
    X: Array,
    row_indices: Array,
    centers: QuantizedCenters,
    workspace: TileWorkspace,
    n_candidates: int,
    mask: int,
) -> None:
    """Compute the scaled distance to the center of minimum estimate, for the lanes in `mask`.

    The results, which are not squared, go to `workspace.sq_distances`.
    """
    argmin, min_estimate = splat(np.int32(0), TILE), splat(np.float32(np.inf), TILE)
    for slot in range(n_candidates):
        q = load(workspace.estimates, (slot, 0), TILE)
        argmin = where(q < min_estimate, workspace.candidates[slot], argmin)
        min_estimate = minimum(q, min_estimate)
    store(workspace.labels, 0, argmin)
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        squared = compute_sq_distance(
            get_row(X, row_indices[lane]), centers.exact[workspace.labels[lane]]
        )
        distance = np.sqrt(squared) * centers.scale * (1 + 2.0**-20)
        workspace.sq_distances[lane] = distance if squared < np.inf else np.nan


@inline
def estimate_tile(
    X: Array,
    row_indices: Array,
    tiles: Tiles,
    t: int,
    centers: QuantizedCenters,
    workspace: TileWorkspace,
    n_candidates: int,
    error: ErrorBound,
) -> Vector:
    """Fill the estimates, and return the threshold above which a center cannot be the nearest.

    The threshold is NaN for a row whose distances are not finite.
    """
    radius = compute_upper_bound(_fill_estimates(tiles, t, centers, workspace, n_candidates), error)
    is_clipped = may_be_clipped(tiles, t, radius)
    if bits(is_clipped):
        _compute_exact_radii(X, row_indices, centers, workspace, n_candidates, bits(is_clipped))
        radius = where(
            is_clipped, convert(load(workspace.sq_distances, 0, TILE), np.float32), radius
        )
    return compute_max_estimate(radius, error)


@inline
def select_nearest(
    X: Array,
    row_indices: Array,
    centers: QuantizedCenters,
    workspace: TileWorkspace,
    n_candidates: int,
    threshold: Vector,
) -> None:
    """Fill `workspace.labels`, by exact distances where several estimates are <= `threshold`."""
    labels = n_close = splat(np.int32(0), TILE)
    for slot in range(n_candidates):
        is_close = load(workspace.estimates, (slot, 0), TILE) <= threshold
        labels = where(is_close, workspace.candidates[slot], labels)
        n_close = where(is_close, n_close + 1, n_close)
    store(workspace.labels, 0, labels)
    ambiguous = bits(n_close > 1)
    if not ambiguous:
        return
    store(workspace.sq_distances, 0, splat(np.inf, TILE))
    for slot in range(n_candidates):
        mask = bits(load(workspace.estimates, (slot, 0), TILE) <= threshold) & ambiguous
        while mask:
            lane, center = lowest_bit(mask), workspace.candidates[slot]
            mask &= mask - 1
            squared = compute_sq_distance(get_row(X, row_indices[lane]), centers.exact[center])
            if squared < workspace.sq_distances[lane]:
                workspace.labels[lane], workspace.sq_distances[lane] = center, squared


@inline
def _compute_sort_keys(workspace: TileWorkspace, n_centers: int) -> Vector:
    """Return keys that order rows by label, second-nearest center, and ratio of the two estimates.

    Rows in a cluster's interior then share tiles, and so do rows along one boundary.
    """
    labels = second_labels = load(workspace.labels, 0, TILE)
    nearest = second = splat(np.float32(np.inf), TILE)
    for center in range(n_centers):
        q = load(workspace.estimates, (center, 0), TILE)
        nearest = where(labels == center, q, nearest)
        q = where(labels == center, np.inf, q)
        second_labels, second = where(q < second, center, second_labels), minimum(q, second)
    bins = convert(minimum(maximum(nearest / second * _RATIO_BINS, 0), _RATIO_BINS - 1), np.int32)
    return (labels * _LABEL_BINS + (second_labels & (_LABEL_BINS - 1))) * _RATIO_BINS + bins


@inline
def reset_candidates(workspace: TileWorkspace, n_centers: int) -> None:
    """Make every center a candidate."""
    for center in range(n_centers):
        workspace.candidates[center] = center
    pad_candidates(workspace.candidates, n_centers)


@inline
def _quantize_rows(
    tile: Tiles,
    X: Array,
    first: int,
    stop: int,
    row_indices: Array,
    quantizer: TileQuantizer,
    staging: EncodedRows,
) -> None:
    for lane in range(TILE):
        row_indices[lane] = min(first + lane, stop - 1)
    fill_tile(tile, 0, X, row_indices, quantizer, staging)


@kernel
def bound_second_nearest(
    start: int,
    stop: int,
    X: Array,
    quantizer: TileQuantizer,
    centers: QuantizedCenters,
    labels: Array,
    factors: Array,
    bounds: Array,
    workspace: TileWorkspace,
    tile: Tiles,
    row_indices: Array,
    staging: EncodedRows,
) -> None:
    """Fill `bounds` with a lower bound on each row's `factors[c]` * squared distance to center c.

    The bound holds for every c other than the row's label. `factors` must be at most 1.
    """
    reset_candidates(workspace, len(factors))
    for first in range(start, stop, TILE):
        _quantize_rows(tile, X, first, stop, row_indices, quantizer, staging)
        error = compute_error_bound(tile, 0, quantizer)
        tile_labels = load_padded(labels, first, TILE)
        _fill_estimates(tile, 0, centers, workspace, len(factors))
        min_estimate = splat(np.float32(np.inf), TILE)
        for center in range(len(factors)):
            q = load(workspace.estimates, (center, 0), TILE) * factors[center]
            min_estimate = minimum(where(tile_labels == center, np.inf, q), min_estimate)
        distances = convert(compute_lower_bound(min_estimate, error), np.float64) / quantizer.scale
        store_within(bounds[:stop], first, distances * distances)


@kernel
def label_rows(
    start: int,
    stop: int,
    X: Array,
    quantizer: TileQuantizer,
    centers: QuantizedCenters,
    labels: Array,
    keys: Array,
    workspace: TileWorkspace,
    tile: Tiles,
    row_indices: Array,
    staging: EncodedRows,
) -> bool:
    """Fill `labels[start:stop]` with the nearest centers, and the sort `keys` unless it is empty.

    Return False if a row contains NaN or infinity, or its squares overflow.
    """
    n_centers = len(centers.exact)
    reset_candidates(workspace, n_centers)
    for first in range(start, stop, TILE):
        _quantize_rows(tile, X, first, stop, row_indices, quantizer, staging)
        error = compute_error_bound(tile, 0, quantizer)
        threshold = estimate_tile(X, row_indices, tile, 0, centers, workspace, n_centers, error)
        if bits(threshold == threshold) != (1 << TILE) - 1:
            return False
        select_nearest(X, row_indices, centers, workspace, n_centers, threshold)
        store_within(labels[:stop], first, load(workspace.labels, 0, TILE))
        if len(keys):
            store_within(keys[:stop], first, _compute_sort_keys(workspace, n_centers))
    return True
