"""SciPy's initialization, stopping rules and empty-cluster handling, for the Lloyd loop."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data.dataset import LocalDataset
from .._kernels.jit import Array
from ..centroids import (
    MEANS,
    NO_BOUNDS,
    CenterUpdate,
    ClusteringState,
    Policy,
    Step,
    assign_labels,
    create_state,
    iterate_lloyd,
)

Random = np.random.Generator | np.random.RandomState


def compute_assigned_distances(data: LocalDataset, centers: Array, labels: Array) -> Array:
    """Return the Euclidean distance from each row to its center, in original units."""
    squares = data.compute_sq_distances(centers, labels)
    return data.units.to_original(np.sqrt(squares, out=squares))


@dataclass(kw_only=True)
class _DistortionPolicy(Policy):
    """Stops when the distortion (mean distance) converges, or when a cluster is empty."""

    stops_by_shift = False

    data: LocalDataset
    threshold: float
    distortion: float = math.inf
    is_converged: bool = False

    def update_distortion(self, state: ClusteringState, centers: Array) -> bool:
        total = float(compute_assigned_distances(self.data, centers, state.get_labels()).sum())
        previous, self.distortion = self.distortion, total / self.data.n
        self.is_converged = not abs(previous - self.distortion) > self.threshold
        return self.is_converged or not state.get_totals("size").all()

    def has_converged(self, state: ClusteringState, update: CenterUpdate) -> bool:
        return self.update_distortion(state, update.centers)


def run_until_converged(
    data: LocalDataset, centers: Array, threshold: float
) -> tuple[Array, float]:
    """Return the centers of nonempty clusters and the distortion, converged to `threshold`."""
    policy = _DistortionPolicy(math.inf, data=data, threshold=threshold)
    while True:
        state = create_state(data, MEANS, len(centers), "auto")
        state.assign(centers)
        if not policy.update_distortion(state, centers):
            centers = iterate_lloyd(state, Step(centers), policy).centers
        is_nonempty = state.get_totals("size") > 0
        centers = state.update(centers).centers[is_nonempty]
        if policy.is_converged or is_nonempty.all():
            labels = assign_labels(data, MEANS, centers)
            return centers, float(compute_assigned_distances(data, centers, labels).mean())


@dataclass(kw_only=True)
class _KeepEmptyPolicy(Policy):
    on_empty: Callable[[], None]

    def handle_empty_clusters(self, state: ClusteringState, centers: Array) -> bool:
        self.on_empty()
        return False


def run_fixed_steps(
    data: LocalDataset, centers: Array, n_steps: int, on_empty: Callable[[], None]
) -> tuple[Array, Array]:
    """Return the centers after `n_steps`, and their source labels. Empty clusters do not move."""
    state = create_state(data, MEANS, len(centers), "auto" if n_steps > 4 else NO_BOUNDS)
    state.assign(centers)
    step = iterate_lloyd(state, Step(centers), _KeepEmptyPolicy(n_steps - 1, on_empty=on_empty))
    last = state.update(step.centers)
    if last.n_empty and step.has_changed:
        on_empty()
    return last.centers, state.get_labels()


def sample_gaussian_centers(data: LocalDataset, n_clusters: int, rng: Random) -> Array:
    """Sample from a Gaussian with the mean and covariance of `data`, as SciPy does."""
    mean = data.X.mean(axis=0, dtype=float)
    centered, dof = data.X - mean, max(data.n - 1, 1)
    factor = None
    if data.n >= len(mean):
        with contextlib.suppress(np.linalg.LinAlgError):  # constant or dependent features
            factor = np.linalg.cholesky(centered.T @ centered / dof).T
    if factor is None:
        _, singular_values, axes = np.linalg.svd(centered, full_matrices=False)
        factor = singular_values[:, None] * axes / math.sqrt(dof)
    return mean + rng.standard_normal((n_clusters, len(factor))) @ factor
