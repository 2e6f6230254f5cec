"""Assignment that keeps no bounds and no copy of the rows between steps."""

import numpy as np

from ..._data.dataset import LocalDataset
from ..._data.dense import DenseDataset
from ..._kernels.argmin import pad_to_scan_width
from ..._kernels.centroids import medians
from ..._kernels.distances import nan_distances, pairwise
from ..._kernels.jit import Array
from ...neighbors.index import Labeler
from .base import Assigner


class StatelessAssigner(Assigner):
    """Repeats one Euclidean nearest-neighbor search in each step."""

    def __init__(self, data: LocalDataset, labeler: Labeler) -> None:
        super().__init__(data)
        self._labeler = labeler

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        self._labeler(self.data, centers, self.labels)


class ManhattanAssigner(Assigner[DenseDataset]):
    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        data, packed = self.data, pairwise.pack_rows(centers, filler=np.inf)
        kernel = nan_distances.assign_manhattan_labels if data.has_missing else medians.label_rows

        def label_range(start: int, stop: int) -> None:
            distances = np.full((4, pad_to_scan_width(len(centers))), np.inf)
            kernel(start, stop, data.X, packed, self.labels, distances)

        data.workers.parallel_for(label_range, data.n, 8 + 0.1 * packed.size)
