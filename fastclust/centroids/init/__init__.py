"""Initialization: validation of `init`, and the methods that it can name."""

from typing import NamedTuple

import numpy as np

from ..._data.chunked.dataset import ChunkedDataset
from ..._data.dataset import Dataset
from ..._data.labels import Partition
from ..._kernels.jit import Array
from ..moving_averages import should_use_moving_averages, train_centers
from ..objectives import Objective
from ..policy import Sampler
from .kmeans_parallel import CandidateSet, run_kmeans_parallel
from .kmeans_plusplus import run_greedy_kmeans_plusplus, run_kmeans_plusplus
from .maximin import select_maximin_seeds
from .online import fit_online_centers
from .subsample_search import select_seeds
from .validation import INIT_METHODS, Init, InitLike, RowIndices, is_random, validate_init

__all__ = [
    "INIT_METHODS",
    "Init",
    "InitLike",
    "Start",
    "choose_start",
    "is_random",
    "run_greedy_kmeans_plusplus",
    "run_kmeans_plusplus",
    "select_seeds",
    "validate_init",
]

_TRAINING_PASSES = 6


class Start(NamedTuple):
    """Initial centers in scaled units, and the by-products of computing them."""

    centers: Array
    nearest: Array | None = None  # the index of each row's nearest center
    row_indices: Array | None = None  # if the centers are rows of the data
    codes: Array | None = None  # if the centers are those of a partition


def choose_start(
    data: Dataset, objective: Objective, init: Init | Start, n_clusters: int, sampler: Sampler
) -> Start:
    """Compute the initial centers for a validated `init`."""
    nearest = None
    dask_data = data if isinstance(data, ChunkedDataset) and data.storage == "dask" else None
    match init:
        case Start():
            return init
        case np.ndarray():
            centers = data.units.round_centers(data.units.to_scaled(init))
            if not np.abs(centers).max() < 2.0**47 * (data.units.magnitude or 1):
                raise ValueError("init has centers far larger than X. Give centers on X's scale.")
            return Start(centers)
        case Partition(codes):
            return Start(objective.compute_partition_centers(data, init), codes=codes)
        case RowIndices():
            indices = init.indices
        case "auto" if should_use_moving_averages(data, objective, n_clusters):
            return Start(train_centers(data, n_clusters, sampler.rng, _TRAINING_PASSES))
        case "online":
            return Start(fit_online_centers(data, objective, n_clusters, sampler))
        case "first":
            indices = np.arange(n_clusters)
        case "maximin":
            indices = select_maximin_seeds(data, objective, n_clusters)
        case "random" if dask_data:
            indices = np.resize(CandidateSet(dask_data).add_random(n_clusters, sampler), n_clusters)
        case "random":
            indices = sampler.draw_distinct(data, n_clusters)
        case _ if dask_data:
            return Start(run_kmeans_parallel(dask_data, objective, n_clusters, sampler))
        case _:
            indices, nearest = select_seeds(data, n_clusters, sampler)
    # k-means++ finds the nearest seeds by squared distance, which is not every objective's cost.
    return Start(data.get_rows(indices), nearest if objective.degree == 2 else None, indices)
