"""Seeds from a small sample, improved by online k-means with a learning rate that decays to 0.

Darken and Moody (1990), "Fast adaptive k-means clustering: some empirical results". Centers are
updated after every small batch, and the early noise escapes poor local optima, so three passes gain
about as much as thirty Lloyd iterations.
"""

import numpy as np

from ..._core.progress import Progress
from ..._core.threads import split_range
from ..._data.dataset import Dataset
from ..._data.dense import DenseDataset
from ..._kernels.centroids import online
from ..._kernels.jit import Array
from ...neighbors.tile_quantizer import TileIndex, estimate_pair_cost
from ..lloyd import assign_labels
from ..objectives import MEANS, Objective, as_dense
from ..policy import Sampler
from .subsample_search import select_coarse_seeds

_MAX_PASSES = 4
_MAX_UPDATES_PER_CENTER = 768  # on average
_BATCH_ROWS_PER_CENTER = 2
_MIN_BATCH_SIZE = 64
_RATE_SUM_PER_CENTER = 34  # over all its updates
_MAX_LEARNING_RATE = 0.25
_MIN_PARALLEL_BATCH_COST = 5e5  # nanoseconds


def _build_schedule(n_rows: int, n_updates: int, n_clusters: int) -> tuple[Array, Array]:
    """Return each batch's (start, stop), in repeated passes over `n_rows`, and learning rate."""
    size = -(-_BATCH_ROWS_PER_CENTER * n_clusters // _MIN_BATCH_SIZE) * _MIN_BATCH_SIZE
    starts = np.resize(np.arange(0, n_rows, size), -(-n_updates // min(size, n_rows)))
    initial_rate = min(2 * _RATE_SUM_PER_CENTER * n_clusters / n_updates, _MAX_LEARNING_RATE)
    rates = np.linspace(initial_rate, 0, len(starts), endpoint=False)
    return np.c_[starts, np.minimum(starts + size, n_rows)], rates


def _fit_batches(sample: DenseDataset, centers: Array, spans: Array, rates: Array) -> None:
    """Update `centers` in place. Labels are exact, so both code paths give the same bits."""
    rows, labels = sample.for_kernels, np.empty(sample.n, np.int32)
    cost = spans[0, 1] * len(centers) * estimate_pair_cost(sample.n_features)
    with Progress("online start", len(spans), "batches") as progress:
        if cost > _MIN_PARALLEL_BATCH_COST:
            for (start, stop), rate in zip(spans.tolist(), rates, strict=True):
                batch = sample.take(np.arange(start, stop))
                labels[start:stop] = assign_labels(batch, MEANS, centers)
                online.update_centers(start, stop, rows, labels, rate, centers)
                progress.advance()
            return
        index = TileIndex(centers, sample.quantizer, sample.workers)
        arguments = rows, index.quantizer, index.centers, labels, index.allocate_workspace()
        for start, stop in split_range(len(spans), 1 + int(len(spans) * cost / 2e7)):
            online.fit_batches(spans[start:stop], rates[start:stop], *arguments)
            progress.advance(stop - start)


def fit_online_centers(data: Dataset, objective: Objective, k: int, sampler: Sampler) -> Array:
    if data.storage in ("sparse", "dask") or data.has_missing or objective.degree != 2:
        raise ValueError(
            "init='online' is for k-means on dense rows with no missing values, and not on Dask. "
            "Use init='k-means++'."
        )
    seeds = data.get_rows(select_coarse_seeds(data, k, sampler))
    n_updates = min(_MAX_PASSES * data.n, _MAX_UPDATES_PER_CENTER * k)
    size = min(data.n, n_updates)  # of a shuffled sample, stratified by cumulative weight
    quantiles = (sampler.rng.permutation(size) + sampler.rng.random(size, np.float32)) / size
    sample = as_dense(data.take(sampler.map_uniforms_to_rows(data, quantiles)))
    centers = seeds.copy()
    _fit_batches(sample, centers, *_build_schedule(size, n_updates, k))
    return objective.project_centers(data.units.round_centers(centers), seeds, data.units)
