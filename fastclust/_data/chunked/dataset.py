"""Rows that stay in a file or on Dask, and are converted a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..._core.threads import ThreadExecutor
from ..._kernels.jit import Array
from ..containers import is_dask
from ..dataset import Dataset
from ..dense import DenseDataset
from ..labels import Partition, find_label_codes
from ..matrix import Matrix, as_weights, check_finite_matrix, check_max_weight
from ..moments import Moments, compute_moments, merge_moments
from ..rescaling import Units
from . import is_chunked
from .array import Block, ChunkedArray, Shard


class BlockReader(NamedTuple):
    """The state that a worker needs to convert a block to a dataset."""

    units: Units
    is_weighted: bool  # if so, a block's second array holds its weights

    def read(self, block: Block, keep_low_precision: bool = False) -> DenseDataset:
        weights = np.asarray(block.arrays[1], float) if self.is_weighted else None
        X = block.matrix(keep_low_precision=keep_low_precision).values
        return DenseDataset.from_original(X, weights, self.units, ThreadExecutor(1))


def concatenate_lists(parts: list[list[Any]]) -> list[Any]:
    return [item for part in parts for item in part]


def _validate_block(block: Block, columns: Any, normalized: bool) -> tuple[float, float]:
    """Check `block`, and return its largest absolute value and its largest weight."""
    matrix = block.matrix(columns, keep_low_precision=not normalized)
    magnitude = check_finite_matrix(matrix, "X", ThreadExecutor(1))
    if normalized and not (is_nonzero := matrix.values.any(axis=1)).all():
        raise ValueError(
            f"Row {block.first + is_nonzero.argmin()} of X is all zeros, so its cosine distance is "
            "undefined. Drop such rows, or use the Euclidean metric."
        )
    sample_weight = block.arrays[1] if len(block.arrays) > 1 else None
    weights = as_weights(sample_weight, len(matrix.values), block.first)
    return magnitude, 1 if weights is None else float(weights.max())


def _merge_maxima(parts: list[tuple[float, ...]]) -> tuple[float, ...]:
    return tuple(map(max, zip(*parts, strict=True)))


def _take_rows(shard: Shard, units: Units, indices: Array) -> list[Array]:
    """Return the shard's rows among the sorted `indices`. Read only the blocks that hold any."""
    offsets, reader = indices - shard.first, BlockReader(units, is_weighted=False)

    def select_offsets(span: slice) -> Array:
        start, stop = offsets.searchsorted([span.start, span.stop])
        return offsets[start:stop] - span.start

    blocks = shard.iter_blocks([span for span in shard.spans if len(select_offsets(span))])
    return [
        reader.read(block._replace(arrays=(block.arrays[0][select_offsets(block.span)],))).X
        for block in blocks
    ]


def _apply_to_block(block: Block, reader: BlockReader, function: Any, *args: Any) -> Any:
    return function(reader.read(block), block.first, *args)


def _apply_to_labeled_block(
    block: Block, reader: BlockReader, function: Any, names: Array | None, *args: Any
) -> Any:
    labels = block.arrays[-1]
    codes = np.array(labels) if names is None else find_label_codes(labels, names)
    return function(reader.read(block), codes, *args)


def _compute_block_moments(block: DenseDataset, first: int) -> Moments:
    return compute_moments(block.X, block.workers)


@dataclass(frozen=True)
class ChunkedDataset(Dataset):
    """`X` is a `ChunkedArray`. On Dask the weights stay with the rows, and `weights` is None."""

    X: ChunkedArray
    reader: BlockReader
    memory_budget: float | None  # in bytes, for all per-row state of a file

    @classmethod
    def from_matrix(
        cls,
        matrix: Matrix,
        sample_weight: Any,
        normalized: bool,
        centers: Array | None,
        memory_budget: float | None,
    ) -> Self:
        """Check the rows and weights, and choose their units, in one pass."""
        X: Any = matrix.values
        weights, is_file = None, X.storage == "file"
        if sample_weight is not None:
            if is_file or not is_dask(sample_weight):
                sample_weight = weights = as_weights(sample_weight, len(X))
            X = X.zip_blocks(sample_weight, "sample_weight")
        X = X.persist()
        magnitude, max_weight = X.fold_blocks(_validate_block, _merge_maxima, X.columns, normalized)
        check_max_weight(max_weight)
        units = Units.from_magnitude(matrix.dtype, magnitude, normalized, centers, max_weight)
        weights = units.to_scaled_weights(weights) if is_file else None
        reader = BlockReader(units, is_weighted=sample_weight is not None)
        return cls(X, weights, units, X.workers, reader, memory_budget)

    @property
    def storage(self) -> str:
        return self.X.storage

    def take(self, indices: Array) -> DenseDataset:
        distinct, inverse = np.unique(indices, return_inverse=True)
        parts = self.X.fold(_take_rows, concatenate_lists, self.units, distinct)
        rows = np.concatenate(parts)[inverse]
        weights = None if self.weights is None else self.weights[indices]
        return DenseDataset.from_scaled(rows, weights, self.units, self.workers)

    def get_rows(self, indices: Array) -> Array:
        return self.take(indices).X.astype(np.float64)

    def fold(
        self,
        function: Callable[..., Any],
        merge: Callable[[list[Any]], Any],
        *args: Any,
        partition: Partition | None = None,
    ) -> Any:
        if partition is None:
            return self.X.fold_blocks(_apply_to_block, merge, self.reader, function, *args)
        labeled = self.X.zip_blocks(partition.codes, "labels")
        names = partition.names if is_chunked(partition.codes) else None
        return labeled.fold_blocks(
            _apply_to_labeled_block, merge, self.reader, function, names, *args
        )

    @cached_property
    def _variance(self) -> float:
        return float((self.fold(_compute_block_moments, merge_moments).deviations ** 2).mean())

    def compute_mean_variance(self, mean: Array | None = None) -> float:
        return self._variance
