"""A job's rows as points, whose squared Euclidean distances give its metric."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._data.blocks import split_into_blocks
from ..._data.containers import CsrArray
from ..._distances import MetricSpace
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import UniqueRows, find_unique_rows
from .center_index import remove_offsets


def has_means(job: LinkageJob) -> bool:
    """Return whether the distance between two clusters follows from their means."""
    return not (job.method.name == "complete" or job.space.is_euclidean or job.space.is_sparse)


class CostScale(NamedTuple):
    """The conversion between merge heights and costs: cost = factor * height**power."""

    takes_root: bool  # a cost is a mean of distances, and not of their squares
    power: int
    factor: float

    @classmethod
    def from_job(cls, job: LinkageJob) -> Self:
        space, is_complete = job.space, job.method.name == "complete"
        power = 2 if space.is_euclidean and is_complete else 1
        factor = 2.0 if space.is_normalized else 1.0
        return cls(space.is_euclidean and not is_complete, power, factor)

    def to_heights(self, costs: Array) -> Array:
        return np.sqrt(costs) if self.power == 2 else costs / self.factor


def compute_threshold_cost(job: LinkageJob) -> float:
    _, power, factor = CostScale.from_job(job)
    with np.errstate(over="ignore"):
        return float(factor * job.source.units.to_scaled(np.array([job.stop.height]))[0] ** power)


def _compute_row_keys(points: Array | CsrArray) -> Array:
    """Return an integer for each sparse row. Two are equal only if the rows are."""
    sums = points @ np.random.default_rng(0).standard_normal((points.shape[1], 2))
    _, first_indices, inverse = np.unique(sums, axis=0, return_index=True, return_inverse=True)
    matches = first_indices[inverse.ravel()]
    differs = np.diff((points[matches] != points).indptr) > 0
    return np.where(differs, np.arange(len(matches)), matches)


def make_unique_points(job: LinkageJob, deduplicate: bool) -> tuple[MetricSpace, UniqueRows]:
    """Return a squared Euclidean space with a new point for each unique row, and those rows."""
    space = job.space
    points: Any = space.compute_points(job.workers)
    keys = _compute_row_keys(points) if deduplicate and space.is_sparse else points
    unique = find_unique_rows(keys, job.weights, deduplicate)
    rows = unique.indices
    if space.is_sparse:
        points = points[rows][:, np.unique(points.indices)] if points.nnz else points[rows]
    elif len(rows) < space.n:
        for block in split_into_blocks(len(rows), space.n_features):  # in place, to save memory
            points[block] = points[rows[block]]
        points = points[: len(rows)]
    if has_means(job) and not space.is_normalized:
        remove_offsets(points)
    return space.with_points(points), unique
