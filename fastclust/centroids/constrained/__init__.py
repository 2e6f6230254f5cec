"""k-means with limits on cluster sizes or total weights.

Each assignment is a transportation problem. The dual variable of a cluster's size limit is its
*price*, and every row has the label that minimizes cost + price.

Bradley, Bennett and Demiriz (2000), "Constrained k-means clustering".
"""

from typing import NamedTuple

from numpy.typing import ArrayLike

from ..._core.threads import ThreadExecutor
from ..._data.containers import is_sparse
from ..._data.dataset import Dataset
from ..._data.dense import DenseDataset
from ..._data.matrix import Matrix, as_weights
from ..._kernels.jit import Array
from ..lloyd import Fit, Step, run_lloyd
from ..means import CenterUpdate
from ..objectives import Objective, as_dense, read_dataset
from ..option_checks import check_option_conflicts
from ..policy import Policy
from ..predict import Predictor
from ..state import ClusteringState, LocalState
from .assigner import ConstrainedAssigner
from .limits import SizeLimits
from .weight_assigner import WeightLimitedAssigner
from .weight_limits import WeightLimits

__all__ = ["LimitArguments", "Limits", "fit_constrained", "predict_constrained"]

type Limits = SizeLimits | WeightLimits
type _LimitedAssigner = ConstrainedAssigner | WeightLimitedAssigner


class LimitArguments(NamedTuple):
    size_min: ArrayLike | None
    size_max: ArrayLike | None
    weight_min: ArrayLike | None
    weight_max: ArrayLike | None

    @property
    def has_size_limits(self) -> bool:
        return self.size_min is not None or self.size_max is not None

    @property
    def has_weight_limits(self) -> bool:
        return self.weight_min is not None or self.weight_max is not None

    @property
    def has_limits(self) -> bool:
        return self.has_size_limits or self.has_weight_limits

    def validate(self, data: Dataset, n_clusters: int, min_size: int) -> Limits:
        weights = None if data.weights is None else data.units.to_original_weights(data.weights)
        if self.has_weight_limits:
            return WeightLimits.from_arguments(
                self.weight_min, self.weight_max, weights, n_clusters
            )
        return SizeLimits.from_arguments(
            self.size_min, self.size_max, data.n, n_clusters, min_size, weights is not None
        )


def _create_assigner(data: DenseDataset, limits: Limits) -> _LimitedAssigner:
    if isinstance(limits, WeightLimits):
        return WeightLimitedAssigner(data, limits)
    return ConstrainedAssigner(data, limits)


class _ConstrainedPolicy(Policy):
    stops_by_shift = False

    def __init__(self, max_iter: int, tol: float, assigner: _LimitedAssigner) -> None:
        super().__init__(max_iter, tol)
        self._assigner = assigner

    def has_converged(self, state: ClusteringState, update: CenterUpdate) -> bool:
        return self._assigner.is_cycling or super().has_converged(state, update)

    def handle_empty_clusters(self, state: ClusteringState, centers: Array) -> bool:
        """Under size limits every cluster has rows, and one with zero weight keeps its center."""
        may_be_empty = isinstance(self._assigner, WeightLimitedAssigner)
        return may_be_empty and super().handle_empty_clusters(state, centers)


def fit_constrained(
    data: DenseDataset,
    objective: Objective,
    limits: Limits,
    centers: Array,
    max_iter: int,
    tol: float = 0.0,
    keep_history: bool = False,
) -> Fit:
    assigner = _create_assigner(data, limits)
    state = LocalState(assigner, objective, len(centers))
    state.assign(centers)
    step = Step(centers, history=[] if keep_history else None)
    return run_lloyd(state, step, _ConstrainedPolicy(max_iter, tol, assigner))


def predict_constrained(
    matrix: Matrix,
    centers: Array,
    objective: Objective,
    limits: LimitArguments,
    sample_weight: ArrayLike | None,
    workers: ThreadExecutor,
) -> Array:
    """Return the minimum-cost labels of new rows under the limits. Clusters may be empty."""
    check_option_conflicts(
        limits=limits.has_size_limits,
        weight_limits=limits.has_weight_limits,
        sparse=is_sparse(matrix.values),
        allow_missing=matrix.allow_missing,
    )
    if objective.degree != 2:
        names = "size_min and size_max" if limits.has_size_limits else "weight_min and weight_max"
        raise ValueError(
            f"{names} need the metric 'euclidean', 'cosine' or 'haversine', but the model's is "
            f"{objective.metric!r}. Omit them, or fit with fastclust.kmeans."
        )
    weights = as_weights(sample_weight, matrix.values.shape[0])
    centers = Predictor(centers, objective).centers  # validates them
    data = as_dense(read_dataset(matrix, objective, workers, weights, centers))
    assigner = _create_assigner(data, limits.validate(data, len(centers), min_size=0))
    assigner.assign(data.units.to_scaled(centers))
    return assigner.labels
