"""The linear relaxation of assignment under weight limits, and its rounding to whole rows."""

from typing import NamedTuple, Self

import numpy as np

from ..._core import memory
from ..._data.dense import DenseDataset
from ..._kernels.argmin import pad_to_scan_width
from ..._kernels.centroids import weight_flow
from ..._kernels.centroids.weight_flow import NONE
from ..._kernels.jit import Array
from .candidates import CandidateLists, hash_rows
from .weight_limits import WeightLimits

_MAX_QUEUE_CAPACITY = 64
_SPARE_PORTIONS_PER_CLUSTER = 16  # without ties, an optimal flow needs fewer than one
_MAX_PATHS_PER_PORTION = 64
_EDGES_PER_CALL = 2**23  # since Ctrl-C waits for the kernel
_MAX_DIVING_ROUNDS = 12
_SURPLUS_RTOL = 2.0**-36  # of the total weight


class RowGroups(NamedTuple):
    """Groups of equal rows. A group is one row of the relaxation, and so moves in one step."""

    data: DenseDataset  # one unweighted row for each group
    totals: Array  # the weight of each group
    indices: Array  # the group of each row
    members: Array  # the rows, sorted by group
    offsets: Array  # of each group in `members`, and the end

    @classmethod
    def from_rows(cls, data: DenseDataset, weights: Array) -> Self:
        """Group the rows of unweighted `data`."""
        hashes = hash_rows(data)
        members = np.argsort(hashes, kind="stable")
        is_first = np.diff(hashes[members], prepend=-1) != 0
        repeats = np.flatnonzero(~is_first)
        is_first[repeats] = (data.X[members[repeats]] != data.X[members[repeats - 1]]).any(axis=1)
        if is_first.all():
            members = np.arange(data.n)
        else:
            data = data.take(members[is_first])
        indices = np.empty_like(members)
        indices[members] = is_first.cumsum() - 1
        offsets = np.flatnonzero(np.append(is_first, True))
        return cls(data, np.bincount(indices, weights), indices, members, offsets)


def _allocate_queues(lists: CandidateLists) -> weight_flow.EdgeQueues:
    """Return empty queues, whose bounds hold for the centers that are not a row's candidates."""
    (labels, costs, _), k = lists.assignment, len(lists.prices)
    capacity = min(2 + 4 * len(labels) // k**2, _MAX_QUEUE_CAPACITY)
    operation = f"Limiting the weights of {k:,} clusters"
    memory.check_available((20 + 12 * capacity) * k * k, None, operation, "Use fewer clusters.")
    margins = np.full(k, np.inf)
    np.minimum.at(margins, labels, lists.candidates.lower_bounds - costs)
    bounds, shape = margins[:, None] - lists.prices, (k, k, capacity)
    buffers = np.empty(shape, np.int32), np.empty(shape), np.zeros((k, k), np.int32)
    return weight_flow.EdgeQueues(*buffers, bounds, bounds.copy())


def _allocate_portions(labels: Array, weights: Array, k: int) -> weight_flow.Portions:
    """Return one portion for each row, and the free ones. No portion is linked yet."""
    n, spare_count = len(labels), _SPARE_PORTIONS_PER_CLUSTER * k
    clusters = np.append(labels, np.full(spare_count, k))
    amounts = np.pad(weights, (0, spare_count))
    links = np.arange(len(clusters) + k + 1)
    rows, siblings = np.arange(len(clusters)), np.full(len(clusters), NONE)
    return weight_flow.Portions(
        rows, clusters, amounts, siblings, np.arange(n), links, links.copy()
    )


class Relaxation:
    """A minimum-cost flow of the groups' weights, which starts from the assignment of `lists`."""

    def __init__(self, groups: RowGroups, lists: CandidateLists, limits: WeightLimits) -> None:
        labels, k, total = lists.assignment.labels, len(lists.prices), groups.totals.sum()
        self._groups, self._limits, self._total = groups, limits, total
        loads = np.bincount(labels, groups.totals, k)
        quotas = limits.to_size_limits(1).compute_quotas(loads, lists.prices)
        prices = np.append(lists.prices, 0)
        surplus = np.append(loads - quotas, quotas.sum() - total)
        self._network = weight_flow.WeightNetwork(lists.centers, prices, surplus, quotas, *limits)
        self._portions = _allocate_portions(labels, groups.totals, k)
        self._queues = _allocate_queues(lists)
        weight_flow.initialize_flow(lists.candidates, self._portions, self._queues)

    def get_prices(self) -> Array:
        _, prices, _, quotas, lower, upper = self._network
        # These prices already equal the pool's, up to rounding.
        return np.where((lower < quotas) & (quotas < upper), 0, prices[:-1] - prices[-1])

    def solve(self) -> bool:
        """Remove all surplus at minimum cost, and return False if that failed."""
        size, tolerance = len(self._network.prices), _SURPLUS_RTOL * self._total
        parents, rows = np.empty((2, size), int)
        keys = np.full(pad_to_scan_width(size), np.inf)
        tree = weight_flow.PathTree(np.empty(size), parents, rows, np.empty(size, bool), keys)
        state = self._groups.data.for_kernels, self._network, self._portions, self._queues, tree
        step = min(1 + _EDGES_PER_CALL // size**2, 256)
        for _ in range(0, _MAX_PATHS_PER_PORTION * len(self._portions.rows), step):
            if self._network.surplus.max() <= tolerance:
                return True
            if not weight_flow.augment_paths(*state, tolerance, step):
                break
        return False

    def round_to_labels(self, weights: Array, max_split_weight: float) -> Array:
        """Return a label for each row of `weights`. The labels may violate the limits.

        This is a diving heuristic: split rows above `max_split_weight` are fixed in one cluster,
        and the flow is solved again, so that lighter rows compensate.
        """
        portions, k = self._portions, len(self._network.quotas)
        fixed: list[tuple[Array, Array]] = []
        capacities = self._limits.max_weights.copy()
        for _ in range(_MAX_DIVING_ROUNDS):
            fixed_count = len(fixed)
            for group in self._find_split_groups():
                rows, labels, indices = self._round_group(group, weights, capacities)
                if weights[rows].max() > max_split_weight:
                    fixed.append((rows, labels))
                    loads = np.bincount(labels, weights[rows], k)
                    capacities -= loads
                    self._network.surplus[:k] += loads
                    self._network.surplus[portions.clusters[indices]] -= portions.amounts[indices]
                    portions.heads[group], portions.siblings[indices] = NONE, NONE
                    portions.amounts[indices] = 0
            if len(fixed) == fixed_count or not self.solve():
                break
        fixed += [self._round_group(g, weights, capacities)[:2] for g in self._find_split_groups()]
        result = portions.clusters[portions.heads].astype(np.int32)[self._groups.indices]
        for rows, labels in fixed:
            result[rows] = labels
        return result

    def _find_split_groups(self) -> Array:
        """Return the groups that have several portions, the heaviest first."""
        groups = np.unique(self._portions.rows[self._portions.siblings != NONE])
        return groups[np.argsort(-self._groups.totals[groups], kind="stable")]

    def _round_group(
        self, group: int, weights: Array, capacities: Array
    ) -> tuple[Array, Array, Array]:
        """Return a group's rows, labels that approximate its portions, and those portions."""
        portions, offsets = self._portions, self._groups.offsets
        chain = [portions.heads[group]]
        while portions.siblings[chain[-1]] != NONE:
            chain.append(portions.siblings[chain[-1]])
        indices, rows = np.array(chain), self._groups.members[offsets[group] : offsets[group + 1]]
        amounts, clusters = portions.amounts[indices], portions.clusters[indices]
        if len(rows) == 1:
            fits = capacities[clusters] >= weights[rows]
            return rows, clusters[[np.lexsort((amounts, fits))[-1]]], indices
        midpoints = weights[rows].cumsum() - weights[rows] / 2
        return rows, clusters[amounts.cumsum()[:-1].searchsorted(midpoints)], indices
