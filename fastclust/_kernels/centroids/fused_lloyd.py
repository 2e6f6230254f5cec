"""Consecutive Lloyd iterations with Elkan's bounds, as phases of a `TaskQueue`."""

from typing import NamedTuple

from ..jit import Array, inline, kernel
from ..neighbors.distance_bounds import TileQuantizer, encode_rows
from ..neighbors.tile_search import QuantizedCenters, TileWorkspace
from ..task_queue import TaskQueue, claim_task, close_queue, finish_task, get_range
from .elkan import RowGroups, fill_drift, relabel_groups
from .update import PartialSums, apply_moves, fill_means

_UPDATE, _ACCEPT, _RELABEL, _MOVE, _COPY_LABELS, _CHECK = range(6)
# The rows of `counts`, which has a column for each task of a phase
EMPTY, EVALUATIONS, LAST_EVALUATIONS, MOVES, INACCURATE, ITERATIONS = range(6)


class Limits(NamedTuple):
    max_iterations: int
    max_evaluations: float  # of a tile against a center, over all iterations
    min_shift: float  # an update is accepted only if the sum of its squared shifts is larger


class Centers(NamedTuple):
    accepted: Array  # the centers to which the rows are assigned
    updated: QuantizedCenters
    sq_shifts: Array
    drift: Array
    is_float32: bool


@inline
def _sum_row(counts: Array, row: int) -> int:
    total = 0
    for count in counts[row]:
        total += count
    return total


@inline
def _try_accept_update(centers: Centers, counts: Array, limits: Limits) -> bool:
    shift = 0.0
    for sq_shift in centers.sq_shifts:
        shift += sq_shift
    if _sum_row(counts, EMPTY) or not shift > limits.min_shift:
        return False
    accepted, updated = centers.accepted, centers.updated.exact
    for c in range(len(accepted)):
        for j in range(accepted.shape[1]):
            accepted[c, j] = updated[c, j]
    return True


@inline
def _should_continue(counts: Array, limits: Limits) -> bool:
    return bool(
        counts[ITERATIONS, 0] < limits.max_iterations
        and _sum_row(counts, EVALUATIONS) < limits.max_evaluations
        and _sum_row(counts, MOVES) > 0
        and _sum_row(counts, INACCURATE) == 0
    )


@kernel
def run_iterations(
    queue: TaskQueue,
    X: Array,
    weights: Array | None,
    quantizer: TileQuantizer,
    centers: Centers,
    groups: RowGroups,
    labels: Array,
    sums: PartialSums,
    n_cluster_ranges: int,
    limits: Limits,
    counts: Array,
    workspace: TileWorkspace,
    move_queue: Array,
) -> None:
    """Iterate until a limit is reached, a cluster is empty, or no label changes.

    The tasks that move rows between sums divide the clusters into `n_cluster_ranges`. If there are
    several, the labels need a phase that copies them to `sums`.
    """
    accepted, updated, sq_shifts, drift, is_float32 = centers
    for _ in range(queue.max_tasks):
        _, phase, part, n_parts = claim_task(queue)
        if phase == _UPDATE:
            start, stop = get_range(part, n_parts, len(accepted))
            counts[EMPTY, part] = fill_means(
                start, stop, sums, is_float32, accepted, updated.exact, sq_shifts
            )
            encode_rows(start, stop, updated.exact, quantizer, updated.quantized)
            fill_drift(sq_shifts[start:stop], quantizer.scale, drift[start:stop])
        elif phase == _ACCEPT:
            if not _try_accept_update(centers, counts, limits):
                close_queue(queue)
        elif phase == _RELABEL:
            start, stop = get_range(part, n_parts, len(groups.margins))
            counts[LAST_EVALUATIONS, part] = relabel_groups(
                start, stop, X, quantizer, updated, drift, groups, labels, workspace
            )
            counts[EVALUATIONS, part] += counts[LAST_EVALUATIONS, part]
        elif phase == _MOVE:
            block_part, cluster_part = divmod(part, n_cluster_ranges)
            blocks = get_range(block_part, n_parts // n_cluster_ranges, len(sums.values))
            clusters = get_range(cluster_part, n_cluster_ranges, len(accepted))
            n_moves, is_accurate = apply_moves(
                blocks, clusters, X, weights, labels, sums, move_queue
            )
            counts[MOVES, part], counts[INACCURATE, part] = n_moves, not is_accurate
        elif phase == _COPY_LABELS:
            start, stop = get_range(part, n_parts, len(labels))
            target = sums.applied_labels[start:stop]
            for i, label in enumerate(labels[start:stop]):
                target[i] = label
        elif phase == _CHECK:
            counts[ITERATIONS, 0] += 1
            if not _should_continue(counts, limits):
                close_queue(queue)
        else:
            return
        finish_task(queue)
