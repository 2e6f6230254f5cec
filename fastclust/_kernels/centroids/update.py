"""Incremental cluster sums, and the means computed from them.

Each sum is a compensated pair of float64: the second holds the rounding error of the first. A mean
is therefore as accurate as a recomputed, correctly rounded one, however many rows have been added
and removed.

With missing values, a sum has three consecutive sections, each as long as a padded row: the
observed values, their weights, and their counts.
"""

from typing import Any, NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..distances.sparse import Csr
from ..jit import Array, dispatch_by_type, inline, kernel
from ..rows import LowPrecisionRows, NanRows, decode, get_row, get_storage, prefetch_row
from ..simd import (
    DOUBLES,
    absolute,
    bits,
    convert,
    fma,
    lane_sum,
    load,
    load_padded,
    lowest_bit,
    splat,
    store,
    store_within,
    where,
)

CLUSTER_STATS_DTYPE = np.dtype(
    [
        ("weight", float),
        ("weight_error", float),
        ("size", np.int64),
        ("n_positive", np.int64),  # rows of positive weight
        ("abs_sum", float),
        ("max_abs_sum", float),
    ]
)
_MAX_CANCELLATION = 2.0**30  # of max_abs_sum / abs_sum; beyond it, removed rows could bias a mean
_SCAN_WIDTH = 64  # labels compared at once
_QUEUE_SIZE = 512  # moved rows collected at once, so that they can be prefetched


class PartialSums(NamedTuple):
    """Sums over fixed blocks of rows, so that results do not depend on the thread count."""

    values: Array  # (blocks, k, 2, features padded to a multiple of DOUBLES)
    stats: Array  # CLUSTER_STATS_DTYPE (blocks, k)
    applied_labels: Array  # the cluster whose sum includes each row, or -1


def allocate_move_queue() -> Array:
    return np.empty(_QUEUE_SIZE + _SCAN_WIDTH, np.intp)


@inline
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """Return the rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@inline
def _load_float64(x: Array, j: int) -> Any:
    return convert(decode(x, load_padded(get_storage(x), j, DOUBLES)), np.float64)


@inline
def _add_compensated(
    values: Array, j: int, features: Any, factor: float, total: Any, residual: Any
) -> Any:
    term = features * factor
    total, error = two_sum(total, term)
    if abs(factor) != 1:
        error += fma(features, factor, 0 - term)
    store(values, (0, j), total)
    store(values, (1, j), residual + error)
    return absolute(term)


@inline
def _add_dense_row(X: Array, i: int, factor: float, values: Array) -> float:
    """Add `factor * X[i]` to `values`, and return the L1 norm of that term."""
    x, abs_sum = get_row(X, i), splat(0.0, DOUBLES)
    for j in range(0, X.shape[1], DOUBLES):
        total, residual = load(values, (0, j), DOUBLES), load(values, (1, j), DOUBLES)
        abs_sum += _add_compensated(values, j, _load_float64(x, j), factor, total, residual)
    return lane_sum(abs_sum)


@inline
def _add_nan_row(X: NanRows, i: int, factor: float, values: Array) -> float:
    x, abs_sum, width = get_row(X, i), splat(0.0, DOUBLES), values.shape[1] // 3
    for j in range(0, width, DOUBLES):
        features = _load_float64(x, j)
        is_present = features == features
        ones = where(is_present, splat(1.0, DOUBLES), 0)
        total, residual = load(values, (0, j), DOUBLES), load(values, (1, j), DOUBLES)
        abs_sum += _add_compensated(
            values, j, where(is_present, features, 0), factor, total, residual
        )
        total = load(values, (0, width + j), DOUBLES)
        residual = load(values, (1, width + j), DOUBLES)
        _add_compensated(values, width + j, ones, factor, total, residual)
        counts = load(values, (0, 2 * width + j), DOUBLES)
        store(values, (0, 2 * width + j), counts + ones if factor > 0 else counts - ones)
    return lane_sum(abs_sum)


@inline
def _add_sparse_row(X: Csr, i: int, factor: float, values: Array) -> float:
    abs_sum = splat(0.0, 1)
    for entry in range(X.indptr[i], X.indptr[i + 1]):
        j = X.indices[entry]
        total, residual = load(values, (0, j), 1), load(values, (1, j), 1)
        abs_sum += _add_compensated(values, j, load(X.data, entry, 1), factor, total, residual)
    return lane_sum(abs_sum)


_add_features = dispatch_by_type(
    {
        np.ndarray: _add_dense_row,
        LowPrecisionRows: _add_dense_row,
        NanRows: _add_nan_row,
        Csr: _add_sparse_row,
    }
)
_prefetch_features = dispatch_by_type(
    {
        **dict.fromkeys((np.ndarray, LowPrecisionRows, NanRows), prefetch_row),
        Csr: inline(lambda X, i: None),
    }
)


@inline
def _add_row(values: Array, stats: Any, X: Any, i: int, weight: float, sign: int) -> bool:
    """Add (`sign` = 1) or remove (-1) row `i`. Return False if cancellation has cost accuracy."""
    stats.size += sign
    if weight == 0:
        return True
    stats.n_positive += sign
    factor = sign * weight
    abs_sum = _add_features(X, i, factor, values)
    stats.weight, weight_error = two_sum(stats.weight, factor)
    stats.weight_error += weight_error
    stats.abs_sum += sign * abs_sum
    stats.max_abs_sum = max(stats.max_abs_sum, stats.abs_sum)
    if stats.n_positive == 0:
        values[:] = 0
        stats.weight = stats.weight_error = stats.abs_sum = stats.max_abs_sum = 0
    return bool(stats.abs_sum * _MAX_CANCELLATION >= stats.max_abs_sum)


@inline
def _apply_block_moves(
    block: int,
    clusters: tuple[int, int],
    X: Array | Csr,
    weights: Array | None,
    labels: Array,
    sums: PartialSums,
    queue: Array,
) -> tuple[int, bool]:
    low, high = clusters
    start = block * len(labels) // len(sums.values)
    stop = (block + 1) * len(labels) // len(sums.values)
    labels, applied_labels = labels[start:stop], sums.applied_labels[start:stop]
    values, stats = sums.values[block], sums.stats[block]
    n_added, is_accurate, n_queued, lookahead = 0, True, 0, 1 + 256 // (X.shape[1] + 32)
    for first in range(0, len(labels), _SCAN_WIDTH):
        new = load_padded(labels, first, _SCAN_WIDTH)
        old = load_padded(applied_labels, first, _SCAN_WIDTH)
        moved = bits(new != old)
        if high - low < len(stats):
            moved &= bits((new >= low) & (new < high) | (old >= low) & (old < high))
        while moved:
            queue[n_queued] = first + lowest_bit(moved)
            moved &= moved - 1
            n_queued += 1
        if n_queued < _QUEUE_SIZE and first + _SCAN_WIDTH < len(labels):
            continue
        for position in range(n_queued):
            i = queue[position]
            _prefetch_features(X, start + queue[min(position + lookahead, n_queued - 1)])
            weight = 1.0 if weights is None else weights[start + i]
            source, target = applied_labels[i], labels[i]
            if low <= source < high:
                is_accurate &= _add_row(values[source], stats[source], X, start + i, weight, -1)
            if low <= target < high:
                _add_row(values[target], stats[target], X, start + i, weight, 1)
                n_added += 1
            if high - low == len(stats):
                applied_labels[i] = target
        n_queued = 0
    return n_added, is_accurate


@kernel
def apply_moves(
    blocks: tuple[int, int],
    clusters: tuple[int, int],
    X: Array | Csr,
    weights: Array | None,
    labels: Array,
    sums: PartialSums,
    queue: Array,
) -> tuple[int, bool]:
    """Apply the label changes in a range of `blocks` to the sums of a range of `clusters`.

    Return the number of rows added, and whether the sums are still accurate. `sums.applied_labels`
    is updated only if `clusters` covers every cluster.
    """
    n_added, is_accurate = 0, True
    for block in range(blocks[0], blocks[1]):
        count, is_valid = _apply_block_moves(block, clusters, X, weights, labels, sums, queue)
        n_added, is_accurate = n_added + count, is_accurate & is_valid
    return n_added, is_accurate


@kernel
def add_sums(sums: PartialSums, out: PartialSums) -> None:
    """Add all blocks of `sums` to the first block of `out`."""
    for block in range(len(sums.values)):
        for c in range(sums.values.shape[1]):
            source, target, values = sums.stats[block, c], out.stats[0, c], out.values[0, c]
            target.weight, error = two_sum(target.weight, source.weight)
            target.weight_error += error + source.weight_error
            target.size += source.size
            target.n_positive += source.n_positive
            for j in range(0, values.shape[1], DOUBLES):
                errors = load(values, (1, j), DOUBLES)
                errors += load(sums.values, (block, c, 1, j), DOUBLES)
                added = load(sums.values, (block, c, 0, j), DOUBLES)
                _add_compensated(values, j, added, 1.0, load(values, (0, j), DOUBLES), errors)


@inline
def _sum_blocks(sums: PartialSums, c: int, j: int) -> tuple[Any, Any]:
    """Return the compensated sum over all blocks of one vector of features, starting at `j`."""
    total = error = splat(0.0, DOUBLES)
    for block in range(len(sums.values)):
        total, rounding = two_sum(total, load(sums.values, (block, c, 0, j), DOUBLES))
        error += rounding + load(sums.values, (block, c, 1, j), DOUBLES)
    return two_sum(total, error)


@inline
def _compute_mean(
    sums: PartialSums, c: int, j: int, weight: Any, weight_error: Any, to_float32: bool
) -> Any:
    total, error = _sum_blocks(sums, c, j)
    mean = total / weight
    mean += (fma(mean, 0 - weight, total) + error - mean * weight_error) / weight
    return convert(convert(mean, np.float32), np.float64) if to_float32 else mean


@kernel
def fill_nan_means(
    start: int,
    stop: int,
    fill_values: Array,
    sums: PartialSums,
    to_float32: bool,
    old: Array,
    new: Array,
    sq_shifts: Array,
) -> int:
    """Run `fill_means` with missing values. A feature with no observed value gets `fill_values`."""
    n_empty, width = 0, sums.values.shape[3] // 3
    for c in range(start, stop):
        n_positive = 0
        for block in range(len(sums.stats)):
            n_positive += sums.stats[block, c].n_positive
        n_empty += n_positive == 0
        for j in range(0, width, DOUBLES):
            weights, errors = _sum_blocks(sums, c, width + j)
            is_present = (_sum_blocks(sums, c, 2 * width + j)[0] > 0) & (weights > 0)
            mean = _compute_mean(sums, c, j, weights, errors, to_float32)
            mean = where(is_present, mean, _load_float64(fill_values, j))
            store_within(new[c], j, mean if n_positive else _load_float64(old[c], j))
        sq_shifts[c] = compute_sq_distance(old[c], new[c])
    return n_empty


@kernel
def fill_means(
    start: int,
    stop: int,
    sums: PartialSums,
    to_float32: bool,
    old: Array,
    new: Array,
    sq_shifts: Array,
) -> int:
    """Fill `new[start:stop]` with the means, rounded if `to_float32`.

    Return the number of zero-weight clusters, which keep their `old` centers.
    """
    n_empty = 0
    for c in range(start, stop):
        weight = weight_error = 0.0
        for block in range(len(sums.stats)):
            weight, error = two_sum(weight, sums.stats[block, c].weight)
            weight_error += error + sums.stats[block, c].weight_error
        weight, weight_error = two_sum(weight, weight_error)
        n_empty += weight == 0
        for j in range(0, old.shape[1], DOUBLES):
            mean = _compute_mean(sums, c, j, weight, weight_error, to_float32)
            store_within(new[c], j, mean if weight else _load_float64(old[c], j))
        sq_shifts[c] = compute_sq_distance(old[c], new[c])
    return n_empty
