"""Per-cluster statistics of each column of a table, for `profile`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import memory
from .._core.threads import ThreadExecutor
from .._data.blocks import split_into_blocks
from .._data.columns import MISSING, Column
from .._data.labels import Partition, sort_by_label
from .._data.matrix import Matrix, as_matrix
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from .labeled import RowIndexer, read_labels
from .missing import compute_incomplete_scatter
from .scatter import Scatter


class FeatureSummary(NamedTuple):
    """Statistics with features on the last axis. Row 0 of `means` and `medians` is overall."""

    features: Array
    sources: Array
    is_share: Array
    counts: Array  # of non-missing values in each cluster
    means: Array
    medians: Array
    between: Array
    within: Array
    time_types: Array  # None for a feature that is neither a date nor a duration


def _as_object_array(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def summarize_numbers(scatter: Scatter, names: Sequence[Any]) -> FeatureSummary:
    """Summarize numeric features. The medians are left as NaN."""
    counts, features = scatter.counts, _as_object_array(names)
    means = scatter.data.units.to_original_centers(np.vstack([scatter.mean, scatter.means]))
    means = np.where(np.vstack([counts.sum(axis=0), counts]), means, np.nan)
    scatters = scatter.between_by_feature, scatter.compute_within_by_feature()
    is_share, medians = np.zeros(len(names), bool), np.full_like(means, np.nan)
    no_times = np.full(len(names), None)
    return FeatureSummary(features, features, is_share, counts, means, medians, *scatters, no_times)


def _compute_medians(
    X: Array, partition: Partition, counts: Array, workers: ThreadExecutor
) -> Array:
    order, ends = sort_by_label(partition.codes, len(partition.sizes))
    starts, blocks = ends - partition.sizes, split_into_blocks(X.shape[1], len(X))

    def take_medians(columns: Array, offsets: Any, lengths: Array) -> Array:
        # NaN sorts last, so a segment without values yields NaN.
        indices = np.maximum(lengths - 1, 0) // 2, lengths // 2
        low, high = (
            np.take_along_axis(columns, (offsets + index).T, 1).T.astype(float) for index in indices
        )
        return np.where(low == high, low, low / 2 + high / 2)

    def compute_block(index: int) -> Array:
        block = blocks[index]
        columns = np.ascontiguousarray(X[:, block].T).take(order, axis=1)
        for start, end in zip(starts, ends, strict=True):
            columns[:, start:end].sort()
        by_cluster = take_medians(columns, starts[:, None], counts[:, block])
        columns.sort()
        return np.vstack([take_medians(columns, 0, counts[:, block].sum(axis=0)[None]), by_cluster])

    return np.hstack(workers.map(compute_block, len(blocks), 20 * X.size))


def _summarize_matrix(
    matrix: Matrix, clustered: RowIndexer, partition: Partition, workers: ThreadExecutor
) -> FeatureSummary:
    scatter = compute_incomplete_scatter(matrix, clustered, partition, workers)
    summary = summarize_numbers(scatter, matrix.columns or range(matrix.values.shape[1]))
    medians = _compute_medians(matrix.values[clustered], partition, summary.counts, workers)
    return summary._replace(medians=medians)


def _summarize_categories(
    column: Column, clustered: RowIndexer, partition: Partition
) -> FeatureSummary:
    """Summarize one indicator feature per category, or only that of True for a boolean."""
    codes, k, n_levels = column.values[clustered], len(partition.sizes), len(column.levels)
    memory.check_available(
        64 * k * n_levels, None, f"The category counts of {column.name!r}", "Drop that column."
    )
    cells = partition.codes.astype(np.intp) * n_levels + codes
    level_counts = np.bincount(cells[codes != MISSING], minlength=k * n_levels).reshape(k, n_levels)
    counts = level_counts.sum(axis=1, keepdims=True)
    if column.kind == "boolean":
        features, level_counts = [column.name], level_counts[:, 1:]
    else:
        features = [f"{column.name}={level}" for level in column.levels]
    with np.errstate(invalid="ignore"):
        fractions, overall = level_counts / counts, level_counts.sum(axis=0) / counts.sum()
    means = np.vstack([overall, fractions])
    return FeatureSummary(
        _as_object_array(features),
        _as_object_array([column.name] * len(features)),
        np.ones(len(features), bool),
        np.broadcast_to(counts, level_counts.shape),
        means,
        np.full_like(means, np.nan),
        np.nansum(counts * (fractions - overall) ** 2, axis=0),
        np.nansum(level_counts * (1 - fractions), axis=0),
        np.full(len(features), None),
    )


def summarize_table(
    X: Any, labels: Any, noise_label: Any, workers: ThreadExecutor
) -> tuple[Partition, FeatureSummary]:
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":  # no need to split by column
        matrix = validate_input(X, InputSpec(), workers, keep_low_precision=False).matrix
        partition, clustered = read_labels(labels, len(X), noise_label, workers)
        return partition, _summarize_matrix(matrix, clustered, partition, workers)
    table = validate_input(X, InputSpec(), workers, by_column=True).table
    partition, clustered = read_labels(labels, table.n_rows, noise_label, workers)
    numeric = {i: column for i, column in enumerate(table.columns) if column.kind == "number"}
    parts, indices = [], list(numeric)
    if numeric:
        matrix = as_matrix(np.array([column.values for column in numeric.values()]).T, "X", workers)
        matrix = matrix._replace(columns=tuple(column.name for column in numeric.values()))
        summary = _summarize_matrix(matrix, clustered, partition, workers)
        time_types = _as_object_array([column.time_type for column in numeric.values()])
        parts.append(summary._replace(time_types=time_types))
    for index, column in enumerate(table.columns):
        if index not in numeric:
            parts.append(_summarize_categories(column, clustered, partition))
            indices += [index] * len(parts[-1].features)
    order = np.argsort(indices, kind="stable")
    fields = (np.concatenate(field, axis=-1)[..., order] for field in zip(*parts, strict=True))
    return partition, FeatureSummary(*fields)
