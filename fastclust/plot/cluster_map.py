"""A map with one labeled disk for each cluster, on which similar clusters are close together."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection

from .._core.threads import ThreadExecutor
from .._data.blocks import split_into_blocks
from .._distances import DistanceSource
from .._kernels.jit import Array
from .style import get_axes
from .text_layout import LINE_HEIGHT, annotate_points, measure_width

MAX_MAP_CLUSTERS = 400
_SAMPLE_SIZE = 3000  # rows, over all clusters
_MAX_ROWS_PER_CLUSTER = 100
_N_NEIGHBORS = 5
_N_ITERATIONS = 300
_CELLS_PER_CLUSTER = 1.7  # the empty cells separate groups of clusters
_ASPECT_RATIO = 4 / 3
_LINE_LENGTH = 17  # characters


def estimate_cluster_distances(
    source: DistanceSource, codes: Array, shown: Array, workers: ThreadExecutor
) -> Array:
    """Return squared distances, in an arbitrary unit, among the clusters whose codes are `shown`.

    Each is the mean squared distance between two clusters' rows, less the mean of that within each.
    For a Euclidean metric, this is an unbiased estimate of the squared distance between the means.
    """
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    sizes = np.bincount(codes)
    counts = sizes[shown].clip(max=min(_MAX_ROWS_PER_CLUSTER, _SAMPLE_SIZE // len(shown)))
    starts = (sizes.cumsum() - sizes)[shown]
    rows = np.concatenate([order[i : i + n] for i, n in zip(starts, counts, strict=True)])
    compute_distances = source.make_distance_function(rows, workers)
    blocks = split_into_blocks(len(rows), len(rows))
    distances = np.concatenate([compute_distances(rows[block]) for block in blocks])
    np.fill_diagonal(distances, 0)  # which a condensed matrix does not hold
    distances /= distances.max() or 1  # so that no square overflows
    if source.space is None or not source.space.metric.is_squared:
        distances **= 2
    offsets = counts.cumsum() - counts
    sums = np.add.reduceat(np.add.reduceat(distances, offsets, axis=1), offsets)
    means = sums / np.maximum(np.outer(counts, counts) - np.diag(counts), 1)
    return means - (means.diagonal() + means.diagonal()[:, None]) / 2


def _embed_clusters(ranks: Array) -> Array:
    """Return complex positions that keep neighbors close. `ranks[i, j]` is 0 for i's nearest.

    This minimizes the loss of t-SNE, with affinities from ranks, from a spectral initialization.
    Van der Maaten and Hinton (2008), "Visualizing data using t-SNE".
    """
    k = len(ranks)
    affinities = np.exp(-ranks / min(_N_NEIGHBORS / 2, k / 6)) * (1 - np.eye(k))
    affinities = (affinities + affinities.T) / (2 * affinities.sum())
    vectors = np.linalg.eigh(np.diag(affinities.sum(axis=1)) - affinities)[1]
    positions, velocities = vectors[:, 1:3] @ [1, 1j], np.zeros(k, complex)
    for iteration in range(_N_ITERATIONS):
        kernel = 1 / (1 + abs(positions - positions[:, None]) ** 2) - np.eye(k)
        exaggeration = 3 if iteration < _N_ITERATIONS // 4 else 1
        forces = (exaggeration * affinities - kernel / kernel.sum()) * kernel
        velocities = 0.8 * velocities + k / 3 * (forces @ positions - forces.sum(1) * positions)
        positions = positions + velocities
    return positions


def _assign_cells(positions: Array, width: float, height: float) -> Array:
    """Return the centers of distinct cells of a staggered grid, near the rescaled `positions`."""
    from scipy.optimize import linear_sum_assignment

    n_cells = _CELLS_PER_CLUSTER * len(positions)
    n_columns = max(1, round((n_cells * _ASPECT_RATIO * height / width) ** 0.5))
    rows, columns = np.indices((int(np.ceil(n_cells / n_columns)), n_columns)).reshape(2, -1)
    cells = np.c_[(columns + rows % 2 / 2) * width, rows * height]
    points = np.c_[positions.real, positions.imag]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-12)
    costs = ((points[:, None] * cells.max(axis=0) - cells) ** 2).sum(axis=2)
    return cells[linear_sum_assignment(costs)[1]]


def wrap_labels(texts: Sequence[str]) -> list[str]:
    return [textwrap.fill(text, _LINE_LENGTH, break_long_words=False) for text in texts]


def draw_map(
    ax: Axes | None, distances: Array, sizes: Array, texts: Sequence[str], colors: Array
) -> Axes:
    """Draw a disk and a label for each cluster. A data unit is about an inch in a new figure."""
    k, texts = len(sizes), wrap_labels(texts)
    neighbors = np.argsort(np.where(np.eye(k), np.inf, distances), axis=1, kind="stable")
    positions = _embed_clusters(neighbors.argsort(axis=1)) if k > 2 else np.arange(k) + 0j
    diameter = float(np.clip(3 / k**0.5, 0.25, 0.7))
    text_heights = LINE_HEIGHT * np.array([1 + text.count("\n") for text in texts]) + 0.06
    width = max(measure_width(texts), diameter) + 0.1
    height = diameter + text_heights.max() + 0.04
    centers = _assign_cells(positions, width, height)
    low = centers.min(axis=0) - [width / 2, height - diameter / 2] - 0.05
    high = centers.max(axis=0) + np.array([width, diameter]) / 2 + 0.05

    ax = get_axes(ax, *(high - low + [0.2, 0.5]))
    links = np.stack([centers, centers[neighbors[:, 0]]], axis=1)
    ax.add_collection(LineCollection(list(links), colors="0.8", linewidths=0.8, zorder=0.9))
    diameters = diameter * np.sqrt(sizes / sizes.max())
    # The edge shows a disk that is smaller than a pixel.
    style: dict[str, Any] = {"units": "xy", "offsets": centers, "offset_transform": ax.transData}
    ax.add_collection(EllipseCollection(diameters, diameters, 0, color=colors, **style))
    annotate_points(ax, centers - np.c_[np.zeros(k), diameters + text_heights] / 2, texts)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    return ax
