"""Filling candidate lists: one pass over all pairs, then a scan for each exhausted list."""

from typing import Any

import numpy as np

from ..._core.progress import Progress
from ..._core.threads import ThreadExecutor
from ..._data.sparse import as_csr
from ..._distances import MetricSpace
from ..._kernels.hierarchy.linkage import candidate_chain, candidates, cluster_costs
from ..._kernels.hierarchy.linkage.candidate_chain import CostLimits, ListSearch
from ..._kernels.hierarchy.linkage.candidates import CAPACITY, MergeForest, MergeLists
from ..._kernels.jit import Array
from ..._kernels.neighbors import distance_bounds
from ...neighbors.scalar_quantizer import QuantizedIndex, ScalarQuantizer, should_quantize
from ..merges import TooManyTies
from .candidate_components import MAX_COMPONENT_FRACTION, ThresholdGraph
from .pairwise_bounds import (
    DistanceBounds,
    QuantizedBounds,
    build_distance_bounds,
    select_leading_features,
)

_BATCH_VALUES = 2**21  # bounds that are held at once
_MIN_BATCH_SIZE = 48  # queries that amortize a pass over all points
_MIN_CACHED_SIZE = 14
_MIN_ACTIVE_FRACTION = 0.85  # of the columns, below which they are repacked


def choose_initial_bounds(
    space: MetricSpace, pair_bounds: DistanceBounds, limit: float, workers: ThreadExecutor
) -> DistanceBounds:
    """Choose the distance bounds of the first pass, which need only separate pairs at `limit`."""
    if (leading := select_leading_features(space, limit, workers)) is not None:
        space, pair_bounds = leading, build_distance_bounds(leading, workers)
    can_quantize = not space.is_sparse and should_quantize(space.n, space.n_features)
    if isinstance(pair_bounds, QuantizedBounds) or limit == np.inf or not can_quantize:
        return pair_bounds
    # Quantization cannot order near-duplicates, but it can still separate them from the rest.
    sample = distance_bounds.sample_indices(space.n, 128)
    index = QuantizedIndex.from_points(space.X, ScalarQuantizer.fit(space.X[sample]), workers)
    if index is None:
        return pair_bounds
    quantized, probes = QuantizedBounds(index), sample[::4].astype(np.intp)
    threshold = np.float64(limit / quantized.unit)
    is_candidate = quantized.compute_rows(probes, workers)[:, : space.n] < threshold
    rows, columns = np.nonzero(is_candidate[:, sample])
    distances = space.compute_paired(np.column_stack([probes[rows], sample[columns]]), workers)
    is_tight = np.count_nonzero(distances >= limit) <= len(probes) * len(sample) / 50
    return (
        quantized if is_tight and is_candidate.mean() < MAX_COMPONENT_FRACTION**2 else pair_bounds
    )


def build_initial_lists(
    pair_bounds: DistanceBounds,
    n: int,
    lower_bound: float,
    workers: ThreadExecutor,
    graph: ThresholdGraph | None,
) -> MergeLists:
    """List each point's candidates with squared distances below `lower_bound`, in one pass.

    With a `graph`, which receives every pair, the lists of points in large components are disabled
    by a lower bound of -inf, since those components are normally linked separately.
    """
    lists = MergeLists(
        np.empty((n, CAPACITY), np.int32),
        np.zeros((n, CAPACITY)),
        np.zeros(n, np.int32),
        np.full(n, lower_bound / pair_bounds.unit),
    )
    size = pair_bounds.tile_size
    blocks = np.arange(-(-n // size))
    # A block is in only one tile of a round, so threads share no list and their order is
    # irrelevant. The rounds are shuffled, or else sorted rows would each displace the previous
    # candidate.
    totals = np.random.default_rng(0).permutation(len(blocks))
    partners = ((total - blocks) % len(blocks) for total in totals)

    def process_round(tops: Array, lefts: Array) -> None:
        def process_tile(tile: int) -> bool:
            top, left = int(tops[tile]) * size, int(lefts[tile]) * size
            block = pair_bounds.compute_tile(top, left), top, left, min(size, n - left)
            has_candidates = not graph or graph.add_tile(
                *block, pair_bounds.unit, lists.lower_bounds
            )
            if has_candidates:
                candidates.insert_tile(*block, lists)
            return has_candidates

        were_inserted = workers.map(
            process_tile, len(tops), len(tops) * size**2 * pair_bounds.pair_cost
        )
        if graph and any(were_inserted):
            lists.lower_bounds[graph.find_large_components()] = -np.inf
        progress.advance(len(tops))

    with Progress("neighbors", len(blocks) * (len(blocks) + 1) // 2, "tiles") as progress:
        process_round(blocks, blocks)
        for others in partners:
            process_round(blocks[blocks < others], others[blocks < others])
    np.multiply(lists.costs, pair_bounds.unit, out=lists.costs)
    np.multiply(lists.lower_bounds, pair_bounds.unit, out=lists.lower_bounds)
    return lists


type ScannerState = tuple[DistanceBounds, MergeLists, MergeForest, ThreadExecutor]


class _Scanner:
    """Refills lists. A subclass has a `refill` method, and the `clusters` that give exact costs."""

    def __init__(
        self,
        pair_bounds: DistanceBounds,
        lists: MergeLists,
        forest: MergeForest,
        workers: ThreadExecutor,
    ) -> None:
        self._pair_bounds, self._lists = pair_bounds, lists
        self._forest, self._workers = forest, workers
        self._n = len(forest.nodes)
        self._batch_size = max(_MIN_BATCH_SIZE, _BATCH_VALUES // self._n)


class MeanScanner(_Scanner):
    """For average and weighted linkage of squared distances. `points` become the means."""

    def __init__(self, points: Array, *state: *ScannerState) -> None:
        super().__init__(*state)
        self.clusters = cluster_costs.MeanCosts(self._forest, points, np.zeros(self._n))
        self._columns = np.arange(self._n)  # the slots that the bounds have packed
        self._packed_nodes = self._forest.nodes.copy()  # the node that they hold for each slot

    def _update_bounds(self) -> None:
        nodes = self._forest.nodes
        moved = np.flatnonzero(nodes > self._packed_nodes)
        self._pair_bounds.update(moved, self._columns.searchsorted(moved))
        self._packed_nodes[moved] = nodes[moved]
        if np.count_nonzero(nodes >= 0) < _MIN_ACTIVE_FRACTION * len(self._columns):
            self._columns = np.flatnonzero(nodes >= 0)
            self._pair_bounds.select_columns(self._columns)

    def refill(self, slots: Array, limits: CostLimits) -> None:
        self._update_bounds()
        others = self._pair_bounds.unit, self._columns, self.clusters.variances[self._columns]
        state = *others, ListSearch(self._lists, self.clusters, limits)

        def refill(start: int, stop: int, slots: Array, rows: Array) -> bool:
            bounds = np.empty(len(self._columns))
            return candidate_chain.refill_from_means(start, stop, slots, rows, *state, bounds)

        for first in range(0, len(slots), self._batch_size):
            batch = slots[first : first + self._batch_size]
            sq_bounds = self._pair_bounds.compute_rows(batch, self._workers)
            cost = 5000 + len(self._columns) / 2
            if not all(self._workers.parallel_for(refill, len(batch), cost, batch, sq_bounds)):
                raise TooManyTies


class MemberScanner(_Scanner):
    """For the other methods. `max_bytes` limits the cached rows of large clusters."""

    def __init__(
        self, space: MetricSpace, takes_root: bool, max_bytes: float, *state: *ScannerState
    ) -> None:
        super().__init__(*state)
        n = self._n
        min_cached_size = max(_MIN_CACHED_SIZE, int(8 * n * n / max(max_bytes, 1)) + 1)
        list_ends = np.stack([np.arange(n, dtype=np.int32), np.full(n, -1, np.int32)])
        self.clusters = cluster_costs.MemberCosts(
            forest=self._forest,
            points=as_csr(space.X) if space.is_sparse else space.X,
            takes_root=takes_root,
            next_points=np.full(n, -1, np.int32),
            heads=list_ends,
            tails=list_ends.copy(),
            n_pending=np.ones(n, np.intp),
            cache_indices=np.full(n, -1, np.int32),
            cache=np.empty((n // min_cached_size, n)),
            is_used=np.zeros(n // min_cached_size, bool),
            min_cached_size=min_cached_size,
        )
        self._space = self._pending_space = space  # the second includes all pending points
        self._columns, self._is_pending = np.arange(n), np.ones(n, bool)
        self._owners = cluster_costs.PointOwners(np.empty(n, np.int32), np.empty(n))

    def _compute_totals(self, slots: Array, compute_rows: Any, scale: float) -> Array:
        """Return each cluster's costs to `_columns`, from its pending members alone."""
        width, fractions = len(self._columns), self._owners.fractions
        sizes = self.clusters.n_pending[slots]
        members, owners = np.empty(sizes.sum(), np.intp), np.arange(len(slots)).repeat(sizes)
        cluster_costs.list_pending(self.clusters, slots, members)
        totals = np.zeros((len(slots), width))
        for first in range(0, len(members), self._batch_size):
            part = slice(first, first + self._batch_size)
            rows = compute_rows(members[part]), scale, owners[part], fractions[members[part]]
            cost = 0.5 * len(members[part])
            arguments = *rows, self.clusters, totals
            self._workers.parallel_for(cluster_costs.reduce_member_rows, width, cost, *arguments)
        return totals

    def _include_pending(self, slots: Array) -> None:
        """Add the pending members of `slots` to their cached rows."""
        clusters = self.clusters
        new = slots[clusters.cache_indices[slots] < 0]
        cache_indices = clusters.cache_indices[new] = np.flatnonzero(~clusters.is_used)[: len(new)]
        clusters.is_used[cache_indices], clusters.cache[cache_indices] = True, 0
        if 0 < np.count_nonzero(self._is_pending) < _MIN_ACTIVE_FRACTION**2 * len(self._columns):
            self._columns = np.flatnonzero(self._is_pending)
            del self._pending_space
            self._pending_space = self._space.take(self._columns)
            self._pair_bounds.select_columns(self._columns)

        def compute_rows(members: Array) -> Array:
            return self._pending_space.compute_cross(self._space.X[members], self._workers)

        totals = self._compute_totals(slots, compute_rows, 1.0)
        cluster_costs.include_pending(clusters, slots, self._columns, totals, self._is_pending)

    def refill(self, slots: Array, limits: CostLimits) -> None:
        clusters, n = self.clusters, self._n
        candidates.flatten_forest(self._forest, *self._owners)
        n_pending = clusters.n_pending[slots]
        is_large = (clusters.cache_indices[slots] >= 0) | (n_pending >= clusters.min_cached_size)
        large = slots[is_large & (n_pending > 0)]
        for first in range(0, len(large), self._batch_size // 4):
            self._include_pending(large[first : first + self._batch_size // 4])
        # The cached rows have the costs to included points, so only pending ones need bounds.
        owners, fractions = (values[self._columns] for values in self._owners)
        columns = cluster_costs.PointOwners(owners, fractions * self._is_pending[self._columns])
        state = self._owners, columns, np.arange(n), ListSearch(self._lists, clusters, limits)

        def refill(start: int, stop: int, slots: Array, rows: Array) -> bool:
            work = np.empty(n), np.empty(n, np.int32)
            return candidate_chain.refill_from_members(start, stop, slots, rows, *state, *work)

        def compute_bounds(members: Array) -> Array:
            return self._pair_bounds.compute_rows(members, self._workers)

        for first in range(0, len(slots), self._batch_size // 2):
            batch = slots[first : first + self._batch_size // 2]
            totals = self._compute_totals(batch, compute_bounds, self._pair_bounds.unit)
            if not all(self._workers.parallel_for(refill, len(batch), 2.0 * n, batch, totals)):
                raise TooManyTies
