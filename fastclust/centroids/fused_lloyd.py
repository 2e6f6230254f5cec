"""Many Lloyd iterations in one kernel call, for as long as the loop has no decision to make."""

from typing import NamedTuple

import numpy as np

from .._core.steps import StepRunner
from .._kernels.centroids import fused_lloyd as kernels
from .._kernels.jit import Array
from .._kernels.task_queue import TaskQueue
from ..neighbors.tile_quantizer import TileIndex
from .assign import ElkanAssigner
from .means import MeanAccumulator, estimate_mean_cost

_SHIFT_RTOL = 1e-8  # exceeds the rounding error of a sum of shifts, in any order
_MIN_CLUSTER_RANGE_COST = 20e3  # nanoseconds


class FusedIterations(NamedTuple):
    centers: Array
    n_iter: int = 0
    has_changed: bool = True  # whether the last assignment changed a label


def run_fused_iterations(
    assigner: ElkanAssigner,
    accumulator: MeanAccumulator,
    centers: Array,
    max_iter: float,
    shift_limit: float,
) -> FusedIterations:
    """Run `ClusteringState.run_fused_iterations`, until the rows are due for regrouping."""
    data, groups, sums = assigner.data, assigner.groups, accumulator.sums
    if groups is None or (max_evaluations := assigner.count_remaining_evaluations()) <= 0:
        return FusedIterations(centers)
    n_blocks, n_clusters = sums.stats.shape
    update_cost = n_clusters * estimate_mean_cost(sums)
    relabel_cost = len(groups.margins) * assigner.estimate_group_cost()
    move_cost = accumulator.estimate_move_cost()
    runner = StepRunner(data.workers, update_cost + relabel_cost + move_cost, max_iter)
    # A row that moves between two ranges of clusters is read twice, so use few ranges.
    n_move_threads = min(runner.n_threads, 1 + int(move_cost / _MIN_CLUSTER_RANGE_COST))
    n_cluster_ranges = min(n_clusters, -(-n_move_threads // n_blocks))
    phase_sizes = (
        runner.count_parts(update_cost, n_clusters),
        1,
        runner.count_parts(relabel_cost, len(groups.margins)),
        runner.count_parts(move_cost, n_blocks) * n_cluster_ranges,
        runner.count_parts(0.2 * data.n, data.n) if n_cluster_ranges > 1 else 0,
        1,
    )
    updated = TileIndex(centers.copy(), data.quantizer, data.workers).centers
    state = kernels.Centers(
        centers.copy(), updated, np.empty(n_clusters), assigner.drift, data.units.is_float32
    )
    limits = kernels.Limits(runner.max_steps, max_evaluations, shift_limit * (1 + _SHIFT_RTOL))
    counts = np.zeros((kernels.ITERATIONS + 1, max(phase_sizes)), np.int64)
    inputs = data.for_kernels, data.weights, data.quantizer, state, groups, assigner.labels, sums

    def run_tasks(queue: TaskQueue) -> None:
        buffers = assigner.workspaces.value, accumulator.queues.value
        kernels.run_iterations(queue, *inputs, n_cluster_ranges, limits, counts, *buffers)

    runner.run(run_tasks, phase_sizes)
    _, n_evaluations, n_last_evaluations, n_moves, n_inaccurate, n_iter = counts.sum(1).tolist()
    if not n_iter:
        return FusedIterations(centers)
    assigner.record_evaluations(n_last_evaluations, n_evaluations)
    accumulator.record_moves(assigner.labels, n_moves, not n_inaccurate)
    return FusedIterations(state.accepted, n_iter, n_moves > 0)
