"""Hamerly's bounds, for data of which no quantized copy is stored.

A row's margin is a lower bound on its distance to any other center minus its distance to the
assigned center.
"""

import numpy as np

from ..jit import Array, inline, kernel
from ..neighbors.distance_bounds import (
    TILE,
    EncodedRows,
    TileQuantizer,
    Tiles,
    compute_error_bound,
    compute_lower_bound,
    fill_tile,
)
from ..neighbors.tile_search import (
    QuantizedCenters,
    TileWorkspace,
    estimate_tile,
    reset_candidates,
    select_nearest,
)
from ..simd import bits, load, load_padded, lowest_bit, maximum, minimum, splat, sqrt, store
from .elkan import ROUND_DOWN


@kernel
def decrease_margins(margins: Array, labels: Array, decrements: Array) -> int:
    """Subtract `decrements[labels[i]]` from each margin. Return the count of margins <= 0."""
    n_exhausted = 0
    for i in range(len(margins)):
        margins[i] = margins[i] * np.float32(ROUND_DOWN) - decrements[np.uint32(labels[i])]
        n_exhausted += margins[i] <= 0
    return n_exhausted


@inline
def _relabel_tile(
    X: Array,
    row_indices: Array,
    quantizer: TileQuantizer,
    centers: QuantizedCenters,
    labels: Array,
    margins: Array,
    buffers: tuple[TileWorkspace, Tiles, EncodedRows],
) -> None:
    workspace, tile, staging = buffers
    fill_tile(tile, 0, X, row_indices, quantizer, staging)
    n_centers, error = len(centers.exact), compute_error_bound(tile, 0, quantizer)
    threshold = estimate_tile(X, row_indices, tile, 0, centers, workspace, n_centers, error)
    select_nearest(X, row_indices, centers, workspace, n_centers, threshold)
    nearest = second = splat(np.float32(np.inf), TILE)
    for center in range(n_centers):
        q = load(workspace.estimates, (center, 0), TILE)
        nearest, second = minimum(q, nearest), minimum(maximum(q, nearest), second)
    margin = compute_lower_bound(second, error) * np.float32(ROUND_DOWN) - sqrt(threshold)
    store(workspace.margins, (0, 0), margin)
    for lane in range(TILE):
        i = row_indices[lane]
        labels[i], margins[i] = workspace.labels[lane], workspace.margins[0, lane]


@kernel
def relabel_rows(
    X: Array,
    quantizer: TileQuantizer,
    centers: QuantizedCenters,
    labels: Array,
    margins: Array,
    queue: Array,
    buffers: tuple[TileWorkspace, Tiles, EncodedRows],
) -> None:
    """Relabel the rows with margin <= 0, and recompute their margins. `queue` is a buffer."""
    n_queued = 0
    for first in range(0, len(margins), TILE):
        in_bounds = (1 << min(TILE, len(margins) - first)) - 1
        exhausted = bits(load_padded(margins, first, TILE) <= 0) & in_bounds
        while exhausted:
            queue[n_queued] = first + lowest_bit(exhausted)
            exhausted &= exhausted - 1
            n_queued += 1
    queue[n_queued : n_queued + TILE] = queue[max(n_queued, 1) - 1]
    reset_candidates(buffers[0], len(centers.exact))
    for first in range(0, n_queued, TILE):
        _relabel_tile(X, queue[first : first + TILE], quantizer, centers, labels, margins, buffers)
