"""Hartigan and Wong's k-means: a row moves if that lowers the inertia after updating both means.

Hartigan and Wong (1979), "Algorithm AS 136: a k-means clustering algorithm".
"""

import numpy as np

from .._data.dense import DenseDataset
from .._kernels.jit import Array
from ..neighbors.tile_quantizer import TileIndex
from .init import Init, Start, choose_start
from .lloyd import Fit, Step, create_state, iterate_lloyd
from .macqueen import SequentialAssigner, finalize_fit, with_float64_centers
from .objectives import MEANS
from .policy import Policy, Sampler
from .state import LocalState

_CANDIDATE_FACTOR = 1.01  # rows within this factor of moving are included, as means shift
_MAX_SWEEPS = 6  # over the candidate rows, in each step


class HartiganAssigner(SequentialAssigner):
    """Each step bounds all rows' gains in parallel, then reassigns the candidates sequentially."""

    uses_hartigan_cost = True

    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        data, weights, means = self.data, self._weights, self._build_means(centers)
        totals = means.cluster_weights[: len(centers)]
        factors = totals / (totals + weights.max())
        index = TileIndex(centers, data.quantizer, data.workers)
        move_costs = index.bound_second_nearest(data.X, self.labels, factors, data.workers)
        remaining = 1 - weights / totals.take(self.labels).clip(1e-300)
        costs = data.compute_sq_distances(centers, self.labels)
        rows = np.flatnonzero(np.minimum(move_costs, 1e300) * remaining < costs * _CANDIDATE_FACTOR)
        for _ in range(_MAX_SWEEPS):
            if not self._reassign_rows(rows, means):
                break


def fit_hartigan_wong(
    data: DenseDataset,
    init: Init | Start,
    n_clusters: int,
    sampler: Sampler,
    max_iter: int,
    history: list[float] | None,
) -> Fit:
    exact = with_float64_centers(data)
    start = choose_start(exact, MEANS, init, n_clusters, sampler)
    # Lloyd iterations make most of the moves, and are much faster.
    batch = create_state(exact, MEANS, n_clusters, "auto")
    batch.start(start.centers, start.nearest)
    lloyd_step = iterate_lloyd(batch, Step(start.centers, history=history), Policy(max_iter))

    state = LocalState(HartiganAssigner(exact, batch.get_labels()), MEANS, n_clusters)
    state.start(lloyd_step.centers, batch.get_labels())
    policy = Policy(lloyd_step.n_iter + max_iter)
    return finalize_fit(data, iterate_lloyd(state, lloyd_step._replace(has_changed=True), policy))
