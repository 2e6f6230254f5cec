"""k-means‖: a few passes each sample many candidates, which are then clustered in memory.

Bahmani, Moseley, Vattani, Kumar and Vassilvitskii (2012), "Scalable k-means++".
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from ..._core import memory
from ..._core.progress import Progress
from ..._data.chunked import Block, Shard
from ..._data.chunked.dataset import BlockReader, ChunkedDataset
from ..._data.dense import DenseDataset
from ..._kernels.jit import Array
from ..lloyd import assign_labels, run_lloyd_steps
from ..objectives import MEANS, Objective
from ..policy import Sampler
from ..state import TopK, merge_top_k
from .kmeans_plusplus import run_greedy_kmeans_plusplus

_N_ROUNDS = 4  # each samples about n_clusters rows
_CORESET_ITERATIONS = 10


class _ShardCandidates:
    """Caches each row's nearest candidate, for one shard. Pickling drops the cache."""

    def __init__(self, shard: Shard, reader: BlockReader) -> None:
        self._shard, self._reader, self._n_cached = shard, reader, 0
        self._min_sq = memory.allocate_array((shard.n,), np.float64)
        self._labels = memory.allocate_array((shard.n,), np.int32)

    def __reduce__(self) -> tuple[type[Self], tuple[Shard, BlockReader]]:
        return type(self), (self._shard, self._reader)

    def __sizeof__(self) -> int:
        return self._shard.__sizeof__()

    def _update_blocks(self, candidates: Array) -> Iterator[tuple[Block, DenseDataset, Array]]:
        """Yield each block, its rows, and their squared distances to the nearest candidate."""
        n_cached, self._n_cached, new = self._n_cached, 0, np.array(candidates[self._n_cached :])
        for block in self._shard.iter_blocks():
            data, min_sq = self._reader.read(block), self._min_sq[block.span]
            if not n_cached:
                min_sq[:] = np.inf if len(new) else 1
            if len(new):
                labels = assign_labels(data, MEANS, new)
                sq_distances = data.compute_sq_distances(new, labels)
                np.copyto(self._labels[block.span], labels + n_cached, where=sq_distances < min_sq)
                np.minimum(min_sq, sq_distances, out=min_sq)
            yield block, data, min_sq
        self._n_cached = len(candidates)

    def select_rows(self, candidates: Array, count: int, seed: int | None) -> TopK:
        """Sample `count` rows by their potential or, if `seed` is None, select the farthest."""
        parts = []
        for block, data, min_sq in self._update_blocks(candidates):
            if seed is None:
                keys = np.where(data.apply_weights(np.ones(data.n)) > 0, -min_sq, np.inf)
                indices = keys.argmin(0, keepdims=True)
            else:
                # The smallest of these keys are a weighted sample without replacement.
                keys = np.random.default_rng([seed, block.first]).standard_exponential(data.n)
                with np.errstate(divide="ignore", over="ignore"):
                    keys /= data.apply_weights(min_sq)
                indices = keys.argpartition(min(count, data.n) - 1)[:count]
            indices = indices[keys[indices] < np.inf]
            parts.append(TopK(-keys[indices], block.first + indices, data.get_rows(indices), count))
        return merge_top_k(parts)

    def sum_weights(self, candidates: Array) -> Array:
        """Return the total weight of the rows that are nearest to each candidate."""
        totals = np.zeros(len(candidates))
        for block, data, _ in self._update_blocks(candidates):
            totals += np.bincount(self._labels[block.span], data.weights, len(candidates))
        return totals


class CandidateSet:
    """Rows of chunked data, selected in rounds by their distances to the earlier ones."""

    def __init__(self, data: ChunkedDataset, points: Array | None = None) -> None:
        self.shards = data.X.map_shards(_ShardCandidates, data.reader)
        self.points = np.empty((0, data.n_features)) if points is None else points

    def _add_rows(self, count: int, seed: int | None) -> Array:
        top = self.shards.fold(_ShardCandidates.select_rows, merge_top_k, self.points, count, seed)
        self.points = np.vstack([self.points, top.payload])
        return top.rows

    def add_random(self, count: int, sampler: Sampler) -> Array:
        return self._add_rows(count, int(sampler.rng.random() * 2**53))

    def add_farthest(self) -> int:
        return self._add_rows(1, None)[0]


def run_kmeans_parallel(
    data: ChunkedDataset, objective: Objective, n_clusters: int, sampler: Sampler
) -> Array:
    candidates, round_size = CandidateSet(data), n_clusters + 8 * math.isqrt(n_clusters)
    with Progress("k-means‖", _N_ROUNDS + 1, "rounds") as progress:
        for count in (1, *[round_size] * _N_ROUNDS):
            candidates.add_random(count, sampler)
            progress.advance()
    points = candidates.points
    weights = candidates.shards.fold(_ShardCandidates.sum_weights, sum, points)
    coreset = DenseDataset.from_scaled(points, weights / weights.max(), data.units, data.workers)
    seeds = coreset.get_rows(run_greedy_kmeans_plusplus(coreset, n_clusters, sampler)[0])
    return run_lloyd_steps(coreset, objective, seeds, _CORESET_ITERATIONS).centers
