"""One step of a stream: moving averages without decay, so that each center is an exact mean.

A stream never forgets, so its relocations must keep the means exact. A low-weight cluster merges
into a neighbor, and its center takes some of the batch's rows from another cluster. The loss and
the gain are from Ward (1963), "Hierarchical grouping to optimize an objective function".
"""

import math

import numpy as np

from .._data.dataset import LocalDataset
from .._data.matrix import as_read_only
from .._distances import MetricSpace
from .._kernels.centroids.moving_averages import ClusterAverages
from .._kernels.jit import Array
from ..neighbors.brute import find_nearest
from .lloyd import assign_labels
from .moving_averages import update_averages
from .objectives import Objective
from .policy import choose_moves_to_empty
from .state import select_highest_costs

_MIN_WEIGHT_RATIO = 1 / 8  # of the mean weight. A lighter cluster may be merged
_GAIN_FACTOR = 2 / 3  # since part of a split's gain only fits the noise of one batch
# Of a split cluster's weight. The mean of a smaller remainder would be mostly rounding error.
_MIN_REMAINING_FRACTION = 1e-6
_TIE_FACTOR = 1 - 1e-9  # so that rounding, which differs for sparse rows, breaks no tie


def _add_rows(batch: LocalDataset, labels: Array, means: Array, weights: Array) -> None:
    """Add the rows of `batch` to the running `means` and their `weights`, in place."""
    k = len(means)
    averages = ClusterAverages(means, weights, np.zeros(k), np.zeros_like(means), np.zeros(k))
    update_averages(averages, batch, (labels, np.zeros((batch.n, 2))), 1.0, 1.0)


def _fill_unused_clusters(batch: LocalDataset, labels: Array, means: Array, weights: Array) -> None:
    """Move a highest-cost row, in place, to each cluster that would otherwise have no weight."""
    counts = np.bincount(labels, batch.apply_weights(np.ones(batch.n)) > 0, len(means))
    counts += weights > 0
    if not counts.all():
        costs = batch.compute_sq_distances(means, labels)
        candidates = select_highest_costs(costs, batch.weights, labels, len(means))
        for row, label in choose_moves_to_empty(candidates, counts).items():
            labels[row], means[label] = label, batch.get_rows(np.array([row]))[0]


def _find_far_rows(batch: LocalDataset, labels: Array, means: Array) -> Array:
    """Return the mask of the rows on the same side of their mean as its cluster's farthest row."""
    costs = batch.compute_sq_distances(means, labels)
    sq_radii, farthest = np.zeros(len(means)), np.zeros(len(means), np.intp)
    np.maximum.at(sq_radii, labels, costs if batch.weights is None else costs * (batch.weights > 0))
    rows = np.flatnonzero(costs >= sq_radii[labels] * _TIE_FACTOR)
    np.maximum.at(farthest, labels[rows], rows)
    to_farthest = batch.compute_sq_distances(batch.get_rows(farthest), labels)
    return to_farthest < (costs + sq_radii[labels]) * _TIE_FACTOR


def _find_merges(
    batch: LocalDataset, means: Array, weights: Array, sources: Array
) -> tuple[Array, Array]:
    """Return the neighbor of minimum Ward loss for each of `sources`, and that loss."""
    space = MetricSpace.from_points(as_read_only(means))

    def compute_losses(block: Array) -> Array:
        source_weights = weights[sources[block], None]
        losses = space.compute_cross(means[sources[block]], batch.workers) ** 2
        losses *= source_weights * (weights / (source_weights + weights))
        losses[np.arange(len(block)), sources[block]] = np.inf
        return losses

    neighbors, losses = find_nearest(compute_losses, len(sources), len(means))
    return neighbors[:, 0], losses[:, 0]


def _relocate_centers(batch: LocalDataset, labels: Array, means: Array, weights: Array) -> bool:
    """Pair the cheapest merges with the best splits, in place. Return True if any was applied."""
    sources = np.flatnonzero((weights > 0) & (weights < _MIN_WEIGHT_RATIO * weights.mean()))
    if not len(sources):
        return False
    k, is_far = len(means), _find_far_rows(batch, labels, means)
    far_means, far_weights = means.copy(), np.zeros(k)
    _add_rows(batch.with_weights(batch.apply_weights(is_far * 1.0)), labels, far_means, far_weights)
    offsets, remaining = far_means - means, weights - far_weights
    can_split = remaining > _MIN_REMAINING_FRACTION * weights
    ratios = np.divide(far_weights, remaining, out=np.zeros(k), where=can_split)
    gains = _GAIN_FACTOR * ratios * weights * np.einsum("cf,cf->c", offsets, offsets)

    neighbors, losses = _find_merges(batch, means, weights, sources)
    new_labels = np.arange(k).repeat(2).reshape(k, 2)  # of each cluster's near and far rows
    is_changed = np.zeros(k, bool)
    for merge in losses.argsort(kind="stable"):
        source, neighbor, split = sources[merge], neighbors[merge], gains.argmax()
        if not gains[split] > losses[merge]:
            break
        if is_changed[source] or is_changed[neighbor] or split in (source, neighbor):
            continue
        weights[neighbor] += weights[source]
        means[neighbor] += (means[source] - means[neighbor]) * (weights[source] / weights[neighbor])
        means[source], weights[source] = far_means[split], far_weights[split]
        means[split] -= offsets[split] * ratios[split]
        weights[split] = remaining[split]
        new_labels[source], new_labels[split, 1] = neighbor, source
        is_changed[[source, neighbor, split]], gains[[source, neighbor, split]] = True, 0
    labels[:] = new_labels.take(2 * labels + is_far)
    return bool(is_changed.any())


def _is_relocation_due(batch_count: float) -> bool:
    """Return True at counts that grow by a factor of √2, so that long streams check rarely."""
    return batch_count < 2 or int(2 * math.log2(batch_count)) > int(2 * math.log2(batch_count - 1))


def update_running_means(
    batch: LocalDataset, objective: Objective, centers: Array, cluster_weights: Array
) -> tuple[Array, Array]:
    """Return `centers`, in scaled units, and `cluster_weights`, in original ones, after `batch`."""
    units, labels = batch.units, assign_labels(batch, objective, centers)
    exponent = min(units.weight_exponent, -math.frexp(cluster_weights.max())[1])  # suits both
    row_weights = np.ldexp(batch.apply_weights(np.ones(batch.n)), exponent - units.weight_exponent)
    batch, weights = batch.with_weights(row_weights), np.ldexp(cluster_weights, exponent)
    means = centers.copy()
    _fill_unused_clusters(batch, labels, means, weights)
    _add_rows(batch, labels, means, weights)
    if _is_relocation_due(weights.sum() / max(row_weights.sum(), 2.0**-52 * weights.sum())):
        for _ in range(len(means).bit_length()):  # enough rounds to split one cluster into them all
            if not _relocate_centers(batch, labels, means, weights):
                break
    return objective.project_centers(means, centers, units), np.ldexp(weights, -exponent)
