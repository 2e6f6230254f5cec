"""Mini-batch training by exponential moving averages, with relocation of redundant centers.

On embeddings, a few passes reach a lower inertia than the dozens that Lloyd's algorithm needs from
k-means++. With few features, or with heavy-tailed rows, k-means++ is as good and faster.

Bessa et al. (2026), "e-means: outperforming k-means (in one-tenth the epochs)", arXiv:2611.09501.
"""

import math

import numpy as np

from .._core.progress import Progress
from .._data.chunked.dataset import ChunkedDataset
from .._data.dataset import Dataset, LocalDataset
from .._data.labels import sort_by_label
from .._kernels.centroids import moving_averages
from .._kernels.centroids.moving_averages import ClusterAverages
from .._kernels.jit import Array
from ..neighbors.index import find_two_nearest
from ..neighbors.scalar_quantizer import ScalarQuantizer
from .objectives import Objective
from .policy import Sampler

_MIN_FEATURES, _MIN_CLUSTERS, _MIN_ROWS_PER_CLUSTER = 32, 32, 4
_MIN_MODEL_SIZE = 2**13  # clusters × features
_MIN_WORK = 2**25  # rows × clusters × features
_PROBE_ROWS = 256
# The training sample has this many rows per cluster, within limits on its rows and its values.
_SAMPLE_ROWS_PER_CLUSTER, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_SIZE = 256, 2**14, 2**26
_INITIAL_COUNT = 0.3  # of an average cluster's rows in a batch
_FINAL_STEP_RATIO = 0.2  # of the initial step size
_RELOCATION_PERIOD = 3  # steps
_RELOCATION_END = 0.85  # of the steps, after which the centers only converge
_MAX_REMOVAL_COST = 0.4  # of the median, for a center that may be relocated


def should_use_moving_averages(data: Dataset, objective: Objective, n_clusters: int) -> bool:
    """Return True if `train_centers` is expected to give a better start than k-means++."""
    has_remote_weights = (
        isinstance(data, ChunkedDataset) and data.reader.is_weighted and data.weights is None
    )
    if (
        objective.degree != 2
        or data.has_missing
        or has_remote_weights
        or data.n_features < _MIN_FEATURES
        or not _MIN_CLUSTERS <= n_clusters <= data.n / _MIN_ROWS_PER_CLUSTER
        or n_clusters * data.n_features < _MIN_MODEL_SIZE
        or data.n * n_clusters * data.n_features < _MIN_WORK
    ):
        return False
    # Random seeds undersample a heavy tail, which holds most of the inertia.
    probe = data.take(sample_rows(data, _PROBE_ROWS, np.random.default_rng(0)))
    costs = probe.compute_sq_distances(probe.mean(), np.zeros(probe.n, np.int32))
    costs /= costs.max() or 1
    return bool(costs.std() < costs.mean())


def sample_rows(data: Dataset, count: int, rng: np.random.Generator) -> Array:
    """Return the sorted indices of a stratified sample, in proportion to the rows' weights."""
    if count == data.n and data.weights is None:
        return np.arange(count)
    uniforms = (np.arange(count) + 0.999 * rng.random(count)) / count  # below 1 after rounding
    return Sampler(rng).map_uniforms_to_rows(data, uniforms)


def _choose_schedule(n_rows: int, n_clusters: int, n_passes: int) -> tuple[int, Array]:
    """Return the batches per pass and the size of each step, by the paper's scaling laws."""
    batch_size = 0.0351 * n_clusters**0.135 * n_rows**0.876 * n_passes**0.813
    n_batches = max(2, round(n_rows / batch_size))
    batch_size = n_rows / n_batches
    first_step = 0.824 * n_clusters**-0.462 * batch_size**0.9 * n_rows**-0.45 * n_passes**-0.106
    progress = np.arange(n_batches * n_passes) / (n_batches * n_passes)
    annealing = 1 - (1 - _FINAL_STEP_RATIO) * progress**2 * (3 - 2 * progress)
    # Rounding hides the last bits of the powers, which differ between math libraries.
    return n_batches, round(min(first_step, 0.9), 4) * annealing


def create_averages(means: Array, counts: Array, rng: np.random.Generator) -> ClusterAverages:
    """Return averages that update `means` and `counts` in place, with random axes."""
    k, n_features = means.shape
    axes = (rng.integers(2, size=means.shape, dtype=np.int8) - 0.5) * (2 / math.sqrt(n_features))
    return ClusterAverages(means, counts, np.zeros(k), axes, np.zeros(k))


def update_averages(
    averages: ClusterAverages,
    batch: LocalDataset,
    nearest: tuple[Array, Array],
    decay: float,
    gain: float,
    row_indices: Array | None = None,
) -> None:
    """Multiply `averages` by `decay`, and add `gain` times the statistics of `batch`.

    Only the rows at `row_indices` count, if those are given. `nearest` is a result of
    `find_two_nearest`. A `decay` and a `gain` of 1 give running means.
    """
    row_indices = np.arange(batch.n) if row_indices is None else row_indices
    (labels, sq_distances), (n_clusters, n_features) = nearest, averages.means.shape
    weights = np.ones(len(labels)) if batch.weights is None else batch.weights[row_indices]
    rows = batch.for_kernels, row_indices, weights, *sort_by_label(labels, n_clusters), sq_distances
    scale = 4.0 ** -math.frexp(batch.units.magnitude)[1]

    def update_range(start: int, stop: int) -> None:
        sums = np.zeros((3, -(-n_features // 8) * 8))
        moving_averages.update_averages(start, stop, *rows, decay, gain, scale, averages, sums)

    cost = 100 + 3 * n_features + len(labels) / n_clusters * (50 + 2 * batch.row_cost)
    batch.workers.parallel_for(update_range, n_clusters, cost)


def is_relocation_step(step: int, n_steps: int) -> bool:
    return step % _RELOCATION_PERIOD == 0 and step < _RELOCATION_END * n_steps


def _relocate_centers(averages: ClusterAverages) -> None:
    """Move the centers that are cheapest to remove into the clusters that gain most by a split."""
    means, counts, costs, axes, scatters = averages
    sources = costs.argsort(kind="stable")[: len(costs) // 2]
    sources = sources[costs[sources] <= _MAX_REMOVAL_COST * np.median(costs)]
    gains = 2 / np.pi * scatters  # of halving a normal distribution across its axis
    gains[sources] = 0
    targets = (-gains).argsort(kind="stable")[: len(sources)]
    is_gain = costs[sources] < gains[targets]
    sources, targets = sources[is_gain], targets[is_gain]
    offsets = axes[targets] * np.sqrt(gains[targets] / counts[targets])[:, None]
    means[sources] = means[targets] + offsets
    means[targets] -= offsets
    counts[targets] /= 2
    scatters[targets] /= 4
    costs[targets] = np.maximum(costs[targets], gains[targets])
    for values in (counts, costs, axes, scatters):
        values[sources] = values[targets]


class MiniBatchTrainer:
    """Moving averages, and the `centers` to which they assign batches of `data`."""

    def __init__(self, data: Dataset, averages: ClusterAverages, sample: Array) -> None:
        """`sample` has some float64 rows, to which the quantizer of the search is fitted."""
        self.averages, self._data = averages, data
        self.centers = averages.means.astype(data.units.dtype)
        is_sparse = data.storage == "sparse"
        self._quantizer = None if is_sparse else ScalarQuantizer.fit(sample, data.has_missing)

    def train_batch(
        self,
        batch: LocalDataset,
        decay: float,
        gain: float,
        should_relocate: bool,
        row_indices: Array | None = None,
    ) -> tuple[Array, Array]:
        """Take one step, and return `find_two_nearest` for the centers before it."""
        averages, (k, n_features) = self.averages, self.centers.shape
        nearest = find_two_nearest(batch, self.centers, self._quantizer, row_indices)
        update_averages(averages, batch, nearest, decay, gain, row_indices)
        if should_relocate:
            _relocate_centers(averages)
        arguments = averages.means, batch.units.normalized, self.centers
        batch.workers.parallel_for(moving_averages.fill_centers, k, n_features / 2, *arguments)
        return nearest

    def get_centers(self) -> Array:
        """Return the centers as float64, in scaled units."""
        return self._data.units.round_trip(self.centers.astype(np.float64))


def train_centers(
    data: Dataset,
    n_clusters: int,
    rng: np.random.Generator,
    n_passes: int,
    sample_size: int | None = None,
) -> Array:
    """Return centers in scaled units, after `n_passes` over the rows or over a sample of them."""
    k, n_features = n_clusters, data.n_features
    size = min(max(_SAMPLE_ROWS_PER_CLUSTER * k, _MIN_SAMPLE_ROWS), _MAX_SAMPLE_SIZE // n_features)
    sample = sample_rows(data, sample_size or min(data.n, max(size, 32 * k)), rng)
    if not isinstance(data, LocalDataset):  # read the file once
        data, sample = data.take(sample), np.arange(len(sample))
    unweighted = data.with_weights(None)  # the sample is in proportion to the weights
    n_batches, step_sizes = _choose_schedule(len(sample), k, n_passes)
    means = data.get_rows(rng.choice(sample, k, replace=False))
    counts = np.full(k, _INITIAL_COUNT * len(sample) / n_batches / k)
    probe = data.get_rows(sample[:: 1 + len(sample) // 128])
    trainer = MiniBatchTrainer(data, create_averages(means, counts, rng), probe)

    batches = (
        np.sort(indices)
        for _ in range(n_passes)
        for indices in np.array_split(rng.permutation(sample), n_batches)
    )
    with Progress("k-means", len(step_sizes), "batches") as progress:
        for step, (batch, step_size) in enumerate(zip(batches, step_sizes, strict=True), 1):
            should_relocate = is_relocation_step(step, len(step_sizes))
            trainer.train_batch(unweighted, 1 - step_size, step_size, should_relocate, batch)
            progress.advance()
    return trainer.get_centers()
