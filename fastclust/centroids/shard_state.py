"""The labels, bounds and sums of one shard of a file or a Dask array, during a run.

They are only a cache: every result is a function of the rows and the arguments. So a shard state
that is lost, moved or called twice returns the same results.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.chunked import Shard, reduce_tree
from .._data.chunked.dataset import BlockReader
from .._data.dense import DenseDataset
from .._kernels.centroids import hamerly, update
from .._kernels.jit import Array
from .assign import create_euclidean_assigner
from .assign.hamerly import compute_margin_losses, relabel_block
from .means import MeanAccumulator, allocate_sums, merge_sums
from .state import TopK, merge_top_k, override_labels, select_highest_costs

type _Blocks = Iterator[tuple[slice, DenseDataset]]


class Assignment(NamedTuple):
    """Each row is assigned to the nearest of `centers`, unless `moves` overrides its label."""

    centers: Array
    moves: dict[int, int]


def _slice_moves(moves: dict[int, int], start: int, stop: int) -> dict[int, int]:
    """Return the moves of rows `start` to `stop`, with indices relative to `start`."""
    return {row - start: label for row, label in moves.items() if start <= row < stop}


class ShardState(ABC):
    def __init__(self, shard: Shard, reader: BlockReader, labels: Array | None = None) -> None:
        self.shard, self.reader = shard, reader
        self.labels = np.empty(shard.n, np.int32) if labels is None else labels
        self._assignment: Assignment | None = None

    def __reduce__(self) -> Any:
        return type(self), (self.shard, self.reader)

    def __sizeof__(self) -> int:
        return self.shard.__sizeof__()

    @abstractmethod
    def _iter_blocks(self) -> _Blocks: ...

    @abstractmethod
    def _update_labels(self, centers: Array, sq_shifts: Array | None, moves: dict[int, int]) -> int:
        """Update the labels and sums, and return the number of rows that moved."""

    @abstractmethod
    def _get_sums(self) -> update.PartialSums: ...

    def _apply_assignment(self, new: Assignment) -> int:
        old, shard = self._assignment, self.shard
        if old and old.moves == new.moves and np.array_equal(old.centers, new.centers):
            return 0
        sq_shifts = ((new.centers - old.centers) ** 2).sum(axis=1) if old else None
        moves = _slice_moves(new.moves, shard.first, shard.first + shard.n)
        self._assignment = None  # invalid until the update completes
        centers = np.array(new.centers)  # a deserialized array may be read-only
        move_count, self._assignment = self._update_labels(centers, sq_shifts, moves), new
        return move_count

    def compute_sums(
        self, previous: Assignment | None, new: Assignment
    ) -> tuple[update.PartialSums, int]:
        """Return the sums under `new`, and the number of rows that moved since `previous`."""
        if previous:
            self._apply_assignment(previous)
        move_count = self._apply_assignment(new)
        return merge_sums([self._get_sums()]), move_count if previous else self.shard.n

    def compute_labels(self, assignment: Assignment) -> Array:
        self._apply_assignment(assignment)
        return self.labels

    def compute_scatter(self, assignment: Assignment, centers: Array) -> float:
        labels, centers = self.compute_labels(assignment), np.array(centers)
        return sum(
            block.compute_inertia(centers, labels[span]) for span, block in self._iter_blocks()
        )

    def find_highest_cost_rows(self, assignment: Assignment, centers: Array) -> TopK:
        labels, centers = self.compute_labels(assignment), np.array(centers)

        def rank_block(span: slice, block: DenseDataset) -> TopK:
            costs = block.compute_sq_distances(centers, labels[span])
            first = self.shard.first + span.start
            return select_highest_costs(costs, block.weights, labels[span], len(centers), first)

        return reduce_tree((rank_block(*pair) for pair in self._iter_blocks()), merge_top_k)


class InMemoryState(ShardState):
    """Runs the in-memory algorithm, with its compact copy of the rows."""

    @cached_property
    def _data(self) -> DenseDataset:
        return self.reader.read(self.shard.read(slice(0, self.shard.n)), keep_low_precision=True)

    def _iter_blocks(self) -> _Blocks:
        yield slice(0, self.shard.n), self._data

    def _update_labels(self, centers: Array, sq_shifts: Array | None, moves: dict[int, int]) -> int:
        if sq_shifts is None:
            self._assigner = create_euclidean_assigner(self._data, len(centers), "auto")
            self._assigner.labels = self.labels
            self._accumulator = MeanAccumulator(self._data, len(centers))
        self._assigner.assign(centers, sq_shifts)
        return self._accumulator.update_labels(override_labels(self.labels, moves))

    def _get_sums(self) -> update.PartialSums:
        return self._accumulator.sums


class RowBoundsState(ShardState):
    """Keeps Hamerly's margin for each row, and reads only blocks with a non-positive margin."""

    def _iter_blocks(self, spans: list[slice] | None = None) -> _Blocks:
        for block in self.shard.iter_blocks(spans):
            yield block.span, self.reader.read(block, keep_low_precision=True)

    def _get_sums(self) -> update.PartialSums:
        return self._totals

    def _reset_bounds(self) -> None:
        self._margins = np.zeros(self.shard.n, np.float32)

    def _decrease_margins(self, span: slice, losses: Array) -> bool:
        """Subtract `losses` from a block's margins, and return True if a label may change."""
        return hamerly.decrease_margins(self._margins[span], self.labels[span], losses) > 0

    def _relabel(self, span: slice, block: DenseDataset, centers: Array, rows: list[int]) -> None:
        relabel_block(block, centers, self.labels[span], self._margins[span])
        self._margins[span][rows] = 0

    def _add_moves(self, block: DenseDataset, old: Array, new: Array) -> tuple[int, bool]:
        sums, clusters = self._totals._replace(applied_labels=old), (0, self._totals.stats.shape[1])
        rows, queue = block.for_kernels, update.allocate_move_queue()
        return update.apply_moves((0, 1), clusters, rows, block.weights, new, sums, queue)

    def _find_stale_spans(self, sq_shifts: Array, moves: dict[int, int]) -> list[slice]:
        scales = set(self._scales.values())
        losses = {scale: compute_margin_losses(sq_shifts, scale) for scale in scales}
        with_moved_rows = {row - row % self.shard.block_row_count for row in moves}
        return [
            span
            for span in self.shard.spans
            if self._decrease_margins(span, losses[self._scales[span.start]])
            or span.start in with_moved_rows
        ]

    def _update_labels(self, centers: Array, sq_shifts: Array | None, moves: dict[int, int]) -> int:
        spans, move_count, is_accurate = self.shard.spans, 0, True
        if sq_shifts is None:
            self.labels[:], self._totals = -1, allocate_sums(1, *centers.shape)
            self._scales: dict[int, float] = {}  # of each block's margins, by its first row
            self._reset_bounds()
        else:
            spans = self._find_stale_spans(sq_shifts, moves)
        for span, block in self._iter_blocks(spans):
            block_moves = _slice_moves(moves, span.start, span.stop)
            old, new = self.labels[span].copy(), self.labels[span]
            self._relabel(span, block, centers, list(block_moves))
            self._scales[span.start] = block.quantizer.scale
            new[list(block_moves)] = list(block_moves.values())
            block_move_count, is_block_accurate = self._add_moves(block, old, new)
            move_count += block_move_count
            is_accurate &= is_block_accurate
        if not is_accurate:
            self._totals = allocate_sums(1, *centers.shape)
            for span, block in self._iter_blocks():
                self._add_moves(block, np.full(block.n, -1, np.int32), self.labels[span])
        return move_count


class BlockBoundsState(RowBoundsState):
    """Keeps only the minimum margin of each block."""

    def _reset_bounds(self) -> None:
        self._min_margins: dict[int, float] = {}

    def _decrease_margins(self, span: slice, losses: Array) -> bool:
        self._min_margins[span.start] -= float(losses.max())
        return self._min_margins[span.start] <= 0

    def _relabel(self, span: slice, block: DenseDataset, centers: Array, rows: list[int]) -> None:
        margins = np.zeros(block.n, np.float32)
        relabel_block(block, centers, self.labels[span], margins)
        self._min_margins[span.start] = 0.0 if rows else float(margins.min())
