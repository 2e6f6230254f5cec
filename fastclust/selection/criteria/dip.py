"""The dip test of unimodality for pairs of neighboring clusters, on held-out rows.

Hartigan and Hartigan (1985), "The dip test of unimodality".
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from ..._core.threads import ThreadExecutor
from ..._data.labels import as_partition
from ..._kernels.jit import Array
from ..._kernels.metrics.dip import compute_dip
from ...centroids import compute_cluster_means
from ...metrics import read_float64_dataset
from ..clusterings.fits import Fit

_MAX_ROWS = 50_000  # in each half
_MIN_AGREEMENT = 0.75  # for a half's two clusters to match two of the tested ones


def compute_dip_statistic(values: Array) -> float:
    """Return Hartigan's dip statistic of the distinct `values`."""
    x = np.unique(values).astype(np.float64)
    return compute_dip(x, np.empty((2, len(x)), np.int64), np.empty((2, len(x))))


def compute_dip_p_value(values: Array) -> float:
    """Return the p-value of the dip under the least favorable unimodal null, the uniform.

    The formula is fitted to lie just above simulated tails. The tests repeat that simulation.
    """
    n = len(np.unique(values))
    if n < 8:
        return 1.0
    scaled = compute_dip_statistic(values) * math.sqrt(n) + 0.3 / math.sqrt(n)
    return min(1.0, math.exp(1.25 - 14 * scaled**2))


def _draw_correlated_uniform(X: Array, rng: np.random.Generator) -> Array:
    """Draw uniform values in [0, 1] with the shape and the column correlations of `X`."""
    centered = X - X.mean(axis=0)
    centered /= abs(centered).max(axis=0)  # so that no square underflows
    root = np.linalg.qr(centered / np.linalg.norm(centered, axis=0), mode="r")
    return ndtr(rng.standard_normal((len(X), len(root))) @ root)


def jitter_ties(X: Array, rng: np.random.Generator) -> Array:
    """Jitter each feature's tied values within their spacing, or each would be a mode.

    Correlated ordinal features get correlated jitter, or the diagonal would keep a mode at each
    level. Binary features get independent jitter, since two binary patterns are two clusters.
    """
    jittered = np.array(X, np.float64, order="F")
    n_values = np.array([len(np.unique(column)) for column in jittered.T])
    tied = np.flatnonzero((n_values > 1) & (n_values < len(X)))
    offsets, is_ordinal = rng.random((len(X), len(tied))), n_values[tied] > 2
    if is_ordinal.any():
        offsets[:, is_ordinal] = _draw_correlated_uniform(jittered[:, tied[is_ordinal]], rng)
    for feature, offset in zip(tied, offsets.T, strict=True):
        column = jittered[:, feature]
        values, indices, counts = np.unique(column, return_inverse=True, return_counts=True)
        spacings = np.diff(values)
        padded = np.pad(spacings, 1, "reflect")
        # A spacing much wider than the adjacent ones is an empty region, and not an ordinal step.
        steps = np.pad(np.minimum(spacings, 3 * np.maximum(padded[:-2], padded[2:])), 1, "edge")
        below, above = steps[:-1][indices] / 2, steps[1:][indices] / 2
        column += (offset * (below + above) - below) * (counts > 1)[indices]
    return jittered


def _compute_means(X: Array, labels: Fit, workers: ThreadExecutor) -> tuple[Array, Array]:
    """Return the cluster means, and `labels` encoded from 0."""
    data, partition = read_float64_dataset(X, workers), as_partition(labels, len(X), workers)
    means, _ = compute_cluster_means(data, partition)
    return data.units.to_original_centers(means), partition.codes


def _find_neighbor_pairs(centers: Array) -> Array:
    """Return the edges of a spanning tree, and the Gabriel edges to each center's two nearest."""
    center_sq = cdist(centers, centers, "sqeuclidean")
    ranks = center_sq.argsort(axis=None, kind="stable").argsort().reshape(center_sq.shape)
    is_pair = minimum_spanning_tree(ranks + 1).toarray() > 0  # SciPy reads 0 as no edge
    np.fill_diagonal(center_sq, np.inf)
    for a, nearest in enumerate(center_sq.argsort(axis=1, kind="stable")[:, :2]):
        min_detours = (center_sq[a] + center_sq[nearest]).min(axis=1)
        is_pair[a, nearest] |= center_sq[a, nearest] < min_detours
    return np.argwhere(np.triu(is_pair | is_pair.T, 1))


def _project_on_line(to_centers: Array, center_sq: Array, a: int, b: int) -> Array:
    """Project the rows near centers `a` and `b` on the line through them.

    The union of two Voronoi cells narrows at their boundary, which gives a dip even in uniform
    noise. So the rows come from a convex region: each other center excludes the rows that are
    nearer to it than to its projection on the segment.
    """
    projections = np.clip(
        (center_sq[a] - center_sq[b] + center_sq[a, b]) / (2 * center_sq[a, b]), 0, 1
    )
    others = np.setdiff1d(np.arange(len(center_sq)), [a, b])
    others = others[np.argsort(center_sq[a, others] + center_sq[b, others], kind="stable")]
    rows = np.arange(to_centers.shape[1])
    for group in np.split(others, [2, 8]):  # the nearest centers exclude most rows
        t, to_a, to_b = projections[group, None], to_centers[a, rows], to_centers[b, rows]
        to_projections = (1 - t) * to_a + t * to_b - t * (1 - t) * center_sq[a, b]
        rows = rows[(to_projections <= to_centers[np.ix_(group, rows)]).all(axis=0)]
    return to_centers[a, rows] - to_centers[b, rows]


def _iter_p_values(
    centers: Array, overlaps: Array, held_out: Array, pairs: Array
) -> Iterator[float]:
    """Yield a p-value per pair. `overlaps` is the contingency table of tested and refit labels."""
    center_sq, to_centers = (cdist(centers, rows, "sqeuclidean") for rows in (centers, held_out))
    for pair in pairs:
        a, b = overlaps[pair].argmax(axis=1)
        shared = overlaps[np.ix_(pair, [a, b])]
        agrees = (shared.diagonal() > _MIN_AGREEMENT * shared.sum(axis=1)).all()
        if agrees and center_sq[a, b]:
            yield compute_dip_p_value(_project_on_line(to_centers, center_sq, a, b))
        else:
            yield 1.0


def _correct_holm(p_values: Array) -> Array:
    order = p_values.argsort()
    corrected = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, corrected)[order.argsort()]


def run_dip_tests(
    X: Array,
    labels: Array,
    fit: Callable[[Array], Fit],
    rng: np.random.Generator,
    workers: ThreadExecutor,
) -> tuple[Array, Array]:
    """Return the pairs of neighboring clusters, and their Holm-corrected dip test p-values.

    `X` is in scaled units, and `labels` has every value from 0 to k - 1. `fit(rows)` reclusters
    each half of `X` in turn, so that the projection lines are independent of the held-out half.
    """
    k, p_values = int(labels.max()) + 1, []
    pairs = _find_neighbor_pairs(_compute_means(X, labels, workers)[0])
    if len(X) // 2 < max(k, 8):
        return pairs, np.ones(len(pairs))
    halves = np.array_split(rng.permutation(len(X))[: 2 * _MAX_ROWS], 2)
    jittered = np.split(jitter_ties(X[np.concatenate(halves)], rng), [len(halves[0])])
    for rows, held_out in zip(halves, jittered[::-1], strict=True):
        centers, refit_labels = _compute_means(X[rows], fit(X[rows]), workers)
        overlaps = np.zeros((k, len(centers)), np.int64)
        np.add.at(overlaps, (labels[rows], refit_labels), 1)
        p_values.append(list(_iter_p_values(centers, overlaps, held_out, pairs)))
    return pairs, _correct_holm(2 * np.min(p_values, axis=0))
