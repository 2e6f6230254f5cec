"""Silhouettes from blocks of distances, without the full distance matrix."""

from collections.abc import Callable, Sequence

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.blocks import split_into_blocks
from .._data.labels import Partition
from .._data.matrix import Matrix, as_read_only
from .._data.validation import as_local_dataset
from .._distances import Metric, MetricSpace
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .._kernels.metrics import silhouette

_BLOCK_ROWS = silhouette.TILES_PER_BLOCK * pairwise.WIDTH  # rows that are scored together


def _compute_coefficients(within: Array, between: Array, partition: Partition) -> Array:
    n_others = (partition.sizes - 1)[partition.codes]
    within = within / np.maximum(n_others, 1)
    larger = np.maximum(within, between)
    is_defined = (n_others > 0) & (larger > 0)
    return np.divide(between - within, larger, out=np.zeros(len(within)), where=is_defined)


def compute_silhouettes(
    space: MetricSpace, partitions: Sequence[Partition], workers: ThreadExecutor, stride: int = 1
) -> list[Array]:
    """Return the silhouettes of each partition, from one pass over a compiled metric.

    With `stride` > 1, only every `stride`-th block of rows is scored, evenly across the clusters.
    """
    n, codes = space.n, np.array([partition.codes for partition in partitions])
    keys = codes.astype(np.min_scalar_type(codes.max()))  # small integers use radix sort
    shuffled = np.random.default_rng(0).permutation(n) if stride > 1 else np.arange(n)
    order = shuffled[np.lexsort(keys.take(shuffled, axis=1))]
    X, codes = as_read_only(space.X.take(order, axis=0)), codes.take(order, axis=1)
    packed, edges = pairwise.pack_rows(X), np.cumsum([0, *(len(p.sizes) for p in partitions)])
    clusters = np.zeros((len(codes), len(packed) * pairwise.WIDTH), np.int64)
    clusters[:, :n] = codes + edges[:-1, None]
    is_last = np.append((codes[:, 1:] != codes[:, :-1]).any(axis=0), True)
    sizes = np.concatenate([p.sizes for p in partitions], dtype=float)
    cells = silhouette.SilhouetteCells(is_last, clusters, edges, sizes)
    metric_kernel = pairwise.FusedEuclideanDistance() if space.is_euclidean else space.metric_kernel
    sums, n_blocks = np.zeros((2, len(codes), n)), -(-n // (stride * _BLOCK_ROWS))

    with Progress("silhouette", n_blocks, "blocks") as progress:

        def fill_range(start: int, stop: int) -> None:
            scratch = np.empty((silhouette.TILES_PER_BLOCK, edges[-1] + 1, pairwise.WIDTH))
            arguments = stride, metric_kernel, X, packed, cells, scratch
            silhouette.fill_silhouette_terms(start, stop, *arguments, *sums)
            progress.advance(stop - start)

        workers.parallel_for(fill_range, n_blocks, _BLOCK_ROWS * n * space.pair_cost / 2)
    sums[:, :, order] = sums.copy()
    scored = order[np.arange(n) // _BLOCK_ROWS % stride == 0] if stride > 1 else slice(None)
    return [_compute_coefficients(*pair)[scored] for pair in zip(*sums, partitions, strict=True)]


def compute_blockwise_silhouettes(
    compute_distances: Callable[[slice], Array], partition: Partition, width: int = 0
) -> Array:
    codes, _, sizes = partition
    order, starts, n = codes.argsort(kind="stable"), sizes.cumsum() - sizes, len(codes)
    within, between = np.empty(n), np.empty(n)
    with Progress("silhouette", n, "rows") as progress:
        for rows in split_into_blocks(n, max(n, width)):
            distances = compute_distances(rows).take(order, axis=1)
            sums = np.add.reduceat(distances, starts, axis=1, dtype=np.float64)
            own = np.arange(len(sums)), codes[rows]
            within[rows], sums[own] = sums[own], np.inf
            between[rows] = (sums / sizes).min(axis=1)
            progress.advance(len(sums))
    return _compute_coefficients(within, between, partition)


def compute_sparse_silhouettes(
    matrix: Matrix, partition: Partition, metric: Metric, workers: ThreadExecutor
) -> Array:
    data = as_local_dataset(matrix, workers, normalized=metric.normalizes)
    indices = np.arange(data.n)
    power = 2 if metric.normalizes else 1  # a constant factor changes no silhouette
    return compute_blockwise_silhouettes(
        lambda rows: data.compute_distances(data.get_rows(indices[rows]), float).T ** power,
        partition,
        data.n_features,
    )
