"""Minimum spanning trees. Ties are deterministic, and independent of the thread count.

Borůvka (1926), "O jistém problému minimálním".
Prim (1957), "Shortest connection networks and some generalizations".
"""

import numpy as np

from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor
from ..._distances import DistanceSource
from ..._kernels.hierarchy.linkage import mst_boruvka, search
from ..._kernels.jit import Array
from ..._kernels.neighbors import kd_tree
from ..._kernels.neighbors.distance_bounds import BATCH
from ..merges import TooManyTies, reindex_merges
from . import center_index
from .center_index import NO_TOLERANCE, TieTolerance

_NANOSECONDS_PER_CALL = 5e7  # Ctrl-C waits for one call
_MAX_NEAR_TIES_PER_POINT = 64


def _pop_near_ties(scratch: search.Scratch) -> Array:
    count, scratch.n_near_ties[0] = scratch.n_near_ties[0], 0
    if count > len(scratch.near_ties):
        raise TooManyTies
    return scratch.near_ties[:count].copy()


def compute_mst(
    points: Array,
    workers: ThreadExecutor,
    use_tree: bool | None,
    tolerance: TieTolerance = NO_TOLERANCE,
) -> tuple[Array, Array]:
    """Compute a Euclidean minimum spanning tree by Borůvka's algorithm.

    Return its edges as rows of (index, index, length), and index pairs that include the edges of
    every minimum spanning tree, to which a later pass can apply any order on ties. The pairs
    need a `tolerance`, with which `TooManyTies` is raised if they are too many.
    """
    n, use_tree = len(points), center_index.should_use_tree(points.shape, use_tree)
    clusters, index, order, cost = center_index.build_index(
        points, np.ones(n), False, tolerance, use_tree, workers
    )
    clusters.nearest_costs[:] = 0
    scratch = center_index.allocate_workspace(points.shape, tolerance)
    shortest, work = np.full(n, np.inf), np.empty((2, n), np.int32)
    # The blocks are fixed, because the bounds found within one decide between equal edges.
    size = int(np.clip(_NANOSECONDS_PER_CALL / cost, 16, max(256, n // 64)))

    def search_block(block: int) -> Array:
        start, stop = block * size, min((block + 1) * size, n)
        workspace = scratch.value, np.empty((mst_boruvka.BOUND_CACHE_SIZE, 2))
        batch_size = 1 if use_tree else BATCH
        mst_boruvka.search_block(start, stop, index, clusters, shortest, batch_size, *workspace)
        return _pop_near_ties(scratch.value)

    edges, n_edges, pairs = np.empty((n - 1, 3)), 0, [np.empty((0, 2), np.int32)]
    with Progress("single linkage", n - 1, "merges") as progress:
        while n_edges < n - 1:
            if isinstance(index, search.TreeIndex):
                kd_tree.reduce_subtrees(clusters.groups, index.groups, True)
            pairs += workers.map(search_block, -(-n // size), n * cost)
            state = clusters, shortest, work, edges, scratch.value
            previous, n_edges = n_edges, mst_boruvka.join_components(n_edges, *state)
            pairs.append(_pop_near_ties(scratch.value))
            if sum(map(len, pairs)) > _MAX_NEAR_TIES_PER_POINT * n:
                raise TooManyTies
            progress.advance(n_edges - previous)
    return reindex_merges(edges, order), order[np.concatenate(pairs)]


def compute_prim_order(
    source: DistanceSource, workers: ThreadExecutor, parents: Array | None = None
) -> Array:
    """Run Prim's algorithm from row 0 under any metric. Ties go to the lowest index.

    Return (previous row, added row, distance) for each step, and fill `parents`, if given.
    """
    indices, min_distances = np.arange(source.n), np.full(source.n, np.inf)
    mask = np.zeros(source.n)  # infinity for a row in the tree
    steps, newest = np.empty((source.n - 1, 3)), 0
    compute_distances = source.make_distance_function(indices, workers)
    with Progress("single linkage", len(steps), "merges") as progress:
        for step in range(len(steps)):
            added = indices[newest : newest + 1]
            mask[newest] = min_distances[newest] = np.inf
            if 4 * (len(steps) - step) < 3 * len(indices):  # drop the rows that are in the tree
                keep = mask == 0
                indices, min_distances, mask = indices[keep], min_distances[keep], mask[keep]
                compute_distances = source.make_distance_function(indices, workers)
            distances = compute_distances(added)[0]
            distances += mask
            if parents is not None:
                parents[indices[distances < min_distances]] = added
            np.minimum(min_distances, distances, out=min_distances)
            newest = int(min_distances.argmin())
            steps[step] = added[0], indices[newest], min_distances[newest]
            progress.advance()
    return steps
