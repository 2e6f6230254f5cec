"""Assignment with one bound per row: the margin by which every other center is farther away.

Hamerly (2010), "Making k-means even faster".
"""

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.centroids import elkan, exact, hamerly
from ..._kernels.jit import Array
from ..._kernels.neighbors.distance_bounds import TILE
from ...neighbors.brute import estimate_row_cost
from ...neighbors.tile_quantizer import TileIndex
from .base import Assigner


class HamerlyAssigner(Assigner[DenseDataset]):
    """Computes exact distances for the rows whose margins are no longer positive."""

    def __init__(self, data: DenseDataset) -> None:
        super().__init__(data)
        self._margins = np.zeros(data.n)
        self._relabeled_fraction = 1.0  # of the rows, in the last step

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        data = self.data
        cost = 1 + self._relabeled_fraction * estimate_row_cost(data, len(centers))
        if sq_shifts is None:
            self._margins[:], sq_shifts = 0, np.zeros(1)
        arguments = data.for_kernels, centers, sq_shifts, self.labels, self._margins
        counts = data.workers.parallel_for(exact.relabel_rows, data.n, cost, *arguments)
        self._relabeled_fraction = sum(counts) / data.n


def compute_margin_losses(sq_shifts: Array, scale: float) -> Array:
    """Return how much a margin can shrink in each cluster: its drift plus the largest other."""
    drift = np.empty(len(sq_shifts), np.float32)
    elkan.fill_drift(sq_shifts, scale, drift)
    second, first = np.sort(np.append(drift, np.float32(0)))[-2:]
    with np.errstate(over="ignore"):
        return drift + np.where(drift == first, second, first)


def relabel_block(block: DenseDataset, centers: Array, labels: Array, margins: Array) -> None:
    """Relabel the rows whose float32 `margins`, in the block's scale, are no longer positive."""
    index = TileIndex(centers, block.quantizer, block.workers)
    shortlist, tile, _, staging = index.allocate_workspace()
    queue, workspace = np.empty(block.n + TILE, np.uint32), (shortlist, tile, staging)
    hamerly.relabel_rows(
        block.for_kernels, index.quantizer, index.centers, labels, margins, queue, workspace
    )
