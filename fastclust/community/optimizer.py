"""The Leiden algorithm for modularity.

Traag, Waltman and van Eck (2019), "From Louvain to Leiden: guaranteeing well-connected
communities".
Sahu (2023), "GVE-Leiden: fast Leiden algorithm for community detection in shared memory setting",
arXiv:2312.13936, for the greedy refinement and the parallel design.
"""

import numpy as np

from .._core.progress import Progress
from .._core.steps import StepRunner
from .._core.threads import ThreadExecutor, ThreadLocal, split_range
from .._data.containers import CsrArray
from .._data.labels import sort_by_label
from .._kernels.community import graph as graph_kernels
from .._kernels.community import local_moves, refinement
from .._kernels.community.graph import Accumulator, Graph
from .._kernels.community.local_moves import Communities, Sweep
from .._kernels.graph.concurrent_union_find import fill_roots
from .._kernels.jit import Array

_EDGE_COST = 4.0  # nanoseconds
_BATCHES_PER_SWEEP, _MAX_BATCH_SIZE = 64, 8192
_MIN_BATCHED_NODES = 1024  # fewer move one at a time, since they are often adjacent
_MAX_SWEEPS = 100
_DENSE_SWEEPS = 2  # from single nodes, after which nearly all are active anyway
_RUN_LENGTH = 8  # consecutive nodes that stay together in a random order, for the cache
_MIN_GAIN, _MIN_FIRST_GAIN = 1e-4, 0.004  # of a sweep, in modularity


def _compact(labels: Array) -> tuple[Array, int]:
    """Renumber `labels`, which are below their count, from 0. Also return how many differ."""
    is_used = np.zeros(len(labels), bool)
    is_used[labels] = True
    numbers = is_used.cumsum(dtype=np.int32)
    return numbers.take(labels) - 1, int(numbers[-1])


def _shuffle_nodes(n: int, rng: np.random.Generator) -> Array:
    length = _RUN_LENGTH if n >= _MAX_BATCH_SIZE else 1
    order = (length * rng.permutation(-(-n // length))[:, None] + np.arange(length)).ravel()
    return order[order < n].astype(np.int32)


def _as_graph(matrix: CsrArray, loops: Array) -> Graph:
    from scipy.sparse import diags_array

    strengths = matrix @ np.ones(len(loops))
    if loops.any():
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix -= diags_array(matrix.diagonal())
    offsets = matrix.indptr.astype(np.int64)
    targets = np.require(matrix.indices, np.int32, ["C", "W", "A"])
    weights = np.require(matrix.data, None, ["C", "W", "A"])
    return Graph(offsets[:-1], offsets[1:], targets, weights, strengths)


class LeidenOptimizer:
    def __init__(self, matrix: CsrArray, workers: ThreadExecutor) -> None:
        """`matrix` is symmetric, with positive float64 weights."""
        n, loops = matrix.shape[0], matrix.diagonal()
        graph = _as_graph(matrix, loops)
        self.graph, self.total_strength = graph, float(graph.strengths.sum()) or 1.0
        self._loop_weight, self._workers = float(loops.sum()), workers
        max_degree = max(n, (graph.stops - graph.starts).max())
        self._accumulators = ThreadLocal(
            lambda: Accumulator(
                np.zeros(n + 1), np.empty(max_degree, np.uint32), np.empty(n, np.uint32)
            )
        )

    def _estimate_node_cost(self, graph: Graph) -> float:
        return 30 + _EDGE_COST * float((graph.stops - graph.starts).mean())

    def _run_sweep(
        self,
        graph: Graph,
        state: Communities,
        penalty: float,
        sweep: Sweep,
        node_cost: float,
        tracks_neighbors: bool,
    ) -> None:
        size = sweep.batch_size
        runner = StepRunner(self._workers, size * node_cost, -(-len(sweep.nodes) // size))
        n_parts = runner.count_parts(size * node_cost / 2, size)
        runner.run(
            lambda queue: local_moves.run_sweep(
                queue, graph, state, penalty, sweep, self._accumulators.value
            ),
            [n_parts, 1, -(-n_parts // 4)][: 2 + tracks_neighbors],
        )

    def _move_nodes(self, graph: Graph, labels: Array, order: Array, penalty: float) -> None:
        """Move nodes between the communities in `labels`, until a sweep gains almost nothing."""
        n, node_cost = len(labels), self._estimate_node_cost(graph)
        sizes, empty_labels = np.bincount(labels, minlength=n), np.zeros(n, np.int32)
        unused = np.flatnonzero(sizes == 0)
        empty_labels[: len(unused)] = unused
        totals = np.bincount(labels, graph.strengths, n)
        state = Communities(labels, totals, sizes, empty_labels, np.array([len(unused)]))
        nodes, is_active, buffers = order, np.ones(n, bool), (np.empty(n, np.int32), np.empty(n))
        # From single nodes, small gains are cheaper to find in the aggregated graph.
        is_first = not len(unused) and n >= _MIN_BATCHED_NODES
        min_gain = self.total_strength / 2 * (_MIN_FIRST_GAIN if is_first else _MIN_GAIN)
        for index in range(_MAX_SWEEPS):
            size = min(-(-len(nodes) // _BATCHES_PER_SWEEP), _MAX_BATCH_SIZE)
            size = size if len(nodes) >= _MIN_BATCHED_NODES else 1
            sweep = Sweep(nodes, size, *buffers, is_active, np.zeros(1))
            is_dense = is_first and index < _DENSE_SWEEPS
            self._run_sweep(graph, state, penalty, sweep, node_cost, not is_dense)
            nodes = order if is_dense else order[is_active.take(order)]
            if not len(nodes) or sweep.gain[0] < min_gain:
                return

    def _refine(
        self, graph: Graph, labels: Array, n_labels: int, order: Array, penalty: float
    ) -> Array:
        n, cost = len(labels), len(labels) * self._estimate_node_cost(graph)
        positions, ends = sort_by_label(labels.take(order), n_labels)
        nodes, groups = order.take(positions), np.arange(n, dtype=np.int32)
        state = penalty, groups, np.append(graph.strengths, np.inf), np.ones(n, bool)
        targets = [stop for _, stop in split_range(n, min(n, self._workers.count_tasks(cost, 8)))]
        parts = np.split(nodes, np.unique(ends[ends.searchsorted(targets)])[:-1])

        def refine(part: int) -> None:
            refinement.refine_communities(
                graph, labels, parts[part], *state, self._accumulators.value
            )

        self._workers.map(refine, len(parts), cost)
        return groups

    def aggregate(self, graph: Graph, groups: Array, n_groups: int) -> Graph:
        """Return the graph that has a node for each group."""
        members, ends = sort_by_label(groups, n_groups)
        degrees = np.bincount(groups, graph.stops - graph.starts, n_groups).astype(np.int64)
        capacities = np.minimum(degrees, n_groups)
        stops = capacities.cumsum()
        edges = np.empty(stops[-1], np.int32), np.empty(stops[-1])
        result = Graph(
            stops - capacities, stops, *edges, np.bincount(groups, graph.strengths, n_groups)
        )
        arguments = graph, groups, members, ends, result

        def fill(start: int, stop: int) -> None:
            graph_kernels.aggregate_groups(start, stop, *arguments, self._accumulators.value)

        self._workers.parallel_for(fill, n_groups, 30 + _EDGE_COST * float(degrees.mean()))
        return result

    def split_components(self, graph: Graph, labels: Array) -> tuple[Array, int]:
        """Return labels for the connected components of each community, and their count."""
        parents, roots = np.arange(len(labels), dtype=np.int32), np.empty_like(labels)
        cost = self._estimate_node_cost(graph)
        self._workers.parallel_for(
            graph_kernels.unite_members, len(labels), cost, graph, labels, parents
        )
        fill_roots(0, len(roots), parents, roots)
        return _compact(roots)

    def _run_iteration(
        self, labels: Array, penalty: float, rng: np.random.Generator, progress: Progress
    ) -> Array:
        graph, nodes = self.graph, np.arange(len(labels), dtype=np.int32)
        while True:
            order = _shuffle_nodes(len(labels), rng)
            self._move_nodes(graph, labels, order, penalty)
            labels, n_labels = _compact(labels)
            groups, n_groups = _compact(self._refine(graph, labels, n_labels, order, penalty))
            progress.advance()
            if n_groups == len(labels):  # each node is a connected set of the original ones
                return self.split_components(graph, labels)[0].take(nodes)
            group_labels = np.empty(n_groups, np.int32)
            group_labels[groups] = labels
            graph = self.aggregate(graph, groups, n_groups)
            nodes, labels = groups.take(nodes), group_labels

    def optimize(self, resolution: float, n_iter: int, seed: int) -> Array:
        """Return the connected community of each node, numbered from 0."""
        labels = np.arange(len(self.graph.strengths), dtype=np.int32)
        rng = np.random.default_rng(seed)
        with Progress("Leiden", None, "levels") as progress:
            for _ in range(n_iter):
                labels = self._run_iteration(
                    labels, resolution / self.total_strength, rng, progress
                )
        return labels

    def compute_modularity(self, labels: Array, resolution: float) -> float:
        internal_weights, cost = np.empty(len(labels)), self._estimate_node_cost(self.graph) / 3
        arguments = self.graph, labels, internal_weights
        self._workers.parallel_for(
            graph_kernels.fill_internal_weights, len(labels), cost, *arguments
        )
        shares = np.bincount(labels, self.graph.strengths) / self.total_strength
        return float(
            (internal_weights.sum() + self._loop_weight) / self.total_strength
            - resolution * (shares**2).sum()
        )
