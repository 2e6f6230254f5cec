"""Complete, average and weighted linkage of points with few features, in bounded memory.

The distance between two centers is a lower bound on the distance between their clusters, so a
kd-tree over the centers prunes the pairs to compute from members. Once the clusters are few, one
threaded pass over the points gives their matrix, and the chain finishes the tree.

If no cluster ever has two nearest neighbors, and no two heights are equal, the tree is unique. This
algorithm can verify that, and so replace a matrix that would break ties as SciPy does.
"""

import itertools
import math

import numpy as np

from ..._core import memory
from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor
from ..._data.matrix import as_read_only
from ..._distances import CondensedDistances
from ..._kernels.distances import pairwise
from ..._kernels.hierarchy.linkage import member_bounds, search
from ..._kernels.jit import Array
from ...neighbors.kd_tree import sort_in_tree_order
from ..job import LinkageJob
from ..merges import StopCriterion, TooManyTies, find_unique_rows, reindex_merges
from . import center_index, nn_chain
from .center_index import NO_TOLERANCE, TieTolerance
from .centroid_heap import CentroidHeap
from .replay import check_no_ties

_MATRIX_BYTES = 4e8  # with its lower triangle and workspace: 12 bytes per cell
_COST_TOLERANCE = TieTolerance(2.0**-32, 0.0)  # covers the rounding of the centers
_HEIGHT_TOLERANCE = TieTolerance(2.0**-42, 0.0)


def _compute_cluster_distances(
    lists: member_bounds.MemberLists, heads: Array, workers: ThreadExecutor
) -> CondensedDistances:
    order, starts = np.empty(len(lists.points), np.intp), np.empty(len(heads), np.intp)
    member_bounds.list_members(lists, heads, order, starts)
    points, fractions, segments = lists.points[order], lists.fractions[order], []
    packed = pairwise.pack_rows(points)
    to_points = np.empty(len(packed) * pairwise.WIDTH)
    with Progress("distances", len(points), "rows") as progress:
        for cluster, (start, stop) in enumerate(itertools.pairwise(starts.tolist())):
            padding = (0, (start - stop) % 4)
            rows = np.pad(points[start:stop], (padding, (0, 0)), "edge")
            weights = np.pad(fractions[start:stop], padding)
            tile = stop // pairwise.WIDTH
            remaining = packed[tile:], to_points[tile * pairwise.WIDTH :]
            cost = len(rows) * pairwise.WIDTH * (0.4 + 0.1 * points.shape[1])
            arguments = rows, weights, lists.is_complete, *remaining
            workers.parallel_for(
                member_bounds.fill_linkage_to_points, len(remaining[0]), cost, *arguments
            )
            distances, others = to_points[stop : len(points)], starts[cluster + 1 :] - stop
            if lists.is_complete:
                segments.append(np.sqrt(np.maximum.reduceat(distances, others)))
            else:
                segments.append(np.add.reduceat(distances * fractions[stop:], others))
            progress.advance(stop - start)
    return CondensedDistances(as_read_only(np.concatenate(segments)), len(heads), 1.0)


def _link_unique(job: LinkageJob, points: Array, weights: Array, raise_on_ties: bool) -> Array:
    method, workers = job.method, job.workers
    points, order = sort_in_tree_order(points, workers)  # so that members are close in memory
    n, indices = len(points), np.arange(len(points), dtype=np.int32)
    lists = member_bounds.MemberLists(
        points,
        np.ones(n),
        np.full(n, -1, np.int32),
        indices.copy(),
        method.name == "complete",
        method.equal_weights,
    )
    max_bytes = job.choose_cache_bytes(_MATRIX_BYTES, affects_ties=not raise_on_ties)
    n_left = max(2, min(n // 4, math.isqrt(int(max_bytes / 12))))
    if job.budget is None:
        title = f"The last {n_left:,} clusters of {job.title}"
        memory.check_available(
            12 * n_left**2, None, title, "Set memory_budget below the free memory."
        )
    tolerance = _COST_TOLERANCE if raise_on_ties else NO_TOLERANCE

    def add_members(index: search.TreeIndex, heads: Array) -> search.MemberIndex:
        return search.MemberIndex(*index, heads, lists)

    runner = CentroidHeap(job, points, weights[order], indices, True, add_members, tolerance)
    merges = runner.merge_until(n - n_left)
    merges[:, 2] /= math.sqrt(1 + tolerance.relative)  # the costs include the tolerance
    heads, sizes = runner.get_active_clusters()
    distances = _compute_cluster_distances(lists, heads, workers)
    top = nn_chain.link(
        job._replace(source=distances, weights=sizes, stop=StopCriterion(n_left - 1))
    ).table
    if raise_on_ties:
        if _HEIGHT_TOLERANCE.find_near_ties(np.sort(np.append(merges[:, 2], top[:, 2]))).size:
            raise TooManyTies
        check_no_ties(job, distances.values, sizes, top, _HEIGHT_TOLERANCE.relative)
    return reindex_merges(np.concatenate([merges, reindex_merges(top, heads)]), order)


def link(job: LinkageJob, raise_on_ties: bool) -> Array:
    """Return the merges. With `raise_on_ties`, any near tie raises `TooManyTies`."""
    space, unique = job.space, find_unique_rows(job.space.X, job.weights)
    rows, n_duplicates = unique.indices, len(unique.duplicate_merges)
    # Below a threshold, duplicates end in one cluster in whatever order they merge.
    is_cut_by_height = 0 < job.stop.height < math.inf and job.stop.n_merges == space.n - 1
    if raise_on_ties and n_duplicates > 1 and not (is_cut_by_height and len(rows) > 2):
        raise TooManyTies
    if job.stop.n_merges <= n_duplicates:
        return unique.duplicate_merges
    points = space.X.take(rows, axis=0)
    center_index.remove_offsets(points)
    return unique.expand_merges(_link_unique(job, points, unique.weights, raise_on_ties))
