"""The batch loop, which alternates the update step and the assignment step.

Lloyd (1982), "Least squares quantization in PCM".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.progress import Progress
from .._data.chunked.dataset import ChunkedDataset
from .._data.dataset import Dataset, LocalDataset
from .._kernels.jit import Array
from .assign import NO_BOUNDS
from .distributed_state import ShardedState
from .objectives import Objective
from .policy import Policy
from .state import ClusteringState, LocalState


class Fit(NamedTuple):
    """The result of one run, in the scaled units of its data."""

    labels: Array
    centers: Array
    inertia: float
    n_iter: int
    converged: bool
    sizes: Array
    history: list[float] | None = None


class Step(NamedTuple):
    """The state of a run between two iterations."""

    centers: Array
    n_iter: int = 0
    has_changed: bool = True  # whether the last assignment changed a label
    history: list[float] | None = None  # if recorded, the inertia after each update of the centers


type StepCallback = Callable[[Step, Policy], None]


def create_state(
    data: Dataset, objective: Objective, n_clusters: int, algorithm: str
) -> ClusteringState:
    """`algorithm` is "auto", "lloyd", "elkan" or `NO_BOUNDS`."""
    if isinstance(data, ChunkedDataset):
        return ShardedState(data, objective, n_clusters, algorithm)
    assert isinstance(data, LocalDataset)
    return LocalState(objective.create_assigner(data, n_clusters, algorithm), objective, n_clusters)


def iterate_lloyd(
    state: ClusteringState, step: Step, policy: Policy, callback: StepCallback | None = None
) -> Step:
    """Resume from `step`, to whose centers the rows of `state` are already assigned.

    `callback` receives each step, from which the run can be resumed to the same result. The
    returned step has `has_changed` False unless `policy.max_iter` ended the run.
    """
    centers, n_iter, has_changed, history = step
    may_fuse = policy.stops_by_shift and callback is None and history is None
    with Progress("k-means", None, "iterations") as progress:
        while n_iter < policy.max_iter:
            if callback:
                callback(Step(centers, n_iter, has_changed, history), policy)
            n_iter += 1
            update = state.update(centers)
            if history is not None:
                history.append(state.compute_inertia(update.centers))
            if update.n_empty and policy.handle_empty_clusters(state, centers):
                update = state.update(centers)
            elif not has_changed:
                break
            centers = update.centers
            has_changed = state.assign(centers, update.sq_shifts) > 0
            progress.advance()
            if policy.has_converged(state, update):
                return Step(centers, n_iter, False, history)
            if may_fuse and has_changed and n_iter < policy.max_iter:
                assert policy.shift_limit is not None  # `has_converged` has computed it
                centers, n_fused, has_changed = state.run_fused_iterations(
                    centers, policy.max_iter - n_iter, policy.shift_limit
                )
                n_iter += n_fused
                progress.advance(n_fused)
    return Step(centers, n_iter, has_changed, history)


def run_lloyd(
    state: ClusteringState, step: Step, policy: Policy, callback: StepCallback | None = None
) -> Fit:
    centers, n_iter, has_changed, history = iterate_lloyd(state, step, policy, callback)
    inertia = (
        state.compute_inertia(centers) if policy.final_inertia is None else policy.final_inertia
    )
    sizes = state.get_totals("size")
    return Fit(state.get_labels(), centers, inertia, n_iter, not has_changed, sizes, history)


def run_lloyd_steps(data: Dataset, objective: Objective, centers: Array, n_steps: int) -> Fit:
    state = create_state(data, objective, len(centers), NO_BOUNDS)
    state.assign(centers)
    return run_lloyd(state, Step(centers), Policy(n_steps))


def assign_labels(data: LocalDataset, objective: Objective, centers: Array) -> Array:
    assigner = objective.create_assigner(data, len(centers), NO_BOUNDS)
    assigner.assign(centers)
    return assigner.labels


def assign_final_labels(
    data: Dataset, objective: Objective, centers: Array, n_iter: int, converged: bool
) -> Fit:
    """Return the labels, inertia and sizes for the final `centers`."""
    if not isinstance(data, LocalDataset):
        fit = run_lloyd_steps(data, objective, centers, 0)
        return fit._replace(n_iter=n_iter, converged=converged)
    labels = assign_labels(data, objective, centers)  # without accumulating sums
    inertia = objective.compute_inertia(data, centers, labels)
    sizes = np.bincount(labels, minlength=len(centers))
    return Fit(labels, centers, inertia, n_iter, converged, sizes)


def fill_empty_clusters(data: Dataset, objective: Objective, fit: Fit) -> Fit:
    """Iterate until no cluster is empty, or the inertia stops decreasing."""
    while not fit.sizes.all():
        candidate = run_lloyd_steps(data, objective, fit.centers, 1)
        if not candidate.inertia < fit.inertia:
            break
        fit = candidate._replace(n_iter=fit.n_iter, converged=fit.converged)
    return fit


def compute_overall_center(data: Dataset, objective: Objective) -> Array:
    """Return the center of all rows, of shape (1, n_features)."""
    first, state = data.get_rows(np.zeros(1, np.intp)), create_state(data, objective, 1, NO_BOUNDS)
    state.assign(first)
    return state.update(first).centers
