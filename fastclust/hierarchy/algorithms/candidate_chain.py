"""Complete, average and weighted linkage in any dimension, with no matrix.

One pass of distance bounds over all pairs gives each row a short list of candidates for its nearest
neighbor, and a lower bound on all others. A union inherits the lists of its children. The
nearest-neighbor chain runs on these lists, and scans all clusters only when a list is exhausted.

Scans are fastest in batches. So a chain that needs one is deferred while others run, from the
lowest costs up. That gives SciPy's tree unless costs tie. To break ties as SciPy does, one chain
runs in its order, and the distances of near ties are replayed.

Under a threshold, groups of near-duplicates are linked separately: see `candidate_components`.

Murtagh (1983), "A survey of recent advances in hierarchical clustering algorithms".
Yu, Wang, Gu, Dhulipala and Shun (2021), "ParChain: a framework for parallel hierarchical
agglomerative clustering using nearest-neighbor chain".
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._core.progress import Progress
from ..._distances import MetricSpace
from ..._kernels.hierarchy.linkage import candidate_chain, candidates
from ..._kernels.hierarchy.linkage.candidate_chain import (
    DONE,
    EXHAUSTED,
    TIED,
    CostLimits,
    ListSearch,
)
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import TooManyTies, reindex_merges
from .candidate_components import ComponentBatch, ThresholdGraph, link_by_matrix, select_components
from .candidate_points import CostScale, has_means, make_unique_points
from .candidate_scans import MeanScanner, MemberScanner, build_initial_lists, choose_initial_bounds
from .candidate_ties import (
    TiePolicy,
    check_no_tied_heights,
    compute_limits,
    compute_tie_bounds,
    compute_tie_free_bound,
    find_near_ties,
)
from .pairwise_bounds import build_distance_bounds
from .replay import DistanceReplay

CACHE_BYTES = 2**29
_COMPONENT_MATRIX_BYTES = 2**28
_COMPONENT_MATRIX_BYTES_WITH_MEANS = 2**24  # above which a scan of means is about as fast
_MIN_STARTS = 256  # per round
_STARTS_PER_CALL = 1024  # Ctrl-C waits for one call


class _ChainRunner:
    """With `split`, the components in `batches` are left unmerged, for the caller to link."""

    def __init__(
        self,
        job: LinkageJob,
        space: MetricSpace,
        weights: Array,
        limits: CostLimits,
        *,
        split: bool,
    ) -> None:
        n, method, takes_root = space.n, job.method, CostScale.from_job(job).takes_root
        self.limits = limits
        self._forest = candidates.MergeForest(
            parents=np.full(2 * n - 1, -1, np.int32),
            fractions=np.ones(2 * n - 1),
            slots=np.arange(2 * n - 1),
            nodes=np.arange(n, dtype=np.int32),
            sizes=weights,
            is_complete=method.name == "complete",
            equal_weights=method.equal_weights,
            positions=np.full(2 * n - 1, -1, np.int32),
            entries=np.empty(2 * candidates.CAPACITY, np.int32),
            values=np.empty((3, 2 * candidates.CAPACITY)),
        )
        pair_bounds = build_distance_bounds(space, job.workers)
        lower_bound = self.limits.initial_bound
        limit = lower_bound * lower_bound if takes_root else lower_bound
        graph = ThresholdGraph(space, limit) if split and limit < math.inf else None
        initial_bounds = (
            choose_initial_bounds(space, pair_bounds, limit, job.workers) if graph else pair_bounds
        )
        self._lists = build_initial_lists(initial_bounds, n, limit, job.workers, graph)
        self.batches = select_components(job, space, graph.find_roots(), limit) if graph else []
        nearest_costs = np.zeros(n)
        for batch in self.batches:
            nearest_costs[batch.indices] = np.inf
        if np.isneginf(self._lists.lower_bounds[nearest_costs == 0]).any():  # disabled in vain
            del self._lists
            self._lists = build_initial_lists(initial_bounds, n, limit, job.workers, None)
        del initial_bounds
        for bounds in (self._lists.costs, self._lists.lower_bounds):
            np.maximum(bounds, 0, out=bounds)
            if takes_root:
                np.sqrt(bounds, out=bounds)
        state = pair_bounds, self._lists, self._forest, job.workers
        max_bytes = job.choose_cache_bytes(CACHE_BYTES, affects_ties=not limits.relative)
        self._scanner = (
            MeanScanner(space.rows, *state)
            if has_means(job)
            else MemberScanner(space, takes_root, max_bytes, *state)
        )
        self._chain = candidate_chain.CandidateChain(
            links=np.empty(n, np.intp),
            nearest_costs=nearest_costs,
            neighbors=np.full(n, EXHAUSTED, np.int32),
            depths=np.zeros(n, np.int32),
            deferred_in=np.full(n, -1, np.int32),
            waiting=np.empty(n, np.intp),
            merges=np.empty((n - 1, 3)),
            counts=np.zeros(1, candidate_chain.COUNTS),
        )
        self._counts = self._chain.counts[0]
        self._counts["choice"] = -1

    @property
    def merges(self) -> Array:
        """The merges so far, as slots and costs."""
        return self._chain.merges[: self._counts["merges"]]

    @property
    def _search_limits(self) -> CostLimits:
        """Under a threshold, rows that are too close for SciPy's cosine keep their true order."""
        has_threshold = self.limits.initial_bound < math.inf
        return self.limits._replace(absolute=0.0) if has_threshold else self.limits

    def _run(self, starts: Array, in_order: bool) -> int:
        search = ListSearch(self._lists, self._scanner.clusters, self._search_limits)
        return candidate_chain.run_chain(starts, search, self._chain, in_order)

    def merge_in_rounds(self, n_merges: int, progress: Progress) -> None:
        """Make at least the lowest `n_merges` of the merges below `limits.upper_bound`."""
        nearest_costs, counts = self._chain.nearest_costs, self._counts
        n_starts = len(nearest_costs)
        while len(starts := np.flatnonzero(nearest_costs < self.limits.upper_bound)):
            # A cluster far above the latest merges would only have to search again later.
            if len(starts) > n_starts:
                starts = np.sort(starts[nearest_costs[starts].argpartition(n_starts)[:n_starts]])
            previous_count = len(self.merges)
            counts["round"], counts["waiting"] = counts["round"] + 1, 0
            for first in range(0, len(starts), _STARTS_PER_CALL):
                n_merged, counts["start"] = len(self.merges), 0
                if self._run(starts[first : first + _STARTS_PER_CALL], False) != DONE:
                    raise TooManyTies
                progress.advance(len(self.merges) - n_merged)
            if len(self.merges) >= n_merges:
                last = np.partition(self.merges[:, 2], n_merges - 1)[n_merges - 1]
                bound = compute_tie_free_bound(self.limits, last)
                self.limits = self.limits._replace(upper_bound=min(bound, self.limits.upper_bound))
            waiting = self._chain.waiting[: counts["waiting"]]
            if len(waiting := waiting[nearest_costs[waiting] < self.limits.upper_bound]):
                self._scanner.refill(waiting, self._search_limits)
            n_starts = max(_MIN_STARTS, len(self.merges) - previous_count)

    def merge_in_order(self, replay: DistanceReplay, progress: Progress) -> None:
        """Run SciPy's chain, step for step."""
        chain, counts, lists = self._chain, self._counts, self._lists
        starts, n_merged = np.arange(len(chain.nearest_costs)), 0
        while (status := self._run(starts, True)) != DONE:
            tip, previous = chain.links[[counts["depth"] - 1, max(counts["depth"] - 2, 0)]]
            if status == EXHAUSTED:
                self._scanner.refill(np.array([tip]), self.limits)
            elif status == TIED:
                count = lists.counts[tip]
                tie_bound = compute_tie_bounds(self.limits, chain.nearest_costs[tip], tip)
                nodes = ~lists.entries[tip, :count][lists.costs[tip, :count] <= tie_bound]
                nodes = nodes[nodes >= 0]
                distances = replay.compute_distances(self.merges, self._forest.nodes[tip], nodes)
                slots = self._forest.slots[nodes[distances == distances.min()]]
                choice = previous if previous in slots else slots.min()
                counts["choice"] = self._forest.nodes[choice]
            else:
                raise TooManyTies
            progress.advance(len(self.merges) - n_merged)
            n_merged = len(self.merges)


def _link_batches(
    job: LinkageJob,
    space: MetricSpace,
    weights: Array,
    limits: CostLimits,
    batches: list[ComponentBatch],
) -> Iterator[Array]:
    """Yield the merges within each batch, by the indices of `space` and costs."""
    max_bytes = _COMPONENT_MATRIX_BYTES_WITH_MEANS if has_means(job) else _COMPONENT_MATRIX_BYTES
    max_bytes = int(job.choose_cache_bytes(max_bytes, affects_ties=True))
    for indices, is_in_clique in batches:
        part, part_limits = space.take(indices), limits._replace(errors=limits.errors[indices])
        if 8 * part.n**2 <= max_bytes:
            merges = link_by_matrix(job, part, weights[indices], part_limits, is_in_clique)
        else:
            if is_in_clique.all():
                part_limits = part_limits._replace(relative=0.0, absolute=0.0)
            part = replace(part, rows=part.rows.copy())  # writable, as the points become means
            runner = _ChainRunner(job, part, weights[indices], part_limits, split=False)
            with Progress(job.title, part.n - 1, "merges") as progress:
                runner.merge_in_rounds(part.n, progress)
            merges = runner.merges
        yield reindex_merges(merges, indices)


def link(job: LinkageJob, ties: TiePolicy) -> Array:
    """Return the merges, at least up to `job.stop`. Only average and weighted can "follow" ties."""
    space, unique = make_unique_points(job, ties != "follow")
    weights, n_duplicates = unique.weights, len(unique.duplicate_merges)
    replay = DistanceReplay(job)
    if ties == "raise" and n_duplicates > 1 and not job.stop.is_partial(job.source.n):
        raise TooManyTies
    runner = _ChainRunner(job, space, weights, compute_limits(job, ties, space.rows), split=True)
    with Progress(job.title, space.n - 1, "merges") as progress:
        if ties == "follow":
            runner.merge_in_order(replay, progress)
        else:
            runner.merge_in_rounds(max(1, job.stop.n_merges - n_duplicates), progress)
    merges, limits, batches = runner.merges, runner.limits, runner.batches
    del runner  # to free its lists before the components are linked
    parts = _link_batches(job, space, weights, limits, batches)
    merges, steps = np.concatenate([merges, *parts]), np.empty(0, np.intp)
    if ties == "raise":
        check_no_tied_heights(job, limits, merges, n_duplicates)
    if ties == "follow":
        order, is_tied = find_near_ties(limits, merges)
        steps = order[np.append(is_tied, False) | np.append(False, is_tied)]
    merges[:, 2] = CostScale.from_job(job).to_heights(merges[:, 2])
    merges[steps, 2] = replay.compute_heights(merges, steps)
    return unique.expand_merges(merges)
