"""The trees of resampled features.

Under the common metrics a feature that is drawn several times is scaled, not copied, which saves
over a third of the work.
"""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from .._core.threads import ThreadExecutor, ThreadLocal
from .._data.matrix import as_matrix, as_read_only
from .._distances import SQEUCLIDEAN, CondensedDistances, MetricSpace, as_metric
from .._kernels.distances import pairwise
from .._kernels.hierarchy.tree.support import (
    FeatureWeighting,
    ResampleWorkspace,
    apply_feature_weights,
    link_resamples,
)
from .._kernels.jit import Array
from .algorithms.matrix import new_arena
from .job import LinkageJob
from .methods import METHODS
from .plan import build_tree

_PER_FEATURE_PARAMS = ("w", "V")  # among the parameters of SciPy's metrics
_MAX_BATCHED_ROWS = 2999  # above this, `build_tree` has faster algorithms than the chain


class CopyingResampler:
    """Cluster a copy of the drawn features. This supports any method and metric."""

    def __init__(self, job: LinkageJob, params: Mapping[str, Any]) -> None:
        self.job, self.params = job, params

    def _build_space(self, features: Array, workers: ThreadExecutor) -> MetricSpace:
        params = {
            name: np.take(value, features) if name in _PER_FEATURE_PARAMS else value
            for name, value in self.params.items()
        }
        matrix = as_matrix(self.job.space.rows.take(features, axis=1), "X", workers)
        metric = as_metric(self.job.space.metric.name, params)
        return MetricSpace.from_matrix(matrix, metric, workers, as_scipy=True)

    def build_trees(self, draws: Array, workers: ThreadExecutor) -> Array:
        """Return a linkage matrix for each row of `draws`. Only the topology is meaningful."""
        spaces = (self._build_space(features, workers) for features in draws)
        return np.stack([build_tree(self.job._replace(source=s, workers=workers)) for s in spaces])


class WeightingResampler(CopyingResampler):
    """Scale each drawn feature by its multiplicity, and cluster with `build_tree`."""

    def __init__(self, job: LinkageJob) -> None:
        super().__init__(job, {})
        space = job.space
        # Normalized rows get twice their distance, which changes no branch.
        self.kernel: pairwise.MetricKernel = pairwise.FusedEuclideanDistance(space.is_euclidean)
        if space.metric_kernel is not None and not space.ranks_as_euclidean:
            self.kernel = space.metric_kernel
        factors = np.arange(space.n_features + 1) ** cast(float, space.metric.weight_power)
        self.weighting = FeatureWeighting(factors, space.metric.centers, space.is_normalized)
        self.packed = pairwise.pack_rows(space.compute_points(job.workers))

    def _build_space(self, features: Array, workers: ThreadExecutor) -> MetricSpace:
        workspace, weighted = np.empty((2, len(features)), np.intp), np.empty_like(self.packed)
        n_drawn = apply_feature_weights(features, self.packed, self.weighting, workspace, weighted)
        rows = weighted[:, :n_drawn].transpose(0, 2, 1).reshape(-1, n_drawn)[: self.job.space.n]
        if np.isnan(rows[:, 0]).any():
            raise self._make_undefined_error()
        metric = SQEUCLIDEAN if self.weighting.normalize else self.job.space.metric
        return MetricSpace.from_matrix(as_matrix(rows, "X", workers), metric, workers)

    def _make_undefined_error(self) -> ValueError:
        return ValueError(
            f"a row is {'constant' if self.weighting.center else 'all zeros'}, so its "
            f"{self.job.space.metric.name} distance is undefined. Use another metric, or drop the "
            "rows that vary in only a few features."
        )


class BatchedResampler(WeightingResampler):
    """Cluster many resamples in one kernel call, since Python overhead dominates small trees."""

    def __init__(self, job: LinkageJob) -> None:
        super().__init__(job)
        self.workspace = ThreadLocal(self._allocate_workspace)

    def _allocate_workspace(self) -> ResampleWorkspace:
        n, n_features = self.job.space.rows.shape
        distances = np.zeros(math.comb(n, 2))
        source = CondensedDistances(as_read_only(distances.view()), n, 1.0)
        # Single linkage runs on the chain too, so it needs the chain's rows.
        arena, _ = new_arena(self.job._replace(source=source, method=METHODS["average"]))
        return ResampleWorkspace(
            features=np.empty((2, n_features), np.intp),
            weighted=np.empty_like(self.packed),
            distances=distances,
            arena=arena._replace(lower_triangle=np.empty(0)),  # which is not updated
            counts=arena.counts.view(np.int64),
            lists=np.empty((2, len(arena.columns)), np.intp),
            steps=np.arange(n - 1),
            forest=np.empty((2, n), np.intp),
        )

    def build_trees(self, draws: Array, workers: ThreadExecutor) -> Array:
        trees, rule = np.empty((len(draws), self.job.space.n - 1, 4)), self.job.method.rule
        arguments = self.packed, self.weighting, self.kernel, rule, self.workspace.value, trees
        if not link_resamples(draws, *arguments):
            raise self._make_undefined_error()
        return trees


def choose_resampler(job: LinkageJob, params: Mapping[str, Any]) -> CopyingResampler:
    """Return the fastest resampler that supports `job` and the user's metric `params`."""
    space = job.space
    if space.metric.weight_power is None or space.metric.params:
        return CopyingResampler(job, params)
    is_small = job.method.reducible and space.n <= _MAX_BATCHED_ROWS
    return BatchedResampler(job) if is_small else WeightingResampler(job)
