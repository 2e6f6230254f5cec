"""An inverted file: the points by k-means cluster, of which each query probes the nearest few.

Jégou, Douze and Schmid (2011), "Product quantization for nearest neighbor search".
"""

import math
from dataclasses import replace

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.labels import sort_by_label
from .._data.matrix import as_read_only
from .._kernels.jit import Array
from .._kernels.neighbors import probes
from .._kernels.neighbors.block_search import SCAN_WIDTH, Axis, allocate_tile
from .._kernels.neighbors.lists import NeighborLists, allocate_lists
from .._kernels.neighbors.quantized import LANES, pack_points
from ..centroids import partition_rows
from ..neighbors.block_search import refine_candidates
from ..neighbors.blocks import BlockMatrix, PairFilter
from ..neighbors.points import Coordinates
from ..neighbors.quantized_bounds import BoundedPoints, BoundQuantizer

_MIN_CLUSTER_SIZE = 128  # on average, so that little of each packed block is padding
_PACKED_BLOCKS = 32  # at once, which bounds the temporary copy
_SERIAL = ThreadExecutor(1)


class InvertedFile:
    def __init__(
        self,
        points: Coordinates,
        quantizer: BoundQuantizer,
        is_candidate: Array,
        rng: np.random.Generator,
        workers: ThreadExecutor,
    ) -> None:
        self._points, self._floors = points, np.zeros(points.n)
        # A candidate gets an exact distance if its estimate is within about its usual error.
        self._refinement_scale = quantizer.sq_scale * (1 + quantizer.tolerance / 3)
        self._quantizer = quantizer = quantizer._replace(tolerance=0.0)
        n_clusters = int(min(points.n / _MIN_CLUSTER_SIZE, 4 * math.sqrt(points.n)))
        is_cosine = points.norms is not None
        centers, self.labels = partition_rows(points.values, n_clusters, is_cosine, rng, workers)
        self._centers = replace(points, values=as_read_only(centers), norms=None)
        self._bounded_centers = BoundedPoints.from_points(self._centers, quantizer, workers)
        self.pair_cost = self._bounded_centers.pair_cost
        self.sizes = np.bincount(self.labels[is_candidate], minlength=n_clusters)
        self.order = sort_by_label(self.labels, n_clusters)[0].astype(np.intp)
        self._lists = self._allocate_lists(self.order[is_candidate[self.order]])
        n_blocks, cost = self._lists.block_starts[-1], LANES * (50 + points.n_features)
        workers.parallel_for(self._pack_blocks, n_blocks, cost)

    def _allocate_lists(self, members: Array) -> probes.InvertedLists:
        block_starts = np.append(0, np.cumsum(-(-self.sizes // LANES)))
        paddings = LANES * block_starts[:-1] - (self.sizes.cumsum() - self.sizes)
        indices = np.full(LANES * block_starts[-1] + SCAN_WIDTH, -1, np.int32)
        indices[np.arange(len(members)) + paddings.repeat(self.sizes)] = members
        floors = np.where(indices < 0, np.inf, -np.inf).astype(np.float32)
        packed = self._quantizer.quantizer.allocate_blocks(len(indices) - SCAN_WIDTH)
        columns = Axis(indices, floors, np.full_like(floors, -np.inf))
        return probes.InvertedLists(packed, block_starts, columns)

    def _pack_blocks(self, start: int, stop: int) -> None:
        for first in range(start, stop, _PACKED_BLOCKS):
            last = min(first + _PACKED_BLOCKS, stop)
            indices = self._lists.columns.groups[first * LANES : last * LANES]
            rows = self._quantizer.quantize(self._points.take(indices.clip(0)), _SERIAL)
            pack_points(*rows.codes, *(part[first:last] for part in self._lists.packed))

    def rank_clusters(self, rows: Array) -> Array:
        """Return the clusters of each of the points `rows`, from the nearest to the farthest."""
        return self._centers.compute_cross(self._points.take(rows)).argsort(axis=1, kind="stable")

    def scan(self, rows: Array, n_probes: int, width: int) -> NeighborLists:
        """Return the `width` other points nearest to `rows`, in their `n_probes` nearest clusters.

        The distances are scaled estimates.
        """
        queries = self._points.take(rows)
        matrix = BlockMatrix(queries, self._centers, self._bounded_centers, _SERIAL)
        assert matrix.bounded_rows
        pair_filter = PairFilter.from_sets(queries, self._centers)
        probed = matrix.select_smallest(n_probes, pair_filter).indices[:, :n_probes]

        candidates = allocate_lists(len(rows), width)
        limits = np.full(len(rows), np.finfo(np.float32).max, np.float32)
        state = self._lists, Axis(rows.astype(np.int32), limits, limits), candidates
        tile = allocate_tile(np.float32)
        # The nearest cluster comes first, since its points exclude most of the others.
        for clusters in np.split(probed, [1], axis=1)[:n_probes]:
            order, ends = sort_by_label(clusters.flatten(), len(self.sizes))
            query_indices = (order // clusters.shape[1]).astype(np.intp)
            probes.scan_clusters(matrix.bounded_rows.codes, query_indices, ends, *state, tile)
        candidates.indices[:] = self._lists.columns.groups[candidates.indices]  # -1 stays -1
        return candidates

    def refine(self, rows: Array, candidates: NeighborLists, n_neighbors: int) -> NeighborLists:
        """Return the nearest of the `candidates` of `rows`, with exact distances."""
        arguments = self._floors, candidates, self._refinement_scale, n_neighbors, _SERIAL
        return refine_candidates(self._points.take(rows), self._points, *arguments)
