"""k-means on a file or a Dask array: shards receive the centers and return cluster sums."""

import math
from typing import Any

import numpy as np

from .._core import memory
from .._core.arguments import as_count
from .._core.threads import ThreadExecutor
from .._data.chunked import ChunkedArray, FileArray, Shard, is_chunked
from .._data.chunked.dataset import ChunkedDataset
from .._data.containers import is_dask
from .._data.matrix import as_shards, is_low_precision
from .._data.shards import is_shard_list
from .._kernels.centroids import update
from .._kernels.jit import Array
from ..neighbors.scalar_quantizer import QUANTIZED_FEATURE_RANGE
from .assign import ElkanAssigner
from .means import CenterUpdate, compute_means, merge_sums
from .objectives import Objective
from .shard_state import Assignment, BlockBoundsState, InMemoryState, RowBoundsState, ShardState
from .state import ClusteringState, TopK, merge_top_k

_MAX_CACHE_FRACTION = 2 / 3  # of a file's size: the default budget for copies and bounds


def should_read_in_blocks(
    X: Any, n_clusters: int, objective: Objective, budget: float | None = None
) -> bool:
    """Return False if the in-memory algorithm needs little extra memory, or fits `budget`."""
    is_mapped = any(isinstance(part, np.memmap) for part in (X if is_shard_list(X) else [X]))
    is_out_of_core = is_chunked(X) or (is_mapped and budget is not None)
    if not is_out_of_core or "file" not in objective.storages:
        return False
    is_sharded = is_shard_list(X)  # shards are joined only within a budget that the user gave
    X = as_shards(X, "X") if is_sharded else X
    if is_dask(X) or X.ndim != 2 or not all(X.shape):
        return True
    row_bytes = ElkanAssigner.estimate_row_bytes(X.shape, as_count(n_clusters, "n_clusters"))
    row_bytes += 12  # for the seeding
    is_mapped = FileArray.from_array(X, ThreadExecutor()).is_mapped
    size = math.prod(X.shape) * X.dtype.itemsize
    if is_low_precision(X.dtype) and X.shape[1] in QUANTIZED_FEATURE_RANGE and not is_sharded:
        # Embeddings are never upcast, and decoding them in each pass would dominate the time.
        row_bytes, max_cache_bytes = row_bytes + (0 if is_mapped else size / X.shape[0]), math.inf
    else:
        max_cache_bytes = _MAX_CACHE_FRACTION * size
        if objective.normalizes or not is_mapped:
            row_bytes += X.shape[1] * (16 + X.dtype.itemsize)  # as read, converted, and normalized
    if budget is None:
        budget = min(memory.get_available_memory() / 2, max_cache_bytes)
    return bool(X.shape[0] * row_bytes > budget)


def _create_file_shards(
    data: ChunkedDataset, n_clusters: int, may_copy: bool
) -> tuple[ChunkedArray, Array]:
    """Allocate the budget to labels, then to per-row bounds, then to compact copies."""
    X, units, is_default = data.X, data.units, data.memory_budget is None
    budget = memory.get_available_memory() / 2 if data.memory_budget is None else data.memory_budget
    labels = memory.allocate_array((data.n,), np.int32, budget)
    remaining = budget - 8 * data.n
    without_copy = RowBoundsState if remaining >= 0 else BlockBoundsState
    if is_default:
        remaining = min(remaining, _MAX_CACHE_FRACTION * math.prod(X.shape) * X.dtype.itemsize)
    is_usable_in_place = X.is_mapped and not (units.normalized or units.is_rescaled)
    row_bytes = ElkanAssigner.estimate_row_bytes(X.shape, n_clusters)
    n_in_memory = remaining / row_bytes if may_copy and is_usable_in_place else 0

    def create_shard_state(shard: Shard) -> ShardState:
        # The last shards get the copies, so that threads finish with the fastest shards.
        state_class = InMemoryState if data.n - shard.first <= n_in_memory else without_copy
        return state_class(shard, data.reader, labels[shard.first : shard.first + shard.n])

    return X.map_shards(create_shard_state), labels


def _merge_steps(parts: list[tuple[update.PartialSums, int]]) -> tuple[update.PartialSums, int]:
    return merge_sums([sums for sums, _ in parts]), sum(move_count for _, move_count in parts)


class ShardedState(ClusteringState):
    """Sums have twice float64's precision, so the merged means equal those of a local run."""

    def __init__(
        self, data: ChunkedDataset, objective: Objective, n_clusters: int, algorithm: str
    ) -> None:
        super().__init__(data, objective)
        may_copy = algorithm in ("auto", "elkan")
        self._shards: Any  # of `ShardState`, in this process or on Dask
        self._labels: Array | None = None  # in one process, the shards write into parts of this
        if data.storage == "dask":
            state_class = InMemoryState if may_copy else RowBoundsState
            self._shards = data.X.map_shards(state_class, data.reader)
        else:
            self._shards, self._labels = _create_file_shards(data, n_clusters, may_copy)
        self._summed: Assignment | None = None

    def _compute_sums(self, assignment: Assignment) -> int:
        assignments = self._summed, assignment
        sums, move_count = self._shards.fold(ShardState.compute_sums, _merge_steps, *assignments)
        self._sums, self._summed = merge_sums([sums]), assignment
        return move_count

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> int:
        self._nearest = Assignment(centers, {})
        return self._compute_sums(self._nearest)

    def relocate(self, moves: dict[int, int]) -> None:
        self._compute_sums(self._nearest._replace(moves=moves))

    def compute_raw_centers(self, old: Array) -> CenterUpdate:
        return compute_means(self._sums, old, self.data)

    def get_totals(self, field: str) -> Array:
        return self._sums.stats[field].sum(axis=0)

    def compute_inertia(self, centers: Array) -> float:
        return self._shards.fold(ShardState.compute_scatter, math.fsum, self._nearest, centers)

    def find_highest_cost_rows(self, centers: Array) -> TopK:
        return self._shards.fold(
            ShardState.find_highest_cost_rows, merge_top_k, self._nearest, centers
        )

    def get_labels(self) -> Any:
        parts = self._shards.map_shards(ShardState.compute_labels, self._nearest)
        return parts.stack(np.empty(0, np.int32)) if self._labels is None else self._labels
