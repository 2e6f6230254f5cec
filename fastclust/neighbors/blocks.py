"""The blocks of a distance matrix: exact distances, or lower bounds from quantized rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor, ThreadLocal
from .._kernels.jit import Array
from .._kernels.neighbors import block_search
from .._kernels.neighbors.block_search import SCAN_WIDTH, Axis, QuantizedBlock, Span
from .._kernels.neighbors.lists import NeighborLists, allocate_lists
from .._kernels.neighbors.quantized import ROW_BATCH
from .points import Coordinates, Points
from .quantized_bounds import BoundedPoints

_BLOCK_UNIT = 192  # a multiple of `ROW_BATCH` and of the points in a packed block
_MAX_BLOCK_SIZE = 5 * _BLOCK_UNIT
_MAX_BLOCK_COST = 50e6  # nanoseconds, since Ctrl-C waits for a block
_MAX_ASPECT_RATIO = 16


@dataclass(frozen=True)
class PairFilter:
    """Pairs in one group are ignored. The key of any other is max(distance, the point's floor).

    The groups are not copied, so a consumer of pairs can merge groups to skip later pairs.
    """

    query_groups: Array
    groups: Array
    floors: Array

    @classmethod
    def from_sets(cls, queries: Points | None, points: Points) -> Self:
        """Accept all pairs or, if `queries` is None, all pairs of different `points`."""
        groups = np.arange(points.n, dtype=np.int32)
        query_groups = groups if queries is None else np.full(queries.n, -1, np.int32)
        return cls(query_groups, groups, np.zeros(points.n))


def _pad(values: Array) -> Array:
    return np.append(values, np.zeros(SCAN_WIDTH, values.dtype))


class BlockMatrix:
    """The matrix from `queries` to `points`. If `queries` is None, it is that among the points.

    If `bounded` is given, the values are lower bounds on the distances times `sq_scale`.
    """

    def __init__(
        self,
        queries: Points | None,
        points: Points,
        bounded: BoundedPoints | None,
        workers: ThreadExecutor,
    ) -> None:
        self.queries, self.points, self._workers = queries or points, points, workers
        self._is_symmetric, self.bounded_rows = queries is None, bounded and bounded.rows
        if bounded and isinstance(queries, Coordinates):
            self.bounded_rows = bounded.quantizer.quantize(queries, workers)
        self._bounded = bounded
        self.sq_scale = self._bounded.quantizer.sq_scale if self._bounded else 1.0
        self._dtype = np.float32 if self._bounded else np.float64
        self._pair_cost = (self._bounded or points).pair_cost
        self._height, self._width = self._choose_shape()
        self._tiles = ThreadLocal(partial(block_search.allocate_tile, self._dtype))

    @property
    def is_exact(self) -> bool:
        return self._bounded is None

    def _choose_shape(self) -> tuple[int, int]:
        """Return a block's height, which gives each thread work, and a width to amortize a call."""
        n_rows = self.queries.n
        size = min(_MAX_BLOCK_SIZE, (_MAX_BLOCK_COST / self._pair_cost) ** 0.5)
        n_threads = self._workers.count_threads(n_rows * self.points.n * self._pair_cost)
        n_parts = 1 if n_threads == 1 else n_threads * (8 if self._is_symmetric else 2)
        if self._is_symmetric:
            width = _BLOCK_UNIT * max(1, round(min(size, n_rows / n_parts) / _BLOCK_UNIT))
            return width, width
        n_blocks = n_parts * math.ceil(n_rows / size / n_parts)
        height = max(min(n_rows, ROW_BATCH), -(-n_rows // n_blocks))
        n_columns = min(size * min(size / height, _MAX_ASPECT_RATIO), self.points.n)
        return height, _BLOCK_UNIT * math.ceil(n_columns / _BLOCK_UNIT)

    def _convert(self, values: Array, direction: float) -> Array:
        """Return `values` in the units and the dtype of the blocks, rounded toward `direction`."""
        if self.is_exact:
            return _pad(values)
        with np.errstate(over="ignore"):
            rounded = np.nextafter((values * self.sq_scale).astype(np.float32), direction)
        return _pad(np.where(values == np.inf, np.inf, rounded))

    def _create_axes(self, pair_filter: PairFilter, limits: Array) -> tuple[Axis, Axis]:
        floors = self._convert(pair_filter.floors, -np.inf)
        limits = self._convert(limits, np.inf).clip(max=np.finfo(self._dtype).max)
        rows = Axis(pair_filter.query_groups, floors, limits)
        if self._is_symmetric:
            return rows, rows
        return rows, Axis(pair_filter.groups, floors, np.full_like(floors, -np.inf))

    def _get_block(self, span: Span) -> QuantizedBlock | Array:
        if self._bounded and self.bounded_rows:
            slots = np.empty(ROW_BATCH, np.intp)
            return QuantizedBlock(self.bounded_rows.codes, self._bounded.packed, slots)
        rows = self.queries.take(np.arange(span.top, span.bottom))
        columns = self.points.take(np.arange(span.left, span.right))
        return np.ascontiguousarray(columns.compute_cross(rows))

    def _run_round(self, task: Callable[[Span], None], round_index: int, n_rounds: int) -> None:
        n_rows, n_columns, spans = self.queries.n, self.points.n, []
        for i, top in enumerate(range(0, n_rows, self._height)):
            left = (round_index - i * self._is_symmetric) % n_rounds * self._width
            if top <= left or not self._is_symmetric:
                bottom, right = min(top + self._height, n_rows), min(left + self._width, n_columns)
                spans.append(Span(top, bottom, left, right))
        cost = len(spans) * min(self._height, n_rows) * self._width * self._pair_cost
        self._workers.map(lambda i: task(spans[i]), len(spans), cost)

    def _map_blocks(self, task: Callable[[Span], None]) -> None:
        """Call `task` on each block, or on those of the upper triangle of a symmetric matrix.

        The blocks of one round share no row, and in a symmetric matrix no index at all.
        """
        n_rounds = -(-self.points.n // self._width)
        with Progress("neighbors", n_rounds, "rounds") as progress:
            for round_index in range(n_rounds):
                self._run_round(task, round_index, n_rounds)
                progress.advance()

    def select_smallest(self, count: int, pair_filter: PairFilter) -> NeighborLists:
        """Return at least the `count` smallest keys of each row, in the units of the blocks."""
        lists = allocate_lists(self.queries.n, count)
        axes = self._create_axes(pair_filter, np.full(self.queries.n, np.inf))

        def select(span: Span) -> None:
            is_mirrored = self._is_symmetric and span.top != span.left
            block, tile = self._get_block(span), self._tiles.value
            block_search.select_nearest(block, span, *axes, is_mirrored, lists, tile)

        self._map_blocks(select)
        return lists

    def map_candidates(
        self, radii: Array, pair_filter: PairFilter, consume: Callable[[Array, Array], None]
    ) -> None:
        """Call `consume(pairs, values)` on the pairs whose keys may be within their row's radius.

        A symmetric matrix gives each pair once. Concurrent calls share no query, as `_map_blocks`.
        """
        axes, size = self._create_axes(pair_filter, radii), self._height * self._width
        buffers = ThreadLocal(lambda: (np.empty((2, size), np.int32), np.empty(size)))

        def collect(span: Span) -> None:
            (pairs, values), block = buffers.value, self._get_block(span)
            count = block_search.collect_pairs(block, span, *axes, self._tiles.value, pairs, values)
            pairs, values = pairs[:, :count].copy(), values[:count].copy()
            if self._is_symmetric and span.top == span.left:
                is_upper = pairs[0] < pairs[1]
                pairs, values = pairs.compress(is_upper, axis=1), values[is_upper]
            if len(values):
                consume(pairs, values)

        self._map_blocks(collect)

    def compute_distances(self, pairs: Array, values: Array) -> Array:
        """Return the exact distances of `pairs` from `map_candidates`."""
        if self.is_exact:
            return values
        assert isinstance(self.points, Coordinates)
        assert isinstance(self.queries, Coordinates)
        rows, positions = np.unique(pairs[0], return_inverse=True)
        pairs, distances = np.array([positions, pairs[1]], np.int32), np.empty(len(values))
        queries = self.queries.get_rows(rows)
        block_search.fill_pair_distances(queries, self.points.for_kernels, pairs, distances)
        return distances

    def check_radius(self, pairs: Array, values: Array, radius: float) -> Array:
        """Return which `pairs` are within `radius`, computing only the distances that decide."""
        if not (self._bounded and self.bounded_rows):
            return values <= radius
        widths = self.bounded_rows.widths[pairs[0]] + self._bounded.rows.widths[pairs[1]]
        upper_bounds = self._bounded.quantizer.compute_upper_bounds(values, widths)
        is_within = upper_bounds <= radius * self.sq_scale
        rest = np.flatnonzero(~is_within)
        is_within[rest] = self.compute_distances(pairs[:, rest], values[rest]) <= radius
        return is_within
