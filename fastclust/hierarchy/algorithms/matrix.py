"""The matrix of distances between clusters, which `single`, `nn_chain` and `generic` share.

The kernel module of the same name describes how it is stored.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np

from ..._core import memory
from ..._core.progress import Progress
from ..._data.matrix import as_read_only
from ..._data.rescaling import Units
from ..._distances import CondensedDistances
from ..._kernels.argmin import pad_to_scan_width
from ..._kernels.distances.pairwise import EuclideanDistance, pack_rows
from ..._kernels.hierarchy.linkage import matrix
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..methods import LinkageMethod

_MIN_TRANSPOSED_ROWS = 3000  # from which a matrix outgrows the caches
MAX_SQUARE_ROWS = 300
_MAX_COMPUTED_FEATURES = 12  # up to which computing a distance is faster than reading it
_CELLS_PER_CALL = 10**7  # Ctrl-C waits for one call
_NO_DISTANCES, _NO_POINTS = as_read_only(np.empty(0)), np.empty((0, 0, 0))


def _count_work_rows(n: int, method: LinkageMethod) -> int:
    return 0 if method.name == "single" else n // 2 + matrix.SPARE_ROWS


def estimate_work_bytes(n: int, method: LinkageMethod) -> int:
    """Return the peak memory beside the matrix. Typical data touches about half of it."""
    return 8 * n * _count_work_rows(n, method)


def _build_lower_triangle(distances: CondensedDistances, job: LinkageJob) -> Array:
    """Return a transposed copy if the matrix is large and memory allows, or else an empty array."""
    values, n = distances.values, distances.n
    needed = estimate_work_bytes(n, job.method) + 2 * values.nbytes
    is_large = n >= _MIN_TRANSPOSED_ROWS and len(values)
    if not (is_large and memory.can_allocate(needed, job.budget, fraction=0.25)):
        return np.empty(0)
    triangle = np.empty(len(values))
    job.workers.parallel_for(matrix.fill_lower_triangle, n, n, values, n, triangle)
    return triangle


def _should_compute_distances(job: LinkageJob) -> bool:
    """Return whether the rows can replace the matrix, which only the chain allows."""
    space, method = job.source.space, job.method
    if space is None or not method.reducible or method.name == "single":
        return False
    is_euclidean = isinstance(space.metric_kernel, EuclideanDistance)
    return is_euclidean and space.n_features <= _MAX_COMPUTED_FEATURES and space.n > MAX_SQUARE_ROWS


def new_arena(job: LinkageJob) -> tuple[matrix.Arena, Units]:
    """Return the initial state, and the units of its distances."""
    if _should_compute_distances(job):
        space = job.space
        distances = CondensedDistances(_NO_DISTANCES, space.n, 1.0, space.units)
        padding = (0, pad_to_scan_width(space.n) - space.n), (0, 0)
        points = pack_rows(np.pad(space.X, padding))
        metric_kernel = cast(EuclideanDistance, space.metric_kernel)
    else:
        distances = job.source.to_condensed(job.workers)
        points, metric_kernel = _NO_POINTS, EuclideanDistance(True, 1.0)
    n, units = distances.n, Units.for_squares(distances.max_magnitude)
    if job.method.has_centers:
        units.check_dynamic_range(distances.values)
    width, n_rows = pad_to_scan_width(n), _count_work_rows(n, job.method)
    is_square = n_rows > 0 and n <= MAX_SQUARE_ROWS and job.weights is None
    lists = np.zeros((matrix.N_LISTS, width), np.intp)
    arena = matrix.Arena(
        condensed=distances.values,
        lower_triangle=_build_lower_triangle(distances, job),
        points=points,
        metric_kernel=metric_kernel,
        scale=units.factor,
        sizes=np.zeros(width),
        columns=np.zeros(width, np.intp),
        lists=lists,
        # An odd number of cache lines in each row spreads a column over the cache.
        rows=np.empty((n if is_square else n_rows, width | 8)),
        is_square=is_square,
        counts=np.zeros(1, matrix.COUNTS),
        merges=np.empty((n - 1, 3)),
        **dict(zip(matrix.Arena._fields[-matrix.N_LISTS :], lists, strict=True)),
    )
    arena.sizes[:n] = 1 if job.weights is None else job.weights
    if is_square:
        matrix.fill_square(arena.condensed, arena.scale, arena.rows)
    return arena, distances.units.compose(units)


def iter_batches(
    job: LinkageJob, n_merges: int, size: int | None = None
) -> Iterator[tuple[int, int]]:
    """Yield ranges of merges, each short enough for one kernel call, and report progress."""
    size = size or 1 + _CELLS_PER_CALL // job.source.n
    with Progress(job.title, n_merges, "merges") as progress:
        for start in range(0, n_merges, size):
            stop = min(start + size, n_merges)
            yield start, stop
            progress.advance(stop - start)
