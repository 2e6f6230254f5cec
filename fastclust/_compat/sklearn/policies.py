"""scikit-learn's sampling and stopping rules, so that the same seed gives the same result."""

import numpy as np

from ..._data.dataset import Dataset
from ..._kernels.jit import Array
from ...centroids import CenterUpdate, ClusteringState, Policy, Sampler

_MAX_CDF_ROWS = 2**24  # above which the cumulative weights would take too much memory


class ChoiceSampler(Sampler):
    """Selects the same rows as `RandomState.choice` with explicit probabilities."""

    may_subsample = False

    def map_uniforms_to_rows(self, data: Dataset, uniforms: Array) -> Array:
        if data.weights is None and data.n < _MAX_CDF_ROWS:
            # Near the boundary between two rows, the rounding of the cumulative sum decides.
            positions = uniforms * data.n
            if abs(positions - positions.astype(np.intp) - 0.5).max() >= 0.5 - data.n**2 * 2.0**-52:
                return data.weight_cdf.searchsorted(uniforms, "right")
        return super().map_uniforms_to_rows(data, uniforms)

    def draw_distinct(self, data: Dataset, count: int) -> Array:
        return self.draw_with_rejection(data, count)


class AbsoluteTolerance(Policy):
    """Stops as soon as the shift is within `shift_limit`, even if the inertia still decreases."""

    def is_still_improving(
        self, state: ClusteringState, update: CenterUpdate, inertia: float
    ) -> bool:
        return False
