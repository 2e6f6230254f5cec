"""Approximate k-means: a fixed number of training passes, then an exact assignment.

Embeddings train by moving averages, and other rows by Lloyd's algorithm. For thousands of centers,
the first Lloyd pass is replaced by clustering coarsely and splitting each coarse cluster: the
two-level form of the tree in Nistér and Stewénius (2006), "Scalable recognition with a vocabulary
tree".
"""

import dataclasses
import math

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.dataset import LocalDataset
from .._data.labels import sort_by_label
from .._data.validation import read_rows
from .._kernels.jit import Array
from .assign import NO_BOUNDS
from .init import Start, choose_start
from .lloyd import (
    Fit,
    Step,
    assign_labels,
    create_state,
    fill_empty_clusters,
    iterate_lloyd,
)
from .moving_averages import should_use_moving_averages, train_centers
from .objectives import Objective, as_local, get_means_objective, read_dataset
from .policy import Policy, Sampler, estimate_gain

_CENTERS_PER_COARSE = 96  # on average. More give a lower inertia, and take longer
_ROWS_PER_COARSE = 256  # in the training sample
_STEPS_PER_LEVEL = 4
_INDEX_PASSES, _INDEX_ROWS_PER_CLUSTER = 2, 48
_MIN_TWO_LEVEL_WORK = 2**25  # rows × centers; and the coarse level needs several clusters
_MAX_FINAL_STEPS, _MIN_FINAL_GAIN = 30, 0.02  # the gain is a fraction of the inertia


class _ApproximateSampler(Sampler):
    min_estimation_work = 2**22  # avoids the Python overhead of many small exact seedings


def _fit_centers(
    data: LocalDataset,
    objective: Objective,
    init: str | Start,
    k: int,
    sampler: Sampler,
    max_iter: int,
) -> Array:
    start = choose_start(data, objective, init, k, sampler)
    state = create_state(data, objective, k, "auto")
    state.start(start.centers, start.nearest)
    centers = iterate_lloyd(state, Step(start.centers), Policy(max_iter - 1)).centers
    return state.update(centers).centers


def _allocate_centers(n_clusters: int, inertias: Array, limits: Array) -> Array:
    """Divide `n_clusters` in proportion to `inertias`, with at least 1 and at most `limits`."""
    counts = np.minimum(limits, 1)
    while remaining := n_clusters - counts.sum():
        eligible = np.where(counts < limits, inertias + 1e-9 * (inertias.max() or 1), 0)
        quotas = np.round(eligible.cumsum() / eligible.sum() * remaining).astype(np.intp)
        counts = np.minimum(counts + np.diff(quotas, prepend=0), limits)
    return counts


def _fit_two_levels(
    data: LocalDataset, objective: Objective, init: str, n_clusters: int, sampler: Sampler
) -> Array:
    n_coarse = min(-(-n_clusters // _CENTERS_PER_COARSE), 2 * math.isqrt(n_clusters))
    sample_size = min(data.n, _ROWS_PER_COARSE * max(n_coarse, 32))
    sample = data.take(np.sort(sampler.draw(data, sample_size)))
    coarse = _fit_centers(
        sample.with_weights(None), objective, init, n_coarse, sampler, 2 * _STEPS_PER_LEVEL
    )
    labels = assign_labels(data, objective, coarse)
    order, ends = sort_by_label(labels, n_coarse)
    sizes = np.diff(ends, prepend=0)
    costs = data.apply_weights(objective.compute_costs(data, coarse, labels))
    # An outlier needs one center, however much it adds to its coarse cluster's inertia.
    max_cost = np.partition(costs, -n_clusters // 8)[-n_clusters // 8] or np.inf
    inertias = np.bincount(labels, np.minimum(costs, max_cost), n_coarse)
    counts = _allocate_centers(n_clusters, inertias, sizes)
    seeds, queue = sampler.rng.integers(2**63, size=n_coarse), np.argsort(-sizes * counts)
    serial_data = dataclasses.replace(data, workers=ThreadExecutor(1)) if n_coarse > 2 else data

    with Progress("k-means", n_coarse, "coarse clusters") as progress:

        def split_cluster(task: int) -> Array:
            c = queue[task]
            if not counts[c]:
                return coarse[:0]
            part = serial_data.take(order[ends[c] - sizes[c] : ends[c]])
            if part.weights is not None and not part.weights.any():
                part = part.with_weights(None)
            task_sampler = _ApproximateSampler(np.random.default_rng(seeds[c]))
            centers = _fit_centers(part, objective, init, counts[c], task_sampler, _STEPS_PER_LEVEL)
            progress.advance()
            return centers

        parts = data.workers.map(
            split_cluster, n_coarse, data.n * data.row_cost * _CENTERS_PER_COARSE
        )
    return np.concatenate(parts)


def _assign_rows(data: LocalDataset, objective: Objective, centers: Array, n_passes: int) -> Fit:
    """Label the rows. Take further Lloyd steps only while they gain much, as beside outliers."""
    state = create_state(data, objective, len(centers), NO_BOUNDS)
    state.assign(centers)
    inertia = state.compute_inertia(centers)
    for _ in range(_MAX_FINAL_STEPS):
        update = state.update(centers)
        if estimate_gain(state, update) <= _MIN_FINAL_GAIN * inertia:
            break
        centers = update.centers
        state.assign(centers, update.sq_shifts)
        inertia = state.compute_inertia(centers)
    return Fit(state.get_labels(), centers, inertia, n_passes, False, state.get_totals("size"))


def fit_approximate(
    data: LocalDataset,
    objective: Objective,
    init: str,
    n_clusters: int,
    sampler: Sampler,
    n_passes: int,
) -> Fit:
    is_large = n_clusters > 2 * _CENTERS_PER_COARSE and data.n * n_clusters >= _MIN_TWO_LEVEL_WORK
    seeding = "k-means++" if init == "auto" else init
    if init == "auto" and n_passes > 1 and should_use_moving_averages(data, objective, n_clusters):
        centers = train_centers(data, n_clusters, sampler.rng, n_passes)
    elif is_large:
        centers = _fit_two_levels(data, objective, seeding, n_clusters, sampler)
        if n_passes > 1:
            centers = _fit_centers(
                data, objective, Start(centers), n_clusters, sampler, n_passes - 1
            )
    else:
        centers = _fit_centers(data, objective, seeding, n_clusters, sampler, n_passes)
    return fill_empty_clusters(data, objective, _assign_rows(data, objective, centers, n_passes))


def partition_rows(
    rows: Array, n_clusters: int, is_cosine: bool, rng: np.random.Generator, workers: ThreadExecutor
) -> tuple[Array, Array]:
    """Return float64 centers and labels for validated `rows`, as quickly as an index needs them."""
    objective = get_means_objective("cosine" if is_cosine else "euclidean")
    data = as_local(read_dataset(read_rows(rows, workers, True), objective, workers))
    size = min(data.n, _INDEX_ROWS_PER_CLUSTER * n_clusters)
    centers = train_centers(data, n_clusters, rng, _INDEX_PASSES, size)
    return data.units.to_original(centers), assign_labels(data, objective, centers)
