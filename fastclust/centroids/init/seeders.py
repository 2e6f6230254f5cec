"""The state of k-means++ for each storage: each row's squared distance to its nearest seed.

`generate_seeds` samples one trial for each value in a row of `uniforms`, and makes the best a seed.
It yields the seeds' row indices in batches, and stops early if the potential is 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._core import memory
from ..._core.steps import StepRunner
from ..._data.chunked import Shard
from ..._data.chunked.dataset import BlockReader, ChunkedDataset, concatenate_lists
from ..._data.dense import DenseDataset
from ..._data.sparse import SparseDataset
from ..._kernels.centroids import kmeans_plusplus as kernels
from ..._kernels.distances import sparse
from ..._kernels.distances.pairwise import pack_rows
from ..._kernels.jit import Array
from ..._kernels.neighbors.distance_bounds import BATCH, TILE, allocate_rows
from ..._kernels.task_queue import TaskQueue
from ...neighbors.tile_quantizer import (
    encode_tiles,
    estimate_pair_cost,
    make_sequential_tile_indices,
)


class DenseSeeder:
    """Bounds the gains of all trials in one quantized pass, and evaluates only rows that may gain.

    It starts from the seed `first`, or else from the squared distances `min_sq` to earlier seeds.
    """

    def __init__(
        self, data: DenseDataset, first: int | None, n_trials: int, min_sq: Array | None = None
    ) -> None:
        tile_indices = make_sequential_tile_indices(data.n)
        n_tiles = len(tile_indices)
        n_groups = -(-n_tiles // kernels.GROUP_TILES)
        weights = np.ones(data.n) if data.weights is None else data.weights
        radii, float32_weights = np.zeros((2, tile_indices.size), np.float32)
        float32_weights[: data.n] = weights
        self._data, self.labels = data, np.empty(data.n, np.int32)
        self._tiles = encode_tiles(data.for_kernels, tile_indices, data.quantizer, data.workers)
        potentials = np.empty(n_tiles), np.empty(n_groups)
        self._distances = kernels.NearestSeedDistances(
            self.labels, np.full(data.n, np.inf), radii, weights, float32_weights, *potentials
        )
        self._trials = kernels.SeedTrials(
            np.empty(n_trials, np.intp),
            allocate_rows(n_trials, data.n_features, data.has_missing),
            np.arange(n_trials + BATCH, dtype=np.uint32).clip(0, n_trials - 1),
            np.empty((n_trials + BATCH, n_tiles), np.uint32),
            np.empty((n_groups, n_trials, 2)),
        )
        self._selection = kernels.TrialSelection(
            np.empty(n_trials, np.intp),
            np.empty(1, np.intp),
            np.empty(n_trials),
            np.empty((n_trials, n_groups)),
        )
        if min_sq is not None:
            self._distances.sq_distances[:] = min_sq
            with np.errstate(over="ignore"):
                radii[: data.n] = np.sqrt(min_sq) * data.quantizer.scale
        # Evaluating every row initializes the potentials, whether or not the seed is added.
        masks, label = np.full(n_tiles, 2**TILE - 1, np.uint32), -1 if first is None else 0
        arguments = first or 0, masks, label, data.quantizer.scale, self._distances
        cost, gains = 2 * data.row_cost * data.n / n_groups, np.empty(n_groups)
        data.workers.parallel_for(
            kernels.evaluate_seed, n_groups, cost, data.for_kernels, *arguments, gains
        )

    @property
    def potential(self) -> float:
        return self._distances.group_potentials.sum()

    def generate_seeds(self, uniforms: Array, target_potential: float = 0.0) -> Iterator[list[int]]:
        """Stop when the potential is `target_potential` or less."""
        data, n_groups = self._data, len(self._distances.group_potentials)
        cost = data.n * 8 * estimate_pair_cost(data.n_features)
        runner = StepRunner(data.workers, cost, max(1, len(uniforms)))
        n_parts = runner.count_parts(cost, n_groups)
        for start in range(0, len(uniforms), runner.max_steps):
            batch = np.ascontiguousarray(uniforms[start : start + runner.max_steps])
            seeds = np.full(len(batch), -1, np.intp)
            run_tasks = partial(self._add_seeds, batch, 1 + start, target_potential, seeds)
            runner.run(run_tasks, (1, n_parts, 1, n_parts, 1, n_parts))
            yield seeds[seeds >= 0].tolist()
            if seeds[-1] < 0:
                return

    def _add_seeds(
        self, uniforms: Array, first_label: int, target: float, seeds: Array, queue: TaskQueue
    ) -> None:
        rows = self._data.for_kernels, self._tiles, self._data.quantizer
        state = self._distances, self._trials, self._selection
        lane_gains = np.empty((len(self._trials.slots), 2, TILE), np.float32)
        kernels.add_seeds(queue, uniforms, first_label, target, *rows, *state, seeds, lane_gains)


class StepwiseSeeder(ABC):
    """Adds each seed with its own kernel calls."""

    labels = None

    @abstractmethod
    def add_best_trial(self, uniforms: Array) -> int | None:
        """Add a seed and return its row index, or return None if the potential is 0."""

    def generate_seeds(self, uniforms: Array) -> Iterator[list[int]]:
        for trial_uniforms in uniforms:
            if (index := self.add_best_trial(trial_uniforms)) is None:
                return
            yield [index]


class SparseSeeder(StepwiseSeeder):
    """Ranks the trials by dot-product estimates, and computes exact distances to the best."""

    def __init__(self, data: SparseDataset, first: int, n_trials: int) -> None:
        self._data, self._zeros = data, np.zeros(data.n, np.int32)
        self._estimates = np.empty((data.n, -(-n_trials // sparse.LANES) * sparse.LANES))
        self._min_sq = data.compute_sq_distances(data.get_rows(np.array([first])), self._zeros)

    def add_best_trial(self, uniforms: Array) -> int | None:
        data, cumulative = self._data, self._data.apply_weights(self._min_sq).cumsum()
        if not cumulative[-1]:
            return None
        trials = np.searchsorted(cumulative / cumulative[-1], uniforms, "right")
        rows = data.get_rows(trials)
        arguments = data.split, data.transpose_centers(rows), self._estimates
        data.workers.parallel_for(sparse.estimate_rows, data.n, 2 * data.row_cost, *arguments)
        trial_min_sq = np.minimum(self._estimates.T[: len(trials)], self._min_sq)
        best = data.apply_weights(trial_min_sq).sum(axis=1).argmin()
        to_best = data.compute_sq_distances(rows[best : best + 1], self._zeros)
        self._min_sq = np.minimum(self._min_sq, to_best)
        return trials[best]


def _find_quantile_indices(fractions: Array, cumulative: Array) -> Array:
    """Return the first index at which `cumulative` exceeds each fraction of its total."""
    targets = np.minimum(fractions * cumulative[-1], np.nextafter(cumulative[-1], -1))
    return cumulative.searchsorted(targets, "right")


class _ShardSeedDistances:
    """The squared distances from one shard's rows to the nearest of all seeds but the latest."""

    def __init__(self, shard: Shard, reader: BlockReader, min_sq: Array) -> None:
        self.shard, self._reader = shard, reader
        self._min_sq = min_sq[shard.first : shard.first + shard.n]
        self._min_sq[:] = np.inf

    def evaluate_trials(self, rows: Array) -> list[Array]:
        """Add `rows[0]` as a seed. For each block, return each row's potential and gain."""
        packed, results = pack_rows(rows, kernels.SEED_LANES), []
        for block in self.shard.iter_blocks():
            data, sums = self._reader.read(block), np.empty((2, len(packed) * kernels.SEED_LANES))
            min_sq = self._min_sq[block.span]
            kernels.evaluate_packed_seeds(data.X, data.weights, packed, min_sq, sums)
            results.append(sums[:, : len(rows)])
        return results

    def sample_trials(self, span: slice, seed: Array, fractions: Array) -> tuple[Array, Array]:
        """Return the rows at these `fractions` of a block's potential, and their indices."""
        block = self.shard.read(span)
        data = self._reader.read(block)
        min_sq = np.minimum(
            self._min_sq[span], data.compute_sq_distances(seed, np.zeros(data.n, np.int32))
        )
        indices = _find_quantile_indices(fractions, data.apply_weights(min_sq).cumsum())
        return data.get_rows(indices), block.first + indices


class FileSeeder(StepwiseSeeder):
    """Selects the same seeds as `DenseSeeder`, with one pass over the file for each."""

    def __init__(self, data: ChunkedDataset, first: int, n_trials: int) -> None:
        budget = data.memory_budget and data.memory_budget / 2
        min_sq = memory.allocate_array((data.n,), np.float64, budget)
        self._shards = data.X.map_shards(_ShardSeedDistances, data.reader, min_sq)
        self._blocks = [(part, span) for part in self._shards.items for span in part.shard.spans]
        self._seed = data.get_rows(np.array([first]))
        self._potentials = self._evaluate_trials(self._seed)[:, 0, 0]  # of each block

    def _evaluate_trials(self, rows: Array) -> Array:
        return np.array(
            self._shards.fold(_ShardSeedDistances.evaluate_trials, concatenate_lists, rows)
        )

    def add_best_trial(self, uniforms: Array) -> int | None:
        cumulative = self._potentials.cumsum()
        if not cumulative[-1]:
            return None
        blocks = _find_quantile_indices(uniforms, cumulative)
        fractions = 1 - (cumulative[blocks] - uniforms * cumulative[-1]) / self._potentials[blocks]
        rows, indices = np.empty((len(blocks), self._seed.size)), np.empty(len(blocks), np.intp)
        for block in np.unique(blocks):
            (part, span), mask = self._blocks[block], blocks == block
            rows[mask], indices[mask] = part.sample_trials(
                span, self._seed, fractions[mask].clip(0)
            )
        sums = self._evaluate_trials(np.vstack([self._seed, rows]))[..., 1:]
        gains = sums[:, 1].sum(axis=0)
        # The first maximum, with a tolerance so that the summation order breaks no tie.
        best = int(np.argmax(gains >= gains.max() * (1 - kernels.TIE_RTOL)))
        self._seed, self._potentials = rows[best : best + 1], sums[:, 0, best]
        return indices[best]
