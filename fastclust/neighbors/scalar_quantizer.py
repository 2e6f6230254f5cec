"""Neighbor search in many dimensions, by integer dot products of scalar-quantized rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.matrix import as_read_only
from .._kernels.jit import Array
from .._kernels.neighbors import distance_bounds, quantized
from .._kernels.neighbors.distance_bounds import allocate_aligned
from .._kernels.neighbors.integer_dot import CODES_PER_WORD, compute_max_code
from .._kernels.neighbors.quantized import CHUNK, GROUP, LANES, N_STATS, ROW_BATCH, QuantizedRows

# With fewer features, tiles are faster. With more, the sums could overflow.
QUANTIZED_FEATURE_RANGE = range(32, 2**16)
_PROBE_COUNT = 24
_ALL_ROWS = np.empty(0, np.intp)


def should_quantize(n_points: int, n_features: int) -> bool:
    """Return False if lanes would be idle, and quantizing the rows would take most of the time."""
    has_enough_points = n_points >= 48 and n_points * n_features >= 2**13
    return has_enough_points and n_features in QUANTIZED_FEATURE_RANGE


class ScalarQuantizer(NamedTuple):
    """The shift and scale with which rows are rounded to integer codes."""

    origin: Array  # float32, padded to whole chunks
    scale: float
    max_code: int
    n_features: int  # in a dot product, including the extension for missing values

    @classmethod
    def fit(cls, sample: Array, has_missing: bool = False) -> Self | None:
        """Fit to a float64 `sample` of the rows. Return None if float32 cannot represent them."""
        n_features, head = sample.shape[1], np.sort(sample[:15], axis=0)
        median = head[len(head) // 2]
        deviations = np.abs(sample - median).max(axis=1)
        spread = float(np.median(deviations))
        if not (spread > 2.0**-60 and np.abs(median).max() + spread < 2.0**60):
            return None
        origin = np.zeros(-(-n_features // CHUNK) * CHUNK, np.float32)
        origin[:n_features] = sample[deviations <= 4 * spread].mean(axis=0)
        if has_missing:
            origin, n_features = np.pad(origin, (0, len(origin))), len(origin) + n_features
        if n_features >= QUANTIZED_FEATURE_RANGE.stop:
            return None
        scale = distance_bounds.choose_scale(spread, 0)
        return cls(origin, scale, compute_max_code(n_features), n_features)

    def allocate_rows(self, n_rows: int) -> QuantizedRows:
        codes = np.empty((n_rows, len(self.origin) // CODES_PER_WORD), np.int32)
        return QuantizedRows(codes, np.empty((n_rows, N_STATS), np.float32))

    def quantize(self, X: Any, workers: ThreadExecutor) -> QuantizedRows | None:
        """Return the quantized rows, or None if one is too far from the origin."""
        rows, is_valid = self.quantize_unchecked(X, workers)
        return rows if is_valid else None

    def quantize_unchecked(self, X: Any, workers: ThreadExecutor) -> tuple[QuantizedRows, bool]:
        """Return the quantized rows, and whether all are near enough to the origin."""
        X = as_read_only(X) if isinstance(X, np.ndarray) else X
        rows = self.allocate_rows(X.shape[0])

        def fill_range(start: int, stop: int) -> bool:
            buffer = np.empty_like(self.origin)
            return quantized.quantize_rows(start, stop, X, *self[:3], *rows, buffer)

        cost = 20 + 0.3 * self.n_features
        return rows, all(workers.parallel_for(fill_range, X.shape[0], cost))

    def allocate_blocks(self, n_points: int) -> QuantizedRows:
        n_blocks, n_words = -(-n_points // LANES), -(-self.n_features // CODES_PER_WORD)
        return QuantizedRows(
            allocate_aligned((n_blocks, n_words, LANES), np.int32),
            allocate_aligned((n_blocks, N_STATS, LANES), np.float32),
        )

    def pack(self, points: QuantizedRows, workers: ThreadExecutor | None = None) -> QuantizedRows:
        """Return blocks with one point per lane. Padding lanes are infinitely far from any row."""
        packed = self.allocate_blocks(len(points.codes))

        def pack_blocks(start: int, stop: int) -> None:
            rows = (part[start * LANES : stop * LANES] for part in points)
            quantized.pack_points(*rows, *(part[start:stop] for part in packed))

        if n_blocks := len(packed.codes):
            (workers or ThreadExecutor(1)).parallel_for(
                pack_blocks, n_blocks, LANES * self.n_features / 2
            )
        return packed

    def estimate_pair_cost(self) -> float:
        """Return the approximate nanoseconds to bound one distance."""
        return 0.1 + self.n_features * 0.01 / CODES_PER_WORD


def allocate_bounds(n_rows: int, packed: QuantizedRows) -> Array:
    """Allocate the bounds from `n_rows` rows to all the `packed` points."""
    return allocate_aligned((-(-n_rows // GROUP) * GROUP, len(packed.codes) * LANES), np.float32)


class QuantizedIndex:
    """Points that are quantized once. Queries do not modify it, so threads can share it."""

    def __init__(self, points: Array, quantizer: ScalarQuantizer) -> None:
        self.points, self.quantizer = points, quantizer
        self.rows = quantizer.allocate_rows(len(points))
        self.packed = quantizer.allocate_blocks(len(points))
        self.cost_per_pair = quantizer.estimate_pair_cost()
        self.query_cost = 60 + 0.3 * points.shape[1] + len(points) * self.cost_per_pair
        self._record = *quantizer[:3], *self.packed, points

    @classmethod
    def from_points(
        cls, points: Array, quantizer: ScalarQuantizer | None, workers: ThreadExecutor
    ) -> Self | None:
        """Return None if the float32 or float64 `points` cannot be quantized."""
        if quantizer is None:
            return None
        index, cost = cls(points, quantizer), LANES * (20 + 0.5 * quantizer.n_features)
        is_valid = all(workers.parallel_for(index._fill_blocks, len(index.packed.codes), cost))
        return index if is_valid else None

    def _fill_blocks(self, start: int, stop: int) -> bool:
        span, quantizer = slice(start * LANES, stop * LANES), self.quantizer
        points = as_read_only(self.points[span])
        rows = QuantizedRows(self.rows.codes[span], self.rows.stats[span])
        buffer = np.empty_like(quantizer.origin)
        is_valid = quantized.quantize_rows(0, len(points), points, *quantizer[:3], *rows, buffer)
        quantized.pack_points(*rows, *(part[start:stop] for part in self.packed))
        return is_valid

    def query(
        self,
        X: Any,
        n_neighbors: int | None,
        workers: ThreadExecutor,
        row_indices: Array = _ALL_ROWS,
    ) -> tuple[Array, Array] | None:
        """Return neighbor indices and squared distances, or None if a row cannot be quantized.

        The queries are the rows of `X`, or those at `row_indices`. If `n_neighbors` is None, return
        one column of indices and no column of distances.
        """
        n_rows = len(row_indices) or X.shape[0]
        labels = np.empty((n_rows, n_neighbors or 1), np.int32)
        result = labels, np.empty((n_rows, n_neighbors or 0))

        def search(start: int, stop: int) -> bool:
            size = min(ROW_BATCH, stop - start)
            rows, buffer = self.quantizer.allocate_rows(size), np.empty_like(self.quantizer.origin)
            index_buffers, sq_bounds = np.empty((2, size), np.intp), np.empty((size, 2))
            workspace = *rows, buffer, allocate_bounds(size, self.packed), index_buffers, sq_bounds
            return quantized.query_rows(
                start, stop, X, row_indices, self._record, workspace, *result
            )

        cost = self.query_cost + (n_neighbors or 0) * 0.1 * X.shape[1]
        return result if all(workers.parallel_for(search, n_rows, cost)) else None

    def compute_bounds(self, rows: QuantizedRows, row_indices: Array) -> Array:
        """Return lower bounds on the scaled squared distances from a few `rows` to all points."""
        bounds = allocate_bounds(len(row_indices), self.packed)
        n_blocks = len(self.packed.codes)
        quantized.fill_lower_bounds(0, n_blocks, rows, row_indices, self.packed, bounds)
        return bounds[: len(row_indices), : len(self.points)]

    def has_tight_bounds(self) -> bool:
        """Return True if quantization errors are small relative to the distances between points.

        A large feature, or clusters that are far apart, would require too many exact distances.
        """
        probes = np.arange(0, len(self.points), -(-len(self.points) // _PROBE_COUNT))
        bounds, stats = self.compute_bounds(self.rows, probes), self.rows.stats[probes]
        bounds[np.arange(len(probes)), probes] = np.inf
        error_bounds = 4 * stats[:, quantized.ERROR] * stats[:, quantized.NORM]
        n_close = (bounds <= (bounds.min(axis=1) + error_bounds)[:, None]).sum(axis=1)
        return bool(n_close.mean() <= 4 + len(self.points) / 50)


def build_quantized_index(
    points: Array, workers: ThreadExecutor, sample: Array | None = None, has_missing: bool = False
) -> QuantizedIndex | None:
    """Index `points` for queries like `sample`, or by default like the points themselves."""
    if sample is None:
        sample = points[distance_bounds.sample_indices(len(points), 128)].astype(np.float64)
    return QuantizedIndex.from_points(points, ScalarQuantizer.fit(sample, has_missing), workers)
