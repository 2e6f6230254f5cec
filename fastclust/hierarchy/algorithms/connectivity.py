"""Linkage in which only clusters that share an edge of a graph may merge.

The distance between two such clusters is still that of the method, over all their rows.
"""

import numpy as np

from ..._core import memory
from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor
from ..._data.matrix import as_read_only
from ..._data.rescaling import Units
from ..._distances import CondensedDistances, MetricSpace
from ..._kernels.distances import pairwise
from ..._kernels.hierarchy.linkage import connectivity
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import to_original_units

_WORK_PER_CALL = 2**26  # pairs of rows times features, so that Ctrl-C is prompt

METHODS = ("single", "complete", "average", "ward")


def _make_matrix_data(
    distances: CondensedDistances, ward: bool
) -> tuple[connectivity.MatrixData, Units]:
    n, units = distances.n, Units.for_squares(distances.max_magnitude)
    if ward:
        units.check_dynamic_range(distances.values)
    values = units.scale_values(distances.values)
    next_rows, within = np.full(n, -1, np.intp), np.zeros(n if ward else 0)
    matrix = connectivity.MatrixData(as_read_only(values**2 if ward else values), next_rows, within)
    return matrix, distances.units.compose(units)


def _make_tiled_data(
    space: MetricSpace, metric_kernel: pairwise.MetricKernel
) -> connectivity.TiledData:
    n, n_tiles = len(space.X), connectivity.count_tiles(len(space.X))
    next_rows, first_tiles = np.full((2, n), -1, np.intp)
    packed = np.ones((n_tiles, space.X.shape[1], pairwise.WIDTH))
    free_list = np.roll(np.arange(n_tiles + 1), -1)
    lanes = np.arange(float(pairwise.WIDTH))
    return connectivity.TiledData(
        metric_kernel, space.X, next_rows, first_tiles, free_list, packed, lanes
    )


def _make_cost_data(job: LinkageJob) -> tuple[connectivity.CostData, Units, bool]:
    """Return the data, the units of its distances, and whether its costs are squared."""
    space, is_ward = job.source.space, job.method.name == "ward"
    if (
        space is None
        or space.metric_kernel is None
        or space.is_sparse
        or (is_ward and space.has_missing)
    ):
        title = f"Measuring all pairs of {job.source.n:,} rows under this metric"
        hint = "Use dense rows with no missing values, and a compiled metric."
        memory.check_available(job.source.condensed_nbytes, job.budget, title, hint)
        return *_make_matrix_data(job.source.to_condensed(job.workers), is_ward), is_ward
    if is_ward:
        return connectivity.WardSums(space.X.copy()), space.units, True
    is_squared = job.method.name != "average" and space.is_euclidean
    metric_kernel = pairwise.EuclideanDistance(False, 1.0) if is_squared else space.metric_kernel
    return _make_tiled_data(space, metric_kernel), space.units, is_squared


def link(job: LinkageJob) -> Array:
    """Return the rows of the linkage matrix, at least up to `job.stop`."""
    assert job.edges is not None
    space, stop = job.source.space, job.stop
    data, units, is_squared = _make_cost_data(job)
    state = connectivity.new_graph_state(job.source.n, job.edges, job.method.name, stop.n_merges)
    n_features = 8 if space is None or space.is_sparse else space.n_features
    # One thread, as all reductions share `state.cursor`.
    n_edges, cost = len(job.edges), 20 + 2 * n_features
    ThreadExecutor(1).parallel_for(connectivity.compute_edge_costs, n_edges, cost, data, state)
    connectivity.fill_heap(state)
    n_merged, work = 0, 1 + _WORK_PER_CALL // n_features
    with Progress(job.title, stop.n_merges, "merges") as progress:
        while n_merged < stop.n_merges:
            previous, n_merged = n_merged, connectivity.merge_adjacent(n_merged, work, data, state)
            latest = state.Z[previous:n_merged]
            if is_squared:
                latest[:, 2] = np.sqrt(latest[:, 2])
            progress.advance(len(latest))
            if stop.is_reached(latest, units):
                break
    return to_original_units(state.Z[:n_merged], units)
