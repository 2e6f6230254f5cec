"""The number of density modes of a partition, from the density minima between its clusters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse.csgraph import connected_components

from ..._core.threads import ThreadExecutor
from ..._data.matrix import as_read_only
from ..._distances import MetricSpace
from ..._kernels.jit import Array
from .dip import compute_dip_p_value

_INNER_BINS = 12  # bins from one center to another
_OUTER_BINS = 3  # bins past each center, of which the last is unbounded
_WINDOW_BINS = 4  # bins that are counted together
_MAX_PAIR_ROWS = 800  # with more, the boundary of two uniform cells would be a minimum
_LIKELY_DEPTH, _MIXTURE_DEPTH, _CERTAIN_DEPTH = 2.5, 3.0, 4.0  # of a minimum, in standard errors
_MAX_DIP_P_VALUE = 0.005
_UNIFORM_SEPARATION = 3**0.5  # of two halves of a uniform sample: the unimodal maximum
_MIN_SEPARATION, _MAX_SEPARATION_ROWS = 1.2, 40  # 1% false positives on small samples


def _project_rows(squares: Array, center_sq: Array, codes: Array, sizes: Array) -> Array:
    """Return each row's position on the line from its own center, at 0, to each other, at 1.

    Its own center is the leave-one-out mean. In high dimensions the row would otherwise shift that
    center toward itself, and create a density minimum in any distribution.
    """
    own_sq, center_sq = np.take_along_axis(squares, codes[:, None], axis=1), center_sq[codes]
    shift = 1 / np.maximum(sizes[codes, None] - 1, 1)
    products = (own_sq - squares + center_sq) / 2
    lengths = center_sq + 2 * shift * products + shift**2 * own_sq
    dots = (1 + shift) * (products + shift * own_sq)
    return np.divide(dots, lengths, out=np.zeros_like(dots), where=lengths > 0)


def _compute_depths(positions: Array, codes: Array, sizes: Array) -> Array:
    """Return, per pair of clusters, the depth of the histogram's minimum below the lower mode."""
    k, n_bins = len(sizes), _INNER_BINS + 2 * _OUTER_BINS
    bins = np.clip(positions * _INNER_BINS + _OUTER_BINS, 0, n_bins - 1).astype(np.intp)
    cells = (codes[:, None] * k + np.arange(k)) * n_bins + bins
    counts = np.bincount(cells.ravel(), minlength=k * k * n_bins).reshape(k, k, n_bins)
    counts = (counts + counts.transpose(1, 0, 2)[..., ::-1])[..., 1:-1]
    heights = sliding_window_view(counts, _WINDOW_BINS, axis=2).sum(axis=3)
    left, right = (np.maximum.accumulate(heights[..., ::step], axis=2) for step in (1, -1))
    modes = np.minimum(left, right[..., ::-1])
    depths = ((modes - heights) / np.sqrt(np.maximum(modes + heights, 1))).max(axis=2)
    return depths * np.sqrt(np.minimum(1, _MAX_PAIR_ROWS / np.minimum.outer(sizes, sizes) / 2))


def _compute_separations(positions: Array, codes: Array, sizes: Array) -> Array:
    """Score each pair of clusters by the distance of their means over their summed deviations.

    The score is 0 for the halves of a uniform sample. It needs fewer rows than a histogram does.
    """
    grouped, starts = positions[codes.argsort(kind="stable")], sizes.cumsum() - sizes
    means, squares = (np.add.reduceat(grouped**power, starts) / sizes[:, None] for power in (1, 2))
    deviations = np.sqrt(np.maximum(squares - means**2, 0))
    distances, spreads = np.maximum([1 - means - means.T, deviations + deviations.T], 1e-9)
    n_rows = np.minimum.outer(sizes, sizes).clip(2, _MAX_SEPARATION_ROWS)
    return np.log(distances / spreads / _UNIFORM_SEPARATION) * np.sqrt(n_rows - 2)


def _compare_clusters(X: Array, labels: Array, workers: ThreadExecutor) -> tuple[Array, ...]:
    """Return the cluster sizes, and the depth and the separation of each pair of clusters."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weights = (codes == np.arange(len(sizes))[:, None]) / sizes[:, None]
    means = as_read_only(np.einsum("cr,rf->cf", weights, X))
    centers = MetricSpace.from_points(means)
    squares, center_sq = (centers.compute_cross(rows, workers) ** 2 for rows in (X, means))
    arguments = _project_rows(squares, center_sq, codes, sizes), codes, sizes
    return sizes, _compute_depths(*arguments), _compute_separations(*arguments)


def _count_components(adjacency: Array) -> int:
    return int(connected_components(adjacency)[0])


def find_modes(X: Array, labels: Array, workers: ThreadExecutor) -> tuple[int, bool]:
    """Return the number of modes, and whether the rows are multimodal with high confidence.

    A mode is a connected group of clusters with no likely density minimum between them. `X` must
    come from `jitter_ties`, or each level of an ordinal feature would be a mode.
    """
    sizes, depths, separations = _compare_clusters(X, labels, workers)
    # A tiny cluster has no significant minimum on any side, and would connect all the modes.
    is_large = sizes >= min(_LIKELY_DEPTH**2 * 2, sizes.mean() / 2)
    n_modes = _count_components(depths[np.ix_(is_large, is_large)] < _LIKELY_DEPTH)
    graphs = depths < _CERTAIN_DEPTH, separations < _MIN_SEPARATION
    return n_modes, any(_count_components(graph) > 1 for graph in graphs)


def has_density_minimum(X: Array, labels: Array, workers: ThreadExecutor) -> bool:
    """Whether a density minimum separates the components of a fitted mixture."""
    return _count_components(_compare_clusters(X, labels, workers)[1] < _MIXTURE_DEPTH) > 1


def has_multimodal_column(X: Array) -> bool:
    """Whether the dip test rejects unimodality for a column of `X`, from `jitter_ties`."""
    return min(map(compute_dip_p_value, X.T)) * X.shape[1] < _MAX_DIP_P_VALUE
