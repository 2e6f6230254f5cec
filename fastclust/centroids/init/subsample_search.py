"""Greedy k-means++ on subsamples, which takes a few passes over the rows and not one per seed.

Each round samples rows half by weight and half by squared distance to the nearest seed, as in
Bachem, Lucic and Krause (2018), "Scalable k-means clustering via lightweight coresets". It adds
seeds until the sample's potential has decreased by `_ROUND_REDUCTION`. A small cluster that one
sample missed then has a large fraction of the remaining potential, so the next sample contains it.
"""

import math

import numpy as np

from ..._core import memory
from ..._core.progress import Progress
from ..._data.blocks import split_into_blocks
from ..._data.dataset import Dataset, LocalDataset
from ..._data.dense import DenseDataset
from ..._kernels.centroids import lazy_greedy, row_sampling
from ..._kernels.jit import Array
from ..._kernels.neighbors import quantized
from ...neighbors.scalar_quantizer import QUANTIZED_FEATURE_RANGE, ScalarQuantizer, allocate_bounds
from ..lloyd import assign_labels
from ..objectives import MEANS, as_dense
from ..policy import Sampler
from .kmeans_plusplus import choose_trial_count, run_greedy_kmeans_plusplus
from .seeders import DenseSeeder

_ROUND_REDUCTION = 16  # the factor by which one round decreases the potential
_TRIALS_PER_SEED = 6  # when many seeds are selected from one pool of trials
_MAX_POOL_SIZE = 96


def _update_min_sq(block: LocalDataset, first: int, seeds: Array, min_sq: Array) -> None:
    out, is_single = min_sq[first : first + block.n], len(seeds) == 1
    labels = np.zeros(block.n, np.int32) if is_single else assign_labels(block, MEANS, seeds)
    sq_distances = block.compute_sq_distances(seeds, labels)

    def update_range(start: int, stop: int) -> None:
        np.minimum(out[start:stop], sq_distances[start:stop], out=out[start:stop])

    block.workers.parallel_for(update_range, block.n, 1.0)


def _sample_rows(
    data: Dataset, min_sq: Array, size: int, sampler: Sampler
) -> tuple[Array, Array] | None:
    """Return row indices and their inclusion probabilities, or None if the potential is 0."""
    blocks, weights = split_into_blocks(data.n, 32), data.weights

    def sum_costs(block: int) -> float:
        span = blocks[block]
        return float((min_sq[span] if weights is None else weights[span] * min_sq[span]).sum())

    if not (potential := math.fsum(data.workers.map(sum_costs, len(blocks), data.n))):
        return None
    totals = potential, float(data.n if weights is None else weights.sum())
    # An infinite size takes every row of positive weight.
    arguments = totals, float(size) if size < data.n else math.inf, sampler.rng.integers(2**63)

    def sample_block(block: int) -> tuple[Array, Array]:
        start, stop = blocks[block].start, blocks[block].stop
        indices, probabilities = np.empty(stop - start, np.intp), np.empty(stop - start)
        count = row_sampling.sample_rows(
            start, stop, min_sq, weights, *arguments, indices, probabilities
        )
        return indices[:count].copy(), probabilities[:count].copy()

    samples = data.workers.map(sample_block, len(blocks), 3.0 * data.n)
    indices, probabilities = map(np.concatenate, zip(*samples, strict=True))
    return indices, probabilities


def _run_exact_round(
    sample: DenseDataset, min_sq: Array, n_seeds: int, k: int, sampler: Sampler
) -> list[int]:
    """Select up to `k - n_seeds` more seeds from `sample`, by exact distances."""
    n_trials = choose_trial_count(k)
    seeder = DenseSeeder(sample, None, n_trials, min_sq)
    uniforms = sampler.rng.random((k - n_seeds, n_trials))
    batches = seeder.generate_seeds(uniforms, seeder.potential / _ROUND_REDUCTION)
    return [index for batch in batches for index in batch]


def _run_quantized_round(
    sample: DenseDataset, min_sq: Array, inclusion: Array, n_seeds: int, k: int, sampler: Sampler
) -> list[int]:
    """Select several seeds at a time from pools of trials, by quantized distances.

    `inclusion` holds the rows' sampling probabilities. Return [] if quantization is too coarse.
    """
    workers = sample.workers
    quantizer = ScalarQuantizer.fit(sample.sample_rows(128), sample.has_missing)
    rows = seed_rows = quantizer.quantize(sample.for_kernels, workers) if quantizer else None
    if quantizer and sample.has_missing:
        seed_rows = quantizer.quantize(sample.get_rows(slice(None)), workers)
    if quantizer is None or rows is None or seed_rows is None or sample.weights is None:
        return []
    packed, scaled = quantizer.pack(rows), min_sq * quantizer.scale**2
    error = 4 * sample.weights @ (rows.stats[:, quantized.ERROR] * rows.stats[:, quantized.NORM])
    potential = sample.weights @ scaled
    target = max(potential / _ROUND_REDUCTION, 8 * error)
    if not 2 * target < potential < 2.0**100:
        return []
    bounds, gains = allocate_bounds(_MAX_POOL_SIZE, packed), np.empty(_MAX_POOL_SIZE)
    costs, weights, row_weights = np.zeros((3, bounds.shape[1]), np.float32)
    costs[: sample.n], weights[: sample.n] = scaled, sample.weights
    row_weights[: sample.n] = sample.weights * inclusion
    seeds, count = np.empty(k - n_seeds, np.intp), 0
    last_gains = np.full(sample.n, np.inf)  # of each row, when it was last a trial
    min_gain = 0.0  # among the latest seeds
    while count < len(seeds) and (cumulative := (costs * weights).cumsum(dtype=float))[-1] > target:
        # Each early seed changes the potential greatly, so early pools supply few seeds.
        size = min(1 + (n_seeds + count) // 4, _MAX_POOL_SIZE // _TRIALS_PER_SEED)
        size = min(size, len(seeds) - count)
        uniforms = sampler.rng.random(max(size * _TRIALS_PER_SEED, choose_trial_count(k)))
        trials = (cumulative / cumulative[-1]).searchsorted(uniforms, "right")
        # Gains never increase, so trials whose last gain was below `min_gain` can be skipped.
        trials = trials[np.argsort(-last_gains[trials], kind="stable")]
        trials = trials[: max(2 * size, np.count_nonzero(last_gains[trials] >= min_gain))]
        cost = len(trials) * quantized.LANES * quantizer.estimate_pair_cost()
        workers.parallel_for(
            quantized.fill_lower_bounds, len(packed.codes), cost, seed_rows, trials, packed, bounds
        )
        arguments = bounds, trials, costs, weights, row_weights, gains[: len(trials)]
        n_new, min_gain = lazy_greedy.select_seeds(*arguments, seeds[count : count + size])
        count, last_gains[trials] = count + n_new, gains[: len(trials)]
    return seeds[:count].tolist()


def _run_rounds(data: Dataset, k: int, sample_size: int, sampler: Sampler) -> Array:
    min_sq = memory.allocate_array((data.n,), np.float64, getattr(data, "memory_budget", None))
    min_sq[:] = np.inf
    seeds = sampler.draw(data, 1).tolist()
    latest_rows = data.get_rows(np.array(seeds))
    with Progress("k-means++", k - 1, "centers") as progress:
        while len(seeds) < k:
            data.fold(_update_min_sq, list, latest_rows, min_sq)
            if (sampled := _sample_rows(data, min_sq, sample_size, sampler)) is None:
                break
            indices, inclusion = sampled
            sample = as_dense(data.take(indices))
            weights = sample.apply_weights(1 / inclusion)
            sample, costs, new = sample.with_weights(weights / weights.max()), min_sq[indices], []
            if data.n_features in QUANTIZED_FEATURE_RANGE:
                new = _run_quantized_round(sample, costs, inclusion, len(seeds), k, sampler)
            new = new or _run_exact_round(sample, costs, len(seeds), k, sampler)
            seeds += indices[new].tolist()
            latest_rows = sample.get_rows(np.array(new, np.intp))
            progress.advance(len(new))
    return np.array(seeds + seeds[:1] * (k - len(seeds)))


def select_coarse_seeds(data: Dataset, n_clusters: int, sampler: Sampler) -> Array:
    """Return seed indices from very small samples, for a method that will improve them."""
    return _run_rounds(data, n_clusters, max(2048, 12 * n_clusters), sampler)


def select_seeds(data: Dataset, k: int, sampler: Sampler) -> tuple[Array, Array | None]:
    """Return the row indices of `k` seeds and, if it is a by-product, each row's nearest seed."""
    n, d = data.n, data.n_features
    if data.storage != "sparse" and sampler.may_subsample:
        if d in QUANTIZED_FEATURE_RANGE and n * k * d > sampler.min_estimation_work:
            return _run_rounds(data, k, max(4096, 10 * k, min(n // 4, 48 * k)), sampler), None
        if k > 4 and n > max(32768, 128 * k):
            return _run_rounds(data, k, max(8192, 64 * k), sampler), None
        if k > 4 and data.storage == "file":  # at most four samples in size, so load it
            return run_greedy_kmeans_plusplus(data.take(np.arange(n)), k, sampler)[0], None
    return run_greedy_kmeans_plusplus(data, k, sampler)
