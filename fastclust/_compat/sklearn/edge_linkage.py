"""scikit-learn's connectivity-constrained linkage, which uses only distances along edges."""

import numpy as np
from sklearn.metrics.pairwise import paired_distances

from ..._core.progress import Progress
from ..._data.blocks import split_into_blocks
from ..._data.containers import is_sparse
from ..._data.rescaling import Units
from ..._distances import MetricLike
from ..._kernels.graph import edge_heap
from ..._kernels.hierarchy.linkage import connectivity, edge_linkage
from ..._kernels.jit import Array
from ...hierarchy import LinkageJob, Merges, to_original_units

# The only metric names that scikit-learn accepts with `connectivity`.
_PAIRED_METRICS = ("euclidean", "l2", "cityblock", "l1", "manhattan", "cosine")


def _has_safe_squares(X: Array, by_row: bool) -> bool:
    magnitudes, limit = abs(X).max(axis=1 if by_row else None), np.finfo(X.dtype).max ** 0.4
    return bool(1 / limit < magnitudes.min() and magnitudes.max() < limit)


def _compute_edge_lengths(job: LinkageJob, pairs: Array, X: Array, metric: MetricLike) -> Array:
    """Use scikit-learn's `paired_distances` where possible, since rounding decides edge ties."""
    is_supported = not is_sparse(X) and metric in _PAIRED_METRICS
    if not (is_supported and _has_safe_squares(X, by_row=metric == "cosine")):
        return job.source.compute_paired(pairs, job.workers)
    values_per_edge = 4 * X.shape[1]  # including temporaries
    blocks = (pairs[rows] for rows in split_into_blocks(len(pairs), values_per_edge))
    lengths = [paired_distances(*X.take(block.T, axis=0), metric=metric) for block in blocks]
    return job.source.units.scale_values(np.concatenate(lengths, dtype=np.float64))


def _merge_by_queue(job: LinkageJob, pairs: Array, lengths: Array) -> Array:
    n, n_merges = job.source.n, job.stop.n_merges
    units = Units.for_squares(float(abs(lengths).max()))  # so that no average overflows
    order = pairs[:, 1].argsort(kind="stable")
    pairs, edges = pairs[order], connectivity.EdgeLengths(units.scale_values(lengths[order]))
    graph, n_merged = connectivity.new_graph_state(n, pairs, job.method.name, n_merges), 0
    queue = edge_heap.new_queue(edges.lengths, pairs[:, 1], pairs[:, 0])
    edge_linkage.initialize_edges(edges, graph, queue)
    with Progress(job.title, n_merges, "merges") as progress:
        while n_merged < n_merges:
            queue = edge_heap.reserve_capacity(queue, n)
            previous = n_merged
            n_merged = edge_linkage.merge_on_edges(n_merged, edges, graph, queue)
            progress.advance(n_merged - previous)
    return to_original_units(graph.Z, job.source.units.compose(units))


def link_by_edges(job: LinkageJob, pairs: Array, X: Array, metric: MetricLike) -> Array:
    """Run single, complete or average linkage along `pairs`, with scikit-learn's tie order."""
    lengths = _compute_edge_lengths(job, pairs, X, metric)
    if job.method.name == "single":  # Kruskal's algorithm; the lower row's cluster comes first
        merges = Merges(np.column_stack([pairs, lengths]), job.source.units)
        Z = merges.to_linkage(job.source.n, sort=True, oriented=True)
    else:
        Z = _merge_by_queue(job, pairs, lengths)
    job.source.clip_rounding(Z[:, 2])
    return Z
