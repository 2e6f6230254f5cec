"""The choice of a linkage algorithm, its tie policy and its fallback.

Method                        With a matrix   Without one
single                        mst_prim        mst_boruvka, or mst_prim on rows
complete, average, weighted   nn_chain        member_bounds, candidate_chain, or row_cache
ward                          nn_chain        ward_chain to follow SciPy's ties, or centroid_heap
centroid, median              generic         centroid_heap
flexible, custom              generic

A connectivity graph always takes `connectivity`.

Free memory decides only between algorithms that give the same tree: where a matrix is planned
but does not fit at the moment, `row_cache` repeats its arithmetic exactly.
"""

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core import memory
from .._core.arguments import check_choice
from .._core.threads import ThreadExecutor
from .._distances import DistanceSource
from .._kernels.jit import Array
from .algorithms import (
    candidate_chain,
    centroid_heap,
    connectivity,
    generic,
    matrix,
    member_bounds,
    mst,
    nn_chain,
    row_cache,
    single,
    ward_chain,
)
from .algorithms.candidate_components import MAX_COMPONENT_FRACTION
from .algorithms.candidate_points import has_means
from .algorithms.center_index import should_use_tree
from .job import LinkageJob
from .merges import Merges, StopCriterion, TooManyTies
from .methods import METHODS

_CHOICES = ("auto", "matrix", "vector", "kdtree", "scan", "rows")
_MIN_ROWS_FOR_MEMBERS = 12_000  # of up to three features, from which a kd-tree beats a matrix
_MIN_ROWS_FOR_PRIM = 4000
_MIN_ROWS_FOR_CANDIDATES = 3000
_MIN_ROWS_FOR_LARGE_CLUSTERS = 20_000  # whose matrix would take over 3 GB
_MATRIX_BYTES_ON_ANY_MACHINE = 2**33  # up to which memory limits do not change the tie policy
_SAMPLE_SIZE = 256
_MAX_IN_ORDER_FEATURES = 12


class LinkagePlan(NamedTuple):
    algorithm: str  # "connectivity", or a case of `_link`
    use_tree: bool | None = None  # a kd-tree or a scan. None decides for each new index
    # A search with a fallback follows SciPy's ties, or raises `TooManyTies`. Any other search
    # breaks ties in its own order. The fallback is planned only when needed.
    fallback: Callable[[LinkageJob], LinkagePlan] | None = None

    def run(self, job: LinkageJob) -> Array:
        """Return the rows of the linkage matrix, at least up to `job.stop`."""
        if self.algorithm == "connectivity":
            return connectivity.link(job)
        merges = self._find_merges(job)
        return merges.to_linkage(job.source.n, sort=job.method.reducible, oriented=job.oriented)

    def _find_merges(self, job: LinkageJob) -> Merges:
        if self.fallback is None:
            return self._link(job)
        with contextlib.suppress(TooManyTies):
            return self._link(job)
        # This is outside the handler, whose traceback would keep the search's arrays alive.
        return self.fallback(job)._find_merges(job)

    def _link(self, job: LinkageJob) -> Merges:
        follow_ties = self.fallback is not None
        match self.algorithm:
            case "mst_prim":
                return single.link_on_matrix(job)
            case "nn_chain":
                return nn_chain.link(job)
            case "generic":
                return generic.link(job)
            case "mst_prim_on_rows":
                merges = single.link_on_rows(job)
            case "mst_boruvka":
                merges = single.link_by_search(job, self.use_tree, follow_ties)
            case "row_cache" | "row_cache_as_matrix":
                merges = row_cache.link(job, deduplicate=self.algorithm == "row_cache")
            case "candidate_chain":
                merges = candidate_chain.link(job, "raise" if follow_ties else "ignore")
            case "candidate_chain_in_order":
                merges = candidate_chain.link(job, "follow")
            case "ward_chain":
                merges = ward_chain.link(job, self.use_tree)
            case "centroid_heap":
                merges = centroid_heap.link(job, self.use_tree)
            case "member_bounds":
                merges = member_bounds.link(job, follow_ties)
        return Merges(merges, job.source.units)


def build_tree(job: LinkageJob, algorithm: str = "auto") -> Array:
    """Plan a job and run it. `algorithm` is the user's argument."""
    plan = plan_linkage(job, algorithm)
    if job.source.n == 1:
        return np.empty((0, 4))
    Z = plan.run(job)
    job.source.clip_rounding(Z[:, 2])
    return Z


def plan_linkage(job: LinkageJob, algorithm: str) -> LinkagePlan:
    """Choose the plan for `job`, or raise an error if there is none."""
    check_choice(algorithm, "algorithm", _CHOICES)
    if job.method.has_centers:
        job.source.check_euclidean(job.title)
    if job.edges is not None:
        return _plan_on_graph(job, algorithm)
    options = _list_matrix_free_choices(job)
    if algorithm == "auto" and options:
        follow_ties = _can_scipy_run(job)
        if follow_ties and not _should_skip_matrix(job, options):
            return _plan_matrix_or_equivalent(job)
        return _plan_without_matrix(job, "vector", job.oriented or follow_ties)
    if algorithm in ("auto", "matrix"):
        return _plan_with_matrix(job)
    if algorithm not in options:
        raise ValueError(
            f"algorithm {algorithm!r} cannot do {job.title} on this input and metric. "
            f"Use one of {', '.join(map(repr, ['auto', 'matrix', *options]))}."
        )
    return _plan_without_matrix(job, algorithm, follow_ties=False)


def _plan_on_graph(job: LinkageJob, algorithm: str) -> LinkagePlan:
    if job.method.name not in connectivity.METHODS:
        raise ValueError(
            f"connectivity is given, but {job.title} cannot follow a graph. "
            f"Use one of {', '.join(connectivity.METHODS)}."
        )
    if job.weights is not None:
        raise ValueError("connectivity and sample_weight are both given. Give at most one of them.")
    if algorithm != "auto":
        raise ValueError(f"connectivity is given, but algorithm is {algorithm!r}. Use 'auto'.")
    return LinkagePlan("connectivity")


def _plan_with_matrix(job: LinkageJob) -> LinkagePlan:
    title = f"{job.title} on a matrix of {job.source.n:,} rows"
    if _list_matrix_free_choices(job):
        hint = "Use algorithm='vector', which needs no matrix."
    else:
        hint = (
            "No matrix is needed with algorithm='vector' for rows under single, complete, average "
            "or weighted linkage, or for dense rows without NaN under Ward, centroid or median."
        )
    memory.check_available(_estimate_matrix_bytes(job), job.budget, title, hint)
    if job.method.name == "single":
        return LinkagePlan("mst_prim")
    return LinkagePlan("nn_chain" if job.method.reducible else "generic")


def _plan_without_matrix(job: LinkageJob, choice: str, follow_ties: bool) -> LinkagePlan:
    """Plan `choice`, which is one of `_list_matrix_free_choices(job)`."""
    options, name = _list_matrix_free_choices(job), job.method.name
    if choice == "vector" and not (_searches_centers(job) and "scan" in options):
        is_low_dimensional = "kdtree" in options and should_use_tree(job.space.rows.shape)
        choice = "kdtree" if is_low_dimensional else "scan" if "scan" in options else "rows"
    if choice == "rows":
        return LinkagePlan("mst_prim_on_rows" if name == "single" else "row_cache")
    use_tree = None if choice == "vector" else choice == "kdtree"
    if name == "single":
        return LinkagePlan("mst_boruvka", use_tree, _plan_after_ties if follow_ties else None)
    # SciPy takes neither weights nor sparse rows.
    follow_ties = follow_ties and job.weights is None and not job.space.is_sparse
    if name == "ward" and follow_ties:
        return LinkagePlan("ward_chain", use_tree, _plan_after_ties)
    if job.method.has_centers:
        return LinkagePlan("centroid_heap", use_tree)
    if choice == "scan" and follow_ties and has_means(job):
        in_order = LinkagePlan("candidate_chain_in_order", fallback=_plan_after_ties)
        # Rows with few features often tie, and scan so fast that batches would gain little.
        if job.space.n_features <= _MAX_IN_ORDER_FEATURES and not job.stop.is_partial(job.source.n):
            return in_order
        return LinkagePlan("candidate_chain", fallback=lambda _: in_order)
    if use_tree and follow_ties and job.stop.height < math.inf and _stops_early(job):
        # Unlike the kd-tree, a scan ignores ties above the threshold and among near-duplicates.
        scan = LinkagePlan("candidate_chain", fallback=_plan_after_ties)
        return LinkagePlan("member_bounds", use_tree, lambda _: scan)
    fallback = _plan_after_ties if follow_ties else None
    return LinkagePlan("member_bounds" if use_tree else "candidate_chain", use_tree, fallback)


def _searches_centers(job: LinkageJob) -> bool:
    """Return whether one point represents each cluster, so that either index type works."""
    return job.method.has_centers or job.method.name == "single"


def _plan_after_ties(job: LinkageJob) -> LinkagePlan:
    """Plan the fallback of a search that raised `TooManyTies`."""
    if _prefers_rows(job):
        return LinkagePlan("mst_prim_on_rows")
    return _plan_matrix_or_equivalent(job)


def _plan_matrix_or_equivalent(job: LinkageJob) -> LinkagePlan:
    """Plan a matrix or, if it does not fit, a slower algorithm that gives the same tree."""
    name = job.method.name
    has_equivalent = not job.method.has_centers or (name == "ward" and job.weights is None)
    if _can_fit_matrix(job) or not has_equivalent:
        return _plan_with_matrix(job)
    return LinkagePlan("mst_prim_on_rows" if name == "single" else "row_cache_as_matrix")


def _list_matrix_free_choices(job: LinkageJob) -> list[str]:
    """Return the values of `algorithm` that can run `job` with no matrix."""
    space, method = job.source.space, job.method
    if space is None or method.name not in METHODS:
        return []
    if method.has_centers:
        return [] if space.is_sparse or space.has_missing else ["vector", "kdtree", "scan"]
    if method.name == "single":
        # Arcs on a sphere come in the order of their chords.
        is_in_order = space.ranks_as_euclidean or space.metric.is_geographic
        has_tree = has_scan = is_in_order and not space.is_sparse
    else:
        has_tree, has_scan = space.is_euclidean and not space.is_sparse, space.ranks_as_euclidean
    return ["vector", *["kdtree"] * has_tree, *["scan"] * has_scan, "rows"]


def _estimate_matrix_bytes(job: LinkageJob) -> int:
    """Return the memory of a matrix beside the input, which is about what SciPy would use."""
    return matrix.estimate_work_bytes(job.source.n, job.method) + job.source.condensed_nbytes


def _can_fit_matrix(job: LinkageJob) -> bool:
    return memory.can_allocate(_estimate_matrix_bytes(job), job.budget, fraction=0.9)


def _can_scipy_run(job: LinkageJob) -> bool:
    """Assume an idle machine, since the tree must not depend on how much memory is free."""
    size = _estimate_matrix_bytes(job)
    if job.budget is not None:
        return size <= job.budget
    return size <= _MATRIX_BYTES_ON_ANY_MACHINE or size <= 0.9 * memory.get_total_memory()


def _prefers_rows(job: LinkageJob) -> bool:
    """Prim reads each distance once, so storing the distances gains nothing if they are cheap."""
    is_cheap = job.space.metric_kernel is not None and job.space.pair_cost <= 4
    return job.method.name == "single" and is_cheap and job.space.n >= _MIN_ROWS_FOR_PRIM


def _should_skip_matrix(job: LinkageJob, options: list[str]) -> bool:
    n, n_features = job.space.n, job.space.n_features
    if "scan" in options and _searches_centers(job):
        if should_use_tree((n, n_features)):
            return n >= 600
        return n >= (2000 if job.method.name == "ward" else 1100)  # Ward's search may fall back
    if job.method.name == "single":
        return _prefers_rows(job)
    if "kdtree" in options and should_use_tree((n, n_features)):
        return n >= _MIN_ROWS_FOR_MEMBERS and n_features <= 3
    if "scan" not in options or n < _MIN_ROWS_FOR_CANDIDATES:
        return False
    # Without means, large clusters are computed row by row, which costs about as much as a matrix.
    return has_means(job) or n >= _MIN_ROWS_FOR_LARGE_CLUSTERS or _stops_early(job)


def _stops_early(job: LinkageJob) -> bool:
    """Estimate from a sample whether the clusters at the cut will be small or separable."""
    space, stop = job.space, job.stop
    if stop.height == math.inf:
        return stop.n_merges <= 0.75 * space.n
    size = min(_SAMPLE_SIZE, space.n)
    sample = space.take(np.random.default_rng(0).choice(space.n, size, replace=False))
    distances = space.units.to_original(sample.compute_cross(sample.X, job.workers)[:, :size])
    # A scan merges duplicates first, and links all components separately except a dominant one.
    is_distinct = ~np.tril(distances <= 1e-12 * stop.height, -1).any(axis=1)
    is_edge = (distances < stop.height)[np.ix_(is_distinct, is_distinct)]
    if np.count_nonzero(is_edge) <= size + 0.01 * size**2:
        return True
    component = is_edge[is_edge.sum(axis=1).argmax()]
    while (grown := component | is_edge[component].any(axis=0)).sum() > component.sum():
        component = grown
    return bool(component.mean() <= MAX_COMPONENT_FRACTION)


def compute_mst_edges(source: DistanceSource, workers: ThreadExecutor) -> Array:
    """Return the index pairs of a minimum spanning tree, under any metric."""
    job = LinkageJob(source, METHODS["single"], StopCriterion(source.n - 1), workers)
    if "scan" in _list_matrix_free_choices(job):
        return single.link_by_search(job, None, follow_ties=False)[:, :2].astype(np.intp)
    parents = np.zeros(source.n, np.intp)
    mst.compute_prim_order(source, workers, parents)
    return np.column_stack([np.arange(source.n), parents])[1:]
