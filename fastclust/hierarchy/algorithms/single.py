"""Single linkage from a minimum spanning tree.

SciPy breaks ties by Prim's order from row 0. Where the tree was found in another order,
`_order_as_scipy` restores that one in a later pass over a few edges.

Gower and Ross (1969), "Minimum spanning trees and single linkage cluster analysis".
"""

import numpy as np

from ..._kernels.graph import adjacency
from ..._kernels.graph.heap import new_heap
from ..._kernels.hierarchy.linkage.mst_prim import run_prim
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import Merges, TooManyTies, find_unique_rows
from .center_index import TieTolerance
from .matrix import iter_batches, new_arena
from .mst import compute_mst, compute_prim_order
from .row_cache import select_unique_rows


def _order_as_scipy(pairs: Array, lengths: Array, n: int) -> Array:
    """Return SciPy's merges, from `pairs` that include every edge that its tree could have."""
    graph, merges = adjacency.new_graph(pairs, n), np.empty((n - 1, 3))
    adjacency.fill_prim_order(graph, lengths, new_heap(len(pairs)), np.empty(n), merges)
    return merges


def link_on_matrix(job: LinkageJob) -> Merges:
    arena, units = new_arena(job)
    min_distances, row = np.full((2, len(arena.sizes)), np.inf)
    for _, stop in iter_batches(job, len(arena.merges)):
        run_prim(stop, arena, min_distances, row)
    return Merges(arena.merges, units)


def link_on_rows(job: LinkageJob) -> Array:
    space, unique = select_unique_rows(job)
    merges = unique.expand_merges(compute_prim_order(space, job.workers))
    if len(unique.duplicate_merges):
        return _order_as_scipy(merges[:, :2], merges[:, 2].copy(), job.source.n)
    return merges


def link_by_search(job: LinkageJob, use_tree: bool | None, follow_ties: bool) -> Array:
    """Return the merges. With `follow_ties`, they are SciPy's, or `TooManyTies` is raised.

    If the job is also oriented, they are in Prim's order even where that decides nothing.
    """
    space, workers = job.space, job.workers
    # A row's cosine distance from its duplicate may round above its distance from another row.
    unique = find_unique_rows(space.X, None, deduplicate=not (space.is_cosine and follow_ties))
    points = space.X.take(unique.indices, axis=0)
    if space.is_cosine:
        points = points[:, :-1] / points[:, -1:]
    rounding, pairs = (space.n_features + 8) * 2.0**-49, None
    tolerance = TieTolerance(rounding, rounding if space.is_cosine else np.finfo(float).tiny)
    if follow_ties:
        try:
            edges, pairs = compute_mst(points, workers, use_tree, tolerance)
        except TooManyTies:
            # Between very distant groups all edges tie, but the choice may change no merge.
            if job.oriented:
                raise
    if pairs is None:
        edges = compute_mst(points, workers, use_tree)[0]
    merges = unique.expand_merges(edges)
    # If all heights differ, the tree is unique.
    if follow_ties and (job.oriented or tolerance.find_near_ties(np.sort(merges[:, 2]) ** 2).size):
        if pairs is None:
            raise TooManyTies
        pairs = np.vstack([unique.duplicate_merges[:, :2].astype(np.intp), unique.indices[pairs]])
        return _order_as_scipy(pairs, space.compute_paired(pairs, workers), space.n)
    if follow_ties or not space.is_euclidean:
        merges[:, 2] = space.compute_paired(merges[:, :2], workers)
    return merges
