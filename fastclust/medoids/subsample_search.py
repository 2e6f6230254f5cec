"""k-medoids in linear memory: FasterPAM on a sample, then refinement on all the rows."""

from dataclasses import dataclass

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._distances import MetricSpace
from .._kernels.jit import Array
from .distances import (
    compute_cross_matrix,
    compute_square_matrix,
    find_nearest_medoids,
    sum_distances,
)
from .fasterpam import MedoidSolution, search_matrix, search_pool
from .initialization import Initializer
from .priority_sampling import draw_priority_sample

_INITIAL_REFERENCES, _GROWTH, _MIN_CANDIDATES = 48, 8, 12
_MAX_RUNS, _MAX_TOTAL_MEDOIDS = 4, 80  # with many clusters, one run's errors average out
_POOL_CANDIDATES, _POOL_REFERENCES = 5, 400  # for each cluster of each run
_MIN_RELATIVE_GAIN = 3e-4  # of the loss, in one round


def group_rows(labels: Array, medoids: Array, rows: Array) -> list[Array]:
    """Split the `rows` by their labels."""
    labels[medoids] = range(len(medoids))  # a tie must not let two clusters choose the same row
    ends = np.bincount(labels[rows]).cumsum()
    return np.split(rows[labels[rows].argsort(kind="stable")], ends[:-1])


@dataclass
class SubsampleSearch:
    """A search of the weighted rows of `space` that stores about `size**2` distances."""

    space: MetricSpace
    weights: Array
    size: int
    rng: np.random.Generator
    workers: ThreadExecutor

    def _assign_rows(self, medoids: Array) -> tuple[Array, Array]:
        return find_nearest_medoids(self.space, self.space.take(medoids), self.workers)

    def _find_central_rows(self, members: Array, seed: int, max_references: float) -> Array:
        """Return the `members` with the lowest estimated sums of distances.

        Each round scores fewer candidates against a larger reference sample, as in the sequential
        halving of Baharav and Tse (2019). The result is sorted by score if any round ran.
        """
        rng, rows, n_references = np.random.default_rng(seed), members, _INITIAL_REFERENCES
        weights = self.weights[members]
        while n_references < min(len(members), max_references) and len(rows) > _MIN_CANDIDATES:
            references, sample_weights = draw_priority_sample(weights, weights, n_references, rng)
            sums = sum_distances(self.space, rows, members[references], sample_weights)
            rows = rows[sums.argsort(kind="stable")[: max(_MIN_CANDIDATES, len(rows) // _GROWTH)]]
            n_references *= _GROWTH
        return rows

    def _update_medoids(self, medoids: Array, labels: Array) -> Array:
        """Return each cluster's best row among its medoid and its central candidates."""
        clusters = group_rows(labels, medoids, np.flatnonzero(self.weights))
        seeds = self.rng.integers(2**63, size=len(medoids))

        def select_medoid(label: int) -> int:
            members = clusters[label]
            rows = np.append(medoids[label], self._find_central_rows(members, seeds[label], np.inf))
            sums = sum_distances(self.space, rows, members, self.weights[members])
            return int(rows[sums.argmin()])

        cost = 3 * _INITIAL_REFERENCES * self.space.n * self.space.pair_cost
        return np.array(self.workers.map(select_medoid, len(medoids), cost))

    def _collect_candidates(self, medoids: Array) -> Array:
        """Return `medoids` and a few central rows of each of their clusters."""
        clusters = group_rows(self._assign_rows(medoids)[0], medoids, np.flatnonzero(self.weights))
        seeds = self.rng.integers(2**63, size=len(medoids))

        def select_candidates(label: int) -> Array:
            rows = self._find_central_rows(clusters[label], seeds[label], _POOL_REFERENCES)
            return rows[:_POOL_CANDIDATES]

        cost = 2 * _INITIAL_REFERENCES * self.space.n * self.space.pair_cost
        return np.concatenate([medoids, *self.workers.map(select_candidates, len(medoids), cost)])

    def _combine_runs(self, runs: list[Array]) -> Array:
        """Swap among the central rows of the clusters of `runs`, scored on a larger sample.

        The first sample lacks most of the optimal medoids, so it ranks partitions inaccurately.
        """
        pool = np.unique(np.hstack([self._collect_candidates(run) for run in runs]))
        # A single run has nothing to be compared with, so it needs fewer references.
        n_references = self.size**2 // len(pool) // (1 if len(runs) > 1 else 3)
        references, weights = self._sample_rows(runs[0], max(self.size, n_references))
        D = compute_cross_matrix(self.space.take(pool), self.space, references, self.workers)
        results = [search_pool(D, weights, pool.searchsorted(run), self.workers) for run in runs]
        return pool[min(results, key=lambda medoids: (weights * D[medoids].min(axis=0)).sum())]

    def _sample_rows(self, medoids: Array, size: int) -> tuple[Array, Array]:
        """Sample rows, favoring those far from `medoids` to cover small, distant groups."""
        costs = self.weights * self._assign_rows(medoids)[1]
        scores = self.weights / self.weights.sum() + costs / (costs.sum() or 1)
        scores[medoids] = 2.0**60  # always included
        return draw_priority_sample(self.weights, scores, size, self.rng)

    def run(self, start: Array | int, init: Initializer | None, max_iter: int) -> MedoidSolution:
        """Search a sample, swap in central rows, and refine each medoid within its cluster."""
        weights, rng, workers = self.weights, self.rng, self.workers
        if isinstance(start, int):
            medoids = draw_priority_sample(weights, weights, start, rng)[0]
        else:
            medoids = start
        rows, sample_weights = self._sample_rows(medoids, self.size)
        start = start if isinstance(start, int) else np.searchsorted(rows, start)
        D, k = compute_square_matrix(self.space.take(rows), workers), len(medoids)
        if init:
            start = init(D, sample_weights, k, rng, workers)
        # The number of runs whose pool is no larger than the sample.
        max_pooled_runs = self.size // (k * (_POOL_CANDIDATES + 1)) if max_iter else 0
        n_runs = min(_MAX_RUNS, _MAX_TOTAL_MEDOIDS // k, max_pooled_runs)
        # Extra runs reweight the sample at random, as in a bootstrap, to reach other local optima.
        variants = [sample_weights]
        variants += [sample_weights * (1 - rng.random(len(rows))) ** 3 for _ in range(n_runs - 1)]
        runs = [rows[search_matrix(D, w, start, max_iter, rng, workers).medoids] for w in variants]
        del D
        medoids, loss = self._combine_runs(runs) if max_pooled_runs else runs[0], np.inf
        with Progress("k-medoids", None, "rounds") as progress:
            for n_iter in range(max_iter + 1):
                labels, distances = self._assign_rows(medoids)
                previous_loss, loss = loss, float((weights * distances).sum())
                converged = loss >= previous_loss * (1 - _MIN_RELATIVE_GAIN)
                if converged or n_iter == max_iter:
                    break
                medoids = self._update_medoids(medoids, labels)
                progress.advance()
        return MedoidSolution(medoids, loss, n_iter, converged)
