"""Splitting a job with a threshold into the connected components of its threshold graph.

Under complete, average and weighted linkage, no merge below the threshold joins two components.
A group of near-duplicates overflows its candidate lists, and each refill would scan all points.
Linked as a separate problem, it costs only its own pairs.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._core import memory
from ..._core.threads import ThreadLocal
from ..._data.sparse import as_csr
from ..._distances import EUCLIDEAN, MetricSpace
from ..._kernels.distances import pairwise
from ..._kernels.graph.union_find import merge_forests
from ..._kernels.hierarchy.linkage import components
from ..._kernels.hierarchy.linkage.candidate_chain import CostLimits
from ..._kernels.jit import Array
from ..job import LinkageJob
from . import nn_chain
from .candidate_points import CostScale
from .replay import check_no_ties

MAX_COMPONENT_FRACTION = 0.75  # of the points, above which a separate problem saves little
_MIN_COMPONENT_SIZE = 10
_BATCH_SIZE = 128  # points of small components that share a matrix, to amortize call overhead
_TIE_TOLERANCE = 2.0**-32


class ThresholdGraph:
    """The components of the points whose squared distances are below `limit`, tile by tile."""

    def __init__(self, space: MetricSpace, limit: float) -> None:
        self._points = as_csr(space.X) if space.is_sparse else space.X
        self._limit = limit
        forests: list[Array] = []

        def create_forest() -> Array:
            forests.append(forest := np.full(space.n, -1, np.intp))
            return forest

        self._forests, self._parents = forests, ThreadLocal(create_forest)

    def add_tile(
        self, bounds: Array, top: int, left: int, width: int, scale: float, lower_bounds: Array
    ) -> bool:
        """Add a tile of bounds. Return whether lists with `lower_bounds` would accept any pair."""
        state = self._limit, self._points, self._parents.value, np.empty(width)
        return components.union_tile(bounds, top, left, scale, lower_bounds, *state)

    def find_roots(self) -> Array:
        """Return the lowest index in each point's component."""
        roots = np.empty_like(self._forests[0])
        merge_forests(np.stack(self._forests), roots)
        return roots

    def find_large_components(self) -> Array:
        """Return a mask of the points whose components are large enough to link separately."""
        roots = self.find_roots()
        return np.bincount(roots)[roots] >= _MIN_COMPONENT_SIZE


class ComponentBatch(NamedTuple):
    """Whole components, which are linked as one separate problem."""

    indices: Array
    is_in_clique: Array  # its component becomes one cluster, however ties are broken


def select_components(
    job: LinkageJob, space: MetricSpace, roots: Array, sq_threshold: float
) -> list[ComponentBatch]:
    """Batch the components that are faster to link separately."""
    sizes = np.bincount(roots)
    if np.count_nonzero(sizes) <= job.source.n - job.stop.n_merges:
        return []  # n_clusters could cut inside a clique, where ties would then matter
    is_selected = (sizes >= _MIN_COMPONENT_SIZE) & (sizes <= MAX_COMPONENT_FRACTION * space.n)
    indices = np.flatnonzero(is_selected[roots])
    if not len(indices):
        return []
    indices = indices[np.lexsort((roots[indices], sizes[roots[indices]]))]
    roots = roots[indices]
    starts = np.flatnonzero(np.diff(roots, prepend=-1))
    to_roots = space.compute_paired(np.column_stack([indices, roots]), job.workers)
    sq_radii = np.maximum.reduceat(to_roots, starts)
    # A diameter is at most twice a radius. The factor above 4 allows for rounding.
    is_in_clique = (4.01 * sq_radii < sq_threshold).repeat(sizes[roots[starts]])
    return [
        ComponentBatch(indices[span], is_in_clique[span])
        for span in _group_spans([*starts.tolist(), len(indices)])
    ]


def _group_spans(boundaries: list[int]) -> Iterator[slice]:
    """Join consecutive spans while they total at most `_BATCH_SIZE`."""
    start = 0
    for stop, next_stop in zip(boundaries[1:], [*boundaries[2:], None], strict=True):
        if next_stop is None or next_stop - start > _BATCH_SIZE:
            yield slice(start, stop)
            start = stop


def link_by_matrix(
    job: LinkageJob, space: MetricSpace, weights: Array, limits: CostLimits, is_in_clique: Array
) -> Array:
    """Return the merges of `space` below `limits.upper_bound`, as indices and costs."""
    if job.budget is None:
        title = f"Linking a group of {space.n:,} similar rows"
        memory.check_available(
            8 * space.n**2, None, title, "Set memory_budget below the free memory."
        )
    if CostScale.from_job(job).takes_root:
        space = replace(
            space, metric=EUCLIDEAN, metric_kernel=pairwise.FusedEuclideanDistance(root=True)
        )
    costs = space.to_condensed(job.workers)
    # A budget of 0 saves the transposed copy.
    merges = nn_chain.link(job._replace(source=costs, weights=weights, budget=0)).table
    merges = merges[merges[:, 2] < limits.upper_bound]
    ambiguous = merges[~is_in_clique[merges[:, 0].astype(np.intp)]]
    if limits.relative and len(ambiguous):
        check_no_ties(job, costs.values, weights, ambiguous, _TIE_TOLERANCE)
    return merges
